"""A new file, read as the table that a network has been trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from playground.data.readers.columns import Column
from playground.data.readers.conversion import convert_column, describe_rows
from playground.data.readers.fields import (
    CATEGORY,
    DATE,
    INPUT,
    TARGET,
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
    """Where each of its fields is, or −1. Without names on either side, only order can tell."""
    ours, theirs = [each.name for each in known.fields], [each.name for each in columns]
    nameless = any(all(map(UNNAMED.fullmatch, names)) for names in (ours, theirs))
    if nameless:
        return list(range(len(ours))) if len(ours) == len(theirs) else [-1] * len(ours)
    return find_names(ours, theirs)


def is_related(known: TableSource, columns: Sequence[Column]) -> bool:
    """Whether they have most of its inputs. Otherwise they are simply other data."""
    pairs = zip(known.fields, match_columns(known, columns), strict=True)
    found = [at >= 0 for field, at in pairs if field.role == INPUT]
    return 2 * sum(found) >= len(found) > 0


def align_table(
    known: TableSource, fresh: TableSource, columns: Sequence[Column]
) -> tuple[TableSource, list[Column]]:
    """`fresh` with the roles, the scales and the classes of `known`; and its columns to match."""
    places, used = match_columns(known, columns), {each.name for each in known.used_fields()}
    pairs = list(zip(known.fields, places, strict=True))
    if lacking := [field.name for field, at in pairs if at < 0 and field.name in used]:
        raise UserError(
            f"{fresh.title} has no column called {', '.join(lacking[:10])}, which the project "
            f"uses. Its columns are {', '.join(each.name for each in columns[:30])}."
        )
    fields, ordered, notes = [], [], list[str]()
    for field, at in pairs:
        if at >= 0:
            column = replace(columns[at], name=field.name)
            field = _reset_unseen_levels(field, column, notes)
            ordered.append(
                _convert_for_training(field, column, notes) if field.name in used else column
            )
            fields.append(field if field.name in used else _unused(fresh.fields[at], field.name))
    if others := [at for at in range(len(columns)) if at not in places]:
        fields += [_unused(fresh.fields[at], columns[at].name) for at in others]
        ordered += [columns[at] for at in others]
    if unused := [each.name for each in fields if each.role == UNUSED]:
        more = f" and {len(unused) - 20:,} more" if len(unused) > 20 else ""
        notes.append(f"Left out what the project does not use: {', '.join(unused[:20])}{more}.")
    table = replace(
        known, fields=tuple(fields), title=fresh.title, path=fresh.path, options=fresh.options,
        keep_all=False, frozen=True,
    )  # fmt: skip
    if known.classes:
        found = table.find_classes({each.name: each for each in ordered})
        classes, remarks = align_classes(known.classes, found)
        table, notes = replace(table, classes=classes), notes + remarks
    if known.legacy_split and not _has_same_rows(known, ordered):
        table = replace(table, legacy_split="")
    return replace(table, notes=tuple(notes)), ordered


def _unused(field: TableField, name: str) -> TableField:
    return replace(field, name=name, role=UNUSED)


def _reset_unseen_levels(field: TableField, column: Column, notes: list[str]) -> TableField:
    """A category that has none of its old values would be no input at all, so it is fitted anew."""
    if field.kind != CATEGORY or field.role != INPUT:
        return field
    labels = column.with_missing(field.missing).categories()[1]
    if not labels or max(match_labels(labels, field.levels)) >= 0:
        return field
    notes.append(f"{field.name}: None of its values was seen in training, so it is learned anew.")
    return field.unfitted()


def _convert_for_training(field: TableField, column: Column, notes: list[str]) -> Column:
    """Numbers in the field's units, and dates in the standard form."""
    if field.kind == CATEGORY:
        if field.role == INPUT and field.levels:
            unseen = field.encode(column, np.zeros((len(column), field.width), bool))
            fault = "was not seen in training, and is left out"
            notes += [describe_rows(column, unseen, fault)] if unseen.size else []
        return column
    if field.role not in (INPUT, TARGET) and field.kind != DATE:
        return column
    if field.role == TARGET and not field.units and field.kind != DATE:
        return column
    column, remarks = convert_column(field, column)
    notes += remarks
    if field.kind != DATE:
        return column
    moments = (column.values * 86_400e6).round().astype("datetime64[us]")
    return Column.from_cells(field.name, np.datetime_as_string(moments).astype(object))


def _has_same_rows(known: TableSource, columns: Sequence[Column]) -> bool:
    """The split of format 1 goes by the rows' order, so it holds only while that does."""
    old, new = ({x.name: x for x in each} for each in (known.columns(), columns))
    return all(
        np.array_equal(x.numbers(old[x.name]).values, x.numbers(new[x.name]).values, equal_nan=True)
        if x.kind != CATEGORY
        else np.array_equal(old[x.name].categories()[0], new[x.name].categories()[0])
        for x in known.fields_with_role(INPUT)
    )
