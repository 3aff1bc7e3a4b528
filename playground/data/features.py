"""The names and the units of a sample's values, and the way back from what a network sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, groupby

import numpy as np

from playground.data.arrays import ArraySource
from playground.data.builtin.plane import Plane
from playground.data.readers.fields import CATEGORY, DATE
from playground.data.readers.series import SeriesReader
from playground.data.source import INPUT_FIELD, DataField, Source
from playground.data.tables.source import TableSource

_ROUNDING = 1e-6
"""A 0 that was standardised in float32 comes back as less than this fraction of the mean."""
_DAYS = -719_162, 2_932_896
"""The days from 1970 to the first and to the last date with a year of four digits."""


@dataclass(frozen=True)
class InputFeature:
    """One element of a flat input. The network gets (value − mean) / std."""

    column: str
    mean: float = 0.0
    std: float = 1.0
    level: str | None = None
    """The level that it stands for, if it is one of a category's one-hot values."""
    is_date: bool = False

    @property
    def name(self) -> str:
        return self.column if self.is_numeric else f"{self.column}: {self.level or 'missing'}"

    @property
    def is_numeric(self) -> bool:
        return self.level is None


def input_features(source: Source, name: str = INPUT_FIELD) -> list[InputFeature]:
    """List the features of a field that is a flat row of numbers. Any other field has none."""
    field = source.describe().fields[name]
    return field_features(source, field) if len(field.shape) == 1 else []


def field_features(source: Source, field: DataField) -> list[InputFeature]:
    """List a field's features, which repeat over a sequence or an image. Ids have none."""
    if field.name != INPUT_FIELD or field.labels:
        return [InputFeature(x.name, x.mean, x.std) for x in field.units]
    if isinstance(source, Plane):
        names = ["x", "y", "x²", "y²", "x·y", "sin 2x", "sin 2y"]
        squares, sines = source.squares, source.sines
        used = True, True, squares, squares, source.product, sines, sines
        return [InputFeature(name) for name in compress(names, used)]
    if isinstance(source, TableSource):
        reader, result = source.reader(), list[InputFeature]()
        for x in reader.features if isinstance(reader, SeriesReader) else reader.inputs:
            if x.kind == CATEGORY:
                result += [InputFeature(x.name, level=level) for level in x.levels]
            else:
                result.append(InputFeature(x.name, x.mean, x.std, is_date=x.kind == DATE))
        return result
    scales = source.features if isinstance(source, ArraySource) else field.units
    return [InputFeature(f"input {i}", x.mean, x.std) for i, x in enumerate(scales)]


def renumbers_inputs(old: Source, new: Source) -> bool:
    """Whether texts have other word ids, or a change of categories moves a table's features."""
    if not (isinstance(old, TableSource) and isinstance(new, TableSource)):
        return False
    if old.has_texts and new.has_texts:
        return old.vocabulary != new.vocabulary
    if [x.name for x in old.inputs] != [x.name for x in new.inputs]:
        return False
    before, after = (
        {x.name: i for i, x in enumerate(field_features(t, t.describe().fields[INPUT_FIELD]))}
        for t in (old, new)
    )
    if old.forecast and new.forecast and len(before) != len(after):  # Features repeat by step.
        return True
    return any(after.get(name, index) != index for name, index in before.items())


def to_own_units(features: Sequence[InputFeature], prepared: np.ndarray) -> np.ndarray:
    """Undo the scaling of values that have these features. With none, they stay as they are."""
    if not features:
        return prepared
    rows = prepared.reshape(-1, len(features))
    values: np.ndarray = rows * [x.std for x in features] + [x.mean for x in features]
    return values.reshape(prepared.shape)


def to_cells(features: Sequence[InputFeature], values: np.ndarray) -> dict[str, list[str | float]]:
    """Turn rows in their own units into the cells of a table, by column.

    A category takes the level with the greatest value, or none if all are 0, as for an unseen one.
    """
    columns: dict[str, list[str | float]] = {}
    for name, group in groupby(enumerate(features), lambda pair: pair[1].column):
        indices, (feature, *others) = zip(*group, strict=True)
        part = values[:, list(indices)]
        if not feature.is_numeric:
            levels = np.array([x.level for x in (feature, *others)], object)[part.argmax(1)]
            columns[name] = np.where(part.any(1) & np.isfinite(part).all(1), levels, "").tolist()
        elif feature.is_date:
            columns[name] = [_format_date(days, feature.std) for days in part[:, 0].tolist()]
        else:
            is_zero = abs(part[:, 0]) < _ROUNDING * abs(feature.mean)
            columns[name] = [float(f"{x:.7g}") for x in np.where(is_zero, 0, part[:, 0]).tolist()]
    return columns


def _format_date(days: float, std: float) -> str:
    """Write days since 1970 as a date, with its time if the dates lie within a few days."""
    if not _DAYS[0] <= days <= _DAYS[1]:
        return ""
    if std < 3:
        return str(np.datetime64(round(days * 86_400), "s")).replace("T", " ")
    return str(np.datetime64(round(days), "D"))
