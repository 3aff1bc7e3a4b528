"""A user's table as a data source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from playground.data import cache, fitting
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column, by_name
from playground.data.readers.fields import (
    CATEGORY,
    GROUP,
    INPUT,
    NUMBER,
    TARGET,
    TEXT,
    UNUSED,
    TableField,
    encode_columns,
    match_labels,
)
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.grid import ReadOptions
from playground.data.readers.new_rows import TableReader
from playground.data.source import (
    MAX_CLASSES,
    DataArrays,
    DataDescription,
    EmbeddedSource,
    Source,
    ValueScale,
)
from playground.data.split_source import (
    CLASSIFICATION,
    REGRESSION,
    SplitSource,
    make_dataset,
    standardize,
    task_setting,
)
from playground.data.splitting import RANDOM, TIME, DataSplit, Indices, SplitInputs
from playground.data.tables import row_keys, storage
from playground.errors import UserError
from playground.schema import setting

AUTO = "auto"
MAX_CATEGORIES = 1000

_NO_TARGET = "have no target, and are left out."
_Columns = Mapping[str, Column]


@dataclass(frozen=True)
class TableSource(SplitSource, EmbeddedSource):
    """A table, with a `TableField` for each column that gives its role, kind and scale."""

    kind = "table"

    task: str = task_setting()
    split: str = setting(
        AUTO,
        "Split",
        "Time makes the latest rows the test set. Auto chooses it if the rows are sorted by date.",
        choices=(AUTO, RANDOM, TIME),
        last=True,
    )
    title: str = "Table"
    path: str = ""
    """The file's path, from which columns that the project omits can be read again."""
    digest: str = ""
    """The cache key of the complete table. `cache_key` may refer to a trimmed copy."""
    fields: tuple[TableField, ...] = ()
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    """The options that the file was read with."""
    time_column: str = ""
    """The name of the column that the table is split by, if it is split by time."""
    image_shape: tuple[int, ...] = ()
    """The image's (C, H, W), if the inputs are its pixels, row by row."""

    def with_columns(self, columns: Sequence[Column]) -> Self:
        """Store the columns in the cache, and return a copy that refers to them."""
        key = cache.put_bytes(storage.encode(columns))
        return replace(self, cache_key=key, digest=key)

    def columns(self) -> Sequence[Column]:
        columns = storage.decode(cache.get(self.cache_key))
        if [column.name for column in columns] != [field.name for field in self.fields]:
            raise cache.corrupt_data_error()
        return columns

    @property
    def inputs(self) -> list[TableField]:
        return self.fields_with_role(INPUT)

    @property
    def targets(self) -> list[TableField]:
        return self.fields_with_role(TARGET)

    def fields_with_role(self, role: str) -> list[TableField]:
        return [field for field in self.fields if field.role == role]

    def used_fields(self) -> list[TableField]:
        return [f for f in self.fields if f.role != UNUSED or f.name == self.time_column]

    def identity(self) -> object:
        return replace(self.shareable(), cache_key="", path="", keep_all=False)

    def shareable(self) -> Self:
        """Drop remarks that may quote unused cells or lines, and the levels of unused columns."""
        fields = tuple(field.unfitted() if field.role == UNUSED else field for field in self.fields)
        prefixes = tuple(f"{name}: " for _, name in self.parts_used())
        # If rows are left out, any remark may quote one of them.
        notes = tuple(note for note in self.notes if note.endswith(_NO_TARGET))
        notes = notes or tuple(note for note in self.notes if note.startswith(prefixes))
        return replace(self, fields=fields, notes=notes)

    def parts_used(self) -> set[tuple[str, str]]:
        return {(self.digest, field.name) for field in self.used_fields()}

    def trimmed_content(self, sources: Sequence[Self]) -> bytes:
        return storage.encode_trimmed(self.columns(), [source.used_fields() for source in sources])

    def describe_unused(self, sources: Sequence[Self]) -> list[str]:
        used = {name for source in sources for _, name in source.parts_used()}
        columns = [f"the column {field.name}" for field in self.fields if field.name not in used]
        lack_targets = any(note.endswith(_NO_TARGET) for note in self.notes)
        return [*columns, "the rows without a target"] if lack_targets else columns

    def remarks(self) -> tuple[str, ...]:
        fields = (field for field in self.used_fields() if field.missing)
        codes = [f"{f.name}: {' and '.join(f.missing)} is taken as missing." for f in fields]
        return (*self.split_notes, *codes, *self.notes)

    def may_leak_from(self, earlier: Source) -> bool:
        """Return whether this table may hold out rows that `earlier` trained on.

        A row's key is a hash of its inputs, so other input columns put rows in other subsets.
        Likewise, under other group columns, a held-out row's group may have been trained on.
        """
        if not isinstance(earlier, TableSource):
            return False
        if self.digest == earlier.digest:
            ours, theirs = self.split_rows(), earlier.split_rows()
            return bool(np.isin(np.append(ours.validation, ours.test), theirs.train).any())
        new, old = self._key_columns(), earlier._key_columns()
        return new != old and not new[0].keys().isdisjoint(old[0])

    def _key_columns(self) -> tuple[dict[str, object], set[str]]:
        """Return what decides a row's subset: how each input is read, and the group columns."""
        groups = {name_key(field.name) for field in self.fields_with_role(GROUP)}
        return {name_key(field.name): (field.kind, field.missing) for field in self.inputs}, groups

    def _credit(self) -> str:
        targets = ", ".join(field.name for field in self.targets)
        return f"{targets} from {len(self.inputs)} columns of {self.title}."

    def _input_shape(self) -> tuple[int, ...]:
        width = max(1, sum(field.width for field in self.inputs))
        is_image = len(self.image_shape) == 3 and prod(self.image_shape) == width
        return self.image_shape if is_image else (width,)

    def describe(self) -> DataDescription:
        scales = tuple(ValueScale(f.name, f.mean, f.std) for f in self.targets if not self.classes)
        return self.make_description(
            self.title, self._credit(), self._input_shape(), len(scales), target_scales=scales
        )

    def reader(self) -> TableReader:
        """Return the reader for new rows. Exports include it, so it names only input columns."""
        fields = (f if f.role == INPUT else TableField("", NUMBER, f.role) for f in self.fields)
        shape, separator = self._input_shape(), self.options.separator or ","
        return TableReader(tuple(fields), separator, shape if len(shape) == 3 else ())

    def find_classes(self, columns: _Columns) -> list[str]:
        """Check the targets, and return the class names. There are none for regression."""
        if not (targets := self.targets):
            raise UserError("Choose the column to predict (--target).")
        if self.task == REGRESSION:
            if field := next((f for f in targets if f.kind in (CATEGORY, TEXT)), None):
                raise UserError(f"Regression predicts numbers, but {field.name} is a {field.kind}.")
            return []
        if len(targets) > 1:
            raise UserError("Several targets must all be numbers, and the task regression.")
        return _categories(targets[0], columns[targets[0].name], MAX_CLASSES)[1]

    def _target_values(self, columns: _Columns) -> tuple[np.ndarray, Indices]:
        """Return every row's target, and the indices of the rows that have one."""
        if not (targets := self.targets):
            raise UserError("Choose the column to predict (--target).")
        if self.classes:
            codes, labels = _categories(targets[0], columns[targets[0].name], MAX_CLASSES)
            y = np.array([*match_labels(labels, self.classes), -1], np.int64)[codes]
            return y, np.flatnonzero(y >= 0)
        values = np.column_stack([t.numbers(columns[t.name]).values for t in targets])
        return values, np.flatnonzero(~np.isnan(values).any(1))

    def _samples(self, columns: _Columns, y: np.ndarray, kept: Indices) -> SplitInputs:
        rows = {field.name: _rows(columns[field.name], kept) for field in self.used_fields()}
        time_field = [field for field in self.fields if field.name == self.time_column]
        time = time_field if time_field or self.split == TIME else None
        groups = self.fields_with_role(GROUP)
        return row_keys.make_split_inputs(rows, self.inputs, y[kept], self.classes, groups, time)

    def split_rows(self) -> DataSplit:
        """Return the split as row indices of the table. Rows without a target are in no subset."""
        columns = by_name(self.columns())
        y, kept = self._target_values(columns)
        split = self.make_split(self._samples(columns, y, kept))
        train, validation, test = kept[split.train], kept[split.validation], kept[split.test]
        return replace(split, train=train, validation=validation, test=test)

    def fit_split(self, given: Sequence[Column]) -> tuple[Self, Indices]:
        """Return a copy with classes and a split but no scales, and the training rows' indices."""
        columns = by_name(given)
        for field in self.fields:
            if field.role != UNUSED and not columns[field.name].is_stored:
                advice = f"To use it, open {self.title} again."
                raise UserError(f"The project does not hold {field.name}. {advice}")
        labels = self.find_classes(columns)
        classes = self.classes if self.frozen and self.classes and labels else tuple(labels)
        if self.task == CLASSIFICATION and len(classes) < 2:
            name = self.targets[0].name
            raise UserError(f"{name} has only one value, so there is nothing to predict.")
        fields = tuple(_with_notation(field, columns[field.name]) for field in self.fields)
        table = replace(self, fields=fields, classes=classes)
        if not self.inputs:
            raise UserError(f"{self.title} has no column to learn from, besides its target.")
        y, kept = table._target_values(columns)
        table = replace(table, time_column=table._time_column(columns, kept))
        table, split = table.with_split(table._samples(columns, y, kept))
        notes = [note for note in self.notes if not note.endswith(_NO_TARGET)]
        if dropped := len(y) - len(kept):
            notes.append(f"{dropped:,} of the rows {_NO_TARGET}")
        split_notes = (*table._describe_split(), *table.split_notes)
        return replace(table, notes=tuple(notes), split_notes=split_notes), kept[split.train]

    def _time_column(self, columns: _Columns, kept: Indices) -> str:
        if (groups := self.fields_with_role(GROUP)) and self.split == TIME:
            raise UserError("It can be split by group or by time, but not by both.")
        is_legacy = self.legacy_split == self.split_signature(len(kept))
        if self.split == RANDOM or (self.split == AUTO and (groups or is_legacy)):
            return ""
        fields = [f for f in self.fields if f.role != TARGET and columns[f.name].is_stored]
        return row_keys.find_time_column(fields, columns, kept, in_order=self.split == AUTO)

    def _describe_split(self) -> list[str]:
        if groups := " and ".join(field.name for field in self.fields_with_role(GROUP)):
            return [f"Rows that have the same {groups} are kept in the same subset."]
        if self.method != TIME:
            return []
        order = f"by {self.time_column}" if self.time_column else "in the order of its rows"
        return [f"It is split by time, {order}: the latest rows are the test set."]

    def fit(self, progress: Progress = ignore_progress) -> Self:
        columns = self.columns()
        table, train = self.fit_split(columns)
        fields = []
        for i, (field, column) in enumerate(zip(table.fields, columns, strict=True)):
            progress("Fitting", i / len(columns))
            if not (field.role == INPUT or (field.role == TARGET and not table.classes)):
                fields.append(field.unfitted())
            else:
                is_fitted = self.frozen and (field.kind != CATEGORY or field.levels)
                fields.append(field if is_fitted else _fit_field(field, column, train))
        table = replace(table, fields=tuple(fields))
        if len(table._input_shape()) == 3 and not self.frozen:
            table = table._with_shared_scale(columns, train)
        size = 8 * len(columns[0]) * prod(table._input_shape())
        fitting.require_memory(size, "Its inputs", "Leave out the categories with the most values.")
        return table

    def _with_shared_scale(self, columns: Sequence[Column], train: Indices) -> Self:
        """Give all pixel columns one scale, because separate scales would distort the image."""
        named, rows = by_name(columns), train[:5000]
        pixels = np.array([f.numbers(named[f.name].take(rows)).values for f in self.inputs])
        mean, std = fitting.mean_and_std(pixels)
        fields = (replace(f, mean=mean, std=std) if f.role == INPUT else f for f in self.fields)
        span = tuple((level - mean) / std for level in fitting.pixel_span(np.nan_to_num(pixels)))
        return replace(self, fields=tuple(fields), span=span)

    def load(self) -> DataArrays:
        columns, inputs = by_name(self.columns()), self.inputs
        if not inputs:
            raise cache.corrupt_data_error()
        y, kept = self._target_values(columns)
        split = self.make_split(self._samples(columns, y, kept))
        x = encode_columns(inputs, [_rows(columns[field.name], kept) for field in inputs])[0]
        if not self.classes:
            y = standardize(y, self.describe().target_scales)
        return make_dataset(x.reshape(len(x), *self._input_shape()), y[kept], split)


def _rows(column: Column, kept: Indices) -> Column:
    """Select rows of a column, without a copy in the usual case that all are kept."""
    return column if len(kept) == len(column) else column.take(kept)


def _categories(field: TableField, column: Column, limit: int) -> tuple[np.ndarray, list[str]]:
    codes, labels = column.with_missing(field.missing).categories()
    if len(labels) > limit:
        raise UserError(
            f"{field.name} has {len(labels):,} different values; the limit for "
            f"{'classes' if field.role == TARGET else 'a category'} is {limit:,}."
        )
    return codes, labels


def _with_notation(field: TableField, column: Column) -> TableField:
    """Record a column's decimal mark and unit once, since a project may keep only some rows."""
    if field.units or field.kind != NUMBER or field.role == UNUSED:
        return field
    return replace(field, decimal=column.decimal, units=(column.unit,))


def _fit_field(field: TableField, column: Column, train: Indices) -> TableField:
    if field.kind == TEXT:
        raise UserError(f"{field.name} is text. Leave it out, or make it a category.")
    if field.kind != CATEGORY:
        mean, std = fitting.mean_and_std(field.numbers(column).values[train])
        return replace(field.unfitted(), mean=mean, std=std)
    codes, labels = _categories(field, column.take(train), MAX_CATEGORIES)
    levels = (*labels, "") if (codes < 0).any() else tuple(labels)
    return replace(field.unfitted(), decimal=column.decimal, levels=levels)
