"""A wire on the canvas, labelled with the shape that it carries."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPainterPathStroker, QPen
from PySide6.QtWidgets import (
    QGraphicsItem,
    QGraphicsPathItem,
    QGraphicsSimpleTextItem,
    QStyleOptionGraphicsItem,
    QWidget,
)

from playground.ui.canvas.routing import Route
from playground.ui.theme import Theme

_GRIP = 12.0
_SMALLEST_LABEL = 0.7


class WireItem(QGraphicsPathItem):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._outline = QPainterPath()
        self.label = QGraphicsSimpleTextItem(self)
        self.label.setFont(theme.scalable_font(theme.small))
        self.label.setBrush(QColor(theme.muted))
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        # Never drawn with: it makes the bounding rectangle cover the whole width that is clickable.
        self.setPen(QPen(Qt.GlobalColor.transparent, _GRIP))
        self.setZValue(-1)

    def follow(self, route: Route) -> None:
        stroker = QPainterPathStroker()
        stroker.setWidth(_GRIP)
        self.prepareGeometryChange()
        self._outline = stroker.createStroke(route.path)
        self.setPath(route.path)
        text = self.label.boundingRect()
        scale = min(1.0, max(_SMALLEST_LABEL, (route.room - 4) / max(text.width(), 1)))
        self.label.setScale(scale)
        left, top = route.middle.x() - scale * text.width() / 2, route.middle.y() - 5
        self.label.setPos(left, top - scale * text.height())

    def shape(self) -> QPainterPath:
        # The default would add the area that the wire encloses.
        return self._outline

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        colour, width = (self._theme.accent, 2.5) if self.isSelected() else (self._theme.wire, 1.6)
        painter.strokePath(self.path(), QPen(QColor(colour), width))
