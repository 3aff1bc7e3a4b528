"""Activation functions."""

from tests.engine.table.notation import each, lines, unary

CASES = [
    *(case for name in ("relu", "tanh", "sigmoid") for case in unary(name)),
    *each("F.softmax(§)", "cube, 1", "s, 0", "none, 0", "huge, -1", "wild, 1"),
    *each("F.log_softmax(§)", "cube, 1", "s, 0", "none, 0", "huge, -1", "wild, 1"),
    "F.relu(m.clone(), inplace=True)",
]

MODULES = lines("""
    ReLU() <- m; ReLU(inplace=True) <- m * 1; Tanh() <- m; Sigmoid() <- m
""")

MISTAKES = {}
