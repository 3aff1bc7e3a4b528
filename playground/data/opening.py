"""From whatever a user drops or names to a source of data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from playground.data import files, holdings, image_files, standard
from playground.data.arrays import ArrayFile
from playground.data.images import Images
from playground.data.source import Progress, Source, quietly
from playground.data.tables import reading, storage
from playground.data.tables.columns import Column
from playground.data.tables.profile import Profile, profile
from playground.data.tables.reading import Options, Sheet
from playground.data.tables.source import Table
from playground.data.text import Text
from playground.errors import UserError

TABLE, TEXT = FORMS = ("table", "text")

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".data", ".dat", *reading.WORKBOOKS)
_SHOWN_ROWS = 12
_LEFT_OUT = "The project does not hold it."


@dataclass(frozen=True)
class Request:
    path: Path
    options: Options = Options()  # noqa: RUF009
    targets: tuple[str, ...] = ()
    form: str | None = None
    """For a text file: one of `FORMS`, or None to tell from its content."""


@dataclass(frozen=True)
class Preview:
    """A source that may yet need `fitted`; and for a table, what there is to show of it."""

    source: Source
    profiles: tuple[Profile, ...] = ()
    rows: int = 0
    head: tuple[tuple[str, ...], ...] = ()
    """The first rows' cells."""
    sheets: tuple[str, ...] = ()


def preview(request: Request, progress: Progress = quietly, *, hold: bool = True) -> Preview:
    """Without `hold`, a table is only looked at, and its source cannot be fitted."""
    path, suffix = request.path, request.path.suffix.lower()
    with files.reading(path):
        path.stat()
        if suffix in image_files.SUFFIXES and path.is_file():
            raise UserError(
                "It is one image. To train, give a folder that has a folder for each class."
            )
        if not (path.is_file() or path.is_dir()):
            raise UserError("It is not a file or a folder.")
    if path.is_dir() or standard.locate(path):
        source: Source = Images(path=str(path.resolve()))
    elif suffix == ".npz":
        source = ArrayFile.read(path)
    elif _is_table(request):
        return _of_table(request, reading.read(path, request.options, progress), hold)
    else:
        source = Text.read(path, request.options.encoding)
    if request.targets:
        raise UserError(
            f"{path.name} is not read as a table, so it has no column to be the target."
        )
    return Preview(source)


def _is_table(request: Request) -> bool:
    if request.form:
        return request.form == TABLE
    options = request.options
    asked = request.targets or options.separator or options.decimal or options.header is not None
    known = asked or request.path.suffix.lower() in TABLE_SUFFIXES
    return bool(known) or reading.looks_like_table(request.path, options.encoding)


def _of_table(request: Request, sheet: Sheet, hold: bool) -> Preview:
    profiles = tuple(map(profile, sheet.columns))
    names = [each.name for each in profiles]
    targets = [part for given in request.targets for part in _listed(given, names)]
    table = Table.of(image_files.shown(request.path, request.path.parent), sheet, profiles, targets)
    table = replace(table, path=str(request.path.resolve()))
    table = table.holding_of(sheet.columns) if hold else table
    return Preview(table, profiles, sheet.rows, _head(sheet.columns), sheet.sheets)


def _listed(given: str, names: Sequence[str]) -> list[str]:
    return [given] if given in names else [part.strip() for part in given.split(",")]


def review(table: Table, progress: Progress = quietly) -> Preview:
    """A table that is held already, as its fields now take it, with every column to be had."""
    columns = table.columns()
    if table.holding != table.digest:
        table = _completed(table, columns, progress)
        columns = table.columns()
    if table.holding != table.digest:  # The rows that were left out have no missing cells to count.
        held = np.any([each.filled for each in columns], axis=0)
        columns = [each.rows(held) for each in columns]
    profiles = tuple(
        profile(column.without(field.missing), field.kind)
        if column.stored
        else Profile(field.name, field.kind, 0, 0, unfit=_LEFT_OUT, date_format=field.date_format)
        for column, field in zip(columns, table.fields, strict=True)
    )
    return Preview(table, profiles, len(columns[0]), _head(columns))


def _completed(table: Table, held: Sequence[Column], progress: Progress) -> Table:
    """With all that its project left out, if its file still has the same samples."""
    if holdings.exists(table.digest):
        return replace(table, holding=table.digest)
    path, why = Path(table.path), "cannot be found"
    if path.is_file():
        why = "has changed"
        with suppress(UserError):
            fresh = reading.read(path, table.options, progress).columns
            if [each.name for each in fresh] == [each.name for each in held]:
                old, new = (storage.trimmed(each, [table.fields]) for each in (held, fresh))
                if storage.encode(old) == storage.encode(new):
                    return table.holding_of(fresh)
    note = (
        f"The project holds only the columns and rows in use, and {table.title} {why}. To use "
        "the others, open it with Data > Open Data."
    )
    return table if note in table.notes else replace(table, notes=(note, *table.notes))


def _head(columns: Sequence[Column]) -> tuple[tuple[str, ...], ...]:
    rows = range(min(_SHOWN_ROWS, len(columns[0])))
    return tuple(tuple(each.text(row)[:80] for each in columns) for row in rows)
