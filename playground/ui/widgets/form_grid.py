"""Forms laid out for a side panel, and the scrolling page that holds them."""

from collections.abc import Collection, Iterator, Sequence
from math import ceil

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QGridLayout, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from playground.schema import Record, Setting
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.forms import RecordForm
from playground.ui.widgets.labels import Label

PANEL_WIDTH = 376
_COLUMNS = 4
_SCROLL_BAR = 10
_FIELD_PADDING, _COMBO_PADDING, _CHECKBOX_PADDING = 18, 32, 26
"""What a widget's frame, arrow or tick box takes of its width."""


class SidePage(QScrollArea):
    """A column that scrolls when a small window has too little height for it."""

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName(name)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(PANEL_WIDTH)
        sheet = QWidget()
        self.column = QVBoxLayout(sheet)
        self.column.setContentsMargins(theme.margin, 0, theme.margin, theme.gap)
        self.column.setSpacing(theme.gap)
        self.setWidget(sheet)


class FormGrid(QWidget):
    """The form for whichever record it is shown, as a grid with each label above its field."""

    edited = Signal(object)
    refused = Signal(str)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._form: RecordForm | None = None
        self._content = QWidget()
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addWidget(self._content)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def show_record(self, record: Record, after: QWidget, only: Collection[str] = ()) -> None:
        """The Tab key leads from `after` to the first field."""
        if self._form and type(self._form.record) is type(record):
            self._form.show(record)
            return
        if self._form:
            # Hiding a field finishes its typing, which belongs to a record that is gone.
            self._form.blockSignals(True)
        self._content.hide()
        self._content.deleteLater()
        self._content = QWidget()
        self._form = RecordForm(record, self._content, only)
        self._form.edited.connect(self.edited)
        self._form.refused.connect(self.refused)
        self._layout.addWidget(self._content)
        for widget in self._lay_out(self._form):
            QWidget.setTabOrder(after, widget)
            after = widget
        self._content.show()
        self.setVisible(bool(self._form.widgets))

    def _lay_out(self, form: RecordForm) -> list[QWidget]:
        """Tick boxes come last, since they have no label above. Returns the widgets in order."""
        grid = QGridLayout(self._content)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(self._theme.gap)
        grid.setVerticalSpacing(2)
        for column in range(_COLUMNS):
            grid.setColumnStretch(column, 1)
        settings = sorted(form.widgets, key=lambda setting: setting.type is bool)
        places = _pack([self._span(setting) for setting in settings])
        for setting, (row, column, span) in zip(settings, places, strict=True):
            widget = form.widgets[setting]
            if setting.type is not bool:
                label = Label(setting.label, "caption")
                label.setContentsMargins(0, 3, 0, 0)
                label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
                grid.addWidget(label, 2 * row, column, 1, span)
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addWidget(widget, 2 * row + 1, column, 1, span)
        return [form.widgets[setting] for setting in settings]

    def _span(self, setting: Setting) -> int:
        """As many columns as its longest words need in the narrowest panel."""
        theme = self._theme

        def width(size: int, *texts: str) -> int:
            return max(map(QFontMetrics(theme.font(size)).horizontalAdvance, texts))

        if setting.type is bool:
            needed = width(theme.compact, setting.label) + _CHECKBOX_PADDING
        elif setting.choices:
            needed = width(theme.body, *setting.choices) + _COMBO_PADDING
        else:
            example = "100, 200, 300" if setting.type is str else ""
            needed = width(theme.body, setting.automatic or "", example) + _FIELD_PADDING
        needed = max(needed, width(theme.small, setting.label))
        pitch = (PANEL_WIDTH - _SCROLL_BAR - 2 * theme.margin + theme.gap) / _COLUMNS
        return min(_COLUMNS, ceil((needed + theme.gap) / pitch))


def _pack(spans: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The row, column and span of each field. One that ends a row fills it, unless it is last."""
    row = column = 0
    for span, following in zip(spans, (*spans[1:], 0), strict=False):
        if column + span + following > _COLUMNS:
            yield row, column, _COLUMNS - column
            row, column = row + 1, 0
        else:
            yield row, column, span
            column += span
