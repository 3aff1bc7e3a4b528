"""What is learned about a column in training, and how its cells become a network's numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data.readers.cells import BOOLEAN_WORDS, name_key
from playground.data.readers.columns import DATE_FORMATS, Column, ParsedColumn, category_label
from playground.errors import UserError

NUMBER, CATEGORY, TEXT, DATE = KINDS = ("number", "category", "text", "date")
INPUT, TARGET, GROUP, UNUSED = ROLES = ("input", "target", "group", "unused")

_MAX_STDS = 1e6
"""In standard deviations. A slip such as 1e300 must not become infinite in float32."""


@dataclass(frozen=True)
class TableField:
    """The first four are chosen, and the next three learned from the whole column.

    The scale and the levels are fitted on the training rows alone.
    """

    name: str
    kind: str
    role: str = INPUT
    missing: tuple[str, ...] = ()
    """Values that mean missing, beyond the usual."""
    date_format: str = ""
    decimal: str = "."
    units: tuple[str, ...] = ()
    """What its numbers are written with, "" for nothing. Empty until that is learned."""
    mean: float = 0.0
    std: float = 1.0
    levels: tuple[str, ...] = ()
    """A category has an input for each. "" stands for missing."""

    def __post_init__(self) -> None:
        known = self.kind in KINDS and self.role in ROLES and self.decimal in (".", ",")
        if not (known and self.date_format in ("", *DATE_FORMATS) and self.std > 0):
            raise UserError(f"The column {self.name!r:.40} has an unknown kind, role or scale.")

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == CATEGORY else 1

    def unfitted(self) -> "TableField":
        return replace(self, mean=0.0, std=1.0, levels=())

    def numbers(self, column: Column) -> ParsedColumn:
        column = column.with_missing(self.missing)
        if self.kind != DATE:
            return column.numbers(self.units)
        own = column.days(self.date_format or DATE_FORMATS[0])
        if not own.unparsed.any():
            return own
        standard = column.days(DATE_FORMATS[0])  # That of typed dates, and of a workbook's.
        return ParsedColumn(
            np.where(own.unparsed, standard.values, own.values), own.unparsed & standard.unparsed
        )

    def encode(self, column: Column, out: NDArray[Any]) -> NDArray[Any]:
        """Write its inputs into `out`, which holds zeros. Returns the rows that it cannot read.

        A missing number is left at 0, which is the mean, and an unseen category at all zeros.
        """
        if self.kind != CATEGORY:
            values, unread = self.numbers(column)
            with np.errstate(over="ignore"):
                scaled = np.nan_to_num((values - self.mean) / self.std)
            out[:, 0] = scaled.clip(-_MAX_STDS, _MAX_STDS)
            return np.flatnonzero(unread)
        codes, labels = column.with_missing(self.missing).categories()
        places = np.array(match_labels([*labels, ""], self.levels))[codes]
        out[places >= 0, places[places >= 0]] = 1
        return np.flatnonzero((places < 0) & (codes >= 0))


def match_labels(labels: Sequence[str], known: Sequence[str]) -> list[int]:
    """The place of each label among known ones, or −1.

    One that is not there as it is may still differ from just one of them in letter case alone, or
    be the same number, or another word for true or for false.
    """
    exact = {label: at for at, label in enumerate(known)}
    places = [exact.get(label, -1) for label in labels]
    for key in (lambda x: category_label(name_key(x), "."), lambda x: BOOLEAN_WORDS.get(x.lower())):
        if -1 in places:
            alike: dict[object, int] = {None: -1}
            for at, label in enumerate(known):
                alike[key(label)] = -1 if key(label) in alike else at
            if "" in known and len(known) == 2 and True in alike:  # A tick, or nothing.
                alike[False] = known.index("")
            if (True in alike) != (False in alike):  # F beside M is not "false".
                continue
            pairs = zip(places, labels, strict=True)
            places = [at if at >= 0 else alike.get(key(label), -1) for at, label in pairs]
    return places


def encode_columns(
    fields: Sequence[TableField], columns: Sequence[Column]
) -> tuple[NDArray[Any], list[NDArray[Any]]]:
    """The inputs, side by side in float32; and for each field, the rows that it cannot read."""
    ends = np.cumsum([each.width for each in fields])
    x = np.zeros((len(columns[0]), max(1, ends[-1])), np.float32)
    parts = zip(fields, columns, ends, strict=True)
    return x, [each.encode(column, x[:, end - each.width : end]) for each, column, end in parts]
