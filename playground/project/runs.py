"""The runs of a project as JSON: their names, and their logs."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from numpy.typing import NDArray

from playground.model.document import Document
from playground.model.edits import MAX_NAME_LENGTH
from playground.project.entry import Entry
from playground.training.metrics.history import MAX_PINS, Pin
from playground.training.records import Phase
from playground.training.replay.log import (
    MAX_RUNS,
    Action,
    Checkpoint,
    LoadedWeights,
    LogEvent,
    LogPosition,
    RunLog,
    SavedRun,
    WeightEdit,
)
from playground.training.state import RunState
from playground.training.weights import MAX_WEIGHT

FILE = "runs.json"
MAX_THREADS = 1024


class MemberReaders(NamedTuple):
    """Each reads a member of the file by its number."""

    run: Callable[[int], SavedRun]
    document: Callable[[int], Document]
    weights: Callable[[int], LoadedWeights]
    origin: Callable[[int, Document], RunState]
    """Of a run, whose log begins with this document."""
    checkpoint: Callable[[int, int, Document], RunState]
    """Of a run, after so many events, which lead to this document."""
    pinned: Callable[[int, int], list[tuple[NDArray[Any], ...]]]
    """Of a run that has so many pins."""


def encode(runs: Sequence[SavedRun], place_of: Callable[[Document | LoadedWeights], int]) -> bytes:
    def action(done: Action) -> dict[str, object]:
        if isinstance(done, LoadedWeights):
            return {"weights": place_of(done)}
        if isinstance(done, WeightEdit):
            return {"key": done.element.key, "index": done.element.index, "value": done.value}
        return {"phase": done.value} if isinstance(done, Phase) else {"document": place_of(done)}

    def log(kept: RunLog, run: SavedRun) -> dict[str, object]:
        events = [
            {"step": each.step, "note": each.note} | action(each.action) for each in kept.events
        ]
        return {
            "document": place_of(kept.document),
            "origin": run.origin is not None,
            "checkpoints": [each.position.events for each in run.checkpoints],
            "threads": kept.threads,
            "arithmetic": kept.arithmetic,
            "events": events,
        }

    listed = [
        {
            "name": run.name,
            "number": run.number,
            "hidden": run.hidden,
            "ended": run.ended,
            "seconds": round(run.seconds, 3) if run.seconds < inf else None,
            "pins": [{"key": pin.key, "index": pin.index} for pin in run.pins],
            "log": run.log and log(run.log, run),
        }
        for run in runs
    ]
    return json.dumps(listed, indent=1).encode()


def decode(content: bytes, parts: MemberReaders) -> list[SavedRun]:
    root = Entry.parse(content, FILE)
    entries = list(root.elements())
    if not 1 <= len(entries) <= MAX_RUNS:
        raise root.damage(f"must list from 1 to {MAX_RUNS} runs.")
    runs: list[SavedRun] = []
    for place, entry in enumerate(entries):
        entry.only("name", "number", "hidden", "ended", "seconds", "pins", "log")
        run, number = parts.run(place), entry["number"].integer(1)
        if any(each.number == number for each in runs):
            raise entry["number"].damage("is that of another run.")
        if entry["log"].value is not None:
            run = _with_log(entry["log"], run, place, parts)
        pins, seconds = _pins(entry.get("pins", [])), entry.get("seconds", None)
        run = replace(
            run,
            name=entry["name"].text()[:MAX_NAME_LENGTH],
            number=number,
            hidden=entry.get("hidden", False).flag(),
            ended=entry.get("ended", False).flag(),
            seconds=inf if seconds.value is None else seconds.number(0, sys.float_info.max),
            pins=dict(zip(pins, parts.pinned(place, len(pins)), strict=True)),
        )
        runs.append(run)
    return runs


def _pins(entries: Entry) -> list[Pin]:
    pins = []
    for entry in entries.elements():
        entry.only("key", "index")
        pins.append(_element(entry))
    if len(pins) > MAX_PINS:
        raise entries.damage(f"has more than {MAX_PINS}.")
    return pins


def _element(entry: Entry) -> Pin:
    return Pin(entry["key"].text(), tuple(each.integer(0) for each in entry["index"].elements()))


def _with_log(entry: Entry, run: SavedRun, place: int, parts: MemberReaders) -> SavedRun:
    entry.only("document", "origin", "checkpoints", "threads", "arithmetic", "events")
    first = parts.document(entry["document"].integer(0))
    origin = parts.origin(place, first) if entry.get("origin", False).flag() else None
    if (earliest := origin.position.step if origin else 0) > run.state.position.step:
        raise entry.damage("begins after the run has ended.")
    events: list[LogEvent] = []
    for each in entry["events"].elements():
        step, action = (
            each["step"].integer(earliest, run.state.position.step),
            _action(each, parts),
        )
        events.append(LogEvent(step, action, each["note"].text()))
        if (earliest := step + (action is Phase.UPDATE)) > run.state.position.step:
            raise each.damage("is an update that the run never made.")
    threads = entry["threads"].integer(1, MAX_THREADS)
    log = RunLog(first, tuple(events), threads, entry["arithmetic"].text())
    checkpoints, count = [], 0
    for each in entry.get("checkpoints", []).elements():
        count = each.integer(count + 1, len(events))
        state = parts.checkpoint(place, count, log.document_at(count))
        if (step := state.position.step) != events[count - 1].step:
            raise each.damage("is not at the step of its event.")
        checkpoints.append(Checkpoint(LogPosition(step, count), state, permanent=True))
    return replace(run, log=log, origin=origin, checkpoints=tuple(checkpoints))


def _action(entry: Entry, parts: MemberReaders) -> Action:
    if "document" in entry.mapping():
        entry.only("step", "note", "document")
        return parts.document(entry["document"].integer(0))
    if "weights" in entry.mapping():
        entry.only("step", "note", "weights")
        return parts.weights(entry["weights"].integer(0))
    if "phase" in entry.mapping():
        entry.only("step", "note", "phase")
        return entry["phase"].choice({each.value: each for each in Phase})
    entry.only("step", "note", "key", "index", "value")
    return WeightEdit(_element(entry), entry["value"].number(-MAX_WEIGHT, MAX_WEIGHT))
