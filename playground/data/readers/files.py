"""Open users' files, with errors that name the file and the cause."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, TextIO

from playground.errors import UserError

Progress = Callable[[str, float], object]
"""A callback that gets the name of the current activity, and the fraction that is done."""

MAX_FILE_BYTES = 2 * 10**9

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED = (*_DECOMPRESSORS, ".zip")
_SYSTEM_FILE = re.compile(r"\..*|__MACOSX|thumbs\.db|desktop\.ini", re.I)
_DOCS = re.compile(r"read ?me|licen[cs]e|copying|citation|index$|.*\.(names|md|pdf|html?)$", re.I)
"""Names of files that accompany data, such as a README."""
_TABLE_FILE = re.compile(r"\.([ct]sv|data|xlsx?|arff|jsonl|parquet)$", re.I)


def ignore_progress(activity: str, fraction: float) -> None:
    """A `Progress` callback that does nothing."""


@contextmanager
def report_read_errors(path: Path) -> Iterator[None]:
    """Re-raise a UserError or an OSError as a UserError that names the file."""
    try:
        yield
    except UserError as error:
        raise UserError(f"Cannot read {path.name or path}. {error}") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}. {error.strerror or error}.") from None


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """Open text in the given encoding, or else as its byte-order mark says, or else as UTF-8."""
    with path.open("rb") as content, decode(content, encoding) as file:
        yield file


@contextmanager
def decode(content: BinaryIO, encoding: str | None) -> Iterator[TextIO]:
    """Read bytes as text, in the way of `open_text`."""
    chosen = encoding or json.detect_encoding(content.read(4))
    content.seek(0)
    try:
        file = io.TextIOWrapper(content, chosen)
    except LookupError:
        raise UserError(f"There is no encoding called {encoding!r}. Try utf-8 or cp1252.") from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise UserError(
            f"It is not {chosen.removesuffix('-sig').upper()} text. If it is text, save it as "
            "UTF-8, or give its encoding (--encoding); from Windows that is often cp1252."
        ) from None


def check_size(size: int, verb: str) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(f"{verb} {size:,} bytes; the limit for a table is {MAX_FILE_BYTES:,}.")


def is_system_file(name: str) -> bool:
    """Return whether this is a hidden or file-manager file, which is skipped without a remark."""
    return _SYSTEM_FILE.fullmatch(name) is not None


def display_name(name: str) -> str:
    """Return a file name as valid text, replacing any undecodable bytes."""
    return os.fsencode(name).decode(errors="replace")


def lists_to_tuples(content: Mapping[str, Any]) -> dict[str, Any]:
    """Restore the tuples in a dataclass's fields, which JSON stores as lists."""
    return {key: tuple(item) if isinstance(item, list) else item for key, item in content.items()}


@contextmanager
def open_zip(path: Path) -> Iterator[tuple[zipfile.ZipFile, list[str]]]:
    """Yield a zip archive and the names of its files, without system files."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise UserError("It is not a zip file, or it is damaged or incomplete.") from None
    with archive:
        if any(entry.flag_bits & 1 for entry in archive.infolist()):
            raise UserError("It is locked with a password. Unpack it first.")
        names = (entry.filename for entry in archive.infolist() if not entry.is_dir())
        yield archive, [n for n in names if not any(map(is_system_file, PurePosixPath(n).parts))]


def is_parquet(path: Path) -> bool:
    """Detect Parquet, whose name may end in its internal compression: a.parquet.gzip."""
    if ".parquet" not in path.suffixes:
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


@contextmanager
def decompress(path: Path) -> Iterator[Path]:
    """Yield a temporary copy of the one file in a compressed file, or else `path` itself."""
    suffix = path.suffix.lower()
    if suffix not in COMPRESSED or is_parquet(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            if suffix == ".zip":
                with open_zip(path) as (archive, names):
                    name = _find_data_file(names)
                    check_size(archive.getinfo(name).file_size, "It unpacks to")
                    copy = _copy(archive.open(name), Path(folder), PurePosixPath(name).suffix)
            else:
                copy = _copy(_DECOMPRESSORS[suffix](path), Path(folder), Path(path.stem).suffix)
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None):  # An error of the disk, not of the content.
                raise
            raise UserError(f"It is not a {suffix} file, or it is damaged or incomplete.") from None
        except NotImplementedError:
            raise UserError("It is compressed by an unusual method. Unpack it first.") from None
        yield copy


def _find_data_file(names: list[str]) -> str:
    data = [name for name in names if not _DOCS.match(PurePosixPath(name).name)] or names
    data = [name for name in data if _TABLE_FILE.search(name)] or data
    if len(data) != 1:
        listed = f" ({', '.join(data[:5])}{', …' if len(data) > 5 else ''})" if data else ""
        raise UserError(f"It holds {len(data):,} files{listed}. Unpack it, and give one of them.")
    return data[0]


def _copy(packed: Any, folder: Path, suffix: str) -> Path:
    path = folder / ("unpacked" + re.sub(r"[^\w.]", "", suffix)[:20])
    with packed, path.open("wb") as copy:
        while part := packed.read(2**22):
            check_size(copy.tell() + len(part), "It unpacks to over")
            copy.write(part)
    return path
