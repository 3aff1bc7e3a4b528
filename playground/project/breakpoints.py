"""A project's breakpoints as JSON."""

import json
import sys
from collections.abc import Sequence

from playground.model.document import NodePath
from playground.project.entry import Entry
from playground.training.records import Phase
from playground.training.replay.breakpoints import (
    Breakpoint,
    FindingBreakpoint,
    StepBreakpoint,
    ThresholdBreakpoint,
    WatchedQuantity,
)
from playground.training.replay.recorded_step import NodeStop

FILE = "breakpoints.json"


def encode(points: Sequence[Breakpoint]) -> bytes:
    return json.dumps(list(map(_encode, points)), indent=1).encode()


def _encode(point: Breakpoint) -> dict[str, object]:
    match point:
        case StepBreakpoint(step):
            return {"kind": "step", "step": step}
        case NodeStop(phase, path):
            return {"kind": "layer", "phase": phase.value, "path": path}
        case ThresholdBreakpoint(quantity, above, value, path):
            limit = {"quantity": quantity.value, "above": above, "value": value}
            return {"kind": "threshold", **limit, "path": path}
        case FindingBreakpoint():
            return {"kind": "finding"}


def decode(content: bytes) -> tuple[Breakpoint, ...]:
    return tuple(map(_decode, Entry.parse(content, FILE).elements()))


def _decode(entry: Entry) -> Breakpoint:
    keys = {
        "step": ["step"],
        "layer": ["phase", "path"],
        "threshold": ["quantity", "above", "value", "path"],
        "finding": [],
    }
    entry.only("kind", *entry["kind"].choice(keys))
    match entry["kind"].value:
        case "step":
            return StepBreakpoint(entry["step"].integer(1))
        case "layer":
            return NodeStop(
                entry["phase"].choice({x.value: x for x in Phase}), _path(entry["path"])
            )
        case "threshold":
            return ThresholdBreakpoint(
                entry["quantity"].choice({x.value: x for x in WatchedQuantity}),
                entry["above"].flag(),
                entry["value"].number(-sys.float_info.max, sys.float_info.max),
                None if entry["path"].value is None else _path(entry["path"]),
            )
    return FindingBreakpoint()


def _path(entry: Entry) -> NodePath:
    """Copies of a repeated block have negative numbers."""
    return tuple(each.integer(-(2**53)) for each in entry.elements())
