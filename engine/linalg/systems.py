"""Linear systems, inverses and determinants. Each function takes batches, (*, N, N)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from engine._tensor import Tensor
from engine.autograd.function import Function
from engine.linalg import lapack
from engine.linalg.lapack import identity_like, require_matrices


class Solve(Function):
    """X = A⁻¹ B."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        x: Tensor = lapack.run("solve", np.linalg.solve, a, b)
        ctx.save_for_backward(a, x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        a, x = ctx.saved_tensors
        grad_b = Solve.apply(a.mT, grad)
        return -grad_b @ x.mT, grad_b


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """Return the X for which A X = B; or if not `left`, X A = B. B may be vectors or matrices."""
    a = require_matrices("solve", A) if left else require_matrices("solve", A).mT
    if B.ndim == 1 or B.shape == a.shape[:-1]:
        return Solve.apply(a, B.unsqueeze(-1)).squeeze(-1)  # type: ignore[no-any-return]
    return Solve.apply(a, B) if left else Solve.apply(a, B.mT).mT.contiguous()  # type: ignore[no-any-return]


def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """`solve` for matrices B, reading only the upper or the lower triangle of `input`.

    With `unitriangular`, the diagonal is taken to hold ones.
    """
    a, skip = require_matrices("solve_triangular", input), int(unitriangular)
    a = a.triu(skip) if upper else a.tril(-skip)
    a, b = a + identity_like(a) * skip, require_matrices("solve_triangular", B, square=False)
    return Solve.apply(a, b) if left else Solve.apply(a.mT, b.mT).mT.contiguous()  # type: ignore[no-any-return]


def solve_by_factor(lower: Tensor, b: Tensor) -> Tensor:
    """Solve L Lᵀ X = B. As in PyTorch, the unread upper triangle gets a gradient too."""
    lower = lower - require_matrices("cholesky_solve", lower).detach().triu(1)
    return Solve.apply(lower.mT, Solve.apply(lower, b))  # type: ignore[no-any-return]


def inv(A: Tensor) -> Tensor:
    """Return the inverse of each square matrix."""
    return Solve.apply(require_matrices("inv", A), identity_like(A))  # type: ignore[no-any-return]


class Det(Function):
    """The determinant. Its derivative is the matrix of cofactors, det(A) A⁻ᵀ if A is invertible."""

    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        result: Tensor = lapack.run("det", np.linalg.det, a)
        ctx.save_for_backward(a, result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        a, result = ctx.saved_tensors
        cofactors = result[..., None, None] * inv(a).mT if result.all() else _cofactors(a)
        return grad[..., None, None] * cofactors


def _cofactors(a: Tensor) -> Tensor:
    """Cofactor (i, j) is the determinant with row i replaced by row j of the identity."""
    identity = identity_like(a)
    is_replaced = (identity == 1)[:, None, :, None]
    return det(identity[:, None, :].where(is_replaced, a[..., None, None, :, :]))


def det(A: Tensor) -> Tensor:
    """Return the determinant of each square matrix."""
    return Det.apply(require_matrices("det", A))  # type: ignore[no-any-return]


class Slogdet(Function):
    """The sign of the determinant, and log |det A|, whose derivative is A⁻ᵀ."""

    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Any:
        ctx.save_for_backward(a)
        return lapack.run("slogdet", np.linalg.slogdet, a)

    @staticmethod
    def backward(ctx: Any, grad_sign: Tensor, grad: Tensor) -> Tensor:
        inverse: Tensor = inv(ctx.saved_tensors[0]).mT
        return grad[..., None, None] * inverse


class SignLogarithm(NamedTuple):
    """A determinant as sign · exp(logabsdet)."""

    sign: Tensor
    logabsdet: Tensor


def slogdet(A: Tensor) -> SignLogarithm:
    """Return the (sign, logabsdet) of each determinant, which cannot overflow as `det` can."""
    return SignLogarithm(*Slogdet.apply(require_matrices("slogdet", A)))


def matrix_power(input: Tensor, n: int) -> Tensor:
    """Return each square matrix to the power `n`, by squaring. A negative one inverts it first."""
    if input.ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"matrix_power needs square matrices but got {tuple(input.shape)}.")
    if n < 0:
        return matrix_power(inv(input), -n)
    if n < 2:
        return input.clone() if n else identity_like(input).expand(input.shape).contiguous()
    half = matrix_power(input, n // 2)
    return half @ half @ input if n % 2 else half @ half


def matrix_exp(input: Tensor) -> Tensor:
    """Return I + A + A²/2! + …, summed for A halved until it is small, and then squared back."""
    a = require_matrices("matrix_exp", input).double()
    largest = a.detach().nan_to_num(0, 0, 0).abs().sum(-1).max().item() if a.numel() else 0
    halvings = max(int(np.frexp(largest)[1]), 0)
    result, a = identity_like(a), a / 2.0**halvings
    for term in range(18, 0, -1):  # Horner's rule. 1/19! is below float64's precision.
        result = identity_like(a) + a @ result / term
    for _ in range(halvings):
        result = result @ result
    return result.to(input.dtype)
