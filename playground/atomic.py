"""Replacing files so that a failure, or a crash, leaves the old ones whole."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

Writer = Callable[[BinaryIO], object]


def write_files(writers: Mapping[Path, Writer]) -> None:
    """Write each file beside its place, and move them in only when all are safely on disk."""
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            target = _replaceable(path)
            draft = drafts[target] = _draft_for(target)
            with draft.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                write(file)
                file.flush()
                os.fsync(file.fileno())
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def probe(path: Path) -> None:
    """Raise the `OSError` that writing `path` would begin with, if any. Nothing is changed."""
    _draft_for(_replaceable(path)).unlink()


def _replaceable(path: Path) -> Path:
    """The file that `path` stands for. A rename would not stop at a link or a read-only file."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EEXIST, f"{path.name or path} is a folder or a device, not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, f"{path.name} is read-only")
    return target


def _draft_for(target: Path) -> Path:
    # Not tempfile, whose files only their owner can read.
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    draft.touch(exist_ok=False)
    return draft
