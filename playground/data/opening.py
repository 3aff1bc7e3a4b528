"""Open a file or a folder as a data source."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from playground.data import cache
from playground.data.arrays import ArraySource
from playground.data.builtin import standard_sets
from playground.data.images import ImageSource
from playground.data.masks import MaskSource, has_masks
from playground.data.readers import files
from playground.data.readers.cells import name_key
from playground.data.readers.columns import Column
from playground.data.readers.delimited import looks_delimited, read_delimited
from playground.data.readers.fields import TableField
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.formats import TABLE_SUFFIXES, reader_for
from playground.data.readers.grid import ReadOptions
from playground.data.readers.image_files import is_image
from playground.data.source import Source
from playground.data.split_source import NO_OUTPUT_PREFIX
from playground.data.tables import alignment, storage, text_folders
from playground.data.tables.inference import infer_table, read_sheet
from playground.data.tables.profile import ColumnProfile, profile_column
from playground.data.tables.source import TableSource
from playground.data.text import TextSource
from playground.errors import UserError

TABLE, TEXT, IMAGES = FORMS = ("table", "text", "images")

_SHOWN_ROWS = 12


@dataclass(frozen=True)
class OpenDataRequest:
    """The path to open, and the user's choices about how to read it."""

    path: Path
    options: ReadOptions = ReadOptions()  # noqa: RUF009
    targets: tuple[str, ...] = ()
    form: str | None = None
    """How to read a text file: one of `FORMS`, or None to detect that from its content."""
    missing: tuple[str, ...] | None = None
    """Extra values that mean missing. They replace the codes that would be detected."""
    like: Source | None = None
    """The data of a network that will go on training. Data of the same kind is read to match it."""
    lenient: bool = False
    """Whether to ignore `like`, and not fail, if the new data cannot fully match it."""


@dataclass(frozen=True)
class DataPreview:
    """A source that may still need `fit`, and for a table, a summary of its contents."""

    source: Source
    profiles: tuple[ColumnProfile, ...] = ()
    rows: int = 0
    head: tuple[tuple[str, ...], ...] = ()
    """The cells of the first rows."""
    sheets: tuple[str, ...] = ()
    """The names of all sheets, if the file is a workbook."""


def open_data(request: OpenDataRequest, progress: Progress = ignore_progress) -> DataPreview:
    """Detect what kind of data a path holds, and read it."""
    if request.like and request.lenient:
        with suppress(UserError):
            result = _open(request, progress)
            if not any(note.startswith(NO_OUTPUT_PREFIX) for note in result.source.remarks()):
                return result
        request = replace(request, like=None)
    return _open(request, progress)


def _open(request: OpenDataRequest, progress: Progress) -> DataPreview:
    path, like = request.path, request.like
    with files.report_read_errors(path):
        kind = _source_type(request)
    if kind is TableSource:
        return _open_table(request, progress)
    if request.targets or request.missing is not None:
        raise UserError(f"{path.name} is not read as a table, so it has no columns to choose.")
    if issubclass(kind, ImageSource):
        if isinstance(like, ImageSource) and type(like) is kind:
            return DataPreview(like.read_from(path.resolve(), progress))
        return DataPreview(kind(path=str(path.resolve())))
    if kind is ArraySource:
        arrays = ArraySource.read(path)
        return DataPreview(arrays.aligned_with(like) if isinstance(like, ArraySource) else arrays)
    text = TextSource.read(path, request.options.encoding)
    return DataPreview(text.aligned_with(like) if isinstance(like, TextSource) else text)


def _source_type(request: OpenDataRequest) -> type[Source]:
    path, options = request.path, request.options
    path.stat()
    if is_image(path.name) and path.is_file():
        raise UserError("It is one image. To train, give a folder with a folder for each class.")
    if not (path.is_file() or path.is_dir()):
        raise UserError("It is not a file or a folder.")
    if standard_sets.locate(path):
        return ImageSource
    if _is_text_folder(path):
        return TableSource
    if path.is_dir() or _is_zip_of_images(path):
        return MaskSource if has_masks(path) else ImageSource
    if path.suffix.lower() == ".npz":
        return ArraySource
    if request.form:
        return TextSource if request.form == TEXT else TableSource
    if request.targets or options.separator or options.decimal or options.header is not None:
        return TableSource
    if any(suffix.lower() in TABLE_SUFFIXES for suffix in path.suffixes[-2:]):
        return TableSource
    with files.decompress(path) as plain:
        is_table = reader_for(plain, options.encoding) is not read_delimited
        is_table = is_table or plain.suffix.lower() in TABLE_SUFFIXES
        return TableSource if is_table or looks_delimited(plain, options.encoding) else TextSource


def _is_text_folder(path: Path) -> bool:
    return (path.is_dir() or path.suffix.lower() == ".zip") and text_folders.has_texts(path)


def _is_zip_of_images(path: Path) -> bool:
    if path.suffix.lower() != ".zip":
        return False
    with files.open_zip(path) as (_, names):
        return 2 * sum(map(is_image, names)) > len(names)


def _open_table(request: OpenDataRequest, progress: Progress) -> DataPreview:
    path, known = request.path, request.like if isinstance(request.like, TableSource) else None
    title = files.display_name(path.name or path.resolve().name)
    blank = TableSource(title=title, path=str(path.resolve()))
    if _is_text_folder(path):
        if request.targets or request.missing is not None:
            raise UserError(f"{title} is a folder of texts, so it has no columns to choose.")
        sheet = text_folders.read_text_folder(path, request.options.encoding, progress)
        infer = partial(text_folders.describe_text_folder, blank, sheet)
    else:
        sheet = read_sheet(path, request.options, progress, known)
        images = None if request.form is None else request.form == IMAGES
        infer = partial(infer_table, blank, sheet, request.targets, request.missing, images)
    if known is None:
        with ThreadPoolExecutor(1) as pool:  # Storing and hashing take almost as long as inference.
            stored, (table, profiles) = pool.submit(blank.with_columns, sheet.columns), infer()
        table = replace(table, cache_key=stored.result().cache_key, digest=stored.result().digest)
        return DataPreview(
            table, profiles, len(sheet.columns[0]), _head(sheet.columns), sheet.sheets
        )
    table = infer()[0]
    if not (alignment.is_related(known, sheet.columns) and _is_same_task(request, known, table)):
        return _open_table(replace(request, like=None), progress)
    if request.missing is not None:
        fields = tuple(replace(field, missing=request.missing) for field in known.fields)
        known = replace(known, fields=fields)
    known = replace(known, subset_column=table.subset_column)
    table, columns = alignment.align_table(known, table, sheet.columns)
    table = replace(table, notes=(*sheet.remarks, *table.notes)).with_columns(columns)
    return replace(preview_table(table), sheets=sheet.sheets)


def _is_same_task(request: OpenDataRequest, known: TableSource, fresh: TableSource) -> bool:
    """Return whether the request keeps the targets and the input form of `known`."""
    ours, theirs = ({name_key(field.name) for field in table.targets} for table in (known, fresh))
    same_form = request.form is None or bool(known.image_shape) == bool(fresh.image_shape)
    return same_form and (not request.targets or ours == theirs)


def preview_table(table: TableSource, progress: Progress = ignore_progress) -> DataPreview:
    """Profile a cached table under its current fields, restoring omitted columns if possible."""
    columns = table.columns()
    if table.cache_key != table.digest:
        table = _restore_columns(table, columns, progress)
        columns = table.columns()
    if table.cache_key != table.digest:  # Do not count the cells of omitted rows as missing.
        kept = np.any([column.filled for column in columns], axis=0)
        columns = [column.take(kept) for column in columns]
    profiles = tuple(map(_profile_field, table.fields, columns))
    return DataPreview(table, profiles, len(columns[0]), _head(columns))


def _profile_field(field: TableField, column: Column) -> ColumnProfile:
    if column.is_stored:
        return profile_column(column.with_missing(field.missing), field.kind)
    profile = ColumnProfile(field.name, field.kind, 0, 0, date_format=field.date_format)
    return replace(profile, unused_reason="The project does not hold it.")


def _restore_columns(table: TableSource, old: Sequence[Column], progress: Progress) -> TableSource:
    """Restore the columns that the project omitted, if the file still has the same samples."""
    if cache.exists(table.digest):
        return replace(table, cache_key=table.digest)
    path, reason = Path(table.path), "cannot be found"
    if path.is_file():
        reason = "has changed"
        with suppress(UserError):
            # Only a table that was aligned with another took its decimal mark from it.
            like = table if table.frozen else TableSource(options=table.options)
            fresh = read_sheet(path, replace(table.options, decimal=None), progress, like).columns
            if table.frozen:
                fresh = tuple(alignment.align_table(table, table, fresh)[1])
            if [column.name for column in fresh] == [column.name for column in old]:
                uses = [table.used_fields()]
                if storage.encode_trimmed(old, uses) == storage.encode_trimmed(fresh, uses):
                    return table.with_columns(fresh)
    note = (
        f"The project holds only the columns and rows in use, and {table.title} {reason}. To use "
        "the others, open it with Data > Open Data."
    )
    return table if note in table.notes else replace(table, notes=(note, *table.notes))


def _head(columns: Sequence[Column]) -> tuple[tuple[str, ...], ...]:
    rows = range(min(_SHOWN_ROWS, len(columns[0])))
    return tuple(tuple(column.text(row)[:80] for column in columns) for row in rows)
