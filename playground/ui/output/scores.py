"""Test scores, each beside that of a guess which ignores the input."""

from collections.abc import Sequence

from playground.training.views import Error, Scores
from playground.ui.labels import Label
from playground.ui.output.bars import Bar, Bars
from playground.ui.output.parts import Notes, Section
from playground.ui.text import NOTHING, amount
from playground.ui.theme import Theme

_NETWORK, _COMMONEST, _MEAN = "This network", "Guessing the commonest class", "Guessing the mean"


class ScoresView(Section):
    def __init__(self, theme: Theme) -> None:
        super().__init__("", theme)
        self.step = Label(role="caption")
        self.bars = Bars("Test scores", theme)
        self.help, self.caveats = Label(role="caption", wrap=True), Notes()
        self.add_beside_title(self.step)
        self.column.addWidget(self.bars)
        self.column.addWidget(self.help)
        self.column.addWidget(self.caveats)

    def show_scores(self, scores: Scores | None, classifies: bool, targets: Sequence[str]) -> None:
        """Without scores the same rows stay, empty, so that nothing below them jumps."""
        sampled = f" · a sample of {scores.sampled:,}" if scores and scores.sampled else ""
        self.step.setText(f"step {scores.step:,}{sampled}" if scores else "")
        errors = scores.errors if scores else ()
        if classifies:
            self.title.setText("Test accuracy")
            self.help.setText("On samples that it has not trained on. Longer is better.")
            self.bars.show_bars(_accuracy(scores))
        elif len(targets) > 1:
            self.title.setText("Test errors")
            self.help.setText(
                "Root mean squares, in each target's own units. "
                "A full bar is no better than guessing the mean."
            )
            self.bars.show_bars([*map(_beside_guess, errors)] or [Bar(x, NOTHING) for x in targets])
        else:
            self.title.setText(f"Test error in {targets[0]}" if targets else "Test error")
            units = ", in its own units" * len(targets)
            self.help.setText(f"The root mean square{units}. Shorter is better.")
            self.bars.show_bars(_error(errors[0] if errors else None))


def _accuracy(scores: Scores | None) -> list[Bar]:
    if scores is None or scores.accuracy is None or scores.baseline is None:
        return [Bar(_NETWORK, NOTHING, strong=True), Bar(_COMMONEST, NOTHING)]
    return [
        Bar(_NETWORK, f"{scores.accuracy:.1%}", scores.accuracy, strong=True),
        Bar(_COMMONEST, f"{scores.baseline:.1%}", scores.baseline),
    ]


def _error(error: Error | None) -> list[Bar]:
    if error is None:
        return [Bar(_NETWORK, NOTHING, strong=True), Bar(_MEAN, NOTHING)]
    worst = max(error.baseline, error.value) or 1
    return [
        Bar(_NETWORK, amount(error.value), error.value / worst, strong=True),
        Bar(_MEAN, amount(error.baseline), error.baseline / worst),
    ]


def _beside_guess(error: Error) -> Bar:
    figure = f"{amount(error.value)} (guessing {amount(error.baseline)})"
    return Bar(error.name, figure, error.value / error.baseline if error.baseline else 1)
