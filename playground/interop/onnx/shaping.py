"""Lowerings of the layers that rearrange values, take some of them, or merge two branches."""

from playground import layers as L
from playground.interop.onnx.graph import GraphBuilder, LoweringTable, single
from playground.layers.shaping import parse_ints, require_axis


def _reshape(b: GraphBuilder, layer: L.Reshape | L.Unflatten, x: str) -> str:
    return b.reshape(x, 0, *b.output.shape)


def _permute(b: GraphBuilder, layer: L.Permute, x: str) -> str:
    axes = parse_ints(layer.dims) if layer.dims else range(len(b.input.shape), 0, -1)
    if list(axes) == sorted(axes):
        return x  # ONNX Runtime 1.20 takes any Transpose next to a Gemm for one that swaps.
    return b.transpose(x, 0, *axes)


def _last_step(b: GraphBuilder, layer: L.LastStep, x: str) -> str:
    return b.op("Gather", x, b.integers("step", b.input.shape[0] - 1), axis=1)


def _mean(b: GraphBuilder, layer: L.Mean, x: str) -> str:
    flat = len(b.input.shape) == 1
    return b.op("ReduceMean", x, b.integers("axes", [layer.dim]), keepdims=int(flat))


def _concat(b: GraphBuilder, layer: L.Concat, first: str, second: str) -> str:
    return b.op("Concat", first, second, axis=require_axis(layer, b.input))


LOWERINGS: LoweringTable = {
    L.Identity: single("Identity"),
    L.Flatten: single("Flatten"),
    L.Reshape: _reshape,
    L.Unflatten: _reshape,
    L.Permute: _permute,
    L.LastStep: _last_step,
    L.Mean: _mean,
    L.Add: single("Add"),
    L.Multiply: single("Mul"),
    L.Concat: _concat,
}
