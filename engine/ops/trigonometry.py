"""Circular and hyperbolic functions, in radians. `tanh` is among the activations."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Binary, Unary, binary, unary

if TYPE_CHECKING:
    from engine import Tensor


class Sin(Unary):
    """The sine of each element, which is in radians."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.sin(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.cos()


class Cos(Unary):
    """The cosine of each element, which is in radians."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.cos(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * -self.x.sin()


class Tan(Unary):
    """The tangent of each element, which is in radians."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.tan(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * (1 + self.y**2)


class Asin(Unary):
    """The inverse sine of each element, from −π/2 to π/2."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arcsin(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * (1 - self.x**2).rsqrt()


class Acos(Unary):
    """The inverse cosine of each element, from 0 to π."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arccos(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * -(1 - self.x**2).rsqrt()


class Atan(Unary):
    """The inverse tangent of each element, from −π/2 to π/2."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arctan(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (1 + self.x**2)


class Sinh(Unary):
    """The hyperbolic sine of each element, (eˣ − e⁻ˣ) / 2."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.sinh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.cosh()


class Cosh(Unary):
    """The hyperbolic cosine of each element, (eˣ + e⁻ˣ) / 2."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.cosh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.sinh()


class Asinh(Unary):
    """The inverse hyperbolic sine of each element."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arcsinh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / self.y.cosh()


class Acosh(Unary):
    """The inverse hyperbolic cosine of each element, which is at least 1."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arccosh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * (self.x**2 - 1).rsqrt()


class Atanh(Unary):
    """The inverse hyperbolic tangent of each element, which is between −1 and 1."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arctanh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (1 - self.x**2)


class Hypot(Binary):
    """The hypotenuse, √(input² + other²), for each pair of elements, without overflow."""

    floating = keeps_inputs = keeps_output = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.hypot(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad * (self.a / self.output())

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad * (self.b / self.output())


class Atan2(Binary):
    """The angle of each point (x, y) = (other, input), from −π to π."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        return xp.arctan2(a, b)

    def grad_a(self, grad: Tensor) -> Tensor:
        return grad * self.b * self._inverse_square()

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad * -self.a * self._inverse_square()

    def _inverse_square(self) -> Tensor:
        """1 / radius², taken as 0 at the origin, where the angle has no derivative."""
        square = self.a * self.a + self.b * self.b
        return square.reciprocal().masked_fill(square == 0, 0)


def deg2rad(input: Tensor) -> Tensor:
    """Convert each element from degrees to radians."""
    return input * (math.pi / 180)


def rad2deg(input: Tensor) -> Tensor:
    """Convert each element from radians to degrees."""
    return input * (180 / math.pi)


def sinc(input: Tensor) -> Tensor:
    """sin(πx) / (πx) for each element, and 1 at 0."""
    angle = (input * math.pi).masked_fill(input == 0, 1)
    return (sin(angle) / angle).masked_fill(input == 0, 1)


sin = unary(Sin)
cos = unary(Cos)
tan = unary(Tan)
asin = unary(Asin)
acos = unary(Acos)
atan = unary(Atan)
sinh = unary(Sinh)
cosh = unary(Cosh)
asinh = unary(Asinh)
acosh = unary(Acosh)
atanh = unary(Atanh)
hypot = binary(Hypot)
atan2 = binary(Atan2)
