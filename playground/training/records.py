"""The small records that describe a run, and the samples that a user can put to it."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path as FilePath
from statistics import fmean
from typing import Any

from numpy.typing import NDArray


class Phase(Enum):
    ZERO_GRAD = "zero grad"
    FORWARD = "forward"
    BACKWARD = "backward"
    UPDATE = "update"


@dataclass(frozen=True)
class TargetRmse:
    """A root mean squared error, in the units of what is predicted."""

    name: str
    value: float
    baseline: float
    """That of always guessing the training set's mean."""


@dataclass(frozen=True)
class Scores:
    """On the test set, in evaluation mode. It has either an accuracy or errors."""

    step: int
    loss: float
    accuracy: float | None
    baseline: float | None = None
    """The accuracy of always guessing the training set's commonest class."""
    errors: tuple[TargetRmse, ...] = ()
    sample_size: int | None = None
    """How many test samples they are of, unless that is all."""
    validation_loss: float | None = None
    """The one score that is not of the test set, and the one by which the app chooses."""

    @property
    def skill(self) -> float:
        """The share of a guess's wrong answers, or of its squared error, that is gone."""
        if self.accuracy is not None and self.baseline is not None:
            pairs = [(1 - self.accuracy, 1 - self.baseline)]
        else:
            pairs = [(x.value * x.value, x.baseline * x.baseline) for x in self.errors]
        return fmean(
            1 - error / guessed if guessed else float(not error) for error, guessed in pairs
        )

    def describe(self) -> list[str]:
        found = [
            f"{x.name} error {x.value:.4g} (guessing {x.baseline:.4g})".strip() for x in self.errors
        ]
        if self.accuracy is not None:
            found = [f"test accuracy {self.accuracy:.1%} (guessing {self.baseline:.1%})"]
        if self.sample_size:
            found.append(f"on a fixed sample of {self.sample_size:,} from the test set")
        return found


@dataclass(frozen=True)
class TypedRow:
    cells: tuple[tuple[str, str], ...]
    """Text for each of the data's `input_names`."""


@dataclass(frozen=True)
class Drawing:
    ink: bytes
    """Row by row, at the size of the data's images: from 0 for none to 255."""


@dataclass(frozen=True)
class InputFile:
    path: FilePath


UserSample = TypedRow | Drawing | InputFile
"""A sample of the user's own."""


@dataclass(frozen=True)
class TextPrompt:
    text: str
    length: int = 100
    temperature: float = 0.7
    """At 0 it always takes the likeliest character."""
    seed: int = 0


@dataclass(frozen=True)
class Prediction:
    """Each class's probability, or each target in its own units. A failure has only a note."""

    names: tuple[str, ...]
    values: tuple[float, ...]
    are_probabilities: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Curve:
    """A series over steps. Each point is the least, mean and greatest of the steps it covers."""

    steps: NDArray[Any]
    low: NDArray[Any]
    mean: NDArray[Any]
    high: NDArray[Any]
