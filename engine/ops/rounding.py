"""Rounding, and division with a remainder. Steps are flat, so their derivative is zero."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import engine
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Binary, Unary, binary, unary, write_out

if TYPE_CHECKING:
    from engine import Tensor


class _Rounding(Unary):
    """The base of the rounding ops. Integers are left as they are."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return self.round_array(xp, x) if x.dtype.kind == "f" else x.copy()

    def round_array(self, xp: ArrayModule, x: Array) -> Array:
        raise NotImplementedError

    def backward(self, grad: Tensor) -> Tensor:
        return engine.zeros_like(grad)


class Floor(_Rounding):
    """Round each element down, ⌊x⌋."""

    def round_array(self, xp: ArrayModule, x: Array) -> Array:
        return xp.floor(x)


class Ceil(_Rounding):
    """Round each element up, ⌈x⌉."""

    def round_array(self, xp: ArrayModule, x: Array) -> Array:
        return xp.ceil(x)


class Trunc(_Rounding):
    """Round each element toward zero."""

    def round_array(self, xp: ArrayModule, x: Array) -> Array:
        return xp.trunc(x)


@with_settings
class Round(_Rounding):
    """Rounds to `decimals` places, and halves to the even neighbour."""

    decimals: int

    def round_array(self, xp: ArrayModule, x: Array) -> Array:
        scale = 10.0 ** abs(self.decimals)
        return xp.rint(x * scale) / scale if self.decimals >= 0 else xp.rint(x / scale) * scale


class _Division(Binary):
    """The base of division with rounding, and of its remainder."""

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        if b.dtype.kind == "b":
            raise TypeError
        if b.dtype.kind != "f" and a.size and not b.all():
            raise ValueError("integer division by zero (ZeroDivisionError).")
        return self.divide(xp, a, b)

    def divide(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        raise NotImplementedError

    def grad_a(self, grad: Tensor) -> Tensor:
        return engine.zeros_like(grad)

    grad_b = grad_a


def _divmod(xp: ArrayModule, a: Array, b: Array) -> tuple[Array, Array]:
    """CuPy's own takes floor(a / b), which rounds first: 1.0 // 0.1 would be 10. fmod is exact."""
    rest = xp.fmod(a, b)
    overshot = (rest != 0) & ((rest < 0) != (b < 0))
    quotient = xp.rint((a - rest) / b) - overshot
    return xp.where(b == 0, a / b, quotient), xp.where(overshot, rest + b, rest)


class FloorDivide(_Division):
    """The elementwise quotient rounded down, ⌊input / other⌋."""

    def divide(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.floor_divide(a, b) if xp is np or a.dtype.kind != "f" else _divmod(xp, a, b)[0]


class TruncDivide(_Division):
    """The elementwise quotient rounded toward zero."""

    def divide(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.trunc(a / b) if a.dtype.kind == "f" else (a - xp.fmod(a, b)) // b


class Remainder(_Division):
    """The remainder, input − other · ⌊input / other⌋, with the sign of `other`, like Python's %."""

    keeps_inputs = True

    def divide(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.remainder(a, b) if xp is np or a.dtype.kind != "f" else _divmod(xp, a, b)[1]

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad

    def grad_b(self, grad: Tensor) -> Tensor:
        return -grad * (self.a // self.b)


class Fmod(Remainder):
    """The remainder of division toward zero, which has the sign of `input`, as in C."""

    def divide(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.fmod(a, b)

    def grad_b(self, grad: Tensor) -> Tensor:
        return -grad * (self.a / self.b).trunc()


def frac(input: Tensor) -> Tensor:
    """The fractional part of each element, x − trunc(x)."""
    return input - trunc(input)


def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Round each element to `decimals` places. Halves go to the even neighbour."""
    if decimals and not input.is_floating_point():
        raise RuntimeError(f"round cannot take decimals for {input.dtype}. Use .float().")
    return write_out(Round(decimals).of(input), out)


floor = unary(Floor)
ceil = unary(Ceil)
trunc = unary(Trunc)
floor_divide = binary(FloorDivide)
fmod = binary(Fmod)
remainder = binary(Remainder)
