"""The line that a wire takes between two cards."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

_BEND = 22.0
_CLEARANCE = 24.0
_HEADROOM = 7.0


@dataclass(frozen=True)
class Route:
    path: QPainterPath
    middle: QPointF
    """Where the label goes."""
    room: float
    """How wide the label may be."""


def route(start: QPointF, end: QPointF, source: QRectF, target: QRectF) -> Route:
    """From an output at `start` on the card `source`, to an input at `end` on the card `target`."""
    if end.x() >= start.x():
        return Route(curve(start, end), (start + end) / 2, end.x() - start.x())
    lane = _lane(source, target)
    out, back = QPointF(start.x(), lane), QPointF(end.x(), lane)
    bend = QPointF(_BEND, 0)
    path = QPainterPath(start)
    path.cubicTo(start + bend, out + bend, out)
    path.lineTo(back)
    path.cubicTo(back - bend, end - bend, end)
    return Route(path, (out + back) / 2, float("inf"))


def detour(start: QPointF, end: QPointF, obstacles: Sequence[QRectF]) -> Route:
    """Rightwards over some cards. Behind them, a wire would seem to be plugged into them."""
    lane = min(card.top() for card in obstacles) - _HEADROOM
    rise = QPointF(min(card.left() for card in obstacles), lane)
    fall = QPointF(max(card.right() for card in obstacles), lane)
    path = curve(start, rise)
    path.lineTo(fall)
    path.connectPath(curve(fall, end))
    return Route(path, (rise + fall) / 2, float("inf"))


def curve(start: QPointF, end: QPointF) -> QPainterPath:
    """Leaves `start` and reaches `end` heading right."""
    pull = QPointF(max(abs(end.x() - start.x()) / 2, _BEND), 0)
    path = QPainterPath(start)
    path.cubicTo(start + pull, end - pull, end)
    return path


def _lane(source: QRectF, target: QRectF) -> float:
    """The height at which a wire runs back leftwards: between the two rows, or else under both."""
    upper, lower = sorted((source, target), key=QRectF.top)
    if lower.top() - upper.bottom() >= _CLEARANCE:
        return max((upper.bottom() + lower.top()) / 2, lower.top() - 2 * _CLEARANCE)
    return max(source.bottom(), target.bottom()) + _CLEARANCE
