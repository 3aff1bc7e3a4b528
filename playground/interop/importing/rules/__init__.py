"""The rules that turn one traced call into cards, by the name of the function or the module.

A rule takes the `Builder` and then the call's own arguments, under PyTorch's names. It returns a
`View` for each tensor that the call gave. It raises `UnsupportedError` for what no card can do.
"""

# ruff: noqa: F401 - Each of these modules adds its rules.
from playground.interop.importing.rules import (
    elementwise,
    layers,
    losses,
    products,
    randomness,
    reductions,
    sequences,
    shaping,
    windows,
)
from playground.interop.importing.rules.registry import RULES, find_rule

__all__ = ["RULES", "find_rule"]
