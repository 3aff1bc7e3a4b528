"""Comparisons and logic. Their results are not floats, so they have no derivatives."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Elementwise, Operand, write_out

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class Comparison(Elementwise):
    """Applies the array function called `ufunc`, under the name `public_name`."""

    public_name: str
    ufunc: str

    def forward(self, xp: ArrayModule, *arrays: Array) -> Array:
        return getattr(xp, self.ufunc)(*arrays)

    @property
    def title(self) -> str:
        return self.public_name


def _binary_test(name: str, doc: str, ufunc: str = "") -> Callable[..., Tensor]:
    def function(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
        return write_out(Comparison(name, ufunc or name).of(input, other), out)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _unary_test(name: str, doc: str, ufunc: str = "") -> Callable[..., Tensor]:
    def function(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        return write_out(Comparison(name, ufunc or name).of(input), out)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


eq = _binary_test("eq", "Whether input == other, for each element.", "equal")
ne = _binary_test("ne", "Whether input != other, for each element.", "not_equal")
lt = _binary_test("lt", "Whether input < other, for each element.", "less")
le = _binary_test("le", "Whether input ≤ other, for each element.", "less_equal")
gt = _binary_test("gt", "Whether input > other, for each element.", "greater")
ge = _binary_test("ge", "Whether input ≥ other, for each element.", "greater_equal")
bitwise_and = _binary_test("bitwise_and", "The bitwise AND of integers or booleans, input & other.")
bitwise_or = _binary_test("bitwise_or", "The bitwise OR of integers or booleans, input | other.")
bitwise_xor = _binary_test("bitwise_xor", "The bitwise XOR of integers or booleans, input ^ other.")
bitwise_not = _unary_test(
    "bitwise_not", "The bitwise NOT of integers or booleans, ~input.", "invert"
)
logical_and = _binary_test("logical_and", "Whether both operands are nonzero, for each element.")
logical_or = _binary_test("logical_or", "Whether either operand is nonzero, for each element.")
logical_xor = _binary_test(
    "logical_xor", "Whether exactly one operand is nonzero, for each element."
)
logical_not = _unary_test("logical_not", "Whether each element is zero.")
isnan = _unary_test("isnan", "Whether each element is NaN.")
isinf = _unary_test("isinf", "Whether each element is inf or −inf.")
isfinite = _unary_test("isfinite", "Whether each element is neither infinite nor NaN.")
signbit = _unary_test("signbit", "Whether each element's sign is negative, as it is for −0.")
bitwise_left_shift = _binary_test(
    "bitwise_left_shift", "The integers input << other.", "left_shift"
)
bitwise_right_shift = _binary_test(
    "bitwise_right_shift", "The integers input >> other.", "right_shift"
)


def isposinf(input: Tensor) -> Tensor:
    """Whether each element is inf."""
    return eq(input, math.inf)


def isneginf(input: Tensor) -> Tensor:
    """Whether each element is −inf."""
    return eq(input, -math.inf)


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether |input − other| ≤ atol + rtol · |other|, for each element.

    An infinity is close only to itself. NaN is close to NaN only with `equal_nan`.
    """
    if input.dtype is not other.dtype:
        raise RuntimeError(f"isclose needs one dtype but got {input.dtype} and {other.dtype}.")
    a, b = (x.detach() if x.is_floating_point() else x.double() for x in (input, other))
    distance = (a - b).abs()
    close = (input == other) | (distance.isfinite() & (distance <= atol + rtol * b.abs()))
    return close | (a.isnan() & b.isnan()) if equal_nan else close


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Return whether `isclose` is true of every element, as one Python bool."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether two tensors have the same shape and the same elements."""
    return input.shape == other.shape and bool(eq(input, other).all())
