"""What the `sweep` command prints."""

from playground.cli.report import Report, format_table
from playground.cli.saving import Saver
from playground.experiments.sweeps import comparison
from playground.experiments.sweeps.comparison import ChoiceSummary
from playground.experiments.sweeps.sweep import Sweep
from playground.experiments.trials import TrialResult, format_score

_MAX_ERRORS = 10


def sweep_report(sweep: Sweep, saver: Saver | None) -> Report:
    spec, results = sweep.spec, sweep.results
    summaries = comparison.summarize(spec, results)
    verdict, notes = comparison.verdict(spec, summaries, sweep.is_finished), sweep.caveats()
    errors = [f"{sweep.title_of(i)}: {x.error}" for i, x in enumerate(results) if x.error]
    if len(errors) > _MAX_ERRORS:
        errors[_MAX_ERRORS:] = [f"And {len(errors) - _MAX_ERRORS:,} more. --json lists them all."]
    saved = saver if saver and sweep.done_count else None
    lines = [*_table(sweep, summaries), "", *errors, *filter(None, [verdict]), *notes]
    in_order, ended = sorted(range(len(results)), key=sweep.choice_of), sweep.record.results
    content: dict[str, object] = {
        "runs": [_run_json(sweep, index, ended[index]) for index in in_order],
        "choices": [_choice_json(sweep, summary) for summary in summaries],
        "best": None,
        "verdict": verdict,
        "notes": notes,
        "threads": sweep.start.threads,
        "saved": saved and str(saved.path),
    }
    if best := comparison.best_choice(summaries):
        rivals = [spec.settings(x.index) for x in comparison.rivals_of(best, summaries)]
        extra = {"seed": sweep.seed_of(best.trial), "within_spread": rivals}
        content["best"] = _choice_json(sweep, best) | extra
    return Report([*lines, saved.summary] if saved else lines, content)


def _table(sweep: Sweep, summaries: list[ChoiceSummary]) -> list[str]:
    """A row for each choice, the best first. With several seeds, each number is their mean."""
    spec, score_name = sweep.spec, comparison.score_name(sweep.results)
    score_heading = f"Test {score_name}" if score_name else ""
    rows = [(*spec.varied_names, "Validation loss", "Test loss", score_heading)]
    for each in sorted(summaries, key=lambda summary: summary.rank):
        test_loss = "" if each.test_loss is None else f"{each.test_loss:.4g}"
        loss, score = each.describe_loss() or "unfinished", format_score(score_name, each.score)
        rows.append((*spec.varied_values(each.index), loss, test_loss, score))
    return format_table(rows, "<" * len(spec.varied_names) + ">>>")


def _run_json(sweep: Sweep, index: int, result: TrialResult) -> dict[str, object]:
    return {
        "settings": sweep.spec.settings(sweep.choice_of(index)),
        "seed": sweep.seed_of(index),
        "status": result.status.value,
        "step": result.step,
        "validation_loss": result.validation_loss,
        "test_loss": result.test_loss,
        "score": None if result.score is None else {result.score_name: result.score},
        "error": result.error or None,
    }


def _choice_json(sweep: Sweep, summary: ChoiceSummary) -> dict[str, object]:
    return {
        "settings": sweep.spec.settings(summary.index),
        "validation_loss": summary.loss,
        "spread": summary.spread,
        "test_loss": summary.test_loss,
    }
