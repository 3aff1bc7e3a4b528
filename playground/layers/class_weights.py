"""The settings that give a loss a weight for each class: "balanced", or numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from playground.layers.base import ShapeError, TensorSpec
from playground.schema import ROW_PATTERN, parse_matrix, setting
from playground.text import format_count

BALANCED = "balanced"
_PATTERN = f"{BALANCED}|{ROW_PATTERN[0]}", f"{BALANCED}, or up to 64 numbers such as 1, 20"


def weight_setting() -> Any:
    help = (
        "How much a label of each class counts: a number for each class, in order, or balanced, "
        "which makes every class of the training set count the same in all."
    )
    return setting(None, "Class weights", help, automatic="none", pattern=_PATTERN, last=True)


def pos_weight_setting() -> Any:
    help = (
        "How much a yes counts against a no: one number, a number for each output, or balanced, "
        "which makes both count the same in all. With one output, yes is the second class."
    )
    return setting(None, "Positive weight", help, automatic="none", pattern=_PATTERN, last=True)


def balanced_weights(counts: tuple[int, ...]) -> tuple[float, ...]:
    """labels / (classes · count) for each class. One without labels is not counted, and gets 1."""
    share = sum(counts) / max(1, sum(map(bool, counts)))
    return tuple(_rounded(share / count) if count else 1.0 for count in counts)


def balanced_pos_weights(counts: tuple[int, ...], outputs: int) -> tuple[float, ...]:
    """Negatives / positives, for the class of each output. A lone output is the second class's."""
    total = sum(counts)
    return tuple(_rounded((total - n) / n) if 0 < n < total else 1.0 for n in counts[-outputs:])


def balanced_text(target: TensorSpec, weights: Iterable[float]) -> str:
    """The setting that balances a target: the word, or numbers if class sizes are unknown."""
    return BALANCED if target.id_counts else format_weights(weights)


def format_weights(weights: Iterable[float]) -> str:
    return ", ".join(np.format_float_positional(np.float32(x), trim="-") for x in weights)


def _rounded(weight: float) -> float:
    """Round to the digits that a float32 holds, which keeps an exported script readable."""
    return float(f"{weight:.7g}")


def label_counts(target: TensorSpec) -> tuple[int, ...]:
    """How many training labels each class has. Raises `ShapeError` if that is not known."""
    if not target.id_counts:
        raise ShapeError(
            f"cannot balance its weights, since {target.origin} does not record the sizes of any "
            "classes. Type numbers in their place."
        )
    return target.id_counts


def parse_weights(text: str, count: int, noun: str) -> tuple[float, ...]:
    """Read one weight for each of `count` classes or outputs. Raises `ShapeError` otherwise."""
    weights = tuple(parse_matrix(text)[0])
    if len(weights) != count:
        given = format_count(len(weights), "weight")
        raise ShapeError(f"has {given}, but needs {count}: one for each {noun}.")
    if min(weights) <= 0:
        raise ShapeError(f"has a weight of {min(weights):g}. Each must be above 0.")
    return weights
