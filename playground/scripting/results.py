"""What the methods of a project return to a script."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from playground.training.records import Metric


class MetricCurve(NamedTuple):
    """One metric over a run. `plot(*curve)` draws it."""

    steps: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, repr=False)
class TrainingResult:
    """Where training ended, and the scores there. One that does not apply is None."""

    step: int
    train_loss: float | None
    """The mean over the last batches."""
    validation_loss: float | None
    test_loss: float
    test_accuracy: float | None
    metrics: Mapping[str, Metric]
    """Further scores, such as "balanced_accuracy", or "recall" by the name of each class."""
    findings: tuple[str, ...]
    """What the health check has found, each with its evidence and its advice."""
    summary: str = field(compare=False)
    """All of it in words, as `playground train` prints it."""

    def __repr__(self) -> str:
        return self.summary
