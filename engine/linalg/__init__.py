"""Linear algebra on batches of real matrices, with gradients."""

from engine.linalg.decompositions import cholesky, eigh, eigvalsh, qr, svd, svdvals
from engine.linalg.lapack import LinAlgError
from engine.linalg.least_squares import lstsq, matrix_rank, pinv
from engine.linalg.norms import cond, matrix_norm, norm, vector_norm
from engine.linalg.products import cross, diagonal, multi_dot, vander, vecdot
from engine.linalg.systems import (
    det,
    inv,
    matrix_exp,
    matrix_power,
    slogdet,
    solve,
    solve_triangular,
)
from engine.ops.products import matmul

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv",
    "lstsq", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot",
    "norm", "pinv", "qr", "slogdet", "solve", "solve_triangular", "svd", "svdvals", "vander",
    "vecdot", "vector_norm",
]  # fmt: skip
