"""Probes of the samples that a network generates.

Each uses the same noise at every step, so a picture changes only because the weights do.
"""

from dataclasses import dataclass

import numpy as np

import engine
from engine import Tensor
from playground.data.source import INPUT_FIELD
from playground.model.planning.plan import Plan
from playground.model.planning.program import Sampler
from playground.probes import inputs
from playground.probes.base import Probe, ProbeContext
from playground.probes.curves import evenly_spaced
from playground.probes.discriminator import find_discriminator
from playground.probes.inputs import InputPreview
from playground.probes.plane import AxisPair, InputGrid, PlaneArea, has_plane
from playground.training.batches import batch_size
from playground.training.network import sampling_noise
from playground.training.sampling import run_sampler
from playground.training.weights import to_numpy

_POINTS, _DENOISED_POINTS, _MAX_STAGES = 500, 300, 51
_NOISE_EXTENT = 3.0
"""Nearly all standard normal noise lies within this distance of each axis."""
_MAX_MULTIPLY_ADDS = 2 * 10**9
"""The arithmetic that one denoising probe may take, as the worker does nothing else meanwhile."""


def sampler_of(plan: Plan) -> Sampler | None:
    return plan.program.sampler if plan.program else None


def generate_stages(
    context: ProbeContext, rows: np.ndarray, latents: Tensor | None = None
) -> Tensor:
    """Generate samples, as stages × samples × their shape. The last stage is the finished one.

    There is one for each test sample in `rows`, which supplies any fields that it is conditioned
    on. Long paths are thinned out.
    """
    trainer, seed, parts, start = context.trainer, context.plan.document.training.seed, [], 0
    for batch in context.batches(trainer.data.test(rows % context.plan.data.test_size)):
        end = start + batch_size(batch)
        given = None if latents is None else latents[start:end]
        stages = run_sampler(trainer.runtime, batch, sampling_noise(seed, start), given)
        parts.append(engine.stack(evenly_spaced(stages, _MAX_STAGES)))
        start = end
    return engine.cat(parts, 1)


def _levels_left(sampler: Sampler) -> tuple[int, ...]:
    """For each stage of `generate_stages`, the levels of noise that are still to be removed."""
    levels = sampler.diffusion.outputs[2].vocab_size if sampler.diffusion else 0
    return tuple(evenly_spaced(list(range(levels, -1, -1)), _MAX_STAGES))


def _affordable(sampler: Sampler, count: int) -> int:
    """Lower a number of samples, if denoising so many would hold up the worker."""
    per_pass = sum(node.cost.multiply_adds for node in sampler.graph.nodes)
    return max(1, min(count, _MAX_MULTIPLY_ADDS // max(1, per_pass * _levels_left(sampler)[0])))


@dataclass(frozen=True)
class SampleSheet:
    """Generated samples, in rows."""

    rows: tuple[tuple[InputPreview, ...], ...]
    non_finite: int
    """How many of them hold a value that is not finite."""
    levels: tuple[int, ...] = ()
    """If each row is a denoising path, the levels of noise that are left in each column."""

    @classmethod
    def of(
        cls, context: ProbeContext, samples: np.ndarray, levels: tuple[int, ...] = ()
    ) -> "SampleSheet":
        """Make a sheet of an array of rows × columns × the input's shape."""
        rows = tuple(tuple(inputs.preview_inputs(context.trainer, row)) for row in samples)
        is_finite = np.isfinite(samples).reshape(*samples.shape[:2], -1).all(2)
        return cls(rows, int((~is_finite).sum()), levels)


@dataclass(frozen=True)
class SampleSheetProbe(Probe[SampleSheet]):
    """Generates a grid of samples. A denoising sampler fills each row with one sample's path."""

    rows: int = 6
    columns: int = 8

    def compute(self, context: ProbeContext) -> SampleSheet | None:
        if (sampler := sampler_of(context.plan)) is None:
            return None
        if sampler.diffusion is None:
            samples = to_numpy(generate_stages(context, np.arange(self.rows * self.columns))[-1])
            return SampleSheet.of(context, samples.reshape(self.rows, -1, *samples.shape[1:]))
        stages = generate_stages(context, np.arange(_affordable(sampler, self.rows)))
        levels = _levels_left(sampler)
        shown = evenly_spaced(list(range(len(levels))), max(2, self.columns))
        paths = to_numpy(engine.stack([stages[index] for index in shown], 1))
        return SampleSheet.of(context, paths, tuple(levels[index] for index in shown))


@dataclass(frozen=True)
class GeneratedPoints:
    """Real and generated samples in a plane of two features, in those features' own units."""

    area: PlaneArea
    real: np.ndarray
    """Training samples × 2."""
    stages: np.ndarray
    """Stages × samples × 2. Only denoising has more than one stage."""
    levels: tuple[int, ...]
    """The levels of noise that are left at each stage."""
    field: np.ndarray | None = None
    """How real the discriminator takes each cell of the area to be, if there is one."""
    is_probability: bool = False
    """Whether the field holds probabilities, and not scores on a scale of their own."""


@dataclass(frozen=True)
class GeneratedPointsProbe(Probe[GeneratedPoints]):
    """Generates samples of data that lies in a plane, and maps any discriminator over it."""

    time_weight = 3

    axes: AxisPair = None
    resolution: int = 48

    def compute(self, context: ProbeContext) -> GeneratedPoints | None:
        plan, runtime = context.plan, context.trainer.runtime
        if (sampler := sampler_of(plan)) is None or not has_plane(plan):
            return None
        extent = _NOISE_EXTENT if sampler.diffusion else 0
        count = _affordable(sampler, _DENOISED_POINTS) if sampler.diffusion else _POINTS
        grid, field = InputGrid(context, self.axes, self.resolution, extent), None
        if discriminator := find_discriminator(runtime.program):
            scores = [discriminator.realness(runtime, x) for x in context.batches(grid.batch)]
            field = to_numpy(engine.cat(scores)).reshape(self.resolution, self.resolution)
        real = context.trainer.data.train_sample(_POINTS)[INPUT_FIELD].numpy()
        stages = grid.coordinates(to_numpy(generate_stages(context, np.arange(count))))
        return GeneratedPoints(
            grid.area, grid.coordinates(real), stages, _levels_left(sampler), field,
            bool(discriminator and discriminator.gives_probabilities),
        )  # fmt: skip
