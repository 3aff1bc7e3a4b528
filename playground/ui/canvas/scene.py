"""Keeps one item for each node, note and wire of the open graph, and says what is where."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import isfinite

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene

from playground.debugging.record import Stop
from playground.model.document import Node, Port, Wire
from playground.model.fitting import Fit
from playground.model.layers import Input, Loss, Output, format_shape
from playground.model.layout import BoxIndex
from playground.model.routing import Router
from playground.model.selection import Selection
from playground.probes.depth import Currents, Flow
from playground.probes.sample import Sample, Thumbnails
from playground.probes.snapshot import Snapshot
from playground.training.health import Finding
from playground.ui.canvas.card import Card
from playground.ui.canvas.lettering import Lettering
from playground.ui.canvas.node import Face, NodeItem
from playground.ui.canvas.note import NoteItem
from playground.ui.canvas.thumbnail import Content, contents, gradient_shares, score
from playground.ui.canvas.wire import WireItem
from playground.ui.editor import Editor
from playground.ui.text import PHASE_TITLES
from playground.ui.theme import Theme

_BOUNDS = Qt.ItemSelectionMode.IntersectsItemBoundingRect


class GraphScene(QGraphicsScene):
    """The tables also keep the items alive: Python owns them, not the scene.

    With `cached`, cards are kept as pictures, which suits a screen and spoils a vector file.
    """

    rearranged = Signal()

    def __init__(
        self, editor: Editor, theme: Theme, parent: QObject | None, *, cached: bool
    ) -> None:
        super().__init__(parent)
        self.nodes: dict[int, NodeItem] = {}
        self.notes: dict[int, NoteItem] = {}
        self.wires: dict[Wire, WireItem] = {}
        self.editor, self.theme, self.lettering = editor, theme, Lettering(theme)
        modes = QGraphicsItem.CacheMode
        self._caching = modes.DeviceCoordinateCache if cached else modes.NoCache
        self._shown = Selection()
        self._snapshot: Snapshot | None = None
        self._flow: Currents | None = None
        self._sample: Sample | None = None
        self._contents: dict[int, Content] = {}
        self._aimed_at: WireItem | None = None
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        editor.changed.connect(self.reconcile)
        editor.scope_changed.connect(self._show_another_graph)
        editor.selection_changed.connect(self._show_selection)
        theme.changed.connect(self.restyle)
        self.reconcile()

    # What is where.

    def card(self, id: int) -> Card:
        return self.nodes.get(id) or self.notes[id]

    def card_at(self, point: QPointF) -> Card | None:
        """The topmost whose face or port is at a point."""
        for item in self.items(point, _BOUNDS):
            if self._holds(item) and isinstance(item, Card):
                on_port = isinstance(item, NodeItem) and item.port_at(point)
                if on_port or item.scene_card().contains(point):
                    return item
        return None

    def wire_at(self, point: QPointF, reach: float) -> Wire | None:
        """The nearest within reach."""
        for share in (0.25, 0.5, 1):
            offset = QPointF(reach, reach) * share
            if found := self._wires_in(QRectF(point - offset, point + offset)):
                return found[0]
        return None

    def within(self, region: QRectF) -> Selection:
        """The cards that a region touches. Wires count only where it touches no card."""
        cards = [item for item in self.items(region, _BOUNDS) if isinstance(item, Card)]
        ids = [card.id for card in cards if card.scene_card().intersects(region)]
        if ids:
            return Selection.of(self.editor.graph, ids)
        return Selection(wires=frozenset(self._wires_in(region)))

    def extent(self, ids: Iterable[int]) -> QRectF:
        whole = QRectF()
        for id in ids:
            whole |= self.card(id).scene_card()
        return whole

    def _holds(self, item: QGraphicsItem) -> bool:
        return isinstance(item, NoteItem) or (isinstance(item, NodeItem) and item.id in self.nodes)

    def _wires_in(self, region: QRectF) -> list[Wire]:
        near = (item for item in self.items(region, _BOUNDS) if isinstance(item, WireItem))
        touched = {item for item in near if item.touches(region)}
        return [wire for wire, item in self.wires.items() if item in touched] if touched else []

    # Passing looks.

    def show_scale(self, scale: float) -> None:
        if (lettering := Lettering.at(self.theme, scale)) != self.lettering:
            self.lettering = lettering
            self.reconcile()

    def show_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshot, editor = snapshot, self.editor
        if (sample := snapshot.answer(Thumbnails)) is not self._sample:
            self._sample = sample
            self._contents = contents(editor.plan, editor.path, sample)
        shown, gradients = self._contents, gradient_shares(editor.path, snapshot)
        if sample and editor.plan.program and not editor.path:
            shown[editor.plan.program.loss.node.id] = score(snapshot)
        for id, item in self.nodes.items():
            if id in shown or item.thumbnail.content is not None:
                item.display(shown.get(id), gradients.get(id))
        self._show_tags(snapshot.findings, snapshot.place.stop)
        self._show_flow(snapshot.answer(Flow))

    def _show_tags(self, findings: Sequence[Finding], stop: Stop | None) -> None:
        """A block is marked for the layers inside it."""
        opened = self.editor.path
        inside = (x for x in reversed(findings) if x.path[: len(opened)] == opened)
        titles = {id: x.title for x in inside for id in x.path[len(opened) :][:1]}
        for id, item in self.nodes.items():
            here = stop and stop.path[: len(opened) + 1] == (*opened, id)
            item.show_tags(titles.get(id, ""), PHASE_TITLES[stop.phase] if stop and here else "")

    def _show_flow(self, flow: Currents | None) -> None:
        if flow is self._flow:
            return
        self._flow, opened, nodes = flow, self.editor.path, self.editor.graph.by_id
        largest = max(filter(isfinite, flow.wires.values()), default=0) if flow else 0
        for wire, item in self.wires.items():
            to, norm = nodes[wire.target.node], None
            if flow and isinstance(to.layer, Output):
                norm = flow.outputs.get(opened)
            elif flow:
                norm = flow.wires.get(((*opened, to.id), to.layer.inputs.index(wire.target.name)))
            item.show_flow(norm and norm / (largest or 1))

    def show_fits(self, fits: Mapping[Port, Fit]) -> None:
        for item in self.nodes.values():
            item.show_fits(fits)

    def aim_at(self, wire: Wire | None) -> None:
        item = self.wires[wire] if wire else None
        if item is not self._aimed_at:
            for each, aimed_at in ((self._aimed_at, False), (item, True)):
                if each:
                    each.show_aimed_at(aimed_at)
            self._aimed_at = item

    def obstacles(self, *, without: Collection[int] = ()) -> BoxIndex:
        return BoxIndex(item.box for id, item in self.nodes.items() if id not in without)

    def route(self, wires: Iterable[Wire], router: Router) -> None:
        nodes = self.nodes
        for wire in wires:
            source, target = wire.source, wire.target
            ends = nodes[source.node].end(source), nodes[target.node].end(target)
            self.wires[wire].follow(router.route(*ends))

    # Following the editor.

    def reconcile(self) -> None:
        """Make the items what the document says, touching only those that differ."""
        self._reconcile_nodes()
        self._reconcile_notes()
        self._reconcile_wires()
        self._show_selection()
        self.rearranged.emit()

    def _show_another_graph(self) -> None:
        self.reconcile()
        self._flow, self._sample, self._contents = None, None, {}
        if self._snapshot:
            self.show_snapshot(self._snapshot)

    def restyle(self) -> None:
        self.lettering = replace(self.lettering)  # Items redraw when handed another one.
        self._show_another_graph()

    def _reconcile_nodes(self) -> None:
        graph = self.editor.graph
        for id in self.nodes.keys() - graph.by_id.keys():
            self.removeItem(self.nodes.pop(id))
        for node in graph.nodes:
            face = face_of(self.editor, node)
            if (item := self.nodes.get(node.id)) is None:
                item = self.nodes[node.id] = NodeItem(node.id, face, self.lettering)
                for each in (item, item.thumbnail):
                    each.setCacheMode(self._caching)
                self.addItem(item)
            item.describe(face, self.lettering)
            item.move_to((node.x, node.y))

    def _reconcile_notes(self) -> None:
        notes = self.editor.graph.notes
        for id in self.notes.keys() - {note.id for note in notes}:
            self.removeItem(self.notes.pop(id))
        for note in notes:
            if (item := self.notes.get(note.id)) is None:
                item = self.notes[note.id] = NoteItem(note.id, self.lettering)
                self.addItem(item)
            item.describe(note.text, self.lettering)
            item.move_to((note.x, note.y))

    def _reconcile_wires(self) -> None:
        wires = self.editor.graph.wires
        for wire in self.wires.keys() - wires:
            gone = self.wires.pop(wire)
            self.removeItem(gone)
            self.removeItem(gone.label)
        for wire in wires:
            if wire not in self.wires:
                new = self.wires[wire] = WireItem(self.lettering)
                self.addItem(new)
                self.addItem(new.label)
        self.route(wires, Router(self.obstacles()))
        # Wires from one port carry the same shape, so only the plainest of them says it.
        labelled: set[int] = set()
        for wire, item in sorted(self.wires.items(), key=_plainness):
            step = self.editor.step(source := wire.source.node)
            shape = format_shape(step.output.shape) if step else "?"
            item.describe(shape, source not in labelled, self.lettering)
            labelled.add(source)

    def _show_selection(self) -> None:
        selection = self.editor.selection
        stale = self._shown | selection
        for id in stale.ids:
            card = self.nodes.get(id) or self.notes.get(id)
            if card and card.selected != (id in selection.nodes or id in selection.notes):
                card.show_selected(not card.selected)
        for wire in stale.wires & self.wires.keys():
            self.wires[wire].show_selected(wire in selection.wires)
        self._shown = selection


def _plainness(entry: tuple[Wire, WireItem]) -> tuple[bool, int, float]:
    wire, route = entry[0], entry[1].route
    return wire.target.name == "second", len(route), abs(route[0][1] - route[-1][1])


def face_of(editor: Editor, node: Node) -> Face:
    layer, step = node.layer, editor.step(node.id)
    of_data = isinstance(layer, Input) and not editor.path
    caption = editor.plan.data.title if of_data else (step.layer if step else layer).caption()
    if problem := editor.main_problem(node.id):
        button = problem.repair.label if problem.repair else ""
        if not button and len(layer.inputs) > 1 and (port := editor.missing_input(node)):
            button = f"Wire {port.name}…"
        return Face(node.name, layer, caption, None, 0, problem.message, problem.blocking, button)
    if step and not isinstance(layer, Loss):
        return Face(node.name, layer, caption, step.output.shape, step.cost.parameters)
    return Face(node.name, layer, caption)
