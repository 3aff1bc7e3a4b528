"""Sums, differences, products, quotients and powers, element by element."""

from __future__ import annotations

from typing import TYPE_CHECKING

import engine
from engine import dtypes
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Binary, Operand, Unary, binary, deliver, result_type, unary

if TYPE_CHECKING:
    from engine import Tensor


class Add(Binary):
    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.add(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad

    grad_b = grad_a


class Sub(Binary):
    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.subtract(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad

    def grad_b(self, grad: Tensor) -> Tensor:
        return -grad


class Mul(Binary):
    """input × other."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.multiply(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad * self.b

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad * self.a


class Div(Binary):
    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.divide(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad / self.b

    def grad_b(self, grad: Tensor) -> Tensor:
        return -grad * (self.a / self.b / self.b)


class Pow(Binary):
    keeps_inputs = keeps_output = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        if a.dtype.kind == "f":
            if b.ndim == 0 and b == -0.5:
                return 1 / xp.sqrt(a)
            # NumPy has fast paths for common exponents, but only if they come as scalars.
            return a ** b[()]
        # 1 / aⁿ truncates to 0 unless a is ±1.
        return xp.power(a, xp.abs(b)) * ((b >= 0) | (xp.abs(a) == 1))

    def grad_a(self, grad: Tensor) -> Tensor:
        a, b = self.a, self.b
        # x⁰ is constant, even at 0, where the formula would give 0 × ∞.
        return engine.where(b == 0, 0, grad * (b * a ** (b - 1)))

    def grad_b(self, grad: Tensor) -> Tensor:
        a, b = self.a, self.b
        return grad * engine.where((a == 0) & (b >= 0), 0, self.output() * a.log())


class Neg(Unary):
    """−input."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.negative(x)

    def backward(self, grad: Tensor) -> Tensor:
        return -grad


class Abs(Unary):
    """|input|."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.abs(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.sign()


class Sign(Unary):
    """−1, 0 or 1; and 0 for NaN."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x.copy() if x.dtype.kind == "b" else (x > 0).astype(x.dtype) - (x < 0)

    def backward(self, grad: Tensor) -> Tensor:
        return engine.zeros_like(grad)


def _scaled(op: str, input: Operand, other: Operand, alpha: float) -> Operand:
    if alpha == 1:
        return other
    kind = result_type(input, other)
    if isinstance(alpha, float) and not kind.is_floating_point:
        raise RuntimeError(f"{op} cannot scale {kind} tensors by alpha={alpha}. Use float().")
    if isinstance(other, engine.Tensor):
        return (other.to(kind) * alpha).to(kind)
    return other * alpha  # type: ignore[operator]


def add(input: Operand, other: Operand, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """input + alpha × other."""
    return deliver(Add().of(input, _scaled("add", input, other, alpha)), out)


def sub(input: Operand, other: Operand, *, alpha: float = 1, out: Tensor | None = None) -> Tensor:
    """input − alpha × other."""
    return deliver(Sub().of(input, _scaled("sub", input, other, alpha)), out)


def div(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """input / other."""
    return deliver(Div().of(input, other), out)


def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """input to the power of exponent."""
    kind = result_type(input, exponent)
    if isinstance(exponent, int) and exponent < 0 and not kind.is_floating_point:
        raise RuntimeError(f"pow cannot raise {kind} to a negative power. Use float().")
    if kind is dtypes.bool:
        raise RuntimeError(f"pow is not defined for {kind} tensors.")
    result = Pow().of(input, exponent)
    return deliver(result if isinstance(input, engine.Tensor) else result.contiguous(), out)


mul = binary(Mul)
neg = unary(Neg)
abs = unary(Abs)
sign = unary(Sign)
