"""The names and the units of the values in a flat input."""

from dataclasses import dataclass
from itertools import compress

from playground.data.arrays import ArraySource
from playground.data.builtin.plane import Plane
from playground.data.readers.fields import CATEGORY, INPUT
from playground.data.source import Source
from playground.data.tables.source import TableSource


@dataclass(frozen=True)
class InputFeature:
    """One element of a flat input. The network gets (value − mean) / std."""

    name: str
    mean: float = 0.0
    std: float = 1.0
    is_numeric: bool = True
    """False for the one-hot column of one level of a category."""


def input_features(source: Source) -> list[InputFeature]:
    """List the features of a flat row of numbers. Any other input has none."""
    data = source.describe()
    if isinstance(source, Plane):
        names = ["x", "y", "x²", "y²", "x·y", "sin 2x", "sin 2y"]
        squares, sines = source.squares, source.sines
        used = True, True, squares, squares, source.product, sines, sines
        return [InputFeature(name) for name in compress(names, used)]
    if isinstance(source, TableSource) and len(data.input_shape) == 1:
        result = []
        for field in source.fields_with_role(INPUT):
            if field.kind == CATEGORY:
                names = [f"{field.name}: {level or 'missing'}" for level in field.levels]
                result += [InputFeature(name, is_numeric=False) for name in names]
            else:
                result.append(InputFeature(field.name, field.mean, field.std))
        return result
    if len(data.input_shape) != 1 or data.tokens:
        return []
    if isinstance(source, ArraySource):
        return [InputFeature(f"input {i}", x.mean, x.std) for i, x in enumerate(source.features)]
    return [InputFeature(f"input {i}", data.mean, data.std) for i in range(data.input_shape[0])]
