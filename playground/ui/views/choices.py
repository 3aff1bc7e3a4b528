"""The small controls of views."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtWidgets import QComboBox, QHBoxLayout, QWidget

from playground.probes import inputs
from playground.ui.context import Context
from playground.ui.forms import Choice
from playground.ui.labels import Label
from playground.ui.showing import WhileShown


class ValueChoice(Choice):
    """Holds values under titles. The chosen value stays chosen when the offer changes."""

    def __init__(self, name: str, offer: Mapping[Any, str] | None = None) -> None:
        super().__init__()
        self._offer: Mapping[Any, str] = {}
        self.setAccessibleName(name)
        self.setProperty("role", "small")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setMaximumWidth(220)
        self.setMinimumWidth(60)
        self.offer(offer or {})

    @property
    def value(self) -> Any:
        return list(self._offer)[self.currentIndex()] if self._offer else None

    def offer(self, titles: Mapping[Any, str]) -> None:
        if list(titles.items()) != list(self._offer.items()):
            chosen, self._offer = self.value, titles
            self.clear()
            self.addItems(list(titles.values()))
            self.choose(chosen)

    def choose(self, value: object) -> None:
        if value in self._offer:
            self.setCurrentIndex(list(self._offer).index(value))


class AxisPicker(QWidget):
    """Which two columns of a table span the plane. With no choice to make, it is empty."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.across, self.up = ValueChoice("Across"), ValueChoice("Up")
        self._parts = self.across, Label("by", "caption"), self.up
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in self._parts:
            row.addWidget(widget)
        row.addStretch()
        self.setToolTip("The two columns to draw. The others are held at their mean.")
        self.across.activated.connect(self._choose)
        self.up.activated.connect(self._choose)
        WhileShown(self, self._refresh, context.editor.changed, context.focus.changed)

    @property
    def _axes(self) -> tuple[int, ...]:
        return inputs.plane_axes(self._context.plan, self._context.focus.axes)

    def _refresh(self) -> None:
        legal = inputs.axes(self._context.plan)
        for widget in self._parts:
            widget.setVisible(len(legal) > 2)
        for box, axis in zip((self.across, self.up), self._axes, strict=False):
            box.offer(legal)
            box.choose(axis)

    def _choose(self) -> None:
        """Choosing the other side's column swaps the two."""
        axes = self.across.value, self.up.value
        self._context.focus.set(axes=self._axes[::-1] if axes[0] == axes[1] else axes)
