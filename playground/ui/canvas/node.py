"""A node's card: its name, caption and ports, and either its problem or room for a thumbnail."""

from collections.abc import Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QStaticText, QTextOption
from PySide6.QtWidgets import (
    QGraphicsItem,
    QGraphicsRectItem,
    QGraphicsSceneHoverEvent,
    QStyleOptionGraphicsItem,
    QWidget,
)

from playground.model.document import Node, Port
from playground.model.plan import Problem
from playground.ui.canvas.thumbnail import Thumbnail
from playground.ui.text import help_of, tooltip
from playground.ui.theme import Theme

WIDTH, HEIGHT = 144.0, 126.0
PITCH_X, PITCH_Y = 196.0, 178.0
"""From one card to the next in a tidy grid."""

FLOATING = 3
"""The depth of whatever follows the pointer, above every card."""

_PADDING = 10.0
_INNER = WIDTH - 2 * _PADDING
_BODY_TOP = 43.0
_PORT_RADIUS = 4.5
_PORT_REACH = 13.0


class NodeItem(QGraphicsRectItem):
    """The card is cached as a picture; only its child, the thumbnail, is redrawn in training."""

    def __init__(self, node: Node, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._lit: Port | None = None
        self.thumbnail = Thumbnail(QRectF(_PADDING, _BODY_TOP, _INNER, 75), theme, self)
        self.message = QStaticText()
        self.message.setTextFormat(Qt.TextFormat.PlainText)
        self.message.setTextWidth(_INNER)
        wrapping = QTextOption()
        wrapping.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.message.setTextOption(wrapping)
        flags = QGraphicsItem.GraphicsItemFlag
        self.setFlags(flags.ItemIsMovable | flags.ItemIsSelectable)
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self.setAcceptHoverEvents(True)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.describe(node, node.layer.caption(), ())

    def describe(self, node: Node, caption: str, problems: Sequence[Problem]) -> None:
        self.node, self._caption = node, caption
        blocking = any(problem.blocking for problem in problems)
        self._alarm = self._theme.error if blocking else self._theme.warning if problems else None
        self.message.setText(" ".join(problem.message for problem in problems))
        self.message.prepare(font=self._theme.scalable_font(self._theme.small))
        # The card grows downwards until the whole message fits.
        height = max(HEIGHT, _BODY_TOP + self.message.size().height() + _PADDING)
        self.card = QRectF(0, 0, WIDTH, height)
        self.setRect(self.card.adjusted(-_PORT_REACH, -2, _PORT_REACH, 2))
        self.setPos(node.x, node.y)
        self.setToolTip(tooltip(f"{node.name}\n{help_of(type(node.layer))}"))
        self.thumbnail.setVisible(not problems)
        self.ports = {
            Port(node.id, name): QPointF(x, HEIGHT * (index + 1) / (len(names) + 1))
            for x, names in ((0.0, node.layer.inputs), (WIDTH, node.layer.outputs))
            for index, name in enumerate(names)
        }
        self.update()

    def show_selected(self, selected: bool) -> None:
        self.setSelected(selected)
        # A card that is being dragged, or has grown to hold a message, must not hide under another.
        self.setZValue(2 if selected else 1 if self._alarm else 0)

    def scene_card(self) -> QRectF:
        return self.card.translated(self.pos())

    def port_position(self, port: Port) -> QPointF:
        return self.pos() + self.ports[port]

    def distance(self, port: Port, point: QPointF) -> float:
        return QLineF(self.port_position(port), point).length()

    def port_at(self, point: QPointF) -> Port | None:
        return next((p for p in self.ports if self.distance(p, point) <= _PORT_REACH), None)

    def is_output(self, port: Port) -> bool:
        return port.name in self.node.layer.outputs

    def light(self, port: Port | None) -> None:
        if port != self._lit:
            self._lit = port
            self.update()

    def hoverMoveEvent(self, event: QGraphicsSceneHoverEvent) -> None:
        self.light(self.port_at(event.scenePos()))
        self.setCursor(Qt.CursorShape.CrossCursor if self._lit else Qt.CursorShape.ArrowCursor)

    def hoverLeaveEvent(self, event: QGraphicsSceneHoverEvent) -> None:
        self.light(None)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        theme = self._theme
        edge = theme.accent if self.isSelected() else self._alarm or theme.border
        painter.setPen(QPen(QColor(edge), 2 if self.isSelected() else 1))
        painter.setBrush(QColor(theme.card))
        painter.drawRoundedRect(self.card, 9, 9)
        self._paint_heading(painter)
        if self._alarm:
            painter.setPen(QColor(self._alarm))
            painter.drawStaticText(QPointF(_PADDING, _BODY_TOP), self.message)
        for port, centre in self.ports.items():
            lit = port == self._lit
            painter.setPen(QPen(QColor(theme.accent if lit else theme.muted), 1.5))
            painter.setBrush(QColor(theme.accent if lit else theme.canvas))
            painter.drawEllipse(centre, _PORT_RADIUS + lit, _PORT_RADIUS + lit)

    def _paint_heading(self, painter: QPainter) -> None:
        theme = self._theme
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.families[self.node.layer.family]))
        painter.drawRoundedRect(QRectF(_PADDING, 11, 9, 9), 3, 3)
        bold, small = theme.scalable_font(theme.body, bold=True), theme.scalable_font(theme.small)
        _write(painter, QRectF(_PADDING + 14, 6, _INNER - 14, 19), self.node.name, bold, theme.text)
        _write(painter, QRectF(_PADDING, 25, _INNER, 15), self._caption, small, theme.muted)


def _write(painter: QPainter, line: QRectF, text: str, font: QFont, colour: str) -> None:
    painter.setFont(font)
    painter.setPen(QColor(colour))
    text = QFontMetricsF(font).elidedText(text, Qt.TextElideMode.ElideRight, line.width())
    painter.drawText(line, Qt.AlignmentFlag.AlignVCenter, text)
