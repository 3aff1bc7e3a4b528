"""Replacing files so that a failure, or a crash, leaves the old ones whole."""

import errno
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

Writer = Callable[[BinaryIO], object]


def write_files(writers: Mapping[Path, Writer]) -> None:
    """Write each file beside its place, and move them in only when all are safely on disk."""
    drafts: list[tuple[Path, Path]] = []
    try:
        for path, write in writers.items():
            draft, target = _start_draft(path)
            drafts.append((draft, target))
            with draft.open("wb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                write(file)
                file.flush()
                os.fsync(file.fileno())
        for draft, target in drafts:
            draft.replace(target)
    finally:
        for draft, _ in drafts:
            draft.unlink(missing_ok=True)


def write_file(path: Path, write: Writer) -> None:
    """Replace one file. A pipe or a device has nothing to keep whole, and is written directly."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            write(stream)
    else:
        write_files({path: write})


def probe(path: Path) -> None:
    """Raise the `OSError` that `write_files` would begin with, if any. Nothing is changed."""
    draft, _ = _start_draft(path)
    draft.unlink()


def _start_draft(path: Path) -> tuple[Path, Path]:
    """A new empty file, and beside it the file that `path` stands for."""
    # A rename would not stop at a link, a device or a read-only file, so each is seen to first.
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EEXIST, f"{path.name or path} is a folder or a device, not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, f"{path.name} is read-only", str(path))
    # Not tempfile, whose files only their owner can read.
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    return draft, target
