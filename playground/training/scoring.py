"""How good a network is on the test set, beside a guess that ignores the input."""

from math import prod, sqrt

import numpy as np

import engine
from engine import Tensor
from playground.model.plan import Plan
from playground.training.batches import Batches
from playground.training.devices import CPU
from playground.training.machinery import Machinery
from playground.training.views import Error, Scores


def _quantities(plan: Plan) -> list[tuple[str, float]]:
    """The name and the unit of each error that a regression is scored by."""
    named = () if plan.finished().reconstructs else plan.data.quantities
    return [(each.name, each.std) for each in named] or [("", 1.0)]


def measure(plan: Plan, ready: Machinery, data: Batches) -> list[Tensor]:
    """Test totals: the loss; then the right answers, or each quantity's squared error."""
    size, count = plan.document.training.batch_size, len(_quantities(plan))
    if ready.device == CPU:  # On a GPU, a smaller batch has to be the cure for lack of memory.
        size = max(64, size)
    loss, rest = (engine.zeros(n, dtype=engine.float64, device=ready.device) for n in ((), count))
    for start in range(0, plan.data.test_size, size):
        x, y = (each.to(ready.device) for each in data.test(slice(start, start + size)))
        output, target = ready.net(x), ready.target(x, y)
        loss += ready.loss(output, target).double() * len(x)
        if plan.classifies:
            rest += (ready.choose(output) == target).sum()
        else:
            rest += (output - target).double().square().reshape(-1, count).sum(0)
    return [loss, *rest]


def scores(plan: Plan, data: Batches, step: int, loss: float, *rest: float) -> Scores:
    """From what `measure` found."""
    count, program = plan.data.test_size, plan.finished()
    answers = count * prod(program.loss.inputs[1].shape)
    guess = data.baseline(program.reconstructs, plan.classifies)
    if plan.classifies:
        return Scores(step, loss / count, rest[0] / answers, float(guess))
    quantities = _quantities(plan)
    guesses = np.reshape(guess, (-1, len(quantities))).mean(0).tolist()
    errors = (
        Error(name, unit * sqrt(total * len(quantities) / answers), unit * sqrt(guessed))
        for (name, unit), total, guessed in zip(quantities, rest, guesses, strict=True)
    )
    return Scores(step, loss / count, None, None, tuple(errors))
