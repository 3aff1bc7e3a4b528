"""Puts back together the layers that an exporter took apart. See `matching.py`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, product
from math import prod
from typing import Any

import engine
from engine import Tensor, nn
from engine.nn import functional as F
from playground.interop.importing.onnx.attention import fuse_attention, fuse_multihead_attention
from playground.interop.importing.onnx.context import call_layer
from playground.interop.importing.onnx.graph import OpGraph, OpNode, Scope, common_scope, set_member
from playground.interop.importing.onnx.matching import ELEMENTWISE, only_consumer, replace_if_same
from playground.interop.importing.onnx.recurrent import join_recurrent_layers
from playground.layers import Shape

_ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], ...]] = {
    "Erf": (lambda x: F.gelu(x),),
    "Tanh": (lambda x: F.gelu(x, approximate="tanh"), lambda x: F.mish(x)),
    "Sigmoid": (lambda x: F.silu(x), lambda x: F.logsigmoid(x)),
    "Softplus": (lambda x: F.logsigmoid(x),),
    "HardSigmoid": (lambda x: F.hardswish(x),),
    "Clip": (lambda x: F.hardswish(x), lambda x: F.hardsigmoid(x)),
}
"""The activations that each operator is a mark of."""
_NORM_STEPS = frozenset({"Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Reciprocal", "ReduceMean"})
_MAX_STEPS = 10


def fuse_layers(graph: OpGraph) -> None:
    """Each pass goes backwards, so that it meets the largest group first."""
    passes = (_fuse_activation, _fuse_norm, _fuse_group_norm, _fuse_weight_and_bias, fuse_attention)
    for fuse in (*passes, fuse_multihead_attention):
        for node in graph.nodes[::-1]:
            if node.outputs[0] in graph.layouts:
                fuse(graph, node)
        graph.prune()
    for _, group in groupby(list(graph.nodes), lambda node: node.scope):
        _fuse_resampling(graph, list(group))
    join_recurrent_layers(graph)


def _groups(graph: OpGraph, end: OpNode, ops: frozenset[str]) -> Iterator[tuple[str, list[OpNode]]]:
    """Each value from which `end` follows by a few of these operators, the farthest first."""
    seen: list[str] = []
    frontier = [end]
    while frontier and len(seen) < _MAX_STEPS:
        node = frontier.pop(0)
        if node.op in ops:
            names = [name for name in node.inputs if name in graph.layouts and name not in seen]
            seen += names
            frontier += [graph.producers[name] for name in names if name in graph.producers]
    for start in reversed(dict.fromkeys(seen)):
        group = graph.region(end.outputs[:1], [start], _MAX_STEPS) or []
        has_arrays = any(name in graph.arrays for node in group for name in node.inputs)
        if len(group) > 1 and all(node.op in ops for node in group) and not has_arrays:
            yield start, group


def _common_scope(group: list[OpNode]) -> Scope | None:
    scopes = [node.scope for node in group if node.scope is not None]
    return common_scope(scopes) if scopes else None


def _fuse_activation(graph: OpGraph, end: OpNode) -> None:
    for start, group in _groups(graph, end, ELEMENTWISE):
        for function in (function for node in group for function in _ACTIVATIONS.get(node.op, ())):
            node = OpNode(
                "Activation", function, [start], end.outputs, end.label, _common_scope(group)
            )
            if replace_if_same(graph, end.outputs[0], [start], [node]):
                return


def _fuse_norm(graph: OpGraph, end: OpNode) -> None:
    """A LayerNorm or an RMSNorm, as yet without its weight and bias."""
    if end.op not in ("Div", "Mul"):
        return
    for start, group in _groups(graph, end, _NORM_STEPS):
        means = [graph.layouts[node.outputs[0]].shape for node in group if node.op == "ReduceMean"]
        added = [x for node in group if node.op == "Add" for x in node.inputs if x in graph.numbers]
        shape = graph.layouts[start].shape
        if not means or len(added) != 1 or len(means[0]) != len(shape):
            continue
        first = next((axis for axis, size in enumerate(means[0]) if size != shape[axis]), -1)
        kind = nn.LayerNorm if len(means) > 1 else nn.RMSNorm
        layer = kind(shape[first:], float(f"{graph.numbers[added[0]]:.6g}"), False)
        node = OpNode(
            "Norm", call_layer, [start], end.outputs, end.label, _common_scope(group), layer
        )
        if replace_if_same(graph, end.outputs[0], [start], [node]):
            return


def _fuse_group_norm(graph: OpGraph, norm: OpNode) -> None:
    """ONNX long had no GroupNorm, so each group is normalized as one channel."""
    before = graph.producers.get(norm.inputs[0])
    if norm.op != "InstanceNormalization" or norm.members or not before or before.op != "Reshape":
        return
    start, last, members = before.inputs[0], norm, {}
    shape, groups = graph.layouts[start].shape, graph.layouts[norm.outputs[0]].shape[1]
    # Our own export applies the weight and the bias before it restores the shape.
    for op, member in (("Mul", "weight"), ("Add", "bias")):
        if (step := only_consumer(graph, last.outputs[0])) and step.op == op:
            last, members[member] = step, step.inputs[1]
    end = only_consumer(graph, last.outputs[0])
    if not end or end.op != "Reshape" or len(shape) < 2 or shape[1] % groups:
        return
    if any(x not in graph.arrays or graph.arrays[x].size != shape[1] for x in members.values()):
        return
    instance_norm: Any = norm.layer
    layer = nn.GroupNorm(groups, shape[1], instance_norm.eps, affine=bool(members))
    for member, name in members.items():
        set_member(layer, member, graph.arrays[name].ravel())
    node = replace(
        norm, op="Norm", inputs=[start], outputs=end.outputs, layer=layer, members=members
    )
    replace_if_same(graph, end.outputs[0], [start], [node])


def _fuse_resampling(graph: OpGraph, group: list[OpNode]) -> None:
    """Our own export gathers the pixels of a pool or an Upsample that ONNX has no operator for."""
    if not any(node.op == "Gather" for node in group):
        return
    for first, end in product(group[:2], group[-2:]):  # A sequence is transposed there and back.
        start, name = first.inputs[0], end.outputs[0]
        before, after = graph.layouts.get(start), graph.layouts.get(name)
        if before and after and len(before.shape) == len(after.shape) in (3, 4):
            for function in _resamplings(after.shape[2:]):
                node = OpNode("Resize", function, [start], [name], end.label, end.scope)
                if replace_if_same(graph, name, [start], [node]):
                    return


def _resamplings(size: Shape) -> list[Callable[[Tensor], Tensor]]:
    linear = "linear" if len(size) == 1 else "bilinear"
    return [
        lambda x: getattr(F, f"adaptive_avg_pool{len(size)}d")(x, size),
        lambda x: getattr(F, f"adaptive_max_pool{len(size)}d")(x, size),
        lambda x: F.interpolate(x, size),
        lambda x: F.interpolate(x, size, mode=linear),
        lambda x: F.interpolate(x, size, mode=linear, align_corners=True),
    ]


def _fuse_weight_and_bias(graph: OpGraph, node: OpNode) -> None:
    """Move the Mul and the Add that follow a layer into it, if it lacks those parameters."""
    if node.op not in ("Linear", "Norm", "Conv", "ConvTranspose"):
        return
    layer: Any = node.layer
    shape = graph.layouts[node.outputs[0]].shape
    if node.op == "Linear":
        sizes, trailing = shape[-1:], 0
    elif hasattr(layer, "normalized_shape"):
        sizes, trailing = tuple(layer.normalized_shape), 0
    else:
        sizes, trailing = shape[1:2], len(shape) - 2
    for op, member in (("Mul", "weight"), ("Add", "bias")):
        if getattr(layer, member) is not None or (member == "bias" and type(layer) is nn.RMSNorm):
            continue
        step = only_consumer(graph, node.outputs[0])
        name = step and step.op == op and _parameter_of(graph, node, step, member)
        if not (step and name) or graph.layouts[step.outputs[0]].shape != shape:
            break
        array = graph.arrays[name]
        if (
            array.size != prod(sizes)
            or array.shape[-len(sizes) - trailing :][: len(sizes)] != sizes
        ):
            break
        set_member(layer, member, array.reshape(sizes))
        node.members[member], node.outputs = name, step.outputs
        graph.producers[step.outputs[0]] = node
    if node.op == "Norm" and layer.weight is not None:
        _mark_affine(layer)


def _parameter_of(graph: OpGraph, node: OpNode, step: OpNode, member: str) -> str | None:
    """The array that `step` applies, if it may have been this member of the node's layer."""
    names = [name for name in step.inputs if graph.sources[name]]
    if len(names) != 1 or len(step.inputs) != 2:
        return None
    weight = graph.weight_of(names[0])
    if not weight.is_original:
        return names[0]
    own_key = graph.weight_of(node.members.get("weight", "")).key
    is_its_own = own_key.removesuffix("weight") + member == weight.key or step.scope in (
        None,
        node.scope,
    )
    return names[0] if is_its_own and weight.key.endswith(member) else None


def _mark_affine(layer: Any) -> None:
    if isinstance(layer, nn.GroupNorm):
        layer.affine = True
        if layer.bias is None:
            layer.bias = nn.Parameter(engine.zeros(layer.num_channels))
    else:
        layer.elementwise_affine = True
