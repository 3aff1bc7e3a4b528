"""Lowerings of the layers that work along an image's sides or a sequence's steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground import layers as L
from playground.interop.onnx.graph import ABSENT, Attribute, GraphBuilder, Lowering, LoweringTable

_PAD_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _channels_first(lowering: Lowering) -> Lowering:
    def swapping(b: GraphBuilder, layer: L.Layer, x: str) -> str:
        return b.swap_if_sequence(lowering(b, layer, b.swap_if_sequence(x)))

    return swapping


def _window(dims: int, kernel: int, stride: int, padding: int) -> dict[str, Attribute]:
    return {
        "kernel_shape": [kernel] * dims,
        "strides": [stride] * dims,
        "pads": [padding] * 2 * dims,
    }


def _filters(layer: L.Conv2d | L.ConvTranspose2d, padding: int) -> dict[str, Attribute]:
    window = _window(layer.dims, layer.kernel_size, layer.stride, padding)
    return window | {"dilations": [layer.dilation] * layer.dims, "group": layer.groups}


def _pad(b: GraphBuilder, x: str, dims: int, before: int, after: int, border: str = "zeros") -> str:
    # Without `axes`, ONNX Runtime 1.20 merges zeros into the padding of a pool that follows.
    # MaxPool then ignores them, and either pool is refused if they are as wide as its kernel.
    pads = b.integers("pads", [before] * dims + [after] * dims)
    axes = b.integers("axes", range(2, 2 + dims))
    return b.op("Pad", x, pads, ABSENT, axes, mode=_PAD_MODES[border])


def _padding(border: str) -> Lowering:
    def lowering(b: GraphBuilder, layer: L.ZeroPad2d, x: str) -> str:
        return _pad(b, x, layer.dims, layer.padding, layer.padding, border)

    return lowering


@_channels_first
def _convolution(b: GraphBuilder, layer: L.Conv2d, x: str) -> str:
    padding = layer.effective_padding
    if padding and layer.padding_mode != "zeros":
        x, padding = _pad(b, x, layer.dims, padding, padding, layer.padding_mode), 0
    weights = b.weight("weight"), b.weight_if(layer.bias, "bias")
    return b.op("Conv", x, *weights, **_filters(layer, padding))


@_channels_first
def _transposed_convolution(b: GraphBuilder, layer: L.ConvTranspose2d, x: str) -> str:
    dims, weight, bias = layer.dims, b.weight("weight"), b.weight_if(layer.bias, "bias")
    if layer.output_padding < layer.stride:
        options = _filters(layer, layer.effective_padding) | {
            "output_padding": [layer.output_padding] * dims
        }
        return b.op("ConvTranspose", x, weight, bias, **options)
    # A dilation allows a larger Extra here than in ONNX Runtime, so it is added by hand.
    y = _pad(
        b, b.op("ConvTranspose", x, weight, **_filters(layer, 0)), dims, 0, layer.output_padding
    )
    starts = b.integers("starts", [layer.effective_padding] * dims)
    ends = b.integers(
        "ends", [layer.effective_padding + size for size in layer.spatial_shape(b.output)]
    )
    y = b.op("Slice", y, starts, ends, b.integers("axes", range(2, 2 + dims)))
    return b.op("Add", y, b.reshape(bias, -1, *[1] * dims)) if layer.bias else y


def _pool(op: str, **options: Attribute) -> Lowering:
    def lowering(b: GraphBuilder, layer: L.MaxPool2d | L.AvgPool2d, x: str) -> str:
        window = _window(
            layer.dims, layer.kernel_size, layer.stride or layer.kernel_size, layer.padding
        )
        return b.op(op, x, **window, **options)

    return _channels_first(lowering)


def _shares(before: int, after: int) -> NDArray[Any]:
    """after×before. Row i averages from ⌊i·before/after⌋ up to ⌈(i + 1)·before/after⌉."""
    row, column = np.ogrid[:after, :before]
    inside = (row * before // after <= column) & (column * after < (row + 1) * before)
    return np.asarray(inside / inside.sum(axis=1, keepdims=True))


@_channels_first
def _adaptive_pool(b: GraphBuilder, layer: L.AdaptiveAvgPool2d, x: str) -> str:
    extent = layer.spatial_shape(b.input)
    if layer.output_size == 1:
        return b.op("GlobalAveragePool", x)
    if not any(side % layer.output_size for side in extent):
        cell = [side // layer.output_size for side in extent]
        return b.op("AveragePool", x, kernel_shape=cell, strides=cell)
    # The cells differ in size, which no pooling operator allows.
    if layer.dims == 2:
        x = b.op("MatMul", b.constant("rows", _shares(extent[0], layer.output_size)), x)
    return b.op("MatMul", x, b.constant("columns", _shares(extent[-1], layer.output_size).T))


def _upsample(b: GraphBuilder, layer: L.Upsample, x: str) -> str:
    options = {"mode": "linear", "coordinate_transformation_mode": "half_pixel"}
    if layer.mode == "nearest":
        # The app follows PyTorch in finding ⌊i / factor⌋ with a float32 reciprocal, and for a few
        # factors, such as 41, that rounds to the pixel before. Resize would not.
        outputs = [np.arange(side) for side in layer.spatial_shape(b.output)]
        sources = [(i.astype(np.float32) * (1 / layer.scale_factor)).astype(int) for i in outputs]
        if any(
            (at != i // layer.scale_factor).any() for at, i in zip(sources, outputs, strict=True)
        ):
            for axis, at in enumerate(sources, 2):
                x = b.op("Gather", x, b.integers("sources", at), axis=axis)
            return x
        options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    scales = b.constant("scales", [1, 1, layer.scale_factor, layer.scale_factor])
    return b.op("Resize", x, ABSENT, scales, **options)


LOWERINGS: LoweringTable = {
    L.Conv2d: _convolution,
    L.Conv1d: _convolution,
    L.ConvTranspose2d: _transposed_convolution,
    L.ConvTranspose1d: _transposed_convolution,
    L.MaxPool2d: _pool("MaxPool"),
    L.MaxPool1d: _pool("MaxPool"),
    L.AvgPool2d: _pool("AveragePool", count_include_pad=1),
    L.AvgPool1d: _pool("AveragePool", count_include_pad=1),
    L.AdaptiveAvgPool2d: _adaptive_pool,
    L.AdaptiveAvgPool1d: _adaptive_pool,
    L.Upsample: _upsample,
    L.ZeroPad2d: _padding("zeros"),
    L.ReflectionPad2d: _padding("reflect"),
    L.ReplicationPad2d: _padding("replicate"),
    L.CircularPad2d: _padding("circular"),
}
