"""What a run records about itself, and when. It depends on the step alone, not on who looks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, sqrt
from typing import Any

from numpy.typing import NDArray

from engine import Tensor
from playground.model.planning.plan import ParameterSpec, Plan
from playground.training.deferred import DeferredScalars
from playground.training.metrics import history, scoring, statistics
from playground.training.metrics.history import History, Pin
from playground.training.network import OutputRecorder
from playground.training.records import Scores
from playground.training.runtime import ForwardMode, Runtime
from playground.training.weights import ParameterSlot

_CHECKUPS = ((1000, 200), (200, 50), (50, 25), (10, 10), (0, 1))
"""From each step on, the steps between checkups."""


def norms_are_due(step: int) -> bool:
    return step % (1 if step <= 100 else 4 if step <= 2000 else 16) == 0


def scores_are_due(plan: Plan, step: int) -> bool:
    # Testing a sample costs about a third of training on it, so this is about 8% of a run.
    batch = min(plan.document.training.batch_size, plan.data.train_size)
    scored = scoring.sample_size(plan.data) + scoring.validation_size(plan.data)
    last = plan.data.validation_size > 0 and step == plan.total_steps
    return step in (10, 20, 40) or step % max(10, 4 * scored // batch) == 0 or last


def last_health_check(step: int) -> int:
    interval = next(interval for start, interval in _CHECKUPS if step >= start)
    return step - step % interval


@dataclass(frozen=True)
class SquaredNorms:
    """Sums of squares, so that those of a layer are the sum of its parameters'."""

    gradient_squares: float | None = None
    update_squares: float | None = None
    weight_squares: float | None = None

    @staticmethod
    def total(parts: Iterable["SquaredNorms"]) -> "SquaredNorms":
        columns = zip(*(vars(each).values() for each in parts), strict=True)
        known = ([each for each in column if each is not None] for column in columns)
        return SquaredNorms(*(sum(column) if column else None for column in known))

    @property
    def gradient_norm(self) -> float | None:
        return None if self.gradient_squares is None else sqrt(self.gradient_squares)

    @property
    def update_ratio(self) -> float | None:
        """‖update‖ / ‖weight before it‖."""
        moved, before = self.update_squares, self.weight_squares
        if moved is None or before is None:
            return None
        return sqrt(moved / before) if before else inf * moved if moved else 0.0


def measure_norms(
    slots: Mapping[ParameterSpec, ParameterSlot],
    readings: DeferredScalars,
    then: Callable[[dict[ParameterSpec, SquaredNorms]], object],
) -> None:
    sums: dict[tuple[ParameterSpec, int], Tensor] = {}
    for spec, slot in slots.items():
        update = slot.update
        before = None if update is None else slot.parameter.detach() - update
        for column, each in enumerate((slot.parameter.grad, update, before)):
            if each is not None:
                sums[spec, column] = statistics.sum_of_squares(each)
    places = list(sums)

    def hand_over(*values: float) -> None:
        found = dict(zip(places, values, strict=True))
        then({spec: SquaredNorms(*(found.get((spec, at)) for at in range(3))) for spec in slots})

    readings.read(hand_over, *sums.values())


def record_norms(past: History, ready: Runtime, readings: DeferredScalars, step: int) -> None:
    def note(name: str, value: float | None) -> None:
        if value is not None:
            past[name].append(step, value)

    def record(found: Mapping[ParameterSpec, SquaredNorms]) -> None:
        for path, specs in ready.trainable_layers.items():
            whole = SquaredNorms.total(found[spec] for spec in specs)
            note(history.layer_key(history.GRADIENT, path), whole.gradient_norm)
            note(history.layer_key(history.UPDATE, path), whole.update_ratio)
        for spec, norms in found.items():
            note(history.update_ratio_key(spec), norms.update_ratio)

    measure_norms(ready.trainable, readings, record)


def record_scores(past: History, scores: Scores) -> None:
    past[history.TEST_LOSS].append(scores.step, scores.loss)
    past[history.SKILL].append(scores.step, scores.skill)
    if scores.validation_loss is not None:
        past.record_validation(scores.step, scores.validation_loss)
    if scores.accuracy is not None:
        past[history.TEST_ACCURACY].append(scores.step, scores.accuracy)


def record_pins(
    past: History,
    slots: Mapping[ParameterSpec, ParameterSlot],
    readings: DeferredScalars,
    step: int,
) -> None:
    def record(pin: Pin, *values: float) -> None:
        for series, value in zip(past.pinned.get(pin, ()), values, strict=False):
            series.append(step, value)

    for pin in past.pinned:
        for spec, slot in slots.items():
            if pin.is_in(spec):
                readings.read(partial(record, pin), *slot.element(pin.index))


def record_health(
    past: History, ready: Runtime, x: Tensor, readings: DeferredScalars, step: int
) -> None:
    """Record how every parameter is distributed, and how many units have died or saturated."""

    def record(name: str, values: NDArray[Any]) -> None:
        past.quantiles[name].append(step, statistics.quantiles(values))

    for spec, slot in ready.trainable.items():
        for part, values in slot.tensors().items():
            readings.read(partial(record, f"{spec.key}/{part}"), statistics.subsample(values))

    measures = {
        history.DEAD: statistics.dead_fraction,
        history.SATURATED: statistics.saturated_fraction,
    }
    steps = ready.plan.nodes
    if any(statistics.can_die(x.layer) or statistics.can_saturate(x.layer) for x in steps.values()):
        with ready.inspecting(ForwardMode.TRAIN_NO_DROPOUT) as net:
            net(x.to(ready.device), recorder := OutputRecorder())
        for path, output in recorder.outputs.items():
            for kind, measure in measures.items():
                if (share := measure(steps[path], output)) is not None:
                    readings.read(partial(past[history.layer_key(kind, path)].append, step), share)
