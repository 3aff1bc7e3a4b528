"""Lowerings of the activations."""

from playground import layers as L
from playground.interop.onnx.graph import GraphBuilder, LoweringTable, single
from playground.layers.shaping import require_axis


def _leaky_relu(b: GraphBuilder, layer: L.LeakyReLU, x: str) -> str:
    return b.op("LeakyRelu", x, alpha=float(layer.negative_slope))


def _prelu(b: GraphBuilder, layer: L.PReLU, x: str) -> str:
    return b.op("PRelu", x, b.per_feature(b.weight("weight")))


def _elu(b: GraphBuilder, layer: L.ELU, x: str) -> str:
    return b.op("Elu", x, alpha=float(layer.alpha))


def _gelu(b: GraphBuilder, layer: L.GELU, x: str) -> str:
    return b.op("Gelu", x, approximate=layer.approximate)


def _silu(b: GraphBuilder, layer: L.SiLU, x: str) -> str:
    """x · sigmoid(x)"""
    return b.op("Mul", x, b.op("Sigmoid", x))


def _softplus(b: GraphBuilder, layer: L.Softplus, x: str) -> str:
    """softplus(β · x) / β"""
    if layer.beta == 1:
        return b.op("Softplus", x)
    beta = b.constant("beta", layer.beta)
    return b.op("Div", b.op("Softplus", b.op("Mul", x, beta)), beta)


def _softmax(b: GraphBuilder, layer: L.Softmax, x: str) -> str:
    return b.op(layer.kind, x, axis=require_axis(layer, b.input))


LOWERINGS: LoweringTable = {
    L.ReLU: single("Relu"),
    L.LeakyReLU: _leaky_relu,
    L.PReLU: _prelu,
    L.ELU: _elu,
    L.GELU: _gelu,
    L.SiLU: _silu,
    L.Softplus: _softplus,
    L.Tanh: single("Tanh"),
    L.Sigmoid: single("Sigmoid"),
    L.Softmax: _softmax,
    L.LogSoftmax: _softmax,
}
