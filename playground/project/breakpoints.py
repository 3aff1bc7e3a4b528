"""A project's breakpoints as JSON."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, convert, structs

from playground.project import validation
from playground.project.validation import (
    MAX_INTEGER,
    Finite,
    JsonLocation,
    Positive,
    StrictStruct,
)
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

_NodePath = tuple[Annotated[int, Meta(ge=-MAX_INTEGER, le=MAX_INTEGER)], ...]
"""Copies of a repeated block have negative numbers."""


class _StepJson(StrictStruct, tag_field="kind", tag="step"):
    step: Positive


class _LayerJson(StrictStruct, tag_field="kind", tag="layer"):
    phase: Phase
    path: _NodePath


class _ThresholdJson(StrictStruct, tag_field="kind", tag="threshold"):
    quantity: WatchedQuantity
    above: bool
    value: Finite
    path: _NodePath | None


class _FindingJson(StrictStruct, tag_field="kind", tag="finding"):
    pass


_STRUCTS: dict[type, type] = {
    StepBreakpoint: _StepJson,
    NodeStop: _LayerJson,
    ThresholdBreakpoint: _ThresholdJson,
    FindingBreakpoint: _FindingJson,
}
"""The struct that stores each kind of breakpoint. Its fields are the first of that class."""
_CLASSES = {struct: kind for kind, struct in _STRUCTS.items()}


def encode(breakpoints: Sequence[Breakpoint]) -> bytes:
    stored: list[object] = [
        convert(x, _STRUCTS[type(x)], from_attributes=True) for x in breakpoints
    ]
    return validation.dumps(stored, indent=1).encode()


def decode(content: bytes) -> tuple[Breakpoint, ...]:
    schema = list[_StepJson | _LayerJson | _ThresholdJson | _FindingJson]
    stored = validation.loads(content, schema, JsonLocation(FILE))
    return tuple(_CLASSES[type(point)](*structs.astuple(point)) for point in stored)
