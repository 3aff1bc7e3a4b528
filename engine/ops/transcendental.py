"""Roots, exponentials, logarithms and trigonometry, element by element."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Unary, unary

if TYPE_CHECKING:
    from engine import Tensor


class Sqrt(Unary):
    """√input."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.sqrt(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / (self.y * 2)


class Exp(Unary):
    """e to the power of input."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.exp(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * self.y


class Log(Unary):
    """The natural logarithm."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.log(x)

    def backward(self, grad: Tensor) -> Tensor:
        return grad / self.x


sqrt = unary(Sqrt)
exp = unary(Exp)
log = unary(Log)
