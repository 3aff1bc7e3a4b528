"""The runs of a project as JSON: their names, and their logs."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from playground.model.document import Document
from playground.model.edits import MAX_NAME_LENGTH
from playground.project.entry import Entry
from playground.training.history import Pin
from playground.training.log import (
    LARGEST_WEIGHT,
    MOST_RUNS,
    Action,
    Event,
    Loaded,
    Log,
    Stored,
    Typed,
)
from playground.training.views import Phase

FILE = "runs.json"
MAX_THREADS = 1024


class Parts(NamedTuple):
    """Each reads a member of the file by its number."""

    run: Callable[[int], Stored]
    document: Callable[[int], Document]
    weights: Callable[[int], Loaded]


def encode(runs: Sequence[Stored], place_of: Callable[[Document | Loaded], int]) -> bytes:
    def action(done: Action) -> dict[str, object]:
        if isinstance(done, Loaded):
            return {"weights": place_of(done)}
        if isinstance(done, Typed):
            return {"key": done.element.key, "index": done.element.index, "value": done.value}
        return {"phase": done.value} if isinstance(done, Phase) else {"document": place_of(done)}

    def log(kept: Log) -> dict[str, object]:
        events = [
            {"step": each.step, "note": each.note} | action(each.action) for each in kept.events
        ]
        how = {"threads": kept.threads, "arithmetic": kept.arithmetic}
        return {"document": place_of(kept.document), **how, "events": events}

    listed = [
        {"name": run.name, "number": run.number, "log": run.log and log(run.log)} for run in runs
    ]
    return json.dumps(listed, indent=1).encode()


def decode(content: bytes, parts: Parts) -> list[Stored]:
    root = Entry.parse(content, FILE)
    entries = list(root.elements())
    if not 1 <= len(entries) <= MOST_RUNS:
        raise root.damage(f"must list from 1 to {MOST_RUNS} runs.")
    runs: list[Stored] = []
    for place, entry in enumerate(entries):
        entry.only("name", "number", "log")
        run, number = parts.run(place), entry["number"].integer(1)
        if any(each.number == number for each in runs):
            raise entry["number"].damage("is that of another run.")
        log = None if entry["log"].value is None else _log(entry["log"], run, parts)
        runs.append(
            replace(run, log=log, name=entry["name"].text()[:MAX_NAME_LENGTH], number=number)
        )
    return runs


def _log(entry: Entry, run: Stored, parts: Parts) -> Log:
    entry.only("document", "threads", "arithmetic", "events")
    events: list[Event] = []
    earliest = 0
    for each in entry["events"].elements():
        step, action = (
            each["step"].integer(earliest, run.state.position.step),
            _action(each, parts),
        )
        events.append(Event(step, action, each["note"].text()))
        if (earliest := step + (action is Phase.UPDATE)) > run.state.position.step:
            raise each.damage("is an update that the run never made.")
    first, threads = (
        parts.document(entry["document"].integer(0)),
        entry["threads"].integer(1, MAX_THREADS),
    )
    return Log(first, tuple(events), threads, entry["arithmetic"].text())


def _action(entry: Entry, parts: Parts) -> Action:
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
    element = Pin(entry["key"].text(), tuple(each.integer(0) for each in entry["index"].elements()))
    return Typed(element, entry["value"].number(-LARGEST_WEIGHT, LARGEST_WEIGHT))
