"""The user's edits to a table's columns, as pure functions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from playground.data.readers.fields import CATEGORY, INPUT, NUMBER, TARGET, TEXT, UNUSED
from playground.data.split_source import FORECAST, REGRESSION
from playground.data.tables.inference import infer_task
from playground.data.tables.profile import ColumnProfile
from playground.data.tables.source import TableSource

ColumnIndices = Collection[int]
Profiles = Sequence[ColumnProfile]


def with_target(table: TableSource, profiles: Profiles, indices: ColumnIndices) -> TableSource:
    """Make these columns the only targets."""
    former = {i for i, field in enumerate(table.fields) if field.role == TARGET}
    # Targets that were predicted together tend to leak each other, so they do not become inputs.
    freed = {i for i in former if len(former) == 1 and not profiles[i].unused_reason}
    table = _update_fields(table, former, role=UNUSED)
    table = _set_role(_set_role(table, freed, INPUT), indices, TARGET)
    if table.has_texts:  # The former target cannot be an input beside them.
        table = with_texts(table, [])
    return with_inferred_task(table, profiles)


def with_role(
    table: TableSource, profiles: Profiles, indices: ColumnIndices, role: str
) -> TableSource:
    """Set the role of columns. A numeric target joins a regression; any other replaces the old."""
    numbers = all(table.fields[i].kind == NUMBER for i in indices)
    if role == TARGET and not (numbers and table.task == REGRESSION):
        return with_target(table, profiles, indices)
    if role == INPUT and indices and all(profiles[i].is_free_text for i in indices):
        return with_texts(table, indices)
    changed = _set_role(table, indices, role)
    if role == INPUT:  # A network reads texts or other columns, and the latest choice wins.
        texts = [i for i, f in enumerate(changed.fields) if (f.kind, f.role) == (TEXT, INPUT)]
        changed = _update_fields(changed, texts, role=UNUSED)
    same = changed.targets == table.targets
    return changed if same else with_inferred_task(changed, profiles)


def with_texts(table: TableSource, indices: ColumnIndices) -> TableSource:
    """Make these columns texts to learn from, in place of all inputs that are not texts."""
    others = [i for i, f in enumerate(table.fields) if f.role == INPUT and f.kind != TEXT]
    return _update_fields(
        _update_fields(table, others, role=UNUSED), indices, kind=TEXT, role=INPUT
    )


def with_kind(table: TableSource, indices: ColumnIndices, kind: str) -> TableSource:
    """Set the kind of columns. Text becomes unused, unless it is all of the inputs."""
    if kind == TEXT and [table.fields[i] for i in sorted(indices)] == table.inputs:
        return with_texts(table, indices)
    table = _update_fields(table, indices, kind=kind)
    return _update_fields(table, indices, role=UNUSED) if kind == TEXT else table


def with_missing(table: TableSource, indices: ColumnIndices, text: str) -> TableSource:
    """Set the values that mean missing. Semicolons separate them, as a comma may be decimal."""
    values = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(";")))))
    return _update_fields(table, indices, missing=values)


def with_inferred_task(table: TableSource, profiles: Profiles) -> TableSource:
    """Set the task that the table's targets suggest."""
    pairs = zip(table.fields, profiles, strict=True)
    targets = [replace(p, kind=f.kind) for f, p in pairs if f.role == TARGET]
    if not targets or (table.task == FORECAST and [x.kind for x in targets] == [NUMBER]):
        return table
    return replace(table, task=infer_task(targets))


def have_same_profiles(one: TableSource, other: TableSource) -> bool:
    """Return whether two versions of a table have the same column profiles."""
    return [(f.kind, f.missing) for f in one.fields] == [(f.kind, f.missing) for f in other.fields]


def apply_profiles(table: TableSource, old: Profiles, new: Profiles) -> TableSource:
    """Take date formats from `new` profiles, and infer the task if a target's kind has changed."""
    fields = tuple(
        field if table.frozen else replace(field, date_format=profile.date_format)
        for field, profile in zip(table.fields, new, strict=True)
    )
    table = replace(table, fields=fields)
    kind_changed = (
        f.role == TARGET and f.kind != p.kind for f, p in zip(fields, old, strict=False)
    )
    return with_inferred_task(table, new) if any(kind_changed) else table


def reapply_edits(first: TableSource, edited: TableSource, reread: TableSource) -> TableSource:
    """Apply the changes from `first` to `edited` to another reading of the same file."""
    settings: dict[str, Any] = {k: value for k, value in edited.values().items() if k != "task"}
    reread = replace(reread, **settings)
    if [field.name for field in first.fields] != [field.name for field in reread.fields]:
        return reread
    fields = tuple(
        replace(new, **_differences(old, chosen, "kind", "role", "missing"))
        for old, chosen, new in zip(first.fields, edited.fields, reread.fields, strict=True)
    )
    return replace(reread, fields=fields, **_differences(first, edited, "task"))


def _differences(old: object, new: object, *names: str) -> dict[str, Any]:
    return {name: getattr(new, name) for name in names if getattr(new, name) != getattr(old, name)}


def _set_role(table: TableSource, indices: ColumnIndices, role: str) -> TableSource:
    """Set the role of columns. Text that becomes an input or a target becomes a category."""
    if role in (INPUT, TARGET):
        texts = [i for i in indices if table.fields[i].kind == TEXT]
        table = _update_fields(table, texts, kind=CATEGORY)
    return _update_fields(table, indices, role=role)


def _update_fields(table: TableSource, indices: ColumnIndices, **changes: Any) -> TableSource:
    chosen = set(indices)
    fields = (replace(f, **changes) if i in chosen else f for i, f in enumerate(table.fields))
    return replace(table, fields=tuple(fields), frozen=False)
