"""The project file: a zip of the document, the run's position and the run's tables of arrays."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from math import inf, isfinite
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from engine.utils import files
from playground.data import holdings
from playground.data.fitting import require_memory
from playground.errors import UserError
from playground.model.document import Document
from playground.model.layers import format_shape
from playground.model.planner import make_plan
from playground.project import codec, runs
from playground.project.entry import Damage, Entry
from playground.training.log import Loaded, Stored
from playground.training.state import TABLES, Arrays, Position, RunState
from playground.training.statistics import SHARES
from playground.training.views import Phase

MAX_UNPACKED_BYTES = 8 * 2**30
"""Room for every copy of the largest network that the planner allows."""
MAX_JSON_BYTES = 16 * 2**20
_ALL_JSON_BYTES = 256 * 2**20

_RUN = "run.json"


class OnlyGraphLeft(UserError):
    """The file's document is whole, and something else in it is not."""

    def __init__(self, message: str, document: Document) -> None:
        super().__init__(message)
        self.document = document


def save_project(path: Path, *stored: Stored, with_data: bool = True) -> None:
    """Write runs, the current one first. On failure, raise and leave any old file as it was.

    Without its data, it opens only where that is still in the cache.
    """
    members: dict[str, bytes] = {}
    places: dict[bytes, int] = {}

    def place_of(part: Document | Loaded) -> int:
        is_document = isinstance(part, Document)
        content = codec.encode(part) if isinstance(part, Document) else _encode_table(part.weights)
        place = places.setdefault(content, len(places))
        members[_logged(place) if is_document else f"loaded/{place}.safetensors"] = content
        return place

    members[runs.FILE] = runs.encode(stored, place_of)
    with _failing_to("save", path):
        for place, run in enumerate(stored):
            members |= {_folder(place) + name: x for name, x in _encode_run(run).items()}
        for name, needed in _carried(stored).items() if with_data else ():
            # Losing the way back to data that is no longer used is no reason to lose the rest.
            with suppress(*[holdings.Missing] * (not needed)):
                members[_holding(name)] = holdings.get_bytes(name)
        # A file that would be refused when opened must not take the place of a good one.
        _check_sizes({name: len(content) for name, content in members.items()})
        files.write_files({path: lambda file: _pack(file, members)})


def _carried(stored: Sequence[Stored]) -> dict[str, bool]:
    """Each holding that the runs have used, and whether one still does."""
    logged = (each for run in stored if run.log for each in run.log.documents())
    found = {x.data.carried(): False for x in logged} | {
        x.document.data.carried(): True for x in stored
    }
    return {name: needed for name, needed in found.items() if name}


def _folder(place: int) -> str:
    return f"runs/{place}/" if place else ""


def _logged(place: int) -> str:
    return f"documents/{place}.json"


def _holding(name: str) -> str:
    return f"data/{name}.safetensors"


def _encode_run(run: Stored) -> dict[str, bytes]:
    members = {codec.FILE: codec.encode(run.document), _RUN: _encode_progress(run.state)}
    _check_state(codec.decode(members[codec.FILE]), run.state)
    return members | {f"{x}.safetensors": _encode_table(getattr(run.state, x)) for x in TABLES}


def _encode_table(arrays: Arrays) -> bytes:
    # safetensors writes memory as it lies, and so would scramble a transposed array.
    return safetensors.numpy.save({key: np.asarray(x, order="C") for key, x in arrays.items()})


def check_savable(path: Path) -> None:
    """Raise now, before work is at stake, what `save_project` would say about this path."""
    with _failing_to("save", path):
        files.probe(path)


def read_project(path: Path) -> list[Stored]:
    with _failing_to("open", path):
        archive = ZipFile(path)
    with archive:
        with _failing_to("open", path):
            _check_sizes(sizes := {info.filename: info.file_size for info in archive.infolist()})
            require_memory(3 * sum(sizes.values()), "Its contents", "Open it on a larger machine.")
            # The document comes first, because its version says how to read the rest.
            document = codec.decode(_member(archive, codec.FILE))
            _restore_data(archive, _carried([Stored(document)]))
        try:
            with _failing_to("open", path):
                return _read_runs(archive)
        except UserError as error:
            raise OnlyGraphLeft(
                f"{error} Its graph is whole, and the window can open that alone.", document
            ) from None


@contextmanager
def _failing_to(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except Damage as damage:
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


def _read_runs(archive: ZipFile) -> list[Stored]:
    parts = runs.Parts(
        lambda place: _read_run(archive, _folder(place)),
        cache(lambda place: codec.decode(_member(archive, _logged(place)))),
        cache(lambda place: _read_loaded(archive, f"loaded/{place}")),
    )
    stored = runs.decode(_member(archive, runs.FILE), parts)
    restored = _carried([Stored(stored[0].document)])
    _restore_data(
        archive, {x: needed for x, needed in _carried(stored).items() if x not in restored}
    )
    return stored


def _read_loaded(archive: ZipFile, name: str) -> Loaded:
    arrays = _table(archive, name)
    if any(each.dtype not in (np.float32, np.int64) for each in arrays.values()):
        raise Damage(f"{name}.safetensors must hold only float32 and int64.")
    return Loaded(arrays)


def _restore_data(archive: ZipFile, carried: Mapping[str, bool]) -> None:
    for name, needed in carried.items():
        if _holding(name) in archive.NameToInfo or (
            needed and not holdings.path_of(name).is_file()
        ):
            if holdings.name_of(content := _member(archive, _holding(name))) != name:
                raise Damage(f"{_holding(name)} is not the data that the project describes.")
            holdings.put_bytes(content)


def _read_run(archive: ZipFile, folder: str) -> Stored:
    document = codec.decode(_member(archive, folder + codec.FILE))
    progress = _decode_progress(Entry.parse(_member(archive, folder + _RUN), folder + _RUN))
    tables: dict[str, Any] = {table: _table(archive, folder + table) for table in TABLES}
    _check_state(document, state := replace(progress, **tables))
    return Stored(document, state)


def _encode_progress(state: RunState) -> bytes:
    phase = state.phase.value if state.phase else None
    loss = state.loss if state.loss is not None and isfinite(state.loss) else None
    midway = {"phase": phase, "loss": loss, "forwarded": state.forwarded}
    return json.dumps(asdict(state.position) | midway).encode()


def _decode_progress(run: Entry) -> RunState:
    run.only("step", "epoch", "offset", "phase", "loss", "forwarded")
    position = Position(run["step"].integer(0), run["epoch"].integer(0), run["offset"].integer(0))
    phase, loss = run.get("phase", None), run.get("loss", None)
    return RunState(
        position,
        phase=None if phase.value is None else phase.choice({x.value: x for x in Phase}),
        loss=None if loss.value is None else loss.number(-inf, inf),
        forwarded=run.get("forwarded", False).flag(),
    )


def _member(archive: ZipFile, name: str) -> bytes:
    if name not in archive.NameToInfo:
        raise Damage(f"{name} is missing from it.")
    info = archive.getinfo(name)
    # zipfile can be held to the size that a header declares only for these two methods.
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Damage(f"{name} is compressed by a method other than deflate.")
    if info.header_offset < 0:
        raise BadZipFile
    with archive.open(info) as member:
        return member.read(info.file_size)


def _table(archive: ZipFile, table: str) -> Arrays:
    name = f"{table}.safetensors"
    content = _member(archive, name)
    try:
        return safetensors.numpy.load(content)
    # KeyError is for a type of number that NumPy lacks.
    except (SafetensorError, KeyError):
        raise Damage(f"{name} does not hold readable arrays.") from None


def _check_sizes(sizes: Mapping[str, int]) -> None:
    if (total := sum(sizes.values())) > MAX_UNPACKED_BYTES:
        raise UserError(f"It unpacks to {total:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}.")
    if (total := sum(x for name, x in sizes.items() if name.endswith(".json"))) > _ALL_JSON_BYTES:
        raise UserError(f"Its JSON unpacks to {total:,} bytes; the limit is {_ALL_JSON_BYTES:,}.")
    for name, size in sizes.items():
        if name.endswith(".json") and size > MAX_JSON_BYTES:
            raise UserError(f"Its {name} has {size:,} bytes; the limit is {MAX_JSON_BYTES:,}.")


def _check_state(document: Document, state: RunState) -> None:
    for key, table in state.history.items():
        _check_history(key, table, 5)
    for key, table in state.spreads.items():
        _check_history(key, table, 1 + len(SHARES))
    # In the middle of an edit, a run keeps weights that may fit again when the edit is done. Such
    # arrays need only agree with each other.
    expected = {key: (f"{key!r:.40}", array.shape) for key, array in state.weights.items()}
    if (plan := make_plan(document)).program:
        expected |= {
            spec.key: (spec.name, spec.shape) for spec in (*plan.parameters, *plan.buffers)
        }
    tables = {
        "value": state.weights,
        "gradient": state.gradients,
        "update": state.updates,
        "optimizer state": state.optimizer,
        "statistic": state.buffers,
    }
    for word, arrays in tables.items():
        for key, array in arrays.items():
            name, shape = expected.get(key.partition("/")[0], (f"{key!r:.40}", array.shape))
            shape = () if key.endswith("/step") else shape
            dtype = "int64" if key.endswith(".num_batches_tracked") else "float32"
            if array.shape != shape or array.dtype != dtype:
                wanted = f"{format_shape(shape)} {dtype}"
                raise Damage(f"The {word} of {name} must be {wanted}, not {_describe(array)}.")


def _check_history(key: str, table: NDArray[Any], columns: int) -> None:
    if table.dtype != np.float64 or table.shape[1:] != (columns,):
        wanted = f"rows×{columns} float64"
        raise Damage(f"The history {key!r:.40} must be {wanted}, not {_describe(table)}.")
    steps, counts = table[:, 0], table[:, 1] if columns == 5 else 1
    if not (np.isfinite(steps) & np.isfinite(counts) & (steps >= 0) & (counts >= 1)).all():
        raise Damage(f"The history {key!r:.40} has an impossible step or count.")


def _describe(array: NDArray[Any]) -> str:
    return f"{format_shape(array.shape)} {array.dtype}"
