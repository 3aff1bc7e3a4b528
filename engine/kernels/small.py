"""Kernels for small NumPy matrices, in the fewest calls, since a call costs more than its sums."""

from functools import cache

import numpy as np

from engine.backend import Array
from engine.kernels.primitives import ones

product = np.ndarray.dot


def affine(a: Array, b: Array, bias: Array) -> Array:
    y = a.dot(b)
    if bias is not None:
        y += bias
    return y


def column_sums(matrix: Array) -> Array:
    return ones(len(matrix), matrix.dtype).dot(matrix)


@cache
def _classes(count: int) -> Array:
    return np.arange(count)[:, None]


def cross_entropy(logits: Array, labels: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    shifted = logits.T.copy()
    shifted -= np.maximum.reduce(shifted)
    exps, is_target = np.exp(shifted), labels == _classes(len(shifted))
    sums = column_sums(exps)
    terms = np.log(sums)
    terms -= shifted.T[is_target.T]
    return terms.dot(ones(len(terms), terms.dtype)), (exps, sums, is_target)


def gradient(exps: Array, sums: Array, is_target: Array, dy: Array, divisor: int) -> Array:
    dlogits = exps / sums
    dlogits -= is_target
    dlogits *= dy[()] / divisor
    return dlogits
