"""The probe of each class's scores, and of how one class is told from the rest."""

from dataclasses import dataclass

import numpy as np

from playground.probes.base import ProbeContext
from playground.probes.results import ScoredProbe, scored_batches, scored_count
from playground.training import prediction
from playground.training.metrics import classes
from playground.training.metrics.thresholds import (
    Calibration,
    ThresholdCounts,
    calibrate,
    count_by_threshold,
)
from playground.training.records import ClassScores
from playground.training.weights import to_numpy


@dataclass(frozen=True)
class ClassReport:
    """Each class's scores, and the curves of one class against the rest."""

    scores: ClassScores
    samples: int
    """How many test samples were scored."""
    positive: int | None = None
    """The class that the curves are of. Masks have none."""
    counts: ThresholdCounts | None = None
    """None unless the test set has that class and another, and the outputs are finite."""
    calibration: Calibration | None = None


@dataclass(frozen=True)
class ClassScoresProbe(ScoredProbe[ClassReport]):
    """Scores each class, on the same samples as the run's own scores."""

    positive: int | None = None
    """The class to draw curves for. By default it is the rarest, and of equals the last."""

    def compute(self, context: ProbeContext) -> ClassReport | None:
        plan, data, runtime = context.plan, context.trainer.data, context.trainer.runtime
        head, count = plan.head, scored_count(context)
        if head is not None and head.has_masks:
            return _mask_report(context, count)
        if head is None or not classes.has_one_label(head):
            return None
        rows, labels, weights = classes.class_sample(data, head, count)
        positive = self.positive
        if positive is None or positive >= len(head.classes):
            trained = data.label_counts(head)
            positive = int(min(np.unique(labels), key=lambda x: (trained[x], -x)))
        choices, parts = [], []
        for output, _ in scored_batches(context, rows):
            choices.append(to_numpy(runtime.predicted_class(output)))
            parts.append(to_numpy(prediction.to_probabilities(plan, output.double())[:, positive]))
        counts = classes.count_classes(head, labels, np.concatenate(choices), weights)
        samples = np.concatenate(parts), labels == positive, weights
        curve = count_by_threshold(*samples)
        calibration = calibrate(*samples) if curve else None
        scores = classes.class_scores(data, head, counts)
        return ClassReport(scores, len(rows), positive, curve, calibration)


def _mask_report(context: ProbeContext, count: int) -> ClassReport:
    data, runtime = context.trainer.data, context.trainer.runtime
    counts = np.zeros((3, len(runtime.head.classes)))
    for output, target in scored_batches(context, data.test_rows(count)):
        actual, predicted = (to_numpy(x).ravel() for x in (target, runtime.predicted_class(output)))
        counts += classes.count_classes(runtime.head, actual, predicted, np.ones(len(actual)))
    return ClassReport(classes.class_scores(data, runtime.head, counts), count)
