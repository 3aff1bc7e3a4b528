"""What the network makes of the test set."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.probes import inputs
from playground.probes.base import Probe, ProbeContext
from playground.probes.inputs import InputPreview
from playground.training import prediction
from playground.training.metrics import scoring
from playground.training.weights import to_numpy

_MOST_POINTS, _MOST_TARGETS = 2000, 16


def _sample(scene: ProbeContext) -> NDArray[Any]:
    """The test samples that the scores during training are of."""
    return scene.trainer.data.test_rows(scoring.sample_size(scene.plan.data))


def _tested(scene: ProbeContext, rows: NDArray[Any]) -> Iterator[tuple[Tensor, Tensor]]:
    """Outputs and their targets, a batch at a time."""
    ready, size = scene.trainer.runtime, scene.plan.inspection_batch_size
    for start in range(0, len(rows), size):
        x, y = (
            each.to(ready.device) for each in scene.trainer.data.test(rows[start : start + size])
        )
        with ready.inspecting() as net:
            output = net(x)
        yield output, ready.target(x, y)


def _choices(scene: ProbeContext) -> tuple[NDArray[Any], NDArray[Any]]:
    """Samples × answers: the true classes, and those chosen. For a NaN output, −1."""
    truths, choices = [], []
    for output, target in _tested(scene, _sample(scene)):
        chosen = scene.trainer.runtime.predicted_class(output).masked_fill(
            output.isnan().any(-1), -1
        )
        truths.append(to_numpy(target).reshape(len(target), -1))
        choices.append(to_numpy(chosen).reshape(len(target), -1))
    return np.concatenate(truths), np.concatenate(choices)


@dataclass(frozen=True)
class ConfusionMatrix:
    """The cells of a confusion matrix that are not empty. Each step of a sequence counts."""

    classes: tuple[str, ...]
    actual: NDArray[Any]
    predicted: NDArray[Any]
    counts: NDArray[Any]
    samples: int
    nan_count: int
    """Answers that were NaN, and so are in no cell."""


@dataclass(frozen=True)
class ConfusionProbe(Probe[ConfusionMatrix]):
    def compute(self, scene: ProbeContext) -> ConfusionMatrix | None:
        if not scene.plan.is_classification:
            return None
        (truths, choices), classes = _choices(scene), prediction.class_names(scene.plan)
        answered = choices >= 0
        cells, counts = np.unique((truths * len(classes) + choices)[answered], return_counts=True)
        rows, columns = np.divmod(cells, len(classes))
        return ConfusionMatrix(classes, rows, columns, counts, len(truths), int((~answered).sum()))


@dataclass(frozen=True)
class SampleResult:
    """One test sample. For a sequence, `truth` and `answer` have a word for each step."""

    index: int
    preview: InputPreview
    actual: tuple[str, ...]
    predicted: tuple[str, ...]
    score: float
    """The probability given to the truth (for a sequence, the geometric mean); or else the root
    mean squared error, in standard deviations of the target."""
    is_classification: bool
    reconstruction: InputPreview | None


@dataclass(frozen=True)
class SampleResults:
    samples: tuple[SampleResult, ...]
    total: int
    """How many there were to choose from."""


@dataclass(frozen=True)
class FirstSamplesProbe(Probe[SampleResults]):
    """The test samples from `first` on."""

    count: int = 24
    first: int = 0

    def compute(self, scene: ProbeContext) -> SampleResults:
        size = scene.plan.data.test_size
        return SampleResults(_cases(scene, np.arange(size)[self.first :][: self.count]), size)


@dataclass(frozen=True)
class MistakesProbe(Probe[SampleResults]):
    """The worst first. Of a classifier, only samples with a wrong answer."""

    count: int = 24

    def compute(self, scene: ProbeContext) -> SampleResults:
        figures, wrong, rows = [], [], _sample(scene)
        for output, target in _tested(scene, rows):
            figures.append(_figures(scene, output, target))
            if scene.plan.is_classification:
                missed = (
                    scene.trainer.runtime.predicted_class(output) != target
                ) | output.isnan().any(-1)
                wrong.append(to_numpy(missed.reshape(len(target), -1).any(1)))
        badness = np.concatenate(figures) * (-1 if wrong else 1)
        order = np.argsort(-np.where(np.isnan(badness), np.inf, badness), kind="stable")
        order = order[np.concatenate(wrong)[order]] if wrong else order
        return SampleResults(_cases(scene, rows[order[: self.count]]), len(order))


@dataclass(frozen=True)
class ConfusionCellProbe(Probe[SampleResults]):
    """The samples in one cell of the confusion matrix."""

    actual: int
    predicted: int
    count: int = 24

    def compute(self, scene: ProbeContext) -> SampleResults | None:
        if not scene.plan.is_classification:
            return None
        truths, choices = _choices(scene)
        found = _sample(scene)[((truths == self.actual) & (choices == self.predicted)).any(1)]
        return SampleResults(_cases(scene, found[: self.count]), len(found))


def _figures(scene: ProbeContext, output: Tensor, target: Tensor) -> NDArray[Any]:
    if not scene.plan.is_classification:
        return to_numpy((output - target).double().square().reshape(len(output), -1).mean(1).sqrt())
    given = prediction.to_probabilities(scene.plan, output.double()).gather(
        -1, target.unsqueeze(-1)
    )
    return to_numpy(given.log().reshape(len(output), -1).mean(1).exp())


def _cases(scene: ProbeContext, indices: NDArray[Any]) -> tuple[SampleResult, ...]:
    if not len(indices):
        return ()
    trainer, ready, plan = scene.trainer, scene.trainer.runtime, scene.plan
    x, y = trainer.data.test(indices)
    with ready.inspecting() as net:
        output = engine.cat([net(batch) for _, batch in scene.batches(x)])
    target = ready.target(x, y).to(ready.device)
    figures = _figures(scene, output, target).tolist()
    answers = to_numpy(ready.predicted_class(output) if plan.is_classification else output)
    copies = ready.program.reconstructs and not plan.is_classification

    def words(values: NDArray[Any]) -> tuple[str, ...]:
        if plan.is_classification:
            return tuple(prediction.class_names(plan)[each] for each in values.reshape(-1))
        numbers = {} if copies else prediction.unscale_outputs(plan, values[None])
        return tuple(f"{each.item():.4g}" for each in numbers.values())[:_MOST_TARGETS]

    return tuple(
        SampleResult(
            index, inputs.preview_input(trainer, given), words(truth), words(answer), figure,
            plan.is_classification, inputs.preview_input(trainer, answer) if copies else None,
        )
        for index, given, truth, answer, figure in zip(
            indices.tolist(), x.numpy(), to_numpy(target), answers, figures, strict=True
        )
    )  # fmt: skip


@dataclass(frozen=True)
class RegressionFitProbe(Probe[Mapping[str, NDArray[Any]]]):
    """For each target, samples × (actual, predicted) in its own units. Row n is test sample n."""

    def compute(self, scene: ProbeContext) -> Mapping[str, NDArray[Any]] | None:
        plan = scene.plan
        if plan.is_classification or plan.require_program().reconstructs:
            return None
        first = np.arange(min(plan.data.test_size, _MOST_POINTS))
        pairs = [(to_numpy(target), to_numpy(output)) for output, target in _tested(scene, first)]
        actual, predicted = (
            prediction.unscale_outputs(plan, np.concatenate(each))
            for each in zip(*pairs, strict=True)
        )
        names = list(actual)[:_MOST_TARGETS]
        return {name: np.column_stack([actual[name], predicted[name]]) for name in names}
