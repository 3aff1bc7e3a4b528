"""Dragging a wire out of a port."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QGraphicsPathItem

from playground.model.building import Spot
from playground.model.document import Port
from playground.model.fitting import Fit, Fitting
from playground.model.layout import HEIGHT, WIDTH, Point
from playground.model.routing import Route, Router
from playground.ui.canvas.card import ZOrder
from playground.ui.canvas.gestures import Gesture
from playground.ui.canvas.node import PORT_REACH, NodeItem
from playground.ui.canvas.overlays import Callout
from playground.ui.canvas.scene import GraphScene
from playground.ui.canvas.viewport import Viewport
from playground.ui.canvas.wire import path_of


class DraftWire(QGraphicsPathItem):
    """A wire that is not in the document yet."""

    def __init__(self, scene: GraphScene) -> None:
        super().__init__()
        self._scene, self._cards = scene, scene.obstacles()
        self.setZValue(ZOrder.GESTURE)
        scene.addItem(self)

    def join(self, source: Port, target: Port, fit: Fit) -> None:
        theme, nodes = self._scene.theme, self._scene.nodes
        colours = {Fit.FITS: theme.good, Fit.MISFITS: theme.warning, Fit.REFUSED: theme.error}
        ends = nodes[source.node].end(source), nodes[target.node].end(target)
        self.setPath(path_of(Router(self._cards).route(*ends)))
        self.setPen(QPen(QColor(colours[fit]), 2.5))

    def dangle(self, route: Route) -> None:
        self.setPath(path_of(route))
        self.setPen(QPen(QColor(self._scene.theme.muted), 2, Qt.PenStyle.DashLine))


class Wiring(Gesture):
    """It may start at either kind of port. Let go over nothing, it asks for a layer to end at."""

    def __init__(
        self,
        view: Viewport,
        port: Port,
        callout: Callout,
        ask_for_layer: Callable[[Spot, Point], None],
    ) -> None:
        super().__init__(view, view.graph.nodes[port.node].port_position(port))
        self._port, self._callout, self._ask_for_layer = port, callout, ask_for_layer
        self._fitting = Fitting(self.editor.plan, self.editor.path, port)
        self._draft = DraftWire(self.scene)
        self.scene.show_fits(self._fitting.survey())

    def drag(self, point: QPointF) -> None:
        """Follow the pointer, and jump to a port of the card that it is over."""
        if (port := self._aim(point)) is None:
            ends = (self.start.x(), self.start.y()), (point.x(), point.y())
            self._draft.dangle(ends if self._fitting.forwards else ends[::-1])
            self._callout.hide()
            return
        wire, (fit, reason) = self._fitting.wire(port), self._fitting.explain(port)
        self._draft.join(wire.source, wire.target, fit)
        if reason:
            place = QRectF(self.scene.nodes[port.node].scene_card())
            self._callout.say(
                reason if fit is Fit.REFUSED else f"Does not fit yet: {reason}", place
            )
        else:
            self._callout.hide()

    def clear(self) -> None:
        self.scene.removeItem(self._draft)
        self.scene.show_fits({})
        self._callout.hide()

    def finish(self, point: QPointF) -> None:
        if not self.dragging or (point - self.start).manhattanLength() < 2 * PORT_REACH:
            return
        if port := self._aim(point):
            wire = self._fitting.wire(port)
            self.editor.wire(wire.source, wire.target)
        elif self.scene.card_at(point) is None and self.view.visible().contains(point):
            if self._fitting.forwards:
                self._ask_for_layer(Spot(self._port), (point.x(), point.y() - HEIGHT / 2))
            else:
                corner = point.x() - WIDTH, point.y() - HEIGHT / 2
                self._ask_for_layer(Spot.before(self.editor.graph, self._port), corner)

    def _aim(self, point: QPointF) -> Port | None:
        item = self.scene.card_at(point)
        if not isinstance(item, NodeItem):
            return None
        exact = item.port_at(point)
        if exact or item.id == self._port.node:
            return None if exact == self._port else exact
        # A card with no port of the right kind offers a wrong one, so that the refusal says why.
        right = [port for port in item.ports if item.is_output(port) != self._fitting.forwards]
        free = [port for port in right if port not in self.editor.graph.sources]
        return min(free or right or item.ports, key=lambda port: item.distance(port, point))
