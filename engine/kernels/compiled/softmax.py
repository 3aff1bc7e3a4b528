"""The softmax along the last dimension, its gradient, and the cross-entropy that is built on it."""

import math
from typing import NamedTuple

import numpy as np

from engine.backend import Array
from engine.kernels.compiled.copies import contiguous
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Floats, Ints, Vector, helper
from engine.kernels.compiled.vectors import (
    exp,
    first_lanes,
    full,
    is_given,
    lane_max,
    lane_sum,
    load,
    maximum,
    store,
)

_LOWEST = float(np.finfo(np.float32).min)


@helper
def softmax_row(y: Floats, x: Floats, width: int, may_be_empty: bool) -> tuple[Vector, Vector]:
    """Return the largest x, and the sum of exp(x − largest). An empty row of −inf gives zeros."""
    largest, total = full(_LOWEST if may_be_empty else -math.inf), full(0)
    for j in range(0, width, LANES):
        largest = maximum(largest, first_lanes(load(x + j, width - j), width - j, -math.inf))
    largest = lane_max(largest)
    for j in range(0, width, LANES):
        power = first_lanes(exp(load(x + j, width - j) - largest), width - j, 0)
        store(y + j, power, width - j)
        total += power
    total = maximum(lane_sum(total), full(1))
    factor = 1 / total
    for j in range(0, width, LANES):
        store(y + j, load(y + j, width - j) * factor, width - j)
    return largest, total


@helper
def gradient_row(dx: Floats, dy: Floats, y: Floats, width: int, scale: float) -> None:
    """dx = scale · y (dy − Σ dy y)."""
    total = full(0)
    for j in range(0, width, LANES):
        total += load(dy + j, width - j) * load(y + j, width - j)
    total = lane_sum(total)
    for j in range(0, width, LANES):
        n = width - j
        store(dx + j, (load(dy + j, n) - total) * load(y + j, n) * scale, n)


@Kernel
def _softmax(
    start: int, stop: int, scratch: Floats, y: Floats, losses: Floats, x: Floats, labels: Ints,
    width: int,
) -> None:  # fmt: skip
    for i in range(start, stop):
        largest, total = softmax_row(y + i * width, x + i * width, width, False)
        if is_given(losses):
            store(losses + i, total, 1)
            store(losses + i, math.log(losses[i]) - (x[i * width + labels[i]] - largest), 1)


@Kernel
def _softmax_gradient(
    start: int, stop: int, scratch: Floats, dx: Floats, dy: Floats, y: Floats, width: int
) -> None:
    for i in range(start * width, stop * width, width):
        gradient_row(dx + i, dy + i, y + i, width, 1.0)


@Kernel
def _likelihood_gradient(
    start: int, stop: int, scratch: Floats, dx: Floats, y: Floats, labels: Ints, width: int,
    factor: float,
) -> None:  # fmt: skip
    for i in range(start, stop):
        for j in range(0, width, LANES):
            store(dx + i * width + j, load(y + i * width + j, width - j) * factor, width - j)
        dx[i * width + labels[i]] = (y[i * width + labels[i]] - 1.0) * factor


def _by_row(kernel: Kernel, like: Array, *arguments: Array) -> Array:
    result, rows = empty(like.shape), like.size // like.shape[-1]
    kernel(rows, part_size(rows, 4 * like.size), result, *arguments)
    return result


def softmax(x: Array, axis: int) -> Array:
    return _by_row(_softmax, x, None, contiguous(x), None, x.shape[-1])


def softmax_gradient(dy: Array, y: Array, axis: int) -> Array:
    return _by_row(_softmax_gradient, y, contiguous(dy), contiguous(y), y.shape[-1])


class Probabilities(NamedTuple):
    values: Array
    labels: Array


def cross_entropy(logits: Array, labels: Array) -> tuple[Array, Probabilities]:
    """For logits of (N, C), and labels that are known to be in range."""
    losses, labels = empty(labels.shape), labels.astype(np.int64, order="C")
    values = _by_row(_softmax, logits, losses, contiguous(logits), labels, logits.shape[1])
    return losses.sum(), Probabilities(values, labels)


def gradient(values: Array, labels: Array, dy: Array, divisor: int) -> Array:
    factor = float(dy) / divisor
    return _by_row(_likelihood_gradient, values, values, labels, values.shape[1], factor).T
