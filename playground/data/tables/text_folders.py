"""Read a folder of texts for each class as a table, with a row for each file."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np

from playground.data.image_folders import FolderScan, scan_folders
from playground.data.readers.columns import Column
from playground.data.readers.fields import CATEGORY, INPUT, TARGET, TEXT, UNUSED, TableField
from playground.data.readers.files import Progress, check_size, decode, report_read_errors
from playground.data.readers.grid import ReadOptions
from playground.data.readers.image_files import (
    UnreadableImageError,
    describe_skipped_files,
    is_image,
    list_files,
)
from playground.data.readers.sheets import DataSheet
from playground.data.readers.texts import is_text_file
from playground.data.splitting import SUBSET_NAMES, TRAIN
from playground.data.tables.profile import ColumnProfile, profile_column
from playground.data.tables.source import TableSource
from playground.errors import UserError

_SUBSET = "subset"
_FIELDS = (
    TableField("text", TEXT, INPUT),
    TableField("label", CATEGORY, TARGET),
    TableField(_SUBSET, CATEGORY, UNUSED),
)
_MIN_FILES = 4


def has_texts(path: Path) -> bool:
    """Return whether a folder or a zip file mostly holds texts, in a folder for each class."""
    with list_files(path) as listing:
        names = listing.names
    texts = sum(map(is_text_file, names))
    # Images often come with a text each, such as a caption or their boxes.
    if texts < max(_MIN_FILES, len(names) / 2, 2 * sum(map(is_image, names))):
        return False
    return len({file.label for file in _scan(names).labels.values()}) > 1


def _scan(names: list[str]) -> FolderScan:
    scan = scan_folders([name for name in names if is_text_file(name)], is_text_file)
    scan.skipped.extend((name, "not a text") for name in names if not is_text_file(name))
    return scan


def read_text_folder(path: Path, encoding: str | None, progress: Progress) -> DataSheet:
    """Read each file's text and label, and its subset if there are train and test folders."""
    rows, size = [], 0
    with report_read_errors(path), list_files(path, is_text_file) as listing:
        files, skipped = _scan(listing.names)
        for done, (name, (label, subset)) in enumerate(files.items()):
            progress("Reading texts", done / len(files))
            try:
                content = listing.content(name)
            except UnreadableImageError as reason:
                skipped.append((name, str(reason)))
                continue
            check_size(size := size + len(content), "It has over")
            with report_read_errors(Path(name)), decode(io.BytesIO(content), encoding) as file:
                rows.append((file.read(), label, SUBSET_NAMES[subset]))
        if not rows:
            raise UserError("All of its texts are empty, or cannot be read.")
    columns = [
        Column.from_cells(field.name, cells, literal=() if field.kind == TEXT else set(cells))
        for field, cells in zip(_FIELDS, np.array(rows, object).T, strict=True)
    ]
    has_subsets = any(file.subset != TRAIN for file in files.values())
    remarks = describe_skipped_files(skipped)
    return DataSheet(tuple(columns[: 2 + has_subsets]), ReadOptions(encoding), remarks)


def describe_text_folder(
    blank: TableSource, sheet: DataSheet
) -> tuple[TableSource, tuple[ColumnProfile, ...]]:
    """Fill in `blank` from the result of `read_text_folder`, as `infer_table` does for a file."""
    fields = _FIELDS[: len(sheet.columns)]
    table = replace(blank, fields=fields, notes=sheet.remarks, options=sheet.options)
    profiles = tuple(map(profile_column, sheet.columns, (field.kind for field in fields)))
    return replace(table, subset_column=_SUBSET if fields[2:] else ""), profiles
