"""A wire while it is being dragged out of a port."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QGraphicsPathItem

from playground.model import edits
from playground.model.document import Graph, Port, Wire
from playground.ui.canvas.node import FLOATING, NodeItem
from playground.ui.canvas.routing import curve
from playground.ui.theme import Theme


class DraftWire(QGraphicsPathItem):
    """It may start at either kind of port. `wire` is what letting go would ask for."""

    def __init__(self, origin: NodeItem, port: Port, graph: Graph, theme: Theme) -> None:
        super().__init__()
        self.wire: Wire | None = None
        self._origin, self._port, self._graph, self._theme = origin, port, graph, theme
        self._forwards = origin.is_output(port)
        self.setZValue(FLOATING)

    def reach(self, point: QPointF, under: NodeItem | None) -> None:
        """Follow the pointer, and jump to a port of the card that it is over."""
        port = self._aim(point, under) if under else None
        self.wire, colour = None, self._theme.muted
        if under and port:
            point = under.port_position(port)
            self.wire = Wire(self._port, port) if self._forwards else Wire(port, self._port)
            refused = edits.refusal(self._graph, self.wire.source, self.wire.target)
            colour = self._theme.error if refused else self._theme.accent
        anchor = self._origin.port_position(self._port)
        self.setPath(curve(anchor, point) if self._forwards else curve(point, anchor))
        line = Qt.PenStyle.SolidLine if self.wire else Qt.PenStyle.DashLine
        self.setPen(QPen(QColor(colour), 2, line))

    def _aim(self, point: QPointF, item: NodeItem) -> Port | None:
        exact = item.port_at(point)
        if exact or item is self._origin:
            return None if exact == self._port else exact
        # A card with no port of the right kind offers a wrong one, so that the refusal says why.
        fitting = [port for port in item.ports if item.is_output(port) != self._forwards]
        return min(fitting or item.ports, key=lambda port: item.distance(port, point))
