"""Scoring a network on the test set, beside a baseline that ignores the input."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod, sqrt
from typing import Any

import numpy as np

import engine
from engine import Tensor
from playground.data import DataDescription
from playground.data.source import ValueScale
from playground.model.planning.plan import Plan
from playground.model.planning.program import Head, criterion_of, weighted_sum
from playground.training.batches import Batch, BatchLoader, batch_size
from playground.training.devices import CPU
from playground.training.metrics import classes
from playground.training.metrics.forecasts import forecast_errors, is_forecast
from playground.training.metrics.thresholds import count_by_threshold
from playground.training.network import NoiseKey, inspection_noise
from playground.training.records import EXACT_MATCH, MEAN_IOU, ClassScores, Scores, TargetRmse
from playground.training.runtime import Runtime, loss_context
from playground.training.work import Work

_MAX_SAMPLES, _MAX_TOKENS = 2000, 32_000
_MAX_INPUT_VALUES, _MIN_SAMPLES = _MAX_SAMPLES * 3 * 64 * 64, 256


def _max_samples(data: DataDescription) -> int:
    tokens_per_sample = prod(data.input_shape) if data.tokens and not data.has_texts else 1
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


def train_sample_size(data: DataDescription) -> int:
    """Return how many training samples are scored: few, so that they add little to the cost."""
    return min(data.train_size, sample_size(data), max(1, _max_samples(data) // 4))


def measure(
    plan: Plan, runtime: Runtime, data: BatchLoader, count: int, kept: list[Tensor] | None = None
) -> Work[list[Tensor]]:
    """Measure what `scores` needs of `count` test samples, and of the other subsets.

    That is each loss summed over the validation samples and over the test samples, the count of
    right training labels, the `_head_sums` of each head, and any `_class_choices`. `kept` gets the
    main head's outputs.
    """
    program, head = runtime.program, runtime.program.head
    validation, test = _LossTotals(runtime), _LossTotals(runtime)
    for start, batch in _batches(
        runtime, data.validation, data.validation_rows(validation_size(plan.data))
    ):
        validation.run(batch, _noise(plan, start))
    rows, sums, choices = data.test_rows(count), list[Tensor](), list[Tensor]()
    for start, batch in _batches(runtime, data.test, rows):
        key, parts = _noise(plan, start), []
        for each, output in zip(program.heads, test.run(batch, key), strict=True):
            if each.decodes:
                output = runtime.head_output(batch, key, each)
            else:
                output = runtime.as_prediction(output, each)
            parts.append(_head_sums(runtime, each, output, batch[each.field]))
            if each is head and classes.has_one_label(each):
                choices.append(_class_choices(runtime, output))
            if each is head and kept is not None:
                kept.append(output)
        sums = [a + b for a, b in zip(sums, parts, strict=True)] if start else parts
        yield start / count
    if head and choices:
        rare_rows = classes.class_sample(data, head, count).rows[count:]
        for start, batch in _batches(runtime, data.test, rare_rows):
            output = runtime.head_output(batch, _noise(plan, count + start))
            choices.append(_class_choices(runtime, output))
        sums.append(engine.cat(choices).reshape(-1))
    return [validation.totals, test.totals, _right_train_labels(plan, runtime, data), *sums]


def _right_train_labels(plan: Plan, runtime: Runtime, data: BatchLoader) -> Tensor:
    """Count the labels of the training sample that the main head gets right, if it has classes."""
    head, right = runtime.program.head, engine.zeros(1, dtype=engine.int64, device=runtime.device)
    if head and head.is_classification:
        rows = data.train_rows(train_sample_size(plan.data))
        for start, batch in _batches(runtime, data.train, rows):
            predicted = runtime.predicted_class(runtime.head_output(batch, _noise(plan, start)))
            right = right + (predicted == batch[head.field]).sum()
    return right


def _noise(plan: Plan, first_row: int) -> NoiseKey:
    return inspection_noise(plan.document.training.seed, first_row)


def _batches(
    runtime: Runtime, fetch: Callable[[np.ndarray], Batch], rows: np.ndarray
) -> Iterator[tuple[int, Batch]]:
    """Yield batches on the run's device, each with the position of its first row."""
    plan = runtime.plan
    # On a GPU, lowering the batch size must be able to free memory.
    size = plan.eval_batch_size if runtime.device == CPU else plan.document.training.batch_size
    for start in range(0, len(rows), size):
        batch = fetch(rows[start : start + size])
        yield start, {name: x.to(runtime.device) for name, x in batch.items()}


class _LossTotals:
    """Adds up every loss over batches, to what one batch of all their samples would give.

    A batch counts by its size or, for a mean that has class weights, by its labels' weight.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, program = runtime, runtime.program
        self._weighted = [x for x in program.losses if criterion_of(x).label_weights(*x.inputs)]
        self._graph = program.scoring
        if self._weighted:
            targets: list[Any] = [loss.sources[1] for loss in self._weighted]
            self._graph = replace(self._graph, results=(*self._graph.results, *targets))
        zeros = engine.zeros(len(program.losses), dtype=engine.float64, device=runtime.device)
        self._sums = self._sizes = zeros
        self._count = 0

    def run(self, batch: Batch, key: NoiseKey) -> list[Tensor]:
        """Add a batch's losses, and return the output of each head."""
        runtime, losses = self._runtime, self._runtime.program.losses
        with runtime.inspecting():
            results = runtime.run(self._graph, batch, key)
        end, size = len(results) - len(self._weighted), batch_size(batch)
        sizes: Tensor | int = size
        if self._weighted:
            by_path = {x.path: engine.full_like(self._sums[0], size) for x in losses}
            for loss, labels in zip(self._weighted, results[end:], strict=True):
                weights = runtime.net.forward_context(loss.path).module.weight
                by_path[loss.path] = weights[labels].double().sum()
            sizes = engine.stack(list(by_path.values()))
            self._sizes = self._sizes + sizes
        self._sums = self._sums + engine.stack(results[: len(losses)]).double() * sizes
        self._count += size
        return results[len(losses) : end]

    @property
    def totals(self) -> Tensor:
        """Each loss, times the number of samples."""
        is_weighted = self._weighted and self._count
        return self._sums * (self._count / self._sizes) if is_weighted else self._sums


def _head_sums(runtime: Runtime, head: Head, output: Tensor, target: Tensor) -> Tensor:
    """Each target's squared and absolute error, or the count of right labels and more.

    That is the wholly right sequences, or each class's pixels: right, predicted and actual.
    """
    if not head.is_classification:
        errors = (output - target).double().reshape(-1, len(head.scales) or 1)
        squares = errors.square().sum(0)
        return squares if head.reconstructs else engine.cat([squares, errors.abs().sum(0)])
    predicted = runtime.predicted_class(output, head)
    is_right = predicted == target
    sums = [is_right.sum().reshape(1)]
    if head.has_masks:
        indices = engine.arange(len(head.classes), device=runtime.device)
        chosen, actual = (labels.reshape(-1, 1) == indices for labels in (predicted, target))
        sums += (chosen & actual).sum(0), chosen.sum(0), actual.sum(0)
    elif head.target.shape:
        sums.append(is_right.flatten(1).all(1).sum().reshape(1))
    return engine.cat(sums) if sums[1:] else sums[0]


def _class_choices(runtime: Runtime, output: Tensor) -> Tensor:
    """A row for each sample: its predicted class and, of two classes, the second's probability."""
    head, predicted = runtime.head, runtime.predicted_class(output).double().unsqueeze(1)
    if len(head.classes) > 2:
        return predicted
    probabilities = head.criterion.probabilities(loss_context(head), output.double())
    return engine.cat([predicted, probabilities[:, -1:]], 1)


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
    for head, sums in zip(program.heads, totals[3:], strict=False):
        own = _with_head(result, head, data, count, sums)
        if head is program.head:
            result = own
        else:
            main = {"accuracy": own.accuracy} if own.accuracy is not None else {}
            named = main | {f"rmse {x.name}".strip(): x.value for x in own.errors} | {**own.metrics}
            metrics = {f"{head.loss.node.name} {name}": value for name, value in named.items()}
            result = replace(result, metrics={**result.metrics, **metrics})
    if program.head and program.head.is_classification:
        labels = train_sample_size(plan.data) * prod(program.head.target.shape)
        result = replace(result, train_accuracy=float(totals[2][0] / labels))
    if program.head and classes.has_one_label(program.head):
        result = replace(result, classes=_class_scores(program.head, data, count, totals[-1]))
    if (series := data.dataset.series) and is_forecast(plan):
        result = replace(
            result, forecast=forecast_errors(series, data.test_rows(count), result.errors)
        )
    return result


def _class_scores(head: Head, data: BatchLoader, count: int, choices: np.ndarray) -> ClassScores:
    _, labels, weights = classes.class_sample(data, head, count)
    predicted, *probabilities = choices.reshape(len(labels), -1).T
    curve = count_by_threshold(probabilities[0], labels == 1, weights) if probabilities else None
    counts = classes.count_classes(head, labels, predicted.astype(np.intp), weights)
    return classes.class_scores(data, head, counts, curve.auc if curve else None)


def _with_head(
    scores: Scores, head: Head, data: BatchLoader, count: int, sums: np.ndarray
) -> Scores:
    """Give scores one head's accuracy or errors, and its metrics."""
    if not head.is_classification:
        return replace(scores, accuracy=None, errors=_errors(head, data, count, sums), metrics={})
    metrics = {}
    if head.has_masks:
        right, predicted, actual = counts = sums[1:].reshape(3, -1)
        union = predicted + actual - right
        metrics[MEAN_IOU] = float(np.mean(right[union > 0] / union[union > 0]))
        scores = replace(scores, classes=classes.class_scores(data, head, counts))
    elif head.target.shape and not data.description.is_autoregressive:
        metrics[EXACT_MATCH] = float(sums[1] / count)
    accuracy, baseline = sums[0] / (count * prod(head.target.shape)), data.baseline(head, count)
    return replace(
        scores, accuracy=float(accuracy), baseline=float(baseline), errors=(), metrics=metrics
    )


def _errors(head: Head, data: BatchLoader, count: int, sums: np.ndarray) -> tuple[TargetRmse, ...]:
    targets = head.scales or (ValueScale(""),)

    def by_target(values: np.ndarray) -> list[float]:
        return [float(x) for x in np.reshape(values, (-1, len(targets))).mean(0)]

    means = sums * len(targets) / (count * prod(head.target.shape))
    squares, absolutes = means[: len(targets)].tolist(), means[len(targets) :].tolist()
    baselines = by_target(data.baseline(head, count))
    errors = tuple(
        TargetRmse(target.name, target.std * sqrt(mse), target.std * sqrt(baseline))
        for target, mse, baseline in zip(targets, squares, baselines, strict=True)
    )
    if head.reconstructs:
        return errors
    variances = by_target(data.test_variance(head, count))
    return tuple(
        replace(error, mae=target.std * mae, r2=1 - mse / variance if variance else None)
        for error, target, mse, mae, variance in zip(
            errors, targets, squares, absolutes, variances, strict=True
        )
    )
