"""Probes of a network's predictions for the test set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

import engine
from engine import Tensor
from playground.data.source import INPUT_FIELD
from playground.probes import inputs
from playground.probes.base import Probe, ProbeContext
from playground.probes.inputs import InputPreview
from playground.training import batches, prediction
from playground.training.metrics import scoring
from playground.training.weights import to_numpy

R = TypeVar("R")

_MAX_POINTS, _MAX_TARGETS = 2000, 16


class ScoredProbe(Probe[R]):
    """A probe of the test samples that are scored, which on pausing become all of a large set."""

    def cache_key(self, context: ProbeContext) -> object:
        return context.step, scored_count(context)


def scored_count(context: ProbeContext) -> int:
    """Return how many test samples the scores of these weights are of."""
    data, is_whole = context.plan.data, context.trainer.evaluator.test_outputs is not None
    return data.test_size if is_whole else scoring.sample_size(data)


def _scored_rows(context: ProbeContext) -> np.ndarray:
    return context.trainer.data.test_rows(scored_count(context))


def scored_batches(context: ProbeContext, rows: np.ndarray) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the outputs and targets of some test samples, a batch at a time."""
    runtime, size = context.trainer.runtime, context.plan.inspection_batch_size
    if (outputs := context.trainer.evaluator.test_outputs) is not None:
        field = runtime.head.field
        stored = {field: context.trainer.data.dataset.subset("test")[field][rows]}
        targets = batches.prepare(context.plan.data, stored)[field]
        yield outputs[engine.from_numpy(rows)], targets.to(runtime.device)
        return
    for start in range(0, len(rows), size):
        batch = context.trainer.data.test(rows[start : start + size])
        yield runtime.head_output(batch), batch[runtime.head.field].to(runtime.device)


def _predicted_class(context: ProbeContext, output: Tensor) -> Tensor:
    """Return the predicted classes, with −1 where the output is NaN."""
    return context.trainer.runtime.predicted_class(output).masked_fill(output.isnan().any(-1), -1)


def _test_classes(context: ProbeContext) -> tuple[np.ndarray, np.ndarray]:
    """Return the actual and the predicted classes, each as samples × predictions per sample."""
    actual, predicted = [], []
    for output, target in scored_batches(context, _scored_rows(context)):
        classes = _predicted_class(context, output)
        actual.append(to_numpy(target).reshape(len(target), -1))
        predicted.append(to_numpy(classes).reshape(len(target), -1))
    return np.concatenate(actual), np.concatenate(predicted)


@dataclass(frozen=True)
class ConfusionMatrix:
    """The non-empty cells of a confusion matrix. Each time step, or each pixel, counts."""

    classes: tuple[str, ...]
    actual: np.ndarray
    predicted: np.ndarray
    counts: np.ndarray
    samples: int
    nan_count: int
    """How many outputs were NaN, and so are in no cell."""

    @cached_property
    def longest_name(self) -> str:
        return max(self.classes, key=len)

    @cached_property
    def has_names(self) -> bool:
        """Whether the classes are called anything but their own numbers."""
        return any(name != str(index) for index, name in enumerate(self.classes))


class ConfusionProbe(ScoredProbe[ConfusionMatrix]):
    """Counts a classifier's predictions for each actual class."""

    def compute(self, context: ProbeContext) -> ConfusionMatrix | None:
        if not context.plan.is_classification:
            return None
        (actual, predicted), classes = _test_classes(context), prediction.class_names(context.plan)
        is_number = predicted >= 0
        flat = actual * len(classes) + predicted
        cells, counts = np.unique(flat[is_number], return_counts=True)
        rows, columns = np.divmod(cells, len(classes))
        return ConfusionMatrix(classes, rows, columns, counts, len(actual), int((~is_number).sum()))


@dataclass(frozen=True)
class MaskPair:
    """The true and the predicted class of each pixel of an image's preview."""

    actual: np.ndarray
    predicted: np.ndarray
    classes: tuple[str, ...]
    accuracy: float
    """The fraction of all the image's pixels that are right."""


@dataclass(frozen=True)
class SampleResult:
    """One test sample's prediction. For a sequence, there is a label for each time step."""

    index: int
    preview: InputPreview
    actual: tuple[str, ...]
    predicted: tuple[str, ...]
    score: float
    """How well the sample was predicted.

    For a classifier, the probability of the actual class (for a sequence, the geometric mean).
    Otherwise the root mean squared error, in standard deviations of the target.
    """
    is_classification: bool
    reconstruction: InputPreview | None
    others: tuple[InputPreview, ...] = ()
    """The further fields that the prediction reads, such as the second image of a pair."""
    masks: MaskPair | None = None
    """If the target is a mask, this takes the place of the labels."""
    time: str = ""
    """For a forecast, the time of its first target."""


@dataclass(frozen=True)
class SampleResults:
    """The predictions for some test samples."""

    samples: tuple[SampleResult, ...]
    total: int
    """How many samples there were to choose from."""
    searched: int = 0
    """How many test samples were searched for them."""


@dataclass(frozen=True)
class FirstSamplesProbe(Probe[SampleResults]):
    """Predicts the first `count` test samples."""

    count: int = 24

    def compute(self, context: ProbeContext) -> SampleResults | None:
        if context.plan.head is None:
            return None
        rows = np.arange(context.plan.data.test_size)
        return SampleResults(_sample_results(context, rows[: self.count]), len(rows))


@dataclass(frozen=True)
class MistakesProbe(ScoredProbe[SampleResults]):
    """Finds the worst predictions, worst first. For a classifier, only the wrong ones."""

    count: int = 24

    def compute(self, context: ProbeContext) -> SampleResults | None:
        if context.plan.head is None:
            return None
        scores, wrong, rows = [], [], _scored_rows(context)
        for output, target in scored_batches(context, rows):
            scores.append(_sample_scores(context, output, target))
            if context.plan.is_classification:
                missed = _predicted_class(context, output) != target
                wrong.append(to_numpy(missed.reshape(len(target), -1).any(1)))
        errors = np.concatenate(scores) * (-1 if wrong else 1)
        order = np.argsort(-np.where(np.isnan(errors), np.inf, errors), kind="stable")
        order = order[np.concatenate(wrong)[order]] if wrong else order
        worst = _sample_results(context, rows[order[: self.count]])
        return SampleResults(worst, len(order), len(rows))


@dataclass(frozen=True)
class ConfusionCellProbe(ScoredProbe[SampleResults]):
    """Finds the samples in a cell of the confusion matrix: for masks, most pixels in it first."""

    actual: int
    predicted: int
    count: int = 24

    def compute(self, context: ProbeContext) -> SampleResults | None:
        if not context.plan.is_classification:
            return None
        actual, predicted = _test_classes(context)
        counts = ((actual == self.actual) & (predicted == self.predicted)).sum(1)
        order = np.flatnonzero(counts)
        if context.trainer.runtime.head.has_masks:  # Nearly every image has a pixel in every cell.
            order = order[np.argsort(-counts[order], kind="stable")]
        rows = _scored_rows(context)[order]
        return SampleResults(_sample_results(context, rows[: self.count]), len(rows), len(actual))


def _sample_scores(context: ProbeContext, output: Tensor, target: Tensor) -> np.ndarray:
    """Compute the `SampleResult.score` of each sample."""
    if not context.plan.is_classification:
        return to_numpy((output - target).double().square().reshape(len(output), -1).mean(1).sqrt())
    probabilities = prediction.to_probabilities(context.plan, output.double())
    of_target = probabilities.gather(-1, target.unsqueeze(-1))
    return to_numpy(of_target.log().reshape(len(output), -1).mean(1).exp())


def _sample_results(context: ProbeContext, indices: np.ndarray) -> tuple[SampleResult, ...]:
    """Describe some test samples, a batch at a time: a language model's outputs are huge."""
    size = max(context.plan.inspection_batch_size, context.plan.eval_batch_size)
    parts = (indices[start : start + size] for start in range(0, len(indices), size))
    return tuple(result for part in parts for result in _batch_results(context, part))


def _batch_results(context: ProbeContext, indices: np.ndarray) -> tuple[SampleResult, ...]:
    trainer, runtime, plan = context.trainer, context.trainer.runtime, context.plan
    batch, is_classifier = trainer.data.test(indices), plan.is_classification
    output, target = context.predict(batch), batch[runtime.head.field].to(runtime.device)
    scores = _sample_scores(context, output, target).tolist()
    predictions = to_numpy(runtime.predicted_class(output) if is_classifier else output)
    head, is_autoencoder = runtime.head, plan.reconstructs and not is_classifier
    names = head.given_fields or (INPUT_FIELD,)
    previews = (inputs.preview_inputs(trainer, batch[x].numpy(), x) for x in input_first(names))

    def describe(values: np.ndarray) -> tuple[str, ...]:
        if is_autoencoder or head.has_masks:
            return ()
        if is_classifier:
            return tuple(head.classes[index] for index in values.reshape(-1))
        numbers = prediction.unscale_outputs(plan, values[None])
        return tuple(f"{number.item():.4g}" for number in numbers.values())[:_MAX_TARGETS]

    results, times = [], _forecast_times(context, indices)
    rows = zip(indices.tolist(), to_numpy(target), predictions, scores, *previews, strict=True)
    for index, actual, predicted, score, preview, *others in rows:
        copy = inputs.preview_input(trainer, predicted) if is_autoencoder else None
        masks = _mask_pair(actual, predicted, head.classes) if head.has_masks else None
        labels = describe(actual), describe(predicted)
        result = SampleResult(
            index, preview, *labels, score, is_classifier, copy, tuple(others), masks,
            times.get(index, ""),
        )  # fmt: skip
        results.append(result)
    return tuple(results)


def _forecast_times(context: ProbeContext, indices: np.ndarray) -> dict[int, str]:
    if (series := context.trainer.data.dataset.series) is None:
        return {}
    times = series.times[series.origins("test")[indices] + 1]
    return dict(zip(indices.tolist(), series.forecast.spacing.format(times), strict=True))


def input_first(fields: Sequence[str]) -> list[str]:
    """Put the names of some fields in the order in which a sample's previews are."""
    return sorted(fields, key=lambda name: name != INPUT_FIELD)


def _mask_pair(actual: np.ndarray, predicted: np.ndarray, classes: tuple[str, ...]) -> MaskPair:
    previews = inputs.mask_preview(actual), inputs.mask_preview(predicted)
    return MaskPair(*previews, classes, float((actual == predicted).mean()))


class RegressionFitProbe(Probe[Mapping[str, np.ndarray]]):
    """Pairs each target's actual and predicted values, in its own units. Row n is test sample n."""

    def compute(self, context: ProbeContext) -> Mapping[str, np.ndarray] | None:
        plan = context.plan
        if plan.head is None or plan.is_classification or plan.reconstructs:
            return None
        parts = scored_batches(context, np.arange(min(plan.data.test_size, _MAX_POINTS)))
        predicted, actual = (
            prediction.unscale_outputs(plan, np.concatenate(list(map(to_numpy, tensors))))
            for tensors in zip(*parts, strict=True)
        )
        names = list(actual)[:_MAX_TARGETS]
        return {name: np.column_stack([actual[name], predicted[name]]) for name in names}
