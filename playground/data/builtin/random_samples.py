"""Noise in the shapes that an imported network needs, until it is given real data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple, Self

import numpy as np

from playground.data.source import (
    INPUT_FIELD,
    TARGET_FIELD,
    DataArrays,
    DataDescription,
    DataField,
    Source,
)
from playground.errors import UserError
from playground.schema import setting

_FIELD = r"(([1-9]\d{0,7}(\s*[x×]\s*[1-9]\d{0,7}){0,2})( of [1-9]\d{0,5})?|one of [1-9]\d{0,5})"
_FIELDS = rf"{_FIELD}(\s*;\s*{_FIELD}){{0,15}}", "shapes, such as 3x32x32; 64 of 100; one of 10"
_HELP = "A shape for each field: 3x32x32 for numbers, 64 of 100 for ids, one of 10 for a label."
_MAX_VALUES, _MAX_SAMPLE_VALUES = 2**23, 2**25
_MIN_SIZE, _MAX_SIZE = 16, 256


class RandomField(NamedTuple):
    """One sample's shape, and how many different ids the field has if it holds ids."""

    shape: tuple[int, ...]
    id_count: int = 0

    def __str__(self) -> str:
        sizes = "x".join(map(str, self.shape)) or "one"
        return f"{sizes} of {self.id_count}" if self.id_count else sizes


@dataclass(frozen=True)
class RandomSamples(Source):
    """Random inputs with random targets. A network can memorize them, and learn nothing else."""

    kind = "random-samples"
    can_scale_images = False
    is_placeholder = True

    inputs: str = setting("3x32x32", "Inputs", _HELP, pattern=_FIELDS)
    targets: str = setting("one of 10", "Targets", _HELP, pattern=_FIELDS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._sample_size > _MAX_SAMPLE_VALUES:
            raise UserError(f"A random sample has at most {_MAX_SAMPLE_VALUES:,} values.")

    @classmethod
    def of(cls, inputs: Sequence[RandomField], targets: Sequence[RandomField]) -> Self:
        return cls("; ".join(map(str, inputs)), "; ".join(map(str, targets)))

    @cached_property
    def _fields(self) -> dict[str, RandomField]:
        """The fields by name: x, x2, …, and then y, y2, …."""
        fields = {}
        for stem, text in ((INPUT_FIELD, self.inputs), (TARGET_FIELD, self.targets)):
            for number, part in enumerate(text.split(";"), 1):
                sizes, _, count = part.partition(" of ")
                shape = tuple(map(int, re.findall(r"\d+", sizes)))
                fields[f"{stem}{number if number > 1 else ''}"] = RandomField(
                    shape, int(count or 0)
                )
        return fields

    @property
    def _sample_size(self) -> int:
        return sum(prod(field.shape) for field in self._fields.values())

    @cached_property
    def _description(self) -> DataDescription:
        fields = {
            name: DataField(name, shape, tuple(map(str, range(count))))
            for name, (shape, count) in self._fields.items()
        }
        x, y = fields.pop(INPUT_FIELD), fields.pop(TARGET_FIELD)
        size = min(_MAX_SIZE, max(_MIN_SIZE, _MAX_VALUES // self._sample_size))
        credit = "Random samples with random targets, so scores mean nothing. Choose real data."
        return DataDescription(
            "Random samples", credit, x.shape, y.shape, y.labels, size, size // 4,
            tokens=x.labels, extra_fields=tuple(fields.values()),
        )  # fmt: skip

    def describe(self) -> DataDescription:
        return self._description

    def load(self) -> DataArrays:
        rng, data = np.random.default_rng(0), self.describe()
        train, test = (
            {
                name: rng.integers(count, size=(size, *shape))
                if count
                else rng.standard_normal((size, *shape), np.float32)
                for name, (shape, count) in self._fields.items()
            }
            for size in (data.train_size, data.test_size)
        )
        x, y = (train.pop(name) for name in (INPUT_FIELD, TARGET_FIELD))
        x_test, y_test = (test.pop(name) for name in (INPUT_FIELD, TARGET_FIELD))
        return DataArrays(x, y, x_test, y_test, extra={"train": train, "test": test})

    def caveats(self) -> tuple[str, ...]:
        return ("The samples and their targets are random, so the scores mean nothing.",)
