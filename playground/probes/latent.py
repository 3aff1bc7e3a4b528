"""Probes of a plane that two values of a sampler's latent span.

The latent's other values are held at 0, the mean of the noise that replaces it in sampling.
"""

from dataclasses import dataclass
from math import ceil, prod

import numpy as np

import engine
from playground.data.features import to_own_units
from playground.data.source import TARGET_FIELD
from playground.model.planning.plan import Plan
from playground.probes import inputs
from playground.probes.base import Probe, ProbeContext
from playground.probes.generated import SampleSheet, generate_stages, sampler_of
from playground.probes.inputs import InputPreview
from playground.training import prediction
from playground.training.batches import batch_size
from playground.training.network import sampling_noise
from playground.training.weights import to_numpy

GRID_EXTENT = 2.0
"""The grid of decoded samples reaches this far from 0, as 95% of the noise does along an axis."""
_MAX_POINTS, _MIN_EXTENT = 500, 3

LatentAxes = tuple[int, int]
"""The horizontal and the vertical value's index in the flattened latent."""


def latent_size(plan: Plan) -> int:
    """The number of values in the sampler's latent, or 0 if there is none."""
    sampler = sampler_of(plan)
    return prod(sampler.latent.shape) if sampler and sampler.latent else 0


def _decode(context: ProbeContext, axes: LatentAxes, points: np.ndarray, sample: int) -> np.ndarray:
    """Generate the sample at each point. An axis that the latent lacks has no effect."""
    sampler, size = sampler_of(context.plan), latent_size(context.plan)
    assert sampler and sampler.latent
    latents = np.zeros((len(points), size), np.float32)
    for axis, values in zip(axes, points.T, strict=True):
        latents[:, axis : axis + 1] = values[:, None]
    shaped = engine.from_numpy(latents.reshape(-1, *sampler.latent.shape))
    return to_numpy(generate_stages(context, np.full(len(points), sample), shaped)[-1])


@dataclass(frozen=True)
class LatentPoints:
    """The first test samples, placed by their latents. There are none if it is only noise."""

    axes: LatentAxes
    points: np.ndarray
    """Samples × 2. Row n is test sample n."""
    targets: np.ndarray
    """Each sample's class index; or without classes, its last target in its own units."""
    classes: tuple[str, ...]
    extent: int
    """A distance from 0, along either axis, that holds the noise and nearly all the points."""


@dataclass(frozen=True)
class LatentPointsProbe(Probe[LatentPoints]):
    """Encodes the first test samples."""

    time_weight = 2

    axes: LatentAxes = (0, 1)

    def compute(self, context: ProbeContext) -> LatentPoints | None:
        plan, runtime, size = context.plan, context.trainer.runtime, latent_size(context.plan)
        if (sampler := sampler_of(plan)) is None or not size:
            return None
        encoder = runtime.program.network.part(sampler.given)
        if not encoder.fields:
            return LatentPoints(self.axes, np.empty((0, 2)), np.empty(0), (), _MIN_EXTENT)
        test, parts = context.trainer.data.test(slice(_MAX_POINTS)), []
        for index, batch in enumerate(context.batches(test)):
            key = sampling_noise(plan.document.training.seed, index * plan.inspection_batch_size)
            with runtime.inspecting():
                latents = runtime.run(encoder, batch, key)[0].reshape(-1, size)
            parts.append(engine.stack([latents[:, min(x, size - 1)] for x in self.axes], 1))
        points = np.where(np.less(self.axes, size), to_numpy(engine.cat(parts)), 0)
        labels = test[TARGET_FIELD].numpy().reshape(batch_size(test), -1)
        labels = labels.max(1) if plan.data.has_masks else labels[:, -1]
        reach = np.quantile(np.abs(np.nan_to_num(points, posinf=0, neginf=0)), 0.99)
        targets, extent = prediction.unscale_last_target(plan, labels), ceil(reach)
        return LatentPoints(self.axes, points, targets, plan.data.classes, max(_MIN_EXTENT, extent))


@dataclass(frozen=True)
class DecodedSample:
    """The sample that is generated from one point of the latent plane."""

    point: tuple[float, float]
    preview: InputPreview
    values: np.ndarray | None = None
    """If the sample is a flat row, its features in their own units."""


@dataclass(frozen=True)
class DecodedSampleProbe(Probe[DecodedSample]):
    """Decodes one point of the latent plane."""

    axes: LatentAxes = (0, 1)
    point: tuple[float, float] = (0.0, 0.0)
    sample: int = 0
    """The test sample that supplies any fields on which the decoder is conditioned."""

    def compute(self, context: ProbeContext) -> DecodedSample | None:
        if not latent_size(context.plan):
            return None
        (sample,), values = _decode(context, self.axes, np.array([self.point]), self.sample), None
        if features := inputs.features(context.plan):
            values = to_own_units(features, sample)
        return DecodedSample(self.point, inputs.preview_input(context.trainer, sample), values)


@dataclass(frozen=True)
class LatentGridProbe(Probe[SampleSheet]):
    """Decodes evenly spaced points of the latent plane. Row 0 is at the top."""

    axes: LatentAxes = (0, 1)
    rows: int = 7
    columns: int = 7
    sample: int = 0
    """The test sample that supplies any fields on which the decoder is conditioned."""

    def compute(self, context: ProbeContext) -> SampleSheet | None:
        if not (size := latent_size(context.plan)):
            return None
        points = grid_points(self.rows if size > 1 else 1, self.columns)
        samples = _decode(context, self.axes, points.reshape(-1, 2), self.sample)
        return SampleSheet.of(context, samples.reshape(*points.shape[:2], *samples.shape[1:]))


def grid_points(rows: int, columns: int) -> np.ndarray:
    """The points of the grid of decoded samples, as rows × columns × 2."""
    x, y = (np.linspace(-1, 1, n) if n > 1 else np.zeros(1) for n in (columns, rows))
    return GRID_EXTENT * np.stack(np.meshgrid(x, y[::-1]), -1)
