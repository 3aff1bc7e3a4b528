"""A run's scores, as commands print them."""

from collections.abc import Mapping

from playground.cli.report import format_table
from playground.model.planning.plan import Plan
from playground.training.records import ClassScores, Metric, Scores, finite_or_none

_MAX_LISTED = 10


def _named_losses(plan: Plan, scores: Scores) -> dict[str, float]:
    return {plan.qualified_name(path): loss for path, loss in scores.losses.items()}


def score_lines(plan: Plan, scores: Scores) -> list[str]:
    """The details that follow `Scores.summarize`."""
    parts = [f"{name} {loss:.4g}" for name, loss in _named_losses(plan, scores).items()]
    lines = [f"Test losses: {', '.join(parts)}"] if len(parts) > 1 else []
    return lines + (_class_lines(scores.classes) if scores.classes and scores.is_lopsided else [])


def _class_lines(classes: ClassScores) -> list[str]:
    """A table of the tested classes. Of many, it has those with the lowest F1."""
    f1 = classes.f1
    columns = classes.precision, classes.recall, f1
    tested = [index for index, count in enumerate(classes.actual) if count]
    shown = sorted(sorted(tested, key=lambda index: f1[index] or 0)[:_MAX_LISTED])
    rows = [("Class", "Precision", "Recall", "F1", "Test samples")]
    for index in shown:
        precision, recall, both = (f"{column[index]:.3f}" for column in columns)
        rows.append(
            (classes.names[index][:40], precision, recall, both, f"{classes.actual[index]:,.0f}")
        )
    lines = format_table(rows, "<>>>>")
    if len(shown) < len(tested):
        lines.append(f"These are the {len(shown)} of {len(tested):,} classes with the lowest F1.")
    return (
        lines if classes.auc is None else [*lines, f"Area under the ROC curve: {classes.auc:.3f}"]
    )


def _metric_json(metric: Metric) -> Metric:
    return metric if isinstance(metric, Mapping) else finite_or_none(metric)


def scores_json(plan: Plan, scores: Scores) -> dict[str, object]:
    numbers = {
        "validation_loss": scores.validation_loss,
        "test_loss": scores.loss,
        "test_accuracy": scores.accuracy,
        "baseline_accuracy": scores.baseline,
    }
    errors = [
        {"name": error.name, "rmse": finite_or_none(error.value)}
        | {"baseline_rmse": finite_or_none(error.baseline)}
        | {"mae": finite_or_none(error.mae), "r2": finite_or_none(error.r2)}
        for error in scores.errors
    ]
    return {
        **{key: finite_or_none(x) for key, x in numbers.items()},
        "test_losses": {name: finite_or_none(x) for name, x in _named_losses(plan, scores).items()},
        "metrics": {name: _metric_json(x) for name, x in scores.all_metrics.items()},
        "errors": errors,
        "test_samples": scores.sample_size or plan.data.test_size,
    }
