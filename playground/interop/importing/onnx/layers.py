"""Translations of the operators that are layers: products, convolutions, pools and norms."""

import operator
from math import inf, prod
from typing import Any

import numpy as np

import engine
from engine import nn
from engine.nn import functional as F
from playground.interop.importing.onnx.context import NodeContext, Translation, call_layer
from playground.interop.importing.onnx.graph import Unsupported, set_member
from playground.interop.importing.onnx.shaping import pad_last_axes

Margins = list[tuple[int, int]]
"""The padding before and after each spatial axis."""


def _add_linear(node: NodeContext, weight: np.ndarray, bias: np.ndarray | None = None) -> bool:
    """Add a Linear, unless that would transpose a weight which has kept its name."""
    graph, name, layout = node.graph, node.inputs[1], node.layout
    if layout is None or weight.ndim != 2 or layout.axis == len(layout.shape) - 1:
        return False
    stored = graph.weight_of(name)
    if stored.is_original and not stored.key.endswith("in_proj_weight"):
        original = graph.arrays[graph.source_of(name) or name]
        if not (stored.key.rpartition(".")[2] == "weight" and np.array_equal(original, weight)):
            return False
    layer = nn.Linear(weight.shape[1], len(weight), bias=False)
    set_member(layer, "weight", weight)
    members = {"weight": name}
    if bias is not None:
        set_member(layer, "bias", np.broadcast_to(bias.ravel(), len(weight)))
        members["bias"] = node.inputs[2]
    node.add(call_layer, op="Linear", layer=layer).members = members
    return True


def _matmul(node: NodeContext) -> None:
    right = node.graph.arrays.get(node.inputs[1])
    if right is None or not _add_linear(node, right.T):
        is_batched = min(len(node.shape(0)), len(node.shape(1))) > 2
        node.add(lambda a, b: a @ b, node.operands(as_numbers=False) if is_batched else node.inputs)


def _gemm(node: NodeContext) -> None:
    flip_a, flip_b = node.setting("transA"), node.setting("transB")
    alpha, beta = node.setting("alpha", 1), node.setting("beta", 1)
    arrays, names = node.graph.arrays, [name for name in node.inputs if name]
    if len(names) > 2 and names[2] in arrays:
        names[2] = node.for_one_sample(names[2], -2)
    if not flip_a and all(name in arrays for name in names[1:]):
        weight = alpha * (arrays[names[1]] if flip_b else arrays[names[1]].T)
        if _add_linear(node, weight, *(beta * arrays[name] for name in names[2:])):
            return

    def multiply(a: Any, b: Any, c: Any = None) -> Any:
        product = (a.t() if flip_a else a) @ (b.t() if flip_b else b)
        product = product if alpha == 1 else product * alpha
        return product if c is None else product + (c if beta == 1 else c * beta)

    node.add(multiply, names)


def _spatial_axes(node: NodeContext) -> int:
    node.require_batch_axis(0)
    if (count := len(node.shape()) - 2) not in (1, 2):
        raise Unsupported(f"works on {count} spatial axes, but only 1 or 2 are supported.")
    return count


def _window(node: NodeContext, kernel: Any) -> tuple[Any, Any, Margins]:
    """The stride, dilation and padding of a convolution or a pool."""
    count = _spatial_axes(node)
    stride, dilation = (tuple(node.setting(x, [1] * count)) for x in ("strides", "dilations"))
    mode = node.require("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = node.setting("pads", [0] * 2 * count)
    if not mode.startswith("SAME"):
        return stride, dilation, list(zip(pads[:count], pads[count:], strict=True))
    margins = []
    for size, width, step, gap in zip(node.shape()[2:], kernel, stride, dilation, strict=True):
        reach = step if node.op == "ConvTranspose" else (size - 1) % step + 1
        total = max((width - 1) * gap + 1 - reach, 0)
        small, large = total // 2, total - total // 2
        margins.append((small, large) if mode == "SAME_UPPER" else (large, small))
    return stride, dilation, margins


def _even_padding(node: NodeContext, margins: Margins, value: float = 0) -> tuple[str, Any]:
    """The input and the padding of a layer that pads both sides alike, after a Pad if need be."""
    if all(before == after for before, after in margins):
        return node.inputs[0], tuple(before for before, _ in margins)
    return node.step("Pad", pad_last_axes(margins, value=value), node.inputs[0]), 0


def _convolution(node: NodeContext) -> None:
    outputs, inputs, *kernel = node.array("W").shape
    (stride, dilation, margins), groups = _window(node, kernel), node.setting("group", 1)
    input, padding = _even_padding(node, margins)
    kind = getattr(nn, f"Conv{len(kernel)}d")
    layer = kind(
        inputs * groups, outputs, kernel, stride, padding, dilation, groups, "B" in node.ports
    )
    node.add_layer(layer, {"weight": "W", "bias": "B"}, input)


def _transposed_convolution(node: NodeContext) -> None:
    node.require("output_shape", None)
    inputs, outputs, *kernel = node.array("W").shape
    (stride, dilation, margins), groups = _window(node, kernel), node.setting("group", 1)
    added = node.setting("output_padding", [0] * len(kernel))
    extra = [more + before - after for more, (before, after) in zip(added, margins, strict=True)]
    cuts = [(0, min(size, 0)) for size in extra]
    layer = getattr(nn, f"ConvTranspose{len(kernel)}d")(
        *(inputs, outputs * groups, kernel, stride, [before for before, _ in margins]),
        *([max(size, 0) for size in extra], groups, "B" in node.ports, dilation),
    )
    if min(extra) >= 0:
        node.add_layer(layer, {"weight": "W", "bias": "B"})
        return
    results, node.outputs = node.outputs, [""]
    whole = node.add_layer(layer, {"weight": "W", "bias": "B"}).outputs
    index = (..., *(slice(None, cut or None) for _, cut in cuts))
    node.add(lambda x: x[index], whole, results, op="Slice")


def _pool_window(node: NodeContext) -> tuple[Any, Any, Any, Margins, bool]:
    """The kernel, stride, dilation, padding and `ceil_mode`, which may be written as padding."""
    kernel = tuple(node.setting("kernel_shape"))
    stride, dilation, margins = _window(node, kernel)
    befores, afters = np.transpose(margins)
    if (
        (afters > befores).any()
        and (afters >= befores).all()
        and not node.setting("count_include_pad")
    ):
        spans = np.add(node.shape()[2:], 2 * befores) - np.multiply(
            np.subtract(kernel, 1), dilation
        )
        if tuple(-(-(spans - 1) // stride) + 1) == (node.output_shape or ())[2:]:
            return kernel, stride, dilation, [(before, before) for before, _ in margins], True
    return kernel, stride, dilation, margins, bool(node.setting("ceil_mode"))


def _max_pool(node: NodeContext) -> None:
    kernel, stride, dilation, margins, ceil_mode = _pool_window(node)
    input, padding = _even_padding(node, margins, -inf)
    name = f"max_pool{len(kernel)}d"
    node.add(
        lambda x: getattr(F, name)(x, kernel, stride, padding, dilation, ceil_mode=ceil_mode),
        [input],
    )


def _average_pool(node: NodeContext) -> None:
    kernel, stride, _, margins, ceil_mode = _pool_window(node)
    node.require("dilations", None, [1] * len(kernel))
    input, padding = _even_padding(node, margins)
    counts_padding = bool(node.setting("count_include_pad")) or not np.any(margins)

    def pool(x: Any) -> Any:
        function = getattr(F, f"avg_pool{len(kernel)}d")
        return function(x, kernel, stride, padding, ceil_mode, counts_padding)

    if input == node.inputs[0] or counts_padding:
        does_nothing = {*kernel, *stride} == {1} and not np.any(margins)
        node.add(pool, [input], op="Identity" if does_nothing else "")
        return
    # The pool counts the zeros of the Pad before it, so each window is divided by its real part.
    real_part = pool(pad_last_axes(margins)(engine.ones(1, 1, *node.shape()[2:]))).numpy()
    node.add(operator.truediv, [node.step(node.op, pool, input), node.graph.add_array(real_part)])


def _global_pool(node: NodeContext) -> None:
    name = f"adaptive_{'max' if 'Max' in node.op else 'avg'}_pool{_spatial_axes(node)}d"
    node.add(lambda x: getattr(F, name)(x, 1))


def _resize(node: NodeContext) -> None:
    count, shape, target = _spatial_axes(node), node.shape(), node.output_shape
    if target is None or target[:2] != shape[:2]:
        raise Unsupported("must resize only the spatial axes, to a fixed size.")
    node.require("antialias", 0)
    mode = node.require("mode", "nearest", "linear", "bilinear", "cubic")
    default = "half_pixel" if node.op == "Resize" and node.opset > 10 else "asymmetric"
    mapping = node.setting("coordinate_transformation_mode", default)
    is_whole = not np.remainder(target[2:], shape[2:]).any()
    options: dict[str, Any] = {"size": target[2:]}
    if is_whole and len(factors := set(np.floor_divide(target[2:], shape[2:]).tolist())) == 1:
        options = {"scale_factor": factors.pop()}
    if mode != "nearest":
        if mapping not in ("half_pixel", "pytorch_half_pixel", "align_corners"):
            raise Unsupported(f"maps coordinates as {mapping!r:.40}, which is not supported.")
        mode = "bicubic" if mode == "cubic" else "linear" if count == 1 else "bilinear"
        options["align_corners"] = mapping == "align_corners"
    elif not is_whole and mapping != "asymmetric":
        mode = "nearest-exact"
    node.add(lambda x: F.interpolate(x, mode=mode, **options))


def _batch_norm(node: NodeContext) -> None:
    node.require_batch_axis(0)
    kind = nn.BatchNorm2d if len(node.shape()) == 4 else nn.BatchNorm1d
    momentum = round(1 - node.setting("momentum", 0.9), 6)
    is_affine = any(_are_stored(node, scale=1, B=0).values())
    layer = kind(node.shape()[1], node.setting("epsilon", 1e-5), momentum, is_affine)
    members = dict(zip(("running_mean", "running_var"), list(node.ports)[3:], strict=True))
    node.add_layer(layer, ({"weight": "scale", "bias": "B"} if is_affine else {}) | members)


def _are_stored(node: NodeContext, **neutral: int) -> dict[str, bool]:
    """Whether each input is a parameter. Exporters fill in ones and zeros for those that lack."""
    return {
        port: port in node.ports
        and bool(node.graph.sources[node.ports[port]] or (node.array(port) != value).any())
        for port, value in neutral.items()
    }


def _layer_norm(node: NodeContext) -> None:
    rank, eps = len(node.shape()), node.setting("epsilon", 1e-5)
    shape = [node.shape()[node.axis(x)] for x in range(node.setting("axis", -1) % rank, rank)]
    if node.op == "RMSNormalization":
        is_affine = _are_stored(node, scale=1)["scale"]
        layer: nn.Module = nn.RMSNorm(shape, eps, bool(is_affine))
        node.add_layer(layer, {"weight": "scale"} if is_affine else {}, op="Norm")
        return
    has_weight, has_bias = _are_stored(node, Scale=1, B=0).values()
    layer = nn.LayerNorm(shape, eps, bool(has_weight or has_bias), bool(has_bias))
    ports = {"weight": "Scale"} if has_weight or has_bias else {}
    node.add_layer(layer, ports | ({"bias": "B"} if has_bias else {}), op="Norm")


def _instance_norm(node: NodeContext) -> None:
    node.require_batch_axis(0)
    is_affine, rank = any(_are_stored(node, scale=1, B=0).values()), len(node.shape())
    if rank not in (3, 4, 5):
        raise Unsupported(f"works on {rank} axes.")
    layer = getattr(nn, f"InstanceNorm{rank - 2}d")(
        node.shape()[1], node.setting("epsilon", 1e-5), affine=is_affine
    )
    node.add_layer(layer, {"weight": "scale", "bias": "B"} if is_affine else {})


def _group_norm(node: NodeContext) -> None:
    node.require_batch_axis(0)
    layer = nn.GroupNorm(node.setting("num_groups"), node.shape()[1], node.setting("epsilon", 1e-5))
    node.add_layer(layer, {"weight": "scale", "bias": "bias"}, op="Norm")


def _local_response_norm(node: NodeContext) -> None:
    defaults = {"size": 1, "alpha": 1e-4, "beta": 0.75, "bias": 1.0}
    settings = [node.setting(name, default) for name, default in defaults.items()]
    node.add(lambda x: F.local_response_norm(x, *settings))


def _prelu(node: NodeContext) -> None:
    slope, rank = node.array("slope"), len(node.shape())
    sizes = (1,) * (rank - slope.ndim) + slope.shape
    if slope.size > 1 and (rank < 2 or sizes[1] != prod(sizes)):
        node.add(lambda x, a: F.relu(x) - a * F.relu(-x), node.operands())
        return
    layer = nn.PReLU(slope.size)
    set_member(layer, "weight", slope.ravel())
    node.add(call_layer, layer=layer).members = {"weight": node.inputs[1]}


def _dropout(node: NodeContext) -> None:
    node.add_layer(nn.Dropout(round(np.ravel(node.setting("ratio", 0.5)).item(), 6)), {})


LAYERS: dict[str, Translation] = {
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _global_pool),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "BatchNormalization": _batch_norm,
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _layer_norm),
    "InstanceNormalization": _instance_norm,
    "GroupNormalization": _group_norm,
    "LRN": _local_response_norm,
    "PRelu": _prelu,
    "Dropout": _dropout,
}
