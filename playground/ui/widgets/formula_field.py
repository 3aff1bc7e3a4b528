"""The field for typing a formula. It checks each key, and marks a mistake where it stands."""

from dataclasses import replace

from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from playground.errors import TextError, UserError
from playground.layers.custom import FormulaLayer
from playground.layers.expressions import FUNCTIONS
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import setting_tooltip
from playground.ui.widgets.forms import TextField
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import vbox

_WAVE_STEP, _MIN_MARK_WIDTH = 2, 6


class MarkedField(TextField):
    """A text field that underlines a span of its text. Marked text is kept, and not entered."""

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__(name)
        self._theme = theme
        self.span: tuple[int, int] | None = None

    def mark(self, span: tuple[int, int] | None) -> None:
        self.span = span
        self.update()

    def finish(self) -> None:
        if self.span is None:
            super().finish()

    def x_of(self, offset: int) -> float:
        """Where a character begins. Measured from the cursor, since the text may have scrolled."""
        text, advance = self.text(), QFontMetricsF(self.font()).horizontalAdvance
        cursor = advance(text[: self.cursorPosition()])
        return self.cursorRect().center().x() + 1 - cursor + advance(text[:offset])

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.span is None:
            return
        left, right = (round(self.x_of(offset)) for offset in self.span)
        xs = range(left, max(right, left + _MIN_MARK_WIDTH) + 1, _WAVE_STEP)
        y = self.cursorRect().bottom()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipRect(self.rect().adjusted(3, 0, -3, 0))
            painter.setPen(QPen(QColor(self._theme.error), 1.5))
            painter.drawPolyline([QPointF(x, y + 2 * (i % 2)) for i, x in enumerate(xs)])


class FormulaEditor(QWidget):
    """A formula's text, above its typeset form or its mistake, and the functions it may use."""

    edited = Signal(object)
    """Carries the layer with its new expression."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._layer: FormulaLayer | None = None
        self._key: object = None
        self.field, self.message = MarkedField("Formula", theme), Label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.message.setFont(theme.font(theme.compact))
        functions = Label(f"Each name is a port. Use {', '.join(FUNCTIONS)}.", "caption", wrap=True)
        caption = Label("Formula", "caption")
        vbox(caption, self.field, self.message, functions, parent=self, spacing=2)
        self.field.textChanged.connect(self._check)
        self.field.entered.connect(lambda text: self.edited.emit(self._with_text(text)))

    def show_layer(self, layer: FormulaLayer, owner: object) -> None:
        """Show a node's formula. Refused text stays until the formula or its `owner` is another."""
        key, self._layer = (owner, layer.expression), layer
        if key != self._key:
            self._key = key
            self.field.setToolTip(setting_tooltip(layer.settings()[0]))
            self.field.show_text(layer.expression)
        self._check()

    def _with_text(self, text: str) -> FormulaLayer:
        assert self._layer
        return replace(self._layer, expression=text)

    def _check(self) -> None:
        text = self.field.text()
        try:
            span, message = None, self._with_text(text).caption()
        except UserError as error:
            span, message = (
                error.span if isinstance(error, TextError) else (0, len(text)),
                str(error),
            )
        self.field.mark(span)
        self.field.setAccessibleDescription(message)
        self.message.setText(message)
        self.message.set_role("" if span is None else "error")
