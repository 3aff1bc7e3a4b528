"""What training learns about a column, and how the column's cells become a network's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from playground.data.readers.cells import BOOLEAN_WORDS, name_key
from playground.data.readers.columns import (
    COMPACT_DATE_FORMATS,
    DATE_FORMATS,
    Column,
    ParsedColumn,
    category_label,
)
from playground.errors import UserError

NUMBER, CATEGORY, TEXT, DATE = KINDS = ("number", "category", "text", "date")
INPUT, TARGET, GROUP, UNUSED = ROLES = ("input", "target", "group", "unused")

_MAX_STDS = 1e6
"""Scaled inputs are clipped to this, so that a typo such as 1e300 stays finite in float32."""


@dataclass(frozen=True)
class TableField:
    """A column's role in training, and how its cells are parsed and scaled.

    The user chooses `name`, `kind`, `role` and `missing`. `date_format`, `decimal` and `units` are
    learned from the whole column. `mean`, `std` and `levels` are fitted on the training rows alone.
    """

    name: str
    kind: str
    role: str = INPUT
    missing: tuple[str, ...] = ()
    """Values that mean missing, in addition to the usual ones."""
    date_format: str = ""
    decimal: str = "."
    units: tuple[str, ...] = ()
    """The units that the numbers are written with, "" for none. Empty until they are learned."""
    mean: float = 0.0
    std: float = 1.0
    levels: tuple[str, ...] = ()
    """A category's values, each of which gets a one-hot input. "" stands for missing."""

    def __post_init__(self) -> None:
        known = self.kind in KINDS and self.role in ROLES and self.decimal in (".", ",")
        formats = "", *DATE_FORMATS, *COMPACT_DATE_FORMATS
        if not (known and self.date_format in formats and self.std > 0):
            raise UserError(f"The column {self.name!r:.40} has an unknown kind, role or scale.")

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == CATEGORY else 1

    def unfitted(self) -> "TableField":
        return replace(self, mean=0.0, std=1.0, levels=())

    def numbers(self, column: Column) -> ParsedColumn:
        """Parse a column as numbers, or for a date field as days since 1970."""
        column = column.with_missing(self.missing)
        if self.kind != DATE:
            return column.numbers(self.units)
        days = column.days(self.date_format or DATE_FORMATS[0])
        if not days.unparsed.any():
            return days
        iso = column.days(DATE_FORMATS[0])  # Typed dates and workbook dates are ISO.
        values = np.where(days.unparsed, iso.values, days.values)
        return ParsedColumn(values, days.unparsed & iso.unparsed)

    def encode(self, column: Column, out: np.ndarray) -> np.ndarray:
        """Write the column's inputs into `out`, which holds zeros. Return the unreadable rows.

        A missing number is left at 0, which is the mean, and an unseen category at all zeros.
        """
        if self.kind != CATEGORY:
            values, unparsed = self.numbers(column)
            with np.errstate(over="ignore"):
                scaled = np.nan_to_num((values - self.mean) / self.std)
            out[:, 0] = scaled.clip(-_MAX_STDS, _MAX_STDS)
            return np.flatnonzero(unparsed)
        codes, labels = column.with_missing(self.missing).categories()
        indices = np.array(match_labels([*labels, ""], self.levels))[codes]
        out[indices >= 0, indices[indices >= 0]] = 1
        return np.flatnonzero((indices < 0) & (codes >= 0))


def match_labels(labels: Sequence[str], known: Sequence[str]) -> list[int]:
    """Return the index of each label in `known`, or −1.

    A label without an exact match still matches if exactly one known label differs from it only in
    letter case, is the same number, or is another word for true or for false.
    """
    exact = {label: i for i, label in enumerate(known)}
    indices = [exact.get(label, -1) for label in labels]
    for key in (
        lambda text: category_label(name_key(text), "."),
        lambda text: BOOLEAN_WORDS.get(text.lower()),
    ):
        if -1 in indices:
            by_key: dict[object, int] = {None: -1}
            for j, label in enumerate(known):
                by_key[key(label)] = -1 if key(label) in by_key else j
            if "" in known and len(known) == 2 and True in by_key:  # A check mark or an empty cell.
                by_key[False] = known.index("")
            if (True in by_key) != (False in by_key):  # F beside M is not "false".
                continue
            pairs = zip(indices, labels, strict=True)
            indices = [i if i >= 0 else by_key.get(key(label), -1) for i, label in pairs]
    return indices


def encode_columns(
    fields: Sequence[TableField], columns: Sequence[Column]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the float32 input matrix, and for each field the rows that it cannot read."""
    ends = np.cumsum([field.width for field in fields])
    x = np.zeros((len(columns[0]), max(1, ends[-1])), np.float32)
    parts = zip(fields, columns, ends, strict=True)
    return x, [field.encode(column, x[:, end - field.width : end]) for field, column, end in parts]
