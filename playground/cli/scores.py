"""A run's scores, as commands print them."""

from playground.cli.report import finite_or_none
from playground.model.planning.plan import Plan
from playground.training.records import Scores


def _named_losses(plan: Plan, scores: Scores) -> dict[str, float]:
    return {plan.qualified_name(path): loss for path, loss in scores.losses.items()}


def score_lines(plan: Plan, scores: Scores) -> list[str]:
    """The details that follow `Scores.summarize`."""
    parts = [f"{name} {loss:.4g}" for name, loss in _named_losses(plan, scores).items()]
    return [f"Test losses: {', '.join(parts)}"] if len(parts) > 1 else []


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
        for error in scores.errors
    ]
    return {
        **{key: finite_or_none(x) for key, x in numbers.items()},
        "test_losses": {name: finite_or_none(x) for name, x in _named_losses(plan, scores).items()},
        "metrics": {name: finite_or_none(x) for name, x in scores.metrics.items()},
        "errors": errors,
        "test_samples": scores.sample_size or plan.data.test_size,
    }
