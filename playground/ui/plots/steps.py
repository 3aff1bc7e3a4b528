"""The axis of steps that the plots share, with its zoom, its crosshair and the smoothing."""

from PySide6.QtCore import QObject, Signal

from playground.ui.plots import scales
from playground.ui.plots.scales import AxisScale

_MIN_STEPS = 10
_MAX_SMOOTHING_FRACTION = 0.05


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
    def scale(self) -> AxisScale:
        return scales.exact(*self.span, 4) if self.span else self._full_scale

    @property
    def _full_scale(self) -> AxisScale:
        return scales.from_zero(max(self.last, _MIN_STEPS), 5)

    @property
    def smoothing_window(self) -> float:
        """How many steps the smoothing looks back."""
        return self.smoothing**2 * _MAX_SMOOTHING_FRACTION * self.scale.length

    @property
    def hovered_step(self) -> float | None:
        return None if self.pointer is None else self.scale.value(self.pointer)

    def set_pointer(self, share: float | None) -> None:
        self.pointer = share
        self.pointer_moved.emit()

    def set_smoothing(self, smoothing: float) -> None:
        self.smoothing = smoothing
        self.changed.emit()

    def zoom(self, factor: float, about: float = 0.5) -> None:
        """The step that is a share `about` across stays where it is."""
        length = max(_MIN_STEPS, self.scale.length / factor)
        self._show(self.scale.value(about) - about * length, length)

    def pan(self, share: float) -> None:
        self._show(self.scale.value(share), self.scale.length)

    def show_all(self) -> None:
        self._show(0, self._full_scale.high)

    def _show(self, first: float, length: float) -> None:
        end = self._full_scale.high
        first = max(0.0, min(first, end - length))
        self.span = (first, first + length) if length < end else None
        self.changed.emit()
