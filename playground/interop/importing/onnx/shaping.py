"""Translations of the operators that rearrange, select and join. See Note [Any batch size]."""

from math import prod
from operator import methodcaller
from typing import Any

import numpy as np

import engine
from engine import Tensor, nn
from engine.nn import functional as F
from playground.interop.importing.onnx.context import NodeContext, Translation
from playground.interop.importing.onnx.graph import Layout, Unsupported
from playground.layers import Shape

REARRANGEMENTS = frozenset({"Reshape", "Transpose"})
"""The `OpNode.op` of the calls that keep every element."""
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def _output_shape(node: NodeContext) -> Shape:
    if node.output_shape is None:
        raise Unsupported("has a shape that depends on the values of the model's input.")
    return node.output_shape


def open_shape(shape: Shape, axis: int) -> Shape:
    """The argument of `reshape` or `expand` that leaves the size of one axis open."""
    return (*shape[:axis], -1, *shape[axis + 1 :])


def _reshape(node: NodeContext) -> None:
    shape, layout = _output_shape(node), node.layout
    if prod(shape) != prod(node.shape()):
        raise Unsupported(f"cannot reshape {node.shape()} to {shape}.")
    if layout is None:
        node.add(methodcaller("reshape", shape), op="Reshape")
        return
    shape = shape or (1,)
    place = _place_of_batch(layout, shape, node.graph.batch_size)
    if node.graph.batch_size == 1 and 1 in shape[:-1] and shape[place[0]] != 1:
        # A single sample may be reshaped across its batch axis, as in `state.view(1, -1)`.
        axis = shape.index(1)
        if axis == 0 or (axis == 1 and len(shape) == len(layout.shape) == 3):
            sizes = (-1, *shape[:axis], *shape[axis + 1 :])
            node.add(
                lambda x: layout.batch_first(x).reshape(sizes).transpose(0, axis),
                op="Reshape",
                outer=1,
            )
            return
    sizes = open_shape(shape, place[0])
    node.add(methodcaller("reshape", sizes), op="Reshape", outer=place[1])


def _place_of_batch(layout: Layout, shape: Shape, batch_size: int) -> tuple[int, int]:
    """`Layout.axis` and `Layout.outer` of a value, once it has been reshaped."""
    before = layout.elements_before_batch
    axes = [
        axis
        for axis in range(len(shape))
        if before % prod(shape[:axis]) == 0 and prod(shape[: axis + 1]) % (before * batch_size) == 0
    ]
    if not axes:
        raise Unsupported("mixes the samples of a batch.")
    # A batch of one may lie between two axes. It then goes into an axis of size 1 if there is one,
    # or else before the heads that follow it, but never into the features.
    singles = [axis for axis in axes if shape[axis] == 1]
    others = [axis for axis in axes if axis < len(shape) - 1] or axes
    axis = layout.axis if layout.axis in singles else singles[0] if singles else others[-1]
    return axis, before // prod(shape[:axis])


def _squeeze(node: NodeContext) -> None:
    rank, layout = len(node.shape()), node.layout
    axes = [axis % rank for axis in node.setting("axes") or ()]
    if layout is None or not axes or layout.axis in axes:
        _reshape(node)
    else:
        axis = layout.axis - sum(axis < layout.axis for axis in axes)
        node.add(methodcaller("reshape", open_shape(_output_shape(node), axis)), op="Reshape")


def _unsqueeze(node: NodeContext) -> None:
    shape = _output_shape(node)
    if node.layout:
        added = {axis % len(shape) for axis in np.ravel(node.setting("axes"))}
        kept = [axis for axis in range(len(shape)) if axis not in added]
        shape = open_shape(shape, kept[node.layout.axis])
    node.add(methodcaller("reshape", shape), op="Reshape")


def _transpose(node: NodeContext) -> None:
    node.add(methodcaller("permute", *node.setting("perm", range(len(node.shape()))[::-1])))


def _expand(node: NodeContext) -> None:
    shape = _output_shape(node)
    if layout := node.layout:
        axis = layout.axis + len(shape) - len(layout.shape)
        if shape[axis] != node.shape()[layout.axis]:
            raise Unsupported("repeats the samples of a batch.")
        shape = open_shape(shape, axis)
    node.add(methodcaller("expand", shape))


def _tile(node: NodeContext) -> None:
    repeats = node.setting("repeats")
    for axis in np.flatnonzero(np.not_equal(repeats, 1)):
        node.axis(int(axis))
    node.add(methodcaller("repeat", *repeats))


def repeat_for_batch(node: NodeContext) -> bool:
    """Add a node that gives each sample a copy of a weight, such as a class token, if it is one."""
    graph, shape = node.graph, node.output_shape
    if node.op not in ("Expand", "Tile") or not (shape and graph.sources[node.inputs[0]]):
        return False
    if not 1 < node.graph.batch_size == shape[0] or node.shape() not in (
        shape[1:],
        (1, *shape[1:]),
    ):
        return False
    like, axis = next((x, y.axis) for x, y in reversed(graph.layouts.items()) if not y.is_merged)
    node.add(lambda weight, x: weight.expand(x.shape[axis], *shape[1:]), [node.inputs[0], like])
    return True


def _concat(node: NodeContext) -> None:
    if len(node.inputs) == 1:
        node.add(lambda x: x, op="Identity")
        return
    layouts = [node.graph.layouts.get(name) for name in node.inputs]
    first = next((index for index, layout in enumerate(layouts) if layout), 0)
    axis, layout = node.axis(node.setting("axis"), first), layouts[first]

    def join(*parts: Tensor) -> Tensor:
        joined = list(parts)
        for index, part in enumerate(parts):
            if layout and layouts[index] is None:
                sizes = list(part.shape)
                sizes[layout.axis] = parts[first].shape[layout.axis]
                joined[index] = part.expand(sizes)
        return engine.cat(joined, axis)

    node.add(join, node.operands(as_numbers=False))


def _split(node: NodeContext) -> None:
    axis = node.axis(node.setting("axis", 0))
    sizes = node.setting("split") or -(-node.shape()[axis] // len(node.outputs))
    node.add(methodcaller("split", sizes, axis))


def _slice(node: NodeContext) -> None:
    shape, starts = node.shape(), node.setting("starts")
    axes, steps = node.setting("axes", range(len(starts))), node.setting("steps", [1] * len(starts))
    index, flipped = [slice(None)] * len(shape), []
    for axis, start, end, step in zip(axes, starts, node.setting("ends"), steps, strict=True):
        taken = range(shape[axis])[start:end:step]
        if taken == range(shape[axis]):
            continue
        if step < 0:
            flipped.append(node.axis(axis))
            taken = taken[::-1]
        if taken != range(shape[axis]):
            # Forwards, the bounds are kept as they were written: a card then reads [:-1].
            written = slice(start or None, end if end < shape[axis] else None)
            index[node.axis(axis)] = written if step == 1 and taken else _as_slice(taken)
    is_cut = index != [slice(None)] * len(shape)

    def take(x: Tensor) -> Tensor:
        x = x[tuple(index)] if is_cut else x
        return x.flip(flipped) if flipped else x

    node.add(take, op="Slice" if is_cut else "Transpose" if flipped else "Identity")


def _as_slice(taken: range) -> slice:
    if not taken:
        raise Unsupported("gives an empty tensor.")
    return slice(taken[0], taken[-1] + 1, taken.step if taken.step > 1 else None)


def _gather(node: NodeContext) -> None:
    graph, (table, indices), shape = node.graph, node.inputs, node.shape()
    axis = node.setting("axis", 0) % len(shape)
    is_table = table in graph.arrays and graph.arrays[table].dtype.kind == "f"
    is_lookup = indices in graph.layouts or (
        graph.weight_of(table).key.endswith(".weight") and table in graph.weights and node.shape(1)
    )
    if is_table and is_lookup and (len(shape), axis) == (2, 0):
        node.add_layer(nn.Embedding(shape[0], shape[1]), {"weight": "data"}, indices, "Embedding")
    elif indices in graph.layouts and table in graph.arrays and axis == 0:
        node.add(lambda x, ids: x[ids], node.inputs, op="Lookup")
    elif node.layout and node.layout.axis == axis and shape[axis] == 1:
        _reshape(node)
    else:
        _select(node, node.axis(axis), node.array("indices"))


def _gather_nd(node: NodeContext) -> None:
    node.require("batch_dims", 0)
    indices = node.array("indices")
    if indices.shape[-1] != 1:
        raise Unsupported("indexes several axes at once.")
    _select(node, node.axis(0), indices[..., 0])


def _select(node: NodeContext, axis: int, indices: np.ndarray) -> None:
    """Take fixed positions along an axis, with a plain index or a slice where one will do."""
    positions, size = indices.ravel().tolist(), node.shape()[axis]
    index: Any = indices.tolist()
    if indices.ndim and all(-size <= position < size for position in positions):
        positions = [position % size for position in positions]
        step = positions[1] - positions[0] if len(positions) > 1 else 1
        taken = range(positions[0], positions[-1] + 1, max(step, 1))
        if indices.ndim == 1 and list(taken) == positions:
            index = _as_slice(taken)
    node.add(
        lambda x: x[(*[slice(None)] * axis, index)], op="Gather" if type(index) is list else "Slice"
    )


def _gather_elements(node: NodeContext) -> None:
    axis = node.axis(node.setting("axis", 0))
    node.add(lambda x, index: x.gather(axis, index), node.inputs)


def _triangle(node: NodeContext) -> None:
    diagonal = node.array("k").item() if "k" in node.ports else 0
    node.add(methodcaller("triu" if node.setting("upper", 1) else "tril", diagonal))


def pad_last_axes(pairs: list[tuple[int, int]], mode: str = "constant", value: float = 0) -> Any:
    """The function that adds (before, after) to each of a tensor's last axes."""
    amounts = [amount for pair in reversed(pairs) for amount in pair]
    if mode == "constant":
        return lambda x: F.pad(x, amounts, value=value)
    return lambda x: F.pad(x, amounts, mode)


def _pad(node: NodeContext) -> None:
    rank, pads = len(node.shape()), node.setting("pads")
    mode, pairs = _PAD_MODES[node.require("mode", *_PAD_MODES)], [(0, 0)] * rank
    for index, axis in enumerate(axes := node.setting("axes", range(rank))):
        if any(pair := (pads[index], pads[index + len(axes)])):
            pairs[node.axis(axis)] = pair
    if not any(pads):
        node.add(lambda x: x, op="Identity")
        return
    first = next(axis for axis, pair in enumerate(pairs) if any(pair))
    value = np.ravel(node.setting("constant_value", node.setting("value", 0))).item()
    node.add(pad_last_axes(pairs[first if mode == "constant" else min(first, 2) :], mode, value))


def _depth_to_space(node: NodeContext) -> None:
    node.require_batch_axis(0)
    size, (_, channels, height, width) = node.setting("blocksize"), node.shape()
    if node.require("mode", "DCR", "CRD") == "CRD":
        node.add(lambda x: F.pixel_shuffle(x, size))
    else:
        blocks, shape = (-1, size, size, channels // size**2, height, width), _output_shape(node)
        node.add(lambda x: x.reshape(blocks).permute(0, 3, 4, 1, 5, 2).reshape(-1, *shape[1:]))


def _space_to_depth(node: NodeContext) -> None:
    node.require_batch_axis(0)
    size, (_, channels, height, width) = node.setting("blocksize"), node.shape()
    blocks, shape = (-1, channels, height // size, size, width // size, size), _output_shape(node)
    node.add(lambda x: x.reshape(blocks).permute(0, 3, 5, 1, 2, 4).reshape(-1, *shape[1:]))


SHAPING: dict[str, Translation] = {
    "Identity": lambda node: node.add(lambda x: x),
    "Reshape": _reshape,
    "Flatten": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Expand": _expand,
    "Tile": _tile,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "GatherElements": _gather_elements,
    "Trilu": _triangle,
    "Pad": _pad,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
}
