"""What the window asks to see, and the small records that come back."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path as FilePath
from typing import Any

from numpy.typing import NDArray

from playground.model.document import Path
from playground.model.plan import ParameterSpec


class Phase(Enum):
    ZERO_GRAD = "zero grad"
    FORWARD = "forward"
    BACKWARD = "backward"
    UPDATE = "update"


@dataclass(frozen=True)
class Error:
    """A root mean squared error, in the units of what is predicted."""

    name: str
    value: float
    baseline: float
    """That of always guessing the training set's mean."""


@dataclass(frozen=True)
class Scores:
    """On the whole test set, in evaluation mode. It has either an accuracy or errors."""

    step: int
    loss: float
    accuracy: float | None
    baseline: float | None = None
    """The accuracy of always guessing the training set's commonest class."""
    errors: tuple[Error, ...] = ()

    def phrases(self) -> list[str]:
        if self.accuracy is not None:
            return [f"test accuracy {self.accuracy:.1%} (guessing {self.baseline:.1%})"]
        return [
            f"{x.name} error {x.value:.4g} (guessing {x.baseline:.4g})".strip() for x in self.errors
        ]


@dataclass(frozen=True)
class TypedRow:
    cells: tuple[tuple[str, str], ...]
    """Text for each of the data's `input_names`."""


@dataclass(frozen=True)
class Drawing:
    ink: bytes
    """Row by row, at the size of the data's images: from 0 for none to 255."""


@dataclass(frozen=True)
class NewFile:
    path: FilePath


Query = TypedRow | Drawing | NewFile
"""A sample of the user's own."""


@dataclass(frozen=True)
class Prompt:
    text: str
    length: int = 100
    temperature: float = 0.7
    """At 0 it always takes the likeliest character."""
    seed: int = 0


@dataclass(frozen=True)
class Answer:
    """Each class's probability, or each target in its own units. A failure has only a note."""

    names: tuple[str, ...]
    values: tuple[float, ...]
    are_probabilities: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """The views that are visible. Nothing else is computed."""

    curve_points: int = 0
    """The most points that a curve may have, about a plot's width in pixels; 0 for no curves."""
    thumbnails: bool = False
    parameter: str | None = None
    """The `ParameterSpec.key` of the parameter to show in detail."""
    query: Query | None = None
    """A sample to answer for. Thumbnails then follow it, in place of the first test sample."""


@dataclass(frozen=True)
class Curve:
    """A series over steps. Each point is the least, mean and greatest of the steps it covers."""

    steps: NDArray[Any]
    low: NDArray[Any]
    mean: NDArray[Any]
    high: NDArray[Any]


@dataclass(frozen=True)
class Curves:
    """The two tables are keyed by layer name, in running order."""

    train_loss: Curve
    test_loss: Curve
    gradient_norm: Mapping[str, Curve]
    update_ratio: Mapping[str, Curve]


@dataclass(frozen=True)
class ParameterRow:
    """`gradient_norm` is None while there is no gradient; `update_ratio` before any update."""

    spec: ParameterSpec
    gradient_norm: float | None
    update_ratio: float | None
    """‖update‖ / ‖weight before it‖."""


@dataclass(frozen=True)
class Picture:
    """Numbers laid out as an image, row by row.

    `index` holds each cell's position in the flattened tensor, and −1 in the gaps between tiles.
    `limit` is the largest finite magnitude in the tensor, for the colour scale. Of a large tensor
    only some cells are shown, and then `complete` is False.
    """

    values: NDArray[Any]
    index: NDArray[Any]
    limit: float
    complete: bool


@dataclass(frozen=True)
class Histogram:
    """Equal bins from −limit to +limit, odd in number, so that zero has the middle one."""

    counts: NDArray[Any]
    limit: float
    non_finite: int


@dataclass(frozen=True)
class TensorView:
    picture: Picture
    histogram: Histogram


@dataclass(frozen=True)
class ParameterDetail:
    """The three pictures share one layout. None means that there is no gradient or update yet."""

    spec: ParameterSpec
    weight: TensorView
    gradient: TensorView | None
    update: TensorView | None


@dataclass(frozen=True)
class Sample:
    """One sample on its way through the network."""

    outputs: Mapping[Path, Picture]
    """For the input node and every layer."""
    result: NDArray[Any]
    """The network's output, flattened; for a classifier, as probabilities."""
    label: int | None
    """The true class; or for a sample of the user's own, the predicted one."""


@dataclass(frozen=True)
class Snapshot:
    """One moment of a run. Parts that were not requested, or cannot be had, are empty."""

    step: int
    epoch: float
    phase: Phase | None
    """The last one that ran."""
    loss: float | None
    """Of the last forward pass."""
    scores: Scores | None
    """The latest, which may be some steps old while training."""
    device: str = "cpu"
    parameters: tuple[ParameterRow, ...] = ()
    curves: Curves | None = None
    sample: Sample | None = None
    detail: ParameterDetail | None = None
    answer: Answer | None = None
    data_problem: str | None = None
    """Why the data cannot be loaded."""
