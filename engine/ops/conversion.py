"""Copies of a tensor: as it is, in C order, as another dtype or on another device."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING, Any

import engine
from engine import backend, dtypes, layout, ranges
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule, DeviceLike
from engine.ops.creation import TENSOR_TYPES, TensorType
from engine.ops.elementwise import Elementwise

if TYPE_CHECKING:
    from engine import Tensor


class memory_format(Enum):
    """The layout of a copy: row-major (`contiguous_format`) or its source's (`preserve_format`)."""

    contiguous_format = "contiguous"
    preserve_format = "preserve"


@with_settings
class Clone(Op):
    """Copies a tensor, in NumPy's memory `order`."""

    order: str
    copies = slice(1)

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.copy(order=self.order)

    def backward(self, grad: Tensor) -> Tensor:
        return grad


@with_settings
class ToCopy(Elementwise):
    """Casts a tensor to another dtype."""

    kind: dtypes.dtype
    copies = slice(1)

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.astype(self.kind._numpy)

    def backward(self, grad: Tensor) -> Tensor:
        return grad  # The backward pass casts every gradient to the dtype of its tensor.


@with_settings
class Transfer(Elementwise):
    """Copies a tensor to another device. Its gradient is copied back."""

    destination: ArrayModule

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        self.origin = xp
        return backend.transfer(x, self.destination)

    def backward(self, grad: Tensor) -> Tensor:
        return Transfer(self.origin)(grad)


def clone(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """Return a copy with its own memory. Gradients flow back through it."""
    if memory_format is engine.contiguous_format:
        return Clone("C")(input)
    result = Clone("K")(input)
    return result if input._contiguous else layout.match_layout(result, (input,))


def contiguous(input: Tensor) -> Tensor:
    """Return the tensor itself if it is in row-major order, and otherwise a copy that is."""
    return input if input._contiguous else Clone("C")(input)


def destination(
    *args: Any, device: DeviceLike = None, dtype: dtypes.dtype | None = None, **unknown: Any
) -> tuple[DeviceLike, dtypes.dtype | None]:
    """Read the arguments of `to`: a device, a dtype, both, or a tensor to be like."""
    if unknown:
        raise TypeError(f"to takes a device and a dtype, but not {', '.join(unknown)}.")
    for arg in args:
        if isinstance(arg, engine.Tensor):
            device, dtype = arg.device, arg.dtype
        elif isinstance(arg, dtypes.dtype):
            dtype = arg
        elif isinstance(arg, backend.device | str | int) and not isinstance(arg, bool):
            device = arg
        elif arg is not None:
            raise TypeError(f"to needs a device, a dtype or a tensor but got {arg!r}.")
    return device, dtype


def to(
    input: Tensor, *args: Any, non_blocking: bool = False, copy: bool = False, **where: Any
) -> Tensor:
    """Return the tensor on another device or as another dtype; itself if nothing has to change.

    Args:
        args: A device, a dtype, both, or a tensor to match. `device=` and `dtype=` also work.
        non_blocking: Accepted and ignored.
        copy: Whether to return a copy even if nothing has to change.
    """
    device, dtype = destination(*args, **where)
    result = input
    if dtype is not None and dtypes.to_numpy(dtype) != input._array.dtype:
        result = ToCopy(dtype)(result)
    if device is not None:
        xp = backend.module_for(device)
        if xp is not backend.module_of(input._array):
            result = ranges.record_upload(Transfer(xp)(result), result._array)
    return clone(input) if copy and result is input else result


def cpu(input: Tensor) -> Tensor:
    """Return the tensor on the CPU; itself if it is already there."""
    return to(input, backend.CPU)


def cuda(input: Tensor, device: DeviceLike = None, non_blocking: bool = False) -> Tensor:
    """Return the tensor on the GPU; itself if it is already there."""
    return to(input, "cuda" if device is None else device)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Return the tensor with the dtype and the device of `other`."""
    return to(input, other)


def tensor_type(input: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """Cast the tensor to `dtype`. Without one, return its type's name, as "engine.FloatTensor"."""
    if dtype is None:
        return next(f"engine.{t.__name__}" for t in TENSOR_TYPES if t.dtype is input.dtype)
    return to(input, dtype=dtype.dtype if isinstance(dtype, TensorType) else dtype)


def cast_to(dtype: dtypes.dtype) -> Callable[..., Tensor]:
    """Make the method, such as `float`, that casts to one dtype."""

    def cast(input: Tensor) -> Tensor:
        return to(input, dtype)

    cast.__doc__ = f"Return the tensor as {dtype._name}; itself if it already is."
    return cast
