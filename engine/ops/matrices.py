"""The names that PyTorch has both in `linalg` and outside it. Calling one loads `linalg`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import engine

if TYPE_CHECKING:
    from engine import Tensor


def inverse(input: Tensor) -> Tensor:
    """Return the inverse of each square matrix. See `linalg.inv`."""
    return engine.linalg.inv(input)


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """Return the pseudoinverse of each matrix. See `linalg.pinv`."""
    return engine.linalg.pinv(input, rcond)


def det(input: Tensor) -> Tensor:
    """Return the determinant of each square matrix."""
    return engine.linalg.det(input)


def slogdet(input: Tensor) -> Any:
    """Return the sign and the logarithm of the absolute value of each determinant."""
    return engine.linalg.slogdet(input)


def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of each determinant, or NaN where that is negative."""
    sign, logarithm = engine.linalg.slogdet(input)
    return logarithm.masked_fill(sign < 0, engine.nan)


def matrix_power(input: Tensor, n: int) -> Tensor:
    """Return each square matrix multiplied by itself `n` times. See `linalg.matrix_power`."""
    return engine.linalg.matrix_power(input, n)


def matrix_exp(input: Tensor) -> Tensor:
    """Return the matrix exponential of each square matrix. See `linalg.matrix_exp`."""
    return engine.linalg.matrix_exp(input)


def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """Return the triangular L for which L Lᵀ is the input. See `linalg.cholesky`."""
    return engine.linalg.cholesky(input, upper=upper)


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve A X = input, given the Cholesky factor of A as `input2`."""
    return engine.linalg.systems.solve_by_factor(input2.mT if upper else input2, input)


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of a matrix, given its Cholesky factor."""
    identity = engine.eye(input.size(-1), dtype=input.dtype, device=input.device)
    return cholesky_solve(identity, input, upper)


def qr(input: Tensor, some: bool = True) -> Any:
    """Return (Q, R). `some` gives the reduced form. See `linalg.qr`."""
    return engine.linalg.qr(input, "reduced" if some else "complete")


class USV(NamedTuple):
    """The factors of A = U diag(S) Vᵀ."""

    U: Tensor
    S: Tensor
    V: Tensor


def svd(input: Tensor, some: bool = True) -> USV:
    """Return (U, S, V), where `linalg.svd` returns V transposed. `some` gives the reduced form."""
    u, s, vh = engine.linalg.svd(input, full_matrices=not some)
    return USV(u, s, vh.mT.contiguous())
