"""Scoring a network on the test set, beside a baseline that ignores the input."""

from collections.abc import Callable
from math import prod, sqrt

import numpy as np

import engine
from engine import Tensor
from playground.data import DataDescription
from playground.model.planning.plan import Plan
from playground.training.batches import BatchLoader
from playground.training.devices import CPU
from playground.training.records import Scores, TargetRmse
from playground.training.runtime import Runtime
from playground.training.work import Work, run_to_end

_MAX_SAMPLES, _MAX_TOKENS = 2000, 32_000


def _target_scales(plan: Plan) -> list[tuple[str, float]]:
    """Return the name and the standard deviation of each target of a regression."""
    scales = () if plan.require_program().reconstructs else plan.data.target_scales
    return [(scale.name, scale.std) for scale in scales] or [("", 1.0)]


def _max_samples(data: DataDescription) -> int:
    tokens_per_sample = data.input_shape[0] if data.tokens else 1
    return min(_MAX_SAMPLES, max(1, _MAX_TOKENS // tokens_per_sample))


def sample_size(data: DataDescription) -> int:
    """Return how many test samples are scored during training.

    It depends on the data alone, so that a curve is of the same samples through any edit.
    """
    return min(data.test_size, _max_samples(data))


def validation_size(data: DataDescription) -> int:
    """Return how many validation samples are scored."""
    return min(data.validation_size, _max_samples(data))


def measure(plan: Plan, runtime: Runtime, data: BatchLoader, count: int) -> Work[list[Tensor]]:
    """Sum the validation loss, and then `_totals` over `count` test samples."""
    rows = data.validation_rows(validation_size(plan.data))
    validation = run_to_end(_totals(plan, runtime, data.validation, rows))[0]
    return [validation, *(yield from _totals(plan, runtime, data.test, data.test_rows(count)))]


def _totals(
    plan: Plan,
    runtime: Runtime,
    fetch: Callable[[np.ndarray], tuple[Tensor, Tensor]],
    rows: np.ndarray,
) -> Work[list[Tensor]]:
    """Sum the loss, and then either the correct predictions or each target's squared error."""
    size, targets = plan.document.training.batch_size, len(_target_scales(plan))
    if runtime.device == CPU:  # On a GPU, lowering the batch size must be able to free memory.
        size = plan.eval_batch_size
    loss = engine.zeros((), dtype=engine.float64, device=runtime.device)
    sums = loss.new_zeros(targets)
    for start in range(0, len(rows), size):
        output, target = runtime.predict_batch(*fetch(rows[start : start + size]))
        loss += runtime.loss(output, target).double() * len(output)
        if plan.is_classification:
            sums += (runtime.predicted_class(output) == target).sum()
        else:
            sums += (output - target).double().square().reshape(-1, targets).sum(0)
        yield start / len(rows)
    return [loss, *sums]


def scores(plan: Plan, data: BatchLoader, count: int, step: int, *totals: float) -> Scores:
    """Convert the sums that `measure` found into `Scores`."""
    program, sampled = plan.require_program(), count if count < plan.data.test_size else None
    validation_total, loss, *sums = totals
    validated = validation_size(plan.data)
    validation = validation_total / validated if validated else None
    predictions = count * prod(program.loss.inputs[1].shape)
    baseline = data.baseline(program.reconstructs, plan.is_classification, count)
    if plan.is_classification:
        accuracy = sums[0] / predictions
        return Scores(step, loss / count, accuracy, float(baseline), (), sampled, validation)
    targets = _target_scales(plan)
    baselines = np.reshape(baseline, (-1, len(targets))).mean(0).tolist()
    errors = (
        TargetRmse(name, std * sqrt(total * len(targets) / predictions), std * sqrt(baseline_mse))
        for (name, std), total, baseline_mse in zip(targets, sums, baselines, strict=True)
    )
    return Scores(step, loss / count, None, None, tuple(errors), sampled, validation)
