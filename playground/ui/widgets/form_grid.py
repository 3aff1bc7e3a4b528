"""Forms laid out for a side panel, and the scrolling page that holds them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from math import ceil

from PySide6.QtCore import QSignalBlocker, Qt, Signal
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
    """The form for any `Record`, laid out as a grid with each label above its field.

    It keeps a page for each kind that it has shown, since making and styling widgets is slow.
    """

    edited = Signal(object)
    refused = Signal(str)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._pages: dict[type[Record], _FormPage] = {}
        self._page: _FormPage | None = None
        self._layout = vbox(parent=self)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    @property
    def last_field(self) -> QWidget | None:
        return self._page.fields[-1] if self._page and self._page.fields else None

    def show_record(self, record: Record, after: QWidget, hidden: Collection[str] = ()) -> None:
        """Show all settings but the `hidden` ones. Tab leads from `after` to the first field."""
        page, old = self._pages.get(type(record)) or self._add_page(record), self._page
        if old and page is not old:
            # Hiding a field commits its half-typed text, which belongs to the previous record.
            with QSignalBlocker(old.form):
                old.hide()
        page.form.show(record)
        if page is not old or hidden != page.hidden:
            self._page = page
            page.lay_out(hidden)
            for first, second in pairwise((after, *page.fields)):
                QWidget.setTabOrder(first, second)
            page.show()
            self.setVisible(bool(page.fields))

    def _add_page(self, record: Record) -> "_FormPage":
        page = self._pages[type(record)] = _FormPage(record, self._theme)
        page.form.edited.connect(self.edited)
        page.form.refused.connect(self.refused)
        self._layout.addWidget(page)
        return page


class _FormPage(QWidget):
    """The grid of fields for one kind of record."""

    def __init__(self, record: Record, theme: Theme) -> None:
        super().__init__()
        self._theme, self.form = theme, RecordForm(record, self)
        self.hidden: Collection[str] | None = None
        self.fields: list[QWidget] = []
        """The fields that show, in reading order."""
        self._labels = {x: setting_label(x) for x in self.form.widgets if x.type is not bool}
        for setting, label in self._labels.items():
            self.form.offer_sweep(label, setting)
            label.setContentsMargins(0, 3, 0, 0)
        for widget in (*self.form.widgets.values(), *self._labels.values()):
            widget.setParent(self)
            ignore_width_hint(widget)
        self._grid = make_grid(self, column_gap=theme.gap, row_gap=2, stretches=[1] * _COLUMNS)

    def lay_out(self, hidden: Collection[str]) -> None:
        """Fill the grid. Check boxes, with no label, come last."""
        if hidden == self.hidden:
            return
        self.hidden, widgets = hidden, self.form.widgets
        for setting, widget in (*widgets.items(), *self._labels.items()):
            self._grid.removeWidget(widget)
            widget.setVisible(setting.name not in hidden)
        settings = sorted(
            (x for x in widgets if x.name not in hidden), key=lambda x: x.type is bool
        )
        positions = _pack([self._span(setting) for setting in settings])
        for setting, (row, column, span) in zip(settings, positions, strict=True):
            if label := self._labels.get(setting):
                self._grid.addWidget(label, 2 * row, column, 1, span)
            self._grid.addWidget(widgets[setting], 2 * row + 1, column, 1, span)
        self.fields = [widgets[setting] for setting in settings]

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
