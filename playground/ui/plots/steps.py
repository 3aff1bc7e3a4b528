"""The axis of steps that the plots share, with its zoom, its crosshair and the smoothing."""

from PySide6.QtCore import QObject, Signal

from playground.ui.plots import scales
from playground.ui.plots.scales import Scale

_LEAST_STEPS = 10
_WIDEST_SMOOTHING = 0.05


class StepAxis(QObject):
    changed = Signal()
    pointer_moved = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.last = 0
        """The run's step."""
        self.span: tuple[float, float] | None = None
        """None for the whole run."""
        self.pointer: float | None = None
        """How far across it is, so that it stays under the mouse as the run grows."""
        self.smoothing = 0.0
        """From 0 to 1."""

    @property
    def scale(self) -> Scale:
        return scales.exact(*self.span, 4) if self.span else self._whole

    @property
    def _whole(self) -> Scale:
        return scales.linear(max(self.last, _LEAST_STEPS), 5)

    @property
    def reach(self) -> float:
        """How many steps the smoothing looks back."""
        return self.smoothing**2 * _WIDEST_SMOOTHING * self.scale.length

    @property
    def pointed_step(self) -> float | None:
        return None if self.pointer is None else self.scale.value(self.pointer)

    def point_at(self, share: float | None) -> None:
        self.pointer = share
        self.pointer_moved.emit()

    def smooth(self, smoothing: float) -> None:
        self.smoothing = smoothing
        self.changed.emit()

    def zoom(self, factor: float, about: float = 0.5) -> None:
        """The step that is a share `about` across stays where it is."""
        length = max(_LEAST_STEPS, self.scale.length / factor)
        self._show(self.scale.value(about) - about * length, length)

    def pan(self, share: float) -> None:
        self._show(self.scale.value(share), self.scale.length)

    def show_all(self) -> None:
        self._show(0, self._whole.high)

    def _show(self, first: float, length: float) -> None:
        end = self._whole.high
        first = max(0.0, min(first, end - length))
        self.span = (first, first + length) if length < end else None
        self.changed.emit()
