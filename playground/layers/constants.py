"""A tensor whose numbers are written in the document."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from playground.layers.base import ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import change_setting
from playground.layers.shapes import Shape, format_shape, parse_ints
from playground.layers.sources import SourceLayer, shape_setting
from playground.schema import setting
from playground.text import format_count

MAX_VALUES = 65_536
_MAX_FLOAT32 = 3.4028235e38

_NUMBER = r"[-+]?(?:inf|(?:\d{1,39}(?:\.\d{0,45})?|\.\d{1,45})(?:e[-+]?\d\d?)?)"
_NUMBERS = (
    rf"{_NUMBER}(?:(?:\s*,\s*|\s+){_NUMBER}){{0,{MAX_VALUES - 1}}}+",
    f"up to {MAX_VALUES:,} numbers, such as 0.5, -1, -inf",
)


@dataclass(frozen=True)
class ConstantTensor(SourceLayer):
    """The same fixed numbers for every sample. They are part of the network, not of its weights.

    Formula: the output holds the numbers given, with the last axis filled first
    Shapes: nothing → the shape given
    Use: For each channel's mean, or for an attention mask.
    """

    stem = "constant"
    is_rare = True

    shape: str = shape_setting("3, 1, 1")
    numbers: str = setting(
        "0.485, 0.456, 0.406", "Values", "The numbers, with the last axis filled first.",
        pattern=_NUMBERS,
    )  # fmt: skip

    @classmethod
    def of(cls, sample: np.ndarray) -> Self:
        """The layer that gives exactly these values, as float32, with up to 3 axes."""
        texts = map(_shortest_text, np.asarray(sample, np.float32).flat)
        return cls(", ".join(map(str, sample.shape or (1,))), ", ".join(texts))

    @cached_property
    def _array(self) -> np.ndarray:
        return np.array(self.numbers.replace(",", " ").split(), float)

    def caption(self) -> str:
        return f"Constant {format_shape(parse_ints(self.shape))}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        shape, array = parse_ints(self.shape), self._array
        if prod(shape) != array.size:
            raise ShapeError(
                f"has {format_count(array.size, 'value')}, but {format_shape(shape)} needs "
                f"{prod(shape):,}.",
                change_setting(self, "shape", str(array.size)),
            )
        if (np.abs(array[np.isfinite(array)]) > _MAX_FLOAT32).any():
            raise ShapeError("has a value that is too large for float32. Write inf for it.")
        return shape

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("FixedTensor", (self.output_shape(x), self.numbers))


def _shortest_text(value: np.float32) -> str:
    text = str(value).removesuffix(".0")
    # Text is read as float64 first, and rounding twice can end on the neighbouring float32.
    return text if np.float32(float(text)) == value else f"{value:.9g}"
