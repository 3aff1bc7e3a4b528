"""The error function, the gamma function and their relatives, from SciPy or its GPU twin."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from engine import backend
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.ops.elementwise import Unary, unary

if TYPE_CHECKING:
    from engine import Tensor


class Erf(Unary):
    """The error function of each element: 2/√π times the integral of exp(−t²) from 0 to x."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return backend.special(xp).erf(x)

    def backward(self, grad: Tensor) -> Tensor:
        return 2 / math.sqrt(math.pi) * (-(self.x**2)).exp() * grad


class Erfc(Erf):
    """1 − erf(x) for each element, accurate where that is near zero."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return backend.special(xp).erfc(x)

    def backward(self, grad: Tensor) -> Tensor:
        return -super().backward(grad)


class Erfinv(Unary):
    """The inverse of the error function, for each element from −1 to 1."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return backend.special(xp).erfinv(x)

    def backward(self, grad: Tensor) -> Tensor:
        return math.sqrt(math.pi) / 2 * (self.y**2).exp() * grad


class Lgamma(Unary):
    """log |Γ(x)| for each element. For a whole number, Γ(n + 1) is n factorial."""

    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return backend.special(xp).gammaln(xp.where(xp.isinf(x), xp.abs(x), x))  # ∞ at both ends.

    def backward(self, grad: Tensor) -> Tensor:
        return grad * digamma(self.x)


@with_settings
class Polygamma(Unary):
    """Derivative number n + 1 of log Γ(x). From n = 1 on, it is (−1)ⁿ⁺¹ n! ζ(n + 1, x)."""

    n: int
    floating = keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        if not self.n:
            return backend.special(xp).psi(x)
        zeta = backend.special(xp).zeta(self.n + 1.0, x.astype("float64"))
        return ((-1.0) ** (self.n + 1) * math.factorial(self.n) * zeta).astype(x.dtype)

    def backward(self, grad: Tensor) -> Tensor:
        return grad * polygamma(self.n + 1, self.x)


def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`, for each element."""
    return Polygamma(0).of(input)


def polygamma(n: int, input: Tensor) -> Tensor:
    """Derivative number `n` of `digamma`, for each element."""
    if n < 0:
        raise RuntimeError(f"polygamma needs an n of at least 0 but got {n}.")
    return Polygamma(n).of(input)


def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The multivariate log-gamma function: p(p − 1)/4 · log π + Σ lgamma(x − i/2), for i < p."""
    if p < 1:
        raise RuntimeError(f"mvlgamma needs a p of at least 1 but got {p}.")
    terms = [lgamma(input.contiguous() - i / 2) for i in range(p)]
    return sum(terms[1:], terms[0]) + p * (p - 1) / 4 * math.log(math.pi)


erf = unary(Erf)
erfc = unary(Erfc)
erfinv = unary(Erfinv)
lgamma = unary(Lgamma)
