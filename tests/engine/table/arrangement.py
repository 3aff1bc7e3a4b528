"""Stacking, splitting, diagonals, windows, scattering and memory formats."""

from tests.engine.table.notation import each, lines

SHAPES = [
    *each("t.§([m, m2]), t.§([v, v2])", "hstack", "vstack", "dstack", "column_stack"),
    *each("t.atleast_§d(s, v, m), t.atleast_§d(v)", "1", "2", "3"),
    *each("t.tensor_split(§)", "m, 3, 1", "m, [1, 9]", "v, 6", "m, [-1], -1"),
    *each("t.rot90(§)", "m", "m, 2", "cube, -1, (2, 0)", "m, 4"),
    *each("t.meshgrid(§)", "u, v, indexing='ij'", "[u, v, s], indexing='xy'", "v"),
    *lines("""
    t.block_diag(m, v, s); m.hsplit(2); t.vsplit(m, [1]); t.dsplit(cube, 2); m.tile(2)
    t.tile(v, (2, 1, 3)); m.t().ravel(); t.broadcast_tensors(col, v); t.broadcast_to(v, (2, 4))
    tuple(t.broadcast_shapes((3, 1), 4)); t.cartesian_prod(u, v); t.combinations(v, 3)
    t.combinations(u, with_replacement=True); m.fliplr(); t.flipud(m); reversed(m); m.mH
    t.concatenate([m, m2], axis=1); cube.swapaxes(0, 2); t.moveaxis(cube, 0, -1)
    m.new(2, 0); ints.new([1, 2]); (v.detach() * 1).resize_(3, 1); m.type('torch.DoubleTensor')
    ints.contiguous().clone().resize_(20)[:12]; image.to(memory_format=t.channels_last).stride()
    image.contiguous(memory_format=t.channels_last).is_contiguous(memory_format=t.channels_last)
    F.scaled_dot_product_attention(*[queries.contiguous().transpose(1, 2)] * 3).stride()
    image.float(memory_format=t.channels_last) * 2; m.to(t.float64, False, True)
    (lambda y: (t.ones(2, 3, out=y) is y, y))(t.zeros(0, dtype=t.int32))
    """),
]

DIAGONALS = [
    *each("t.diagonal(§)", "m", "m, 2", "m, -1", "cube, 1, 2, 0", "m, 7", "none"),
    *each("t.diag_embed(§)", "v", "m, 1", "m, -2, 0, 2", "ints"),
    *each("§", "signal.unfold(2, 3, 2)", "m.unfold(0, 2, 1)", "s.unfold(0, 1, 1)"),
    *lines("""
    image.unfold(2, 3, 2).unfold(3, 2, 2); t.diagflat(m); m.trace(); ints.trace()
    m.clone().fill_diagonal_(7); t.tril_indices(3, 4, 1); t.triu_indices(3, 2)
    (lambda y: (y.diagonal().mul_(u), y)[1])(m * 1)
    """),
]

SCATTERING = [
    *(
        f"m.scatter_reduce(0, grid, m2[:2], '{reduce}', include_self={own})"
        for reduce in ("sum", "prod", "mean", "amax", "amin")
        for own in (True, False)
    ),
    *lines("""
    ties.scatter_reduce(1, grid, ties[:2], 'amax'); ints.scatter_reduce(0, grid, ints, 'mean')
    m.detach().scatter(0, grid, 2, reduce='multiply'); ints.scatter(0, grid, ints, reduce='add')
    m.index_add(0, rows, sq, alpha=2); m.clone().index_add_(1, labels, sq[:3, :3])
    m.index_copy(0, rows[:2], sq[:2]); m.index_fill(1, labels, -1); m.index_fill(0, rows, s)
    m.index_reduce(0, rows, sq, 'amin'); m.index_put((rows, rows), v, accumulate=True)
    m.index_put((mask,), s); m.put(rows[:2], u[:2]); m.masked_scatter(mask, sq); mask.argwhere()
    m[[[0, 1], [1, 2]]]; m[[rows[0], rows[1]]]; m[[slice(1), [0, 3]]]; m[[[0, 1]] * 32]
    t.tensor([u[:1], m[:1, :1], 2.0]); ints.index_add(0, rows[:3], ints, alpha=2.5)
    t.take_along_dim(m, grid[:1], 1); m.contiguous().take_along_dim(rows)
    v.gather(0, grid[:, :0])
    """),
]

CASES = [*SHAPES, *DIAGONALS, *SCATTERING]

MISTAKES = {
    "m.hsplit(3)": "evenly",
    "t.meshgrid(m, v)": "needs vectors",
    "m.unfold(1, 5, 1)": "windows of 5",
    "v.diagonal()": "dim 1",
    "cube.trace()": "needs a matrix",
    "m.index_add(0, rows, m)": r"source of shape \(4, 4\)",
    "m.index_fill(0, labels, 1)": "index 3 is out of bounds",
    "m.scatter_reduce(0, grid, m, 'median')": "not 'median'",
    "m.masked_scatter(mask, u)": "8 values",
    "m.resize_(2)": "does not require grad",
    "m.contiguous(memory_format=t.channels_last)": r"needs \(N, C, H, W\)",
}
