"""Norms of vectors and of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from engine import dtypes, shapes
from engine._tensor import Tensor
from engine.linalg.decompositions import svdvals
from engine.linalg.lapack import require_matrices
from engine.linalg.systems import inv
from engine.shapes import Dims, numpy_keywords


@numpy_keywords
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return (Σ |x|ᵒʳᵈ)^(1/ord) over `dim`; by default, over all elements. See `engine.norm`."""
    if isinstance(ord, str):
        raise TypeError(f"linalg.vector_norm needs ord to be a number but got {ord!r}.")
    return x.norm(ord, dim, keepdim, dtype=dtype)


@numpy_keywords
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return a norm of the matrices in the two dimensions `dim`.

    Args:
        ord: "fro" is √Σx², and "nuc" the sum of the singular values. 2 is the largest singular
            value, 1 the largest Σ|x| of a column, and inf that of a row. Negated, the smallest.
    """
    a = require_matrices("matrix_norm", A.to(dtype=dtype), square=False).movedim(dim, (-2, -1))
    if ord == "fro":
        result = a.norm(2, (-2, -1))
    elif ord == "nuc":
        result = svdvals(a).sum(-1)
    elif isinstance(ord, str) or abs(ord) not in (1, 2, inf):
        raise RuntimeError(f"linalg.matrix_norm has fro, nuc, ±1, ±2 and ±inf, but not {ord!r}.")
    else:
        sizes = svdvals(a) if abs(ord) == 2 else a.abs().sum(-2 if abs(ord) == 1 else -1)
        pick = sizes.amax if ord > 0 else sizes.amin
        result = pick(-1) if sizes.shape[-1] else sizes.sum(-1)
    reduced = shapes.wrap_dims("matrix_norm", dim, A.ndim)
    kept = [1 if d in reduced else size for d, size in enumerate(A.shape)]
    return result.reshape(kept) if keepdim else result


@numpy_keywords
def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return `vector_norm` over one dimension, or `matrix_norm` over two. By default, √Σx²."""
    dims = tuple(range(A.ndim)) if dim is None else shapes.as_ints("linalg.norm", (dim,))
    if len(dims) not in (1, 2) and (ord is not None or dim is not None):
        raise RuntimeError(f"linalg.norm reduces 1 or 2 dimensions, not {len(dims)}. Give dim.")
    if ord is not None and (len(dims) == 2 or isinstance(ord, str)):
        return matrix_norm(A, ord, dims, keepdim, dtype=dtype)
    return vector_norm(A, 2 if ord is None else ord, dims, keepdim, dtype=dtype)


def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """Return the condition number, |A| · |A⁻¹| in the `matrix_norm` p; by default, 2."""
    if p not in (None, 2, -2):
        return matrix_norm(A, p) * matrix_norm(inv(A), p)
    s = svdvals(A)
    if not s.shape[-1]:
        return s.sum(-1)
    return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
