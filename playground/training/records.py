"""The small records that describe a run, and the samples that a user can give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from math import isfinite
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from playground.model.document import NodePath

EXACT_MATCH, MEAN_IOU = "exact_match", "mean_iou"
METRIC_TITLES = {EXACT_MATCH: "exact match", MEAN_IOU: "mean IoU"}

Metric = float | Mapping[str, float | None] | None
"""A score, or one for each class by its name. None stands for one that is not defined."""


def finite_or_none(value: float | None) -> float | None:
    """The value, or None for NaN and infinity, which JSON cannot hold."""
    return value if value is not None and isfinite(value) else None


class Phase(Enum):
    """One of the four parts of a training step. Project files store the values."""

    ZERO_GRAD = "zero grad"
    FORWARD = "forward"
    BACKWARD = "backward"
    UPDATE = "update"


@dataclass(frozen=True)
class TargetRmse:
    """The root mean squared error of one regression target, in that target's units, and more."""

    name: str
    value: float
    baseline: float
    """The error of always predicting the training set's mean."""
    mae: float | None = None
    """The mean absolute error. A reconstruction has none."""
    r2: float | None = None
    """The fraction of the test targets' variance that is explained, if they vary."""


@dataclass(frozen=True)
class ClassScores:
    """How many labels of each class were right, were predicted, and are in the test set.

    A class that is not in the test set has no recall, and unless it is predicted, no other score.
    As in scikit-learn, one that is there but is never predicted has a precision of 0.
    """

    names: tuple[str, ...]
    right: tuple[float, ...]
    predicted: tuple[float, ...]
    actual: tuple[float, ...]
    trained: tuple[int, ...]
    """How many labels of each class the training set has."""
    is_lopsided: bool
    auc: float | None = None
    """The area under the ROC curve, if there are two classes and the test set has both."""

    @property
    def recall(self) -> list[float | None]:
        return [x / n if n else None for x, n in zip(self.right, self.actual, strict=True)]

    @property
    def precision(self) -> list[float | None]:
        counts = zip(self.right, self.predicted, self.actual, strict=True)
        return [x / said if said else 0.0 if n else None for x, said, n in counts]

    @property
    def f1(self) -> list[float | None]:
        counts = zip(self.right, self.predicted, self.actual, strict=True)
        return [2 * x / (said + n) if said + n else None for x, said, n in counts]

    @property
    def majority(self) -> int:
        """The class with most training labels."""
        return self.trained.index(max(self.trained))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that are in the test set."""
        return fmean(x for x in self.recall if x is not None)

    @property
    def balanced_baseline(self) -> float:
        """The balanced accuracy of always predicting the majority class."""
        return bool(self.actual[self.majority]) / sum(map(bool, self.actual))


@dataclass(frozen=True)
class ForecastErrors:
    """Root mean squared errors over every step ahead, in the series' units."""

    rmse: float
    last_value_rmse: float
    seasonal_rmse: float | None

    @property
    def baselines(self) -> dict[str, float]:
        """The errors of the forecasts that need no network, by what they repeat."""
        seasonal = {} if self.seasonal_rmse is None else {"a season ago": self.seasonal_rmse}
        return {"the last value": self.last_value_rmse, **seasonal}


class Accuracy(NamedTuple):
    """A plain or a balanced accuracy, beside that of always predicting the majority class."""

    name: str
    value: float
    baseline: float


@dataclass(frozen=True)
class Scores:
    """A network's scores on the test set, in evaluation mode.

    The loss is the weighted sum of all. The main head, if any, has either an accuracy or errors.
    """

    step: int
    loss: float
    accuracy: float | None
    baseline: float | None = None
    """The accuracy of always predicting the training set's majority class."""
    errors: tuple[TargetRmse, ...] = ()
    sample_size: int | None = None
    """How many test samples were scored, or None if all were."""
    validation_loss: float | None = None
    """The loss on the validation set. The app makes its choices by it."""
    train_accuracy: float | None = None
    """The accuracy on a fixed sample of the training set, measured as `accuracy` is."""
    losses: Mapping[NodePath, float] = field(default_factory=dict)
    """Each loss on its own, without its weight."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Further scores, such as "exact_match". Those of other heads begin with their loss's name."""
    classes: ClassScores | None = None
    """The scores of each class, if the main head gives a class to each sample or pixel."""
    forecast: ForecastErrors | None = None
    """For a time series. `errors` then has one for each step ahead."""

    @property
    def is_lopsided(self) -> bool:
        return self.classes is not None and self.classes.is_lopsided

    @property
    def accuracies(self) -> list[Accuracy]:
        """The accuracy, if there is one. For lopsided classes, the balanced one comes before it."""
        if self.accuracy is None or self.baseline is None:
            return []
        plain, classes = Accuracy("accuracy", self.accuracy, self.baseline), self.classes
        if classes is None or not classes.is_lopsided:
            return [plain]
        balanced = classes.balanced_accuracy, classes.balanced_baseline
        return [Accuracy("balanced accuracy", *balanced), plain]

    @property
    def headline(self) -> tuple[str, float] | None:
        """The name and the value of the one score to show, unless several targets each have one."""
        if accuracies := self.accuracies:
            return accuracies[0].name, accuracies[0].value
        if self.forecast:
            return "RMSE", self.forecast.rmse
        return ("RMSE", self.errors[0].value) if len(self.errors) == 1 else None

    @property
    def all_metrics(self) -> dict[str, Metric]:
        """`metrics`, and the main head's scores that are shown only on request.

        Those of several targets are averaged.
        """
        found: dict[str, Metric] = {}
        if classes := self.classes:
            found["balanced_accuracy"] = classes.balanced_accuracy
            for name in ("recall", "precision", "f1"):
                found[name] = dict(zip(classes.names, getattr(classes, name), strict=True))
            if len(classes.names) == 2 and MEAN_IOU not in self.metrics:
                found["auc"] = classes.auc
        if maes := [x.mae for x in self.errors if x.mae is not None]:
            r2s = [x.r2 for x in self.errors if x.r2 is not None]
            found |= {"mae": fmean(maes), "r2": fmean(r2s) if r2s else None}
        if self.forecast:
            found |= {name: x for name, x in vars(self.forecast).items() if x is not None}
        return {**found, **self.metrics}

    @property
    def skill(self) -> float | None:
        """The fraction of the baseline's mistakes, or squared error, that the network removes.

        Class weights trade one of the `accuracies` for the other, so the better of them counts.
        A forecast is held to the better of its baselines.
        """
        if accuracies := self.accuracies:
            return max(_removed(1 - x.value, 1 - x.baseline) for x in accuracies)
        if self.forecast:
            error, baseline = self.forecast.rmse, min(self.forecast.baselines.values())
            return _removed(error * error, baseline * baseline)
        fractions = [_removed(x.value * x.value, x.baseline * x.baseline) for x in self.errors]
        return fmean(fractions) if fractions else None

    def describe(self) -> list[str]:
        """Describe the scores as phrases, each beside its baseline."""
        phrases = [
            f"{x.name} error {x.value:.4g} (baseline {x.baseline:.4g})".strip() for x in self.errors
        ]
        if self.forecast:
            baselines = ", ".join(f"{name} {x:.4g}" for name, x in self.forecast.baselines.items())
            phrases = [f"forecast error {self.forecast.rmse:.4g} ({baselines})"]
        phrases += [
            f"test {x.name} {x.value:.1%} (baseline {x.baseline:.1%})" for x in self.accuracies
        ]
        for name, value in self.metrics.items():
            phrases.append(f"{METRIC_TITLES.get(name, name)} {value:.3f}")
        if self.sample_size:
            phrases.append(f"on a fixed sample of {self.sample_size:,} from the test set")
        return phrases

    def summarize(self, train_loss: float | None) -> str:
        """The losses and the scores on one line."""
        losses = {"train": train_loss, "validation": self.validation_loss, "test": self.loss}
        texts = (f"{name} loss {x:.4g}" for name, x in losses.items() if x is not None)
        return ", ".join([*texts, *self.describe()])


def _removed(error: float, baseline: float) -> float:
    return 1 - error / baseline if baseline else float(not error)


@dataclass(frozen=True)
class TypedRow:
    """A row of a table that the user has typed."""

    cells: tuple[tuple[str, str], ...]
    """The name and the text of each of the data's `input_names`."""


@dataclass(frozen=True)
class Drawing:
    """An image that the user has drawn."""

    ink: bytes
    """The pixels, row by row, at the size of the data's images: from 0 for no ink to 255."""


@dataclass(frozen=True)
class InputFile:
    """A file that holds a user's sample."""

    path: Path


UserSample = TypedRow | Drawing | InputFile
"""A sample of the user's own."""


@dataclass(frozen=True)
class TextPrompt:
    """The text to continue, and how to sample what follows."""

    text: str
    length: int = 100
    temperature: float = 0.7
    """The sampling temperature. At 0, the most probable character is always chosen."""
    seed: int = 0


@dataclass(frozen=True)
class Prediction:
    """Each class's probability, or each target in its own units. A failed one has only `notes`."""

    names: tuple[str, ...]
    values: tuple[float, ...]
    are_probabilities: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Curve:
    """A series for plotting.

    Each point has the minimum, mean and maximum of the steps it covers.
    """

    steps: np.ndarray
    low: np.ndarray
    mean: np.ndarray
    high: np.ndarray
