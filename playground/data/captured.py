"""One batch of a watched script, exactly as its model was given it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from playground.data import cache
from playground.data.source import (
    INPUT_FIELD,
    TARGET_FIELD,
    DataArrays,
    DataDescription,
    DataField,
    EmbeddedSource,
)
from playground.errors import UserError

_MAX_IDS = 10**6


@dataclass(frozen=True)
class CapturedField:
    """One sample's shape in a field, and how many different ids there are if it holds ids."""

    name: str
    shape: tuple[int, ...] = (1,)
    id_count: int = 0
    has_unit_range: bool = False

    def describe(self) -> DataField:
        labels = tuple(map(str, range(self.id_count)))
        return DataField(self.name, self.shape, labels, has_unit_range=self.has_unit_range)


@dataclass(frozen=True)
class CapturedBatch(EmbeddedSource):
    """A batch that is both the training set and the test set. Its numbers may be NaN."""

    kind = "captured-batch"
    can_scale_images = False

    script: str = "a script"
    size: int = 1
    parts: tuple[CapturedField, ...] = (CapturedField(INPUT_FIELD), CapturedField(TARGET_FIELD))

    def __post_init__(self) -> None:
        super().__post_init__()
        names = {part.name for part in self.parts}
        if len(names) < len(self.parts) or not names >= {INPUT_FIELD, TARGET_FIELD}:
            raise UserError("A captured batch needs the fields x and y, and a name for each other.")
        for part in self.parts:
            is_valid = 0 <= part.id_count <= _MAX_IDS and min(part.shape, default=1) > 0
            if not (is_valid and (part.shape or part.id_count) and len(part.shape) <= 3):
                raise UserError(f"The field {part.name:.40} has an impossible shape or id count.")

    @classmethod
    def of(cls, script: str, arrays: Mapping[CapturedField, np.ndarray]) -> Self:
        stored = {
            part.name: values.astype(np.int64 if part.id_count else np.float32)
            for part, values in arrays.items()
        }
        return cls(script, len(stored[INPUT_FIELD]), tuple(arrays), cache_key=cache.put(stored))

    @cached_property
    def _description(self) -> DataDescription:
        fields = {part.name: part.describe() for part in self.parts}
        x, y = fields.pop(INPUT_FIELD), fields.pop(TARGET_FIELD)
        credit = f"One batch of {self.script}, which is both the training set and the test set."
        return DataDescription(
            "Captured batch", credit, x.shape, y.shape, y.labels, self.size, self.size,
            tokens=x.labels, has_unit_range=x.has_unit_range, has_unit_targets=y.has_unit_range,
            extra_fields=tuple(fields.values()),
        )  # fmt: skip

    def describe(self) -> DataDescription:
        return self._description

    def load(self) -> DataArrays:
        arrays = dict(cache.get(self.cache_key))
        if arrays.keys() != {part.name for part in self.parts}:
            raise cache.corrupt_data_error()
        for part in self.parts:
            values = arrays[part.name]
            is_id = values.dtype == np.int64 and ((values >= 0) & (values < part.id_count)).all()
            if not (is_id if part.id_count else values.dtype == np.float32):
                raise cache.corrupt_data_error()
        x, y = arrays.pop(INPUT_FIELD), arrays.pop(TARGET_FIELD)
        return DataArrays(x, y, x, y, extra={"train": arrays, "test": arrays})

    def caveats(self) -> tuple[str, ...]:
        return ("The test set is the one batch that is trained on, so the scores mean little.",)
