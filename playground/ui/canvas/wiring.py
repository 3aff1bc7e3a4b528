"""The gesture that drags a new wire out of a port."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QGraphicsPathItem

from playground.model.document import Port
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.wire_checks import WireChecker, WireVerdict
from playground.model.layout.grid import Point
from playground.model.layout.ports import HEIGHT, WIDTH
from playground.model.layout.routing import Route, WireRouter
from playground.ui.canvas.card import ZOrder
from playground.ui.canvas.gestures import Gesture
from playground.ui.canvas.node import NodeItem
from playground.ui.canvas.overlays import Callout
from playground.ui.canvas.ports import PORT_HIT_RADIUS
from playground.ui.canvas.scene import GraphScene
from playground.ui.canvas.viewport import Viewport
from playground.ui.canvas.wire import route_path

AskForLayer = Callable[[InsertionPoint, Point], None]


class DraftWire(QGraphicsPathItem):
    """The preview of a wire that is not in the document yet."""

    def __init__(self, scene: GraphScene) -> None:
        super().__init__()
        self._scene, self._cards = scene, scene.obstacles()
        self.setZValue(ZOrder.GESTURE)
        scene.addItem(self)

    def connect_ports(self, source: Port, target: Port, verdict: WireVerdict) -> None:
        theme, nodes = self._scene.theme, self._scene.nodes
        colours = {WireVerdict.FITS: theme.good, WireVerdict.SHAPE_ERROR: theme.warning}
        ends = nodes[source.node].wire_end(source), nodes[target.node].wire_end(target)
        self.setPath(route_path(WireRouter(self._cards).route(*ends)))
        self.setPen(QPen(QColor(colours.get(verdict, theme.error)), 2.5))

    def follow_pointer(self, route: Route) -> None:
        self.setPath(route_path(route))
        self.setPen(QPen(QColor(self._scene.theme.muted), 2, Qt.PenStyle.DashLine))


class WiringGesture(Gesture):
    """Drags a wire from an input or output port. Released on empty canvas, it asks for a layer."""

    def __init__(
        self, view: Viewport, port: Port, callout: Callout, ask_for_layer: AskForLayer
    ) -> None:
        super().__init__(view, view.graph.nodes[port.node].port_position(port))
        self._port, self._callout, self._ask_for_layer = port, callout, ask_for_layer
        self._checker = WireChecker(self.editor.plan, self.editor.path, port)
        self._draft = DraftWire(self.scene)
        self._target: Port | None = None
        """The port that the wire was dropped on. A rare one is hidden again before `finish`."""
        self.scene.show_compatibility(self._checker.check_all())

    def drag(self, point: QPointF) -> None:
        """Follow the pointer, snapping to a port of the card under it."""
        if (port := self._target_port(point)) is None:
            ends = (self.start.x(), self.start.y()), (point.x(), point.y())
            self._draft.follow_pointer(ends if self._checker.is_from_output else ends[::-1])
            self._callout.hide()
            return
        wire, (verdict, reason) = self._checker.wire(port), self._checker.explain(port)
        self._draft.connect_ports(wire.source, wire.target, verdict)
        if reason:
            text = reason if verdict is WireVerdict.REFUSED else f"Does not fit yet: {reason}"
            self._callout.show_text(text, self.scene.nodes[port.node].scene_rect())
        else:
            self._callout.hide()

    def release(self, point: QPointF) -> None:
        self._target = self._target_port(point)

    def clear(self) -> None:
        self.scene.removeItem(self._draft)
        self.scene.show_compatibility({})
        self._callout.hide()

    def finish(self, point: QPointF) -> None:
        if not self.dragging or (point - self.start).manhattanLength() < 2 * PORT_HIT_RADIUS:
            return
        if self._target:
            wire = self._checker.wire(self._target)
            self.editor.wire(wire.source, wire.target)
        elif self.scene.card_at(point) is None and self.view.visible_rect().contains(point):
            if self._checker.is_from_output:
                self._ask_for_layer(InsertionPoint(self._port), (point.x(), point.y() - HEIGHT / 2))
            else:
                corner = point.x() - WIDTH, point.y() - HEIGHT / 2
                self._ask_for_layer(InsertionPoint.before(self.editor.graph, self._port), corner)

    def _target_port(self, point: QPointF) -> Port | None:
        item = self.scene.card_at(point)
        if not isinstance(item, NodeItem):
            return None
        exact = item.port_at(point)
        if exact or item.id == self._port.node:
            return None if exact == self._port else exact
        # A card with no port of the right kind offers a wrong one, so that the refusal says why.
        ports = self._checker.likely_ports(item.id) or item.shown_ports()
        return min(ports, key=lambda port: item.distance(port, point), default=None)
