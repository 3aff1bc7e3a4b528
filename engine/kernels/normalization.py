"""Standardising over some dimensions, then scaling and shifting; and the gradients of that.

The weight and the bias have as many dimensions as x, and broadcast against it.
"""

from math import prod
from typing import NamedTuple

from engine import backend
from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.kernels.primitives import combine_sums, in_blocks, sum_over
from engine.shapes import Shape


class Statistics(NamedTuple):
    """The mean and the variance that a normalization used, kept for its gradient."""

    mean: Array
    variance: Array
    scale: Array
    """1 / √(variance + eps), so that x̂ = (x − mean) × scale."""


def normalize(
    x: Array, dims: Shape, weight: Array, bias: Array, eps: float
) -> tuple[Array, Statistics]:
    count = prod(x.shape[dim] for dim in dims)
    mean = sum_over(dims, x) / count
    y = backend.module_of(x).empty_like(x)
    variance = _subtract_mean(y, x, mean, dims, y) / count
    scale = (variance + eps) ** -0.5
    if weight is not None and weight.shape == scale.shape:
        in_blocks(_rescale, y, scale * weight, None, bias)
    else:
        in_blocks(_rescale, y, scale, weight, bias)
    return y, Statistics(mean, variance, scale)


def _subtract_mean(out: Array, x: Array, mean: Array, dims: Shape, other: Array) -> Array:
    """Write x − mean to `out`, and sum its product with `other` while it is still in the cache."""

    def compute(out: Array, x: Array, mean: Array, other: Array) -> Array:
        return sum_over(dims, backend.module_of(x).subtract(x, mean, out=out), other)

    return combine_sums(in_blocks(compute, out, x, mean, other), dims, out)


@one_kernel
def _rescale(xp: ArrayModule, y: Array, scale: Array, weight: Array, bias: Array) -> None:
    y *= scale
    if weight is not None:
        y *= weight
    if bias is not None:
        y += bias


def gradients(
    dy: Array, x: Array, statistics: Statistics, dims: Shape, weight: Array, features: Shape
) -> list[Array]:
    """Return the gradients of x, and of a weight and a bias of shape `features`.

    With g = dy × weight: dx = scale × (g − mean(g) − x̂ × mean(g × x̂)).
    """
    count, scale = prod(x.shape[dim] for dim in dims), statistics.scale
    shared = tuple(dim for dim, size in enumerate(features) if size == 1)
    dx, dbias = backend.module_of(x).empty_like(x), sum_over(shared, dy)
    if shared == dims:  # In batch norm the weight is constant within a mean, so it factors out.
        dweight = _subtract_mean(dx, x, statistics.mean, dims, dy) * (scale if count else 0)
        factor = scale if weight is None else scale * weight
        in_blocks(_input_gradient, dx, dweight * scale / -count, dy, dbias / count, factor)
    else:
        backend.module_of(x).subtract(x, statistics.mean, out=dx)
        dx *= scale
        dweight, g = sum_over(shared, dy, dx), dy if weight is None else dy * weight
        in_blocks(
            _input_gradient, dx, sum_over(dims, g, dx) / -count, g, sum_over(dims, g) / count, scale
        )
    return [dx, dweight, dbias]


@one_kernel
def _input_gradient(
    xp: ArrayModule, dx: Array, dx_factor: Array, g: Array, g_mean: Array, factor: Array
) -> None:
    dx *= dx_factor
    dx += g
    dx -= g_mean
    dx *= factor


@one_kernel
def update_running(
    xp: ArrayModule, running_mean: Array, running_var: Array, mean: Array, variance: Array,
    correction: float, momentum: Array,
) -> None:  # fmt: skip
    """Move the running statistics toward a batch's, whose variance is first × `correction`."""
    for running, new in ((running_mean, mean), (running_var, variance * correction)):
        running[...] = running * (1 - momentum) + new * momentum
