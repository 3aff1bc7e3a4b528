"""The base of elementwise ops: promotion, broadcasting, and the layout of their results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

import engine
from engine import backend, dtypes, layout, shapes
from engine.autograd.graph import Gradients, wrap
from engine.autograd.op import Op
from engine.backend import Array
from engine.naming import type_name

if TYPE_CHECKING:
    from engine import Tensor

Function: TypeAlias = "Callable[..., Tensor]"
Operand: TypeAlias = "Tensor | float | np.ndarray[Any, Any] | np.generic"


def tensor_or_number(op: str, value: Any) -> Any:
    """NumPy arrays count as tensors, and NumPy scalars as Python numbers."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, engine.Tensor | int | float):
        return value
    if isinstance(value, np.ndarray):
        return engine.tensor(value, device=backend.CPU)
    raise TypeError(f"{op} needs tensors or numbers but got {type_name(value)}.")


def result_type(*operands: Operand) -> dtypes.dtype:
    """Return the dtype that these tensors and numbers are promoted to in an elementwise op."""
    values = [tensor_or_number("result_type", x) for x in operands]
    tensors = [x for x in values if isinstance(x, engine.Tensor)]
    return dtypes.promote(
        [x.dtype for x in tensors if x.ndim],
        [x.dtype for x in tensors if not x.ndim],
        [dtypes.of_number(x) for x in values if not isinstance(x, engine.Tensor)],
    )


def promote_operands(
    op: str, operands: Sequence[Operand], floating: bool = False
) -> Sequence[Tensor]:
    """Convert operands to tensors of one dtype. A number becomes a tensor without dimensions."""
    first, last = operands[0], operands[-1]
    if len(operands) <= 2:  # The commonest cases need none of the general rule.
        if isinstance(first, engine.Tensor) and (numpy_dtype := first._array.dtype).kind == "f":
            if isinstance(last, engine.Tensor) and last._array.dtype == numpy_dtype:
                return operands  # type: ignore[return-value]
            if _is_plain_number(last):
                return first, wrap(np.array(last, numpy_dtype))
        elif (
            isinstance(last, engine.Tensor) and last.is_floating_point() and _is_plain_number(first)
        ):
            return wrap(np.array(first, last._array.dtype)), last
    values = [tensor_or_number(op, x) for x in operands]
    dtype = result_type(*values)
    if floating and not dtype.is_floating_point:
        dtype = dtypes.get_default_dtype()
    # As in PyTorch, a number wraps round to an integer tensor's dtype, but not to one of its own.
    if dtype is dtypes.int64 and all(getattr(x, "dtype", None) is not dtype for x in values):
        dtypes.check_fits(op, dtype, *values)
    return [x.to(dtype) if isinstance(x, engine.Tensor) else _constant(x, dtype) for x in values]


def _is_plain_number(value: Any) -> bool:
    return type(value) in (float, int) and -1e38 < value < 1e38


def _constant(number: float, dtype: dtypes.dtype) -> Tensor:
    with np.errstate(all="ignore"):
        return wrap(np.array(number).astype(dtype._numpy))


class Elementwise(Op):
    """An op that treats each position alone, after broadcasting."""

    floating: ClassVar[bool] = False
    """Whether integers are converted to floats first, as for `exp` and true division."""

    takes_scalars = True

    def __call__(self, *inputs: Any) -> Tensor:
        if backend.cupy is not None and any(x.is_cuda for x in inputs):
            # A CPU scalar's gradient has to come back, and a transfer is what records that.
            inputs = tuple(x.cuda() if not x.ndim and x.requires_grad else x for x in inputs)
        result = Op.__call__(self, *inputs)
        for x in inputs:
            if not x._contiguous:
                return layout.match_layout(result, inputs)
        return result

    def of(self, *operands: Operand) -> Tensor:
        """Promote the operands, then apply the op."""
        try:
            return self(*promote_operands(type(self).__name__.lower(), operands, self.floating))
        except TypeError as error:
            # NumPy raises this where an op has no meaning for a dtype, as when negating booleans.
            if not all(isinstance(x, engine.Tensor | int | float) for x in operands):
                raise
            dtype = result_type(*operands)
            raise RuntimeError(f"{self.title} is not defined for {dtype} tensors.") from error

    def input_error(self, arrays: Sequence[Array], error: Exception) -> Exception:
        shapes.broadcast(self.title, *(array.shape for array in arrays))
        return super().input_error(arrays, error)


class Unary(Elementwise):
    """An elementwise op of one operand, y = f(x)."""

    @property
    def x(self) -> Tensor:
        return self.input()

    @property
    def y(self) -> Tensor:
        return self.output()


class Binary(Elementwise):
    """An elementwise op of two operands, y = f(a, b). Each gradient is computed only if needed."""

    @property
    def a(self) -> Tensor:
        return self.input(0)

    @property
    def b(self) -> Tensor:
        return self.input(1)

    def backward(self, grad: Tensor) -> Gradients:
        return (
            self.grad_a(grad) if self.needs(0) else None,
            self.grad_b(grad) if self.needs(1) else None,
        )

    def grad_a(self, grad: Tensor) -> Tensor:
        raise NotImplementedError

    def grad_b(self, grad: Tensor) -> Tensor:
        raise NotImplementedError


def write_out(result: Tensor, out: Tensor | None) -> Tensor:
    """Copy a result into the user's `out=` tensor, if there is one."""
    if out is None:
        return result
    if result.requires_grad:
        raise RuntimeError("Functions with out= cannot be differentiated. Assign the result.")
    if result.device is not out.device:
        raise backend.device_mismatch_error("out=")
    if not dtypes.can_cast(result.dtype, out.dtype):
        raise RuntimeError(f"A {result.dtype} result cannot be written to out of {out.dtype}.")
    if out.shape != result.shape:
        out.data = out.new_empty(result.shape)
    return out.copy_(result)


def unary(op: type[Elementwise]) -> Function:
    """Make the public function for an op of one operand. It takes the op's docstring."""

    def function(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        if out is None and type(input) is engine.Tensor and input._array.dtype.kind == "f":
            return op()(input)  # There is nothing to promote.
        return write_out(op().of(input), out)

    return _named(function, op)


def binary(op: type[Elementwise]) -> Function:
    """Make the public function for an op of two operands. It takes the op's docstring."""

    def function(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
        return write_out(op().of(input, other), out)

    return _named(function, op)


def _named(function: Function, op: type[Op]) -> Function:
    function.__name__ = function.__qualname__ = op().title
    function.__doc__, function.__module__ = op.__doc__, op.__module__
    return function
