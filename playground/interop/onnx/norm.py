"""Lowerings of the norms, and of the layers that drop values."""

import numpy as np

from playground import layers as L
from playground.interop.onnx.graph import GraphBuilder, LoweringTable, single


def _neutral(b: GraphBuilder, size: int) -> tuple[str, str]:
    """A scale and a shift that change nothing, for operators that insist on having them."""
    return b.constant("ones", np.ones(size)), b.constant("zeros", np.zeros(size))


def _batch_norm(b: GraphBuilder, layer: L.BatchNorm2d, x: str) -> str:
    affine = (
        (b.weight("weight"), b.weight("bias")) if layer.affine else _neutral(b, b.input.features)
    )
    running = b.weight("running_mean"), b.weight("running_var")
    if b.graph.maker(x) == "MatMul":
        # ONNX Runtime 1.20 would merge the two into a Gemm, which fails on more than two axes.
        scale, shift, mean, variance = map(b.per_feature, (*affine, *running))
        deviation = b.op("Sqrt", b.op("Add", variance, b.constant("eps", layer.eps)))
        y = b.op("Div", b.op("Sub", x, mean), deviation)
        return b.op("Add", b.op("Mul", y, scale), shift)
    x = b.swap_if_sequence(x)
    y = b.op("BatchNormalization", x, *affine, *running, epsilon=float(layer.eps))
    return b.swap_if_sequence(y)


def _layer_norm(b: GraphBuilder, layer: L.LayerNorm, x: str) -> str:
    axis = b.input.feature_axis
    if layer.affine:
        affine = [b.weight("weight"), b.weight("bias")]
    else:
        affine = [b.constant("ones", np.ones(b.input.shape[axis - 1 :]))]
    return b.op("LayerNormalization", x, *affine, axis=axis, epsilon=float(layer.eps))


def _rms_norm(b: GraphBuilder, layer: L.RMSNorm, x: str) -> str:
    """x / √(mean(x²) + ε) · γ"""
    axes = b.integers("axes", range(b.input.feature_axis, len(b.input.shape) + 1))
    mean_square = b.op("ReduceMean", b.op("Mul", x, x), axes)
    y = b.op("Div", x, b.op("Sqrt", b.op("Add", mean_square, b.constant("eps", layer.eps))))
    return b.op("Mul", y, b.weight("weight")) if layer.affine else y


def _group_norm(b: GraphBuilder, layer: L.GroupNorm, x: str) -> str:
    """Each group is standardised as one channel of an instance norm.

    Until opset 21, GroupNormalization has a weight for each group and not for each channel.
    """
    shape = b.input.shape[::-1] if len(b.input.shape) == 2 else b.input.shape
    groups = b.reshape(b.swap_if_sequence(x), 0, layer.num_groups, -1)
    y = b.op(
        "InstanceNormalization", groups, *_neutral(b, layer.num_groups), epsilon=float(layer.eps)
    )
    y = b.swap_if_sequence(b.reshape(y, 0, *shape))
    if layer.affine:
        y = b.op("Mul", y, b.per_feature(b.weight("weight")))
        y = b.op("Add", y, b.per_feature(b.weight("bias")))
    return y


def _silence(b: GraphBuilder, layer: L.Silence, x: str) -> str:
    silent = b.constant(
        "silent", np.isin(np.arange(b.input.features), layer.unit_indices), np.bool_
    )
    return b.op("Where", b.per_feature(silent), b.constant("zero", 0), x)


LOWERINGS: LoweringTable = {
    L.BatchNorm2d: _batch_norm,
    L.BatchNorm1d: _batch_norm,
    L.LayerNorm: _layer_norm,
    L.RMSNorm: _rms_norm,
    L.GroupNorm: _group_norm,
    L.Dropout: single("Identity"),
    L.Dropout2d: single("Identity"),
    L.Silence: _silence,
}
