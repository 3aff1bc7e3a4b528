"""Other runs' curves in a chart, and the key that tells them apart."""

from collections.abc import Collection
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from playground.training.records import Curve
from playground.ui.plots.legend import Dashes, Legend
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.layouts import hbox

_DOTTED, _DASHED = (1.5, 2.5), (7.0, 3.0)


class ComparisonCurve(NamedTuple):
    """A curve of another run. Without a colour, it takes that of its `counterpart`."""

    curve: Curve
    run: str
    counterpart: str
    """The name of the open run's curve that it corresponds to."""
    colour: str = ""

    @property
    def name(self) -> str:
        return f"{self.run}, {self.counterpart}"

    @property
    def dashes(self) -> Dashes:
        """Where the colour stands for the run, the style has to tell training from testing."""
        return _DOTTED if self.colour and self.counterpart == "train" else _DASHED


class ComparisonKey(QWidget):
    """A line that names the other runs, and their line styles. A click hides a run or a style."""

    toggled = Signal()
    pointer_moved = Signal()

    def __init__(self, title: str, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.runs, self.styles = Legend(theme, "run"), Legend(theme)
        self.runs.setAccessibleName(f"{title}: other runs")
        self.styles.setAccessibleName(f"{title}: line styles of other runs")
        for legend in (self.runs, self.styles):
            legend.toggled.connect(self.toggled)
            legend.pointer_moved.connect(self.pointer_moved)
        hbox((self.runs, 1), self.styles, parent=self, spacing=0)

    def show_comparisons(self, curves: Collection[ComparisonCurve]) -> None:
        muted = self._theme.muted
        self.runs.dashes = {x.run: x.dashes for x in curves if not x.colour}
        runs = {x.run: x.colour or muted for x in curves}
        self.runs.show_names(runs, len(runs))
        self.styles.dashes = {x.counterpart: x.dashes for x in curves if x.colour}
        self.styles.show_names(dict.fromkeys(self.styles.dashes, muted), len(self.styles.dashes))
        self.styles.setFixedWidth(self.styles.full_width)
        self.setVisible(bool(curves))

    def hides(self, curve: ComparisonCurve) -> bool:
        is_style_hidden = bool(curve.colour) and curve.counterpart in self.styles.hidden
        return curve.run in self.runs.hidden or is_style_hidden

    def points_at(self, curve: ComparisonCurve) -> bool:
        """Whether the pointer is on this curve's run or style."""
        is_on_style = bool(curve.colour) and curve.counterpart == self.styles.hovered_name()
        return curve.run == self.runs.hovered_name() or is_on_style
