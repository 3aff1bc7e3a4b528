"""A run's state and its pins as members of a project file, and the checks that they must pass."""

from collections.abc import Callable
from dataclasses import astuple
from math import isfinite
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from playground.data import cache
from playground.layers import format_shape
from playground.model.document import Document
from playground.model.extra_state import EXTRA_DTYPES, EXTRA_PREFIX
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.project import validation
from playground.project.validation import (
    CorruptFileError,
    Count,
    Finite,
    JsonLocation,
    StrictStruct,
)
from playground.training.metrics.statistics import QUANTILES
from playground.training.records import Phase
from playground.training.replay.log import SavedRun
from playground.training.state import TABLES, Arrays, Position, RunState

Reader = Callable[[str], bytes]
"""A function that returns a member of the project file, given its name."""

_RUN, _PINS = "run.json", "pins.safetensors"
_PIN_CURVES = "value", "gradient", "update"
_SERIES_COLUMNS = 5
"""A row of a series holds a step, a count, and the minimum, mean and maximum."""


class _ProgressJson(StrictStruct):
    step: Count
    epoch: Count
    offset: Count
    phase: Phase | None = None
    loss: Finite | None = None
    forwarded: bool = False


def encode(prefix: str, document: Document, state: RunState) -> dict[str, bytes]:
    """Check a state against its document, and encode it as members whose names have this prefix."""
    _check_state(document, state)
    loss = state.loss if state.loss is not None and isfinite(state.loss) else None
    step, epoch, offset = astuple(state.position)
    progress = _ProgressJson(step, epoch, offset, state.phase, loss, state.forwarded)
    tables = {f"{prefix}{name}.safetensors": cache.encode(getattr(state, name)) for name in TABLES}
    return {prefix + _RUN: validation.dumps(progress).encode()} | tables


def decode(read: Reader, prefix: str, document: Document) -> RunState:
    """Read a state from the members whose names have this prefix. Raises `CorruptFileError`."""
    progress = validation.loads(read(prefix + _RUN), _ProgressJson, JsonLocation(prefix + _RUN))
    tables: dict[str, Any] = {x: read_table(read, f"{prefix}{x}.safetensors") for x in TABLES}
    position = Position(progress.step, progress.epoch, progress.offset)
    state = RunState(
        position, phase=progress.phase, loss=progress.loss, forwarded=progress.forwarded, **tables
    )
    _check_state(document, state)
    return state


def encode_pins(prefix: str, run: SavedRun) -> dict[str, bytes]:
    """Encode the curves of a run's pinned weights. A run without pins needs no member."""
    tables = {
        f"{index}/{curve}": table
        for index, curves in enumerate(run.pins.values())
        for curve, table in zip(_PIN_CURVES, curves, strict=True)
    }
    return {prefix + _PINS: cache.encode(tables)} if tables else {}


def decode_pins(read: Reader, prefix: str, count: int) -> list[tuple[np.ndarray, ...]]:
    """Read the value, gradient and update curves of each of a run's `count` pins."""
    tables = read_table(read, prefix + _PINS) if count else {}
    if tables.keys() != {f"{index}/{curve}" for index in range(count) for curve in _PIN_CURVES}:
        raise CorruptFileError(f"{prefix}{_PINS} does not have the curves of its run's pins.")
    for key, table in tables.items():
        _check_history(key, table, _SERIES_COLUMNS)
    return [tuple(tables[f"{index}/{curve}"] for curve in _PIN_CURVES) for index in range(count)]


def read_table(read: Reader, name: str) -> Arrays:
    """Read a safetensors member as arrays by name."""
    content = read(name)
    try:
        return safetensors.numpy.load(content)
    # KeyError is for a type of number that NumPy lacks.
    except (SafetensorError, KeyError):
        raise CorruptFileError(f"{name} does not hold readable arrays.") from None


def _check_state(document: Document, state: RunState) -> None:
    for key, table in state.history.items():
        _check_history(key, table, _SERIES_COLUMNS)
    for key, table in state.spreads.items():
        _check_history(key, table, 1 + len(QUANTILES))
    check_arrays(state, plan if (plan := make_plan(document)).program else None)


def check_arrays(state: RunState, plan: Plan | None = None) -> None:
    """Check the dtypes of a state's arrays, and their shapes against each other and any plan."""
    # In the middle of an edit, a run keeps weights that may fit again when the edit is done. Such
    # arrays need only agree with each other.
    expected = {key: (f"{key!r:.40}", array.shape) for key, array in state.weights.items()}
    if plan:
        expected |= {entry.key: (entry.name, entry.shape) for entry in plan.stored_tensors}
    tables = {
        "value": state.weights,
        "gradient": state.gradients,
        "update": state.updates,
        "optimizer state": state.optimizer,
        "statistic": state.buffers,
    }
    for noun, arrays in tables.items():
        for key, array in arrays.items():
            name, shape = expected.get(key.partition("/")[0], (f"{key!r:.40}", array.shape))
            shape = () if key.endswith("/step") else shape
            dtype = "int64" if key.endswith(".num_batches_tracked") else "float32"
            if key.rpartition("@")[2].startswith(EXTRA_PREFIX) and array.dtype in EXTRA_DTYPES:
                dtype = array.dtype.name
            if array.shape != shape or array.dtype != dtype:
                wanted = f"{format_shape(shape)} {dtype}"
                raise CorruptFileError(
                    f"The {noun} of {name} must be {wanted}, not {_describe(array)}."
                )


def _check_history(key: str, table: np.ndarray, columns: int) -> None:
    if table.dtype != np.float64 or table.shape[1:] != (columns,):
        wanted = f"rows×{columns} float64"
        raise CorruptFileError(f"The history {key!r:.40} must be {wanted}, not {_describe(table)}.")
    steps, counts = table[:, 0], table[:, 1] if columns == _SERIES_COLUMNS else 1
    if not (np.isfinite(steps) & np.isfinite(counts) & (steps >= 0) & (counts >= 1)).all():
        raise CorruptFileError(f"The history {key!r:.40} has an impossible step or count.")


def _describe(array: np.ndarray) -> str:
    return f"{format_shape(array.shape)} {array.dtype}"
