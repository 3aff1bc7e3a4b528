"""Copies of a tensor: as it is, in C order, as another dtype or on another device."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING, Any

import engine
from engine import backend, dtypes, layout, naming, ranges
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule, DeviceLike
from engine.ops.creation import TENSOR_TYPES, TensorType
from engine.ops.elementwise import Elementwise

if TYPE_CHECKING:
    from engine import Tensor


class memory_format(Enum):
    """The layout of a copy: row-major, its source's, or (N, C, H, W) with C innermost."""

    contiguous_format = "contiguous"
    preserve_format = "preserve"
    channels_last = "channels_last"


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
    if memory_format is engine.channels_last:
        if input.ndim != 4:
            raise RuntimeError(f"channels_last needs (N, C, H, W) but got {tuple(input.shape)}.")
        return layout.match_strides(Clone("K")(input), [(4, 1, 3, 2)])
    result = Clone("K")(input)
    return result if input._contiguous else layout.match_layout(result, (input,))


def is_contiguous(input: Tensor, *, memory_format: memory_format | None = None) -> bool:
    """Return whether the elements lie without gaps, in row-major order or in `memory_format`."""
    if memory_format is engine.channels_last:
        return input.ndim == 4 and input.detach().permute(0, 2, 3, 1)._contiguous
    return input._contiguous


def contiguous(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """Return the tensor itself if it `is_contiguous`, and otherwise a copy that is."""
    if is_contiguous(input, memory_format=memory_format):
        return input
    return clone(input, memory_format=memory_format or engine.contiguous_format)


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
    input: Tensor,
    *args: Any,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: memory_format | None = None,
    **where: Any,
) -> Tensor:
    """Return the tensor on another device or as another dtype; itself if nothing has to change.

    Args:
        args: A device, a dtype, both, or a tensor to match. `device=` and `dtype=` also work.
        non_blocking: Accepted and ignored.
        copy: Whether to return a copy even if nothing has to change.
        memory_format: The layout of the result. By default, the input's.
    """
    if args and isinstance(args[-1], bool):  # The two switches may also come by position.
        copy = copy or [*(x for x in args if isinstance(x, bool)), False][1]
        args = tuple(x for x in args if not isinstance(x, bool))
    device, dtype = destination(*args, **where)
    result = input
    if dtype is not None and dtypes.to_numpy(dtype) != input._array.dtype:
        result = ToCopy(dtype)(result)
    if device is not None:
        xp = backend.module_for(device)
        if xp is not backend.module_of(input._array):
            result = ranges.record_upload(Transfer(xp)(result), result._array)
    if memory_format not in (None, engine.preserve_format):
        result = contiguous(result, memory_format=memory_format)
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
        return next(
            f"{naming.library}.{t.__name__}" for t in TENSOR_TYPES if t.dtype is input.dtype
        )
    if isinstance(dtype, str):
        path = dtype.split(".")[1:]
        dtype = getattr(engine.cuda if path[1:] else engine, "".join(path[-1:]), dtype)
    if dtype is engine.Tensor:
        return to(input, dtypes.get_default_dtype())
    if isinstance(dtype, TensorType):
        return to(input, dtype.device, dtype.dtype)
    return to(input, dtype=dtype)


def pin_memory(input: Tensor) -> Tensor:
    """Return the tensor itself. In PyTorch this is a hint that speeds up copying to a GPU."""
    return input


def cast_to(dtype: dtypes.dtype) -> Callable[..., Tensor]:
    """Make the method, such as `float`, that casts to one dtype."""

    def cast(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
        return to(input, dtype, memory_format=memory_format)

    cast.__doc__ = f"Return the tensor as {dtype._name}; itself if it already is."
    return cast
