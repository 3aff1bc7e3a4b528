"""Ops that choose, element by element, between their operands."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, overload

import engine
from engine import dtypes, ranges, shapes
from engine.autograd.graph import Gradients
from engine.backend import Array, ArrayModule
from engine.kernels.primitives import branchless_where
from engine.naming import type_name
from engine.ops.creation import scalar_for
from engine.ops.elementwise import Binary, Elementwise, Operand, binary, promote_operands, write_out

if TYPE_CHECKING:
    from engine import Tensor


class Where(Elementwise):
    """y = a where the condition is true, and b elsewhere."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, condition: Array, a: Array, b: Array) -> Array:
        return branchless_where(xp, condition, a, b)

    def backward(self, grad: Tensor) -> Gradients:
        condition = self.input(0)
        return (
            None,
            where(condition, grad, 0) if self.needs(1) else None,
            where(condition, 0, grad) if self.needs(2) else None,
        )


class Maximum(Binary):
    """The elementwise maximum of two tensors. NaN propagates, and a tie splits the gradient."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.maximum(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return _gradient_of_larger(grad, self.a, self.b)

    def grad_b(self, grad: Tensor) -> Tensor:
        return _gradient_of_larger(grad, self.b, self.a)


class Minimum(Binary):
    """The elementwise minimum of two tensors. NaN propagates, and a tie splits the gradient."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.minimum(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return _gradient_of_larger(grad, self.b, self.a)

    def grad_b(self, grad: Tensor) -> Tensor:
        return _gradient_of_larger(grad, self.a, self.b)


def _gradient_of_larger(grad: Tensor, high: Tensor, low: Tensor) -> Tensor:
    return where(high < low, 0, where(high == low, grad / 2, grad))


class ClampMin(Maximum):
    """Clamps from below. Unlike in `Maximum`, a value on its bound keeps the whole gradient."""

    def grad_a(self, grad: Tensor) -> Tensor:
        return where(self.a >= self.b, grad, 0)

    def grad_b(self, grad: Tensor) -> Tensor:
        return where(self.a < self.b, grad, 0)


class ClampMax(Minimum):
    """Clamps from above. Unlike in `Minimum`, a value on its bound keeps the whole gradient."""

    def grad_a(self, grad: Tensor) -> Tensor:
        return where(self.a <= self.b, grad, 0)

    def grad_b(self, grad: Tensor) -> Tensor:
        return where(self.a > self.b, grad, 0)


def _check_mask(op: str, mask: Tensor) -> None:
    if not isinstance(mask, engine.Tensor) or mask.dtype is not dtypes.bool:
        got = mask.dtype if isinstance(mask, engine.Tensor) else type_name(mask)
        raise RuntimeError(f"{op} needs a boolean tensor but got {got}. Use .bool().")


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """Take `input` where `condition` is true, and `other` elsewhere. All three broadcast.

    `where(condition)` alone returns the indices of the true elements, one tensor per dimension.
    """
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    _check_mask("where", condition)
    choices = promote_operands("where", (input, other))
    dtypes.check_fits("where", choices[0].dtype, input, other)
    return Where()(condition, *choices)


def where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """Take this tensor's elements where `condition` is true, and `other` elsewhere."""
    return where(condition, input, other)


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Return a copy with `value` wherever the boolean `mask`, which broadcasts, is true."""
    _check_mask("masked_fill", mask)
    shapes.broadcast("masked_fill", input.shape, mask.shape)
    return Where()(mask, scalar_for("masked_fill", value, input), input).contiguous()


def clamp(
    input: Tensor,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Limit each element to [min, max]. Either bound may be None. If min > max, max wins."""
    if min is None and max is None:
        raise RuntimeError("clamp needs at least one of min and max.")
    lower_bounded = input if min is None else ClampMin().of(input, min)
    result = lower_bounded if max is None else ClampMax().of(lower_bounded, max)
    dtypes.check_fits("clamp", result.dtype, min, max)
    if type(min) is int and type(max) is int and min <= max:
        ranges.record_interval(result, min, max)
    return write_out(result, out)


def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """Raise each element to at least `min`."""
    return clamp(input, min=min)


def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """Lower each element to at most `max`."""
    return clamp(input, max=max)


def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN, inf and −inf; by default with 0 and the dtype's largest and smallest numbers."""
    if not input.is_floating_point():
        return input.clone()
    limits = dtypes.finfo(input.dtype)
    result = where(input.isnan(), nan or 0.0, input)
    result = where(input == math.inf, limits.max if posinf is None else posinf, result)
    return where(input == -math.inf, limits.min if neginf is None else neginf, result)


def fmax(input: Tensor, other: Tensor) -> Tensor:
    """The elementwise maximum, which takes the number where one of the two is NaN."""
    return where((input >= other) | other.isnan(), input, other)


def fmin(input: Tensor, other: Tensor) -> Tensor:
    """The elementwise minimum, which takes the number where one of the two is NaN."""
    return where((input <= other) | other.isnan(), input, other)


def copysign(input: Tensor, other: Operand) -> Tensor:
    """Each element's magnitude, with the sign of `other`. −0 counts as negative."""
    x, signs = promote_operands("copysign", (input, other), floating=True)
    return where(signs.signbit(), -x.abs(), x.abs())


def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """The step function: 0 below zero, 1 above, and `values` at zero."""
    return where(input == 0, values.detach(), (input > 0).to(input.dtype))


maximum = binary(Maximum)
minimum = binary(Minimum)
