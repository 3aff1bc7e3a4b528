"""What a run measures about itself, and at which steps. No view affects this schedule."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, sqrt

import numpy as np

from engine import Tensor
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec
from playground.training.batches import Batch
from playground.training.deferred import DeferredScalars
from playground.training.metrics import history as keys
from playground.training.metrics import scoring, statistics
from playground.training.metrics.history import History, Pin
from playground.training.records import Scores
from playground.training.runtime import ForwardMode, Runtime
from playground.training.weights import ParameterSlot

_HEALTH_CHECK_INTERVALS = ((1000, 200), (200, 50), (50, 25), (10, 10), (0, 1))
"""Pairs of a step and, from that step on, the number of steps between health checks."""


def norms_are_due(step: int) -> bool:
    return step % (1 if step <= 100 else 4 if step <= 2000 else 16) == 0


def scores_are_due(plan: Plan, step: int) -> bool:
    # Testing a sample costs about a third of training on it, so this is about 8% of a run.
    batch = min(plan.document.training.batch_size, plan.data.train_size)
    scored = scoring.sample_size(plan.data) + scoring.validation_size(plan.data)
    if plan.head and plan.head.decodes:  # A pass for each token, and one for the loss.
        scored *= 1 + plan.head.target.shape[0]
    is_last = plan.data.validation_size > 0 and step == plan.total_steps
    interval = max(10, 4 * scored // batch)
    # Most is learned early, so until the first interval ends, the gaps double.
    is_early = step % 10 == 0 and (step // 10).bit_count() == 1 and step < max(interval, 41)
    return is_early or step % interval == 0 or is_last


def last_health_check(step: int) -> int:
    """Return the latest step, up to `step`, at which a health check was due."""
    interval = next(interval for start, interval in _HEALTH_CHECK_INTERVALS if step >= start)
    return step - step % interval


@dataclass(frozen=True)
class SquaredNorms:
    """Squared norms of a gradient, an update and the weight before it.

    A layer's are the sums of its parameters'.
    """

    gradient_squares: float | None = None
    update_squares: float | None = None
    weight_squares: float | None = None

    @staticmethod
    def total(parts: Iterable["SquaredNorms"]) -> "SquaredNorms":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        known = ([value for value in column if value is not None] for column in columns)
        return SquaredNorms(*(sum(column) if column else None for column in known))

    @property
    def gradient_norm(self) -> float | None:
        return None if self.gradient_squares is None else sqrt(self.gradient_squares)

    @property
    def update_ratio(self) -> float | None:
        """The norm of the update, divided by the norm of the weight before it."""
        update, weight = self.update_squares, self.weight_squares
        if update is None or weight is None:
            return None
        return sqrt(update / weight) if weight else inf * update if update else 0.0


def measure_norms(
    slots: Mapping[ParameterSpec, ParameterSlot],
    deferred: DeferredScalars,
    callback: Callable[[dict[ParameterSpec, SquaredNorms]], object],
) -> None:
    """Measure each parameter's squared norms, and pass them to `callback` once they are read."""
    ParameterSlot.compute_updates(slots.values())
    pairs: dict[tuple[ParameterSpec, int], tuple[Tensor, Tensor | None]] = {}
    for spec, slot in slots.items():
        if (grad := slot.parameter.grad) is not None:
            pairs[spec, 0] = grad, None
        if (update := slot.update) is not None:
            pairs[spec, 1], pairs[spec, 2] = (update, None), (slot.parameter, update)
    cells = list(pairs)  # The callback may wait long, and must not keep the tensors.

    def deliver(values: np.ndarray) -> None:
        by_cell = dict(zip(cells, values.tolist(), strict=True))
        callback({x: SquaredNorms(*(by_cell.get((x, i)) for i in range(3))) for x in slots})

    deferred.read(deliver, statistics.squared_distances(list(pairs.values())))


def record_norms(history: History, runtime: Runtime, deferred: DeferredScalars, step: int) -> None:
    """Record each layer's gradient norm and update ratio, and each parameter's update ratio."""

    def append(key: str, value: float | None) -> None:
        if value is not None:
            history[key].append(step, value)

    def record(by_parameter: Mapping[ParameterSpec, SquaredNorms]) -> None:
        for path, specs in runtime.trainable_layers.items():
            layer_norms = SquaredNorms.total(by_parameter[spec] for spec in specs)
            append(keys.layer_key(keys.GRADIENT, path), layer_norms.gradient_norm)
            append(keys.layer_key(keys.UPDATE, path), layer_norms.update_ratio)
        for spec, norms in by_parameter.items():
            append(keys.update_ratio_key(spec), norms.update_ratio)

    measure_norms(runtime.trainable, deferred, record)


def record_scores(history: History, scores: Scores) -> None:
    history[keys.TEST_LOSS].append(scores.step, scores.loss)
    if scores.skill is not None:
        history[keys.SKILL].append(scores.step, scores.skill)
    for path, loss in scores.losses.items() if len(scores.losses) > 1 else ():
        history[keys.layer_key(keys.TEST_LOSS, path)].append(scores.step, loss)
    if scores.validation_loss is not None:
        history.record_validation(scores.step, scores.validation_loss)
    if scores.accuracy is not None:
        history[keys.TEST_ACCURACY].append(scores.step, scores.accuracy)
    if scores.train_accuracy is not None:
        history[keys.TRAIN_ACCURACY].append(scores.step, scores.train_accuracy)
    if scores.is_lopsided:
        history[keys.BALANCED_ACCURACY].append(scores.step, scores.accuracies[0].value)


def record_pins(history: History, runtime: Runtime, deferred: DeferredScalars, step: int) -> None:
    """Record the value, gradient and update of each pinned weight."""

    def record(pin: Pin, *values: float) -> None:
        for series, value in zip(history.pinned.get(pin, ()), values, strict=False):
            series.append(step, value)

    for pin in history.pinned:
        if spec := pin.find(runtime.slots):
            deferred.read(partial(record, pin), *runtime.slots[spec].element(pin.index))


def record_health(
    history: History, runtime: Runtime, batch: Batch, deferred: DeferredScalars, step: int
) -> None:
    """Record how every parameter is distributed, and how many units have died or saturated."""

    def record(key: str, values: np.ndarray) -> None:
        history.quantiles[key].append(step, statistics.quantiles(values))

    ParameterSlot.compute_updates(runtime.trainable.values())
    tensors = {
        f"{spec.key}/{part}": values
        for spec, slot in runtime.trainable.items()
        for part, values in slot.tensors().items()
    }
    for key, sample in zip(tensors, statistics.subsamples(list(tensors.values())), strict=True):
        deferred.read(partial(record, key), sample)

    measures = {keys.DEAD: statistics.dead_fraction, keys.SATURATED: statistics.saturated_fraction}
    nodes = runtime.plan.nodes
    if any(node.layer.can_die or node.layer.can_saturate for node in nodes.values()):
        for (path, _), output in runtime.node_outputs(batch, ForwardMode.TRAIN_NO_DROPOUT).items():
            for kind, measure in measures.items():
                if (fraction := measure(nodes[path], output)) is not None:
                    series = history[keys.layer_key(kind, path)]
                    deferred.read(partial(series.append, step), fraction)
