"""Every layer at once, over a batch of samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.model.document import NodePath
from playground.probes.base import Probe, ProbeContext
from playground.probes.curves import evenly_spaced
from playground.training import prediction
from playground.training.metrics import statistics
from playground.training.network import OutputRecorder
from playground.training.tracing import InputPort
from playground.training.weights import to_numpy

_MOST_LAYERS = 128
_MOST_POINTS, _MOST_FEATURES = 300, 8192


@dataclass(frozen=True)
class EdgeGradientNorms:
    """The Euclidean norm of the loss's gradient. Where ids flow there is none."""

    wires: Mapping[InputPort, float]
    outputs: Mapping[NodePath, float]
    """At a fork, an output's gradient is the sum of its wires'."""


@dataclass(frozen=True)
class GradientFlowProbe(Probe[EdgeGradientNorms]):
    def compute(self, scene: ProbeContext) -> EdgeGradientNorms | None:
        if scene.cursor:  # These are of another batch, and would come before the backward pass.
            return None
        gradients = scene.batch_trace.gradients
        return EdgeGradientNorms(_norms(gradients.wires), _norms(gradients.outputs))


def _norms(table: Mapping[Any, Tensor]) -> dict[Any, float]:
    totals = [statistics.sum_of_squares(each) for each in table.values()]
    return dict(zip(table, map(sqrt, engine.stack(totals).tolist()), strict=True))


@dataclass(frozen=True)
class Distribution:
    quantiles: NDArray[Any]
    """At `statistics.SHARES`, of up to `statistics.SAMPLED` values."""
    rms: float
    """The root mean square of them all."""


@dataclass(frozen=True)
class LayerProfile:
    path: NodePath
    name: str
    activations: Distribution
    gradients: Distribution
    dead: float | None
    """For a ReLU, the share of its units that gave 0 for every sample."""
    saturated: float | None
    """For a Tanh or a Sigmoid, the share of its values where its slope is under 4% of its most."""


@dataclass(frozen=True)
class LayerProfiles:
    layers: tuple[LayerProfile, ...]
    """In running order. Blocks are left out in favour of what is in them."""
    total: int
    samples: int


@dataclass(frozen=True)
class LayerProfilesProbe(Probe[LayerProfiles]):
    def compute(self, scene: ProbeContext) -> LayerProfiles:
        trace, plan = scene.batch_trace, scene.plan
        gradients = trace.gradients.outputs

        def profile(path: NodePath) -> LayerProfile:
            step, output = plan.nodes[path], trace.outputs[path].detach()
            shares = (
                statistics.dead_fraction(step, output),
                statistics.saturated_fraction(step, output),
            )
            dead, saturated = (None if each is None else each.item() for each in shares)
            spreads = _distribution(output), _distribution(gradients[path])
            return LayerProfile(path, plan.qualified_name(path), *spreads, dead, saturated)

        paths = [path for path in gradients if is_layer(scene, path)]
        return LayerProfiles(
            tuple(map(profile, evenly_spaced(paths, _MOST_LAYERS))), len(paths), len(trace.x)
        )


def is_layer(scene: ProbeContext, path: NodePath) -> bool:
    """Not a block, nor the Input inside one, which both only repeat another node's values."""
    step = scene.plan.nodes[path]
    return not step.bodies and bool(step.sources or len(path) == 1)


def _distribution(values: Tensor) -> Distribution:
    some = statistics.subsample(values).cpu()
    rms = sqrt(statistics.sum_of_squares(values).item() / values.numel())
    return Distribution(statistics.quantiles(some.numpy()), rms)


@dataclass(frozen=True)
class PointCloud:
    points: NDArray[Any]
    """Points × 2, along the first two principal components."""
    explained_variance: tuple[float, float]
    """Each one's share of the variance."""
    values: NDArray[Any]
    """Each point's class number; or without classes, its last target in its own units."""
    classes: tuple[str, ...]
    samples: NDArray[Any]
    """Each point's place in the test set. Where each step has a class, each is a point."""
    non_finite: int
    """Points that are left out."""


@dataclass(frozen=True)
class ProjectionProbe(Probe[PointCloud]):
    """A node's outputs for the first test samples, seen from the side where they vary most."""

    path: NodePath

    def compute(self, scene: ProbeContext) -> PointCloud | None:
        plan, ready = scene.plan, scene.trainer.runtime
        if (step := plan.nodes.get(self.path)) is None:
            return None
        steps = plan.data.target_shape
        by_step = bool(plan.data.classes and steps) and step.output.shape[:-1] == steps
        x, y = scene.trainer.data.test(slice(max(1, _MOST_POINTS // (steps[0] if by_step else 1))))
        parts = []
        for _, batch in scene.batches(x):
            with ready.inspecting() as net:
                net(batch, recorder := OutputRecorder())
            if (output := recorder.outputs.get(self.path)) is None:
                return None
            rows = output.flatten(0, 1) if by_step else output.reshape(len(output), -1)
            parts.append(rows[:, :: -(-rows.size(1) // _MOST_FEATURES)].double())
        rows, labels = engine.cat(parts)[:_MOST_POINTS], y.numpy()
        labels = labels.reshape(-1) if by_step else labels.reshape(len(x), -1)[:, -1]
        samples = np.arange(len(rows)) // (steps[0] if by_step else 1)
        finite = rows.isfinite().all(1)
        kept = np.flatnonzero(to_numpy(finite))
        places, explained = _principal(rows[finite])
        values, classes = prediction.unscale_last_target(plan, labels[kept]), plan.data.classes
        return PointCloud(places, explained, values, classes, samples[kept], len(rows) - len(kept))


def _principal(rows: Tensor) -> tuple[NDArray[Any], tuple[float, float]]:
    """From the points' products with each other, which are few however many features there are."""
    places, shares = np.zeros((len(rows), 2)), np.zeros(2)
    if len(rows) > 1:
        centred = rows - rows.mean(0)
        few = centred.size(1) < len(centred)
        variances, vectors = np.linalg.eigh(
            to_numpy(centred.T @ centred if few else centred @ centred.T)
        )
        variances, vectors = variances[::-1].clip(0), vectors[:, ::-1][:, :2]
        found = to_numpy(centred) @ vectors if few else vectors * np.sqrt(variances[:2])
        # An axis may point either way. This picks the same way from one step to the next.
        found *= np.where(np.cos(np.arange(len(rows))) @ found < 0, -1, 1)
        places[:, : found.shape[1]] = found
        shares[: found.shape[1]] = variances[:2] / (variances.sum() or 1)
    return places, (float(shares[0]), float(shares[1]))
