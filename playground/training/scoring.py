"""How good a network is on the test set, beside a guess that ignores the input."""

from collections.abc import Callable
from math import prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.data import Description
from playground.model.plan import Plan
from playground.training.batches import Batches
from playground.training.devices import CPU
from playground.training.machinery import Machinery
from playground.training.views import Error, Scores
from playground.training.work import Work, completed

_MAX_SAMPLES, _MAX_TOKENS = 2000, 32_000


def _quantities(plan: Plan) -> list[tuple[str, float]]:
    """The name and the unit of each error that a regression is scored by."""
    named = () if plan.finished().reconstructs else plan.data.quantities
    return [(each.name, each.std) for each in named] or [("", 1.0)]


def _limit(data: Description) -> int:
    steps = data.input_shape[0] if data.tokens else 1
    return min(_MAX_SAMPLES, max(1, _MAX_TOKENS // steps))


def sample_size(data: Description) -> int:
    """How many test samples the scores during training are of.

    It depends on the data alone, so that a curve stays one of the same samples through any edit.
    """
    return min(data.test_size, _limit(data))


def validation_size(data: Description) -> int:
    """Likewise, how many validation samples."""
    return min(data.validation_size, _limit(data))


def measure(plan: Plan, ready: Machinery, data: Batches, count: int) -> Work[list[Tensor]]:
    """The total validation loss, and then `_totals` over so many test samples."""
    rows = data.validation_rows(validation_size(plan.data))
    held = completed(_totals(plan, ready, data.validation, rows))[0]
    return [held, *(yield from _totals(plan, ready, data.test, data.test_rows(count)))]


def _totals(
    plan: Plan,
    ready: Machinery,
    samples: Callable[[NDArray[Any]], tuple[Tensor, Tensor]],
    rows: NDArray[Any],
) -> Work[list[Tensor]]:
    """The loss; then right answers, or each squared error."""
    size, width = plan.document.training.batch_size, len(_quantities(plan))
    if ready.device == CPU:  # On a GPU, a smaller batch has to be the cure for lack of memory.
        size = plan.scoring_batch
    loss, rest = (engine.zeros(n, dtype=engine.float64, device=ready.device) for n in ((), width))
    for start in range(0, len(rows), size):
        x, y = (each.to(ready.device) for each in samples(rows[start : start + size]))
        with ready.looking() as net:
            output, target = net(x), ready.target(x, y)
            loss += ready.loss(output, target).double() * len(x)
            if plan.classifies:
                rest += (ready.choose(output) == target).sum()
            else:
                rest += (output - target).double().square().reshape(-1, width).sum(0)
        yield start / len(rows)
    return [loss, *rest]


def scores(plan: Plan, data: Batches, count: int, step: int, *totals: float) -> Scores:
    """From what `measure` found."""
    program, sampled = plan.finished(), count if count < plan.data.test_size else None
    held, loss, *rest = totals
    validation = held / validation_size(plan.data) if plan.data.validation_size else None
    answers = count * prod(program.loss.inputs[1].shape)
    guess = data.baseline(program.reconstructs, plan.classifies, count)
    if plan.classifies:
        return Scores(step, loss / count, rest[0] / answers, float(guess), (), sampled, validation)
    quantities = _quantities(plan)
    guesses = np.reshape(guess, (-1, len(quantities))).mean(0).tolist()
    errors = (
        Error(name, unit * sqrt(total * len(quantities) / answers), unit * sqrt(guessed))
        for (name, unit), total, guessed in zip(quantities, rest, guesses, strict=True)
    )
    return Scores(step, loss / count, None, None, tuple(errors), sampled, validation)
