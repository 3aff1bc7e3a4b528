"""The three plots under the canvas."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from playground.probes.curves import Curves, CurveSet
from playground.ui.colours import layer_colours
from playground.ui.plots.chart import Chart
from playground.ui.run import Run
from playground.ui.showing import Watch
from playground.ui.theme import Theme


class PlotStrip(QWidget):
    def __init__(self, run: Run, theme: Theme) -> None:
        super().__init__()
        self.loss = Chart(
            "Loss",
            "On each training batch, and now and then on the whole test set.",
            lambda theme, _: (theme.accent, theme.positive),
            theme,
            log=False,
        )
        self.gradients = Chart(
            "Gradient norm",
            "The Euclidean norm of each layer's gradient.",
            layer_colours,
            theme,
            log=True,
        )
        self.updates = Chart(
            "Update / weight",
            "How far one step moves each layer, as a share of the size of its weights.",
            layer_colours,
            theme,
            log=True,
        )
        row = QHBoxLayout(self)
        row.setContentsMargins(theme.margin, 2, theme.margin, 2)
        row.setSpacing(theme.margin + 2)
        for chart in (self.loss, self.gradients, self.updates):
            row.addWidget(chart, 1)
        self.setMinimumHeight(150)
        self._watch = Watch(self, run, lambda: Curves(self.points), self._show_curves)

    @property
    def points(self) -> int:
        """As many as a plot can show apart: one for every two pixels."""
        return max(2, self.width() // 6)

    def _show_curves(self, curves: CurveSet | None) -> None:
        step = self._watch.step
        losses = {"train": curves.train_loss, "test": curves.test_loss} if curves else {}
        self.loss.show_curves(losses, step)
        self.gradients.show_curves(curves.gradient_norm if curves else {}, step)
        self.updates.show_curves(curves.update_ratio if curves else {}, step)
