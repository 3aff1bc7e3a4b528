"""Loss functions."""

from tests.engine.table.notation import lines

CASES = lines("""
    F.mse_loss(m, m2); F.mse_loss(m, v, reduction="sum"); F.mse_loss(m, m2, reduction="none")
    F.mse_loss(v[None], t.arange(0, 4)); F.mse_loss(s, s * 2); F.mse_loss(none, none)
    F.cross_entropy(m, labels); F.cross_entropy(m, labels, reduction="none")
    F.cross_entropy(v, int0); F.cross_entropy(cube, grid, reduction="sum")
    F.cross_entropy(huge[None], labels[:1]); F.cross_entropy(none, labels[:0])
""")

MODULES = lines("""
    MSELoss() <- m, m2; MSELoss(reduction="sum") <- m, m2; CrossEntropyLoss() <- m, labels
""")

MISTAKES = {
    "F.cross_entropy(m, labels + 1)": "index 4 is out of bounds for size 4",
    "F.cross_entropy(m, rows)": r"\(3, 4\) and \(4,\)",
    "F.mse_loss(m, m, reduction='max')": "reduction must be",
}
