"""The health check for a rare class that a network ignores, which no loss curve shows."""

from dataclasses import replace

from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.model.planning.program import Head
from playground.text import format_count
from playground.training.diagnostics.health import MIN_SKILL, Diagnosis, Finding
from playground.training.metrics.classes import LOPSIDED_RATIO
from playground.training.records import ClassScores, Scores

_PATIENCE = 500
_MIN_RECALL, _MIN_TESTED, _MAX_NAMED = 0.5, 3, 3
"""A rare class is ignored if less of it is found, among at least this many test samples."""
_ADVICE_IF_WEIGHTED = (
    "The loss has class weights. If they are new, Reset and train again. Otherwise give that class "
    "a larger weight, or try the fixes."
)


def with_ignored_classes(
    findings: tuple[Finding, ...], plan: Plan, scores: Scores | None, *, has_stopped: bool
) -> tuple[Finding, ...]:
    """Add any rare class that the latest scores show to be ignored, in place of a stalled loss.

    Networks learn the common classes first, so a run that is still going is given some time.
    """
    head, classes = plan.head, scores and scores.classes
    if not (head and scores and classes and classes.is_lopsided):
        return findings
    others = tuple(x for x in findings if x.diagnosis is not Diagnosis.STALLED)
    if not (ignored := _ignored(classes)):
        # A stall may date from scores in which the class was still ignored.
        return others if (scores.skill or 0) >= MIN_SKILL else findings
    if others == findings and scores.step < (1 if has_stopped else _PATIENCE):
        return findings
    counts, about = classes.trained, "about " if scores.sample_size else ""
    found = (
        f"{about}{classes.right[i]:,.0f} of the {classes.actual[i]:,.0f} test samples of "
        f"{classes.names[i][:40]!r} ({100 * counts[i] / sum(counts):.2g}% of the training set)"
        for i in ignored[:_MAX_NAMED]
    )
    evidence = f"It finds {', and '.join(found)}."
    if unnamed := ignored[_MAX_NAMED:]:
        evidence += f" It also misses most of {format_count(len(unnamed), 'other')}."
    finding = Finding(Diagnosis.IGNORED_CLASS, head.loss.path, evidence, scores.step)
    if head.criterion.has_class_weights:
        finding = replace(finding, own_advice=_ADVICE_IF_WEIGHTED)
    else:
        finding = _with_class_weights(finding, head, counts)
    return (*others, finding)


def _ignored(classes: ClassScores) -> list[int]:
    """The rare classes of which little is found, worst first."""
    largest = max(classes.trained)
    recalls = {
        index: recall
        for index, recall in enumerate(classes.recall)
        if recall is not None
        and recall < _MIN_RECALL
        and round(classes.actual[index]) >= _MIN_TESTED
        and 0 < LOPSIDED_RATIO * classes.trained[index] <= largest
    }
    return sorted(recalls, key=recalls.__getitem__)


def _with_class_weights(finding: Finding, head: Head, counts: tuple[int, ...]) -> Finding:
    """Offer the loss with balanced weights, or say what stands in their way."""
    try:
        repair = head.criterion.balanced(counts, *head.loss.inputs)
    except UserError:  # There are more classes than numbers can be typed for.
        return replace(finding, own_advice="Open the data again, and balance the class weights.")
    if repair is None:
        advice = f"{head.criterion.kind} takes no class weights. Use a loss that does."
        return replace(finding, own_advice=advice)
    return replace(finding, repair=repair)
