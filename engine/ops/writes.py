"""In-place forms. They all follow Note [Views and writes] in `autograd/views.py`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import engine
from engine import backend, dtypes, layout, ranges, shapes
from engine.autograd.graph import Leaf
from engine.autograd.mode import enable_grad, mode
from engine.autograd.views import check_writable, write
from engine.ops.creation import parse_size, scalar_for
from engine.ops.elementwise import Operand, tensor_or_number

if TYPE_CHECKING:
    from engine import Tensor


def _check_source(op: str, target: Tensor, source: Tensor) -> None:
    """Refuse a source that partly overlaps the target. PyTorch's result would be undefined."""
    if source._version is target._version and layout.has_partial_overlap(target, source):
        raise RuntimeError(f"{op} would overwrite elements that it has yet to read. clone() them.")


def copy_(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite the tensor with `src`, which is broadcast, cast and moved to fit."""
    source = tensor_or_number("copy_", src)
    if not isinstance(source, engine.Tensor):
        source = scalar_for("copy_", source, input)
    if not shapes.broadcasts_to(source._array.shape, input._array.shape):
        raise RuntimeError(
            f"copy_ cannot fit shape {tuple(source.shape)} into shape {tuple(input.shape)}."
        )
    _check_source("copy_", input, source)
    if backend.cupy is None:
        write("copy_", input, source._array, source._edge())
        return input
    source, before = source.to(input.device), ranges.known_extremes(input)
    write("copy_", input, source._array, source._edge())
    return ranges.record_extremes(input, before, ranges.extremes_after_cast(source, input))


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`, in place."""
    scalar = scalar_for("fill_", value, input)
    if scalar.requires_grad or scalar.is_cuda:
        return copy_(input, scalar.clone())
    write("fill_", input, scalar._array[()], None, fill=True)
    return input


def zero_(input: Tensor) -> Tensor:
    """Set every element to zero, in place."""
    return fill_(input, 0)


def resize_(input: Tensor, *sizes: Any) -> Tensor:
    """Give the tensor another shape, in place. It keeps the first elements, and gains zeros."""
    shape = parse_size("resize_", sizes)
    if shape != input.shape:
        if input.requires_grad or not input._contiguous:
            raise RuntimeError("resize_ needs a contiguous tensor that does not require grad.")
        flat, count = input.view(input.numel()), math.prod(shape)
        flat = (
            flat[:count]
            if count <= len(flat)
            else engine.cat([flat, flat.new_zeros(count - len(flat))])
        )
        input._take_over(flat.view(shape))
    return input


def resize_as_(input: Tensor, other: Tensor) -> Tensor:
    """`resize_` to the shape of `other`."""
    return resize_(input, other.shape)


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make the in-place form of an op: run it, and write the result into its first operand."""
    name = f"{function.__name__}_"

    def method(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        tensors = [arg for arg in (*args, *kwargs.values()) if isinstance(arg, engine.Tensor)]
        for arg in tensors:
            _check_source(name, input, arg)
        recorded = mode.recording and any(arg.requires_grad for arg in (input, *tensors))
        check_writable(name, input, recorded)
        if recorded:
            # The op may keep its operands for backward, and the write would corrupt those.
            def clone_if_aliased(arg: Any) -> Any:
                aliased = isinstance(arg, engine.Tensor) and arg._version is input._version
                return arg.clone() if aliased else arg

            safe_kwargs = {key: clone_if_aliased(value) for key, value in kwargs.items()}
            result = function(clone_if_aliased(input), *map(clone_if_aliased, args), **safe_kwargs)
        else:
            result = function(input, *args, **kwargs)
        if result.device is not input.device:
            raise backend.device_mismatch_error(name)
        if result._array.shape != input._array.shape:
            raise RuntimeError(
                f"{name} cannot fit its result of shape {tuple(result.shape)} into a tensor of "
                f"shape {tuple(input.shape)}."
            )
        if not dtypes.can_cast(result.dtype, input.dtype):
            raise RuntimeError(
                f"{name} cannot store its {result.dtype} result in a tensor of {input.dtype}."
            )
        write(name, input, result._array, result._edge(), from_target=True)
        return input

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"`{function.__name__}`, in place. Returns the tensor itself."
    return method


def with_in_place(function: Callable[..., Tensor]) -> tuple[Callable[..., Tensor], ...]:
    return function, in_place(function)


def in_place_view(view: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make the in-place form of a view op. It changes this tensor's shape, but no alias's."""
    name = f"{view.__name__}_"

    def method(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if isinstance(input._edge(), Leaf):
            check_writable(name, input, recorded=True, may_overlap=True)
            input.data = view(input.data, *args, **kwargs)
            if input._grad is not None:
                input._grad = view(input._grad, *args, **kwargs).contiguous()
            return input
        # Recorded even under no_grad: the tensor keeps its history, which must have its shape.
        with enable_grad():
            result = view(input, *args, **kwargs)
        input._array, input._contiguous, input._view = (
            result._array,
            result._contiguous,
            result._view,
        )
        input._set_node(result._node)
        return input

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"`{view.__name__}`, in place. Returns the tensor itself."
    return method
