"""Scoring a network on the test set, beside a baseline that ignores the input."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod, sqrt

import numpy as np

import engine
from engine import Tensor
from playground.data import DataDescription
from playground.model.planning.plan import Plan
from playground.model.planning.program import Head, weighted_sum
from playground.training.batches import Batch, BatchLoader, batch_size
from playground.training.devices import CPU
from playground.training.network import inspection_noise
from playground.training.records import EXACT_MATCH, MEAN_IOU, Scores, TargetRmse
from playground.training.runtime import Runtime
from playground.training.work import Work, run_to_end

_MAX_SAMPLES, _MAX_TOKENS = 2000, 32_000
_MAX_INPUT_VALUES, _MIN_SAMPLES = _MAX_SAMPLES * 3 * 64 * 64, 256


def _max_samples(data: DataDescription) -> int:
    tokens_per_sample = prod(data.input_shape) if data.tokens else 1
    by_size = max(_MIN_SAMPLES, _MAX_INPUT_VALUES // prod(data.input_shape))
    return min(_MAX_SAMPLES, by_size, max(1, _MAX_TOKENS // tokens_per_sample))


def sample_size(data: DataDescription) -> int:
    """Return how many test samples are scored during training.

    It depends on the data alone, so that a curve is of the same samples through any edit.
    """
    return min(data.test_size, _max_samples(data))


def validation_size(data: DataDescription) -> int:
    """Return how many validation samples are scored."""
    return min(data.validation_size, _max_samples(data))


def measure(plan: Plan, runtime: Runtime, data: BatchLoader, count: int) -> Work[list[Tensor]]:
    """Sum each loss over the validation samples, and then `_totals` over `count` test samples."""
    rows, heads = data.validation_rows(validation_size(plan.data)), runtime.program.heads
    (validation,) = run_to_end(_totals(plan, runtime, data.validation, rows, ()))
    test = yield from _totals(plan, runtime, data.test, data.test_rows(count), heads)
    return [validation, *test]


def _totals(
    plan: Plan, runtime: Runtime, fetch: Callable[[np.ndarray], Batch], rows: np.ndarray,
    heads: Sequence[Head],
) -> Work[list[Tensor]]:  # fmt: skip
    """Sum the losses as one vector, and then the `_head_sums` of each head."""
    program, training = runtime.program, plan.document.training
    # On a GPU, lowering the batch size must be able to free memory.
    size = plan.eval_batch_size if runtime.device == CPU else training.batch_size
    count = len(program.losses)
    totals = [engine.zeros(count, dtype=engine.float64, device=runtime.device)]
    for start in range(0, len(rows), size):
        batch = {
            name: x.to(runtime.device) for name, x in fetch(rows[start : start + size]).items()
        }
        key = inspection_noise(training.seed, start)
        with runtime.inspecting():
            results = runtime.run(program.scoring, batch, key)
        sums = [engine.stack(results[:count]).double() * batch_size(batch)]
        for head, output in zip(heads, results[count:], strict=False):
            output = (
                runtime.head_output(batch, key, head)
                if head.decodes
                else runtime.as_prediction(output, head)
            )
            sums.append(_head_sums(runtime, head, output, batch[head.field]))
        totals = [a + b for a, b in zip(totals, sums, strict=True)] if start else sums
        yield start / len(rows)
    return totals


def _head_sums(runtime: Runtime, head: Head, output: Tensor, target: Tensor) -> Tensor:
    """Each target's squared error, or the count of right labels and what the metrics need.

    That is the wholly right sequences, or each class's pixels: right, predicted and actual.
    """
    if not head.is_classification:
        return (output - target).double().square().reshape(-1, len(head.scales) or 1).sum(0)
    predicted = runtime.predicted_class(output, head)
    is_right = predicted == target
    sums = [is_right.sum().reshape(1)]
    if head.has_masks:
        classes = engine.arange(len(head.classes), device=runtime.device)
        chosen, actual = (labels.reshape(-1, 1) == classes for labels in (predicted, target))
        sums += (chosen & actual).sum(0), chosen.sum(0), actual.sum(0)
    elif head.target.shape:
        sums.append(is_right.flatten(1).all(1).sum().reshape(1))
    return engine.cat(sums) if sums[1:] else sums[0]


def scores(plan: Plan, data: BatchLoader, count: int, step: int, *totals: np.ndarray) -> Scores:
    """Convert the sums that `measure` found into `Scores`."""
    program, validated = plan.require_program(), validation_size(plan.data)
    validation, losses = totals[0].tolist(), (totals[1] / count).tolist()
    result = Scores(
        step, weighted_sum(program.losses, losses), None,
        sample_size=count if count < plan.data.test_size else None,
        validation_loss=weighted_sum(program.losses, validation) / validated if validated else None,
        losses={x.path: loss for x, loss in zip(program.losses, losses, strict=True)},
    )  # fmt: skip
    for head, sums in zip(program.heads, totals[2:], strict=True):
        own = _with_head(result, head, data, count, sums)
        if head is program.head:
            result = own
        else:
            main = {"accuracy": own.accuracy} if own.accuracy is not None else {}
            named = main | {f"rmse {x.name}".strip(): x.value for x in own.errors} | {**own.metrics}
            metrics = {f"{head.loss.node.name} {name}": value for name, value in named.items()}
            result = replace(result, metrics={**result.metrics, **metrics})
    return result


def _with_head(
    scores: Scores, head: Head, data: BatchLoader, count: int, sums: np.ndarray
) -> Scores:
    """Give scores one head's accuracy or errors, and its metrics."""
    values, baseline, metrics = count * prod(head.target.shape), data.baseline(head, count), {}
    if not head.is_classification:
        targets = [(scale.name, scale.std) for scale in head.scales] or [("", 1.0)]
        baselines = np.reshape(baseline, (-1, len(targets))).mean(0).tolist()
        errors = (
            TargetRmse(name, std * sqrt(total * len(targets) / values), std * sqrt(baseline_mse))
            for (name, std), total, baseline_mse in zip(
                targets, sums.tolist(), baselines, strict=True
            )
        )
        return replace(scores, accuracy=None, errors=tuple(errors), metrics={})
    if head.has_masks:
        right, predicted, actual = sums[1:].reshape(3, -1)
        union = predicted + actual - right
        metrics[MEAN_IOU] = float(np.mean(right[union > 0] / union[union > 0]))
    elif head.target.shape and not data.description.is_autoregressive:
        metrics[EXACT_MATCH] = float(sums[1] / count)
    accuracy = float(sums[0] / values)
    return replace(scores, accuracy=accuracy, baseline=float(baseline), errors=(), metrics=metrics)
