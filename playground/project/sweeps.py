"""A sweep's record as JSON: a member of a project file, or a file that a sweep resumes from."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from playground.experiments.sweeps.spec import MAX_SETTINGS, MAX_TRIALS, SweepSpec
from playground.experiments.sweeps.sweep import SweepRecord
from playground.experiments.trials import MAX_CURVE_POINTS, Status, TrialResult
from playground.project import validation
from playground.project.runs import MAX_THREADS
from playground.project.validation import Count, Finite, JsonLocation, Positive, StrictStruct
from playground.schema import Value

FILE = "sweep.json"
_Points = Annotated[list[Finite], Meta(max_length=MAX_CURVE_POINTS)]


class _ResultJson(StrictStruct, omit_defaults=True):
    status: Status
    step: Count
    steps: _Points
    losses: _Points
    validation_loss: Finite | None = None
    test_loss: Finite | None = None
    ranking_loss: Finite | None = None
    score_name: str = ""
    score: Finite | None = None
    error: str = ""


class _SweepJson(StrictStruct):
    names: Annotated[list[str], Meta(max_length=MAX_SETTINGS)]
    choices: Annotated[list[list[Value]], Meta(min_length=1, max_length=MAX_TRIALS)]
    seeds: Positive
    steps: Count | None
    threads: Annotated[int, Meta(ge=1, le=MAX_THREADS)]
    results: Annotated[list[_ResultJson], Meta(max_length=MAX_TRIALS)]


def encode(record: SweepRecord) -> bytes:
    spec, results = record.spec, [_ResultJson(**vars(result)) for result in record.results]
    choices = list(map(list, spec.choices))
    stored = _SweepJson(list(spec.names), choices, spec.seeds, spec.steps, record.threads, results)
    return validation.dumps(stored).encode()


def decode(content: bytes) -> SweepRecord:
    """Raises `CorruptFileError`."""
    stored: _SweepJson = validation.loads(content, _SweepJson, root := JsonLocation(FILE))
    results = []
    for index, each in enumerate(stored.results):
        if len(each.steps) != len(each.losses):
            raise (root / "results" / index).error("needs one loss for each step.")
        curve: dict[str, Any] = {"steps": tuple(each.steps), "losses": tuple(each.losses)}
        results.append(TrialResult(**msgspec.structs.asdict(each) | curve))
    with root.checking():
        choices = tuple(map(tuple, stored.choices))
        spec = SweepSpec(tuple(stored.names), choices, stored.seeds, stored.steps)
        return SweepRecord(spec, stored.threads, tuple(results))
