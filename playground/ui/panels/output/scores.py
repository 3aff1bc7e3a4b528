"""Test scores, each beside that of a baseline which needs no network."""

from playground.model.planning.plan import Plan
from playground.text import format_count
from playground.training.metrics.forecasts import is_forecast
from playground.training.records import (
    EXACT_MATCH,
    MEAN_IOU,
    METRIC_TITLES,
    ForecastErrors,
    Scores,
    TargetRmse,
)
from playground.ui.panels.output.bars import BarList, ValueBar
from playground.ui.panels.output.sample_input import target_names
from playground.ui.panels.output.section import NotesLabel, TitledSection
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import NO_VALUE, format_amount
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import add_items

_NETWORK, _MAJORITY, _MEAN = "This network", "Baseline: most common class", "Baseline: the mean"
_ACCURACY_NOTE = "On samples that it has not trained on. Longer is better."
_BALANCED_NOTE = (
    "Some classes are rare, so each counts the same here: this is the mean of the fractions of "
    "their test samples that are found."
)
_NOTES = {
    EXACT_MATCH: "Accuracy counts tokens. Exact match counts the sequences that are wholly right.",
    MEAN_IOU: "Accuracy counts pixels. IoU is each class's intersection over union.",
}


class ScoresView(TitledSection):
    """The test accuracy or error as bars: the network's, and the baseline's."""

    def __init__(self, theme: Theme) -> None:
        super().__init__("", theme)
        self.step = Label(role="caption")
        self.bars = BarList("Test scores", theme)
        self.help, self.caveats = Label(role="caption", wrap=True), NotesLabel()
        self.add_beside_title(self.step)
        self.offer_saving(self.bars.csv_columns)
        add_items(self.column, self.bars, self.help, self.caveats)

    def show_scores(self, scores: Scores | None, plan: Plan) -> None:
        """Show the scores. Without any, the rows stay but are empty, so that nothing jumps."""
        sampled = f" · a sample of {scores.sample_size:,}" if scores and scores.sample_size else ""
        self.step.setText(f"step {scores.step:,}{sampled}" if scores else "")
        errors, targets = scores.errors if scores else (), target_names(plan)
        if plan.is_classification:
            is_lopsided = scores is not None and scores.is_lopsided
            self.title.setText("Balanced accuracy" if is_lopsided else "Test accuracy")
            notes = (_NOTES[x] for x in (scores.metrics if scores else ()) if x in _NOTES)
            self.help.setText(next(notes, _BALANCED_NOTE if is_lopsided else _ACCURACY_NOTE))
            bars = _accuracy_bars(scores)
        elif (forecast := plan.data.forecast) and is_forecast(plan):
            self.title.setText(f"Test error in {forecast.target}")
            ahead = format_count(forecast.horizon, forecast.spacing.name)
            ahead = f"up to {ahead}" if forecast.horizon > 1 else ahead
            self.help.setText(f"The root mean square error, {ahead} ahead. Shorter is better.")
            bars = _forecast_bars(scores.forecast if scores else None)
        elif len(targets) > 1:
            self.title.setText("Test errors")
            self.help.setText(
                "Root mean square errors, in each target's own units. "
                "A full bar is no better than predicting the mean."
            )
            empty = [ValueBar(name, NO_VALUE) for name in targets]
            bars = [*map(_relative_error_bar, errors)] or empty
        else:
            self.title.setText(f"Test error in {targets[0]}" if targets else "Test error")
            units = ", in its own units" if targets else ""
            self.help.setText(f"The root mean square error{units}. Shorter is better.")
            bars = _error_bars(errors[0] if errors else None)
        metrics = scores.metrics.items() if scores else ()
        self.bars.show_bars([*bars, *(_metric_bar(name, value) for name, value in metrics)])


def _metric_bar(name: str, value: float) -> ValueBar:
    """A bar for one of `Scores.metrics`. Errors have units of their own, and so no full length."""
    title = name
    for key, words in METRIC_TITLES.items():
        title = title.replace(key, words)
    if " rmse" in name:
        return ValueBar(title, format_amount(value))
    text = f"{value:.3f}" if name.endswith(MEAN_IOU) else f"{value:.1%}"
    if name in METRIC_TITLES:
        return ValueBar(title[0].upper() + title[1:], text, value, strong=True)
    return ValueBar(title, text, value)


def _accuracy_bars(scores: Scores | None) -> list[ValueBar]:
    if scores is None or not scores.accuracies:
        return [ValueBar(_NETWORK, NO_VALUE, strong=True), ValueBar(_MAJORITY, NO_VALUE)]
    first, *plain = scores.accuracies
    return [
        ValueBar(_NETWORK, f"{first.value:.1%}", first.value, strong=True),
        ValueBar(_MAJORITY, f"{first.baseline:.1%}", first.baseline),
        *(
            ValueBar("Plain accuracy", f"{x.value:.1%} (baseline {x.baseline:.1%})", x.value)
            for x in plain
        ),
    ]


def _error_bars(error: TargetRmse | None) -> list[ValueBar]:
    if error is None:
        return [ValueBar(_NETWORK, NO_VALUE, strong=True), ValueBar(_MEAN, NO_VALUE)]
    worst = max(error.baseline, error.value) or 1
    return [
        ValueBar(_NETWORK, format_amount(error.value), error.value / worst, strong=True),
        ValueBar(_MEAN, format_amount(error.baseline), error.baseline / worst),
    ]


def _forecast_bars(errors: ForecastErrors | None) -> list[ValueBar]:
    if errors is None:
        return [
            ValueBar(_NETWORK, NO_VALUE, strong=True),
            ValueBar("Baseline: the last value", NO_VALUE),
        ]
    rows = {_NETWORK: errors.rmse} | {f"Baseline: {k}": x for k, x in errors.baselines.items()}
    worst = max(rows.values()) or 1
    return [ValueBar(k, format_amount(x), x / worst, k == _NETWORK) for k, x in rows.items()]


def _relative_error_bar(error: TargetRmse) -> ValueBar:
    text = f"{format_amount(error.value)} (baseline {format_amount(error.baseline)})"
    return ValueBar(error.name, text, error.value / error.baseline if error.baseline else 1)
