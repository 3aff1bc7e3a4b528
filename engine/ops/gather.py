"""Reading at computed positions. All of it comes down to `Index`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import engine
from engine import backend, dtypes, shapes
from engine.autograd.graph import wrap
from engine.autograd.tracing import traceable
from engine.ops.indexing import Index
from engine.ranges import check_range

if TYPE_CHECKING:
    from engine import Tensor


def along(vector: Tensor, dim: int, ndim: int) -> Tensor:
    """The elements in a shape that broadcasts along `dim` of a tensor of `ndim` dimensions."""
    return vector.reshape(vector.numel(), *[1] * (ndim - dim % ndim - 1))


def index_grid(index: Tensor, dim: int) -> list[Tensor]:
    """Index tensors for every dimension: `index` along `dim`, and an `arange` along the others."""
    return [
        index if d == dim else along(engine.arange(size, device=index.device), d, index.ndim)
        for d, size in enumerate(index.shape)
    ]


@traceable
def gather_unchecked(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather`, for indices that are known to be valid."""
    if not input.ndim:
        return input.clone()
    return Index(tuple(range(input.ndim)))(input, *index_grid(index, dim % input.ndim))


def check_indices(op: str, index: Tensor, size: int, minimum: int = 0) -> None:
    if index.dtype not in (dtypes.int64, dtypes.int32) and index.numel():
        raise RuntimeError(f"{op} needs integer indices but got {index.dtype}. Use .long().")
    check_range(op, index, minimum, size)


def prepare_operands(op: str, input: Tensor, dim: int, index: Tensor) -> tuple[Tensor, int, Tensor]:
    """The operands of a gather or a scatter, with scalars made into vectors."""
    x, indices = (tensor if tensor.ndim else tensor[None] for tensor in (input, index))
    dim = shapes.wrap_dim(op, dim, x.ndim)
    if not index.numel() and x.ndim != indices.ndim:  # PyTorch lets this have any shape.
        indices = indices.new_empty([0] * x.ndim)
    if x.ndim != indices.ndim or any(
        indices.shape[d] > x.shape[d] for d in range(x.ndim) if d != dim
    ):
        raise RuntimeError(
            f"{op} needs an index with as many dimensions as the input, and no larger except in "
            f"dim {dim}, but got {tuple(index.shape)} for {tuple(input.shape)}."
        )
    check_indices(op, indices, x.shape[dim])
    return x, dim, indices.long()


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick elements along `dim`: for dim=0, result[i, j] = input[index[i, j], j].

    Shape:
        `index` has as many dimensions as the input. The result has the shape of `index`.
    """
    picked = gather_unchecked(*prepare_operands("gather", input, dim, index))
    return picked if picked.ndim == index.ndim else picked.view(index.shape)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return a copy of the slices along `dim` whose positions are in the vector `index`."""
    if index.ndim > 1:
        raise IndexError(f"index_select needs a vector of indices, not {tuple(index.shape)}.")
    x, dim = input if input.ndim else input[None], shapes.wrap_dim("index_select", dim, input.ndim)
    check_indices("index_select", index, x.shape[dim])
    picked = Index((dim,))(x, index.long().reshape(-1))
    return picked if input.ndim else picked.reshape(())


def take(input: Tensor, index: Tensor) -> Tensor:
    """Pick elements by their positions in the flattened tensor, in the shape of `index`."""
    check_indices("take", index, input.numel(), minimum=-input.numel())
    return Index((0,))(input.reshape(-1), index)


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return the elements where `mask` is true, as a vector. The two broadcast together."""
    if mask.dtype is not dtypes.bool:
        raise RuntimeError(f"masked_select needs a boolean mask but got {mask.dtype}.")
    shape = shapes.broadcast("masked_select", input.shape, mask.shape)
    return input.expand(shape)[mask.expand(shape)]


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """Return the indices of the nonzero elements.

    Shape:
        Output: (count, input.ndim); or with `as_tuple`, one (count,) tensor for each dimension.
    """
    xp = backend.module_of(input._array)
    positions = xp.atleast_1d(input._array).nonzero()
    if as_tuple:
        return tuple(wrap(array.copy()) for array in positions)
    return wrap(xp.stack(positions, 1)[:, : input.ndim].copy())


def argwhere(input: Tensor) -> Tensor:
    """Return the indices of the nonzero elements, a row for each."""
    return nonzero(input)  # type: ignore[no-any-return]


@shapes.numpy_keywords
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, after broadcasting the other dimensions. Without `dim`, both are flattened."""
    if dim is None:
        return take(input, indices.flatten())
    if input.ndim != indices.ndim:
        raise RuntimeError(f"take_along_dim needs indices of {input.ndim} dimensions.")
    x, index = input.movedim(dim, -1), indices.movedim(dim, -1)
    others, size = shapes.broadcast("take_along_dim", x.shape[:-1], index.shape[:-1]), x.shape[-1]
    check_indices("take_along_dim", index, size, minimum=-size)
    picked = gather_unchecked(x.expand(*others, -1), -1, index.expand(*others, -1))
    return picked.movedim(-1, dim).contiguous()
