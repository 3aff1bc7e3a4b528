"""What happens between pressing a mouse button and letting go.

A gesture shows its effect on the scene alone. The editor hears of it once, at the end, which makes
it one undo step and lets Esc abandon it.
"""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QApplication, QGraphicsRectItem

from playground.model import edits
from playground.model.document import Wire
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.selection import Selection
from playground.model.fragments import Fragment
from playground.model.layout.placement import HEIGHT, WIDTH, BoxIndex, Point
from playground.model.layout.routing import WireRouter
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.node import NodeItem, NodeSummary
from playground.ui.canvas.overlays import Callout
from playground.ui.canvas.viewport import Viewport

_SPLICE_RADIUS = 26.0
_DRAG_OPACITY = 0.45

Snap = Callable[[float, float], Point]


class Gesture:
    """Points are in the scene. `clear` always runs, and then `finish` unless it was abandoned."""

    scrolls = True
    """Whether the view follows the pointer beyond its edge."""

    def __init__(self, view: Viewport, start: QPointF) -> None:
        self.view, self.scene, self.editor = view, view.graph, view.editor
        self.start = start
        self.dragging = False

    def on_move(self, point: QPointF) -> None:
        travelled = (point - self.start).manhattanLength() * self.view.zoom_factor
        self.dragging |= travelled >= QApplication.startDragDistance() / 2
        if self.dragging:
            self.drag(point)

    def drag(self, point: QPointF) -> None:
        """The pointer has moved further than a click's tremble."""

    def clear(self) -> None:
        """Take away what was shown along the way."""

    def finish(self, point: QPointF) -> None:
        """Make the edit."""

    def cancel(self) -> None:
        self.clear()


class ClickGesture(Gesture):
    """Does something if the button is let go about where it was pressed."""

    scrolls = False

    def __init__(self, view: Viewport, start: QPointF, action: Callable[[], object]) -> None:
        super().__init__(view, start)
        self._action = action

    def finish(self, point: QPointF) -> None:
        if not self.dragging:
            self._action()


class PanGesture(ClickGesture):
    def drag(self, point: QPointF) -> None:
        self.view.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
        self.view.pan(self.view.mapFromScene(point) - self.view.mapFromScene(self.start))

    def clear(self) -> None:
        self.view.viewport().unsetCursor()


class RubberBandGesture(Gesture):
    def __init__(self, view: Viewport, start: QPointF, kept: Selection) -> None:
        super().__init__(view, start)
        self._kept = kept
        wash = QColor(view.theme.accent)
        wash.setAlphaF(0.12)
        self._band = QGraphicsRectItem(QRectF(start, start))
        self._band.setPen(QPen(QColor(view.theme.accent), 0))
        self._band.setBrush(wash)
        self._band.setZValue(ZOrder.GESTURE)
        self.scene.addItem(self._band)
        self.editor.select(kept)

    def drag(self, point: QPointF) -> None:
        region = QRectF(self.start, point).normalized().adjusted(0, 0, 1, 1)
        self._band.setRect(region)
        self.editor.select(self._kept | self.scene.selection_in(region))

    def clear(self) -> None:
        self.scene.removeItem(self._band)


class MoveGesture(Gesture):
    """Carries the selection. A lone node without wires can be dropped on a wire."""

    def __init__(
        self, view: Viewport, start: QPointF, held: CardItem, snap: Snap, callout: Callout
    ) -> None:
        super().__init__(view, start)
        self._grabbed, self._snap, self._callout = held, snap, callout
        ids, graph = self.editor.selection.ids, self.editor.graph
        self._corners = {id: self.scene.card(id).box[:2] for id in ids}
        self._wires = [w for w in graph.wires if w.source.node in ids or w.target.node in ids]
        self._obstacles = self.scene.obstacles(without=ids)
        layer = held.summary.layer if isinstance(held, NodeItem) else None
        self._can_splice = (
            len(ids) == 1 and not self._wires and layer and layer.inputs and layer.outputs
        )
        self._target_wire: Wire | None = None
        self.on_click: Callable[[], object] | None = None

    def drag(self, point: QPointF) -> None:
        (x, y), shift = self._corners[self._grabbed.id], point - self.start
        to_x, to_y = self._snap(x + shift.x(), y + shift.y())
        for id, (left, top) in self._corners.items():
            self.scene.card(id).move_to((left + to_x - x, top + to_y - y))
        moving = BoxIndex(self.scene.nodes[id].box for id in self.editor.selection.nodes)
        self.scene.route(self._wires, WireRouter(self._obstacles, moving))
        if self._can_splice:
            places = point, self._grabbed.scene_rect().center()
            found = (self.scene.wire_at(place, _SPLICE_RADIUS) for place in places)
            self._target_wire = next(filter(None, found), None)
            _preview_splice(self.view, self._grabbed, self._target_wire, self._callout)

    def clear(self) -> None:
        _preview_splice(self.view, self._grabbed, None, self._callout)

    def finish(self, point: QPointF) -> None:
        if not self.dragging:
            self.editor.select(Selection.from_ids(self.editor.graph, [self._grabbed.id]))
            if self.on_click:
                self.on_click()
            return
        before = self.editor.document
        if self._target_wire:
            self.editor.splice(self._grabbed.id, self._target_wire, self._grabbed.box[:2])
        else:
            self.editor.move({id: self.scene.card(id).box[:2] for id in self._corners})
        if self.editor.document is before:
            self.scene.reconcile()

    def cancel(self) -> None:
        self.clear()
        self.scene.reconcile()


class DropGesture(Gesture):
    """A layer on its way from the palette: onto a wire, onto a card, or onto empty canvas."""

    def __init__(self, view: Viewport, fragment: Fragment, snap: Snap, callout: Callout) -> None:
        super().__init__(view, QPointF())
        self._fragment, self._snap, self._callout = fragment, snap, callout
        (node,) = fragment.graph.nodes
        self._layer = node.layer
        name = edits.unique_name(node.name, self.editor.graph.names)
        self._preview = NodeItem(
            0, NodeSummary(name, node.layer, node.layer.caption()), self.scene.fonts
        )
        self._preview.setZValue(ZOrder.GHOST)
        self.scene.addItem(self._preview)

    def on_move(self, point: QPointF) -> None:
        self._preview.move_to(self._corner(point))
        card, wire = self._targets(point)
        _preview_splice(self.view, self._preview, wire, self._callout)
        if card:
            self._preview.setOpacity(_DRAG_OPACITY)
            if self._layer.inputs and self._layer.outputs:
                side = "after" if card.summary.layer.outputs else "before"
                self._callout.show_text(
                    f"Insert {side} {card.summary.name}", self._preview.scene_rect()
                )

    def clear(self) -> None:
        _preview_splice(self.view, self._preview, None, self._callout)
        self.scene.removeItem(self._preview)

    def finish(self, point: QPointF) -> None:
        card, wire = self._targets(point)
        if card:
            self.editor.select(Selection(frozenset({card.id})))
            self.editor.append(self._fragment)
        else:
            spot = InsertionPoint.on(wire) if wire else InsertionPoint()
            self.editor.insert(self._fragment, spot, self._corner(point))

    def _corner(self, point: QPointF) -> Point:
        return self._snap(point.x() - WIDTH / 2, point.y() - HEIGHT / 2)

    def _targets(self, point: QPointF) -> tuple[NodeItem | None, Wire | None]:
        card = self.scene.card_at(point)
        if isinstance(card, NodeItem) and card.scene_rect().contains(point):
            return card, None
        passes = self._layer.inputs and self._layer.outputs
        return None, self.scene.wire_at(point, _SPLICE_RADIUS) if passes else None


def _preview_splice(view: Viewport, card: CardItem, wire: Wire | None, callout: Callout) -> None:
    view.graph.set_drop_target(wire)
    card.setOpacity(_DRAG_OPACITY if wire else 1)
    if wire is None:
        callout.hide()
    else:
        source, target = (view.graph.nodes[end.node].summary for end in (wire.source, wire.target))
        callout.show_text(f"Insert between {source.name} and {target.name}", card.scene_rect())
