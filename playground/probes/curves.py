"""Probes of a run's curves over steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playground.model.planning.plan import Plan
from playground.probes.base import Probe, ProbeContext, ProbeSource, SourceProbe
from playground.training.diagnostics.sharpness import SHARPNESS, stability_limit
from playground.training.metrics import history as keys
from playground.training.metrics.history import Pin
from playground.training.records import Curve

MAX_LAYERS = 32


@dataclass(frozen=True)
class CurveSet:
    """A run's curves. The two tables are keyed by layer name, in running order."""

    train_loss: Curve
    test_loss: Curve
    validation_loss: Curve
    train_accuracy: Curve
    test_accuracy: Curve
    gradient_norm: Mapping[str, Curve]
    update_ratio: Mapping[str, Curve]
    layer_count: int
    """The number of trainable layers. The tables hold at most `MAX_LAYERS`, evenly spaced."""
    losses: Mapping[str, tuple[Curve, Curve]] = field(default_factory=dict)
    """If there are several losses, the training and the test curve of each, by its node's name."""
    balanced_accuracy: Curve | None = None
    """The test set's, if classes are lopsided."""
    sharpness: Mapping[str, Curve] = field(default_factory=dict)
    """The sharpness and, for SGD, the limit up to which it is stable. Empty unless measured."""


@dataclass(frozen=True)
class CurvesProbe(SourceProbe[CurveSet]):
    """Fetches the curves of the losses, the accuracy, the gradient norms and the update ratios."""

    runs_network, time_weight = False, 3

    points: int
    """The maximum number of points in a curve."""
    span: tuple[float, float] | None = None
    """The first and last step of interest."""

    def compute(self, context: ProbeSource) -> CurveSet:
        return curve_set(context, self.points, self.span)


def curve_set(source: ProbeSource, points: int, span: tuple[float, float] | None) -> CurveSet:
    history = source.history
    scores = source.trainer.evaluator.scores if isinstance(source, ProbeContext) else None
    layers = {spec.layer: spec.path for spec in source.plan.parameters if not spec.frozen}
    shown = evenly_spaced(list(layers), MAX_LAYERS)

    def curve(name: str) -> Curve:
        return history[name].curve(points, span)

    def with_latest(name: str, latest: float | None) -> Curve:
        """Append the score taken on pausing, because the history holds only scheduled ones."""
        recorded, steps = curve(name), history[name].table[:, 0]
        if latest is None or scores is None or scores.step <= steps.max(initial=-1):
            return recorded
        if span is not None and scores.step > span[1]:
            return recorded
        values = (np.append(x, latest) for x in (recorded.low, recorded.mean, recorded.high))
        return Curve(np.append(recorded.steps, scores.step), *values)

    gradients, updates = (
        {name: curve(keys.layer_key(kind, layers[name])) for name in shown}
        for kind in (keys.GRADIENT, keys.UPDATE)
    )
    program, losses = source.plan.program, {}
    for loss in program.losses if program and program.losses[1:] else ():
        train, test = (keys.layer_key(x, loss.path) for x in (keys.TRAIN_LOSS, keys.TEST_LOSS))
        latest = scores.losses.get(loss.path) if scores else None
        losses[loss.node.name] = curve(train), with_latest(test, latest)
    balanced = with_latest(
        keys.BALANCED_ACCURACY,
        scores.accuracies[0].value if scores and scores.is_lopsided else None,
    )
    return CurveSet(
        curve(keys.TRAIN_LOSS),
        with_latest(keys.TEST_LOSS, scores.loss if scores else None),
        with_latest(keys.VALIDATION_LOSS, scores.validation_loss if scores else None),
        with_latest(keys.TRAIN_ACCURACY, scores.train_accuracy if scores else None),
        with_latest(keys.TEST_ACCURACY, scores.accuracy if scores else None),
        gradients,
        updates,
        len(layers),
        losses,
        balanced if len(balanced.steps) else None,
        _with_limit(source.plan, curve(SHARPNESS)) if SHARPNESS in history else {},
    )


def _with_limit(plan: Plan, sharpness: Curve) -> dict[str, Curve]:
    """The limit is for the optimizer as it is now, with its schedule."""
    limits = np.array([stability_limit(plan, round(step)) for step in sharpness.steps], float)
    limit = {"limit": Curve(sharpness.steps, limits, limits, limits)}
    return {"measured": sharpness} | (limit if np.isfinite(limits).any() else {})


@dataclass(frozen=True)
class PinnedCurves:
    """The value, gradient and update of one pinned weight, over steps."""

    name: str
    """The weight's name, such as "fc1.weight[3, 0]"."""
    value: Curve
    gradient: Curve
    update: Curve


@dataclass(frozen=True)
class PinnedProbe(Probe[Mapping[Pin, PinnedCurves]]):
    """Fetches the curves of each pinned weight, at every step since it was pinned."""

    runs_network = False

    points: int
    span: tuple[float, float] | None = None

    def compute(self, context: ProbeContext) -> Mapping[Pin, PinnedCurves]:
        return {
            pin: PinnedCurves(
                spec.element_name(pin.index), *(x.curve(self.points, self.span) for x in series)
            )
            for pin, series in context.history.pinned.items()
            if (spec := pin.find(context.plan.parameters))
        }


def differ_tenfold(curves: list[Curve]) -> bool:
    """Whether curves are all positive, and so unlike in size that only a log scale shows each."""
    if not curves or not all(len(x.mean) and (x.mean > 0).all() for x in curves):
        return False
    medians = [float(np.median(x.mean)) for x in curves]
    return max(medians) > 10 * min(medians)


def evenly_spaced(items: list[Any], count: int) -> list[Any]:
    """Return all of the items, or `count` evenly spaced ones from the first to the last."""
    indices = np.linspace(0, len(items) - 1, min(len(items), count)).round()
    return [items[int(index)] for index in indices]


def moving_average(steps: np.ndarray, values: np.ndarray, time_constant: float) -> np.ndarray:
    """Smooth a curve, so that a point `time_constant` steps older counts 1/e as much.

    The average has no bias towards zero at its start. Values that are not finite are skipped, and
    stay as they are.
    """
    if not time_constant:
        return values
    finite, result = np.flatnonzero(np.isfinite(values)), values.tolist()
    decays = np.exp(-np.diff(steps[finite], prepend=-np.inf) / time_constant)
    total = count = 0.0
    for i, decay in zip(finite.tolist(), decays.tolist(), strict=True):
        total, count = decay * total + result[i], decay * count + 1
        result[i] = total / count
    return np.array(result, float)
