"""What an import is asked for, and what it gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

from playground.errors import UserError
from playground.layers import Shape
from playground.model.document import Document, NodePath
from playground.training.state import Arrays

MAX_INPUT_SIZE = 2**24
"""The most values that one sample of an input may have."""
_SIZES = r"[1-9]\d{0,8}(\s*[x×X*,]\s*[1-9]\d{0,8})*"
_DTYPES = {"float32": "float32", "float": "float32", "int64": "int64", "long": "int64"}
RANDOM_DATA_NOTE = "With no data given, it has random samples, and a loss that fits its output."


class ImportRefused(UserError):
    """A model cannot be followed, or its import does not agree with it."""


@dataclass(frozen=True)
class InputSpec:
    """One argument of a model's `forward`: the shape of one sample, and the dtype."""

    shape: Shape
    dtype: str = "float32"
    keyword: str = ""
    """The name to pass it by, if not by position."""
    batch_axis: int = 0
    """1 for a sequence that the model takes with its steps first, as (T, N, C)."""

    def __post_init__(self) -> None:
        if len(self.shape) > 3:
            raise ImportRefused(
                f"A sample has at most 3 axes, but the input {self} has {len(self.shape)}. "
                "Give the shape of one sample, without the batch."
            )
        if prod(self.shape) > MAX_INPUT_SIZE:
            raise ImportRefused(f"An input has at most {MAX_INPUT_SIZE:,} values, unlike {self}.")

    @property
    def is_sequence(self) -> bool:
        return len(self.shape) == (1 if self.has_ids else 2)

    def batch_shape(self, size: int) -> Shape:
        return (*self.shape[: self.batch_axis], size, *self.shape[self.batch_axis :])

    @property
    def has_ids(self) -> bool:
        return self.dtype == "int64"

    def __str__(self) -> str:
        return ("x".join(map(str, self.shape)) or "scalar") + (":int64" if self.has_ids else "")


def parse_input(text: str) -> InputSpec:
    """Parse "3x32x32", "64:int64" or "scalar:int64", perhaps after a keyword: "mask=64"."""
    pattern = rf"(?:(?P<keyword>[A-Za-z_]\w*)=)?(?P<sizes>{_SIZES}|scalar)(:(?P<dtype>\w+))?"
    match = re.fullmatch(pattern, text.strip(), re.ASCII)
    if match is None or (dtype := _DTYPES.get(match["dtype"] or "float32")) is None:
        raise UserError(
            "An input is one sample's shape, such as 3x32x32, or 64:int64 for ids, "
            f"not {text!r:.40}."
        )
    shape = tuple(map(int, re.findall(r"\d+", match["sizes"])))
    return InputSpec(shape, dtype, match["keyword"] or "")


@dataclass(frozen=True)
class ImportRequest:
    """Where a model is, and what to give it."""

    source: str
    """`FILE.py:NAME`, `package.module:NAME`, or the path of an .onnx file."""
    inputs: tuple[InputSpec, ...] = ()
    weights: Path | None = None


@dataclass(frozen=True)
class ImportedModel:
    """A document that computes what a model does, with the model's `state_dict`."""

    document: Document
    weights: Arrays
    notes: tuple[str, ...] = ()
    """What the user should know: what was checked, assumed or changed."""
    modules: Mapping[str, NodePath] = field(default_factory=dict)
    """The card or block of each module that has one, by its name in `named_modules()`."""
    fields: tuple[str, ...] = ()
    """The field of the data that each input of the model takes."""
