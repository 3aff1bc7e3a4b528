"""Keeps one item for each node and wire of the document, and turns gestures into edits."""

from collections import defaultdict
from collections.abc import Iterable

from PySide6.QtCore import QObject, QPointF, Qt
from PySide6.QtWidgets import QGraphicsScene, QGraphicsSceneMouseEvent

from playground.model.document import Wire
from playground.model.layers import Input, format_shape
from playground.model.plan import Problem
from playground.training.views import Snapshot
from playground.ui.canvas.node import NodeItem
from playground.ui.canvas.routing import detour, route
from playground.ui.canvas.thumbnail import contents, gradient_shares
from playground.ui.canvas.wire import WireItem
from playground.ui.canvas.wiring import DraftWire
from playground.ui.editor import Editor, Selection
from playground.ui.theme import Theme


class GraphScene(QGraphicsScene):
    """The two tables also keep the items alive: Python owns them, not the scene."""

    def __init__(self, editor: Editor, theme: Theme, parent: QObject) -> None:
        super().__init__(parent)
        self.nodes: dict[int, NodeItem] = {}
        self.wires: dict[Wire, WireItem] = {}
        self._editor, self._theme = editor, theme
        self._draft: DraftWire | None = None
        self._following = False
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.selectionChanged.connect(self._report_selection)
        editor.changed.connect(self._reconcile)
        editor.selection_changed.connect(self._show_selection)

    def show_snapshot(self, snapshot: Snapshot) -> None:
        shown = contents(self._editor.plan, snapshot, self._theme)
        gradients = gradient_shares(snapshot)
        for id, item in self.nodes.items():
            item.thumbnail.display(shown.get(id), gradients.get(id))

    def mousePressEvent(self, event: QGraphicsSceneMouseEvent) -> None:
        if not self._begin_wire(event):
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QGraphicsSceneMouseEvent) -> None:
        if not self._begin_wire(event):
            super().mouseDoubleClickEvent(event)

    def mouseMoveEvent(self, event: QGraphicsSceneMouseEvent) -> None:
        if self._draft:
            self._draft.reach(event.scenePos(), self._node_at(event.scenePos()))
            return
        super().mouseMoveEvent(event)
        if self.mouseGrabberItem():
            moving = self._editor.selection.nodes
            self._route(w for w in self.wires if {w.source.node, w.target.node} & moving)

    def mouseReleaseEvent(self, event: QGraphicsSceneMouseEvent) -> None:
        if self._draft:
            wire = self._draft.wire
            self._drop_draft()
            if wire:
                self._editor.wire(wire.source, wire.target)
            return
        super().mouseReleaseEvent(event)
        # The document hears of a drag only now, which makes it one undo step.
        moved = {
            id: (float(round(item.x())), float(round(item.y())))
            for id, item in self.nodes.items()
            if item.pos() != QPointF(item.node.x, item.node.y)
        }
        if moved:
            self._editor.move(moved)

    def _node_at(self, point: QPointF) -> NodeItem | None:
        return next((item for item in self.items(point) if isinstance(item, NodeItem)), None)

    def _begin_wire(self, event: QGraphicsSceneMouseEvent) -> bool:
        self._drop_draft()
        item = self._node_at(event.scenePos())
        port = item.port_at(event.scenePos()) if item else None
        if item is None or port is None or event.button() != Qt.MouseButton.LeftButton:
            return False
        self._draft = DraftWire(item, port, self._editor.graph, self._theme)
        self.addItem(self._draft)
        event.accept()
        return True

    def _drop_draft(self) -> None:
        if self._draft:
            self.removeItem(self._draft)
            self._draft = None

    def _reconcile(self) -> None:
        self._drop_draft()
        self._following = True
        self._reconcile_nodes()
        self._reconcile_wires()
        self._show_selection()

    def _reconcile_nodes(self) -> None:
        graph, plan = self._editor.graph, self._editor.plan
        for id in self.nodes.keys() - graph.by_id.keys():
            self.removeItem(self.nodes.pop(id))
        problems: dict[int, list[Problem]] = defaultdict(list)
        for problem in plan.problems:
            if problem.path:
                problems[problem.path[0]].append(problem)
        for node in graph.nodes:
            if node.id not in self.nodes:
                self.nodes[node.id] = NodeItem(node, self._theme)
                self.addItem(self.nodes[node.id])
            caption = plan.data.title if isinstance(node.layer, Input) else node.layer.caption()
            self.nodes[node.id].describe(node, caption, problems[node.id])

    def _reconcile_wires(self) -> None:
        wires = self._editor.graph.wires
        for wire in self.wires.keys() - wires:
            self.removeItem(self.wires.pop(wire))
        for wire in wires:
            if wire not in self.wires:
                self.wires[wire] = WireItem(self._theme)
                self.addItem(self.wires[wire])
            step = self._editor.plan.steps.get((wire.source.node,))
            self.wires[wire].label.setText(format_shape(step.output.shape) if step else "?")
        self._route(wires)

    def _route(self, wires: Iterable[Wire]) -> None:
        for wire in wires:
            source, target = self.nodes[wire.source.node], self.nodes[wire.target.node]
            start, end = source.port_position(wire.source), target.port_position(wire.target)
            direct = route(start, end, source.scene_card(), target.scene_card())
            crossed = (item for item in self.items(direct.path) if isinstance(item, NodeItem))
            cards = (item.scene_card() for item in crossed)
            obstacles = [c for c in cards if start.x() < c.left() and c.right() < end.x()]
            self.wires[wire].follow(detour(start, end, obstacles) if obstacles else direct)

    def _show_selection(self) -> None:
        selection = self._editor.selection
        self._following = True
        for id, node in self.nodes.items():
            node.show_selected(id in selection.nodes)
        for wire, item in self.wires.items():
            item.setSelected(wire in selection.wires)
        self._following = False

    def _report_selection(self) -> None:
        # While the scene is catching up with the editor, its selection is only half way there.
        if not self._following:
            nodes = frozenset(id for id, item in self.nodes.items() if item.isSelected())
            wires = frozenset(wire for wire, item in self.wires.items() if item.isSelected())
            self._editor.select(Selection(nodes, wires))
