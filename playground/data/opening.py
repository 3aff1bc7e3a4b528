"""From whatever a user drops or names to a source of data."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from playground.data import holdings, standard
from playground.data.arrays import ArrayFile
from playground.data.images import Images
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column
from playground.data.readers.delimited import looks_delimited, read_delimited
from playground.data.readers.fields import TARGET
from playground.data.readers.files import (
    Progress,
    open_zip,
    quietly,
    reading,
    shown_name,
    unpacked,
)
from playground.data.readers.formats import TABLE_SUFFIXES, reader_for
from playground.data.readers.grid import Options
from playground.data.readers.pictures import is_image
from playground.data.samples import NO_PLACE
from playground.data.source import Source
from playground.data.tables import following, storage
from playground.data.tables.guessing import guess_table, read_sheet
from playground.data.tables.profile import Profile, profile
from playground.data.tables.source import Table
from playground.data.text import Text
from playground.errors import UserError

TABLE, TEXT, IMAGES = FORMS = ("table", "text", "images")

_SHOWN_ROWS = 12
_LEFT_OUT = "The project does not hold it."


@dataclass(frozen=True)
class Request:
    path: Path
    options: Options = Options()  # noqa: RUF009
    targets: tuple[str, ...] = ()
    form: str | None = None
    """For a text file: one of `FORMS`, or None to tell from its content."""
    missing: tuple[str, ...] | None = None
    """Further values that mean missing, in place of those that seem to."""
    like: Source | None = None
    """The data of a network that is to go on with this. Data of its kind is read as it was."""
    lenient: bool = False
    """Whether data that cannot be read wholly `like` that is read afresh."""


@dataclass(frozen=True)
class Preview:
    """A source that may yet need `fitted`; and for a table, what there is to show of it."""

    source: Source
    profiles: tuple[Profile, ...] = ()
    rows: int = 0
    head: tuple[tuple[str, ...], ...] = ()
    """The first rows' cells."""
    sheets: tuple[str, ...] = ()


def preview(request: Request, progress: Progress = quietly) -> Preview:
    if request.like and request.lenient:
        with suppress(UserError):
            found = _preview(request, progress)
            if not any(each.startswith(NO_PLACE) for each in found.source.remarks()):
                return found
        request = replace(request, like=None)
    return _preview(request, progress)


def _preview(request: Request, progress: Progress) -> Preview:
    path, like = request.path, request.like
    with reading(path):
        kind = _kind_of(request)
    if kind is Table:
        return _of_table(request, progress)
    if request.targets or request.missing is not None:
        raise UserError(f"{path.name} is not read as a table, so it has no columns to choose.")
    if kind is Images:
        if isinstance(like, Images):
            return Preview(like.found_in(path.resolve(), progress))
        return Preview(Images(path=str(path.resolve())))
    if kind is ArrayFile:
        arrays = ArrayFile.read(path)
        return Preview(arrays.like(like) if isinstance(like, ArrayFile) else arrays)
    text = Text.read(path, request.options.encoding)
    return Preview(text.like(like) if isinstance(like, Text) else text)


def _kind_of(request: Request) -> type[Source]:
    path, options = request.path, request.options
    path.stat()
    if is_image(path.name) and path.is_file():
        raise UserError(
            "It is one image. To train, give a folder that has a folder for each class."
        )
    if not (path.is_file() or path.is_dir()):
        raise UserError("It is not a file or a folder.")
    if path.is_dir() or standard.locate(path) or _is_zip_of_images(path):
        return Images
    if path.suffix.lower() == ".npz":
        return ArrayFile
    if request.form:
        return Text if request.form == TEXT else Table
    asked = request.targets or options.separator or options.decimal or options.header is not None
    if asked or any(each.lower() in TABLE_SUFFIXES for each in path.suffixes[-2:]):
        return Table
    with unpacked(path) as plain:
        known = reader_for(plain, options.encoding) is not read_delimited
        known = known or plain.suffix.lower() in TABLE_SUFFIXES
        return Table if known or looks_delimited(plain, options.encoding) else Text


def _is_zip_of_images(path: Path) -> bool:
    if path.suffix.lower() != ".zip":
        return False
    with open_zip(path) as (_, names):
        return 2 * sum(map(is_image, names)) > len(names)


def _of_table(request: Request, progress: Progress) -> Preview:
    path, known = request.path, request.like if isinstance(request.like, Table) else None
    sheet = read_sheet(path, request.options, progress, known)
    blank = Table(title=shown_name(path.name), path=str(path.resolve()))
    images = None if request.form is None else request.form == IMAGES
    guess = partial(guess_table, blank, sheet, request.targets, request.missing, images)
    if known is None:
        with ThreadPoolExecutor(1) as pool:  # Storing and hashing take nearly as long as guessing.
            held, (table, profiles) = pool.submit(blank.holding_of, sheet.columns), guess()
        table = replace(table, holding=held.result().holding, digest=held.result().digest)
        return Preview(table, profiles, sheet.rows, _head(sheet.columns), sheet.sheets)
    table = guess()[0]
    if not (following.is_related(known, sheet.columns) and _agrees(request, known, table)):
        return _of_table(replace(request, like=None), progress)
    if request.missing is not None:
        fields = tuple(replace(each, missing=request.missing) for each in known.fields)
        known = replace(known, fields=fields)
    table, columns = following.following(known, table, sheet.columns)
    table = replace(table, notes=(*sheet.remarks, *table.notes)).holding_of(columns)
    return replace(review(table), sheets=sheet.sheets)


def _agrees(request: Request, known: Table, fresh: Table) -> bool:
    """Whether nothing was asked for that makes it another task."""
    ours, theirs = ({name_key(x.name) for x in each.playing(TARGET)} for each in (known, fresh))
    same_form = request.form is None or bool(known.image_shape) == bool(fresh.image_shape)
    return same_form and (not request.targets or ours == theirs)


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
            # Only a table that followed another had its marks from that.
            like = table if table.frozen else Table(options=table.options)
            fresh = read_sheet(path, replace(table.options, decimal=None), progress, like).columns
            if table.frozen:
                fresh = tuple(following.following(table, table, fresh)[1])
            if [each.name for each in fresh] == [each.name for each in held]:
                old, new = (storage.trimmed(each, [table.used()]) for each in (held, fresh))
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
