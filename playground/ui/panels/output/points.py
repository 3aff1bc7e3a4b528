"""The points of a 2-D data set, with the tools to paint and erase them."""

from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QButtonGroup, QPushButton

from playground.app.editor import Editor
from playground.data.builtin.plane import Plane
from playground.ui.panels.output.plane import PlanePlot
from playground.ui.panels.output.section import TitledSection
from playground.ui.plots import dots
from playground.ui.theme import colours
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import STRETCH, add_items, make_grid
from playground.ui.widgets.visibility import RefreshWhenVisible

_HEIGHTS = {"−1": -1.0, "−½": -0.5, "0": 0.0, "+½": 0.5, "+1": 1.0}
_SWATCH_SIZE, _MAX_BRUSHES = 10, 8
_TOOLS_PER_ROW = 6


class PointsView(TitledSection):
    """A `PlanePlot` and its brushes, which double as the legend of classes or heights."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__("Points", theme)
        self._editor, self._theme = editor, theme
        self._values: dict[str, float] = {}
        self.plot = PlanePlot(theme)
        self.help = Label(role="caption", wrap=True)
        clear, restore = partial(self._change, painted=()), partial(self._change, erased=())
        self._clear = make_button("Clear Painted", "Remove every painted point.", clear)
        self._restore = make_button("Restore Erased", "Bring back the generated points.", restore)
        self.add_beside_title(self._clear, self._restore)
        self._brushes = [QPushButton() for _ in range(_MAX_BRUSHES)]
        self._tools, self._eraser = QButtonGroup(self), QPushButton("Erase")
        self._tool_grid = make_grid(column_gap=4, row_gap=4)
        for tool in (*self._brushes, self._eraser):
            tool.setCheckable(True)
            tool.setProperty("role", "small")
            tool.setIconSize(QSize(_SWATCH_SIZE, _SWATCH_SIZE))
            self._tools.addButton(tool)
            self._tool_grid.addWidget(tool)
        add_items(self.column, self._tool_grid, self.plot, self.help, STRETCH)
        self.column.setAlignment(self.plot, Qt.AlignmentFlag.AlignHCenter)
        self._tools.buttonToggled.connect(self._on_tool_changed)
        self.plot.stroke_finished.connect(self._commit)
        self.plot.refused.connect(editor.refused.emit)
        RefreshWhenVisible(self, self._show_plane, editor.changed)
        RefreshWhenVisible(self, self._colour_tools, theme.changed)

    def _show_plane(self) -> None:
        if not isinstance(plane := self._editor.document.data, Plane):
            return
        self.plot.show_plane(plane)
        self._clear.setEnabled(bool(plane.painted))
        self._restore.setEnabled(bool(plane.erased))
        test_style = "Rings" if dots.has_rings(dots.radius_for(plane.size)) else "Faint ones"
        target = "class" if plane.classes else "height"
        self.help.setText(
            f"Drag to paint training points of the chosen {target}; the right button erases. "
            f"{test_style} are test points."
        )
        values = {name: float(index) for index, name in enumerate(plane.classes)} or _HEIGHTS
        if values != self._values:
            self._set_brushes(values, target)

    def _set_brushes(self, values: dict[str, float], target: str) -> None:
        self._values = values
        for brush, name in zip(self._brushes, values, strict=False):
            brush.setText(name)
            brush.setAccessibleName(f"Paint {target} {name}")
        for index, brush in enumerate(self._brushes):
            brush.setVisible(index < len(values))
        tools = *self._brushes[: len(values)], self._eraser
        per_row = ceil(len(tools) / ceil(len(tools) / _TOOLS_PER_ROW))
        for index, tool in enumerate(tools):
            self._tool_grid.removeWidget(tool)
            self._tool_grid.addWidget(tool, *divmod(index, per_row))
        self._brushes[len(values) - 1].setChecked(True)
        self._on_tool_changed()
        self._colour_tools()

    def _colour_tools(self) -> None:
        theme, values = self._theme, np.array([*self._values.values()])
        fills = colours.target_colours(values, len(self.plot.plane.classes), (-1, 1), theme)
        for brush, fill in zip(self._brushes, fills.tolist(), strict=False):
            colour = QColor.fromRgba(fill).name()
            brush.setIcon(colours.swatch_pixmap(colour, _SWATCH_SIZE, _SWATCH_SIZE / 2))
        self.setStyleSheet(
            'QPushButton[role="small"] { padding: 4px; }'
            f"QPushButton:checked {{ background: {theme.selection}; border-color: {theme.accent} }}"
        )

    def _on_tool_changed(self) -> None:
        if tool := self._tools.checkedButton():
            self.plot.brush = self._values.get(tool.text())

    def _change(self, **changes: Any) -> None:
        self._commit(replace(self.plot.plane, **changes))

    def _commit(self, plane: Plane) -> None:
        self._editor.try_edit(lambda document: replace(document, data=plane))
        self._show_plane()  # If the edit was refused, the plot has to revert.
