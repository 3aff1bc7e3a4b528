"""Mouse gestures on the canvas, from button press to release.

A gesture previews its effect in the scene only. It edits the document once, on release, so it is
one undo step and Esc can cancel it.
"""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QApplication, QGraphicsRectItem

from playground.model import edits
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.replacement import can_replace
from playground.model.editing.selection import Selection
from playground.model.fragments import Fragment
from playground.model.layout.grid import Point
from playground.model.layout.placement import BoxIndex
from playground.model.layout.ports import HEIGHT, WIDTH
from playground.model.layout.routing import WireRouter
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.dropping import DRAG_OPACITY, insertion_under, preview_insertion
from playground.ui.canvas.node import NodeItem, NodeSummary
from playground.ui.canvas.overlays import Callout
from playground.ui.canvas.viewport import Viewport
from playground.ui.theme.colours import with_alpha

Snap = Callable[[float, float], Point]


class Gesture:
    """The base class of mouse gestures. All points are in scene coordinates.

    At the end `clear` always runs, followed by `finish` unless the gesture was cancelled.
    """

    scrolls = True
    """Whether the view scrolls when the pointer is dragged past its edge."""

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
        """Handle a pointer move, once the pointer has passed the drag threshold."""

    def release(self, point: QPointF) -> None:
        """Handle the button's release, while the preview is still in the scene."""

    def clear(self) -> None:
        """Remove the gesture's preview from the scene."""

    def finish(self, point: QPointF) -> None:
        """Apply the gesture's edit to the document."""

    def cancel(self) -> None:
        self.clear()


class ClickGesture(Gesture):
    """Runs an action if the button is released without dragging."""

    scrolls = False

    def __init__(self, view: Viewport, start: QPointF, action: Callable[[], object]) -> None:
        super().__init__(view, start)
        self._action = action

    def finish(self, point: QPointF) -> None:
        if not self.dragging:
            self._action()


class PanGesture(ClickGesture):
    """Scrolls the view while dragging. Without a drag, it acts as a click."""

    def drag(self, point: QPointF) -> None:
        self.view.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
        self.view.pan(self.view.mapFromScene(point) - self.view.mapFromScene(self.start))

    def clear(self) -> None:
        self.view.viewport().unsetCursor()


class RubberBandGesture(Gesture):
    """Selects the items inside a dragged rectangle, in addition to `base_selection`."""

    def __init__(self, view: Viewport, start: QPointF, base_selection: Selection) -> None:
        super().__init__(view, start)
        self._base_selection = base_selection
        self._band = QGraphicsRectItem(QRectF(start, start))
        self._band.setPen(QPen(QColor(view.theme.accent), 0))
        self._band.setBrush(with_alpha(view.theme.accent, 0.12))
        self._band.setZValue(ZOrder.GESTURE)
        self.scene.addItem(self._band)
        self.editor.select(base_selection)

    def drag(self, point: QPointF) -> None:
        region = QRectF(self.start, point).normalized().adjusted(0, 0, 1, 1)
        self._band.setRect(region)
        self.editor.select(self._base_selection | self.scene.selection_in(region))

    def clear(self) -> None:
        self.scene.removeItem(self._band)


class MoveGesture(Gesture):
    """Moves the selected cards. A single unwired node can be dropped onto a wire or a port."""

    def __init__(
        self, view: Viewport, start: QPointF, grabbed: CardItem, snap: Snap, callout: Callout
    ) -> None:
        super().__init__(view, start)
        self._grabbed, self._snap, self._callout = grabbed, snap, callout
        ids, graph = self.editor.selection.ids, self.editor.graph
        self._corners = {id: self.scene.card(id).box[:2] for id in ids}
        self._wires = [w for w in graph.wires if w.source.node in ids or w.target.node in ids]
        self._obstacles = self.scene.obstacles(without=ids)
        is_lone = len(ids) == 1 and not self._wires
        self._lone_card = grabbed if is_lone and isinstance(grabbed, NodeItem) else None
        self._where: InsertionPoint | None = None
        self.on_click: Callable[[], object] | None = None

    def drag(self, point: QPointF) -> None:
        (x, y), shift = self._corners[self._grabbed.id], point - self.start
        to_x, to_y = self._snap(x + shift.x(), y + shift.y())
        for id, (left, top) in self._corners.items():
            self.scene.card(id).move_to((left + to_x - x, top + to_y - y))
        self.scene.numbers.clear()
        moving = BoxIndex(self.scene.nodes[id].box for id in self.editor.selection.nodes)
        self.scene.route(self._wires, WireRouter(self._obstacles, moving))
        if self._lone_card:
            self._where = insertion_under(self.scene, self._lone_card, point)
            preview_insertion(self.scene, self._lone_card, self._where, self._callout)

    def clear(self) -> None:
        if self._lone_card:
            preview_insertion(self.scene, self._lone_card, None, self._callout)

    def finish(self, point: QPointF) -> None:
        if not self.dragging:
            self.editor.select(Selection.from_ids(self.editor.graph, [self._grabbed.id]))
            if self.on_click:
                self.on_click()
            return
        before = self.editor.document
        if self._where:
            self.editor.wire_in(self._grabbed.id, self._where, self._grabbed.box[:2])
        else:
            self.editor.move({id: self.scene.card(id).box[:2] for id in self._corners})
        if self.editor.document is before:
            self.scene.reconcile()

    def cancel(self) -> None:
        self.clear()
        self.scene.reconcile()


class DropGesture(Gesture):
    """Drags a new layer from the palette onto a wire, a port, a card or the empty canvas."""

    def __init__(self, view: Viewport, fragment: Fragment, snap: Snap, callout: Callout) -> None:
        super().__init__(view, QPointF())
        self._fragment, self._snap, self._callout = fragment, snap, callout
        (node,) = fragment.graph.nodes
        name = edits.unique_name(node.name, self.editor.graph.names)
        hidden = frozenset(node.layer.rare_ports)
        summary = NodeSummary(name, node.layer, node.layer.caption(), hidden_ports=hidden)
        self._preview = NodeItem(0, summary, self.scene.fonts)
        self._preview.setZValue(ZOrder.DROP_PREVIEW)
        self.scene.addItem(self._preview)

    def on_move(self, point: QPointF) -> None:
        self._preview.move_to(self._corner(point))
        card, where = self._targets(point)
        preview_insertion(self.scene, self._preview, where, self._callout)
        if card:
            self._preview.setOpacity(DRAG_OPACITY)
            layer, name = self._preview.summary.layer, card.summary.name
            if can_replace(card.summary.layer, layer):
                self._callout.show_text(f"Replace {name}", self._preview.scene_rect())
            elif layer.inputs and layer.outputs:
                position = "after" if card.summary.layer.outputs else "before"
                self._callout.show_text(f"Insert {position} {name}", self._preview.scene_rect())

    def clear(self) -> None:
        preview_insertion(self.scene, self._preview, None, self._callout)
        self.scene.removeItem(self._preview)

    def finish(self, point: QPointF) -> None:
        card, where = self._targets(point)
        if card and can_replace(card.summary.layer, self._preview.summary.layer):
            self.editor.replace_layer(card.id, self._fragment)
        elif card:
            self.editor.select(Selection(frozenset({card.id})))
            self.editor.append(self._fragment)
        elif where and not (where.source and where.targets):
            self.editor.insert(self._fragment, where)  # Beside the port, not on top of it.
        else:
            self.editor.insert(self._fragment, where or InsertionPoint(), self._corner(point))

    def _corner(self, point: QPointF) -> Point:
        return self._snap(point.x() - WIDTH / 2, point.y() - HEIGHT / 2)

    def _targets(self, point: QPointF) -> tuple[NodeItem | None, InsertionPoint | None]:
        """The card whose body is under the pointer, or else where the layer would be wired in."""
        card = self.scene.card_at(point)
        if isinstance(card, NodeItem) and not card.port_at(point):
            return card, None
        return None, insertion_under(self.scene, self._preview, point)
