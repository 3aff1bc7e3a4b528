"""Numbers over steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.probes.base import Probe, ProbeContext
from playground.training.metrics import history
from playground.training.metrics.history import Pin
from playground.training.records import Curve
from playground.training.trainer import Trainer

MAX_LAYERS = 32


@dataclass(frozen=True)
class CurveSet:
    """The two tables are keyed by layer name, in running order."""

    train_loss: Curve
    test_loss: Curve
    validation_loss: Curve
    test_accuracy: Curve
    gradient_norm: Mapping[str, Curve]
    update_ratio: Mapping[str, Curve]
    layers: int
    """How many learn. Of more than `MOST_LAYERS`, the tables hold so many, evenly spaced."""


@dataclass(frozen=True)
class CurvesProbe(Probe[CurveSet]):
    runs_network, time_weight = False, 3

    points: int
    """The most that a curve may have."""
    span: tuple[float, float] | None = None
    """The first and last step of interest."""

    def compute(self, scene: ProbeContext) -> CurveSet:
        return curve_set(scene.trainer, self.points, self.span)


def curve_set(trainer: Trainer, points: int, span: tuple[float, float] | None) -> CurveSet:
    past, scores = trainer.monitor.history, trainer.evaluator.scores
    layers = {spec.layer: spec.path for spec in trainer.plan.parameters if not spec.frozen}
    shown = evenly_spaced(list(layers), MAX_LAYERS)

    def curve(name: str) -> Curve:
        return past[name].curve(points, span)

    def scored(name: str, latest: float | None) -> Curve:
        """A score taken on pausing is shown, though the history holds only scheduled ones."""
        known, recorded = curve(name), past[name].table[:, 0]
        if latest is None or scores is None or scores.step <= recorded.max(initial=-1):
            return known
        if span is not None and scores.step > span[1]:
            return known
        values = (np.append(each, latest) for each in (known.low, known.mean, known.high))
        return Curve(np.append(known.steps, scores.step), *values)

    gradients, updates = (
        {name: curve(history.layer_key(kind, layers[name])) for name in shown}
        for kind in (history.GRADIENT, history.UPDATE)
    )
    return CurveSet(
        curve(history.TRAIN_LOSS),
        scored(history.TEST_LOSS, scores.loss if scores else None),
        scored(history.VALIDATION_LOSS, scores.validation_loss if scores else None),
        scored(history.TEST_ACCURACY, scores.accuracy if scores else None),
        gradients,
        updates,
        len(layers),
    )


@dataclass(frozen=True)
class PinnedCurves:
    name: str
    """As in "fc1.weight[3, 0]"."""
    value: Curve
    gradient: Curve
    update: Curve


@dataclass(frozen=True)
class PinnedProbe(Probe[Mapping[Pin, PinnedCurves]]):
    """Each pinned weight, at every step since it was pinned."""

    runs_network = False

    points: int
    span: tuple[float, float] | None = None

    def compute(self, scene: ProbeContext) -> Mapping[Pin, PinnedCurves]:
        return {
            pin: PinnedCurves(
                f"{spec.name}{list(pin.index)}", *(x.curve(self.points, self.span) for x in parts)
            )
            for pin, parts in scene.trainer.monitor.history.pinned.items()
            for spec in scene.plan.parameters
            if pin.is_in(spec)
        }


def evenly_spaced(items: list[Any], most: int) -> list[Any]:
    """All of them, or `most` from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), most)).round()
    return [items[int(place)] for place in places]


def moving_average(steps: NDArray[Any], values: NDArray[Any], reach: float) -> NDArray[Any]:
    """A moving mean, in which a point that is `reach` steps older counts 1/e as much.

    It has no bias towards zero at its start. What is not finite is skipped, and stays as it is.
    """
    if not reach:
        return values
    finite, result = np.flatnonzero(np.isfinite(values)), values.tolist()
    fades, total, count = np.exp(-np.diff(steps[finite], prepend=-np.inf) / reach), 0.0, 0.0
    for at, fade in zip(finite.tolist(), fades.tolist(), strict=True):
        total, count = fade * total + result[at], fade * count + 1
        result[at] = total / count
    return np.array(result, float)
