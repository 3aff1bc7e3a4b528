"""Layer norm, a row at a time, so that each row is read from memory once."""

from math import prod

from engine.backend import Array
from engine.kernels.compiled.copies import clear, contiguous
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Floats, Vector, helper
from engine.kernels.compiled.vectors import (
    first_lanes,
    full,
    is_given,
    lane_sum,
    load,
    sqrt,
    store,
)
from engine.kernels.normalization import Statistics
from engine.shapes import Shape

_MAX_PART_ROWS = 1024  # Longer sums for the weight's gradient would round too much.


@helper
def _optional(array: Floats, start: int, count: int, default: float) -> Vector:
    return load(array + start, count) if is_given(array) else full(default)


@Kernel
def _normalize(
    start: int, stop: int, scratch: Floats, y: Floats, statistics: Floats, x: Floats,
    weight: Floats, bias: Floats, rows: int, width: int, eps: float,
) -> None:  # fmt: skip
    for i in range(start, stop):
        row, total, squares = x + i * width, full(0), full(0)
        for j in range(0, width, LANES):  # From one of the values, so that a constant stays exact.
            total += first_lanes(load(row + j, width - j) - row[0], width - j, 0)
        mean = lane_sum(total) * (1 / width) + row[0]
        for j in range(0, width, LANES):
            distance = first_lanes(load(row + j, width - j) - mean, width - j, 0)
            squares += distance * distance
        variance = lane_sum(squares) * (1 / width)
        scale = 1 / sqrt(variance + eps)
        store(statistics + i, mean, 1)
        store(statistics + rows + i, variance, 1)
        store(statistics + 2 * rows + i, scale, 1)
    for i in range(start, stop):  # A loop of its own, which does not wait for the square roots.
        mean, scale = full(statistics[i]), full(statistics[2 * rows + i])
        for j in range(0, width, LANES):
            n = width - j
            result = (load(x + i * width + j, n) - mean) * scale * _optional(weight, j, n, 1.0)
            store(y + i * width + j, result + _optional(bias, j, n, 0.0), n)


@Kernel
def _gradients(
    start: int, stop: int, scratch: Floats, dx: Floats, sums: Floats, dy: Floats, x: Floats,
    means: Floats, scales: Floats, weight: Floats, width: int, part: int,
) -> None:  # fmt: skip
    dweight = sums + start // part * 2 * width
    dbias = dweight + width
    clear(dweight, 2 * width)
    for i in range(start, stop):
        first, mean, scale = i * width, full(means[i]), full(scales[i])
        total, products = full(0), full(0)
        for j in range(0, width, LANES):
            n = width - j
            gradient = load(dy + first + j, n)
            standard = first_lanes((load(x + first + j, n) - mean) * scale, n, 0)
            store(dweight + j, load(dweight + j, n) + gradient * standard, n)
            store(dbias + j, load(dbias + j, n) + gradient, n)
            g = gradient * _optional(weight, j, n, 1.0)
            total, products = total + g, products + g * standard
        total, products = lane_sum(total) * (1 / width), lane_sum(products) * (1 / width)
        for j in range(0, width, LANES):
            n = width - j
            g = load(dy + first + j, n) * _optional(weight, j, n, 1.0)
            standard = (load(x + first + j, n) - mean) * scale
            store(dx + first + j, (g - total - standard * products) * scale, n)


def normalize(
    x: Array, dims: Shape, weight: Array, bias: Array, eps: float
) -> tuple[Array, Statistics]:
    rows, y = prod(x.shape[: dims[0]]), empty(x.shape)
    found = empty((3, *x.shape[: dims[0]], *[1] * len(dims)))
    operands = contiguous(x), contiguous(weight), contiguous(bias)
    _normalize(rows, part_size(rows, 2 * x.size), y, found, *operands, rows, x.size // rows, eps)
    return y, Statistics(found[0], found[1], found[2])


def gradients(
    dy: Array, x: Array, statistics: Statistics, dims: Shape, weight: Array, features: Shape
) -> list[Array]:
    rows, dx = prod(x.shape[: dims[0]]), empty(x.shape)
    part = min(part_size(rows, 2 * x.size), _MAX_PART_ROWS)
    sums = empty((-(-rows // part), 2, *features))
    operands = contiguous(dy), contiguous(x), statistics.mean, statistics.scale, contiguous(weight)
    _gradients(rows, part, dx, sums, *operands, x.size // rows, part)
    return [dx, sums[:, 0].sum(0), sums[:, 1].sum(0)]
