"""The notation in which layers give their formulas.

Note [Formulas]
A formula is lines joined by "; ". Each line is an equation, or words with no arithmetic in them.
Subscripts leave out the sample, unless they start with n. Σ, "mean of" and "max of" run over the
subscripts that the left side lacks. `tests/playground/explain/test_formulas.py` evaluates this text
for every layer and compares it with the engine, so a subclass cannot inherit a false formula.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from playground.layers.shapes import Shape

PADDING_NOTES = {
    "zeros": "beyond its edges x is 0",
    "reflect": "beyond its edges x is mirrored",
    "replicate": "beyond its edges x repeats them",
    "circular": "beyond its edges x wraps round",
}
"""What each padding mode does, in words."""
NO_PADDING_NOTE = "places beyond the edges are left out"


class Formulas(NamedTuple):
    """A layer's formulas, for its own settings and inputs."""

    forward: str = ""
    """The output. If this is empty, the formula in the layer's help is shown."""
    backward: str = ""
    """The gradients of the inputs. If this is empty, no backward formula is shown."""
    parameters: str = ""
    """The gradients of the parameters."""
    notes: str = ""
    """Words that define the symbols of both passes."""


def join_lines(*formulas: str) -> str:
    """Join formulas into one, dropping empty and repeated lines."""
    lines = (line for formula in formulas for line in formula.split("; ") if line)
    return "; ".join(dict.fromkeys(lines))


def substitute(formula: str, symbols: Mapping[str, str]) -> str:
    """Replace each of the given symbols wherever it stands as a whole name."""
    return re.sub(r"[A-Za-zα-ω_]+", lambda name: symbols.get(name[0], name[0]), formula)


def remove_biases(formula: str) -> str:
    return re.sub(r" \+ b′?", "", formula)


def axis_letters(shape: Shape) -> list[str]:
    """The subscript of each axis: c for features, t for steps, and i and j for an image's sides."""
    return list(("c", "tc", "cij")[len(shape) - 1])


def brackets(*subscripts: str) -> str:
    return f"[{', '.join(subscripts)}]"


def gather_formulas(y: str, x: str, notes: str = "") -> Formulas:
    """The formulas of an output that copies one input element, given the subscripts of both."""
    return Formulas(f"y{y} = x{x}", f"∂L/∂x{x} += ∂L/∂y{y}", notes=notes)
