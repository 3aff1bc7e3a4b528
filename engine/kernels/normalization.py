"""Standardising over some dimensions, then scaling and shifting; and the gradients of that.

The weight and the bias have as many dimensions as x, and broadcast against it.
"""

from math import prod
from typing import NamedTuple

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.kernels.primitives import in_blocks, join_totals, total
from engine.shapes import Shape


class Statistics(NamedTuple):
    mean: Array
    variance: Array
    scale: Array
    """1 / √(variance + eps), so that x̂ = (x − mean) × scale."""


def normalize(
    x: Array, dims: Shape, weight: Array, bias: Array, eps: float
) -> tuple[Array, Statistics]:
    count = prod(x.shape[dim] for dim in dims)
    mean = total(dims, x) / count
    y = backend.module_of(x).empty_like(x)
    variance = _centre(y, x, mean, dims, y) / count
    scale = (variance + eps) ** -0.5
    if weight is not None and weight.shape == scale.shape:
        in_blocks(_rescale, y, scale * weight, None, bias)
    else:
        in_blocks(_rescale, y, scale, weight, bias)
    return y, Statistics(mean, variance, scale)


def _centre(out: Array, x: Array, mean: Array, dims: Shape, other: Array) -> Array:
    """Write x − mean to `out`, and return its total product with `other` while it is at hand."""

    def passes(out: Array, x: Array, mean: Array, other: Array) -> Array:
        return total(dims, backend.module_of(x).subtract(x, mean, out=out), other)

    return join_totals(in_blocks(passes, out, x, mean, other), dims, out)


@one_kernel
def _rescale(xp: ArrayModule, y: Array, scale: Array, weight: Array, bias: Array) -> None:
    y *= scale
    if weight is not None:
        y *= weight
    if bias is not None:
        y += bias


def gradients(
    dy: Array, x: Array, found: Statistics, dims: Shape, weight: Array, features: Shape
) -> list[Array]:
    """For x, and for a weight and a bias of shape `features`.

    With g = dy × weight: dx = scale × (g − mean(g) − x̂ × mean(g × x̂)).
    """
    count, scale = prod(x.shape[dim] for dim in dims), found.scale
    shared = tuple(dim for dim, size in enumerate(features) if size == 1)
    dx, dbias = backend.module_of(x).empty_like(x), total(shared, dy)
    if shared == dims:  # In batch norm the weight is constant within a mean, so it factors out.
        dweight = _centre(dx, x, found.mean, dims, dy) * (scale if count else 0)
        factor = scale if weight is None else scale * weight
        in_blocks(_combine, dx, dweight * scale / -count, dy, dbias / count, factor)
    else:
        backend.module_of(x).subtract(x, found.mean, out=dx)
        dx *= scale
        dweight, g = total(shared, dy, dx), dy if weight is None else dy * weight
        in_blocks(_combine, dx, total(dims, g, dx) / -count, g, total(dims, g) / count, scale)
    return [dx, dweight, dbias]


@one_kernel
def _combine(
    xp: ArrayModule, dx: Array, slope: Array, g: Array, level: Array, factor: Array
) -> None:
    dx *= slope
    dx += g
    dx -= level
    dx *= factor


@one_kernel
def blend(xp: ArrayModule, running: Array, new: Array, momentum: Array) -> Array:
    return running * (1 - momentum) + new * momentum
