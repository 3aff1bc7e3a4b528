"""What the network makes of the test set."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.probes import inputs
from playground.probes.base import Probe, Scene
from playground.probes.inputs import Portrait
from playground.training import prediction, scoring
from playground.training.weights import host

_MOST_POINTS, _MOST_TARGETS = 2000, 16


def _sample(scene: Scene) -> NDArray[Any]:
    """The test samples that the scores during training are of."""
    return scene.trainer.data.test_rows(scoring.sample_size(scene.plan.data))


def _tested(scene: Scene, rows: NDArray[Any]) -> Iterator[tuple[Tensor, Tensor]]:
    """Outputs and their targets, a batch at a time."""
    ready, size = scene.trainer.ready, scene.plan.looking_batch
    for start in range(0, len(rows), size):
        x, y = (
            each.to(ready.device) for each in scene.trainer.data.test(rows[start : start + size])
        )
        with ready.looking() as net:
            output = net(x)
        yield output, ready.target(x, y)


def _choices(scene: Scene) -> tuple[NDArray[Any], NDArray[Any]]:
    """Samples × answers: the true classes, and those chosen. For a NaN output, −1."""
    truths, choices = [], []
    for output, target in _tested(scene, _sample(scene)):
        chosen = scene.trainer.ready.choose(output).masked_fill(output.isnan().any(-1), -1)
        truths.append(host(target).reshape(len(target), -1))
        choices.append(host(chosen).reshape(len(target), -1))
    return np.concatenate(truths), np.concatenate(choices)


@dataclass(frozen=True)
class Tally:
    """The cells of a confusion matrix that are not empty. Each step of a sequence counts."""

    classes: tuple[str, ...]
    truths: NDArray[Any]
    choices: NDArray[Any]
    counts: NDArray[Any]
    samples: int
    unanswered: int
    """Answers that were NaN, and so are in no cell."""


@dataclass(frozen=True)
class Confusion(Probe[Tally]):
    def take(self, scene: Scene) -> Tally | None:
        if not scene.plan.classifies:
            return None
        (truths, choices), classes = _choices(scene), prediction.class_names(scene.plan)
        answered = choices >= 0
        cells, counts = np.unique((truths * len(classes) + choices)[answered], return_counts=True)
        rows, columns = np.divmod(cells, len(classes))
        return Tally(classes, rows, columns, counts, len(truths), int((~answered).sum()))


@dataclass(frozen=True)
class Case:
    """One test sample. For a sequence, `truth` and `answer` have a word for each step."""

    index: int
    portrait: Portrait
    truth: tuple[str, ...]
    answer: tuple[str, ...]
    figure: float
    """The probability given to the truth (for a sequence, the geometric mean); or else the root
    mean squared error, in standard deviations of the target."""
    classified: bool
    reconstruction: Portrait | None


@dataclass(frozen=True)
class Gallery:
    cases: tuple[Case, ...]
    total: int
    """How many there were to choose from."""


@dataclass(frozen=True)
class FirstCases(Probe[Gallery]):
    """The test samples from `first` on."""

    count: int = 24
    first: int = 0

    def take(self, scene: Scene) -> Gallery:
        size = scene.plan.data.test_size
        return Gallery(_cases(scene, np.arange(size)[self.first :][: self.count]), size)


@dataclass(frozen=True)
class Mistakes(Probe[Gallery]):
    """The worst first. Of a classifier, only samples with a wrong answer."""

    count: int = 24

    def take(self, scene: Scene) -> Gallery:
        figures, wrong, rows = [], [], _sample(scene)
        for output, target in _tested(scene, rows):
            figures.append(_figures(scene, output, target))
            if scene.plan.classifies:
                missed = (scene.trainer.ready.choose(output) != target) | output.isnan().any(-1)
                wrong.append(host(missed.reshape(len(target), -1).any(1)))
        badness = np.concatenate(figures) * (-1 if wrong else 1)
        order = np.argsort(-np.where(np.isnan(badness), np.inf, badness), kind="stable")
        order = order[np.concatenate(wrong)[order]] if wrong else order
        return Gallery(_cases(scene, rows[order[: self.count]]), len(order))


@dataclass(frozen=True)
class Confused(Probe[Gallery]):
    """The samples in one cell of the confusion matrix."""

    truth: int
    choice: int
    count: int = 24

    def take(self, scene: Scene) -> Gallery | None:
        if not scene.plan.classifies:
            return None
        truths, choices = _choices(scene)
        found = _sample(scene)[((truths == self.truth) & (choices == self.choice)).any(1)]
        return Gallery(_cases(scene, found[: self.count]), len(found))


def _figures(scene: Scene, output: Tensor, target: Tensor) -> NDArray[Any]:
    if not scene.plan.classifies:
        return host((output - target).double().square().reshape(len(output), -1).mean(1).sqrt())
    given = prediction.chances(scene.plan, output.double()).gather(-1, target.unsqueeze(-1))
    return host(given.log().reshape(len(output), -1).mean(1).exp())


def _cases(scene: Scene, indices: NDArray[Any]) -> tuple[Case, ...]:
    if not len(indices):
        return ()
    trainer, ready, plan = scene.trainer, scene.trainer.ready, scene.plan
    x, y = trainer.data.test(indices)
    with ready.looking() as net:
        output = engine.cat([net(batch) for _, batch in scene.batches(x)])
    target = ready.target(x, y).to(ready.device)
    figures = _figures(scene, output, target).tolist()
    answers = host(ready.choose(output) if plan.classifies else output)
    copies = ready.program.reconstructs and not plan.classifies

    def words(values: NDArray[Any]) -> tuple[str, ...]:
        if plan.classifies:
            return tuple(prediction.class_names(plan)[each] for each in values.reshape(-1))
        numbers = {} if copies else prediction.in_own_units(plan, values[None])
        return tuple(f"{each.item():.4g}" for each in numbers.values())[:_MOST_TARGETS]

    return tuple(
        Case(
            index, inputs.portrait(trainer, given), words(truth), words(answer), figure,
            plan.classifies, inputs.portrait(trainer, answer) if copies else None,
        )
        for index, given, truth, answer, figure in zip(
            indices.tolist(), x.numpy(), host(target), answers, figures, strict=True
        )
    )  # fmt: skip


@dataclass(frozen=True)
class Fit(Probe[Mapping[str, NDArray[Any]]]):
    """For each target, samples × (actual, predicted) in its own units. Row n is test sample n."""

    def take(self, scene: Scene) -> Mapping[str, NDArray[Any]] | None:
        plan = scene.plan
        if plan.classifies or plan.finished().reconstructs:
            return None
        first = np.arange(min(plan.data.test_size, _MOST_POINTS))
        pairs = [(host(target), host(output)) for output, target in _tested(scene, first)]
        actual, predicted = (
            prediction.in_own_units(plan, np.concatenate(each)) for each in zip(*pairs, strict=True)
        )
        names = list(actual)[:_MOST_TARGETS]
        return {name: np.column_stack([actual[name], predicted[name]]) for name in names}
