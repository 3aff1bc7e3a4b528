"""Lowerings of Linear and Embedding."""

from playground import layers as L
from playground.interop.onnx.graph import ABSENT, GraphBuilder, LoweringTable


def project(b: GraphBuilder, x: str, weight: str, bias: str) -> str:
    """x Wᵀ + b at each step of a sequence. Gemm takes only matrices."""
    y = b.op("MatMul", x, b.transpose(weight, 1, 0))
    return y if bias == ABSENT else b.op("Add", y, bias)


def stepwise_linear(b: GraphBuilder, x: str, biased: bool) -> str:
    return project(b, x, b.weight("weight"), b.weight_if(biased, "bias"))


def _linear(b: GraphBuilder, layer: L.Linear, x: str) -> str:
    if len(b.input.shape) > 1:
        return stepwise_linear(b, x, layer.bias)
    return b.op("Gemm", x, b.weight("weight"), b.weight_if(layer.bias, "bias"), transB=1)


def _embedding(b: GraphBuilder, layer: L.Embedding, x: str) -> str:
    return b.op("Gather", b.weight("weight"), x)


LOWERINGS: LoweringTable = {L.Linear: _linear, L.Embedding: _embedding}
