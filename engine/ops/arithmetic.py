"""Sums, differences, products, quotients and powers, element by element."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

import engine
from engine import backend, dtypes
from engine.backend import Array, ArrayModule
from engine.kernels import choice
from engine.ops.elementwise import (
    Binary,
    Operand,
    Unary,
    binary,
    promote_operands,
    result_type,
    unary,
    write_out,
)
from engine.ops.rounding import FloorDivide, TruncDivide

if TYPE_CHECKING:
    from engine import Tensor


def _add(xp: ArrayModule, a: Array, b: Array) -> Array:
    return xp.add(a, b)


def _multiply(xp: ArrayModule, a: Array, b: Array) -> Array:
    return xp.multiply(a, b)


class Add(Binary):
    """y = a + b."""

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return choice.elementwise(_add, xp, a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad

    grad_b = grad_a


class Sub(Binary):
    """y = a − b."""

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.subtract(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad

    def grad_b(self, grad: Tensor) -> Tensor:
        return -grad


class Mul(Binary):
    """The elementwise product, input · other."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return choice.elementwise(_multiply, xp, a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad * self.b

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad * self.a


class Div(Binary):
    """y = a / b."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.divide(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad / self.b

    def grad_b(self, grad: Tensor) -> Tensor:
        return -grad * (self.a / self.b / self.b)


_SIMPLE_POWERS: dict[float | None, Callable[[Array], Array]] = {
    -2: lambda x: 1 / (x * x),
    -1: lambda x: 1 / x,
    -0.5: lambda x: 1 / backend.module_of(x).sqrt(x),
    0.5: lambda x: backend.module_of(x).sqrt(x),
    1: lambda x: x.copy(),
    2: lambda x: x * x,
    3: lambda x: x * x * x,
}
"""Powers that, as in PyTorch, a GPU computes without its general `pow`, which is not exact."""


class Pow(Binary):
    """y = aᵇ."""

    keeps_inputs = keeps_output = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        if a.dtype.kind == "f":
            exponent = b.item() if b.ndim == 0 and backend.module_of(b) is np else None
            if exponent == -0.5 or (xp is not np and exponent in _SIMPLE_POWERS):
                return _SIMPLE_POWERS[exponent](a)
            # NumPy has fast paths for common exponents, but only if they come as scalars.
            return a ** b[()] if xp is np else xp.power(a, b)
        # 1 / aⁿ truncates to 0 unless a is ±1.
        return xp.power(a, xp.abs(b)) * ((b >= 0) | (xp.abs(a) == 1))

    def grad_a(self, grad: Tensor) -> Tensor:
        a, b = self.a, self.b
        # x⁰ is constant, even at 0, where the formula would give 0 × ∞.
        return engine.where(b == 0, 0, grad * (b * a ** (b - 1)))

    def grad_b(self, grad: Tensor) -> Tensor:
        a, b = self.a, self.b
        # 0ᵇ is constant too. Taking log 1 there gives that zero without passing through ∞.
        return grad * (self.output() * engine.where((a == 0) & (b >= 0), 1, a).log())


class Neg(Unary):
    """The negative of each element, −x."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.negative(x)

    def backward(self, grad: Tensor) -> Tensor:
        return -grad


class Abs(Unary):
    """The absolute value of each element, |x|."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.abs(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.sign()


class Sign(Unary):
    """The sign of each element: −1, 0 or 1; and 0 for NaN."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.copy() if x.dtype.kind == "b" else (x > 0).astype(x.dtype) - (x < 0)

    def backward(self, grad: Tensor) -> Tensor:
        return engine.zeros_like(grad)


class Reciprocal(Unary):
    """The reciprocal of each element, 1 / x."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return 1 / x

    def backward(self, grad: Tensor) -> Tensor:
        return -grad * (self.y * self.y)


def _scaled(op: str, input: Operand, other: Operand, alpha: float) -> Operand:
    if alpha == 1:
        return other
    dtype = result_type(input, other)
    if isinstance(alpha, float) and not dtype.is_floating_point:
        raise RuntimeError(f"{op} cannot scale {dtype} tensors by alpha={alpha}. Use float().")
    dtypes.check_fits(op, dtype, alpha)
    if isinstance(other, engine.Tensor):
        return (other.to(dtype) * alpha).to(dtype)
    return other * alpha  # type: ignore[operator]


def add(input: Operand, other: Operand, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """The elementwise sum, input + alpha · other."""
    return write_out(Add().of(input, _scaled("add", input, other, alpha)), out)


def sub(input: Operand, other: Operand, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """The elementwise difference, input − alpha · other."""
    return write_out(Sub().of(input, _scaled("sub", input, other, alpha)), out)


def div(
    input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """The elementwise quotient, input / other.

    Args:
        rounding_mode: None for true division, "floor" to round down, or "trunc" toward zero.
    """
    ops = {None: Div, "floor": FloorDivide, "trunc": TruncDivide}
    if rounding_mode not in ops:
        raise RuntimeError(
            f"div needs rounding_mode None, 'floor' or 'trunc' but got {rounding_mode!r}."
        )
    return write_out(ops[rounding_mode]().of(input, other), out)


def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """Each element of `input` raised to the power `exponent`."""
    dtype = result_type(input, exponent)
    if isinstance(exponent, int) and exponent < 0 and not dtype.is_floating_point:
        raise RuntimeError(f"pow cannot raise {dtype} to a negative power. Use float().")
    if dtype is dtypes.bool:
        raise RuntimeError(f"pow is not defined for {dtype} tensors.")
    if not dtype.is_floating_point:
        dtypes.check_fits("pow", dtype, exponent)
    result = Pow().of(input, exponent)
    return write_out(result if isinstance(input, engine.Tensor) else result.contiguous(), out)


def square(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The square of each element, x²."""
    return pow(input, 2, out=out)


def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`pow`, computed in float64 whatever the operands are."""
    return pow(*(x.double() if isinstance(x, engine.Tensor) else x for x in (input, exponent)))


def rsub(input: Tensor, other: Operand, *, alpha: float = 1) -> Tensor:
    """The elementwise difference in reverse, other − alpha · input."""
    return sub(other, input, alpha=alpha)


def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Tensor | None = None) -> Tensor:
    """Linear interpolation, input + weight · (end − input).

    It is computed from the nearer end, so that weights of 0 and 1 give the ends exactly.
    """
    start, end, fraction = promote_operands("lerp", (input, end, weight))
    if not (input.is_floating_point() and start.dtype is input.dtype):
        raise RuntimeError(f"lerp needs floating-point tensors of one dtype but got {input.dtype}.")
    is_near_end = fraction.abs() >= 0.5
    base, offset = (
        engine.where(is_near_end, end, start),
        engine.where(is_near_end, fraction - 1, fraction),
    )
    return write_out(base + offset * (end - start), out)


def addcmul(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1, out: Tensor | None = None
) -> Tensor:
    """Add a scaled elementwise product: input + value · tensor1 · tensor2."""
    return add(input, tensor1 * tensor2, alpha=value, out=out)


def addcdiv(
    input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1, out: Tensor | None = None
) -> Tensor:
    """Add a scaled elementwise quotient: input + value · tensor1 / tensor2."""
    return add(input, tensor1 / tensor2, alpha=value, out=out)


reciprocal = unary(Reciprocal)
mul = binary(Mul)
neg = unary(Neg)
abs = unary(Abs)
sign = unary(Sign)
