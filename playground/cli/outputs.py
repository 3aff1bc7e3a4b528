"""What a command may write over, which is decided before its work starts."""

import os
from collections.abc import Iterable
from pathlib import Path

from engine.utils.files import same_file
from playground.data.readers.image_files import IMAGE_SUFFIXES, walk_files
from playground.errors import UserError

_IN_A_FOLDER = (*IMAGE_SUFFIXES, "-ubyte", ".gz", ".bin")
"""How the names of images end, and those of the files of the standard sets."""


def _files_read(path: Path) -> Iterable[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 - It never raises.
        return [path]
    return (each for each in walk_files(path) if each.name.lower().endswith(_IN_A_FOLDER))


def check_output(path: Path, inputs: Iterable[Path | None], *, replaceable: bool) -> None:
    """Refuse to replace an input, whatever else holds; and any file that is not `replaceable`."""
    if not os.path.isfile(path):  # noqa: PTH113 - It never raises.
        return
    if any(same_file(path, file) for each in inputs if each for file in _files_read(each)):
        raise UserError(
            f"That would replace {path}, which this command reads. Choose another file."
        )
    if not replaceable:
        raise UserError(
            f"{path} already exists. Choose another file, or add --force to replace it."
        )
