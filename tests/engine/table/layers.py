"""Layers that do not slide a window."""

from tests.engine.table.notation import lines

CASES = []

MODULES = lines("""
    Linear(4, 2) <- cube; Linear(4, 3, bias=False) <- v; Flatten() <- cube; Flatten(0, 1) <- cube
    Sequential(nn.Linear(4, 2), nn.Sequential(nn.Tanh(), nn.Linear(2, 2))) <- m
""")

MISTAKES = {}
