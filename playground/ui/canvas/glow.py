"""The light around cards, and the head of a pulse on a wire."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF
from PySide6.QtWidgets import QGraphicsRectItem

from playground.ui.canvas.card import ZOrder
from playground.ui.theme.colours import with_alpha

_HALOS = (12.0, 0.25), (6.0, 1.0)
"""How far each ring of light reaches beyond its card, and its opacity."""
_REACH = 16.0
_TRAIL_WIDTH, _TRAIL_STEP = 7.0, 4.0
_ARROW = QPolygonF([QPointF(13, 0), QPointF(-9, 12), QPointF(-9, -12)])


class LitCard(NamedTuple):
    """A card's place in the scene, and the strength of its light from 0 to 1."""

    rect: QRectF
    brightness: float


class Spark(NamedTuple):
    """A pulse on a wire: the wire's path from where it set out, and the fraction covered."""

    path: QPainterPath
    progress: float


class GlowItem(QGraphicsRectItem):
    """Paints light behind the cards, so that their cached pictures need not be drawn again."""

    def __init__(self) -> None:
        super().__init__()
        self.colour = ""
        self.cards: Sequence[LitCard] = ()
        self.sparks: Sequence[Spark] = ()
        self.setPen(Qt.PenStyle.NoPen)
        self.setZValue(ZOrder.GLOW)

    def show_light(self, colour: str, cards: Sequence[LitCard], sparks: Sequence[Spark]) -> None:
        if not (cards or sparks or self.cards or self.sparks):
            return
        self.colour, self.cards, self.sparks = colour, cards, sparks
        bounds = QRectF()
        for rect in (*(x.rect for x in cards), *(x.path.boundingRect() for x in sparks)):
            bounds |= rect.adjusted(-_REACH, -_REACH, _REACH, _REACH)
        self.setRect(bounds)
        self.update()

    def paint(self, painter: QPainter, *args: object, **kwargs: object) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        for rect, brightness in self.cards:
            for reach, opacity in _HALOS:
                painter.setBrush(with_alpha(self.colour, opacity * brightness))
                halo = rect.adjusted(-reach, -reach, reach, reach)
                painter.drawRoundedRect(halo, 9 + reach, 9 + reach)
        for spark in self.sparks:
            self._paint_spark(painter, spark)

    def _paint_spark(self, painter: QPainter, spark: Spark) -> None:
        path, colour = spark.path, QColor(self.colour)
        covered = spark.progress * path.length()
        count = max(1, int(covered / _TRAIL_STEP))
        percents = [path.percentAtLength(covered * i / count) for i in range(count + 1)]
        painter.setPen(QPen(colour, _TRAIL_WIDTH, c=Qt.PenCapStyle.RoundCap))
        painter.drawPolyline(QPolygonF([path.pointAtPercent(x) for x in percents]))
        painter.save()
        painter.translate(path.pointAtPercent(percents[-1]))
        painter.rotate(-path.angleAtPercent(percents[-1]))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawPolygon(_ARROW)
        painter.restore()
