"""Activations, losses and the other layers that do not slide a window."""

from tests.engine.table.notation import each, lines, unary

ACTIVATIONS = [
    *(case for name in ("relu", "tanh", "sigmoid") for case in unary(name)),
    *each("F.softmax(§)", "cube, 1", "s, 0", "none, 0", "huge, -1", "wild, 1"),
    *each("F.log_softmax(§)", "cube, 1", "s, 0", "none, 0", "huge, -1", "wild, 1"),
    "F.relu(m.clone(), inplace=True)",
]

LOSSES = lines("""
    F.mse_loss(m, m2); F.mse_loss(m, v, reduction="sum"); F.mse_loss(m, m2, reduction="none")
    F.mse_loss(v[None], t.arange(0, 4)); F.mse_loss(s, s * 2); F.mse_loss(none, none)
    F.cross_entropy(m, labels); F.cross_entropy(m, labels, reduction="none")
    F.cross_entropy(v, int0); F.cross_entropy(cube, grid, reduction="sum")
    F.cross_entropy(huge[None], labels[:1]); F.cross_entropy(none, labels[:0])
""")

CASES = [*ACTIVATIONS, *LOSSES]

MODULES = lines("""
    Linear(4, 2) <- cube; Linear(4, 3, bias=False) <- v; Flatten() <- cube; Flatten(0, 1) <- cube
    ReLU() <- m; ReLU(inplace=True) <- m * 1; Tanh() <- m; Sigmoid() <- m
    MSELoss() <- m, m2; MSELoss(reduction="sum") <- m, m2; CrossEntropyLoss() <- m, labels
    Sequential(nn.Linear(4, 2), nn.Sequential(nn.Tanh(), nn.Linear(2, 2))) <- m
""")

MISTAKES = {
    "F.cross_entropy(m, labels + 1)": "index 4 is out of bounds for size 4",
    "F.cross_entropy(m, rows)": r"\(3, 4\) and \(4,\)",
    "F.mse_loss(m, m, reduction='max')": "reduction must be",
}
