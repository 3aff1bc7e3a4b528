"""The frame that every view shares: a title, a scale, a picture, and a sentence of help."""

from typing import Generic, TypeVar

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from playground.app.events import Connectable
from playground.data.readers.predictions import Columns
from playground.probes.base import Probe
from playground.training.metrics.scoring import sample_size
from playground.ui.plots.axes import LINE_HEIGHT, Align
from playground.ui.plots.hover import HoverWidget
from playground.ui.plots.key import ColourKey, KeyContent
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label
from playground.ui.widgets.saving import SaveButton
from playground.ui.widgets.visibility import ProbeWatcher

R = TypeVar("R")

_MAX_TITLE_WIDTH = 190


class ProbeView(QWidget, Generic[R]):
    """A subclass says what to `ask`, and how to `paint`, `describe` and list an answer.

    An answer may be of an older document than the editor's, so it is drawn from itself alone.
    What is under the pointer is looked up again for each answer, and so follows training.
    """

    title = ""
    help = ""
    shows_step = True
    """Whether it says which step its answer is of."""
    uses_test_subset = False
    """Whether, of a large test set, it shows the sample that the scores are of."""

    def __init__(self, context: ViewContext, *signals: Connectable) -> None:
        """It is asked again on each of the signals, and when the document or the focus changes."""
        super().__init__()
        self.context, self.theme, self.focus = context, context.theme, context.focus
        self.name, self.key = Label(self.title, "title"), ColourKey(self.theme)
        self.surface = _Surface(self)
        self.caption, self._step = Label(self.help, "caption", wrap=True), Label(role="caption")
        self.save = SaveButton(lambda: self, self.name.text, self._current_csv_columns)
        self._heading = QHBoxLayout()
        self.controls = QHBoxLayout()
        """A row under the title."""
        self._lay_out()
        changes = context.editor.changed, self.focus.changed, self.focus.pins_changed, *signals
        self.watch = ProbeWatcher(
            self, context.run, self.make_probe, lambda _: self.refresh(), *changes
        )
        self.surface.pointer_moved.connect(self._update_caption)
        self.surface.clicked.connect(self._on_click)
        for signal in (*changes, self.theme.changed):
            signal.connect(self.refresh)

    def _lay_out(self) -> None:
        self.setAccessibleName(self.title)
        self.surface.setAccessibleName(self.title)
        self.caption.setAlignment(Align.AlignTop)
        self._step.setFixedSize(
            self.surface.fontMetrics().horizontalAdvance("0,000,000"), 2 * LINE_HEIGHT
        )
        self._step.setAlignment(Align.AlignRight | Align.AlignTop)
        heading, footing = self._heading, QHBoxLayout()
        for row, parts in (
            (heading, ((self.name, 0), (self.key, 1), (self.save, 0))),
            (footing, ((self.caption, 1), (self._step, 0))),
        ):
            row.setSpacing(self.theme.gap)
            for widget, stretch in parts:
                row.addWidget(widget, stretch)
        footing.setAlignment(self._step, Align.AlignTop)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(3)
        column.addLayout(heading)
        column.addLayout(self.controls)
        column.addWidget(self.surface, 1)
        column.addLayout(footing)

    # For subclasses.

    def add_beside_title(self, widget: QWidget) -> None:
        self._heading.insertWidget(self._heading.count() - 1, widget)

    def make_probe(self) -> Probe[R] | None:
        raise NotImplementedError

    def paint(self, painter: QPainter, answer: R) -> None:
        raise NotImplementedError

    def key_content(self, answer: R) -> KeyContent:
        raise NotImplementedError

    def describe(self, answer: R, point: QPointF) -> str | None:
        raise NotImplementedError

    def csv_columns(self, answer: R) -> Columns:
        raise NotImplementedError

    def click(self, answer: R, point: QPointF, *, double: bool) -> None:
        pass

    def heading(self) -> str:
        return self.title

    def placeholder(self) -> str:
        """Why there is no answer."""
        finished = self.context.plan.program is not None
        problem = self.context.run.snapshot.data_problem
        return problem or ("" if finished else "The network is not finished.")

    # Showing.

    @property
    def result(self) -> R | None:
        return self.watch.value

    @property
    def plot_rect(self) -> QRectF:
        return QRectF(self.surface.rect())

    @property
    def _help(self) -> str:
        data = self.context.plan.data
        if self.uses_test_subset and (count := sample_size(data)) < data.test_size:
            return f"Of a fixed sample of {count:,}. {self.help}"
        return self.help

    def refresh(self) -> None:
        if self.isVisible():
            metrics, answer = self.name.fontMetrics(), self.result
            middle = Qt.TextElideMode.ElideMiddle
            self.name.setText(metrics.elidedText(self.heading(), middle, _MAX_TITLE_WIDTH))
            self.key.set_content("" if answer is None else self.key_content(answer))
            self._step.setText(
                f"step\n{self.watch.step:,}" if self.shows_step and answer is not None else ""
            )
            self._update_caption()
            self.surface.update()

    def resizeEvent(self, event: object) -> None:
        """The caption has room for the help, and keeps that height for whatever is read."""
        room = QRect(0, 0, self.width() - self._step.width() - self.theme.gap, 0)
        lines = self.caption.fontMetrics().boundingRect(room, Qt.TextFlag.TextWordWrap, self._help)
        self.caption.setFixedHeight(max(2 * LINE_HEIGHT, lines.height()))

    def showEvent(self, event: object) -> None:
        self.refresh()

    def _update_caption(self) -> None:
        answer, point = self.result, self.surface.pointer
        words = None if answer is None or point is None else self.describe(answer, point)
        self.caption.setText(words or self._help)
        self.caption.set_role("small" if words else "caption")

    def _on_click(self, double: bool) -> None:
        if self.result is not None and self.surface.pointer is not None:
            self.click(self.result, self.surface.pointer, double=double)

    def _current_csv_columns(self) -> Columns:
        return {} if self.result is None else self.csv_columns(self.result)


class _Surface(HoverWidget):
    def __init__(self, view: ProbeView[R]) -> None:
        super().__init__()
        self._view = view
        self.setMinimumSize(200, 100)
        self.setFont(view.theme.font(view.theme.small))

    def paintEvent(self, event: QPaintEvent) -> None:
        view = self._view
        with QPainter(self) as painter:
            if view.result is not None:
                view.paint(painter, view.result)
                return
            painter.fillRect(self.rect(), QColor(view.theme.zero))
            painter.setPen(QColor(view.theme.muted))
            centred = Align.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(self.rect().adjusted(16, 0, -16, 0), centred, view.placeholder())
