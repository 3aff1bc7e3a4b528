"""The slider that rewinds a run, with a mark for each change that was made to it."""

from PySide6.QtCore import QEvent, QPointF, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSlider, QToolTip, QWidget

from playground.api.project import Project
from playground.probes.runs import EventsProbe
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.labels import Label, make_button, with_accessible_name
from playground.ui.widgets.layouts import hbox
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible

_HANDLE_SIZE, _SNAP_DISTANCE, _MAX_TOOLTIP_MARKS = 12, 5, 8
_BEST = "the lowest validation loss"


class TimelineSlider(QSlider):
    """A slider over steps. A click jumps straight to its step, or snaps to a nearby mark."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.marks: tuple[tuple[int, str], ...] = ()
        self.best: int | None = None
        self._theme = context.theme
        self.setMinimumHeight(20)

    def x_of(self, step: int) -> float:
        fraction = (step - self.minimum()) / (self.maximum() - self.minimum() or 1)
        return _HANDLE_SIZE / 2 + fraction * (self.width() - _HANDLE_SIZE)

    def _marks_near(self, x: float) -> list[tuple[int, str]]:
        best = [] if self.best is None else [(self.best, _BEST)]
        marks = *best, *self.marks
        return [(step, note) for step, note in marks if abs(self.x_of(step) - x) <= _SNAP_DISTANCE]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            if near := self._marks_near(event.position().x()):
                self.setValue(near[0][0])
            else:
                self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            fraction = (event.position().x() - _HANDLE_SIZE / 2) / (self.width() - _HANDLE_SIZE)
            self.setValue(round(self.minimum() + fraction * (self.maximum() - self.minimum())))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(False)

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().event(event)
        marks = self._marks_near(event.x())[:_MAX_TOOLTIP_MARKS]
        lines = [f"Step {step:,}: {note}" for step, note in marks]
        text = "\n".join(lines) or "Drag to go back. A change made there starts a new run."
        QToolTip.showText(event.globalPos(), tooltip(text), self)
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, middle, x = self._theme, self.height() / 2, self.x_of(self.value())
        radius = _HANDLE_SIZE / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for end, colour in ((self.width() - radius, theme.border), (x, theme.accent)):
                painter.fillRect(QRectF(radius, middle - 1.5, end - radius, 3), QColor(colour))
            for left in {round(self.x_of(step)) for step, _ in self.marks}:
                painter.fillRect(QRectF(left - 1, middle - 7, 2, 14), QColor(theme.warning))
            if self.best is not None:
                mark = QRectF(round(self.x_of(self.best)) - 1.5, middle - 9, 3, 18)
                painter.fillRect(mark, QColor(theme.good))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.accent if self.hasFocus() else theme.text))
            painter.drawEllipse(QPointF(x, middle), radius, radius)


class Timeline(QWidget):
    """The run's slider, with the Best Step and Branch Here buttons."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._run = run = context.run
        self.slider = with_accessible_name(TimelineSlider(context), "Timeline")
        tip = "Continue from this step in a new run, and keep this run to compare with."
        self.branch = make_button("Branch Here", tip, lambda: run.change(Project.branch))
        self.best = make_button("Best Step", f"Go to the green mark: {_BEST}.", self._go_to_best)
        self.best.hide()
        items = Label("Timeline", "caption"), (self.slider, 1), self.best, self.branch
        hbox(*items, parent=self, margins=(context.theme.margin, 0, context.theme.gap, 0))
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
        slider, snapshot = self.slider, self._run.snapshot
        with QSignalBlocker(slider):
            slider.setRange(*snapshot.location.span)
            slider.setPageStep(max(1, snapshot.location.span[1] // 10))
            if not slider.isSliderDown() and self._run.is_up_to_date:
                slider.setValue(snapshot.location.position.step)
        if slider.best != snapshot.location.best_step:
            slider.best = snapshot.location.best_step
            slider.update()
        self.best.setVisible(slider.best is not None)
        self.branch.setEnabled(snapshot.location.span[1] > 0)
