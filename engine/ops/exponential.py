"""Roots, exponentials and logarithms, element by element."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from engine import backend
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Unary, unary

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


class Erf(Unary):
    """The error function of each element: 2/√π times the integral of exp(−t²) from 0 to x."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return backend.special(xp).erf(x)

    def backward(self, grad: Tensor) -> Tensor:
        return 2 / math.sqrt(math.pi) * (-(self.x**2)).exp() * grad


sqrt = unary(Sqrt)
rsqrt = unary(Rsqrt)
exp = unary(Exp)
expm1 = unary(Expm1)
log = unary(Log)
log1p = unary(Log1p)
log2 = unary(Log2)
log10 = unary(Log10)
erf = unary(Erf)
