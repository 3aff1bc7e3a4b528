"""A run's state and its pins as members of a project file, and the checks that they must pass."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from math import inf, isfinite
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from playground.data import cache
from playground.layers import format_shape
from playground.model.document import Document
from playground.model.planning.planner import make_plan
from playground.project.entry import CorruptFileError, Entry
from playground.training.metrics.statistics import QUANTILES
from playground.training.records import Phase
from playground.training.replay.log import SavedRun
from playground.training.state import TABLES, Arrays, Position, RunState

Reader = Callable[[str], bytes]
"""Gives a member of the file by its name."""

_RUN, _PINS = "run.json", "pins.safetensors"
_OF_PINS = "value", "gradient", "update"


def encode(folder: str, document: Document, state: RunState) -> dict[str, bytes]:
    _check_state(document, state)
    tables = {f"{folder}{x}.safetensors": cache.encode(getattr(state, x)) for x in TABLES}
    return {folder + _RUN: _encode_progress(state)} | tables


def decode(read: Reader, folder: str, document: Document) -> RunState:
    progress = _decode_progress(Entry.parse(read(folder + _RUN), folder + _RUN))
    tables: dict[str, Any] = {x: read_table(read, f"{folder}{x}.safetensors") for x in TABLES}
    _check_state(document, state := replace(progress, **tables))
    return state


def encode_pins(folder: str, run: SavedRun) -> dict[str, bytes]:
    tables = {
        f"{at}/{part}": table
        for at, parts in enumerate(run.pins.values())
        for part, table in zip(_OF_PINS, parts, strict=True)
    }
    return {folder + _PINS: cache.encode(tables)} if tables else {}


def decode_pins(read: Reader, folder: str, count: int) -> list[tuple[NDArray[Any], ...]]:
    tables = read_table(read, folder + _PINS) if count else {}
    if tables.keys() != {f"{at}/{part}" for at in range(count) for part in _OF_PINS}:
        raise CorruptFileError(f"{folder}{_PINS} does not have the curves of its run's pins.")
    for key, table in tables.items():
        _check_history(key, table, 5)
    return [tuple(tables[f"{at}/{part}"] for part in _OF_PINS) for at in range(count)]


def read_table(read: Reader, name: str) -> Arrays:
    content = read(name)
    try:
        return safetensors.numpy.load(content)
    # KeyError is for a type of number that NumPy lacks.
    except (SafetensorError, KeyError):
        raise CorruptFileError(f"{name} does not hold readable arrays.") from None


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


def _check_state(document: Document, state: RunState) -> None:
    for key, table in state.history.items():
        _check_history(key, table, 5)
    for key, table in state.spreads.items():
        _check_history(key, table, 1 + len(QUANTILES))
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
                raise CorruptFileError(
                    f"The {word} of {name} must be {wanted}, not {_describe(array)}."
                )


def _check_history(key: str, table: NDArray[Any], columns: int) -> None:
    if table.dtype != np.float64 or table.shape[1:] != (columns,):
        wanted = f"rows×{columns} float64"
        raise CorruptFileError(f"The history {key!r:.40} must be {wanted}, not {_describe(table)}.")
    steps, counts = table[:, 0], table[:, 1] if columns == 5 else 1
    if not (np.isfinite(steps) & np.isfinite(counts) & (steps >= 0) & (counts >= 1)).all():
        raise CorruptFileError(f"The history {key!r:.40} has an impossible step or count.")


def _describe(array: NDArray[Any]) -> str:
    return f"{format_shape(array.shape)} {array.dtype}"
