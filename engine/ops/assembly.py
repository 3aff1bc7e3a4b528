"""New tensors put together from the elements of others: joined, repeated, flipped, masked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import engine
from engine import backend, dtypes, shapes
from engine.autograd.graph import Gradients, wrap
from engine.autograd.op import Op, with_settings
from engine.autograd.tracing import traceable
from engine.backend import Array, ArrayModule
from engine.naming import type_name
from engine.ops.elementwise import write_out
from engine.shapes import Dims, Shape, numpy_keywords

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class Cat(Op):
    """Joins tensors along `dim`."""

    dim: int
    copies = slice(None)

    def forward(self, xp: ArrayModule, *arrays: Array) -> Array:
        if not all(array.ndim for array in arrays):
            raise ValueError("a tensor without dimensions has none to join along. Use stack.")
        joined = xp.concatenate(arrays, self.dim)
        self.sizes = [array.shape[self.dim] for array in arrays]
        return joined

    def backward(self, grad: Tensor) -> Gradients:
        return grad.split(self.sizes, self.dim)


@with_settings
class Flip(Op):
    """Reverses the order of the elements along `dims`."""

    dims: Shape
    copies = slice(1)

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.flip(x, self.dims).copy()

    def backward(self, grad: Tensor) -> Tensor:
        return Flip(self.dims)(grad)


def _check_tensor_list(op: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not isinstance(tensors, Sequence) or not all(isinstance(t, engine.Tensor) for t in tensors):
        items = tensors if isinstance(tensors, Sequence) else [tensors]
        got = ", ".join(dict.fromkeys(map(type_name, items)))
        raise TypeError(f"{op} needs a list or a tuple of tensors but got {got}.")
    if not tensors:
        raise ValueError(f"{op} needs at least one tensor.")
    return tensors


@numpy_keywords
def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors along an existing dimension. `tensor([])` joins with any shape.

    Shape:
        With dim=0, (A, *) and (B, *) give (A + B, *).
    """
    dtype = dtypes.promote([tensor.dtype for tensor in _check_tensor_list("cat", tensors)])
    parts = [tensor for tensor in tensors if tensor.shape != (0,)]
    op = Cat(shapes.wrap_dim("cat", dim, parts[0].ndim) if parts else 0)
    return write_out(op(*(tensor.to(dtype) for tensor in parts or tensors)), out)


@numpy_keywords
def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new dimension.

    Shape:
        With dim=0, K tensors of (*) give (K, *).
    """
    distinct = list(
        dict.fromkeys(tuple(tensor.shape) for tensor in _check_tensor_list("stack", tensors))
    )
    if len(distinct) > 1:
        raise RuntimeError(
            f"stack needs tensors of one shape but got {distinct[0]} and {distinct[1]}."
        )
    dim = shapes.wrap_dim("stack", dim, len(distinct[0]) + 1)
    return cat([tensor.unsqueeze(dim) for tensor in tensors], dim, out=out)


def repeat(input: Tensor, *counts: Any, repeats: Any = None) -> Tensor:
    """Tile the whole tensor, a given number of times along each dimension.

    Shape:
        `repeat(2, 3)` takes (A, B) to (2 · A, 3 · B). Extra counts add leading dimensions.
    """
    times = shapes.as_ints("repeat", counts if repeats is None else (repeats,))
    if len(times) < input.ndim or min(times, default=0) < 0:
        raise RuntimeError(
            f"repeat needs a count of 0 or more for each dimension of {tuple(input.shape)} but "
            f"got {times}."
        )
    pairs = list(zip(times, (1,) * (len(times) - input.ndim) + input.shape, strict=True))
    spaced = input.reshape([n for _, size in pairs for n in (1, size)])
    tiled = spaced.expand([n for pair in pairs for n in pair])
    return tiled.clone(memory_format=engine.contiguous_format).view([a * b for a, b in pairs])


@numpy_keywords
def repeat_interleave(
    input: Tensor,
    repeats: int | Tensor | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each element next to itself: [1, 2] becomes [1, 1, 2, 2].

    Args:
        repeats: One count, or one for each slice along `dim`. Without it, the result holds each
            index i, input[i] times.
        dim: The dimension to repeat along. By default, the tensor is flattened.
        output_size: If given, the result's size along `dim` is checked against it.
    """
    if repeats is None:
        input, repeats = engine.arange(len(input), device=input.device).to(input), input
    if dim is None:
        input, dim = input.flatten(), 0
    counts = backend.to_host(repeats._array) if isinstance(repeats, engine.Tensor) else repeats
    try:
        index = np.arange(input.size(dim)).repeat(counts)
    except (TypeError, ValueError):
        raise RuntimeError(
            "repeat_interleave needs a whole count of 0 or more, or one for each slice along "
            f"dim {dim} of shape {tuple(input.shape)}, but got {counts}."
        ) from None
    if output_size not in (None, len(index)):
        raise RuntimeError(f"repeat_interleave gives {len(index)} slices, not {output_size}.")
    return input.index_select(dim, wrap(index).to(input.device))


def flip(input: Tensor, *dim_list: Any, dims: Any = None) -> Tensor:
    """Return a copy with the order of the elements reversed along the given dimensions."""
    given = shapes.as_ints("flip", dim_list if dims is None else (dims,))
    return Flip(shapes.wrap_dims("flip", given, input.ndim) if given else ())(input)


def roll(input: Tensor, shifts: int | Sequence[int], dims: Dims = None) -> Tensor:
    """Shift elements along `dims` by `shifts`, wrapping those that leave the end to the start.

    Without `dims`, the tensor is rolled as if flattened, and keeps its shape.
    """
    if dims is None or dims == ():
        return roll(input.flatten(), shifts, 0).view(input.shape)
    amounts, dim_list = (shapes.as_ints("roll", (n,)) for n in (shifts, dims))
    if len(amounts) != len(dim_list):
        raise RuntimeError(f"roll needs a shift for each dimension but got {shifts} and {dims}.")
    for shift, dim in zip(amounts, dim_list, strict=True):
        moved = shift % max(input.size(dim), 1)
        input = cat(input.split([input.size(dim) - moved, moved], dim)[::-1], dim)
    return input


def _diagonal_offsets(op: str, input: Tensor) -> Tensor:
    """For each position in a matrix, how far it is above the main diagonal."""
    if input.ndim < 2:
        raise RuntimeError(f"{op} needs at least 2 dimensions but got {tuple(input.shape)}.")
    rows, columns = (engine.arange(size, device=input.device) for size in input.shape[-2:])
    return columns - rows[:, None]


@traceable
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the lower triangle of each matrix: zero the elements with column − row > `diagonal`."""
    return input.masked_fill(_diagonal_offsets("tril", input) > diagonal, 0)


@traceable
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the upper triangle of each matrix: zero the elements with column − row < `diagonal`."""
    return input.masked_fill(_diagonal_offsets("triu", input) < diagonal, 0)
