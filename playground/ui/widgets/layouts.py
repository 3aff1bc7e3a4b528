"""Layouts that are built in one expression, with their items in reading order."""

from collections.abc import Sequence
from typing import Final, Literal

from PySide6.QtWidgets import QBoxLayout, QGridLayout, QLayout, QWidget

STRETCH: Final = "stretch"
"""An item that stands for empty space, which takes up whatever room is left."""

Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | Literal["stretch"]
"""A widget or a layout, either alone or paired with its stretch factor; or `STRETCH`."""
Margins = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


def add_items(layout: QBoxLayout, *items: Item) -> QBoxLayout:
    """Append `items` to `layout`, and return it."""
    for item in items:
        child, factor = item if isinstance(item, tuple) else (item, 0)
        if isinstance(child, QWidget):
            layout.addWidget(child, factor)
        elif isinstance(child, QLayout):
            layout.addLayout(child, factor)
        else:
            layout.addStretch()
    return layout


def hbox(
    *items: Item, parent: QWidget | None = None, margins: Margins = (0, 0, 0, 0), spacing: int = -1
) -> QBoxLayout:
    """Lay `items` out in a row, on `parent` if there is one. A spacing of -1 is inherited."""
    layout = QBoxLayout(QBoxLayout.Direction.LeftToRight, parent)
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    return add_items(layout, *items)


def vbox(
    *items: Item, parent: QWidget | None = None, margins: Margins = (0, 0, 0, 0), spacing: int = -1
) -> QBoxLayout:
    """Lay `items` out in a column. The arguments are those of `hbox`."""
    layout = hbox(parent=parent, margins=margins, spacing=spacing)
    layout.setDirection(QBoxLayout.Direction.TopToBottom)
    return add_items(layout, *items)


def make_grid(
    parent: QWidget | None = None,
    *,
    margins: Margins = (0, 0, 0, 0),
    column_gap: int = -1,
    row_gap: int = -1,
    stretches: Sequence[int] = (),
) -> QGridLayout:
    """An empty grid, with the stretch factors of its first columns. A gap of -1 is inherited."""
    grid = QGridLayout(parent)
    grid.setContentsMargins(*margins)
    grid.setHorizontalSpacing(column_gap)
    grid.setVerticalSpacing(row_gap)
    for column, stretch in enumerate(stretches):
        grid.setColumnStretch(column, stretch)
    return grid
