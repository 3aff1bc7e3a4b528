"""Atomic file writes: a failure, a crash or another writer leaves the old files whole.

Each file is written as a temporary file in the same folder, and then renamed. A writer holds its
temporary file open and locked, and a lock ends with its process. So one that is not locked was left
behind by a killed process, and is removed.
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

_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{16}\.part")
_UNLOCKED_SECONDS = 60
"""Where there are no locks, a temporary file is left alone for this long after its last write."""
_SWEEP_FRACTION = 0.02
_next_sweeps: dict[Path, float] = {}


class FileChangedError(Exception):
    """Another writer has changed the file since its stamp was taken."""


def file_stamp(path: Path) -> str:
    """A text that changes when the file does: its time and size. Empty if there is no file."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_mtime_ns} {status.st_size}"
    return ""


def same_file(first: Path, second: Path | None) -> bool:
    """Whether two paths lead to one file, through any link and however each is spelt."""
    with suppress(OSError):
        return second is not None and first.samefile(second)
    return False


def temporary_path_in(folder: Path) -> Path:
    """A new path for a temporary file, which is cleaned up if a killed process leaves it behind."""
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
        pending = []
        for path, write in writers.items():
            target = _resolve_target(path)
            file, temporary = stack.enter_context(_temporary_beside(target, path))
            pending.append((file, temporary, target))
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        for path, stamp in (stamps or {}).items():
            stack.enter_context(_locked_folder(_resolve_target(path).parent))
            if file_stamp(path) not in ("", stamp):
                raise FileChangedError(path)
        for file, temporary, target in pending:
            if sys.platform == "win32":  # It renames no file that is open.
                file.close()
            temporary.replace(target)
        return {path: file_stamp(path) for path in writers}


def write_file(path: Path, write: Writer) -> None:
    """Replace one file. A pipe or a device has nothing to keep whole, and is written directly."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            write(stream)
    else:
        write_files({path: write})


def check_writable(path: Path) -> None:
    """Raise the `OSError` that `write_files` would begin with, if any. The file is left alone."""
    with _temporary_beside(_resolve_target(path), path):
        pass


def _resolve_target(path: Path) -> Path:
    """The real file that `path` leads to. Raises if it cannot be replaced."""
    # A rename would not stop at a link, a device or a read-only file, so each is checked first.
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EEXIST, f"{path.name or path} is a folder or a device, not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, f"{path.name} is read-only", str(path))
    return target


@contextmanager
def _temporary_beside(target: Path, given: Path) -> Iterator[tuple[BinaryIO, Path]]:
    """Open a locked temporary file, which is removed at the end unless it has been renamed."""
    _remove_stale_temporaries(target.parent)
    while True:
        temporary = temporary_path_in(target.parent)
        try:
            file = temporary.open("xb")
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(given)) from None
        try:
            with file:
                _lock(file.fileno())
                # Until it was locked, another process could remove it as stale.
                if temporary.exists():
                    yield file, temporary
                    return
        finally:
            temporary.unlink(missing_ok=True)


def _remove_stale_temporaries(folder: Path) -> None:
    # Listing a huge folder for each of the files that are written to it would take quadratic time.
    if (started := time.process_time()) < _next_sweeps.get(folder, 0):
        return
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 - It makes no Path for each entry.
    if len(names) > 1000:
        _next_sweeps[folder] = started + (time.process_time() - started) / _SWEEP_FRACTION
    for temporary in [folder / name for name in names if _TEMPORARY_NAME.fullmatch(name)]:
        with suppress(OSError):
            if sys.platform == "win32":  # It also refuses to remove a file that is open.
                if temporary.stat().st_mtime < time.time() - _UNLOCKED_SECONDS:
                    temporary.unlink()
            elif temporary.is_file():
                with temporary.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    temporary.unlink()


@contextmanager
def _locked_folder(folder: Path) -> Iterator[None]:
    """Lock a folder, so that two processes cannot both find a file unchanged and replace it."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            _lock(descriptor)
        yield


def _lock(descriptor: int) -> None:
    """Lock a file until it is closed. A file system without locks is no reason not to write."""
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
