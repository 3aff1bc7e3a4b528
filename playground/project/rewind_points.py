"""The few checkpoints that a project file keeps only to make rewinding quick.

Replay can compute each of them again. So one that is not sound is left out, and nothing is lost.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from zipfile import BadZipFile

from playground.project import states
from playground.project.validation import CorruptFileError, Count, StrictStruct
from playground.training.replay.checkpoints import SAVED_BUDGET, evenly_spread
from playground.training.replay.log import Checkpoint, LogPosition, RunLog, SavedRun

_FOLDER = "rewind/{}/"


class RewindPointJson(StrictStruct):
    """The `LogPosition` of a rewind point, as a log lists it."""

    step: Count
    events: Count


def choose(runs: Sequence[SavedRun], budget: int = SAVED_BUDGET) -> list[SavedRun]:
    """Keep only the rewind points that fit a budget of bytes, which the first runs have first."""
    chosen = []
    for run in runs:
        kept = evenly_spread(run.rewind_points, _first_step(run), run.state.position.step, budget)
        budget -= sum(x.size for x in kept)
        chosen.append(replace(run, rewind_points=tuple(kept)))
    return chosen


def encode(
    prefix: str, log: RunLog, points: Sequence[Checkpoint]
) -> tuple[list[RewindPointJson], dict[str, bytes]]:
    """Return the list of a log's rewind points, and their members."""
    listed, members = list[RewindPointJson](), dict[str, bytes]()
    for point in points:
        folder, document = _FOLDER.format(len(listed)), log.document_at(point.position.events)
        with suppress(CorruptFileError):
            members |= states.encode(prefix + folder, document, point.state)
            listed.append(RewindPointJson(*point.position))
    return listed, members


def decode(
    read: states.Reader, prefix: str, run: SavedRun, listed: Sequence[RewindPointJson]
) -> Iterator[Checkpoint]:
    """Yield those of a run's rewind points that can be read, and that lie on its log."""
    log = run.log
    assert log is not None
    for index, point in enumerate(listed):
        step, events = position = LogPosition(point.step, point.events)
        is_in_run = _first_step(run) < step < run.state.position.step
        if is_in_run and log.after_update(step) <= position <= log.before_update(step + 1):
            # Beyond the first two, these are what zipfile lets through for a corrupt member.
            with suppress(
                CorruptFileError, BadZipFile, zlib.error, EOFError, RuntimeError, ValueError
            ):
                state = states.decode(read, prefix + _FOLDER.format(index), log.document_at(events))
                if state.position.step == step and state.weights:
                    yield Checkpoint(position, state)


def _first_step(run: SavedRun) -> int:
    return run.origin.position.step if run.origin else 0
