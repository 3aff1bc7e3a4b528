"""Reading and writing at computed positions. All of it comes down to `Index` and `IndexPut`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import engine
from engine import backend, dtypes, shapes
from engine.autograd.graph import wrap
from engine.autograd.op import Op, with_settings
from engine.autograd.tracing import traceable
from engine.backend import Array, ArrayModule
from engine.ops.creation import scalar_for
from engine.ops.elementwise import Operand
from engine.ops.indexing import Index, IndexPut
from engine.ranges import check_range

if TYPE_CHECKING:
    from engine import Tensor


def _grid(index: Tensor, dim: int) -> list[Tensor]:
    """Index tensors for every dimension: `index` along `dim`, and an `arange` along the others."""
    return [
        index
        if d == dim
        else engine.arange(size, device=index.device).view(size, *[1] * (index.ndim - d - 1))
        for d, size in enumerate(index.shape)
    ]


@traceable
def gather_unchecked(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather`, for indices that are known to be valid."""
    if not input.ndim:
        return input.clone()
    return Index(tuple(range(input.ndim)))(input, *_grid(index, dim % input.ndim))


def _check_indices(op: str, index: Tensor, size: int, minimum: int = 0) -> None:
    if index.dtype not in (dtypes.int64, dtypes.int32) and index.numel():
        raise RuntimeError(f"{op} needs integer indices but got {index.dtype}. Use .long().")
    check_range(op, index, minimum, size)


def _prepare_operands(
    op: str, input: Tensor, dim: int, index: Tensor
) -> tuple[Tensor, int, Tensor]:
    """The operands of a gather or a scatter, with scalars made into vectors."""
    x, indices = (tensor if tensor.ndim else tensor[None] for tensor in (input, index))
    dim = shapes.wrap_dim(op, dim, x.ndim)
    if x.ndim != indices.ndim or any(
        indices.shape[d] > x.shape[d] for d in range(x.ndim) if d != dim
    ):
        raise RuntimeError(
            f"{op} needs an index with as many dimensions as the input, and no larger except in "
            f"dim {dim}, but got {tuple(index.shape)} for {tuple(input.shape)}."
        )
    _check_indices(op, indices, x.shape[dim])
    return x, dim, indices.long()


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick elements along `dim`: for dim=0, result[i, j] = input[index[i, j], j].

    Shape:
        `index` has as many dimensions as the input. The result has the shape of `index`.
    """
    picked = gather_unchecked(*_prepare_operands("gather", input, dim, index))
    return picked if index.ndim else picked[0]


def _scatter(op: str, input: Tensor, dim: int, index: Tensor, src: Operand, add: bool) -> Tensor:
    x, dim, indices = _prepare_operands(op, input, dim, index)
    if isinstance(src, engine.Tensor):
        values = src if src.ndim else src[None]
        covers = values.ndim == indices.ndim and all(map(int.__le__, indices.shape, values.shape))
        if not covers or src.dtype is not input.dtype:
            raise RuntimeError(
                f"{op} needs a source of {input.dtype} that covers the index, "
                f"{tuple(index.shape)}, but got {src.dtype} of shape {tuple(src.shape)}."
            )
        values = values[tuple(map(slice, indices.shape))]
    else:
        values = scalar_for(op, src, input).to(input.device)
    result = IndexPut(tuple(range(x.ndim)), add)(x, values, *_grid(indices, dim))
    return result if input.ndim else result[0]


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: float | None = None,
) -> Tensor:
    """Return a copy with values put along `dim`: for dim=0, result[index[i, j], j] = src[i, j].

    Args:
        index: Integers, with as many dimensions as the input.
        src, value: A tensor at least as large as `index`, or one number for all positions.
    """
    source = value if src is None else src
    if source is None:
        raise TypeError("scatter needs a source tensor or a value.")
    return _scatter("scatter", input, dim, index, source, add=False)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Like `scatter`, but adding: for dim=0, result[index[i, j], j] += src[i, j]."""
    return _scatter("scatter_add", input, dim, index, src, add=True)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return a copy of the slices along `dim` whose positions are in the vector `index`."""
    if index.ndim > 1:
        raise IndexError(f"index_select needs a vector of indices, not {tuple(index.shape)}.")
    x, dim = input if input.ndim else input[None], shapes.wrap_dim("index_select", dim, input.ndim)
    _check_indices("index_select", index, x.shape[dim])
    picked = Index((dim,))(x, index.long().reshape(-1))
    return picked if input.ndim else picked.reshape(())


def take(input: Tensor, index: Tensor) -> Tensor:
    """Pick elements by their positions in the flattened tensor, in the shape of `index`."""
    _check_indices("take", index, input.numel(), minimum=-input.numel())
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


def bincount(input: Tensor, *, minlength: int = 0) -> Tensor:
    """Count how often each of 0, 1, 2, … occurs in a vector, in at least `minlength` bins."""
    if input.ndim != 1 or input._array.dtype.kind not in "iu" or minlength < 0:
        raise RuntimeError(
            "bincount needs a vector of integers and a minlength of at least 0, but got "
            f"{input.dtype} of shape {tuple(input.shape)} and {minlength}."
        )
    return Bincount(minlength)(input)


@with_settings
class Bincount(Op):
    """Counts the occurrences of each non-negative integer."""

    minlength: int

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.bincount(x, minlength=self.minlength).astype("int64", copy=False)
