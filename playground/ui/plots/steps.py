"""The x axis of training steps that the charts share."""

from PySide6.QtCore import QObject, Signal

from playground.ui.plots import scales
from playground.ui.plots.scales import AxisScale

_MIN_STEPS = 10
_MAX_SMOOTHING_FRACTION = 0.05


class StepAxis(QObject):
    """The zoom, crosshair position and smoothing that several charts have in common."""

    changed = Signal()
    pointer_moved = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.last = 0
        """The last step that any curve reaches."""
        self.span: tuple[float, float] | None = None
        """The visible range of steps, or None for the whole run."""
        self.pointer: float | None = None
        """The crosshair, as a fraction of the width. It stays under the mouse as the run grows."""
        self.smoothing = 0.0
        """The amount of smoothing, from 0 to 1."""

    @property
    def scale(self) -> AxisScale:
        return scales.exact(*self.span, 4) if self.span else self._full_scale

    @property
    def _full_scale(self) -> AxisScale:
        return scales.from_zero(max(self.last, _MIN_STEPS), 5)

    @property
    def smoothing_window(self) -> float:
        """The number of steps that the moving average covers."""
        return self.smoothing**2 * _MAX_SMOOTHING_FRACTION * self.scale.length

    @property
    def hovered_step(self) -> float | None:
        return None if self.pointer is None else self.scale.value(self.pointer)

    def set_pointer(self, fraction: float | None) -> None:
        self.pointer = fraction
        self.pointer_moved.emit()

    def set_smoothing(self, smoothing: float) -> None:
        self.smoothing = smoothing
        self.changed.emit()

    def zoom(self, factor: float, about: float = 0.5) -> None:
        """Zoom by `factor`, keeping fixed the step at the fraction `about` of the width."""
        length = max(_MIN_STEPS, self.scale.length / factor)
        self._show(self.scale.value(about) - about * length, length)

    def pan(self, fraction: float) -> None:
        self._show(self.scale.value(fraction), self.scale.length)

    def show_all(self) -> None:
        self._show(0, self._full_scale.high)

    def _show(self, first: float, length: float) -> None:
        end = self._full_scale.high
        first = max(0.0, min(first, end - length))
        self.span = (first, first + length) if length < end else None
        self.changed.emit()
