"""Lowerings of convolution, pooling, padding, resizing, normalization and recurrence.

`lowerings.py` says how a lowering is called. `arguments` are the remaining arguments of the engine
function that it lowers, in that function's order.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from engine import Tensor
from engine.nn import functional as F
from engine.ops.layers import convolution, normalization, pooling, recurrent
from playground.interop.onnx.graph import GraphBuilder

_PAD_MODES = {"replicate": "edge", "circular": "wrap"}
"""The modes that have another name in ONNX."""
GATE_ORDERS = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}
"""PyTorch stacks a GRU's gates as r, z, n and an LSTM's as i, f, g, o. ONNX has z, r, n and
i, o, f, g."""


def _per_axis(x: Tensor, setting: Any) -> Any:
    """A setting as a list, with an entry for each spatial axis of `x`."""
    return np.broadcast_to(setting, x.ndim - 2).tolist()


def _window(x: Tensor, kernel: Any, stride: Any, padding: Any, dilation: Any) -> dict[str, Any]:
    return {
        "kernel_shape": _per_axis(x, kernel),
        "strides": _per_axis(x, stride or kernel),
        "pads": _per_axis(x, padding) * 2,
        "dilations": _per_axis(x, dilation),
    }


def _pad(graph: GraphBuilder, x: Tensor, pads: Any, mode: str, value: float | None) -> Tensor:
    # Without `axes`, ONNX Runtime 1.20 merges zeros into the padding of a pool that follows.
    # MaxPool then ignores them, and either pool is refused if they are as wide as its kernel.
    # With only some of the axes, it fails to move a Transpose past the Pad.
    axes, pads = range(x.ndim), [*pads, *[0] * (2 * x.ndim - len(pads))]
    fill = x.new_full((), value) if value else None
    amounts = [*pads[-2::-2], *pads[::-2]]
    return graph.op("Pad", x, amounts, fill, axes, mode=_PAD_MODES.get(mode, mode))


def _conv(graph: GraphBuilder, dims: int, x: Tensor, weight: Tensor, *arguments: Any) -> Tensor:
    bias, stride, padding, dilation, groups = arguments
    margins = convolution.resolve_padding("conv", padding, weight.shape[2:], stride, dilation)
    window = _window(x, weight.shape[2:], stride, 0, dilation)
    window["pads"] = np.transpose(margins).ravel().tolist()
    return graph.op("Conv", x, weight, bias, group=groups, **window)


def _conv_transpose(
    graph: GraphBuilder, dims: int, x: Tensor, weight: Tensor, *arguments: Any
) -> Tensor:
    bias, stride, padding, output_padding, groups, dilation = arguments
    extra = _per_axis(x, output_padding)
    window = _window(x, weight.shape[2:], stride, padding, dilation) | {"group": groups}
    if np.less(extra, stride).all():
        return graph.op("ConvTranspose", x, weight, bias, output_padding=extra, **window)
    # A dilation allows a larger output padding in PyTorch than in ONNX Runtime, so Pad adds it.
    margins = [(-cut, added - cut) for cut, added in zip(window.pop("pads"), extra, strict=False)]
    y = F.pad(graph.op("ConvTranspose", x, weight, **window), np.ravel(margins[::-1]).tolist())
    return y if bias is None else y + bias.reshape(-1, *[1] * dims)


def _pool_window(x: Tensor, *settings: Any, ceil_mode: bool) -> dict[str, Any]:
    """A pool's attributes. Runtimes differ on `ceil_mode`, so padding stands for any overhang."""
    attributes, dims = _window(x, *settings), x.ndim - 2
    window = pooling.pooling_window("pool", dims, x, *settings, ceil_mode)  # type: ignore[call-arg]
    size = (1, *x.shape[2:])[-2:]
    ends = np.subtract(window.padded_size(size), size) - window.padding
    attributes["pads"][dims:] = ends[-dims:].tolist()
    return attributes


def _max_pool(graph: GraphBuilder, x: Tensor, *arguments: Any) -> Any:
    *settings, ceil_mode, return_indices = arguments
    if return_indices:
        return NotImplemented
    return graph.op("MaxPool", x, **_pool_window(x, *settings, ceil_mode=ceil_mode))


def _avg_pool(graph: GraphBuilder, x: Tensor, *arguments: Any) -> Any:
    kernel, stride, padding, ceil_mode, count_include_pad, *divisor = arguments
    if any(divisor):
        return NotImplemented
    window = _pool_window(x, kernel, stride, padding, 1, ceil_mode=ceil_mode)
    margins = _per_axis(x, padding)
    if count_include_pad and window["pads"] != margins * 2:
        # The padding counts and the overhang does not, so the padding joins the input.
        x = F.pad(x, np.repeat(margins[::-1], 2).tolist()) if any(margins) else x
        window["pads"], count_include_pad = np.subtract(window["pads"], margins * 2).tolist(), False
    return graph.op("AveragePool", x, count_include_pad=int(count_include_pad), **window)


def _adaptive_max_pool(graph: GraphBuilder, x: Tensor, output_size: Any, indices: bool) -> Any:
    sizes = _per_axis(x, output_size)
    if indices or None in sizes:
        return NotImplemented
    if set(sizes) == {1}:
        return graph.op("GlobalMaxPool", x)
    if not np.remainder(x.shape[2:], sizes).any():
        kernel = np.floor_divide(x.shape[2:], sizes).tolist()
        return graph.op("MaxPool", x, kernel_shape=kernel, strides=kernel)
    for axis, count in enumerate(sizes, 2):
        cells, _, stops = pooling.bin_cells(x.shape[axis], count, x.device)
        x = graph.op("Gather", x, cells.minimum(stops[:, None] - 1), axis=axis).amax(axis + 1)
    return x


def _adaptive_avg_pool(graph: GraphBuilder, x: Tensor, output_size: Any) -> Any:
    sizes = _per_axis(x, output_size)
    if set(sizes) == {1}:
        return graph.op("GlobalAveragePool", x)
    if None in sizes or np.remainder(x.shape[2:], sizes).any():
        return NotImplemented  # The windows differ in size, which no pooling operator allows.
    kernel = np.floor_divide(x.shape[2:], sizes).tolist()
    return graph.op("AveragePool", x, kernel_shape=kernel, strides=kernel)


def _interpolate(graph: GraphBuilder, x: Tensor, *arguments: Any) -> Any:
    _, factor, mode, align_corners, _, antialias = arguments
    is_plain = (mode == "nearest" or mode.endswith("linear")) and not (align_corners or antialias)
    if not (is_plain and isinstance(factor, int | float)) or factor % 1:
        return NotImplemented
    scales = np.array([1, 1, *_per_axis(x, factor)], np.float32)
    if mode != "nearest":
        return graph.op("Resize", x, None, scales, mode="linear")
    # The engine follows PyTorch in finding ⌊i / factor⌋ with a float32 reciprocal, and for a few
    # factors, such as 41, that rounds to the pixel before. Resize would not.
    positions = np.arange(max(x.shape[2:]) * factor, dtype=np.float32)
    if (np.floor(positions * (1 / factor)) != positions // factor).any():
        return NotImplemented
    rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return graph.op("Resize", x, None, scales, **rounding)


def _batch_norm(graph: GraphBuilder, x: Tensor, *arguments: Any) -> Any:
    mean, variance, weight, bias, training, _, eps = arguments
    # ONNX Runtime 1.20 would merge a MatMul and the norm into a Gemm, which needs just two axes.
    if training or graph.producer_of(x) == "MatMul":
        return NotImplemented
    weight = np.ones(mean.shape, np.float32) if weight is None else weight
    bias = np.zeros(mean.shape, np.float32) if bias is None else bias
    return graph.op("BatchNormalization", x, weight, bias, mean, variance, epsilon=float(eps))


def _normalization(
    graph: GraphBuilder, op: normalization.Normalization, x: Tensor, weight: Any, bias: Any
) -> Any:
    if op.is_grouped:
        return _normalization(
            graph, replace(op, is_grouped=False), op.grouped(x), weight, bias
        ).view(x.shape)
    axis, eps = op.dims[0], float(op.eps)
    if op.dims != tuple(range(axis, x.ndim)):
        return NotImplemented
    if op.features == (1,) * axis + (shape := x.shape[axis:]):
        weight = np.ones(shape, np.float32) if weight is None else weight.reshape(shape)
        bias = None if bias is None else bias.reshape(shape)
        return graph.op("LayerNormalization", x, weight, bias, axis=axis, epsilon=eps)
    # A group norm: until opset 21, GroupNormalization has a weight for each group and not for each
    # channel. So each group is standardized as one channel of an instance norm.
    ones = np.ones(x.shape[1], np.float32)
    y = graph.op("InstanceNormalization", x, ones, 0 * ones, epsilon=eps)
    y = y if weight is None else y * weight.reshape(op.features)
    return y if bias is None else y + bias.reshape(op.features)


def _recurrent(
    graph: GraphBuilder, kind: str, x: Tensor, state: tuple[Tensor, ...], weights: recurrent.Weights
) -> Any:
    if weights.weight_hr is not None:
        return NotImplemented
    op_type, _, activation = kind.partition("_")
    order = GATE_ORDERS[op_type]

    def reorder_gates(tensor: Any) -> np.ndarray:
        gates = np.split(graph.values_of(tensor), len(order))
        return np.concatenate([gates[index] for index in order])[None]

    inputs: list[Any] = [x, *map(reorder_gates, weights[:2]), None, None]
    if weights.bias_ih is not None:
        inputs[3] = np.concatenate([reorder_gates(bias) for bias in weights[2:4]], axis=1)
    # An initial state that is omitted is zero.
    inputs += [part[None] if graph.is_traced(part) or part.any() else None for part in state]
    attributes: dict[str, Any] = {"hidden_size": state[0].shape[-1]}
    if activation:
        attributes["activations"] = [activation.capitalize()]
    if op_type == "GRU":
        attributes["linear_before_reset"] = 1
    outputs, *last_state = graph.add_node(op_type, inputs, attributes, 1 + len(state))
    last_state = [graph.op("Squeeze", part, [0]) for part in last_state]
    return graph.op("Squeeze", outputs, [1]), tuple(last_state)


NN_LOWERINGS: dict[object, Callable[..., Any]] = {
    convolution.convolution: _conv,
    convolution.transposed_convolution: _conv_transpose,
    **dict.fromkeys((F.max_pool1d, F.max_pool2d), _max_pool),
    **dict.fromkeys((F.avg_pool1d, F.avg_pool2d), _avg_pool),
    **dict.fromkeys((F.adaptive_avg_pool1d, F.adaptive_avg_pool2d), _adaptive_avg_pool),
    **dict.fromkeys((F.adaptive_max_pool1d, F.adaptive_max_pool2d), _adaptive_max_pool),
    F.pad: _pad,
    F.interpolate: _interpolate,
    F.batch_norm: _batch_norm,
    normalization.Normalization: _normalization,
    recurrent.run_recurrence: _recurrent,
}
