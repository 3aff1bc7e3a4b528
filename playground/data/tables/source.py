"""A user's table as a data source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from playground.data import cache, fitting
from playground.data.forecasting import MAX_STEPS, Forecast, TimeSeries
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column, by_name
from playground.data.readers.fields import (
    CATEGORY,
    DATE,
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
from playground.data.readers.series import SeriesReader, SeriesRows, order_series
from playground.data.readers.texts import TextReader, encode_tokens, row_tokens
from playground.data.source import (
    MAX_CLASSES,
    SUBSETS,
    DataArrays,
    DataDescription,
    EmbeddedSource,
    Source,
    ValueScale,
)
from playground.data.split_source import (
    CLASSIFICATION,
    FORECAST,
    REGRESSION,
    TABLE_TASKS,
    SplitSource,
    make_dataset,
    standardize,
)
from playground.data.splitting import (
    RANDOM,
    SUBSET_NAMES,
    TIME,
    DataSplit,
    Indices,
    Keys,
    SplitInputs,
)
from playground.data.tables import row_keys, series, storage, texts
from playground.data.tables.field_fitting import (
    categories,
    check_inputs,
    fit_field,
    fit_pixels,
    with_notation,
)
from playground.errors import UserError
from playground.schema import setting

AUTO = "auto"

_NO_TARGET = "have no target, and are left out."
_Columns = Mapping[str, Column]


@dataclass(frozen=True)
class TableSource(SplitSource, EmbeddedSource):
    """A table, with a `TableField` for each column that gives its role, kind and scale."""

    kind = "table"

    task: str = setting(
        CLASSIFICATION, "Task", "Choose a class, predict numbers, or continue a time series.",
        choices=TABLE_TASKS,
    )  # fmt: skip
    window: int | None = setting(
        None, "Window", "How many past steps a forecast is made from. Auto covers a season.",
        limits=(2, MAX_STEPS), automatic="auto",
    )  # fmt: skip
    horizon: int = setting(1, "Horizon", "How many steps ahead to forecast.", limits=(1, MAX_STEPS))
    max_length: int | None = setting(
        None, "Length limit", "How many words of a text are read. Auto holds 99% of them whole.",
        limits=(1, texts.MAX_LENGTH), automatic="auto",
    )  # fmt: skip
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
    time_parts: tuple[str, ...] = ()
    """The columns that tell a series' rows apart within `time_column`, such as month and day."""
    forecast: Forecast | None = None
    """What was fitted to the series, if the task is to forecast."""
    vocabulary: tuple[str, ...] = ()
    """The token of each id, if the inputs are texts."""
    length: int = 0
    """The number of ids in a sample, if the inputs are texts."""
    subset_column: str = ""
    """The column that gives each row's subset, if the table was made of train and test folders."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vocabulary:
            texts.check_vocabulary(self.vocabulary, self.length)

    def unused_settings(self) -> tuple[str, ...]:
        if self.task == FORECAST:
            return "max_length", "seed", "split"
        return ("window", "horizon") if self.has_texts else ("window", "horizon", "max_length")

    @property
    def has_texts(self) -> bool:
        return any(field.kind == TEXT for field in self.inputs)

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
        split_by = self.time_column, *self.time_parts, self.subset_column
        return [field for field in self.fields if field.role != UNUSED or field.name in split_by]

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

    def sample_keys(self, data: DataArrays) -> tuple[Keys, Keys]:
        return series.time_keys(data.series) if data.series else super().sample_keys(data)

    def may_leak_from(self, earlier: Source) -> bool:
        """Return whether this table may hold out rows that `earlier` trained on.

        A row's key is a hash of its inputs, so other input columns put rows in other subsets.
        Likewise, under other group columns, a held-out row's group may have been trained on.
        """
        if not isinstance(earlier, TableSource):
            return False
        if (self.kind, self.digest) == (earlier.kind, earlier.digest):
            ours, theirs = self.split_rows(), earlier.split_rows()
            return bool(np.isin(np.append(ours.validation, ours.test), theirs.train).any())
        if self.forecast and earlier.forecast:  # Their keys are times, whatever the inputs.
            return False
        new, old = self._key_columns(), earlier._key_columns()
        if self.forecast or earlier.forecast:
            return self.targets[0].name == earlier.targets[0].name
        return new != old and not new[0].keys().isdisjoint(old[0])

    def _key_columns(self) -> tuple[dict[str, object], set[str]]:
        """Return what decides a row's subset: how each input is read, and the group columns."""
        groups = {name_key(field.name) for field in self.fields_with_role(GROUP)}
        return {name_key(field.name): (field.kind, field.missing) for field in self.inputs}, groups

    def _credit(self) -> str:
        targets = ", ".join(field.name for field in self.targets)
        if self.forecast:
            return f"{targets} from its past in {self.title}."
        if self.vocabulary:
            return f"{targets} from the texts in {self.title}."
        return f"{targets} from {len(self.inputs)} columns of {self.title}."

    def _input_shape(self) -> tuple[int, ...]:
        if self.forecast:
            features = self._series_reader(self.forecast).features
            return self.forecast.window, sum(field.width for field in features)
        if self.vocabulary:
            return (self.length,)
        width = max(1, sum(field.width for field in self.inputs))
        is_image = len(self.image_shape) == 3 and prod(self.image_shape) == width
        return self.image_shape if is_image else (width,)

    def describe(self) -> DataDescription:
        scales = tuple(ValueScale(f.name, f.mean, f.std) for f in self.targets if not self.classes)
        if self.forecast and (horizon := self.forecast.horizon) > 1:
            ahead = range(1, horizon + 1)
            scales = tuple(replace(x, name=f"{x.name} +{n}") for x in scales for n in ahead)
        return self.make_description(
            self.title, self._credit(), self._input_shape(), len(scales), target_scales=scales,
            forecast=self.forecast, tokens=self.vocabulary, has_texts=bool(self.vocabulary),
        )  # fmt: skip

    def reader(self) -> TableReader:
        """Return the reader for new rows. Exports include it, so it names only input columns."""
        if self.forecast:
            return self._series_reader(self.forecast)
        fields = (f if f.role == INPUT else TableField("", NUMBER, f.role) for f in self.fields)
        shape, separator = self._input_shape(), self.options.separator or ","
        if self.vocabulary:
            return TextReader(tuple(fields), separator, (), self.vocabulary, self.length)
        return TableReader(tuple(fields), separator, shape if len(shape) == 3 else ())

    def _series_reader(self, forecast: Forecast) -> SeriesReader:
        time = (self.time_column, *self.time_parts) if self.time_column else ()
        return series.make_reader(self.fields, time, forecast, self.options.separator or ",")

    def input_names(self) -> tuple[str, ...]:
        return () if self.forecast else super().input_names()

    def find_classes(self, columns: _Columns) -> list[str]:
        """Check the targets, and return the class names. There are none for regression."""
        if not (targets := self.targets):
            raise UserError("Choose the column to predict (--target).")
        if self.task == FORECAST:
            series.check_roles(self.fields)
            return []
        if self.task == REGRESSION:
            if field := next((f for f in targets if f.kind in (CATEGORY, TEXT)), None):
                raise UserError(f"Regression predicts numbers, but {field.name} is a {field.kind}.")
            return []
        if len(targets) > 1:
            raise UserError("Several targets must all be numbers, and the task regression.")
        return categories(targets[0], columns[targets[0].name], MAX_CLASSES)[1]

    def _target_values(self, columns: _Columns) -> tuple[np.ndarray, Indices]:
        """Return every row's target, and the indices of the rows that have one."""
        if not (targets := self.targets):
            raise UserError("Choose the column to predict (--target).")
        if self.classes:
            codes, labels = categories(targets[0], columns[targets[0].name], MAX_CLASSES)
            y = np.array([*match_labels(labels, self.classes), -1], np.int64)[codes]
            return y, np.flatnonzero(y >= 0)
        values = np.column_stack([t.numbers(columns[t.name]).values for t in targets])
        return values, np.flatnonzero(~np.isnan(values).any(1))

    def _samples(self, columns: _Columns, y: np.ndarray, kept: Indices) -> SplitInputs:
        rows = {field.name: _rows(columns[field.name], kept) for field in self.used_fields()}
        time_field = [field for field in self.fields if field.name == self.time_column]
        time = time_field if time_field or self.split == TIME else None
        groups = self.fields_with_role(GROUP)
        samples = row_keys.make_split_inputs(rows, self.inputs, y[kept], self.classes, groups, time)
        if self.subset_column in rows and time is None:
            codes, names = rows[self.subset_column].categories()
            return replace(samples, given_subsets=np.take(match_labels(names, SUBSET_NAMES), codes))
        return samples

    def _series(self, columns: _Columns, forecast: Forecast) -> tuple[SeriesRows, TimeSeries]:
        time = self._series_reader(forecast).time_fields
        rows = order_series(time, series.check_roles(self.fields), columns)
        return rows, series.make_series(rows, forecast, self.test_fraction)

    def split_rows(self) -> DataSplit:
        """Return the split as row indices of the table. Rows without a target are in no subset."""
        columns = by_name(self.columns())
        if self.forecast:
            (rows, *_), cut = self._series(columns, self.forecast)
            train, test, validation = (rows[cut.periods[subset]] for subset in SUBSETS)
            return DataSplit(train, validation, test, np.concatenate(series.time_keys(cut)), TIME)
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
        fields = tuple(with_notation(field, columns[field.name]) for field in self.fields)
        table = replace(self, fields=fields, classes=classes)
        check_inputs(self.inputs, self.task, self.title)
        y, kept = table._target_values(columns)
        notes = [note for note in self.notes if not note.endswith(_NO_TARGET)]
        if dropped := len(y) - len(kept):
            notes.append(f"{dropped:,} of the rows {_NO_TARGET}")
        table = replace(table, notes=tuple(notes), vocabulary=(), length=0)
        if self.task == FORECAST:
            return table._split_series(columns)
        time_column = table._time_column(columns, kept)
        table = replace(table, time_column=time_column, time_parts=(), forecast=None)
        table, split = table.with_split(table._samples(columns, y, kept))
        notes = [*table._describe_split(), *table.split_notes]
        if self.has_texts:
            tokens = row_tokens([columns[f.name].take(kept[split.train]) for f in self.inputs])
            length = self.max_length or (self.frozen and self.length) or texts.fit_length(tokens)
            vocabulary = (self.frozen and self.vocabulary) or texts.fit_vocabulary(tokens)
            table = replace(table, vocabulary=vocabulary, length=length)
            notes.append(texts.describe_texts(self.fields, tokens, vocabulary, length))
        return replace(table, split_notes=tuple(notes)), kept[split.train]

    def _split_series(self, columns: _Columns) -> tuple[Self, Indices]:
        time, (target,) = series.find_time_fields(self.fields, columns), self.targets
        rows, known = order_series(time, target, columns), self.forecast if self.frozen else None
        window = self.window or (known.window if known else None)
        forecast = series.fit_forecast(rows, time, target, self.test_fraction, window, self.horizon)
        cut = series.make_series(rows, forecast, self.test_fraction)
        train, test, validation = (len(cut.origins(subset)) for subset in SUBSETS)
        name, *parts = [field.name for field in time] or [""]
        other_dates = [field for field in self.inputs if field.kind == DATE and field not in time]
        fields = tuple(replace(f, role=UNUSED) if f in other_dates else f for f in self.fields)
        table = replace(
            self, fields=fields, forecast=forecast, time_column=name, time_parts=tuple(parts),
            train_size=train, test_size=test, validation_size=validation, method=TIME,
        )  # fmt: skip
        notes = *table._describe_split(), *series.describe_series(cut, time), *rows.notes
        return replace(table, split_notes=notes), rows.rows[cut.periods["train"]]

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
            is_scaled = field.role == INPUT or (field.role == TARGET and not table.classes)
            if not is_scaled or field.kind == TEXT:
                fields.append(field.unfitted())
            else:
                is_fitted = self.frozen and (field.kind != CATEGORY or field.levels)
                fields.append(field if is_fitted else fit_field(field, column, train))
        table = replace(table, fields=tuple(fields))
        if len(table._input_shape()) == 3 and not self.frozen:
            shared, span = fit_pixels(table.fields, by_name(columns), train)
            table = replace(table, fields=shared, span=span)
        size = 8 * len(columns[0]) * prod(table._input_shape())
        advice = "Leave out the categories with the most values."
        if table.forecast or table.vocabulary:
            advice = f"Choose a shorter {'window' if table.forecast else 'length limit'}."
        fitting.require_memory(size, "Its inputs", advice)
        return table

    def load(self) -> DataArrays:
        columns, inputs = by_name(self.columns()), self.inputs
        if self.forecast:
            reader = self._series_reader(self.forecast)
            return series.load_windows(reader, columns, *self._series(columns, self.forecast))
        if not inputs or self.has_texts != bool(self.vocabulary):
            raise cache.corrupt_data_error()
        y, kept = self._target_values(columns)
        split = self.make_split(self._samples(columns, y, kept))
        cells = [_rows(columns[field.name], kept) for field in inputs]
        if self.vocabulary:
            x = encode_tokens(row_tokens(cells), self.vocabulary, self.length)
        else:
            x = encode_columns(inputs, cells)[0]
        if not self.classes:
            y = standardize(y, self.describe().target_scales)
        return make_dataset(x.reshape(len(x), *self._input_shape()), y[kept], split)


def _rows(column: Column, kept: Indices) -> Column:
    """Select rows of a column, without a copy in the usual case that all are kept."""
    return column if len(kept) == len(column) else column.take(kept)
