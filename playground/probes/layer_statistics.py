"""Probes of every layer at once, over a batch of samples."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any

import numpy as np

import engine
from engine import Tensor
from playground.data.source import TARGET_FIELD
from playground.layers import Generate, Input, Loss
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.model.planning.planned import InputPort, OutputPort
from playground.probes.base import Probe, ProbeContext, ProbeSource, SourceProbe
from playground.probes.curves import evenly_spaced
from playground.training import prediction
from playground.training.batches import batch_size
from playground.training.metrics import statistics
from playground.training.weights import to_numpy

_MAX_LAYERS = 128
_MAX_POINTS, _MAX_FEATURES = 300, 8192


@dataclass(frozen=True)
class EdgeGradientNorms:
    """The Euclidean norm of the loss's gradient on each wire and output. Token ids have none."""

    wires: Mapping[InputPort, float]
    outputs: Mapping[OutputPort, float]
    """At a fork, an output's gradient is the sum of its wires'."""


class GradientFlowProbe(SourceProbe[EdgeGradientNorms]):
    """Measures the gradient on every wire, for a fixed batch."""

    reads_activations = True

    def compute(self, context: ProbeSource) -> EdgeGradientNorms | None:
        if not isinstance(context, ProbeContext):
            outputs = _norms(context.activation_gradients) if context.activation_gradients else {}
            return EdgeGradientNorms(_on_sole_wires(context.plan, outputs), outputs)
        # The norms would be of another batch than the cursor's, and ahead of it.
        if context.cursor:
            return None
        gradients = context.batch_trace.gradients
        return EdgeGradientNorms(_norms(gradients.wires), _norms(gradients.outputs))


def _on_sole_wires(plan: Plan, outputs: Mapping[OutputPort, float]) -> dict[InputPort, float]:
    """Give an output's gradient to its wire. At a fork, a script shows only the wires' sum."""
    sources = {
        (path, port): ((*path[:-1], ref[0]), ref[1])
        for path, node in plan.nodes.items()
        for port, ref in enumerate(node.sources)
        if not isinstance(ref, str)
    }
    uses = Counter(sources.values())
    return {wire: outputs[x] for wire, x in sources.items() if uses[x] == 1 and x in outputs}


def _norms(table: Mapping[Any, Tensor]) -> dict[Any, float]:
    totals = [statistics.sum_of_squares(tensor) for tensor in table.values()]
    return dict(zip(table, map(sqrt, engine.stack(totals).tolist()), strict=True))


@dataclass(frozen=True)
class Distribution:
    """A summary of the distribution of a tensor's values."""

    quantiles: np.ndarray
    """The `statistics.QUANTILES` of up to `statistics.MAX_SAMPLE_SIZE` values."""
    rms: float
    """The root mean square of all the values."""


@dataclass(frozen=True)
class LayerProfile:
    """The distributions of one layer's outputs and of their gradients."""

    path: NodePath
    name: str
    activations: Distribution
    gradients: Distribution | None
    """None if a watched script computes no gradient there."""
    dead: float | None
    """If the layer's units can die, the fraction that gave 0 for every sample."""
    saturated: float | None
    """If it can saturate, the fraction of values whose derivative is under 4% of the maximum."""


@dataclass(frozen=True)
class LayerProfiles:
    """The profiles of some of a network's `total` layers, over a batch of `samples`."""

    layers: tuple[LayerProfile, ...]
    """The profiles in running order. A block is replaced by the layers in it."""
    total: int
    samples: int


class LayerProfilesProbe(SourceProbe[LayerProfiles]):
    """Measures the activations and gradients of the layers, for a fixed batch."""

    reads_activations = True

    def compute(self, context: ProbeSource) -> LayerProfiles | None:
        plan, outputs, gradients = context.plan, context.activations, context.activation_gradients

        def profile(path: NodePath) -> LayerProfile:
            node, output = plan.nodes[path], outputs[path, 0].detach()
            measures = statistics.dead_fraction, statistics.saturated_fraction
            fractions = (measure(node, output) for measure in measures)
            dead, saturated = (None if x is None else x.item() for x in fractions)
            gradient = _distribution(gradients[path, 0]) if (path, 0) in gradients else None
            distributions = _distribution(output), gradient
            return LayerProfile(path, plan.qualified_name(path), *distributions, dead, saturated)

        numbers = (port for port, x in outputs.items() if x.is_floating_point())
        if not (paths := [path for path, index in numbers if not index and _is_layer(plan, path)]):
            return None
        shown, samples = evenly_spaced(paths, _MAX_LAYERS), len(outputs[paths[0], 0])
        return LayerProfiles(tuple(map(profile, shown)), len(paths), samples)


def _is_layer(plan: Plan, path: NodePath) -> bool:
    """Whether a node is neither an end, nor a block or its Input, which only pass values on."""
    node = plan.nodes[path]
    is_passive = node.bodies or (isinstance(node.layer, Input) and len(path) > 1)
    return not (is_passive or isinstance(node.layer, Loss | Generate))


def _distribution(values: Tensor) -> Distribution:
    sample = statistics.subsample(values).cpu()
    rms = sqrt(statistics.sum_of_squares(values).item() / values.numel())
    return Distribution(statistics.quantiles(sample.numpy()), rms)


@dataclass(frozen=True)
class PointCloud:
    """Test samples as points in a plane, for a scatter plot."""

    points: np.ndarray
    """Points × 2, along the first two principal components."""
    explained_variance: tuple[float, float]
    """Each component's fraction of the variance."""
    values: np.ndarray
    """Each point's class index; or without classes, its last target in its own units."""
    classes: tuple[str, ...]
    samples: np.ndarray
    """Each point's index in the test set. If each time step has a class, each is a point."""
    non_finite: int
    """How many points were left out because they are not finite."""


@dataclass(frozen=True)
class ProjectionProbe(Probe[PointCloud]):
    """Projects a node's outputs for the first test samples onto two principal components."""

    path: NodePath

    def compute(self, context: ProbeContext) -> PointCloud | None:
        plan, runtime = context.plan, context.trainer.runtime
        if (node := plan.nodes.get(self.path)) is None:
            return None
        target_shape, classes = plan.data.target_shape, plan.data.classes
        per_step = (
            bool(classes) and len(target_shape) == 1 and node.output.shape[:-1] == target_shape
        )
        points_per_sample = target_shape[0] if per_step else 1
        test = context.trainer.data.test(slice(max(1, _MAX_POINTS // points_per_sample)))
        parts = []
        for batch in context.batches(test):
            if (output := runtime.node_outputs(batch).get((self.path, 0))) is None:
                return None
            rows = output.flatten(0, 1) if per_step else output.reshape(len(output), -1)
            parts.append(rows[:, :: ceil(rows.size(1) / _MAX_FEATURES)].double())
        rows = engine.cat(parts)[:_MAX_POINTS]
        labels = test[TARGET_FIELD].numpy().reshape(batch_size(test), -1)
        if plan.data.has_masks:  # Its last class, so that the background does not stand for all.
            labels = labels.max(1, keepdims=True)
        labels = labels.reshape(-1) if per_step else labels[:, -1]
        samples = np.arange(len(rows)) // points_per_sample
        finite = rows.isfinite().all(1)
        kept = np.flatnonzero(to_numpy(finite))
        points, explained = _pca(rows[finite])
        values = prediction.unscale_last_target(plan, labels[kept])
        return PointCloud(points, explained, values, classes, samples[kept], len(rows) - len(kept))


def _pca(rows: Tensor) -> tuple[np.ndarray, tuple[float, float]]:
    """Project rows onto their first two principal components.

    It decomposes the covariance or the Gram matrix, whichever is smaller, so many features cost
    little.
    """
    points, fractions = np.zeros((len(rows), 2)), np.zeros(2)
    if len(rows) > 1:
        centred = rows - rows.mean(0)
        few_features = centred.size(1) < len(centred)
        products = centred.T @ centred if few_features else centred @ centred.T
        variances, vectors = np.linalg.eigh(to_numpy(products))
        variances, top = variances[::-1].clip(0), vectors[:, ::-1][:, :2]
        projected = to_numpy(centred) @ top if few_features else top * np.sqrt(variances[:2])
        # An axis may point either way. This picks the same way from one step to the next.
        projected *= np.where(np.cos(np.arange(len(rows))) @ projected < 0, -1, 1)
        points[:, : projected.shape[1]] = projected
        fractions[: projected.shape[1]] = variances[:2] / (variances.sum() or 1)
    return points, (float(fractions[0]), float(fractions[1]))
