"""Products that are rearrangements of `matmul` or of a broadcast multiplication."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

import engine
from engine import dtypes, shapes
from engine.ops.elementwise import write_out
from engine.ops.products import bmm, mm, mv, outer

if TYPE_CHECKING:
    from engine import Tensor


def _add_scaled(op: str, input: Tensor, beta: float, product: Tensor, alpha: float) -> Tensor:
    """beta · input + alpha · product. With beta=0, even a NaN in `input` is ignored."""
    if not shapes.broadcasts_to(input.shape, product.shape) or input.dtype is not product.dtype:
        raise RuntimeError(
            f"{op} cannot add {input.dtype} of shape {tuple(input.shape)} to a product that is "
            f"{product.dtype} of shape {tuple(product.shape)}."
        )
    if not input.is_floating_point():
        beta, alpha = int(beta), int(alpha)
    scaled = input * beta if beta else input.masked_fill(input.new_ones((), dtype=dtypes.bool), 0)
    return (product * alpha + scaled).to(input.dtype).contiguous()


def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: float = 1,
    alpha: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return beta · input + alpha · (mat1 @ mat2). With beta=0, even a NaN input is ignored."""
    return write_out(_add_scaled("addmm", input, beta, mm(mat1, mat2), alpha), out)


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta · input + alpha · (mat @ vec)."""
    return _add_scaled("addmv", input, beta, mv(mat, vec), alpha)


def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta · input + alpha · outer(vec1, vec2)."""
    return _add_scaled("addr", input, beta, outer(vec1, vec2), alpha)


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return beta · input + alpha · bmm(batch1, batch2)."""
    return _add_scaled("baddbmm", input, beta, bmm(batch1, batch2), alpha)


def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return beta · input + alpha · bmm(batch1, batch2).sum(0)."""
    return _add_scaled("addbmm", input, beta, bmm(batch1, batch2).sum(0, dtype=batch1.dtype), alpha)


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Multiply, and sum over pairs of dimensions.

    Args:
        dims: A list of dimensions for each tensor; or n, for the last n of `a` and first n of `b`.

    Shape:
        The other dimensions of `a`, and then those of `b`.
    """
    dims = dims.tolist() if isinstance(dims, engine.Tensor) else dims
    if isinstance(dims, int):
        dims = range(-dims, 0), range(dims)
    left, right = (shapes.as_ints("tensordot", [*part]) for part in dims)
    count = len(left)
    x, y = a.movedim(left, [*range(-count, 0)]), b.movedim(right, [*range(count)])
    rows, columns = x.shape[: x.ndim - count], y.shape[count:]
    summed = shapes.broadcast("tensordot", x.shape[len(rows) :], y.shape[:count])
    x = x.expand(rows + summed).reshape(prod(rows), prod(summed))
    y = y.expand(summed + columns).reshape(prod(summed), prod(columns))
    return mm(x, y).view(rows + columns)


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Return the dot products along the last dimensions: (*, K) and (**, K) give (*, **)."""
    if not (input.ndim and other.ndim):
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(
            f"inner needs equal last sizes but got {tuple(input.shape)} and {tuple(other.shape)}."
        )
    return tensordot(input, other, ([-1], [-1]))


def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product: a block for each element of `input`, it times `other`."""
    ndim = max(input.ndim, other.ndim)
    a, b = ((1,) * (ndim - x.ndim) + x.shape for x in (input, other))
    blocks = input.reshape([n for size in a for n in (size, 1)])
    elements = other.reshape([n for size in b for n in (1, size)])
    return (blocks * elements).contiguous().view([m * n for m, n in zip(a, b, strict=True)])


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross products of vectors along `dim`; by default, the first that has size 3."""
    if dim is None:
        dim = input.shape.index(3) if 3 in input.shape else -1
    if input.ndim != other.ndim or not input.size(dim) == other.size(dim) == 3:
        raise RuntimeError(
            f"cross needs vectors of 3 along dim {dim} but got {tuple(input.shape)} and "
            f"{tuple(other.shape)}."
        )
    return (input * other.roll(-1, dim) - input.roll(-1, dim) * other).roll(-1, dim)
