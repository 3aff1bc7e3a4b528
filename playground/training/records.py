"""The small records that describe a run, and the samples that a user can give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from statistics import fmean

import numpy as np

from playground.model.document import NodePath

EXACT_MATCH, MEAN_IOU = "exact_match", "mean_iou"
METRIC_TITLES = {EXACT_MATCH: "exact match", MEAN_IOU: "mean IoU"}


class Phase(Enum):
    """One of the four parts of a training step. Project files store the values."""

    ZERO_GRAD = "zero grad"
    FORWARD = "forward"
    BACKWARD = "backward"
    UPDATE = "update"


@dataclass(frozen=True)
class TargetRmse:
    """The root mean squared error of one regression target, in that target's units."""

    name: str
    value: float
    baseline: float
    """The error of always predicting the training set's mean."""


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
    """The only score that is not of the test set. The app makes its choices by it."""
    losses: Mapping[NodePath, float] = field(default_factory=dict)
    """Each loss on its own, without its weight."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Further scores, such as "exact_match". Those of other heads begin with their loss's name."""

    @property
    def skill(self) -> float | None:
        """The fraction of the baseline's mistakes, or squared error, that the network removes."""
        if self.accuracy is not None and self.baseline is not None:
            pairs = [(1 - self.accuracy, 1 - self.baseline)]
        else:
            pairs = [(x.value * x.value, x.baseline * x.baseline) for x in self.errors]
        fractions = [1 - error / base if base else float(not error) for error, base in pairs]
        return fmean(fractions) if fractions else None

    def describe(self) -> list[str]:
        """Describe the scores as phrases, each beside its baseline."""
        phrases = [
            f"{x.name} error {x.value:.4g} (baseline {x.baseline:.4g})".strip() for x in self.errors
        ]
        if self.accuracy is not None:
            phrases = [f"test accuracy {self.accuracy:.1%} (baseline {self.baseline:.1%})"]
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
