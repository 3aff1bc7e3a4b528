"""What a command may write over, which is decided before its work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from engine.utils.files import same_file
from playground.data.readers.image_files import IMAGE_SUFFIXES, walk_files
from playground.errors import UserError

_DATA_SUFFIXES = (*IMAGE_SUFFIXES, "-ubyte", ".gz", ".bin")
"""The endings of the files that are read from a folder: images, and the standard sets' files."""


def _files_read(path: Path) -> Iterable[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 - It never raises.
        return [path]
    return (file for file in walk_files(path) if file.name.lower().endswith(_DATA_SUFFIXES))


def check_output(path: Path, inputs: Iterable[Path | None], *, replaceable: bool) -> None:
    """Raise if the output is one of the inputs, or if it exists and is not `replaceable`."""
    if not os.path.isfile(path):  # noqa: PTH113 - It never raises.
        return
    if any(same_file(path, file) for read in inputs if read for file in _files_read(read)):
        raise UserError(
            f"That would replace {path}, which this command reads. Choose another file."
        )
    if not replaceable:
        raise UserError(
            f"{path} already exists. Choose another file, or add --force to replace it."
        )
