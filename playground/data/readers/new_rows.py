"""Read a file of new rows as the inputs of a network that was trained on a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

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
from playground.data.readers.files import (
    Progress,
    decompress,
    ignore_progress,
    lists_to_tuples,
    report_read_errors,
)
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
    """Reads new rows with everything that training learned about a table's columns."""

    fields: tuple[TableField, ...]
    """The fields, in the table's order. For those that are not inputs, only the role matters."""
    separator: str = ","
    shape: tuple[int, ...] = ()
    """The shape of one sample, if its inputs are the pixels of an image."""

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "TableReader":
        """Rebuild a reader from the JSON form of its `dataclasses.asdict`."""
        fields = (TableField(**lists_to_tuples(field)) for field in content["fields"])
        return cls(tuple(fields), content["separator"], tuple(content["shape"]))

    @property
    def inputs(self) -> list[TableField]:
        return [field for field in self.fields if field.role == INPUT]

    def read(
        self, path: Path, progress: Progress = ignore_progress, options: ReadOptions | None = None
    ) -> NewSamples:
        """Read one sample from each row, and keep the row's cells as they were typed."""
        options = options or ReadOptions()
        expected = ExpectedTable(
            frozenset(name_key(field.name) for field in self.inputs),
            frozenset(level for field in self.inputs for level in field.levels if level),
            SEPARATORS.get(self.separator, self.separator),
        )
        with report_read_errors(path):
            with decompress(path) as plain:
                grid = _trim_grid(read_grid(plain, ReadContext(options, progress, expected)))
            names = unique_names(grid.names)
            indices, remarks = self._find_inputs(grid, names)
            samples = self.encode([grid.values[i] for i in indices], options.decimal)
        texts = (list(map(as_text, values.tolist())) for values in grid.values)
        cells = samples.columns or dict(zip(names, texts, strict=True))
        return NewSamples(samples.x, cells, (*grid.remarks, *remarks, *samples.notes))

    def encode(self, cells: Sequence[np.ndarray], decimal: str | None = None) -> NewSamples:
        """Encode samples from an array of cells for each input."""
        columns, remarks = self.parse(cells, decimal)
        fields = [f if f.kind == CATEGORY else replace(f, kind=NUMBER) for f in self.inputs]
        x, unseen = encode_columns(fields, columns)
        for column, rows in zip(columns, unseen, strict=True):
            remarks += describe_rows(column, rows, "was not seen in training, and was ignored")
        return NewSamples(x.reshape(len(x), *self.shape) if self.shape else x, notes=tuple(remarks))

    def parse(
        self, cells: Sequence[np.ndarray], decimal: str | None
    ) -> tuple[list[Column], list[str]]:
        """Parse each input's cells. Return the columns, with dates as numbers, and remarks."""
        pairs = list(zip(self.inputs, cells, strict=True))
        # If training had both decimal marks, one column's says nothing about another's.
        numeric = [(field, values) for field, values in pairs if field.kind == NUMBER]
        marked = [text for _, values in numeric for text in sample_marked_cells(values)]
        has_one_mark = len({field.decimal for field, _ in numeric}) == 1
        file_mark = detect_decimal_mark(marked)[0] if has_one_mark else None
        columns, remarks = [], []
        for field, values in pairs:
            column, notes = convert_column(field, parse_column(field, values, decimal, file_mark))
            columns.append(column)
            remarks += notes
        return columns, remarks

    def _find_inputs(self, grid: RawTable, names: Sequence[str]) -> tuple[list[int], list[str]]:
        """Return each input's column index, matched by name or else by order, and remarks."""
        wanted = [field.name for field in self.inputs]
        indices = find_names(wanted, names)
        named = any(grid.names) and not all(map(UNNAMED.fullmatch, wanted))
        if named or (any(grid.names) and -1 not in indices):
            if lacking := [name for name, i in zip(wanted, indices, strict=True) if i < 0]:
                raise UserError(
                    f"It has no column called {', '.join(lacking[:10])}, which the network needs. "
                    f"Its columns are {', '.join(names[:30])}."
                )
            return indices, []
        features = [field for field in self.fields if field.role != TARGET]
        for fields in (self.fields, features, self.inputs):
            if len(fields) == len(names):
                indices = [i for i, field in enumerate(fields) if field.role == INPUT]
                remark = "Without a header, its columns were taken in the order from training."
                return indices, [] if all(map(UNNAMED.fullmatch, wanted)) else [remark]
        raise UserError(
            f"It has {len(names):,} columns, and no names to find them by. It needs the "
            f"{len(self.fields):,} from training, or the {len(features):,} without the target."
        )


def find_names(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the index of each wanted name in `names`, or −1. Letter case only breaks ties."""
    exact, by_key = {name: i for i, name in enumerate(names)}, dict[str, int]()
    for j, key in enumerate(map(name_key, names)):
        by_key[key] = -1 if key in by_key else j
    return [exact.get(name, by_key.get(name_key(name), -1)) for name in wanted]


def _trim_grid(grid: RawTable) -> RawTable:
    """Drop comments, a total, and the empty rows and columns that spreadsheets add as padding."""
    columns = grid.values[: len(grid.names)]
    masks = [np.not_equal(cells.astype(object, copy=False), "") for cells in columns]
    leading, filled = [Column.from_cells("", cells) for cells in columns[:2]], np.any(masks, axis=0)
    kept, remarks = find_data_rows(
        leading, filled, lambda row: [clean_cell(column[row]) for column in columns], strict=True
    )
    end = np.flatnonzero(filled & kept).max(initial=-1) + 1
    if remarks or len(columns) == 1 or kept[end:].sum() > 1:  # A single empty row is a sample.
        kept[end:] = False
    if not kept.any():
        raise UserError("It has a header but no rows of data.")
    has_header = any(grid.names)  # Without one, an empty column may be an input that is missing.
    indices = [i for i, mask in enumerate(masks) if mask.any() or grid.names[i] or not has_header]
    names, values = [grid.names[i] for i in indices], [grid.values[i][kept] for i in indices]
    return replace(grid, names=names, values=values, remarks=(*grid.remarks, *remarks))
