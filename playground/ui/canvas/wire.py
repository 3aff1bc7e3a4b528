"""A wire on the canvas, labelled with the shape that it carries."""

from functools import lru_cache
from itertools import pairwise
from math import ceil, dist, inf, isfinite

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsSimpleTextItem

from playground.model.layout.grid import Point
from playground.model.layout.routing import Route
from playground.training.records import Phase
from playground.ui.canvas.card import FADED, ZOrder
from playground.ui.canvas.fonts import CanvasFonts
from playground.ui.theme.colours import phase_colour

_BEND_RADIUS = 18.0
_MIN_LABEL_SCALE = 0.7
_NEARLY_LEVEL = 20.0
_MIN_WIDTH, _MAX_WIDTH, _WIDTH_LEVELS = 0.6, 5.0, 12
_MIN_LIT_WIDTH = 3.5
_LANE_SHIFT = 110.0


class WireItem(QGraphicsPathItem):
    """A wire, drawn by Qt without calls into Python.

    Its `label` is a separate scene item, not a child, because it is drawn above the cards.
    """

    def __init__(self, fonts: CanvasFonts) -> None:
        super().__init__()
        self.route: Route = ()
        self._lane = 0
        self.label = QGraphicsSimpleTextItem()
        self.label.setZValue(ZOrder.LABEL)
        self._text, self._labelled = "", True
        self._label_size, self._label_scale = (0.0, 0.0), 1.0
        self._selected = self._is_drop_target = False
        self.thickness: float | None = None
        """From 0 to 1 in discrete levels; infinity for a gradient that is not finite."""
        self.phase: Phase | None = None
        """The phase that has just passed along the wire, and whose colour it has."""
        self._set_fonts(fonts)

    def set_label(self, text: str, labelled: bool, fonts: CanvasFonts) -> None:
        if fonts is not self._fonts:
            self._set_fonts(fonts)
        elif (text, labelled) == (self._text, self._labelled):
            return
        self._text, self._labelled = text, labelled
        self.label.setText(text)
        bounds = self.label.boundingRect()
        self._label_size = bounds.width(), bounds.height()
        self.label.setVisible(labelled and fonts.is_legible)
        if self.route:
            self._place_label()

    def set_route(self, route: Route, lane: int = 0) -> None:
        """`lane` numbers the wires that join the same two cards, to keep their labels apart."""
        if (route, lane) != (self.route, self._lane):
            self.route, self._lane = route, lane
            self.setPath(route_path(route))
            self._place_label()

    def set_selected(self, selected: bool) -> None:
        self._selected = selected
        self._update_pen()

    def set_drop_target(self, is_target: bool) -> None:
        """Highlight the wire while a layer is dragged over it."""
        self._is_drop_target = is_target
        self._update_pen()

    def set_phase(self, phase: Phase | None, *, is_faded: bool = False) -> None:
        for item in (self, self.label):
            item.setOpacity(FADED if is_faded else 1)
        if phase is not self.phase:
            self.phase = phase
            self._update_pen()

    def set_gradient_norm(self, fraction: float | None) -> None:
        """Set the width from the gradient norm, given as a fraction of the largest.

        The width follows the fourth root, so each factor of ten roughly halves it.
        """
        thickness = fraction
        if fraction is not None:
            level = ceil(_WIDTH_LEVELS * fraction**0.25) if isfinite(fraction) else inf
            thickness = level / _WIDTH_LEVELS
        if thickness != self.thickness:
            self.thickness = thickness
            self._update_pen()

    def touches(self, region: QRectF) -> bool:
        # The item's own shape would count the area that the wire encloses.
        return QPainterPathStroker().createStroke(self.path()).intersects(region)

    def _set_fonts(self, fonts: CanvasFonts) -> None:
        self._fonts = fonts
        self.label.setFont(fonts.small)
        self.label.setBrush(QColor(fonts.theme.muted))
        self._update_pen()

    def _update_pen(self) -> None:
        theme = self._fonts.theme
        thickness, pen = self.thickness, QPen(QColor(theme.wire), 1.6)
        if thickness == inf:
            pen = QPen(QColor(theme.non_finite), _MAX_WIDTH)
        elif thickness is not None:
            pen.setWidthF(_MIN_WIDTH + thickness * (_MAX_WIDTH - _MIN_WIDTH) if thickness else 1.4)
            pen.setStyle(Qt.PenStyle.SolidLine if thickness else Qt.PenStyle.DotLine)
        if self.phase and thickness != inf:
            pen.setColor(QColor(phase_colour(theme, self.phase)))
            pen.setWidthF(_MIN_LIT_WIDTH if thickness is None else pen.widthF())
        if self._is_drop_target or self._selected:
            pen = QPen(QColor(theme.accent), max(pen.widthF(), 4 if self._is_drop_target else 2.5))
        self.setPen(pen)
        self.setZValue(ZOrder.GESTURE if self._is_drop_target else ZOrder.WIRE)

    def _place_label(self) -> None:
        """Put the label over the longest horizontal segment, or outside a curve's first bend."""
        (x1, y1), (x2, y2), *rest = self.route
        if rest:
            segments = pairwise(self.route)
            (x1, y1), (x2, y2) = max(segments, key=lambda ends: abs(ends[0][0] - ends[1][0]))
        width, height = self._label_size
        available = abs(x2 - x1) - 4 + 4 * self._fonts.extra_pixels
        scale = min(1.0, max(_MIN_LABEL_SCALE, available / max(width, 1)))
        top = y1 + 5 if y1 - y2 > _NEARLY_LEVEL else min(y1, y2) - 4 - scale * height
        if scale != self._label_scale:
            self._label_scale = scale
            self.label.setScale(scale)
        shift = max(0, min(self._lane * _LANE_SHIFT, (available - width) / 2)) if rest else 0
        self.label.setPos((x1 + x2 - scale * width) / 2 + shift, top)


def route_path(route: Route) -> QPainterPath:
    """Return the painter path of a route, with rounded corners."""
    x, y = route[0]
    return _outline(tuple([(px - x, py - y) for px, py in route])).translated(x, y)


@lru_cache(maxsize=256)
def _outline(route: Route) -> QPainterPath:
    """Return the path of a route that starts at the origin. A tidy graph has few distinct ones."""
    start, end = QPointF(*route[0]), QPointF(*route[-1])
    path = QPainterPath(start)
    if len(route) == 2 and start.y() != end.y():
        pull = QPointF(max(abs(end.x() - start.x()) / 2, _BEND_RADIUS if end.x() < 0 else 0), 0)
        path.cubicTo(start + pull, end - pull, end)
        return path
    for index in range(1, len(route) - 1):
        before, corner, after = route[index - 1 : index + 2]
        path.lineTo(_towards(corner, before, 1 if index == 1 else 0.5))
        exit_point = _towards(corner, after, 1 if index == len(route) - 2 else 0.5)
        path.quadTo(QPointF(*corner), exit_point)
    path.lineTo(end)
    return path


def _towards(corner: Point, other: Point, max_fraction: float) -> QPointF:
    """Return where a corner's rounding ends, at most `max_fraction` of the way to `other`."""
    fraction = min(max_fraction, _BEND_RADIUS / (dist(corner, other) or 1))
    return QPointF(*corner) * (1 - fraction) + QPointF(*other) * fraction
