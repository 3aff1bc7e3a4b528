"""Probes of a network over a plane that two of its input features span."""

from dataclasses import dataclass

import numpy as np

import engine
from playground.data import Plane
from playground.data.source import INPUT_FIELD, TARGET_FIELD
from playground.model.planning.plan import Plan
from playground.probes import inputs
from playground.probes.base import Probe, ProbeContext
from playground.training import prediction
from playground.training.batches import Batch
from playground.training.weights import to_numpy

_MAX_POINTS = 1000
_MARGIN = 0.06

AxisPair = tuple[int, int] | None
"""Two of `inputs.axes`, horizontal and vertical; or None for the first two."""


@dataclass(frozen=True)
class PlaneArea:
    """A rectangle in the features' own units. The cells of a map tile it, with row 0 at the top."""

    axes: tuple[int, int]
    names: tuple[str, str]
    x_range: tuple[float, float]
    y_range: tuple[float, float]


class InputGrid:
    """Inputs on a square grid that covers the training data. Other features are at their mean."""

    def __init__(
        self, context: ProbeContext, wanted: AxisPair, resolution: int, extent: float = 0
    ) -> None:
        """With an `extent`, the grid also covers all prepared inputs up to that size."""
        plan, self.axes = context.plan, list(inputs.plane_axes(context.plan, wanted))
        features, source = inputs.features(plan), plan.document.data
        self._features = [features[axis] for axis in self.axes]
        self.train = _inputs_and_targets(context.trainer.data.train_sample(_MAX_POINTS))
        train_points = self.train[0][:, self.axes].astype(np.float64)
        low, high = train_points.min(0), train_points.max(0)
        if isinstance(source, Plane):
            high = np.full(2, np.abs(train_points).max())
            low = -high
        if extent:
            low, high = np.minimum(low, -extent), np.maximum(high, extent)
        margin = np.where(high > low, _MARGIN * (high - low), 1)
        bounds = np.array([low - margin, high + margin])
        fractions = (np.arange(resolution)[:, None] + 0.5) / resolution
        centres = bounds[0] + fractions * (bounds[1] - bounds[0])
        points = np.stack(np.meshgrid(centres[:, 0], centres[::-1, 1]), -1).reshape(-1, 2)
        x = np.tile(self.train[0].mean(0), (len(points), 1))
        x[:, self.axes] = points
        x = source.features(x[:, :2]) if isinstance(source, Plane) else x
        self.batch = {INPUT_FIELD: engine.from_numpy(x)}
        x_range, y_range = map(tuple, self._unscale(bounds).T.tolist())
        first, second = (feature.name for feature in self._features)
        self.area = PlaneArea((self.axes[0], self.axes[1]), (first, second), x_range, y_range)

    def _unscale(self, points: np.ndarray) -> np.ndarray:
        stds, means = np.array([(x.std, x.mean) for x in self._features]).T
        return np.asarray(points * stds + means)

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        return self._unscale(x[..., self.axes])


def _inputs_and_targets(batch: Batch) -> list[np.ndarray]:
    return [batch[name].numpy() for name in (INPUT_FIELD, TARGET_FIELD)]


def has_boundary(plan: Plan) -> bool:
    """Whether the input lies in a plane, and the network predicts the target from that alone."""
    head = plan.head
    is_function = head and head.field == TARGET_FIELD and head.graph.fields == (INPUT_FIELD,)
    return has_plane(plan) and bool(is_function or plan.program is None)


def has_plane(plan: Plan) -> bool:
    """Whether the input has two numeric features to plot against each other."""
    return len(inputs.axes(plan)) > 1


@dataclass(frozen=True)
class DecisionRegions:
    """A network's predictions over a plane, and the samples to draw on them.

    `values` and `targets` are class indices; or without `classes`, the last target in its own
    units.
    """

    area: PlaneArea
    values: np.ndarray
    """The prediction in each cell. NaN where the output is not finite."""
    confidence: np.ndarray | None
    """The probability of each cell's class."""
    classes: tuple[str, ...]
    points: np.ndarray
    """The (x, y) of up to a thousand training samples, and as many test samples."""
    targets: np.ndarray
    samples: np.ndarray
    """Each point's index in the test set, or −1 for a training sample."""


@dataclass(frozen=True)
class BoundaryProbe(Probe[DecisionRegions]):
    """Computes the decision boundary, or a regression's surface, on a grid."""

    axes: AxisPair = None
    resolution: int = 64

    def compute(self, context: ProbeContext) -> DecisionRegions | None:
        plan, shape, confidence = context.plan, (self.resolution, self.resolution), None
        if not has_boundary(plan):
            return None
        grid = InputGrid(context, self.axes, self.resolution)
        output = to_numpy(context.predict(grid.batch))
        if plan.is_classification:
            probabilities = prediction.probabilities(plan, output)
            values, confidence = probabilities.argmax(-1), probabilities.max(-1).reshape(shape)
        else:
            values = prediction.unscale_last_target(plan, output[:, -1])
        values = np.where(np.isfinite(output).all(1), values, np.nan).reshape(shape)
        test = _inputs_and_targets(context.trainer.data.test(slice(_MAX_POINTS)))
        x, y = (np.concatenate(pair) for pair in zip(grid.train, test, strict=True))
        samples = np.arange(-len(grid.train[0]), len(test[0])).clip(min=-1)
        targets = prediction.unscale_last_target(plan, y.reshape(len(y), -1)[:, -1])
        classes, points = plan.data.classes, grid.coordinates(x)
        return DecisionRegions(grid.area, values, confidence, classes, points, targets, samples)
