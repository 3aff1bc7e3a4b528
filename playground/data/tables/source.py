"""A user's table as a source of data."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playground.data import cache, fitting
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column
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
    DataDescription,
    Dataset,
    EmbeddedSource,
    Source,
    ValueScale,
    seed_setting,
    test_fraction_setting,
)
from playground.data.split_source import (
    CLASSIFICATION,
    REGRESSION,
    SplitSource,
    make_dataset,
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
    kind = "table"

    task: str = task_setting()
    test_fraction: float = test_fraction_setting()
    seed: int = seed_setting()
    split: str = setting(
        AUTO,
        "Split",
        "By time, the latest rows are the test set. Auto does that for a row a date, in order.",
        choices=(AUTO, RANDOM, TIME),
    )
    title: str = "Table"
    path: str = ""
    """Of its file, from which the columns that a project leaves out can be read again."""
    digest: str = ""
    """The name of the holding that has all of its columns."""
    fields: tuple[TableField, ...] = ()
    notes: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    """How its file was read."""
    time_column: str = ""
    """The one by which it is split, if any."""
    image_shape: tuple[int, ...] = ()
    """Set if its inputs are the pixels of an image, row by row."""

    def with_columns(self, columns: Sequence[Column]) -> Self:
        name = cache.put_bytes(storage.encode(columns))
        return replace(self, cache_key=name, digest=name)

    def columns(self) -> Sequence[Column]:
        columns = storage.decode(cache.get(self.cache_key))
        if [each.name for each in columns] != [each.name for each in self.fields]:
            raise cache.corrupt_data_error()
        return columns

    def fields_with_role(self, role: str) -> list[TableField]:
        return [each for each in self.fields if each.role == role]

    def used_fields(self) -> list[TableField]:
        return [x for x in self.fields if x.role != UNUSED or x.name == self.time_column]

    def identity(self) -> object:
        return replace(self.shareable(), cache_key="", path="", keep_all=False)

    def shareable(self) -> Self:
        """Remarks quote cells and skipped lines, and a column that was once used has its values."""
        fields = tuple(x.unfitted() if x.role == UNUSED else x for x in self.fields)
        of_used = tuple(f"{name}: " for _, name in self.parts_used())
        # If rows are left out, any remark may quote one of them.
        notes = tuple(x for x in self.notes if x.endswith(_NO_TARGET))
        notes = notes or tuple(x for x in self.notes if x.startswith(of_used))
        return replace(self, fields=fields, notes=notes)

    def parts_used(self) -> set[tuple[str, str]]:
        return {(self.digest, each.name) for each in self.used_fields()}

    def trimmed_content(self, users: Sequence[Self]) -> bytes:
        return storage.encode(
            storage.trim_columns(self.columns(), [each.used_fields() for each in users])
        )

    def describe_unused(self, users: Sequence[Self]) -> list[str]:
        used = {name for each in users for _, name in each.parts_used()}
        columns = [f"the column {x.name}" for x in self.fields if x.name not in used]
        lack_targets = any(each.endswith(_NO_TARGET) for each in self.notes)
        return [*columns, "the rows without a target"] if lack_targets else columns

    def remarks(self) -> tuple[str, ...]:
        marked = (each for each in self.used_fields() if each.missing)
        codes = [f"{x.name}: {' and '.join(x.missing)} is taken as missing." for x in marked]
        return (*self.split_notes, *codes, *self.notes)

    def may_leak_from(self, earlier: Source) -> bool:
        """A row is known by its inputs, so other inputs put the same rows on other sides.

        And under other groups, new rows that are held out may have kin that were trained on.
        """
        if not isinstance(earlier, TableSource):
            return False
        ours, theirs = (
            {name_key(x.name): (x.kind, x.missing) for x in table.fields_with_role(INPUT)}
            for table in (self, earlier)
        )
        if self.digest == earlier.digest:
            return not self._splits_like(earlier)
        groups = [
            {name_key(x.name) for x in table.fields_with_role(GROUP)} for table in (self, earlier)
        ]
        return (ours, groups[0]) != (theirs, groups[1]) and not ours.keys().isdisjoint(theirs)

    def _splits_like(self, other: "TableSource") -> bool:
        """Whether it holds out no row that another reading of the same file trains on."""
        ours, theirs = (x.split_rows({y.name: y for y in x.columns()}) for x in (self, other))
        return not np.isin(np.append(ours.validation, ours.test), theirs.train).any()

    def _credit(self) -> str:
        targets = ", ".join(each.name for each in self.fields_with_role(TARGET))
        return f"{targets} from {len(self.fields_with_role(INPUT))} columns of {self.title}."

    def _input_shape(self) -> tuple[int, ...]:
        width = max(1, sum(each.width for each in self.fields_with_role(INPUT)))
        pictured = len(self.image_shape) == 3 and prod(self.image_shape) == width
        return self.image_shape if pictured else (width,)

    def describe(self) -> DataDescription:
        scales = (
            ValueScale(each.name, each.mean, each.std) for each in self.fields_with_role(TARGET)
        )
        quantities = () if self.classes else tuple(scales)
        shape = () if self.classes else (max(1, len(quantities)),)
        return self.make_description(
            self.title, self._credit(), self._input_shape(), shape, target_scales=quantities
        )

    def reader(self) -> TableReader:
        """It goes into exports, so it keeps nothing of the other columns but their places."""
        fields = (x if x.role == INPUT else TableField("", NUMBER, x.role) for x in self.fields)
        shape = self._input_shape()
        return TableReader(
            tuple(fields), self.options.separator or ",", shape[: 3 * (len(shape) == 3)]
        )

    def find_classes(self, columns: _Columns) -> list[str]:
        """Empty for regression."""
        if not (targets := self.fields_with_role(TARGET)):
            raise UserError("Choose the column to predict (--target).")
        if self.task == REGRESSION:
            if words := [each for each in targets if each.kind in (CATEGORY, TEXT)]:
                raise UserError(
                    f"Regression predicts numbers, but {words[0].name} is a {words[0].kind}."
                )
            return []
        if len(targets) > 1:
            raise UserError("Several targets must all be numbers, and the task regression.")
        return _categories(targets[0], columns[targets[0].name], MAX_CLASSES)[1]

    def _targets(self, columns: _Columns) -> tuple[NDArray[Any], Indices]:
        """Every row's target, and which rows have one."""
        if not (targets := self.fields_with_role(TARGET)):
            raise UserError("Choose the column to predict (--target).")
        if self.classes:
            codes, labels = _categories(targets[0], columns[targets[0].name], MAX_CLASSES)
            y = np.array([*match_labels(labels, self.classes), -1], np.int64)[codes]
            return y, np.flatnonzero(y >= 0)
        values = np.column_stack([each.numbers(columns[each.name]).values for each in targets])
        return values, np.flatnonzero(~np.isnan(values).any(1))

    def _samples(self, columns: _Columns, y: NDArray[Any], kept: Indices) -> SplitInputs:
        def of(fields: Sequence[TableField]) -> list[tuple[TableField, Column]]:
            return [(each, _rows(columns[each.name], kept)) for each in fields]

        clock = of([each for each in self.fields if each.name == self.time_column])
        timed = bool(clock) or self.split == TIME
        inputs, groups = of(self.fields_with_role(INPUT)), of(self.fields_with_role(GROUP))
        return row_keys.make_split_inputs(
            inputs, y[kept], self.classes, groups, clock if timed else None
        )

    def split_rows(self, columns: _Columns) -> DataSplit:
        """With the numbers of rows in the table. Those without a target are on no side."""
        y, kept = self._targets(columns)
        split = self.make_split(self._samples(columns, y, kept))
        train, validation, test = (kept[x] for x in (split.train, split.validation, split.test))
        return replace(split, train=train, validation=validation, test=test)

    def fit_split(self, given: Sequence[Column]) -> tuple[Self, Indices]:
        """With its classes and its split, though not its scales; and its training rows."""
        columns = {each.name: each for each in given}
        if lacking := [
            x for x in self.fields if x.role != UNUSED and not columns[x.name].is_stored
        ]:
            raise UserError(
                f"The project does not hold {lacking[0].name}. To use it, open {self.title} again."
            )
        found = self.find_classes(columns)
        classes = self.classes if self.frozen and self.classes and found else tuple(found)
        if self.task == CLASSIFICATION and len(classes) < 2:
            name = self.fields_with_role(TARGET)[0].name
            raise UserError(f"{name} has only one value, so there is nothing to predict.")
        fields = tuple(_with_notation(each, columns[each.name]) for each in self.fields)
        table = replace(self, fields=fields, classes=classes)
        if not self.fields_with_role(INPUT):
            raise UserError(f"{self.title} has no column to learn from, besides its target.")
        y, kept = table._targets(columns)
        table = replace(table, time_column=table._time_column(columns, kept))
        table, split = table.with_split(table._samples(columns, y, kept))
        notes = [each for each in self.notes if not each.endswith(_NO_TARGET)]
        if left := len(y) - len(kept):
            notes.append(f"{left:,} of the rows {_NO_TARGET}")
        said = (*table._describe_split(), *table.split_notes)
        return replace(table, notes=tuple(notes), split_notes=said), kept[split.train]

    def _time_column(self, columns: _Columns, kept: Indices) -> str:
        if self.fields_with_role(GROUP) and self.split == TIME:
            raise UserError("It can be split by group or by time, but not by both.")
        settled = self.fields_with_role(GROUP) or self.legacy_split == self.split_signature(
            len(kept)
        )
        if self.split == RANDOM or (self.split == AUTO and settled):
            return ""
        pairs = [(x, columns[x.name]) for x in self.fields if x.role != TARGET]
        return row_keys.find_time_column(pairs, kept, in_order=self.split == AUTO)

    def _describe_split(self) -> list[str]:
        if groups := " and ".join(each.name for each in self.fields_with_role(GROUP)):
            return [f"Rows that have the same {groups} are kept on one side."]
        if self.method != TIME:
            return []
        order = f"by {self.time_column}" if self.time_column else "in the order of its rows"
        return [f"It is split by time, {order}: the latest rows are the test set."]

    def fit(self, progress: Progress = ignore_progress) -> Self:
        columns = self.columns()
        table, train = self.fit_split(columns)
        fields = []
        for at, (each, column) in enumerate(zip(table.fields, columns, strict=True)):
            progress("Fitting", at / len(columns))
            if not (each.role == INPUT or (each.role == TARGET and not table.classes)):
                fields.append(each.unfitted())
            else:
                known = self.frozen and (each.kind != CATEGORY or each.levels)
                fields.append(each if known else _fit_field(each, column, train))
        table = replace(table, fields=tuple(fields))
        if len(table._input_shape()) == 3 and not self.frozen:
            table = table._with_shared_scale(columns, train)
        size = 8 * len(columns[0]) * prod(table._input_shape())
        fitting.require_memory(size, "Its inputs", "Leave out the categories with the most values.")
        return table

    def _with_shared_scale(self, columns: Sequence[Column], train: Indices) -> Self:
        """Pixels share one scale, or else the picture would be lost."""
        pairs = [(x, y) for x, y in zip(self.fields, columns, strict=True) if x.role == INPUT]
        pixels = np.array([x.numbers(y.take(train[:5000])).values for x, y in pairs])
        mean, std = fitting.mean_and_std(pixels)
        fields = (replace(x, mean=mean, std=std) if x.role == INPUT else x for x in self.fields)
        span = tuple((each - mean) / std for each in fitting.pixel_span(np.nan_to_num(pixels)))
        return replace(self, fields=tuple(fields), span=span)

    def load(self) -> Dataset:
        columns, inputs = {each.name: each for each in self.columns()}, self.fields_with_role(INPUT)
        if not inputs:
            raise cache.corrupt_data_error()
        y, kept = self._targets(columns)
        split = self.make_split(self._samples(columns, y, kept))
        x = encode_columns(inputs, [_rows(columns[each.name], kept) for each in inputs])[0]
        if not self.classes:
            means, stds = np.array(
                [(each.mean, each.std) for each in self.fields_with_role(TARGET)]
            ).T
            y = ((y - means) / stds).astype(np.float32)
        return make_dataset(x.reshape(len(x), *self._input_shape()), y[kept], split)


def _rows(column: Column, kept: Indices) -> Column:
    """Nearly always they are all kept, and need no copy."""
    return column if len(kept) == len(column) else column.take(kept)


def _categories(field: TableField, column: Column, most: int) -> tuple[NDArray[Any], list[str]]:
    codes, labels = column.with_missing(field.missing).categories()
    if len(labels) > most:
        raise UserError(
            f"{field.name} has {len(labels):,} different values; the limit for "
            f"{'classes' if field.role == TARGET else 'a category'} is {most:,}."
        )
    return codes, labels


def _with_notation(field: TableField, column: Column) -> TableField:
    """How its numbers are written is learned once, since a project may keep only some of them."""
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
