"""Products and `linalg`. Matrices are kept well-conditioned, so that float32 is a fair test."""

from tests.engine.table.notation import each, lines

_MATRICES = {
    "SQUARE": "(sq + 4 * t.eye(4))",
    "BATCH": "(stack[..., :4] + 4 * t.eye(4))",
    "POSITIVE": "(w @ w.T + t.eye(4))",
}


def _expand(case):
    for name, matrix in _MATRICES.items():
        case = case.replace(name, matrix)
    return case.replace("L.", "t.linalg.")


PRODUCTS = lines("""
    t.addmv(u, m, v, beta=2); t.addr(m, u, v, alpha=-1); t.baddbmm(s, cube, stack, beta=0.5)
    t.addbmm(col, cube, stack); t.addmv(wild[0, :3], m, v, beta=0); t.tensordot(cube, w, 1)
    t.tensordot(cube, stack, ([0, 2], [0, 1])); t.tensordot(u, v, 0); t.inner(cube, m); s.inner(v)
    t.kron(m.contiguous(), v); t.kron(ints.contiguous(), grid.contiguous())
    t.cross(m, m2, 0); L.cross(m.T, u[None]); L.vecdot(m, v)
    L.multi_dot([u, m, w]); L.vander(v, N=3); L.diagonal(cube); t.vdot(v, v2)
""")

SYSTEMS = [
    *each("L.solve(§)", "SQUARE, w", "SQUARE, v", "BATCH, m[:2]", "BATCH, m, left=False"),
    *each("L.solve_triangular(SQUARE, §)", "w, upper=True", "w, upper=False, unitriangular=True"),
    *each("L.matrix_power(§)", "sq / 2, 5", "SQUARE, -2", "sq.detach(), 0", "ints[:, :3], 3"),
    *lines("""
    L.inv(BATCH); SQUARE.inverse(); L.det(BATCH / 4); t.det(sq); t.det(ties[:, :3] * col.abs() * 0)
    t.det(t.cat([ties, ties[:1] * 0])); L.slogdet(sq); POSITIVE.logdet(); L.matrix_exp(sq)
    L.pinv(m); w.T.pinverse(); L.matrix_rank(m[:, :2] @ w[:2]); L.matrix_rank(m, atol=1.5)
    L.lstsq(w.T, stack[0].T).solution; L.lstsq(m.detach(), u.detach(), driver='gelsd')
    L.lstsq(t.diag(t.tensor([1, 1e-8])), t.tensor([2, 3e-8]), driver='gels').solution
    """),
]

# Signs of vectors are arbitrary, so only their magnitudes are compared.
DECOMPOSITIONS = lines("""
    L.cholesky(POSITIVE); L.cholesky(POSITIVE, upper=True); L.qr(m); L.qr(w.T); L.qr(BATCH)
    L.qr(w.T.detach(), 'complete'); t.cholesky_solve(w, L.cholesky(POSITIVE)); L.eigvalsh(POSITIVE)
    t.cholesky_inverse(L.cholesky(POSITIVE)); L.eigh(POSITIVE).eigenvectors.abs(); L.svdvals(cube)
    [x.abs() for x in L.svd(m, False)]; [x.abs() for x in t.svd(w.T)]; L.svd(m).Vh[:3].abs()
    L.eigvalsh(t.eye(3) * s)
""")

NORMS = [
    *each("L.matrix_norm(cube, §)", "'fro'", "'nuc'", "1", "-1", "2", "-2", "inf", "-inf"),
    *each("L.norm(§)", "cube", "v, 1", "m, 1", "m, dim=0", "cube, 2, (2, 0), True", "m, axis=1"),
    *lines("L.vector_norm(cube, 3, (0, 2), True); L.cond(SQUARE); L.cond(BATCH.detach(), 1)"),
]

CASES = [_expand(case) for case in (*PRODUCTS, *SYSTEMS, *DECOMPOSITIONS, *NORMS)]

MISTAKES = {
    "t.linalg.inv(sq * 0)": "singular",
    "t.linalg.inv(m)": r"square matrices but got shape \(3, 4\)",
    "t.linalg.det(ints[:, :3])": "floating-point",
    "t.linalg.solve(sq, m)": r"cannot take \(4, 4\) and \(3, 4\)",
    "t.linalg.cholesky(-t.eye(2))": "not positive definite",
    "t.linalg.norm(cube, 2)": "1 or 2 dimensions",
    "t.linalg.matrix_norm(m, 3)": "but not 3",
    "t.cross(v, v)": "vectors of 3",
    "t.inner(m, w)": "equal last sizes",
}
