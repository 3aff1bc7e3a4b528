"""Small selection controls that views share."""

from collections.abc import Iterable, Mapping
from typing import Any

from PySide6.QtWidgets import QComboBox, QWidget

from playground.probes import inputs
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.forms import ComboBox
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import hbox
from playground.ui.widgets.visibility import RefreshWhenVisible


class ValueComboBox(ComboBox):
    """A combo box of labelled values. The selected value survives a change of options."""

    def __init__(self, name: str, options: Mapping[Any, str] | Iterable[str] = ()) -> None:
        super().__init__()
        self._options: Mapping[Any, str] = {}
        self.setAccessibleName(name)
        self.setProperty("role", "small")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMaximumWidth(220)
        self.setMinimumWidth(60)
        self.set_options(options)

    @property
    def value(self) -> Any:
        return list(self._options)[self.currentIndex()] if self._options else None

    def set_options(self, options: Mapping[Any, str] | Iterable[str]) -> None:
        """List these options: a label for each value, or strings that are their own labels."""
        options = options if isinstance(options, Mapping) else {text: text for text in options}
        if list(options.items()) != list(self._options.items()):
            selected, self._options = self.value, options
            self.clear()
            self.addItems(list(options.values()))
            self.select(selected)

    def select(self, value: object) -> None:
        if value in self._options:
            self.setCurrentIndex(list(self._options).index(value))


class AxisPicker(QWidget):
    """Picks the two input columns to plot. It is empty if the data has only two."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context = context
        self.x_axis, self.y_axis = ValueComboBox("X axis"), ValueComboBox("Y axis")
        self._parts = self.x_axis, Label("by", "caption"), self.y_axis
        hbox(*self._parts, parent=self)
        self.setToolTip("The two columns to draw. The others are held at their mean.")
        self.x_axis.activated.connect(self._choose)
        self.y_axis.activated.connect(self._choose)
        RefreshWhenVisible(self, self._refresh, context.editor.changed, context.focus.changed)

    @property
    def _axes(self) -> tuple[int, ...]:
        return inputs.plane_axes(self._context.plan, self._context.focus.axes)

    def _refresh(self) -> None:
        columns = inputs.axes(self._context.plan)
        for widget in self._parts:
            widget.setVisible(len(columns) > 2)
        for box, axis in zip((self.x_axis, self.y_axis), self._axes, strict=False):
            box.set_options(columns)
            box.select(axis)

    def _choose(self) -> None:
        """Apply the selection. Picking the other axis's column swaps the two axes."""
        axes = self.x_axis.value, self.y_axis.value
        self._context.focus.set(axes=self._axes[::-1] if axes[0] == axes[1] else axes)
