"""`kernels/normalization.py` for a GPU, with all that lies between two sums in one launch."""

from math import prod

from engine.backend import Array, ArrayModule
from engine.kernels.fusion import one_kernel
from engine.kernels.normalization import Statistics
from engine.kernels.primitives import sum_over
from engine.shapes import Shape


def normalize(
    x: Array, dims: Shape, weight: Array, bias: Array, eps: float
) -> tuple[Array, Statistics]:
    count, total = float(prod(x.shape[dim] for dim in dims)), sum_over(dims, x)
    squares = sum_over(dims, _squared_deviations(x, total, count))
    statistics = Statistics(*_statistics(total, squares, count, float(eps)))
    return _standardize(x, statistics.mean, statistics.scale, weight, bias), statistics


@one_kernel
def _squared_deviations(xp: ArrayModule, x: Array, total: Array, count: float) -> Array:
    deviation = x - total / count
    return deviation * deviation


@one_kernel
def _statistics(
    xp: ArrayModule, total: Array, squares: Array, count: float, eps: float
) -> tuple[Array, Array, Array]:
    variance = squares / count
    return total / count, variance, 1 / xp.sqrt(variance + eps)


@one_kernel
def _standardize(
    xp: ArrayModule, x: Array, mean: Array, scale: Array, weight: Array, bias: Array
) -> Array:
    y = (x - mean) * scale
    if weight is not None:
        y = y * weight
    return y if bias is None else y + bias


def gradients(
    dy: Array, x: Array, statistics: Statistics, dims: Shape, weight: Array, features: Shape
) -> list[Array]:
    """Return the gradients of x, and of a weight and a bias of shape `features`.

    With g = dy × weight: dx = scale × (g − mean(g) − x̂ × mean(g × x̂)).
    """
    count, (mean, _, scale) = float(prod(x.shape[dim] for dim in dims)), statistics
    shared = tuple(dim for dim, size in enumerate(features) if size == 1)
    products = _standardize(x, mean, scale, dy, None)
    dweight, dbias = sum_over(shared, products), sum_over(shared, dy)
    if shared == dims:  # In batch norm the weight is constant within a mean, so it factors out.
        g, factor, sums = dy, weight, (dbias, dweight)
    else:
        g, factor = dy if weight is None else dy * weight, None
        sums = sum_over(dims, g), sum_over(dims, products, weight)
    del products
    return [_input_gradient(g, x, mean, scale, factor, *sums, count), dweight, dbias]


@one_kernel
def _input_gradient(
    xp: ArrayModule, g: Array, x: Array, mean: Array, scale: Array, factor: Array,
    g_sum: Array, product_sum: Array, count: float,
) -> Array:  # fmt: skip
    dx = scale * (g - (g_sum + (x - mean) * scale * product_sum) / count)
    return dx if factor is None else dx * factor
