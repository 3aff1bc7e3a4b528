"""Forms laid out for a side panel, and the scrolling page that holds them."""

from collections.abc import Collection, Iterator, Sequence
from math import ceil

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from playground.schema import Record, Setting
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.forms import RecordForm, setting_label
from playground.ui.widgets.labels import ignore_width_hint
from playground.ui.widgets.layouts import make_grid, vbox

PANEL_WIDTH = 376
_COLUMNS = 4
_SCROLL_BAR = 10
_FIELD_PADDING, _COMBO_PADDING, _CHECKBOX_PADDING = 18, 32, 26
"""The pixels of a widget's width that its frame, arrow or check box takes."""


class SidePage(QScrollArea):
    """A side panel's column of widgets, which scrolls when the window is too short for it."""

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__(widgetResizable=True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAccessibleName(name)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(PANEL_WIDTH)
        content, margins = QWidget(), (theme.margin, 0, theme.margin, theme.gap)
        self.column = vbox(parent=content, margins=margins, spacing=theme.gap)
        self.setWidget(content)


class FormGrid(QWidget):
    """The form for any `Record`, laid out as a grid with each label above its field."""

    edited = Signal(object)
    refused = Signal(str)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._form: RecordForm | None = None
        self._content = QWidget()
        self._labels: dict[Setting, QWidget] = {}
        self._hidden: Collection[str] | None = None
        self.last_field: QWidget | None = None
        self._layout = vbox(self._content, parent=self)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def show_record(self, record: Record, after: QWidget, hidden: Collection[str] = ()) -> None:
        """Show all settings but the `hidden` ones. Tab leads from `after` to the first field."""
        if self._form and type(self._form.record) is type(record):
            self._form.show(record)
        else:
            self._rebuild(record)
        if self._form and hidden != self._hidden:
            self._hidden = hidden
            self._lay_out(self._form, after, hidden)
            self._content.show()
            self.setVisible(self.last_field is not None)

    def _rebuild(self, record: Record) -> None:
        if self._form:
            # Hiding a field commits its half-typed text, which belongs to the previous record.
            self._form.blockSignals(True)
        self._content.hide()
        self._content.deleteLater()
        self._content, self._hidden = QWidget(), None
        self._form = RecordForm(record, self._content)
        self._form.edited.connect(self.edited)
        self._form.refused.connect(self.refused)
        self._labels = {x: setting_label(x) for x in self._form.widgets if x.type is not bool}
        for label in self._labels.values():
            label.setContentsMargins(0, 3, 0, 0)
        for widget in (*self._form.widgets.values(), *self._labels.values()):
            widget.setParent(self._content)
            ignore_width_hint(widget)
        gap = self._theme.gap
        self._grid = make_grid(self._content, column_gap=gap, row_gap=2, stretches=[1] * _COLUMNS)
        self._layout.addWidget(self._content)

    def _lay_out(self, form: RecordForm, after: QWidget, hidden: Collection[str]) -> None:
        """Fill the grid, and set the tab order. Check boxes, with no label, come last.

        The fields are moved and not made anew, so that one that has the focus keeps it.
        """
        for setting, widget in (*form.widgets.items(), *self._labels.items()):
            self._grid.removeWidget(widget)
            widget.setVisible(setting.name not in hidden)
        shown = (setting for setting in form.widgets if setting.name not in hidden)
        settings = sorted(shown, key=lambda setting: setting.type is bool)
        positions = _pack([self._span(setting) for setting in settings])
        self.last_field = None
        for setting, (row, column, span) in zip(settings, positions, strict=True):
            widget = form.widgets[setting]
            if label := self._labels.get(setting):
                self._grid.addWidget(label, 2 * row, column, 1, span)
            self._grid.addWidget(widget, 2 * row + 1, column, 1, span)
            QWidget.setTabOrder(self.last_field or after, widget)
            self.last_field = widget

    def _span(self, setting: Setting) -> int:
        """The number of columns that a setting's label and values need in the narrowest panel."""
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
    """The (row, column, span) of each field. Every row but the last is filled out."""
    row = column = 0
    for span, following in zip(spans, (*spans[1:], 0), strict=False):
        if column + span + following > _COLUMNS:
            yield row, column, _COLUMNS - column
            row, column = row + 1, 0
        else:
            yield row, column, span
            column += span
