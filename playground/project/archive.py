"""The project file: a zip of documents, of the runs' logs and states, and of the user's data."""

import functools
import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np

from engine.utils import files
from playground.data import cache
from playground.data.fitting import require_memory
from playground.errors import UserError
from playground.model.document import Document
from playground.project import breakpoints as breakpoints_codec
from playground.project import codec, embedded_data, migration, runs, states
from playground.project.entry import CorruptFileError
from playground.training.replay.breakpoints import Breakpoint
from playground.training.replay.log import LoadedWeights, SavedRun
from playground.training.state import RunState

MAX_UNPACKED_BYTES = 8 * 2**30
"""Room for every copy of the largest network that the planner allows."""
MAX_JSON_BYTES = 16 * 2**20
_ALL_JSON_BYTES = 256 * 2**20

_ORIGIN, _TRAINED = "origin/", "trained.safetensors"


@dataclass(frozen=True)
class ProjectFile:
    runs: Sequence[SavedRun]
    """The current one first."""
    breakpoints: tuple[Breakpoint, ...] = ()
    path: Path | None = None
    """None for an example."""
    stamp: str = ""
    """That of the file, just before it was read."""
    unused_data: str = ""
    """What the file holds and no run needs, in words."""

    @property
    def document(self) -> Document:
        return self.runs[0].document

    @property
    def state(self) -> RunState:
        return self.runs[0].state


class PartlyCorruptError(UserError):
    """The file's document is whole, and something else in it is not."""

    def __init__(self, message: str, document: Document) -> None:
        super().__init__(message)
        self.document = document


def save_project(
    path: Path,
    *stored: SavedRun,
    breakpoints: Sequence[Breakpoint] = (),
    autosave: bool = False,
    stamp: str | None = None,
) -> str:
    """Write runs, the current one first. On failure, raise and leave any old file as it was.

    An `autosave` has the whole of every log and none of the data, which its window keeps. Given
    the `stamp` that the old file should have, this may raise `FileChangedError`. It returns the
    new file's stamp.
    """
    with _explain_errors("save", path):
        if autosave:
            members = _encode(stored, None)
        else:
            shared, data = embedded_data.trim_for_sharing(stored)
            members = _encode(shared, _folder_of(path))
            members |= {_data_member(name): content for name, content in data.items()}
        members[breakpoints_codec.FILE] = breakpoints_codec.encode(breakpoints)
        # A file that would be refused when opened must not take the place of a good one.
        _check_sizes({name: len(content) for name, content in members.items()})
        stamps = None if stamp is None else {path: stamp}
        return files.write_files({path: lambda file: _pack(file, members)}, stamps)[path]


def _encode(stored: Sequence[SavedRun], folder: Path | None) -> dict[str, bytes]:
    members: dict[str, bytes] = {}
    places: dict[bytes, int] = {}

    def place_of(part: Document | LoadedWeights) -> int:
        if isinstance(part, Document):
            name, content = _document_member, codec.encode(part, folder)
        else:
            name, content = _weights_member, cache.encode(part.weights)
        members[name(place := places.setdefault(content, len(places)))] = content
        return place

    members[runs.FILE] = runs.encode(stored, place_of)
    for place, run in enumerate(stored):
        prefix = _run_folder(place)
        members[prefix + codec.FILE] = content = codec.encode(run.document, folder)
        members |= states.encode(prefix, codec.decode(content, folder), run.state)
        members |= states.encode_pins(prefix, run)
        if run.trained_keys.size:
            members[prefix + _TRAINED] = cache.encode({"keys": run.trained_keys})
        if (log := run.log) is None:
            continue
        if run.origin:
            members |= states.encode(prefix + _ORIGIN, log.document, run.origin)
        for each in run.checkpoints:
            document = log.document_at(events := each.position.events)
            members |= states.encode(_checkpoint_folder(place, events), document, each.state)
    return members


def _folder_of(path: Path) -> Path:
    return Path(os.path.realpath(path)).parent


def _run_folder(place: int) -> str:
    return f"runs/{place}/" if place else ""


def _checkpoint_folder(place: int, events: int) -> str:
    return f"{_run_folder(place)}checkpoints/{events}/"


def _document_member(place: int) -> str:
    return f"documents/{place}.json"


def _weights_member(place: int) -> str:
    return f"loaded/{place}.safetensors"


def _data_member(name: str) -> str:
    return f"data/{name}.safetensors"


def check_savable(path: Path) -> None:
    """Raise now, before work is at stake, what `save_project` would say about this path."""
    with _explain_errors("save", path):
        files.probe(path)


def read_project(path: Path, *, autosave: bool = False) -> ProjectFile:
    """An `autosave` need not have its data."""
    stamp, folder = files.stamp_of(path), _folder_of(path)
    with _explain_errors("open", path):
        archive = ZipFile(path)
    with archive:
        with _explain_errors("open", path):
            _check_sizes(sizes := {info.filename: info.file_size for info in archive.infolist()})
            require_memory(3 * sum(sizes.values()), "Its contents", "Open it on a larger machine.")
            # The document comes first, because its version says how to read the rest.
            document = codec.decode(content := _read_member(archive, codec.FILE), folder)
            is_version_1 = json.loads(content)["version"] == 1
            upgrade = functools.cache(
                migration.infer_notation if is_version_1 else lambda source: source
            )
            if first := document.data.embedded_key():
                _restore_data(archive, first, needed=not autosave)
        try:
            with _explain_errors("open", path):
                stored = _read_runs(archive, folder)
                needed = set() if autosave else {run.document.data.embedded_key() for run in stored}
                for name in embedded_data.sources_by_cache_key(stored).keys() - {first}:
                    _restore_data(archive, name, needed=name in needed)
                points = _read_breakpoints(archive)
        except UserError as error:
            [alone] = embedded_data.map_sources(
                embedded_data.without_keep_all([SavedRun(document)]), upgrade
            )
            raise PartlyCorruptError(
                f"{error} Its graph is whole, and the window can open that alone.", alone.document
            ) from None
    stored = embedded_data.map_sources(stored, upgrade) if is_version_1 else stored
    if not (unused := embedded_data.describe_unused(stored)):
        stored = embedded_data.without_keep_all(stored)
    if is_version_1:
        unused += embedded_data.describe_image_paths(stored)
    return ProjectFile(stored, points, path.absolute(), stamp, "; ".join(unused))


@contextmanager
def _explain_errors(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except CorruptFileError as damage:
        raise UserError(f"Cannot {verb} {path}. It is damaged. {damage}") from None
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
            # Trained weights are as good as noise to deflate: it is slow and gains little.
            archive.writestr(name, content, ZIP_DEFLATED if name.endswith(".json") else ZIP_STORED)


def _read_runs(archive: ZipFile, folder: Path) -> list[SavedRun]:
    read = partial(_read_member, archive)

    def run(place: int) -> SavedRun:
        document = codec.decode(read(_run_folder(place) + codec.FILE), folder)
        stored = SavedRun(document, states.decode(read, _run_folder(place), document))
        if (name := _run_folder(place) + _TRAINED) not in archive.NameToInfo:
            return stored
        keys = states.read_table(read, name).get("keys")
        if keys is None or keys.dtype != np.uint64 or keys.ndim != 1:
            raise CorruptFileError(f"{name} must hold keys, as a row of uint64.")
        return replace(stored, trained_keys=keys)

    def loaded(place: int) -> LoadedWeights:
        arrays = states.read_table(read, _weights_member(place))
        if any(each.dtype not in (np.float32, np.int64) for each in arrays.values()):
            raise CorruptFileError(f"{_weights_member(place)} must hold only float32 and int64.")
        return LoadedWeights(arrays)

    parts = runs.MemberReaders(
        run,
        functools.cache(lambda place: codec.decode(read(_document_member(place)), folder)),
        functools.cache(loaded),
        lambda place, document: states.decode(read, _run_folder(place) + _ORIGIN, document),
        lambda place, events, document: states.decode(
            read, _checkpoint_folder(place, events), document
        ),
        lambda place, count: states.decode_pins(read, _run_folder(place), count),
    )
    return runs.decode(read(runs.FILE), parts)


def _read_breakpoints(archive: ZipFile) -> tuple[Breakpoint, ...]:
    present = breakpoints_codec.FILE in archive.NameToInfo
    return (
        breakpoints_codec.decode(_read_member(archive, breakpoints_codec.FILE)) if present else ()
    )


def _restore_data(archive: ZipFile, name: str, *, needed: bool) -> None:
    if _data_member(name) in archive.NameToInfo or (needed and not cache.exists(name)):
        if cache.content_hash(content := _read_member(archive, _data_member(name))) != name:
            raise CorruptFileError(
                f"{_data_member(name)} is not the data that the project describes."
            )
        cache.put_bytes(content)
    else:
        cache.copy_from_user_cache(name)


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
    if (total := sum(x for name, x in sizes.items() if name.endswith(".json"))) > _ALL_JSON_BYTES:
        raise UserError(f"Its JSON unpacks to {total:,} bytes; the limit is {_ALL_JSON_BYTES:,}.")
    for name, size in sizes.items():
        if name.endswith(".json") and size > MAX_JSON_BYTES:
            raise UserError(f"Its {name} has {size:,} bytes; the limit is {MAX_JSON_BYTES:,}.")
