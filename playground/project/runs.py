"""A project's runs as members of its file: their list, logs, documents and states."""

import sys
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cache
from math import inf
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from playground.data.cache import encode as encode_arrays
from playground.model.document import Document
from playground.model.edits import MAX_NAME_LENGTH
from playground.project import codec, rewind_points, states, validation
from playground.project.validation import (
    CorruptFileError,
    Count,
    JsonLocation,
    Positive,
    StrictStruct,
)
from playground.training.metrics.history import MAX_PINS, Pin
from playground.training.pretrained import pretrained_state
from playground.training.records import Phase
from playground.training.replay.checkpoints import MAX_SAVED
from playground.training.replay.log import (
    MAX_RUNS,
    Action,
    Checkpoint,
    LoadedWeights,
    LogEvent,
    LogPosition,
    NeuronMove,
    RunLog,
    SavedRun,
    WeightEdit,
)
from playground.training.state import RunState
from playground.training.weights import MAX_WEIGHT

FILE = "runs.json"
MAX_THREADS = 1024

_ORIGIN, _CHECKPOINT, _TRAINED = "origin/", "checkpoints/{}/", "trained.safetensors"
_SWEEP, _SWEEP_START = "sweep/", "sweep/start.json"
_DOCUMENT, _WEIGHTS = "documents/{}.json", "loaded/{}.safetensors"


class _EventJson(StrictStruct):
    step: int
    note: str


class _EditJson(_EventJson):
    document: Count


class _LoadJson(_EventJson):
    weights: Count


class _PhaseJson(_EventJson):
    phase: Phase


class _WeightEditJson(_EventJson):
    key: str
    index: tuple[Count, ...]
    value: Annotated[float, Meta(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]


class _NeuronMoveJson(_EventJson):
    node: Positive
    source: Count
    target: Count


class _LogJson(StrictStruct, kw_only=True):
    document: Count
    origin: bool = False
    checkpoints: Sequence[int] = ()
    rewind: Annotated[Sequence[rewind_points.RewindPointJson], Meta(max_length=MAX_SAVED)] = ()
    threads: Annotated[int, Meta(ge=1, le=MAX_THREADS)]
    arithmetic: str
    kernels: Literal["numpy", "numba"] = "numpy"
    events: list[Any]
    """Events have no tag, so each is converted by the keys that it has."""


class _PinJson(StrictStruct):
    key: str
    index: tuple[Count, ...]


class _PretrainedJson(StrictStruct):
    weights: Count
    buffers: Count


class _RunJson(StrictStruct, kw_only=True):
    name: str
    number: Positive
    hidden: bool = False
    ended: bool = False
    seconds: Annotated[float, Meta(ge=0, le=sys.float_info.max)] | None = None
    pins: Annotated[Sequence[_PinJson], Meta(max_length=MAX_PINS)] = ()
    pretrained: _PretrainedJson | None = None
    log: _LogJson | None


def _run_prefix(index: int) -> str:
    return f"runs/{index}/" if index else ""


def encode(
    runs: Sequence[SavedRun], folder: Path | None, sweep_start: SavedRun | None = None
) -> dict[str, bytes]:
    """Encode runs, the current one first, as the members of a file in `folder`."""
    writer = _RunWriter(folder)
    if sweep_start:
        stored = writer.add_run(sweep_start, _SWEEP)
        writer.members[_SWEEP_START] = validation.dumps(stored, indent=1).encode()
    listed = [writer.add_run(run, _run_prefix(index)) for index, run in enumerate(runs)]
    return writer.members | {FILE: validation.dumps(listed, indent=1).encode()}


class _RunWriter:
    def __init__(self, folder: Path | None) -> None:
        self.members: dict[str, bytes] = {}
        self._folder = folder
        self._numbers: dict[bytes, int] = {}

    def add_run(self, run: SavedRun, prefix: str) -> _RunJson:
        self.members[prefix + codec.FILE] = content = codec.encode(run.document, self._folder)
        # Decoding refuses a document that could not be opened again.
        self.members |= states.encode(prefix, codec.decode(content, self._folder), run.state)
        self.members |= states.encode_pins(prefix, run)
        if run.trained_keys.size:
            self.members[prefix + _TRAINED] = encode_arrays({"keys": run.trained_keys})
        return _RunJson(
            name=run.name,
            number=run.number,
            hidden=run.hidden,
            ended=run.ended,
            seconds=round(run.seconds, 3) if run.seconds < inf else None,
            pins=[_PinJson(pin.key, pin.index) for pin in run.pins],
            pretrained=self._add_pretrained(run.pretrained) if run.pretrained else None,
            log=self._add_log(run.log, run, prefix) if run.log else None,
        )

    def _add_pretrained(self, state: RunState) -> _PretrainedJson:
        tables = state.weights, state.buffers
        return _PretrainedJson(*(self._add_shared(_WEIGHTS, encode_arrays(x)) for x in tables))

    def _add_log(self, log: RunLog, run: SavedRun, prefix: str) -> _LogJson:
        if run.origin:
            self.members |= states.encode(prefix + _ORIGIN, log.document, run.origin)
        counts = [checkpoint.position.events for checkpoint in run.checkpoints]
        for count, checkpoint in zip(counts, run.checkpoints, strict=True):
            name = prefix + _CHECKPOINT.format(count)
            self.members |= states.encode(name, log.document_at(count), checkpoint.state)
        rewind, members = rewind_points.encode(prefix, log, run.rewind_points)
        self.members |= members
        return _LogJson(
            document=self._add_shared(_DOCUMENT, codec.encode(log.document, self._folder)),
            origin=run.origin is not None,
            checkpoints=counts,
            rewind=rewind,
            threads=log.threads,
            arithmetic=log.arithmetic,
            kernels=log.kernels,  # type: ignore[arg-type]
            events=[self._add_event(event) for event in log.events],
        )

    def _add_event(self, event: LogEvent) -> _EventJson:
        step, note, action = event.step, event.note, event.action
        if isinstance(action, Document):
            content = codec.encode(action, self._folder)
            return _EditJson(step, note, self._add_shared(_DOCUMENT, content))
        if isinstance(action, LoadedWeights):
            return _LoadJson(step, note, self._add_shared(_WEIGHTS, encode_arrays(action.weights)))
        if isinstance(action, Phase):
            return _PhaseJson(step, note, action)
        if isinstance(action, NeuronMove):
            return _NeuronMoveJson(step, note, action.node, action.source, action.target)
        return _WeightEditJson(step, note, action.element.key, action.element.index, action.value)

    def _add_shared(self, name_format: str, content: bytes) -> int:
        """Store content once, however many events refer to it. Returns its member's number."""
        number = self._numbers.setdefault(content, len(self._numbers))
        self.members[name_format.format(number)] = content
        return number


def decode(read: states.Reader, members: Container[str], folder: Path) -> list[SavedRun]:
    """Decode the runs of a file in `folder`. `members` holds the names that `read` accepts."""
    schema = Annotated[list[_RunJson], Meta(min_length=1, max_length=MAX_RUNS)]
    reader, root, runs = _RunReader(read, members, folder), JsonLocation(FILE), list[SavedRun]()
    for index, stored in enumerate(validation.loads(read(FILE), schema, root)):
        if any(run.number == stored.number for run in runs):
            raise (root / index / "number").error("is that of another run.")
        runs.append(reader.read_run(stored, _run_prefix(index), root / index))
    return runs


def decode_sweep_start(read: states.Reader, members: Container[str], folder: Path) -> SavedRun:
    stored = validation.loads(read(_SWEEP_START), _RunJson, root := JsonLocation(_SWEEP_START))
    return _RunReader(read, members, folder).read_run(stored, _SWEEP, root)


class _RunReader:
    def __init__(self, read: states.Reader, members: Container[str], folder: Path) -> None:
        self._read, self._members = read, members
        # Any number of events may refer to one member.
        self._document = cache(lambda name: codec.decode(read(name), folder))
        self._weights = cache(lambda name: _read_weights(read, name))
        self._table = cache(lambda number: states.read_table(read, _WEIGHTS.format(number)))

    def read_run(self, stored: _RunJson, prefix: str, where: JsonLocation) -> SavedRun:
        document = self._document(prefix + codec.FILE)
        pins = [Pin(pin.key, pin.index) for pin in stored.pins]
        run = SavedRun(
            document,
            states.decode(self._read, prefix, document),
            name=stored.name[:MAX_NAME_LENGTH],
            number=stored.number,
            hidden=stored.hidden,
            ended=stored.ended,
            seconds=inf if stored.seconds is None else stored.seconds,
            pins=dict(zip(pins, states.decode_pins(self._read, prefix, len(pins)), strict=True)),
        )
        if first := stored.pretrained:
            state = pretrained_state(self._table(first.weights), self._table(first.buffers))
            states.check_arrays(state)
            run = replace(run, pretrained=state)
        if (name := prefix + _TRAINED) in self._members:
            keys = states.read_table(self._read, name).get("keys")
            if keys is None or keys.dtype != np.uint64 or keys.ndim != 1:
                raise CorruptFileError(f"{name} must hold keys, as a row of uint64.")
            run = replace(run, trained_keys=keys)
        return self._with_log(run, stored.log, prefix, where / "log") if stored.log else run

    def _with_log(
        self, run: SavedRun, stored: _LogJson, prefix: str, where: JsonLocation
    ) -> SavedRun:
        first, end = self._document(_DOCUMENT.format(stored.document)), run.state.position.step
        origin = states.decode(self._read, prefix + _ORIGIN, first) if stored.origin else None
        if (earliest := origin.position.step if origin else 0) > end:
            raise where.error("begins after the run has ended.")
        events: list[LogEvent] = []
        for index, value in enumerate(stored.events):
            events.append(event := self._read_event(value, where / "events" / index))
            _check_range(event.step, earliest, end, where / "events" / index / "step")
            if (earliest := event.step + 1 if event.action is Phase.UPDATE else event.step) > end:
                raise (where / "events" / index).error("is an update that the run never made.")
        log = RunLog(first, tuple(events), stored.threads, stored.arithmetic, stored.kernels)
        checkpoints, previous = [], 0
        for index, count in enumerate(stored.checkpoints):
            _check_range(count, previous + 1, len(events), where / "checkpoints" / index)
            name, previous = prefix + _CHECKPOINT.format(count), count
            state = states.decode(self._read, name, log.document_at(count))
            if (step := state.position.step) != events[count - 1].step:
                raise (where / "checkpoints" / index).error("is not at the step of its event.")
            checkpoints.append(Checkpoint(LogPosition(step, count), state, permanent=True))
        run = replace(run, log=log, origin=origin, checkpoints=tuple(checkpoints))
        points = rewind_points.decode(self._read, prefix, run, stored.rewind)
        return replace(run, rewind_points=tuple(points))

    def _read_event(self, value: object, where: JsonLocation) -> LogEvent:
        match value:
            case {"document": _}:
                stored = validation.convert(value, _EditJson, where)
                action: Action = self._document(_DOCUMENT.format(stored.document))
            case {"weights": _}:
                stored = validation.convert(value, _LoadJson, where)
                action = self._weights(_WEIGHTS.format(stored.weights))
            case {"phase": _}:
                stored = validation.convert(value, _PhaseJson, where)
                action = stored.phase
            case {"node": _}:
                stored = validation.convert(value, _NeuronMoveJson, where)
                action = NeuronMove(stored.node, stored.source, stored.target)
            case _:
                stored = validation.convert(value, _WeightEditJson, where)
                action = WeightEdit(Pin(stored.key, stored.index), stored.value)
        return LogEvent(stored.step, action, stored.note)


def _read_weights(read: states.Reader, name: str) -> LoadedWeights:
    arrays = states.read_table(read, name)
    if any(array.dtype not in (np.float32, np.int64) for array in arrays.values()):
        raise CorruptFileError(f"{name} must hold only float32 and int64.")
    return LoadedWeights(arrays)


def _check_range(value: int, low: int, high: int, where: JsonLocation) -> None:
    if not low <= value <= high:
        raise where.error(f"must be from {low:,} to {high:,}, not {value!r:.40}.")
