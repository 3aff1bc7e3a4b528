"""Rank, pseudoinverse and least squares, all from the singular values that are not negligible."""

from __future__ import annotations

from typing import Any, NamedTuple

from engine import dtypes
from engine._tensor import Tensor
from engine.autograd.function import Function
from engine.linalg.decompositions import mirror_lower, svd, svdvals
from engine.linalg.lapack import require_matrices
from engine.ops.creation import as_tensor

Tolerance = float | Tensor | None


def _is_significant(a: Tensor, s: Tensor, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Which singular values exceed both `atol` and `rtol` times the largest."""
    absolute = as_tensor(0 if atol is None else atol, s.dtype, s.device)
    if rtol is None:
        rtol = (absolute <= 0).to(s) * dtypes.finfo(s.dtype).eps * max(a.shape[-2:])
    relative = as_tensor(rtol, s.dtype, s.device)
    return (s > absolute.unsqueeze(-1)) & (s > relative.unsqueeze(-1) * s[..., :1])


def matrix_rank(
    A: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """Count the singular values above `atol` (or `tol`) and above `rtol` times the largest.

    By default, `rtol` is the dtype's precision times the longer side. If `hermitian`, only the
    lower triangle is read.
    """
    a = require_matrices("matrix_rank", A, square=hermitian).detach()
    values = svdvals(mirror_lower(a) if hermitian else a)
    return _is_significant(a, values, *((atol, rtol) if tol is None else (tol, 0))).sum(-1)


class Pinv(Function):
    """The pseudoinverse P. Its derivative holds wherever the rank does not change."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, atol: Tolerance, rtol: Tolerance, hermitian: bool) -> Tensor:
        u, s, vh = svd(mirror_lower(a) if hermitian else a, full_matrices=False)
        inverted = s.reciprocal().where(_is_significant(a, s, atol, rtol), 0)
        result: Tensor = (vh.mT * inverted.unsqueeze(-2)) @ u.mT
        ctx.save_for_backward(a, result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, p = ctx.saved_tensors
        left, right = grad.mT @ p @ p.mT, p.mT @ p @ grad.mT
        outside = left - a @ (p @ left) + right - (right @ p) @ a
        return outside - p.mT @ grad @ p.mT, None, None, None


def pinv(
    A: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """Return the pseudoinverse. `rcond` is `rtol`; for the arguments, see `matrix_rank`."""
    a, relative = require_matrices("pinv", A, square=hermitian), rtol if rcond is None else rcond
    return Pinv.apply(a, atol, relative, hermitian)  # type: ignore[no-any-return]


class LeastSquares(NamedTuple):
    """The result of `lstsq`. A part that its driver does not give is empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> LeastSquares:
    """Return, as `.solution`, the smallest X among those that minimize |A X − B|.

    Args:
        rcond: Singular values below this fraction of the largest count as zero.
        driver: "gelsy", the default, also gives the rank. "gels" gives the residuals, and ignores
            `rcond`. "gelsd" and "gelss" give both, and the singular values.
    """
    driver, (rows, columns) = driver or "gelsy", require_matrices("lstsq", A, False).shape[-2:]
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"linalg.lstsq has no driver called {driver!r}.")
    is_vector = B.ndim == 1 or B.shape == A.shape[:-1]
    b, rank, nothing = (
        B.unsqueeze(-1) if is_vector else B,
        matrix_rank(A, rtol=rcond),
        A.new_empty(0),
    )
    if driver == "gels":
        rcond = 0
    elif rcond is None:
        rcond = dtypes.finfo(A.dtype).eps * max(rows, columns)
    x = (pinv(A.double(), rcond) @ b.double()).to(A.dtype)
    has_residuals = driver != "gelsy" and rows > columns and bool((rank == columns).all())
    return LeastSquares(
        x.squeeze(-1) if is_vector else x,
        (A @ x - b).square().sum(-2) if has_residuals else nothing,
        nothing.long() if driver == "gels" else rank,
        svdvals(A).detach() if driver in ("gelsd", "gelss") else nothing,
    )
