"""Lowerings of positions, attention and the Transformer layers."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

import engine
from playground import layers as L
from playground.interop.onnx.dense import project, stepwise_linear
from playground.interop.onnx.graph import ABSENT, GraphBuilder, LoweringTable
from playground.layers import helpers

Attending: TypeAlias = L.MultiheadAttention | L.TransformerEncoderLayer
Stack: TypeAlias = L.TransformerEncoder | L.TransformerDecoder | L.Transformer

_EPS = 1e-5
"""That of the norms within Transformer layers, which have no setting for it."""


def _learned_positions(b: GraphBuilder, layer: L.LearnedPositions, x: str) -> str:
    return b.op("Add", x, b.weight("weight"))


def _sinusoidal_positions(b: GraphBuilder, layer: L.SinusoidalPositions, x: str) -> str:
    table = helpers.sinusoids(engine.zeros(1, *b.input.shape)).numpy()
    return b.op("Add", x, b.constant("sinusoids", table))


def _attend(b: GraphBuilder, layer: Attending, x: str, context: str, causal: bool) -> str:
    """softmax(Q Kᵀ / √d) V for each head, with Q from `x`, and K and V from `context`."""
    width = b.output.features
    depth = width // layer.nhead

    def heads(third: int, name: str, source: str, *axes: int) -> str:
        """One of the three projections, as N×T×heads×d with its axes in this order."""
        rows, part = slice(third * width, (third + 1) * width), b.within(name)
        weight = part.constant("weight", b.array("in_proj_weight")[rows])
        bias = part.constant("bias", b.array("in_proj_bias")[rows]) if layer.bias else ABSENT
        split = part.reshape(project(part, source, weight, bias), 0, 0, layer.nhead, depth)
        return part.transpose(split, *axes)

    queries = heads(0, "query", x, 0, 2, 1, 3)
    keys = heads(1, "key", context, 0, 2, 3, 1)
    values = heads(2, "value", context, 0, 2, 1, 3)
    scores = b.op("Mul", b.op("MatMul", queries, keys), b.constant("scale", depth**-0.5))
    if causal:
        scores = _hide_later_steps(b, scores)
    mixed = b.op("MatMul", b.op("Softmax", scores, axis=-1), values)
    joined = b.reshape(b.transpose(mixed, 0, 2, 1, 3), 0, 0, width)
    return stepwise_linear(b.within("out_proj"), joined, layer.bias)


def _hide_later_steps(b: GraphBuilder, scores: str) -> str:
    """The mask is computed and not stored, which would take T×T values in every layer."""
    steps = b.integers("steps", range(b.output.shape[0]))
    later = b.op("Greater", steps, b.reshape(steps, -1, 1))
    return b.op("Where", later, b.constant("never", -np.inf), scores)


def _attention(
    b: GraphBuilder, layer: L.MultiheadAttention, x: str, context: str | None = None
) -> str:
    return _attend(b, layer, x, context or x, layer.causal)


def _norm(b: GraphBuilder, x: str, biased: bool) -> str:
    affine = b.weight("weight"), b.weight_if(biased, "bias")
    return b.op("LayerNormalization", x, *affine, axis=-1, epsilon=_EPS)


def _layer(
    b: GraphBuilder, layer: L.TransformerEncoderLayer, x: str, memory: str | None = None
) -> str:
    """Each part is norm(x + part(x)), or x + part(norm(x)). With a memory it is a decoder's."""
    # In a whole Transformer, only the decoder is causal.
    causal = layer.causal and (memory is not None or not isinstance(layer, L.Transformer))

    def feed_forward(x: str) -> str:
        inner = stepwise_linear(b.within("linear1"), x, layer.bias)
        inner = b.op(layer.activation.capitalize(), inner)
        return stepwise_linear(b.within("linear2"), inner, layer.bias)

    parts: list[Callable[[str], str]]
    parts = [lambda x: _attend(b.within("self_attn"), layer, x, x, causal)]
    if memory is not None:
        parts.append(lambda x: _attend(b.within("multihead_attn"), layer, x, memory, False))
    for number, part in enumerate([*parts, feed_forward], 1):
        norm = b.within(f"norm{number}")
        if layer.norm_first:
            x = b.op("Add", x, part(_norm(norm, x, layer.bias)))
        else:
            x = _norm(norm, b.op("Add", x, part(x)), layer.bias)
    return x


def _stack(b: GraphBuilder, layer: Stack, x: str, memory: str | None = None) -> str:
    for number in range(layer.num_layers):
        x = _layer(b.within(f"layers.{number}"), layer, x, memory)
    return x


def _transformer(b: GraphBuilder, layer: L.Transformer, source: str, target: str) -> str:
    encoder, decoder = b.within("encoder"), b.within("decoder")
    memory = _norm(encoder.within("norm"), _stack(encoder, layer, source), layer.bias)
    return _norm(decoder.within("norm"), _stack(decoder, layer, target, memory), layer.bias)


LOWERINGS: LoweringTable = {
    L.LearnedPositions: _learned_positions,
    L.SinusoidalPositions: _sinusoidal_positions,
    L.MultiheadAttention: _attention,
    L.TransformerEncoderLayer: _layer,
    L.TransformerDecoderLayer: _layer,
    L.TransformerEncoder: _stack,
    L.TransformerDecoder: _stack,
    L.Transformer: _transformer,
}
