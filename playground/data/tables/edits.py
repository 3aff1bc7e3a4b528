"""The choices that a user makes about a table's columns, and what follows from each."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from playground.data.readers.fields import CATEGORY, INPUT, NUMBER, TARGET, TEXT, UNUSED, TableField
from playground.data.split_source import REGRESSION
from playground.data.tables.inference import infer_task
from playground.data.tables.profile import ColumnProfile
from playground.data.tables.source import TableSource

ColumnIndices = Collection[int]


def with_target(
    table: TableSource, profiles: Sequence[ColumnProfile], places: ColumnIndices
) -> TableSource:
    """These columns alone are predicted."""
    former = {at for at, each in enumerate(table.fields) if each.role == TARGET}
    # Targets that were predicted together tend to give each other away.
    freed = {at for at in former if len(former) == 1 and not profiles[at].unused_reason}
    table = _update_fields(table, former, lambda each: replace(each, role=UNUSED))
    table = _set_role(_set_role(table, freed, INPUT), places, TARGET)
    return with_inferred_task(table, profiles)


def with_role(
    table: TableSource, profiles: Sequence[ColumnProfile], places: ColumnIndices, role: str
) -> TableSource:
    """A number joins the targets of a regression. Any other new target replaces the old."""
    numbers = all(table.fields[at].kind == NUMBER for at in places)
    if role == TARGET and not (numbers and table.task == REGRESSION):
        return with_target(table, profiles, places)
    changed = _set_role(table, places, role)
    same = changed.fields_with_role(TARGET) == table.fields_with_role(TARGET)
    return changed if same else with_inferred_task(changed, profiles)


def with_kind(table: TableSource, places: ColumnIndices, kind: str) -> TableSource:
    return _update_fields(
        table, places, lambda x: replace(x, kind=kind, role=UNUSED if kind == TEXT else x.role)
    )


def with_missing(table: TableSource, places: ColumnIndices, text: str) -> TableSource:
    """Values are separated by semicolons, since a comma may be a decimal mark."""
    values = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(";")))))
    return _update_fields(table, places, lambda each: replace(each, missing=values))


def with_inferred_task(table: TableSource, profiles: Sequence[ColumnProfile]) -> TableSource:
    pairs = zip(table.fields, profiles, strict=True)
    targets = [replace(found, kind=each.kind) for each, found in pairs if each.role == TARGET]
    return replace(table, task=infer_task(targets)) if targets else table


def have_same_profiles(one: TableSource, other: TableSource) -> bool:
    """Whether the profiles of one hold for the other."""
    return [(x.kind, x.missing) for x in one.fields] == [(x.kind, x.missing) for x in other.fields]


def apply_profiles(
    table: TableSource, old: Sequence[ColumnProfile], new: Sequence[ColumnProfile]
) -> TableSource:
    """With what new profiles have found: how dates are written, and the task of a changed kind."""
    fields = tuple(
        each if table.frozen else replace(each, date_format=found.date_format)
        for each, found in zip(table.fields, new, strict=True)
    )
    table = replace(table, fields=fields)
    rekinded = (x.role == TARGET and x.kind != y.kind for x, y in zip(fields, old, strict=False))
    return with_inferred_task(table, new) if any(rekinded) else table


def reapply_edits(first: TableSource, edited: TableSource, reread: TableSource) -> TableSource:
    """The changes from `first` to `edited`, made again on another reading of the same file."""
    reread = replace(
        reread, test_fraction=edited.test_fraction, seed=edited.seed, split=edited.split
    )
    if [each.name for each in first.fields] != [each.name for each in reread.fields]:
        return reread
    fields = tuple(
        replace(new, **_differences(old, chosen, "kind", "role", "missing"))
        for old, chosen, new in zip(first.fields, edited.fields, reread.fields, strict=True)
    )
    return replace(reread, fields=fields, **_differences(first, edited, "task"))


def _differences(old: object, new: object, *names: str) -> dict[str, Any]:
    return {name: getattr(new, name) for name in names if getattr(new, name) != getattr(old, name)}


def _set_role(table: TableSource, places: ColumnIndices, role: str) -> TableSource:
    """Text can be used only as a category."""

    def cast(field: TableField) -> TableField:
        kind = CATEGORY if field.kind == TEXT and role in (INPUT, TARGET) else field.kind
        return replace(field, role=role, kind=kind)

    return _update_fields(table, places, cast)


def _update_fields(
    table: TableSource, places: ColumnIndices, change: Callable[[TableField], TableField]
) -> TableSource:
    chosen = set(places)
    fields = (change(each) if at in chosen else each for at, each in enumerate(table.fields))
    return replace(table, fields=tuple(fields), frozen=False)
