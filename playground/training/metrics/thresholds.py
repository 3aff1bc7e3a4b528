"""How well a probability tells one class from the rest: ROC, precision–recall and calibration.

Each function takes, for every sample, that probability, whether the sample is of the class, and
how many test samples it stands for.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class ThresholdCounts:
    """The true and false positives if a probability of at least a threshold counts as positive.

    Thresholds fall from infinity, where nothing is positive, through each distinct probability.
    """

    thresholds: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray

    @property
    def positives(self) -> float:
        return float(self.true_positives[-1])

    @property
    def negatives(self) -> float:
        return float(self.false_positives[-1])

    @property
    def recall(self) -> np.ndarray:
        return np.asarray(self.true_positives / self.positives)

    @property
    def false_positive_rate(self) -> np.ndarray:
        return np.asarray(self.false_positives / self.negatives)

    @property
    def precision(self) -> np.ndarray:
        """The precision at each threshold. By convention it is 1 where nothing is positive."""
        right, wrong = self.true_positives[1:], self.false_positives[1:]
        return np.append(1.0, right / (right + wrong))

    @property
    def auc(self) -> float:
        """The area under the ROC curve: the chance that a positive outranks a negative."""
        recall = self.recall
        return float(np.diff(self.false_positive_rate) @ (recall[1:] + recall[:-1]) / 2)

    @property
    def average_precision(self) -> float:
        """The area under the precision–recall curve, taken as steps."""
        return float(np.diff(self.recall) @ self.precision[1:])

    def index_of(self, threshold: float) -> int:
        """Find the entry that has the counts at any threshold."""
        return int(np.searchsorted(-self.thresholds, -threshold, side="right")) - 1


def count_by_threshold(
    probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
) -> ThresholdCounts | None:
    """Count at every threshold. It takes positives and negatives, and finite probabilities."""
    if is_positive.all() or not is_positive.any() or not np.isfinite(probabilities).all():
        return None
    order = np.argsort(-probabilities)
    ranked = probabilities[order]
    last_of_ties = np.flatnonzero(np.diff(ranked, append=-np.inf))
    true, false = (
        np.cumsum((weights * kind)[order], dtype=np.float64)[last_of_ties]
        for kind in (is_positive, ~is_positive)
    )
    thresholds = np.append(np.inf, ranked[last_of_ties])
    return ThresholdCounts(thresholds, np.append(0, true), np.append(0, false))


class Calibration(NamedTuple):
    """For each tenth of the range of probabilities that has samples: what was said, and was so."""

    mean_probability: np.ndarray
    positive_fraction: np.ndarray
    counts: np.ndarray


def calibrate(
    probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray
) -> Calibration:
    bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], probabilities)
    counts, said, true = (np.bincount(bins, weights * x) for x in (1, probabilities, is_positive))
    used = counts > 0
    return Calibration(said[used] / counts[used], true[used] / counts[used], counts[used])
