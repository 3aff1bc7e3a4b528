"""Cholesky, QR, eigenvalue and singular value decompositions of batches of matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from engine._tensor import Tensor
from engine.autograd.function import Function
from engine.linalg import lapack
from engine.linalg.lapack import identity_like, require_matrices
from engine.linalg.systems import solve_triangular
from engine.ops.assembly import cat


class Cholesky(Function):
    """The lower triangular L for which A = L Lᵀ."""

    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        lower: Tensor = lapack.run("cholesky", np.linalg.cholesky, a)
        ctx.save_for_backward(lower)
        return lower

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        """L⁻ᵀ S L⁻¹, where S is symmetric and has half of the lower triangle of Lᵀ grad."""
        (lower,) = ctx.saved_tensors
        half = solve_triangular(lower.mT, mirror_lower(lower.mT @ grad) / 2, upper=True)
        return solve_triangular(lower, half, upper=False, left=False)


def mirror_lower(a: Tensor) -> Tensor:
    """The symmetric matrix that has the same lower triangle."""
    return a.tril() + a.tril(-1).transpose(-2, -1)


def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """Return the lower triangular L for which A = L Lᵀ; or with `upper`, its transpose.

    A must be symmetric and positive definite. Only that triangle of it is read.
    """
    a = require_matrices("cholesky", A)
    return Cholesky.apply(a.mT).mT.contiguous() if upper else Cholesky.apply(a)  # type: ignore[no-any-return]


class Qr(Function):
    """A = Q R, with orthonormal columns in Q, and R upper triangular."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, mode: str) -> Any:
        factors = lapack.run("qr", np.linalg.qr, a, mode=mode)
        ctx.save_for_backward(a, *factors)
        return factors

    @staticmethod
    def backward(ctx: Any, grad_q: Tensor, grad_r: Tensor) -> tuple[Tensor, None]:
        """A wide A is a square X beside Y. The part of R that Y gives is simply Qᵀ Y."""
        (a, q, r), k = ctx.saved_tensors, min(ctx.saved_tensors[0].shape[-2:])
        if q.shape[-1] > k:
            raise RuntimeError("linalg.qr of a tall matrix has a gradient only if it is reduced.")
        grad_q, square = grad_q + a[..., k:] @ grad_r[..., k:].mT, r[..., :k]
        inner = mirror_lower(square @ grad_r[..., :k].mT - grad_q.mT @ q)
        grad_x = solve_triangular(square.mT, grad_q + q @ inner, upper=False, left=False)
        return cat([grad_x, q @ grad_r[..., k:]], -1), None


class QR(NamedTuple):
    """The factors of A = Q R."""

    Q: Tensor
    R: Tensor


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Return (Q, R), for which A = Q R. Q has orthonormal columns and R is upper triangular.

    Args:
        mode: "reduced" gives Q as few columns as it needs, "complete" makes it square, and "r"
            leaves it empty.
    """
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr has the modes reduced, complete and r, but not {mode!r}.")
    q, r = Qr.apply(require_matrices("qr", A, square=False), "reduced" if mode == "r" else mode)
    return QR(A.new_empty(0) if mode == "r" else q, r)


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] − values[i]) at [i, j], and zeros on the diagonal."""
    gaps = values.unsqueeze(-2) - values.unsqueeze(-1)
    return (1 - identity_like(gaps)) / (gaps + identity_like(gaps))


class Eigh(Function):
    """A = V diag(w) Vᵀ, for a symmetric A."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, triangle: str) -> Any:
        factors = lapack.run("eigh", np.linalg.eigh, a, UPLO=triangle)
        ctx.save_for_backward(*factors)
        ctx.set_materialize_grads(False)  # So that equal eigenvalues alone divide by no zero.
        return factors

    @staticmethod
    def backward(ctx: Any, grad_w: Tensor | None, grad_v: Tensor | None) -> tuple[Tensor, None]:
        w, v = ctx.saved_tensors
        inner = v * 0 if grad_w is None else grad_w.diag_embed()
        if grad_v is not None:
            inner = inner + _inverse_gaps(w) * (v.mT @ grad_v - grad_v.mT @ v) / 2
        return v @ inner @ v.mT, None


class Eigenpairs(NamedTuple):
    """Eigenvalues in rising order, and a column for the eigenvector of each."""

    eigenvalues: Tensor
    eigenvectors: Tensor


def eigh(A: Tensor, UPLO: str = "L") -> Eigenpairs:
    """Return the (eigenvalues, eigenvectors) of symmetric matrices. A vector's sign is arbitrary.

    `UPLO` says which triangle is read: "L" for the lower, or "U" for the upper.
    """
    return Eigenpairs(*Eigh.apply(require_matrices("eigh", A), UPLO))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """Return the eigenvalues of symmetric matrices, in rising order. See `eigh`."""
    return eigh(A, UPLO).eigenvalues


class Svd(Function):
    """A = U diag(S) Vᵀ."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, full: bool) -> Any:
        factors = lapack.run("svd", np.linalg.svd, a, full_matrices=full)
        ctx.save_for_backward(*factors)
        ctx.set_materialize_grads(False)
        return factors

    @staticmethod
    def backward(ctx: Any, grad_u: Any, grad_s: Any, grad_vh: Any) -> tuple[Tensor, None]:
        u, s, vh = ctx.saved_tensors
        k = s.shape[-1]
        u, v = u[..., :k], vh.mT[..., :k]
        grad = (u * (s * 0 if grad_s is None else grad_s).unsqueeze(-2)) @ v.mT
        if grad_u is not None:
            grad = grad + _through_singular_vectors(u, s, grad_u[..., :k]) @ v.mT
        if grad_vh is not None:
            grad = grad + u @ _through_singular_vectors(v, s, grad_vh.mT[..., :k]).mT
        return grad, None


def _through_singular_vectors(u: Tensor, s: Tensor, grad: Tensor) -> Tensor:
    """The vectors turn among themselves, and, unless they span everything, out of their span."""
    within: Tensor = u.mT @ grad
    row = s.unsqueeze(-2)
    turn: Tensor = u @ (_inverse_gaps(s * s) * (within - within.mT) * row)
    return turn + (grad - u @ within) / row if u.shape[-2] > u.shape[-1] else turn


class SVD(NamedTuple):
    """The factors of A = U diag(S) Vh."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """Return (U, S, Vh), for which A = U diag(S) Vh. The sign of a pair of vectors is arbitrary.

    U and Vh are square if `full_matrices`, and otherwise have one vector for each value in S.
    """
    return SVD(*Svd.apply(require_matrices("svd", A, square=False), full_matrices))


def svdvals(A: Tensor) -> Tensor:
    """Return the singular values, in falling order."""
    return svd(A, full_matrices=False).S
