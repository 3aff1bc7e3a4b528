"""Replacing files so that a failure, a crash or another writer leaves the old ones whole.

Each is written as a draft beside its place, and then renamed. A writer holds its draft open and
locked, and a lock ends with its process, so a draft that nobody holds is what a kill left behind.
"""

import errno
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

Writer = Callable[[BinaryIO], object]

_DRAFT = re.compile(r"\.[0-9a-f]{16}\.part")
_UNLOCKED_SECONDS = 60
"""Where there are no locks, a draft is left alone for so long after it was last written to."""
_SWEEP_FRACTION = 0.02
_next_sweeps: dict[Path, float] = {}


class FileChangedError(Exception):
    """Something else has written to the file."""


def stamp_of(path: Path) -> str:
    """Changes when a file does. Empty if there is none."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_mtime_ns} {status.st_size}"
    return ""


def same_file(first: Path, second: Path | None) -> bool:
    """Through any link, and however each is spelt."""
    with suppress(OSError):
        return second is not None and first.samefile(second)
    return False


def draft_in(folder: Path) -> Path:
    """A new name, of the kind that is removed if a kill leaves the file behind."""
    # Not tempfile, whose files only their owner can read.
    return folder / f".{os.urandom(8).hex()}.part"


def write_files(
    writers: Mapping[Path, Writer], stamps: Mapping[Path, str] | None = None
) -> dict[Path, str]:
    """Write each file beside its place, and move them in only when all are safely on disk.

    Raises `FileChangedError`, and moves none, if a file in `stamps` exists with another stamp.
    Returns the new files' stamps.
    """
    with ExitStack() as stack:
        drafts = []
        for path, write in writers.items():
            target = _target_of(path)
            file, draft = stack.enter_context(_draft_beside(target, path))
            drafts.append((file, draft, target))
            if target.exists():
                draft.chmod(target.stat().st_mode)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        for path, stamp in (stamps or {}).items():
            stack.enter_context(_locked_folder(_target_of(path).parent))
            if stamp_of(path) not in ("", stamp):
                raise FileChangedError(path)
        for file, draft, target in drafts:
            if sys.platform == "win32":  # It renames no file that is open.
                file.close()
            draft.replace(target)
        return {path: stamp_of(path) for path in writers}


def write_file(path: Path, write: Writer) -> None:
    """Replace one file. A pipe or a device has nothing to keep whole, and is written directly."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            write(stream)
    else:
        write_files({path: write})


def probe(path: Path) -> None:
    """Raise the `OSError` that `write_files` would begin with, if any. The file is left alone."""
    with _draft_beside(_target_of(path), path):
        pass


def _target_of(path: Path) -> Path:
    """The file that `path` stands for."""
    # A rename would not stop at a link, a device or a read-only file, so each is seen to first.
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EEXIST, f"{path.name or path} is a folder or a device, not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, f"{path.name} is read-only", str(path))
    return target


@contextmanager
def _draft_beside(target: Path, given: Path) -> Iterator[tuple[BinaryIO, Path]]:
    """A new file, which is removed at the end unless it has been renamed."""
    _remove_dead_drafts(target.parent)
    while True:
        draft = draft_in(target.parent)
        try:
            file = draft.open("xb")
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(given)) from None
        try:
            with file:
                _lock(file.fileno())
                if draft.exists():  # Until it was locked, another process could take it for dead.
                    yield file, draft
                    return
        finally:
            draft.unlink(missing_ok=True)


def _remove_dead_drafts(folder: Path) -> None:
    # Listing a huge folder for each of the files that are written to it would take quadratic time.
    if (started := time.process_time()) < _next_sweeps.get(folder, 0):
        return
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 - It makes no Path for each entry.
    if len(names) > 1000:
        _next_sweeps[folder] = started + (time.process_time() - started) / _SWEEP_FRACTION
    for draft in [folder / name for name in names if _DRAFT.fullmatch(name)]:
        with suppress(OSError):
            if sys.platform == "win32":  # It also refuses to remove a file that is open.
                if draft.stat().st_mtime < time.time() - _UNLOCKED_SECONDS:
                    draft.unlink()
            elif draft.is_file():
                with draft.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    draft.unlink()


@contextmanager
def _locked_folder(folder: Path) -> Iterator[None]:
    """So that two processes cannot both find a file unchanged, and then both replace it."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            _lock(descriptor)
        yield


def _lock(descriptor: int) -> None:
    """Until it is closed. Some file systems have no locks, which is no reason not to write."""
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
