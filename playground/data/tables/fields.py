"""The part that a column plays, and how its cells become a network's numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.data.fitting import Indices, scale_of
from playground.data.source import MAX_CLASSES
from playground.data.tables.columns import DATE_FORMATS, Column, Numbers
from playground.data.tables.profile import CATEGORY, DATE, KINDS, TEXT
from playground.errors import UserError

INPUT, TARGET, UNUSED = ROLES = ("input", "target", "unused")
MAX_CATEGORIES = 1000

_FURTHEST = 1e6
"""In standard deviations. A slip such as 1e300 must not become infinite in float32."""


@dataclass(frozen=True)
class Field:
    """The first five are chosen. The rest are fitted, on the training rows alone."""

    name: str
    kind: str
    role: str = INPUT
    missing: tuple[str, ...] = ()
    """Values that mean missing, beyond the usual."""
    date_format: str = ""
    mean: float = 0.0
    std: float = 1.0
    levels: tuple[str, ...] = ()
    """A category has an input for each. "" stands for missing."""

    def __post_init__(self) -> None:
        known = (
            self.kind in KINDS and self.role in ROLES and self.date_format in ("", *DATE_FORMATS)
        )
        if not (known and self.std > 0):
            raise UserError(f"The column {self.name!r:.40} has an unknown kind, role or scale.")

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == CATEGORY else 1

    def numbers(self, column: Column) -> Numbers:
        column = column.without(self.missing)
        if self.kind != DATE:
            return column.numbers()
        # Typed dates, and those of a workbook, come in the standard form.
        own, standard = (
            column.days(self.date_format or DATE_FORMATS[0]),
            column.days(DATE_FORMATS[0]),
        )
        return Numbers(
            np.where(own.unread, standard.values, own.values), own.unread & standard.unread
        )

    def categories(self, column: Column, most: int = MAX_CLASSES) -> tuple[NDArray[Any], list[str]]:
        codes, labels = column.without(self.missing).categories()
        if len(labels) > most:
            raise UserError(
                f"{self.name} has {len(labels):,} different values; the limit for "
                f"{'classes' if self.role == TARGET else 'a category'} is {most:,}."
            )
        return codes, labels

    def unfitted(self) -> "Field":
        return replace(self, mean=0.0, std=1.0, levels=())

    def fitted(self, column: Column, train: Indices) -> "Field":
        blank = self.unfitted()
        if self.kind == TEXT:
            raise UserError(f"{self.name} is text. Leave it out, or make it a category.")
        if self.kind != CATEGORY:
            mean, std = scale_of(self.numbers(column).values[train])
            return replace(blank, mean=mean, std=std)
        codes, labels = self.categories(column.rows(train), MAX_CATEGORIES)
        return replace(blank, levels=(*labels, *[""] * bool((codes < 0).any())))

    def encode(self, column: Column, out: NDArray[Any]) -> str | None:
        """Write its inputs into `out`, which holds zeros. Returns what it could not understand.

        A missing number is left at 0, which is the mean, and an unseen category at all zeros.
        """
        if self.kind != CATEGORY:
            values, unread = self.numbers(column)
            with np.errstate(over="ignore"):
                out[:, 0] = np.nan_to_num((values - self.mean) / self.std).clip(
                    -_FURTHEST, _FURTHEST
                )
            fault = f"is not a {self.kind}, and was taken as missing"
        else:
            codes, labels = column.without(self.missing).categories()
            known = {label: at for at, label in enumerate(self.levels)}
            places = np.array([known.get(label, -1) for label in (*labels, "")])[codes]
            out[places >= 0, places[places >= 0]] = 1
            unread, fault = (places < 0) & (codes >= 0), "was not seen in training, and was ignored"
        if not (rows := np.flatnonzero(unread)).size:
            return None
        more = f" So were {len(rows) - 1:,} more." * (len(rows) > 1)
        return f"{self.name}: {column.text(rows[0])[:40]!r} in row {rows[0] + 1:,} {fault}.{more}"
