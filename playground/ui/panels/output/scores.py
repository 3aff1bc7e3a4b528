"""Test scores, each beside that of a guess which ignores the input."""

from collections.abc import Sequence

from playground.training.records import Scores, TargetRmse
from playground.ui.panels.output.bars import BarList, ValueBar
from playground.ui.panels.output.section import NotesLabel, TitledSection
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import NO_VALUE, format_amount
from playground.ui.widgets.labels import Label

_NETWORK, _COMMONEST, _MEAN = "This network", "Guessing the commonest class", "Guessing the mean"


class ScoresView(TitledSection):
    def __init__(self, theme: Theme) -> None:
        super().__init__("", theme)
        self.step = Label(role="caption")
        self.bars = BarList("Test scores", theme)
        self.help, self.caveats = Label(role="caption", wrap=True), NotesLabel()
        self.add_beside_title(self.step)
        self.column.addWidget(self.bars)
        self.column.addWidget(self.help)
        self.column.addWidget(self.caveats)

    def show_scores(self, scores: Scores | None, classifies: bool, targets: Sequence[str]) -> None:
        """Without scores the same rows stay, empty, so that nothing below them jumps."""
        sampled = f" · a sample of {scores.sample_size:,}" if scores and scores.sample_size else ""
        self.step.setText(f"step {scores.step:,}{sampled}" if scores else "")
        errors = scores.errors if scores else ()
        if classifies:
            self.title.setText("Test accuracy")
            self.help.setText("On samples that it has not trained on. Longer is better.")
            self.bars.show_bars(_accuracy_bars(scores))
        elif len(targets) > 1:
            self.title.setText("Test errors")
            self.help.setText(
                "Root mean squares, in each target's own units. "
                "A full bar is no better than guessing the mean."
            )
            self.bars.show_bars(
                [*map(_relative_error_bar, errors)] or [ValueBar(x, NO_VALUE) for x in targets]
            )
        else:
            self.title.setText(f"Test error in {targets[0]}" if targets else "Test error")
            units = ", in its own units" * len(targets)
            self.help.setText(f"The root mean square{units}. Shorter is better.")
            self.bars.show_bars(_error_bars(errors[0] if errors else None))


def _accuracy_bars(scores: Scores | None) -> list[ValueBar]:
    if scores is None or scores.accuracy is None or scores.baseline is None:
        return [ValueBar(_NETWORK, NO_VALUE, strong=True), ValueBar(_COMMONEST, NO_VALUE)]
    return [
        ValueBar(_NETWORK, f"{scores.accuracy:.1%}", scores.accuracy, strong=True),
        ValueBar(_COMMONEST, f"{scores.baseline:.1%}", scores.baseline),
    ]


def _error_bars(error: TargetRmse | None) -> list[ValueBar]:
    if error is None:
        return [ValueBar(_NETWORK, NO_VALUE, strong=True), ValueBar(_MEAN, NO_VALUE)]
    worst = max(error.baseline, error.value) or 1
    return [
        ValueBar(_NETWORK, format_amount(error.value), error.value / worst, strong=True),
        ValueBar(_MEAN, format_amount(error.baseline), error.baseline / worst),
    ]


def _relative_error_bar(error: TargetRmse) -> ValueBar:
    figure = f"{format_amount(error.value)} (guessing {format_amount(error.baseline)})"
    return ValueBar(error.name, figure, error.value / error.baseline if error.baseline else 1)
