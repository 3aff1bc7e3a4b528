"""A file of new rows, as the inputs of a network that was trained on a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data.readers.cells import as_text, clean_cell, detect_decimal_mark, name_key
from playground.data.readers.columns import Column
from playground.data.readers.conversion import convert_column, describe_rows, parse_column
from playground.data.readers.fields import (
    CATEGORY,
    INPUT,
    NUMBER,
    TARGET,
    TableField,
    encode_columns,
)
from playground.data.readers.files import Progress, decompress, ignore_progress, report_read_errors
from playground.data.readers.formats import read_grid
from playground.data.readers.grid import SEPARATORS, RawTable, ReadContext, ReadOptions
from playground.data.readers.layout import ExpectedTable
from playground.data.readers.predictions import NewSamples
from playground.data.readers.sheets import (
    UNNAMED,
    find_data_rows,
    sample_marked_cells,
    unique_names,
)
from playground.errors import UserError


@dataclass(frozen=True)
class TableReader:
    """All that training has learned about a table's columns."""

    fields: tuple[TableField, ...]
    """In the table's order. Of those that are not inputs, only the role matters."""
    separator: str = ","
    shape: tuple[int, ...] = ()
    """That of a sample, if its inputs are the pixels of an image."""

    @classmethod
    def from_json(cls, about: Mapping[str, Any]) -> "TableReader":
        """The inverse of `dataclasses.asdict`."""

        def field(values: Mapping[str, Any]) -> TableField:
            lists = {name: tuple(x) for name, x in values.items() if isinstance(x, list)}
            return TableField(**{**values, **lists})

        fields = map(field, about["fields"])
        return cls(tuple(fields), about["separator"], tuple(about["shape"]))

    @property
    def inputs(self) -> list[TableField]:
        return [each for each in self.fields if each.role == INPUT]

    def read(
        self, path: Path, progress: Progress = ignore_progress, options: ReadOptions | None = None
    ) -> NewSamples:
        """One sample for each row, beside that row's cells as they were typed."""
        options = options or ReadOptions()
        expected = ExpectedTable(
            frozenset(name_key(each.name) for each in self.inputs),
            frozenset(level for each in self.inputs for level in each.levels if level),
            SEPARATORS.get(self.separator, self.separator),
        )
        with report_read_errors(path):
            with decompress(path) as plain:
                grid = _trim_grid(read_grid(plain, ReadContext(options, progress, expected)))
            names = unique_names(grid.names)
            places, remarks = self._find_inputs(grid, names)
            found = self.encode([grid.values[at] for at in places], options.decimal)
        cells = {x: list(map(as_text, y.tolist())) for x, y in zip(names, grid.values, strict=True)}
        return NewSamples(found.x, cells, (*grid.remarks, *remarks, *found.notes))

    def encode(self, cells: Sequence[NDArray[Any]], decimal: str | None = None) -> NewSamples:
        """From an array of cells for each input."""
        pairs = list(zip(self.inputs, cells, strict=True))
        # If training had both decimal marks, one column's says nothing about another's.
        amounts = [
            (x.decimal, sample_marked_cells(values)) for x, values in pairs if x.kind == NUMBER
        ]
        alike = len({mark for mark, _ in amounts}) == 1
        shown = detect_decimal_mark(x for _, texts in amounts for x in texts)[0] if alike else None
        fields, columns, remarks = [], [], []
        for field, values in pairs:
            column, said = convert_column(field, parse_column(field, values, decimal, shown))
            fields.append(field if field.kind == CATEGORY else replace(field, kind=NUMBER))
            columns.append(column)
            remarks += said
        x, unseen = encode_columns(fields, columns)
        remarks += [
            describe_rows(column, rows, "was not seen in training, and was ignored")
            for column, rows in zip(columns, unseen, strict=True)
            if rows.size
        ]
        return NewSamples(x.reshape(len(x), *self.shape) if self.shape else x, notes=tuple(remarks))

    def _find_inputs(self, grid: RawTable, names: Sequence[str]) -> tuple[list[int], list[str]]:
        """The place of each input in a file: by its name, or by its order if either has none."""
        wanted = [each.name for each in self.inputs]
        places = find_names(wanted, names)
        named = any(grid.names) and not all(map(UNNAMED.fullmatch, wanted))
        if named or (any(grid.names) and -1 not in places):
            if lacking := [name for name, at in zip(wanted, places, strict=True) if at < 0]:
                raise UserError(
                    f"It has no column called {', '.join(lacking[:10])}, which the network needs. "
                    f"Its columns are {', '.join(names[:30])}."
                )
            return places, []
        features = [each for each in self.fields if each.role != TARGET]
        for fields in (self.fields, features, self.inputs):
            if len(fields) == len(names):
                places = [at for at, each in enumerate(fields) if each.role == INPUT]
                remark = "Without a header, its columns were taken in the order from training."
                return places, [] if all(map(UNNAMED.fullmatch, wanted)) else [remark]
        raise UserError(
            f"It has {len(names):,} columns, and no names to find them by. It needs the "
            f"{len(self.fields):,} from training, or the {len(features):,} without the target."
        )


def find_names(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The place of each among `names`, or −1. Letter case counts only where it has to."""
    exact, alike = {name: at for at, name in enumerate(names)}, dict[str, int]()
    for at, key in enumerate(map(name_key, names)):
        alike[key] = -1 if key in alike else at
    return [exact.get(name, alike.get(name_key(name), -1)) for name in wanted]


def _trim_grid(grid: RawTable) -> RawTable:
    """Without comments, a total, and the empty rows and columns with which spreadsheets pad."""
    columns = grid.values[: len(grid.names)]
    typed = [np.not_equal(each.astype(object, copy=False), "") for each in columns]
    leading, filled = [Column.from_cells("", each) for each in columns[:2]], np.any(typed, axis=0)
    kept, remarks = find_data_rows(
        leading, filled, lambda row: [clean_cell(x[row]) for x in columns], strict=True
    )
    end = np.flatnonzero(filled & kept).max(initial=-1) + 1
    if remarks or len(columns) == 1 or kept[end:].sum() > 1:  # A single empty row is a sample.
        kept[end:] = False
    if not kept.any():
        raise UserError("It has a header but no rows of data.")
    places = [at for at, each in enumerate(typed) if each.any() or grid.names[at]]
    if not any(grid.names):  # Here an empty column may be an input that is missing.
        places = list(range(len(columns)))
    names, values = [grid.names[at] for at in places], [grid.values[at][kept] for at in places]
    return replace(grid, names=names, values=values, remarks=(*grid.remarks, *remarks))
