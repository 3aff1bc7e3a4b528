"""How good a network is on the test set, beside a guess that ignores the input."""

from collections.abc import Callable
from math import prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.data import DataDescription
from playground.model.planning.plan import Plan
from playground.training.batches import BatchLoader
from playground.training.devices import CPU
from playground.training.records import Scores, TargetRmse
from playground.training.runtime import Runtime
from playground.training.work import Work, run_to_end

_MAX_SAMPLES, _MAX_TOKENS = 2000, 32_000


def _quantities(plan: Plan) -> list[tuple[str, float]]:
    """The name and the unit of each error that a regression is scored by."""
    named = () if plan.require_program().reconstructs else plan.data.target_scales
    return [(each.name, each.std) for each in named] or [("", 1.0)]


def _limit(data: DataDescription) -> int:
    steps = data.input_shape[0] if data.tokens else 1
    return min(_MAX_SAMPLES, max(1, _MAX_TOKENS // steps))


def sample_size(data: DataDescription) -> int:
    """How many test samples the scores during training are of.

    It depends on the data alone, so that a curve stays one of the same samples through any edit.
    """
    return min(data.test_size, _limit(data))


def validation_size(data: DataDescription) -> int:
    """Likewise, how many validation samples."""
    return min(data.validation_size, _limit(data))


def measure(plan: Plan, ready: Runtime, data: BatchLoader, count: int) -> Work[list[Tensor]]:
    """The total validation loss, and then `_totals` over so many test samples."""
    rows = data.validation_rows(validation_size(plan.data))
    held = run_to_end(_totals(plan, ready, data.validation, rows))[0]
    return [held, *(yield from _totals(plan, ready, data.test, data.test_rows(count)))]


def _totals(
    plan: Plan,
    ready: Runtime,
    samples: Callable[[NDArray[Any]], tuple[Tensor, Tensor]],
    rows: NDArray[Any],
) -> Work[list[Tensor]]:
    """The loss; then right answers, or each squared error."""
    size, width = plan.document.training.batch_size, len(_quantities(plan))
    if ready.device == CPU:  # On a GPU, a smaller batch has to be the cure for lack of memory.
        size = plan.eval_batch_size
    loss, rest = (engine.zeros(n, dtype=engine.float64, device=ready.device) for n in ((), width))
    for start in range(0, len(rows), size):
        x, y = (each.to(ready.device) for each in samples(rows[start : start + size]))
        with ready.inspecting() as net:
            output, target = net(x), ready.target(x, y)
            loss += ready.loss(output, target).double() * len(x)
            if plan.is_classification:
                rest += (ready.predicted_class(output) == target).sum()
            else:
                rest += (output - target).double().square().reshape(-1, width).sum(0)
        yield start / len(rows)
    return [loss, *rest]


def scores(plan: Plan, data: BatchLoader, count: int, step: int, *totals: float) -> Scores:
    """From what `measure` found."""
    program, sampled = plan.require_program(), count if count < plan.data.test_size else None
    held, loss, *rest = totals
    validation = held / validation_size(plan.data) if plan.data.validation_size else None
    answers = count * prod(program.loss.inputs[1].shape)
    guess = data.baseline(program.reconstructs, plan.is_classification, count)
    if plan.is_classification:
        return Scores(step, loss / count, rest[0] / answers, float(guess), (), sampled, validation)
    quantities = _quantities(plan)
    guesses = np.reshape(guess, (-1, len(quantities))).mean(0).tolist()
    errors = (
        TargetRmse(name, unit * sqrt(total * len(quantities) / answers), unit * sqrt(guessed))
        for (name, unit), total, guessed in zip(quantities, rest, guesses, strict=True)
    )
    return Scores(step, loss / count, None, None, tuple(errors), sampled, validation)
