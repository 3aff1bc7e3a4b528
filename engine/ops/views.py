"""Views: tensors that share another's memory. Only `reshape` and `flatten` copy, when they must."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from engine import backend, layout, shapes
from engine.autograd.op import Op, with_settings
from engine.autograd.views import ViewOp
from engine.backend import Array, ArrayModule
from engine.shapes import Dims, Shape

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class View(ViewOp):
    """Gives the same elements another shape."""

    sizes: Shape

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.input_shape = x.shape
        return x.reshape(self.sizes)

    def backward(self, grad: Tensor) -> Tensor:
        return grad.reshape(self.input_shape)


@with_settings
class Permute(ViewOp):
    """Reorders the dimensions."""

    dims: Shape

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.transpose(self.dims)

    def backward(self, grad: Tensor) -> Tensor:
        return Permute(tuple(map(self.dims.index, range(len(self.dims)))))(grad)


@with_settings
class Expand(ViewOp):
    """Broadcasts to `sizes`, with strides of zero."""

    sizes: Shape

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        added = len(self.sizes) - x.ndim
        triples = zip(x.strides, x.shape, self.sizes[added:], strict=True)
        strides = [0] * added + [stride if old == new else 0 for stride, old, new in triples]
        return backend.strided(x, self.sizes, strides)

    def backward(self, grad: Tensor) -> Tensor:
        return grad  # The backward pass sums every gradient down to the shape of its tensor.


@with_settings
class Slice(ViewOp):
    """Indexing with integers, slices and None."""

    index: tuple[Any, ...]

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.input_shape = x.shape
        return x[(*self.index, ...)]  # The ellipsis keeps a single element a view.

    def backward(self, grad: Tensor) -> Tensor:
        return Unslice(self.index, self.input_shape)(grad)


@with_settings
class Unslice(Op):
    """The backward of `Slice`: puts a slice back in its position, among zeros."""

    index: tuple[Any, ...]
    sizes: Shape

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        result = xp.zeros(self.sizes, x.dtype)
        result[self.index] = x
        return result

    def backward(self, grad: Tensor) -> Tensor:
        return Slice(self.index)(grad)


def _infer_shape(op: str, current: Shape, sizes: Sequence[Any]) -> Shape:
    """A requested shape, with its −1 worked out."""
    requested, count = shapes.as_ints(op, sizes), prod(current)
    shape, known = requested, prod(size for size in requested if size != -1)
    if requested.count(-1) == 1 and known > 0:
        shape = tuple(count // known if size == -1 else size for size in requested)
    if prod(shape) != count or min(shape, default=0) < 0:
        raise RuntimeError(
            f"{op}: shape {list(requested)} is invalid for an input of size {count} "
            f"(shape {current})."
        )
    return shape


def view(input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    """Return a view of the same elements in another shape. One size may be −1.

    It raises if the layout in memory allows no such view, where `reshape` would copy.
    """
    shape = _infer_shape("view", input._array.shape, sizes if size is None else (size,))
    if not layout.can_view(input, shape):
        raise RuntimeError(
            f"view cannot give shape {shape} to a tensor of shape {tuple(input.shape)} whose "
            "elements are not in order in memory. Use reshape(), or contiguous() first."
        )
    return View(shape)(input)


def reshape(input: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    """Return the elements in another shape, as a view if possible. One size may be −1."""
    shape = _infer_shape("reshape", input._array.shape, sizes if shape is None else (shape,))
    return View(shape)(input if layout.can_view(input, shape) else input.contiguous())


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """Return a view with the shape of `other`."""
    return view(input, other.shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """Return the elements in the shape of `other`, as a view if possible."""
    return reshape(input, other.shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, both included."""
    shape = input._array.shape
    start, end = (shapes.wrap_dim("flatten", dim, len(shape)) for dim in (start_dim, end_dim))
    if start > end:
        raise RuntimeError(f"flatten got start_dim {start_dim}, which is after end_dim {end_dim}.")
    if start == end and shape:
        return input
    return reshape(input, *shape[:start], prod(shape[start : end + 1]), *shape[end + 1 :])


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into several. One of the sizes may be −1."""
    shape, axis = input._array.shape, shapes.wrap_dim("unflatten", dim, input.ndim)
    parts = _infer_shape("unflatten", (input.size(axis),), (sizes,))
    return View((*shape[:axis], *parts, *shape[axis + 1 :]))(input)


@shapes.numpy_keywords
def squeeze(input: Tensor, dim: Dims = None) -> Tensor:
    """Return a view without the dimensions of size 1; with `dim`, only those among `dim` go."""
    chosen = () if dim == () else shapes.wrap_dims("squeeze", dim, input.ndim)
    return View(tuple(n for d, n in enumerate(input.shape) if n != 1 or d not in chosen))(input)


@shapes.numpy_keywords
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Return a view with a new dimension of size 1 at position `dim`."""
    shape, axis = input._array.shape, shapes.wrap_dim("unsqueeze", dim, input.ndim + 1)
    return View((*shape[:axis], 1, *shape[axis:]))(input)


def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """Return a view with the dimensions reordered: its dimension i is the input's dims[i]."""
    given = shapes.as_ints("permute", order if dims is None else (dims,))
    wrapped = tuple(shapes.wrap_dim("permute", dim, input.ndim) for dim in given)
    if sorted(wrapped) != list(range(input.ndim)):
        raise RuntimeError(
            f"permute needs each dimension of shape {tuple(input.shape)} once but got {given}."
        )
    return Permute(wrapped)(input)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Return a view with two dimensions swapped."""
    a, b = (shapes.wrap_dim("transpose", dim, input.ndim) for dim in (dim0, dim1))
    return Permute(tuple(b if d == a else a if d == b else d for d in range(input.ndim)))(input)


def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """Return a view with the `source` dimensions at `destination`, and the others in order."""
    old, new = (
        [shapes.wrap_dim("movedim", dim, input.ndim) for dim in shapes.as_ints("movedim", (dims,))]
        for dims in (source, destination)
    )
    if not len(old) == len(new) == len(set(old)) == len(set(new)):
        raise RuntimeError(f"movedim cannot pair the dimensions {source} with {destination}.")
    moved, rest = dict(zip(new, old, strict=True)), (d for d in range(input.ndim) if d not in old)
    return Permute(tuple(moved[d] if d in moved else next(rest) for d in range(input.ndim)))(input)


def t(input: Tensor) -> Tensor:
    """Return the transpose of a matrix, as a view. Vectors and scalars stay as they are."""
    if input.ndim > 2:
        raise RuntimeError(
            f"t needs at most 2 dimensions but got shape {tuple(input.shape)}. Use transpose()."
        )
    return transpose(input, 0, -1)


def reverse_dims(input: Tensor) -> Tensor:
    """A view with the dimensions in reverse order. For a matrix, that is its transpose."""
    return Permute(tuple(reversed(range(input.ndim))))(input)


def transpose_matrices(input: Tensor) -> Tensor:
    """A view with the last two dimensions swapped, which transposes each matrix of a batch."""
    return transpose(input, -2, -1)


def expand(input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    """Return a view that repeats dimensions of size 1, and adds leading ones. −1 keeps a size."""
    requested, current = (
        shapes.as_ints("expand", sizes if size is None else (size,)),
        input._array.shape,
    )
    added = len(requested) - len(current)
    shape = tuple(
        current[d - added] if n == -1 and d >= added >= 0 else n for d, n in enumerate(requested)
    )
    if min(shape, default=0) < 0 or not shapes.broadcasts_to(current, shape):
        raise RuntimeError(
            f"expand cannot take shape {current} to {requested}: only sizes of 1 can grow."
        )
    return Expand(shape)(input)


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """Return a view that is expanded to the shape of `other`."""
    return expand(input, other.shape)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return a view of the slice at `index` along `dim`, without that dimension."""
    return input[(*[slice(None)] * shapes.wrap_dim("select", dim, input.ndim), index)]


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return a view of `length` positions along `dim`, from `start`."""
    size, (start, length) = input.size(dim), shapes.as_ints("narrow", (start, length))
    first = start + size if start < 0 else start
    if first < 0 or length < 0 or first + length > size:
        raise RuntimeError(
            f"narrow cannot take {length} from {start} in dim {dim} of shape {tuple(input.shape)}."
        )
    return Slice((*[slice(None)] * (dim % input.ndim), slice(first, first + length)))(input)


@shapes.numpy_keywords
def split(
    tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Split along `dim` into views of one size (the last may be smaller), or of listed sizes."""
    total, sizes = tensor.size(dim), split_size_or_sections
    if not isinstance(sizes, Sequence):
        if sizes <= 0 and total:
            raise RuntimeError(f"split needs a size of at least 1 but got {sizes}.")
        sizes = [min(sizes, total - start) for start in range(0, total, sizes or 1)] or [0]
    if sum(sizes) != total:
        raise RuntimeError(
            f"split got sizes {list(sizes)}, which do not add up to dim {dim} of shape "
            f"{tuple(tensor.shape)}."
        )
    starts = np.cumsum([0, *sizes]).tolist()
    return tuple(narrow(tensor, dim, start, n) for start, n in zip(starts, sizes, strict=False))


# PyTorch's method and its function have different names for the sizes.
def split_method(
    input: Tensor, split_size: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Split along `dim` into views of one size (the last may be smaller), or of listed sizes."""
    return split(input, split_size, dim)


@shapes.numpy_keywords
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Split along `dim` into at most `chunks` views of one size. The last may be smaller."""
    if chunks < 1:
        raise RuntimeError(f"chunk needs at least 1 piece but got {chunks}.")
    return split(input, -(-input.size(dim) // chunks) or [0] * chunks, dim)


@shapes.numpy_keywords
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Return a view of every slice along `dim`, each without that dimension."""
    return tuple(select(input, dim, index) for index in range(input.size(dim)))
