"""The slider that goes back through a run, with a mark for each thing that was done to it."""

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QSlider, QToolTip, QWidget

from playground.api.project import Project
from playground.probes.runs import EventsProbe
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.labels import Label, make_button, with_accessible_name
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible

_HANDLE, _SNAP_DISTANCE, _MAX_TOOLTIP_MARKS = 12, 5, 8
_BEST = "the least validation loss"


class TimelineSlider(QSlider):
    """A click goes straight to its step, or to a mark that is near."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.marks: tuple[tuple[int, str], ...] = ()
        self.best: int | None = None
        self._theme = context.theme
        self.setMinimumHeight(20)

    def x_of(self, step: int) -> float:
        share = (step - self.minimum()) / (self.maximum() - self.minimum() or 1)
        return _HANDLE / 2 + share * (self.width() - _HANDLE)

    def _marks_near(self, x: float) -> list[tuple[int, str]]:
        best = [] if self.best is None else [(self.best, _BEST)]
        return [
            mark for mark in (*best, *self.marks) if abs(self.x_of(mark[0]) - x) <= _SNAP_DISTANCE
        ]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            near = self._marks_near(event.position().x())
            self.setValue(near[0][0]) if near else self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            share = (event.position().x() - _HANDLE / 2) / (self.width() - _HANDLE)
            self.setValue(round(self.minimum() + share * (self.maximum() - self.minimum())))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().event(event)
        lines = [
            f"Step {step:,}: {note}"
            for step, note in self._marks_near(event.x())[:_MAX_TOOLTIP_MARKS]
        ]
        words = "\n".join(lines) or "Drag to go back. A change made there starts a new run."
        QToolTip.showText(event.globalPos(), tooltip(words), self)
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, middle, x = self._theme, self.height() / 2, self.x_of(self.value())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for end, colour in ((self.width() - _HANDLE / 2, theme.border), (x, theme.accent)):
                painter.fillRect(
                    QRectF(_HANDLE / 2, middle - 1.5, end - _HANDLE / 2, 3), QColor(colour)
                )
            for left in {round(self.x_of(step)) for step, _ in self.marks}:
                painter.fillRect(QRectF(left - 1, middle - 7, 2, 14), QColor(theme.warning))
            if self.best is not None:
                place = QRectF(round(self.x_of(self.best)) - 1.5, middle - 9, 3, 18)
                painter.fillRect(place, QColor(theme.good))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.accent if self.hasFocus() else theme.text))
            painter.drawEllipse(QRectF(x - _HANDLE / 2, middle - _HANDLE / 2, _HANDLE, _HANDLE))


class Timeline(QWidget):
    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._run = run = context.run
        self.slider = with_accessible_name(TimelineSlider(context), "Timeline")
        tip = "Go on from this step in a new run, and keep this run to compare with."
        self.branch = make_button("Branch Here", tip, lambda: run.change(Project.branch))
        self.best = make_button("Best Step", f"Go to the green mark: {_BEST}.", self._go_to_best)
        self.best.hide()
        row = QHBoxLayout(self)
        row.setContentsMargins(context.theme.margin, 0, context.theme.gap, 0)
        for widget in (Label("Timeline", "caption"), self.slider, self.best, self.branch):
            row.addWidget(widget, widget is self.slider)
        self.slider.valueChanged.connect(run.seek)
        ProbeWatcher(self, run, EventsProbe, self._show_marks)
        RefreshWhenVisible(self, self._refresh, run.updated, self.slider.sliderReleased)

    def _go_to_best(self) -> None:
        if self.slider.best is not None:
            self._run.seek(self.slider.best)

    def _show_marks(self, marks: tuple[tuple[int, str], ...] | None) -> None:
        self.slider.marks = marks or ()
        self.slider.update()

    def _refresh(self) -> None:
        track, snapshot = self.slider, self._run.snapshot
        track.blockSignals(True)
        track.setRange(*snapshot.location.span)
        track.setPageStep(max(1, snapshot.location.span[1] // 10))
        if not track.isSliderDown() and self._run.is_up_to_date:
            track.setValue(snapshot.location.position.step)
        track.blockSignals(False)
        if track.best != snapshot.location.best_step:
            track.best = snapshot.location.best_step
            track.update()
        self.best.setVisible(track.best is not None)
        self.branch.setEnabled(snapshot.location.span[1] > 0)
