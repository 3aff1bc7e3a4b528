"""A file of new rows, as the inputs of a network that was trained on a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data.readers.answers import Inputs
from playground.data.readers.cells import as_text, evident_mark, name_key, spell
from playground.data.readers.columns import Column
from playground.data.readers.conforming import about_rows, column_for, conformed
from playground.data.readers.fields import (
    CATEGORY,
    INPUT,
    NUMBER,
    TARGET,
    Field,
    encode_columns,
)
from playground.data.readers.files import Progress, quietly, reading, unpacked
from playground.data.readers.formats import read_grid
from playground.data.readers.grid import SEPARATORS, Grid, Options, Order
from playground.data.readers.layout import Expected
from playground.data.readers.sheets import UNNAMED, marked_texts, rows_of_data, unique_names
from playground.errors import UserError


@dataclass(frozen=True)
class TableReader:
    """All that training has learned about a table's columns."""

    fields: tuple[Field, ...]
    """In the table's order. Of those that are not inputs, only the role matters."""
    separator: str = ","
    shape: tuple[int, ...] = ()
    """That of a sample, if its inputs are the pixels of an image."""

    @classmethod
    def from_json(cls, about: Mapping[str, Any]) -> "TableReader":
        """The inverse of `dataclasses.asdict`."""

        def field(values: Mapping[str, Any]) -> Field:
            lists = {name: tuple(x) for name, x in values.items() if isinstance(x, list)}
            return Field(**{**values, **lists})

        fields = map(field, about["fields"])
        return cls(tuple(fields), about["separator"], tuple(about["shape"]))

    @property
    def inputs(self) -> list[Field]:
        return [each for each in self.fields if each.role == INPUT]

    def read(
        self, path: Path, progress: Progress = quietly, options: Options | None = None
    ) -> Inputs:
        """One sample for each row, beside that row's cells as they were typed."""
        options = options or Options()
        expected = Expected(
            frozenset(name_key(each.name) for each in self.inputs),
            frozenset(level for each in self.inputs for level in each.levels if level),
            SEPARATORS.get(self.separator, self.separator),
        )
        with reading(path):
            with unpacked(path) as plain:
                grid = _data_in(read_grid(plain, Order(options, progress, expected)))
            names = unique_names(grid.names)
            places, remarks = self._find(grid, names)
            found = self.encode([grid.values[at] for at in places], options.decimal)
        cells = {x: list(map(as_text, y.tolist())) for x, y in zip(names, grid.values, strict=True)}
        return Inputs(found.x, cells, (*grid.remarks, *remarks, *found.notes))

    def encode(self, cells: Sequence[NDArray[Any]], decimal: str | None = None) -> Inputs:
        """From an array of cells for each input."""
        pairs = list(zip(self.inputs, cells, strict=True))
        # If training had both decimal marks, one column's says nothing about another's.
        amounts = [(x.decimal, marked_texts(values)) for x, values in pairs if x.kind == NUMBER]
        alike = len({mark for mark, _ in amounts}) == 1
        shown = evident_mark(x for _, texts in amounts for x in texts)[0] if alike else None
        fields, columns, remarks = [], [], []
        for field, values in pairs:
            column, said = conformed(field, column_for(field, values, decimal, shown))
            fields.append(field if field.kind == CATEGORY else replace(field, kind=NUMBER))
            columns.append(column)
            remarks += said
        x, unseen = encode_columns(fields, columns)
        remarks += [
            about_rows(column, rows, "was not seen in training, and was ignored")
            for column, rows in zip(columns, unseen, strict=True)
            if rows.size
        ]
        return Inputs(x.reshape(len(x), *self.shape) if self.shape else x, notes=tuple(remarks))

    def _find(self, grid: Grid, names: Sequence[str]) -> tuple[list[int], list[str]]:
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


def _data_in(grid: Grid) -> Grid:
    """Without comments, a total, and the empty rows and columns with which spreadsheets pad."""
    columns = grid.values[: len(grid.names)]
    typed = [np.not_equal(each.astype(object, copy=False), "") for each in columns]
    leading, filled = [Column.of("", each) for each in columns[:2]], np.any(typed, axis=0)
    kept, remarks = rows_of_data(
        leading, filled, lambda row: [spell(x[row]) for x in columns], strict=True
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
