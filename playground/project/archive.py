"""The project file: a zip of documents, of the runs' logs and states, and of the user's data."""

import os
import zlib
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from engine.utils import files
from playground.data import cache
from playground.data.fitting import require_memory
from playground.errors import UserError
from playground.experiments.sweeps.sweep import SavedSweep
from playground.model.document import Document
from playground.project import breakpoints as breakpoints_codec
from playground.project import codec, embedded_data, migration, rewind_points, runs, sweeps
from playground.project.states import Reader
from playground.project.validation import CorruptFileError, JsonLocation
from playground.training.replay.breakpoints import Breakpoint
from playground.training.replay.log import SavedRun
from playground.training.state import RunState

MAX_UNPACKED_BYTES = 8 * 2**30
"""Room for every copy of the largest network that the planner allows."""
MAX_JSON_BYTES = 16 * 2**20
_MAX_JSON_TOTAL = 256 * 2**20


@dataclass(frozen=True)
class ProjectFile:
    """The contents of a project file or of an example."""

    runs: Sequence[SavedRun]
    """The runs, with the current one first."""
    breakpoints: tuple[Breakpoint, ...] = ()
    path: Path | None = None
    """The file's path, or None for an example."""
    stamp: str = ""
    """The file's modification stamp, taken just before it was read."""
    unused_data: str = ""
    """A description of the data that the file holds and no run needs."""
    sweep: SavedSweep | None = None

    @property
    def document(self) -> Document:
        return self.runs[0].document

    @property
    def state(self) -> RunState:
        return self.runs[0].latest_state


class PartlyCorruptError(UserError):
    """A file's document is intact, but something else in the file is not."""

    def __init__(self, message: str, document: Document) -> None:
        super().__init__(message)
        self.document = document


def save_project(
    path: Path,
    *saved: SavedRun,
    breakpoints: Sequence[Breakpoint] = (),
    sweep: SavedSweep | None = None,
    autosave: bool = False,
    stamp: str | None = None,
) -> str:
    """Write runs, the current one first. On failure, raise and leave any old file as it was.

    An `autosave` has every log in full, no rewind points, and none of the data, which its window
    keeps. If the old file no longer has the given `stamp`, this raises `FileChangedError`. Returns
    the new file's stamp. A `sweep` is left out if it would bring in data that no run has.
    """
    held = set().union(*(run.document.held_parts for run in saved))
    sweep = sweep if sweep and sweep.start.document.held_parts <= held else None
    starts = embedded_data.without_keep_all([sweep.start] if sweep else [])
    with _explain_errors("save", path):
        if autosave:
            members = runs.encode([replace(x, rewind_points=()) for x in saved], None, *starts)
        else:
            shared, data = embedded_data.trim_for_sharing([*saved, *starts])
            shared = rewind_points.choose(shared)
            members = runs.encode(shared[: len(saved)], _folder_of(path), *shared[len(saved) :])
            members |= {_data_member(key): content for key, content in data.items()}
        members[breakpoints_codec.FILE] = breakpoints_codec.encode(breakpoints)
        if sweep:
            members[sweeps.FILE] = sweeps.encode(sweep.record)
        # A file that would be refused when opened must not take the place of a good one.
        _check_sizes({name: len(content) for name, content in members.items()})
        stamps = None if stamp is None else {path: stamp}
        return files.write_files({path: lambda file: _pack(file, members)}, stamps)[path]


def _folder_of(path: Path) -> Path:
    return Path(os.path.realpath(path)).parent


def _data_member(key: str) -> str:
    return f"data/{key}.safetensors"


def check_savable(path: Path) -> None:
    """Raise the error that `save_project` would raise for this path, before work is at stake."""
    with _explain_errors("save", path):
        files.check_writable(path)


def read_project(path: Path, *, autosave: bool = False) -> ProjectFile:
    """Read a project file of any version. An `autosave` need not contain its data."""
    stamp, folder = files.file_stamp(path), _folder_of(path)
    with _explain_errors("open", path):
        archive = ZipFile(path)
    read, members = partial(_read_member, archive), archive.NameToInfo
    with archive:
        with _explain_errors("open", path):
            _check_sizes(sizes := {info.filename: info.file_size for info in archive.infolist()})
            require_memory(3 * sum(sizes.values()), "Its contents", "Open it on a larger machine.")
            # The document comes first, because its version says how to read the rest.
            document = codec.decode(content := read(codec.FILE), folder)
            is_version_1 = codec.read_version(content) == 1
            upgrade = lru_cache(None)(migration.infer_notation if is_version_1 else lambda x: x)
            if first_key := document.data.embedded_key():
                _restore_data(archive, first_key, is_needed=not autosave)
        try:
            with _explain_errors("open", path):
                saved = runs.decode(read, members, folder)
                needed = set() if autosave else {run.document.data.embedded_key() for run in saved}
                sweep = _read_sweep(read, members, folder) if sweeps.FILE in members else None
                everything = [*saved, sweep.start] if sweep else saved
                for key in embedded_data.sources_by_cache_key(everything).keys() - {first_key}:
                    _restore_data(archive, key, is_needed=key in needed)
                name = breakpoints_codec.FILE
                breakpoints = breakpoints_codec.decode(read(name)) if name in members else ()
        except UserError as error:
            [untrained] = embedded_data.without_keep_all([SavedRun(document)])
            raise PartlyCorruptError(
                f"{error} Its graph is whole, and the window can open that alone.",
                replace(document, data=upgrade(untrained.document.data)),
            ) from None
    saved = embedded_data.map_sources(saved, upgrade) if is_version_1 else saved
    if not (unused := embedded_data.describe_unused(saved)):
        saved = embedded_data.without_keep_all(saved)
    if is_version_1:
        unused += embedded_data.describe_image_paths(saved)
    return ProjectFile(saved, breakpoints, path.absolute(), stamp, "; ".join(unused), sweep)


def _read_sweep(read: Reader, members: Container[str], folder: Path) -> SavedSweep:
    start = runs.decode_sweep_start(read, members, folder)
    sweep = SavedSweep(start, sweeps.decode(read(sweeps.FILE)))
    with JsonLocation(sweeps.FILE).checking():
        sweep.record.spec.documents(start.document)
    return sweep


@contextmanager
def _explain_errors(verb: str, path: Path) -> Iterator[None]:
    """Turn any failure to open or save a file into a `UserError` that names the file."""
    try:
        yield
    except CorruptFileError as error:
        raise UserError(f"Cannot {verb} {path}. It is damaged. {error}") from None
    except UserError as error:
        raise UserError(f"Cannot {verb} {path}. {error}") from None
    except OSError as error:
        raise UserError(f"Cannot {verb} {path}. {error.strerror}.") from None
    # Beyond BadZipFile, these are what zipfile lets through when a header is corrupt.
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        if verb == "save":
            raise
        raise UserError(
            f"Cannot open {path}. It is not a project file, or it is damaged or incomplete."
        ) from None


def _pack(file: BinaryIO, members: Mapping[str, bytes]) -> None:
    with ZipFile(file, "w") as archive:
        for name, content in members.items():
            # Trained weights hardly compress, and trying is slow.
            archive.writestr(name, content, ZIP_DEFLATED if name.endswith(".json") else ZIP_STORED)


def _restore_data(archive: ZipFile, key: str, *, is_needed: bool) -> None:
    """Put the user's data with this cache key into the cache."""
    name = _data_member(key)
    if name in archive.NameToInfo or (is_needed and not cache.exists(key)):
        if cache.content_hash(content := _read_member(archive, name)) != key:
            raise CorruptFileError(f"{name} is not the data that the project describes.")
        cache.put_bytes(content)
    else:
        cache.copy_from_user_cache(key)


def _read_member(archive: ZipFile, name: str) -> bytes:
    if name not in archive.NameToInfo:
        raise CorruptFileError(f"{name} is missing from it.")
    info = archive.getinfo(name)
    # zipfile can be held to the size that a header declares only for these two methods.
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise CorruptFileError(f"{name} is compressed by a method other than deflate.")
    if info.header_offset < 0:
        raise BadZipFile
    with archive.open(info) as member:
        return member.read(info.file_size)


def _check_sizes(sizes: Mapping[str, int]) -> None:
    if (total := sum(sizes.values())) > MAX_UNPACKED_BYTES:
        raise UserError(f"It unpacks to {total:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}.")
    json_sizes = {name: size for name, size in sizes.items() if name.endswith(".json")}
    if (total := sum(json_sizes.values())) > _MAX_JSON_TOTAL:
        raise UserError(f"Its JSON unpacks to {total:,} bytes; the limit is {_MAX_JSON_TOTAL:,}.")
    for name, size in json_sizes.items():
        if size > MAX_JSON_BYTES:
            raise UserError(f"Its {name} has {size:,} bytes; the limit is {MAX_JSON_BYTES:,}.")
