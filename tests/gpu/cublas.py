"""The launches that CuPy 14.3 makes around a matrix product, for the stand-in to count."""

from itertools import pairwise

import numpy as np


def preparations(a, b, out=None):
    """Count the copies of what cuBLAS cannot use as it lies, and any tables of addresses."""
    arrays = [a, b] if out is None else [a, b, out]
    if max(a.ndim, b.ndim) <= 2:
        return sum(not x.flags.forc for x in arrays)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    usable = [x for x in arrays if x.itemsize in x.strides[-2:]]
    is_even = all(_is_evenly_spaced(np.broadcast_to(x, batch + x.shape[-2:])) for x in usable)
    return len(arrays) - len(usable) + (0 if is_even else 3)


def _is_evenly_spaced(stack):
    """Whether one stride leads from each matrix to the next."""
    dims = [dim for dim in zip(stack.shape[:-2], stack.strides, strict=False) if dim[0] > 1]
    return all(outer == size * inner for (_, outer), (size, inner) in pairwise(dims))
