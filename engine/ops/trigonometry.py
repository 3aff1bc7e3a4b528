"""Circular and hyperbolic functions, in radians. `tanh` is among the activations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Binary, Unary, binary, unary

if TYPE_CHECKING:
    from engine import Tensor


class Sin(Unary):
    """The sine."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.sin(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.cos()


class Cos(Unary):
    """The cosine."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.cos(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * -self.x.sin()


class Tan(Unary):
    """The tangent."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.tan(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * (1 + self.y**2)


class Asin(Unary):
    """The inverse sine."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arcsin(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * (1 - self.x**2).rsqrt()


class Acos(Unary):
    """The inverse cosine."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arccos(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * -(1 - self.x**2).rsqrt()


class Atan(Unary):
    """The inverse tangent."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.arctan(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (1 + self.x**2)


class Sinh(Unary):
    """The hyperbolic sine."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.sinh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.cosh()


class Cosh(Unary):
    """The hyperbolic cosine."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.cosh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.x.sinh()


class Atan2(Binary):
    """The angle of the point (x, y) = (other, input)."""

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


sin = unary(Sin)
cos = unary(Cos)
tan = unary(Tan)
asin = unary(Asin)
acos = unary(Acos)
atan = unary(Atan)
sinh = unary(Sinh)
cosh = unary(Cosh)
atan2 = binary(Atan2)
