"""Tests and logic. Their results are not floats, so they have no derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Elementwise, Operand, deliver

if TYPE_CHECKING:
    from engine import Tensor


@dataclass(eq=False)
class Test(Elementwise):
    """Applies the array function called `ufunc`."""

    public_name: str
    ufunc: str

    def forward(self, xp: ArrayModule, *arrays: Array) -> Array:
        return getattr(xp, self.ufunc)(*arrays)

    @property
    def title(self) -> str:
        return self.public_name


def _of_two(name: str, ufunc: str = "") -> Callable[..., Tensor]:
    def function(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
        return deliver(Test(name, ufunc or name).of(input, other), out)

    function.__name__ = function.__qualname__ = name
    return function


def _of_one(name: str, ufunc: str = "") -> Callable[..., Tensor]:
    def function(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        return deliver(Test(name, ufunc or name).of(input), out)

    function.__name__ = function.__qualname__ = name
    return function


eq = _of_two("eq", "equal")
ne = _of_two("ne", "not_equal")
lt = _of_two("lt", "less")
le = _of_two("le", "less_equal")
gt = _of_two("gt", "greater")
ge = _of_two("ge", "greater_equal")
bitwise_and = _of_two("bitwise_and")
bitwise_or = _of_two("bitwise_or")
bitwise_xor = _of_two("bitwise_xor")
bitwise_not = _of_one("bitwise_not", "invert")
isnan = _of_one("isnan")


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and the same elements."""
    return input.shape == other.shape and not eq(input, other).logical_not().sum().item()


logical_not = _of_one("logical_not")
