"""Tests and logic. Their results are not floats, so they have no derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Elementwise, Operand, deliver

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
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
logical_and = _of_two("logical_and")
logical_or = _of_two("logical_or")
logical_xor = _of_two("logical_xor")
logical_not = _of_one("logical_not")
isnan = _of_one("isnan")
isinf = _of_one("isinf")
isfinite = _of_one("isfinite")


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether |input − other| ≤ atol + rtol × |other|. An infinity is close only to itself."""
    if input.dtype is not other.dtype:
        raise RuntimeError(f"isclose needs one dtype but got {input.dtype} and {other.dtype}.")
    a, b = (each.detach() if each.is_floating_point() else each.double() for each in (input, other))
    gap = (a - b).abs()
    close = (input == other) | (gap.isfinite() & (gap <= atol + rtol * b.abs()))
    return close | (a.isnan() & b.isnan()) if equal_nan else close


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and the same elements."""
    return input.shape == other.shape and bool(eq(input, other).all())
