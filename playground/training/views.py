"""What the window asks to see, and the small records that come back."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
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
class Scores:
    """On the whole test set, in evaluation mode. `accuracy` is None for regression."""

    step: int
    loss: float
    accuracy: float | None


@dataclass(frozen=True)
class Request:
    """The views that are visible. Nothing else is computed."""

    curve_points: int = 0
    """The most points that a curve may have, about a plot's width in pixels; 0 for no curves."""
    thumbnails: bool = False
    parameter: str | None = None
    """The `ParameterSpec.key` of the parameter to show in detail."""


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
    """One test sample on its way through the network."""

    outputs: Mapping[Path, Picture]
    """For the input node and every layer."""
    result: NDArray[Any]
    """The network's output, flattened; for a classifier, as probabilities."""
    label: int | None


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
