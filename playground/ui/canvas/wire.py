"""A wire on the canvas, labelled with the shape that it carries."""

from functools import lru_cache
from itertools import pairwise
from math import ceil, dist, inf, isfinite

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsSimpleTextItem

from playground.model.layout import Point
from playground.model.routing import Route
from playground.ui.canvas.card import ZOrder
from playground.ui.canvas.lettering import Lettering

_BEND = 18.0
_SMALLEST_LABEL = 0.7
_NEARLY_LEVEL = 20.0
_THINNEST, _WIDEST, _GRADES = 0.6, 5.0, 12


class WireItem(QGraphicsPathItem):
    """Qt paints it without calling Python. `label` is no child, since it lies above the cards."""

    def __init__(self, lettering: Lettering) -> None:
        super().__init__()
        self.route: Route = ()
        self.label = QGraphicsSimpleTextItem()
        self.label.setZValue(ZOrder.LABEL)
        self._text, self._labelled = "", True
        self._selected = self._aimed_at = False
        self.flow: float | None = None
        """From 0 to 1, in steps, or infinity for a gradient that is not finite."""
        self._dress(lettering)

    def describe(self, text: str, labelled: bool, lettering: Lettering) -> None:
        if lettering is not self._lettering:
            self._dress(lettering)
        elif (text, labelled) == (self._text, self._labelled):
            return
        self._text, self._labelled = text, labelled
        self.label.setText(text)
        self.label.setVisible(labelled and lettering.legible)
        if self.route:
            self._place_label()

    def follow(self, route: Route) -> None:
        if route != self.route:
            self.route = route
            self.setPath(path_of(route))
            self._place_label()

    def show_selected(self, selected: bool) -> None:
        self._selected = selected
        self._choose_pen()

    def show_aimed_at(self, aimed_at: bool) -> None:
        """As the wire that a layer is about to be dropped on."""
        self._aimed_at = aimed_at
        self._choose_pen()

    def show_flow(self, share: float | None) -> None:
        """Its gradient's norm over the largest. Each factor of ten about halves its width."""
        flow = share and (ceil(_GRADES * share**0.25) / _GRADES if isfinite(share) else inf)
        if flow != self.flow:
            self.flow = flow
            self._choose_pen()

    def touches(self, region: QRectF) -> bool:
        # The item's own shape would count the area that the wire encloses.
        return QPainterPathStroker().createStroke(self.path()).intersects(region)

    def _dress(self, lettering: Lettering) -> None:
        self._lettering = lettering
        self.label.setFont(lettering.small)
        self.label.setBrush(QColor(lettering.theme.muted))
        self._choose_pen()

    def _choose_pen(self) -> None:
        theme = self._lettering.theme
        flow, pen = self.flow, QPen(QColor(theme.wire), 1.6)
        if flow == inf:
            pen = QPen(QColor(theme.non_finite), _WIDEST)
        elif flow is not None:
            pen.setWidthF(_THINNEST + flow * (_WIDEST - _THINNEST) if flow else 1.4)
            pen.setStyle(Qt.PenStyle.SolidLine if flow else Qt.PenStyle.DotLine)
        if self._aimed_at or self._selected:
            pen = QPen(QColor(theme.accent), max(pen.widthF(), 4 if self._aimed_at else 2.5))
        self.setPen(pen)
        self.setZValue(ZOrder.GESTURE if self._aimed_at else ZOrder.WIRE)

    def _place_label(self) -> None:
        """Over the longest level stretch; for a curve, by its start on the outside of the bend."""
        (x1, y1), (x2, y2) = max(
            pairwise(self.route), key=lambda ends: abs(ends[0][0] - ends[1][0])
        )
        size = self.label.boundingRect().size()
        room = abs(x2 - x1) - 4 + 4 * self._lettering.growth
        scale = min(1.0, max(_SMALLEST_LABEL, room / max(size.width(), 1)))
        top = y1 + 5 if y1 - y2 > _NEARLY_LEVEL else min(y1, y2) - 4 - scale * size.height()
        self.label.setScale(scale)
        self.label.setPos((x1 + x2 - scale * size.width()) / 2, top)


def path_of(route: Route) -> QPainterPath:
    x, y = route[0]
    return _outline(tuple((px - x, py - y) for px, py in route)).translated(x, y)


@lru_cache(maxsize=256)
def _outline(route: Route) -> QPainterPath:
    """Of a route that starts at the origin. A tidy graph has only a few such shapes."""
    start, end = QPointF(*route[0]), QPointF(*route[-1])
    path = QPainterPath(start)
    if len(route) == 2 and start.y() != end.y():
        pull = QPointF(max(abs(end.x() - start.x()) / 2, _BEND if end.x() < 0 else 0), 0)
        path.cubicTo(start + pull, end - pull, end)
        return path
    for index in range(1, len(route) - 1):
        before, corner, after = route[index - 1 : index + 2]
        path.lineTo(_towards(corner, before, 1 if index == 1 else 0.5))
        path.quadTo(
            QPointF(*corner), _towards(corner, after, 1 if index == len(route) - 2 else 0.5)
        )
    path.lineTo(end)
    return path


def _towards(corner: Point, other: Point, most: float) -> QPointF:
    """Where a corner's rounding ends, at most this share of the way to the next point."""
    share = min(most, _BEND / (dist(corner, other) or 1))
    return QPointF(*corner) * (1 - share) + QPointF(*other) * share
