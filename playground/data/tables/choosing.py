"""The choices that a user makes about a table's columns, and what follows from each."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from playground.data.readers.fields import CATEGORY, INPUT, NUMBER, TARGET, TEXT, UNUSED, Field
from playground.data.samples import REGRESSION
from playground.data.tables.guessing import task_for
from playground.data.tables.profile import Profile
from playground.data.tables.source import Table

Places = Collection[int]


def with_target(table: Table, profiles: Sequence[Profile], places: Places) -> Table:
    """These columns alone are predicted."""
    former = {at for at, each in enumerate(table.fields) if each.role == TARGET}
    # Targets that were predicted together tend to give each other away.
    freed = {at for at in former if len(former) == 1 and not profiles[at].unfit}
    table = _changed(table, former, lambda each: replace(each, role=UNUSED))
    table = _playing(_playing(table, freed, INPUT), places, TARGET)
    return with_likely_task(table, profiles)


def with_role(table: Table, profiles: Sequence[Profile], places: Places, role: str) -> Table:
    """A number joins the targets of a regression. Any other new target replaces the old."""
    numbers = all(table.fields[at].kind == NUMBER for at in places)
    if role == TARGET and not (numbers and table.task == REGRESSION):
        return with_target(table, profiles, places)
    changed = _playing(table, places, role)
    same = changed.playing(TARGET) == table.playing(TARGET)
    return changed if same else with_likely_task(changed, profiles)


def with_kind(table: Table, places: Places, kind: str) -> Table:
    return _changed(
        table, places, lambda x: replace(x, kind=kind, role=UNUSED if kind == TEXT else x.role)
    )


def with_missing(table: Table, places: Places, text: str) -> Table:
    """Values are separated by semicolons, since a comma may be a decimal mark."""
    values = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(";")))))
    return _changed(table, places, lambda each: replace(each, missing=values))


def with_likely_task(table: Table, profiles: Sequence[Profile]) -> Table:
    pairs = zip(table.fields, profiles, strict=True)
    targets = [replace(found, kind=each.kind) for each, found in pairs if each.role == TARGET]
    return replace(table, task=task_for(targets)) if targets else table


def read_alike(one: Table, other: Table) -> bool:
    """Whether the profiles of one hold for the other."""
    return [(x.kind, x.missing) for x in one.fields] == [(x.kind, x.missing) for x in other.fields]


def following(table: Table, old: Sequence[Profile], new: Sequence[Profile]) -> Table:
    """With what new profiles have found: how dates are written, and the task of a changed kind."""
    fields = tuple(
        each if table.frozen else replace(each, date_format=found.date_format)
        for each, found in zip(table.fields, new, strict=True)
    )
    table = replace(table, fields=fields)
    rekinded = (x.role == TARGET and x.kind != y.kind for x, y in zip(fields, old, strict=False))
    return with_likely_task(table, new) if any(rekinded) else table


def carried_over(first: Table, edited: Table, reread: Table) -> Table:
    """The changes from `first` to `edited`, made again on another reading of the same file."""
    reread = replace(reread, test_share=edited.test_share, seed=edited.seed, split=edited.split)
    if [each.name for each in first.fields] != [each.name for each in reread.fields]:
        return reread
    fields = tuple(
        replace(new, **_differences(old, chosen, "kind", "role", "missing"))
        for old, chosen, new in zip(first.fields, edited.fields, reread.fields, strict=True)
    )
    return replace(reread, fields=fields, **_differences(first, edited, "task"))


def _differences(old: object, new: object, *names: str) -> dict[str, Any]:
    return {name: getattr(new, name) for name in names if getattr(new, name) != getattr(old, name)}


def _playing(table: Table, places: Places, role: str) -> Table:
    """Text can be used only as a category."""

    def cast(field: Field) -> Field:
        kind = CATEGORY if field.kind == TEXT and role in (INPUT, TARGET) else field.kind
        return replace(field, role=role, kind=kind)

    return _changed(table, places, cast)


def _changed(table: Table, places: Places, change: Callable[[Field], Field]) -> Table:
    chosen = set(places)
    fields = (change(each) if at in chosen else each for at, each in enumerate(table.fields))
    return replace(table, fields=tuple(fields), frozen=False)
