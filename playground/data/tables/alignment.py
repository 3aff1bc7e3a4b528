"""Align a new file with the table that a network was trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from playground.data.readers.columns import Column, by_name
from playground.data.readers.conversion import as_iso_dates, convert_column, describe_rows
from playground.data.readers.fields import (
    CATEGORY,
    DATE,
    INPUT,
    TARGET,
    TEXT,
    UNUSED,
    TableField,
    match_labels,
)
from playground.data.readers.new_rows import find_names
from playground.data.readers.sheets import UNNAMED
from playground.data.split_source import align_classes
from playground.data.tables.source import TableSource
from playground.errors import UserError


def match_columns(known: TableSource, columns: Sequence[Column]) -> list[int]:
    """Return the column index of each field of `known`, or −1. Without names, match by order."""
    ours, theirs = [field.name for field in known.fields], [column.name for column in columns]
    if any(all(map(UNNAMED.fullmatch, names)) for names in (ours, theirs)):
        return list(range(len(ours))) if len(ours) == len(theirs) else [-1] * len(ours)
    return find_names(ours, theirs)


def is_related(known: TableSource, columns: Sequence[Column]) -> bool:
    """Return whether the columns include at least half of the inputs of `known`."""
    pairs = zip(known.fields, match_columns(known, columns), strict=True)
    present = [i >= 0 for field, i in pairs if field.role == INPUT]
    if known.forecast:  # Its target is an input too.
        present.append(match_columns(known, columns)[known.fields.index(known.targets[0])] >= 0)
    return 2 * sum(present) >= len(present) > 0


def align_table(
    known: TableSource, fresh: TableSource, columns: Sequence[Column]
) -> tuple[TableSource, list[Column]]:
    """Give `fresh` the roles, scales and classes of `known`, and convert its columns to match."""
    indices, used = match_columns(known, columns), {field.name for field in known.used_fields()}
    pairs = list(zip(known.fields, indices, strict=True))
    if lacking := [field.name for field, i in pairs if i < 0 and field.name in used]:
        raise UserError(
            f"{fresh.title} has no column called {', '.join(lacking[:10])}, which the project "
            f"uses. Its columns are {', '.join(column.name for column in columns[:30])}."
        )
    fields, ordered, notes = [], [], list[str]()
    for field, index in pairs:
        if index >= 0:
            column = replace(columns[index], name=field.name)
            field = _reset_unseen_levels(field, column, notes)
            is_used = field.name in used
            ordered.append(_convert_for_training(field, column, notes) if is_used else column)
            fields.append(field if is_used else _unused(fresh.fields[index], field.name))
    for i, column in enumerate(columns):
        if i not in indices:
            fields.append(_unused(fresh.fields[i], column.name))
            ordered.append(column)
    if unused := [field.name for field in fields if field.role == UNUSED]:
        more = f" and {len(unused) - 20:,} more" if len(unused) > 20 else ""
        notes.append(f"Left out what the project does not use: {', '.join(unused[:20])}{more}.")
    table = replace(
        known, fields=tuple(fields), title=fresh.title, path=fresh.path, options=fresh.options,
        keep_all=False, frozen=True,
    )  # fmt: skip
    if known.classes:
        labels = table.find_classes(by_name(ordered))
        classes, remarks = align_classes(known.classes, labels)
        table, notes = replace(table, classes=classes), notes + remarks
    if known.legacy_split and not _has_same_rows(known, ordered):
        table = replace(table, legacy_split="")
    return replace(table, notes=tuple(notes)), ordered


def _unused(field: TableField, name: str) -> TableField:
    return replace(field, name=name, role=UNUSED)


def _reset_unseen_levels(field: TableField, column: Column, notes: list[str]) -> TableField:
    """Reset a category that has none of its training values, so that it is fitted again."""
    if field.kind != CATEGORY or field.role != INPUT:
        return field
    labels = column.with_missing(field.missing).categories()[1]
    if not labels or max(match_labels(labels, field.levels)) >= 0:
        return field
    notes.append(f"{field.name}: None of its values was seen in training, so it is learned anew.")
    return field.unfitted()


def _convert_for_training(field: TableField, column: Column, notes: list[str]) -> Column:
    """Convert numbers to the field's units, and dates to ISO 8601."""
    if field.kind in (CATEGORY, TEXT):
        if field.role == INPUT and field.levels:
            unseen = field.encode(column, np.zeros((len(column), field.width), bool))
            notes += describe_rows(column, unseen, "was not seen in training, and is left out")
        return column
    if field.kind != DATE and not (field.role == INPUT or (field.role == TARGET and field.units)):
        return column
    column, remarks = convert_column(field, column)
    notes += remarks
    return as_iso_dates(column) if field.kind == DATE else column


def _has_same_rows(known: TableSource, columns: Sequence[Column]) -> bool:
    """Compare the inputs row by row, because the format-1 split depends on the order of rows."""
    old, new = by_name(known.columns()), by_name(columns)

    def values(field: TableField, columns: dict[str, Column]) -> np.ndarray:
        column = columns[field.name]
        return column.categories()[0] if field.kind == CATEGORY else field.numbers(column).values

    return all(np.array_equal(values(f, old), values(f, new), equal_nan=True) for f in known.inputs)
