"""Roots, exponentials and logarithms, element by element."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import engine
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Binary, Unary, binary, unary

if TYPE_CHECKING:
    from engine import Tensor


class Sqrt(Unary):
    """The square root of each element, √x."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.sqrt(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (self.y * 2)


class Rsqrt(Unary):
    """The reciprocal square root of each element, 1 / √x."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return 1 / xp.sqrt(x)

    def backward(self, grad: Tensor) -> Tensor:
        return -0.5 * grad * self.y**3


class Exp(Unary):
    """The exponential of each element, eˣ."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.exp(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.y


class Expm1(Unary):
    """exp(x) − 1 for each element, accurate near zero."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.expm1(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * (self.y + 1)


class Log(Unary):
    """The natural logarithm of each element."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.log(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / self.x


class Log1p(Unary):
    """log(1 + x) for each element, accurate near zero."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.log1p(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (self.x + 1)


class Log2(Unary):
    """The base-2 logarithm of each element."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.log2(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (self.x * math.log(2))


class Log10(Unary):
    """The base-10 logarithm of each element."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.log10(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (self.x * math.log(10))


class Logaddexp(Binary):
    """log(exp(input) + exp(other)) for each pair of elements, without overflow."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.logaddexp(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad * (self.a - self.b).sigmoid()

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad * (self.b - self.a).sigmoid()


class Xlogy(Binary):
    """input · log(other) for each pair of elements; but 0 where `input` is 0, as in an entropy."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.where((a == 0) & (b == b), a, a * xp.log(b))

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad * engine.where((self.a == 0) & (self.b <= 0), 1, self.b).log()

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad * self.a / self.b


def exp2(input: Tensor) -> Tensor:
    """Two to the power of each element, 2ˣ."""
    return 2.0**input


def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """input · 2^other, for each pair of elements."""
    return input * exp2(other.to(engine.result_type(input, other)))


def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """log₂(2^input + 2^other) for each pair of elements, without overflow."""
    return logaddexp(input * math.log(2), other * math.log(2)) / math.log(2)


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of the sigmoid, log(x / (1 − x)). With `eps`, x is first kept that far inside."""
    x = input * 1.0 if eps is None else (input * 1.0).clamp(eps, 1 - eps)
    return log(x / (1 - x))


sqrt = unary(Sqrt)
rsqrt = unary(Rsqrt)
exp = unary(Exp)
expm1 = unary(Expm1)
log = unary(Log)
log1p = unary(Log1p)
log2 = unary(Log2)
log10 = unary(Log10)
logaddexp = binary(Logaddexp)
xlogy = binary(Xlogy)
