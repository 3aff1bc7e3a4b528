"""The table of named parameters."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QSize, Signal
from PySide6.QtGui import QResizeEvent

from playground.model.document import Path
from playground.model.layers import format_shape
from playground.model.plan import ParameterSpec
from playground.probes.parameters import ParameterRow
from playground.ui.panels.table import ROW_HEIGHT, Column, Rows, Table
from playground.ui.text import number, scientific
from playground.ui.theme import Theme

NAME, SHAPE, GRADIENT, UPDATE = range(4)
_FULL_ROWS, _LEAST_ROWS = 10, 3


class ParameterTable(Table):
    chosen = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__("Parameters", theme)
        self.key: str | None = None
        """The `ParameterSpec.key` of the chosen row."""
        self.rows: dict[str, int] = {}
        """Where each key is."""
        self._values: dict[str, ParameterRow] = {}
        self._specs = Rows(self._columns(), theme, self)
        self.show_model(self._specs)
        self.setColumnWidth(GRADIENT, self.width_for(GRADIENT, "0.00e-00"))
        self.setColumnWidth(UPDATE, self.width_for(UPDATE, "0.0e-00"))
        self.setMinimumHeight((1 + _LEAST_ROWS) * ROW_HEIGHT)
        self._fit()
        self.selectionModel().currentRowChanged.connect(self._on_current)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def show_specs(self, specs: tuple[ParameterSpec, ...]) -> None:
        if specs == self._specs.rows:
            return
        self.rows = {spec.key: row for row, spec in enumerate(specs)}
        row = self.rows.get(self.key or "", 0)
        self._specs.replace(specs)
        self._fit()
        self._choose(row)

    def show_values(self, rows: Sequence[ParameterRow]) -> None:
        self._values = {row.spec.key: row for row in rows}
        self.viewport().update()

    def choose_within(self, path: Path) -> None:
        """Move to this node's first parameter, unless one of its own is chosen already."""
        specs = enumerate(self._specs.rows)
        own = [row for row, spec in specs if spec.path[: len(path)] == path]
        if own and self.currentIndex().row() not in own:
            self._choose(own[0])

    def _columns(self) -> list[Column[ParameterSpec]]:
        def frozen(spec: ParameterSpec) -> bool:
            return spec.frozen

        def gradient(spec: ParameterSpec) -> str:
            row = self._values.get(spec.key)
            return "frozen" if spec.frozen else number(row.gradient_norm if row else None)

        def update(spec: ParameterSpec) -> str:
            row = self._values.get(spec.key)
            return scientific(row.update_ratio if row and not spec.frozen else None)

        ratio = "The norm of its last update, over the norm of the weight before it."
        return [
            Column("Parameter", "As in named_parameters().", lambda spec: spec.name, muted=frozen),
            Column("Shape", "The size of each of its axes.", _shape, muted=lambda spec: True),
            Column("|Grad|", "The Euclidean norm of its gradient.", gradient, True, frozen),
            Column("Δw / w", ratio, update, True, frozen),
        ]

    def _fit(self) -> None:
        specs = self._specs.rows
        shapes = self.width_for(SHAPE, *map(format_shape, {spec.shape for spec in specs}))
        names = self.width_for(NAME, max((spec.name for spec in specs), key=len, default=""))
        room = self.viewport().width() - self.columnWidth(GRADIENT) - self.columnWidth(UPDATE)
        # Rows whose names are cut cannot be told apart, so shapes give way. Tooltips have them.
        self.setColumnHidden(SHAPE, names + shapes > room)
        self.setColumnWidth(SHAPE, shapes)
        self.setMaximumHeight((1 + min(max(len(self.rows), _LEAST_ROWS), _FULL_ROWS)) * ROW_HEIGHT)

    def _choose(self, row: int) -> None:
        self.setCurrentIndex(self._specs.index(row, NAME))
        self._on_current(self.currentIndex())

    def _on_current(self, index: QModelIndex) -> None:
        key = self._specs.rows[index.row()].key if index.isValid() else None
        if key != self.key:
            self.key = key
            self.chosen.emit()


def _shape(spec: ParameterSpec) -> str:
    return format_shape(spec.shape)
