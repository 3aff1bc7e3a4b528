"""Comparing vectors: by the distance or the angle between them, or by a learned bilinear form."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import engine
from engine import shapes
from engine.ops.products import linear
from engine.ops.reduction import require_floating

if TYPE_CHECKING:
    from engine import Tensor


def at_least(x: Tensor, minimum: float) -> Tensor:
    """Raise x to `minimum`, to guard a division. Unlike `clamp`, it passes every gradient on."""
    return engine.where(x < minimum, x - x.detach() + minimum, x)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`: x₁ · x₂ / (‖x₁‖ ‖x₂‖).

    The two inputs broadcast together. Each norm counts as at least `eps`.
    """
    shape = shapes.broadcast("cosine_similarity", x1.shape, x2.shape)
    dtype = engine.result_type(x1, x2)
    vectors = (require_floating("cosine_similarity", x.to(dtype)).expand(shape) for x in (x1, x2))
    a, b = (x / at_least(x.norm(2, dim, keepdim=True), eps) for x in vectors)
    return (a * b).sum(dim)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The distance between matching vectors along the last dimension: ‖x₁ − x₂ + eps‖ₚ."""
    return (x1 - x2 + float(eps)).norm(p, -1, keepdim)


def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The p-norm distance between every two rows, in the order (0, 1), (0, 2), …, (1, 2), ….

    Shape:
        Input: (N, M). Output: (N · (N − 1) / 2,).
    """
    if require_floating("pdist", input).ndim != 2 or p < 0:
        raise RuntimeError(
            f"pdist needs a matrix and a p of 0 or more but got {tuple(input.shape)} and {p}."
        )
    first, second = np.triu_indices(len(input), 1)
    return (input[first] - input[second]).norm(p, 1)


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A bilinear form for each output: y[o] = x₁ᵀ weight[o] x₂ + bias[o].

    Shape:
        Inputs: (*, A) and (*, B). Weight: (O, A, B). Bias: (O,). Output: (*, O).
    """
    sizes = input1.shape[-1:] + input2.shape[-1:]
    if input1.shape[:-1] != input2.shape[:-1] or weight.ndim != 3 or weight.shape[1:] != sizes:
        raise RuntimeError(
            "bilinear needs inputs (*, A) and (*, B) and a weight (O, A, B), but got "
            f"{tuple(input1.shape)}, {tuple(input2.shape)} and {tuple(weight.shape)}."
        )
    halfway = linear(input2, weight.flatten(0, 1)).unflatten(-1, weight.shape[:2])
    y = (halfway * input1.unsqueeze(-2)).sum(-1)
    return y if bias is None else y + bias
