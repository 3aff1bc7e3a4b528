"""The base class of live views: a title, a colour key, a drawing area and a help caption."""

from typing import Generic, TypeVar

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from playground.app.events import Connectable
from playground.data.readers.predictions import Columns
from playground.explain.subjects import ParameterSubject
from playground.probes.base import Probe
from playground.ui.plots.axes import LINE_HEIGHT, Align, draw_placeholder, text_width
from playground.ui.plots.hover import HoverWidget
from playground.ui.plots.key import ColourKey, KeyContent
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import STRETCH, Item, add_items, hbox, vbox
from playground.ui.widgets.saving import SaveButton
from playground.ui.widgets.visibility import ProbeWatcher

R = TypeVar("R")

_MAX_TITLE_WIDTH = 190


class ProbeView(QWidget, Generic[R]):
    """A widget that draws the result of one probe.

    A subclass implements `make_probe`, `paint`, `key_content`, `describe` and `csv_columns`.

    A result may belong to an older document than the editor's, so draw from the result alone. The
    value under the pointer is looked up again for each result, so it follows training.
    """

    title = ""
    help = ""
    fills_page = False
    """Whether the view takes a page's whole height, however tall that is."""
    shows_step = True
    """Whether the view says which training step its result is from."""

    def __init__(self, context: ViewContext, *signals: Connectable) -> None:
        """Refresh on `signals`, and whenever the document, the selection or the focus changes."""
        super().__init__()
        self.context, self.theme, self.focus = context, context.theme, context.focus
        self.name, self.key = Label(self.title, "title"), ColourKey(self.theme)
        self.surface = _Surface(self)
        self._clicked_weight: ParameterSubject | None = None
        self.caption, self._step = Label(self.help, "caption", wrap=True), Label(role="caption")
        self.save = SaveButton(lambda: self, self.name.text, self._current_csv_columns)
        self._lay_out()
        editor, focus, run = context.editor, context.focus, context.run
        signals += editor.changed, editor.selection_changed, focus.changed, focus.pins_changed
        self.watch = ProbeWatcher(self, run, self.make_probe, lambda _: self.refresh(), *signals)
        self.surface.pointer_moved.connect(self._update_caption)
        self.surface.clicked.connect(self._on_click)
        for signal in (*signals, self.theme.changed):
            signal.connect(self.refresh)

    def _lay_out(self) -> None:
        self.setAccessibleName(self.title)
        self.surface.setAccessibleName(self.title)
        self.caption.setAlignment(Align.AlignTop)
        self._step.setFixedSize(text_width(self.surface, "0,000,000"), 2 * LINE_HEIGHT)
        self._step.setAlignment(Align.AlignRight | Align.AlignTop)
        self._heading = hbox(self.name, (self.key, 1), self.save, spacing=self.theme.gap)
        self._controls, footer = hbox(), hbox((self.caption, 1), self._step, spacing=self.theme.gap)
        footer.setAlignment(self._step, Align.AlignTop)
        items = self._heading, self._controls, (self.surface, 1), footer
        self._column = vbox(*items, parent=self, spacing=3)

    # For subclasses.

    def add_beside_title(self, widget: QWidget) -> None:
        self._heading.insertWidget(self._heading.count() - 1, widget)

    def replace_title(self, *widgets: QWidget) -> None:
        """Put controls in the title's place, for a view that its page already names."""
        self.name.hide()
        for widget in reversed(widgets):
            self._heading.insertWidget(0, widget)

    def move_key_below_title(self) -> None:
        """Give the colour key a row of its own, for names that would not fit beside the title."""
        self._heading.removeWidget(self.key)
        self._heading.insertStretch(1, 1)
        self.add_row(self.key)

    def add_controls(self, *widgets: QWidget) -> None:
        """Put controls in a row under the title."""
        add_items(self._controls, *widgets, STRETCH)

    def add_row(self, *items: Item) -> None:
        """Put controls in a row of their own, which they fill, above the drawing area."""
        self._column.insertLayout(self._column.indexOf(self.surface), hbox(*items))

    def make_probe(self) -> Probe[R] | None:
        """Return the probe to send to the worker, or None if there is nothing to show."""
        raise NotImplementedError

    def paint(self, painter: QPainter, result: R) -> None:
        raise NotImplementedError

    def key_content(self, result: R) -> KeyContent:
        """Return what the colour key beside the title shows."""
        raise NotImplementedError

    def describe(self, result: R, point: QPointF) -> str | None:
        """Return the caption for the value under the pointer, or None to show the help."""
        raise NotImplementedError

    def csv_columns(self, result: R) -> Columns:
        """Return the data that is drawn, for saving as CSV."""
        raise NotImplementedError

    def weight_at(self, result: R, point: QPointF) -> ParameterSubject | None:
        """Return the weight that a click at a point selects, and a double click pins."""
        return None

    def click(self, result: R, point: QPointF, *, double: bool) -> None:
        """Handle a click on the drawing area that is on no weight. By default, nothing happens."""

    def heading(self) -> str:
        return self.title

    def help_text(self) -> str:
        return self.help

    def help_role(self) -> str:
        """Return the style of the help, which may be a warning."""
        return "caption"

    def samples_used(self, result: R) -> int | None:
        """Return how many test samples a result is of, if that may be only part of a large set."""
        return None

    def placeholder(self) -> str:
        """Return the text to show when there is no result."""
        if self.context.is_watching:
            return "Nothing has been recorded for this view."
        finished = self.context.plan.program is not None
        problem = self.context.run.snapshot.data_problem
        return problem or ("" if finished else "The network is not finished.")

    # Display.

    @property
    def result(self) -> R | None:
        return self.watch.value

    @property
    def plot_rect(self) -> QRectF:
        return QRectF(self.surface.rect())

    @property
    def _help(self) -> str:
        count = None if self.result is None else self.samples_used(self.result)
        if count and count < self.context.plan.data.test_size:
            return f"Based on {count:,} fixed test samples. {self.help_text()}"
        return self.help_text()

    def refresh(self) -> None:
        if self.isVisible():
            metrics, result = self.name.fontMetrics(), self.result
            middle = Qt.TextElideMode.ElideMiddle
            self.name.setText(metrics.elidedText(self.heading(), middle, _MAX_TITLE_WIDTH))
            self.key.set_content("" if result is None else self.key_content(result))
            has_step = self.shows_step and result is not None
            self._step.setText(f"step\n{self.watch.step:,}" if has_step else "")
            self._fit_caption()
            self._update_caption()
            self.surface.update()

    def resizeEvent(self, event: object) -> None:
        self._fit_caption()

    def _fit_caption(self) -> None:
        """Fix the caption's height to fit the help, so that hover text does not move the plot."""
        bounds = QRect(0, 0, self.width() - self._step.width() - self.theme.gap, 0)
        text = self.caption.fontMetrics().boundingRect(bounds, Qt.TextFlag.TextWordWrap, self._help)
        self.caption.setFixedHeight(max(2 * LINE_HEIGHT, text.height()))

    def showEvent(self, event: object) -> None:
        self.refresh()

    def reading(self, result: R) -> str | None:
        """Return the caption that replaces the help: by default, for the pointer's place."""
        point = self.surface.pointer
        return None if point is None else self.describe(result, point)

    def _update_caption(self) -> None:
        text = None if self.result is None else self.reading(self.result)
        self.caption.setText(text or self._help)
        self.caption.set_role("small" if text else self.help_role())

    def _on_click(self, double: bool) -> None:
        result, point = self.result, self.surface.pointer
        if result is None or point is None:
            return
        # A first click opens Explain, which may resize the view before the second one comes.
        if not double:
            self._clicked_weight = self.weight_at(result, point)
        if weight := self._clicked_weight:
            self.focus.select_weight(weight.element, weight.part, pin=double)
        else:
            self.click(result, point, double=double)

    def _current_csv_columns(self) -> Columns:
        return {} if self.result is None else self.csv_columns(self.result)


class _Surface(HoverWidget):
    """The drawing area of a `ProbeView`."""

    def __init__(self, view: ProbeView[R]) -> None:
        super().__init__()
        self._view = view
        self.setMinimumSize(200, 100)
        self.setFont(view.theme.font(view.theme.small))

    def paintEvent(self, event: QPaintEvent) -> None:
        view = self._view
        with QPainter(self) as painter:
            if view.result is None:
                draw_placeholder(painter, view.plot_rect, view.placeholder(), view.theme)
            else:
                view.paint(painter, view.result)
