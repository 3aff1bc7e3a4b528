"""Products of small NumPy matrices, where a call costs more than its arithmetic."""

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
