"""Generating samples: directly, from a latent, by denoising, or token by token."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from engine import Tensor
from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.model.planning.program import Sampler
from playground.training import prediction
from playground.training.batches import Batch
from playground.training.network import NoiseKey, sampling_noise
from playground.training.records import TextPrompt
from playground.training.runtime import Runtime
from playground.training.trainer import Trainer
from playground.training.weights import to_numpy
from playground.training.work import Work

_BATCH_SIZE = 256
_MAX_VALUES = 50 * 10**6


@dataclass(frozen=True)
class GeneratedSamples:
    """New samples of one field of the data, in the form in which the data stores it."""

    name: str
    values: np.ndarray
    given: dict[str, np.ndarray] = field(default_factory=dict)
    """The fields of test samples that they were conditioned on."""


def can_sample(plan: Plan) -> bool:
    if plan.program is None:
        return False
    decodes = plan.head is not None and plan.head.decodes
    return plan.program.sampler is not None or decodes or prediction.writes_text(plan)


def run_sampler(
    runtime: Runtime, batch: Batch, key: NoiseKey, latent: Tensor | None = None
) -> list[Tensor]:
    """Generate a sample for each row of `batch`, which supplies the sampler's `fields`.

    Returns the stages on the way, of which the last is the samples. Only denoising has several.
    """
    sampler = runtime.program.sampler
    assert sampler is not None
    with runtime.inspecting():
        return list(_stages(runtime, sampler, batch, key, latent))


def _stages(
    runtime: Runtime, sampler: Sampler, batch: Batch, key: NoiseKey, latent: Tensor | None
) -> Iterator[Tensor]:
    def run(*given: Tensor) -> Tensor:
        return runtime.run(
            sampler.graph, {**batch, **dict(zip(sampler.given, given, strict=True))}, key
        )[0]

    if not sampler.given:
        yield run()
        return
    path, size = (sampler.diffusion or sampler.node).path, len(batch[INPUT_FIELD])
    runtime.net.seed_noise(path, key)
    module = runtime.net.forward_context(path).module
    if sampler.diffusion:
        yield from module.denoise(run, size)
    else:
        yield run(module(size) if latent is None else latent)


def generate(trainer: Trainer, count: int, seed: int) -> Work[GeneratedSamples]:
    """Make `count` samples, which depend only on the weights and the seed."""
    plan, runtime = trainer.plan, trainer.runtime
    sampler, data = runtime.program.sampler, plan.data
    if not can_sample(plan):
        raise UserError(
            "This network generates nothing. Wire a Generate node to its samples, or use predict."
        )
    limit = _MAX_VALUES // int(np.prod(data.input_shape))
    if not 0 < count <= limit:
        raise UserError(f"The number of samples must be from 1 to {limit:,}, not {count:,}.")
    if sampler is None and prediction.writes_text(plan):
        return (yield from _write_texts(trainer, count, seed))
    name = INPUT_FIELD if sampler else runtime.head.field
    names = sampler.graph.fields if sampler else runtime.head.given_fields
    rows, parts = np.random.default_rng(seed).integers(data.test_size, size=count), []
    for start in range(0, count, _BATCH_SIZE):
        yield start / count
        batch, key = (
            trainer.data.test(rows[start : start + _BATCH_SIZE]),
            sampling_noise(seed, start),
        )
        if sampler:
            values = data.fields[name].restore(to_numpy(run_sampler(runtime, batch, key)[-1]))
        else:
            values = to_numpy(runtime.predicted_class(runtime.head_output(batch, key)))
        parts.append(values)
    stored = trainer.data.dataset.subset("test")
    return GeneratedSamples(name, np.concatenate(parts), {x: stored[x][rows] for x in names})


def _write_texts(trainer: Trainer, count: int, seed: int) -> Work[GeneratedSamples]:
    data, texts = trainer.plan.data, []
    for index, own_seed in enumerate(np.random.default_rng(seed).integers(2**63, size=count)):
        yield index / count
        prompt = TextPrompt("", data.input_shape[0], seed=int(own_seed))
        texts.append(list(map(data.tokens.index, prediction.generate_text(trainer, prompt))))
    return GeneratedSamples(INPUT_FIELD, np.array(texts, np.int64))
