"""NumPy's shorthands for stacking, splitting, broadcasting and turning tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import engine
from engine import dtypes, shapes
from engine.ops.assembly import cat, stack
from engine.shapes import Shape, Size, numpy_keywords

if TYPE_CHECKING:
    from engine import Tensor


def _listed(tensors: Sequence[Any]) -> Sequence[Tensor]:
    """Tensors that were given as `f(a, b)` or as `f([a, b])`."""
    return tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors


def _at_least(tensors: Sequence[Any], *added: tuple[Any, ...]) -> Any:
    """Index each tensor with `added[its ndim]`, which gives it its missing dimensions."""
    results = tuple(x[added[x.ndim]] if x.ndim < len(added) else x for x in _listed(tensors))
    return results[0] if len(tensors) == 1 and isinstance(tensors[0], engine.Tensor) else results


def atleast_1d(*tensors: Any) -> Any:
    """Return each tensor with at least one dimension."""
    return _at_least(tensors, (None,))


def atleast_2d(*tensors: Any) -> Any:
    """Return each tensor with at least two dimensions. A vector becomes a row."""
    return _at_least(tensors, (None, None), (None,))


def atleast_3d(*tensors: Any) -> Any:
    """Return each tensor with at least three dimensions: (N,) as (1, N, 1), (M, N) as (M, N, 1)."""
    return _at_least(tensors, (None, None, None), (None, ..., None), (..., None))


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side: along dimension 1, or end to end if they are vectors."""
    parts = atleast_1d(tensors)
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors one below another, along dimension 0. Vectors count as rows."""
    return cat(atleast_2d(tensors))


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along dimension 2, after `atleast_3d`."""
    return cat(atleast_3d(tensors), 2)


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side. Vectors count as columns."""
    return cat([x.reshape(x.numel(), 1) if x.ndim < 2 else x for x in tensors], 1)


def block_diag(*tensors: Tensor) -> Tensor:
    """Return the matrix that has these matrices along its diagonal, and zeros elsewhere."""
    blocks, rows, left = atleast_2d(tensors), [], 0
    if any(block.ndim > 2 for block in blocks):
        raise RuntimeError("block_diag needs tensors of at most 2 dimensions.")
    width = sum(block.shape[1] for block in blocks)
    for block in blocks:
        before, after = (
            block.new_zeros(len(block), n) for n in (left, width - left - block.shape[1])
        )
        rows.append(cat([before, block, after], 1))
        left += block.shape[1]
    return cat(rows) if rows else engine.zeros(1, 0)


@numpy_keywords
def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Split along `dim` into views: a number of nearly equal ones, or at the listed indices."""
    cuts, size = indices_or_sections, input.size(dim)
    cuts = cuts.tolist() if isinstance(cuts, engine.Tensor) else cuts
    if not isinstance(cuts, Sequence):
        if cuts < 1:
            raise RuntimeError(f"tensor_split needs at least 1 section but got {cuts}.")
        cuts = [n * (size // cuts) + min(n, size % cuts) for n in range(1, cuts)]
    leading = [slice(None)] * (dim % input.ndim)
    return tuple(input[*leading, a:b] for a, b in itertools.pairwise([0, *cuts, size]))


def _even_split(op: str, input: Tensor, cuts: Any, dim: int, ndim: int) -> tuple[Tensor, ...]:
    if input.ndim < ndim or (isinstance(cuts, int) and (not cuts or input.shape[dim] % cuts)):
        raise RuntimeError(f"{op} cannot split shape {tuple(input.shape)} evenly by {cuts}.")
    return tensor_split(input, cuts, dim)


def hsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` along dimension 1, or along a vector. Sections must be equal."""
    return _even_split("hsplit", input, indices_or_sections, int(input.ndim > 1), ndim=1)


def vsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` along dimension 0. Sections must be equal."""
    return _even_split("vsplit", input, indices_or_sections, 0, ndim=2)


def dsplit(input: Tensor, indices_or_sections: Any) -> tuple[Tensor, ...]:
    """`tensor_split` along dimension 2. Sections must be equal."""
    return _even_split("dsplit", input, indices_or_sections, 2, ndim=3)


def tile(input: Tensor, *counts: Any, dims: Any = None) -> Tensor:
    """Like `repeat`, but dimensions without a count, the leading ones, are repeated once."""
    times = shapes.as_ints("tile", counts if dims is None else (dims,))
    return input.repeat((1,) * (input.ndim - len(times)) + times)


def ravel(input: Tensor) -> Tensor:
    """Return the elements as a contiguous vector; as a view if possible."""
    return input.contiguous().view(input.numel())


def broadcast_shapes(*sizes: Shape | int) -> Size:
    """Return the shape that tensors of these shapes broadcast to."""
    op = "broadcast_shapes"
    return Size(shapes.broadcast(op, *(shapes.as_ints(op, (size,)) for size in sizes)))


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Return views of the tensors, all expanded to the shape that they broadcast to."""
    shape = shapes.broadcast("broadcast_tensors", *(x.shape for x in tensors))
    return tuple(x.expand(shape) for x in tensors)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Return each coordinate of every point of the grid that some vectors span.

    With `indexing="ij"`, the default, vector i runs along dimension i. "xy" swaps the first two.
    """
    vectors = _listed(tensors)
    if indexing not in (None, "ij", "xy") or any(x.ndim > 1 for x in vectors):
        raise RuntimeError("meshgrid needs vectors, and indexing to be 'ij' or 'xy'.")
    if len({x.dtype for x in vectors}) != 1:
        raise RuntimeError("meshgrid needs vectors of one dtype.")
    after = reversed(range(len(vectors)))
    grids = broadcast_tensors(*(x.reshape(x.numel(), *[1] * next(after)) for x in vectors))
    return tuple(x.transpose(0, 1) for x in grids) if indexing == "xy" and grids[1:] else grids


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Return every way to take one element from each vector, as rows."""
    return stack([x.flatten() for x in meshgrid(tensors)], 1) if tensors[1:] else tensors[0]


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return every way to choose `r` elements of a vector, as rows."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(f"combinations needs a vector and r ≥ 0, not {tuple(input.shape)}, {r}.")
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    index = engine.tensor([*choose(range(len(input)), r)], dtype=dtypes.int64, device=input.device)
    return input[index.view(len(index), r)] if r else input.new_empty(0)


def fliplr(input: Tensor) -> Tensor:
    """Return a copy with the columns, dimension 1, in reverse order."""
    return input.flip(1)


def flipud(input: Tensor) -> Tensor:
    """Return a copy with the rows, dimension 0, in reverse order."""
    return input.flip(0)


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by 90 degrees, `k` times, from the first of two `dims` toward the second."""
    if len(dims) != 2 or len(shapes.wrap_dims("rot90", dims, input.ndim)) != 2:
        raise RuntimeError(f"rot90 needs two dimensions of {tuple(input.shape)} but got {dims}.")
    flipped = input.flip([[], [dims[1]], dims, [dims[0]]][k % 4])
    return flipped.transpose(*dims).contiguous() if k % 2 else flipped
