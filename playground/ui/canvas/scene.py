"""The graphics scene: one item per node, note and wire of the open graph, and hit testing."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import isfinite

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtWidgets import QGraphicsItem, QGraphicsScene

from playground.app.editor import Editor
from playground.layers import Output
from playground.model.document import Port, Wire, port_name
from playground.model.editing.selection import Selection
from playground.model.editing.wire_checks import WireVerdict
from playground.model.layout.placement import BoxIndex
from playground.model.layout.routing import WireRouter
from playground.probes.layer_statistics import EdgeGradientNorms, GradientFlowProbe
from playground.probes.sample import SampleActivations, ThumbnailsProbe
from playground.probes.snapshot import Snapshot
from playground.training.diagnostics.health import Finding
from playground.training.replay.recorded_step import NodeStop
from playground.ui.canvas import thumbnail
from playground.ui.canvas.card import CardItem, ZOrder
from playground.ui.canvas.fonts import CanvasFonts
from playground.ui.canvas.node import NodeItem
from playground.ui.canvas.note import NoteItem
from playground.ui.canvas.numbers import NumberLayer
from playground.ui.canvas.summary import summarize_node
from playground.ui.canvas.wire import WireItem
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import format_spec

_BOUNDS = Qt.ItemSelectionMode.IntersectsItemBoundingRect


class GraphScene(QGraphicsScene):
    """Keeps the canvas's items in sync with the editor's open graph.

    The dictionaries of items also keep them alive, since Python owns them and the scene does not.
    With `cached`, cards are cached as pixmaps, which is fast on screen but would rasterize an SVG.
    """

    rearranged = Signal()

    def __init__(
        self, editor: Editor, theme: Theme, parent: QObject | None, *, cached: bool
    ) -> None:
        super().__init__(parent)
        self.nodes: dict[int, NodeItem] = {}
        self.notes: dict[int, NoteItem] = {}
        self.wires: dict[Wire, WireItem] = {}
        self.editor, self.theme, self.fonts = editor, theme, CanvasFonts(theme)
        self.numbers = NumberLayer(self, editor, theme)
        modes = QGraphicsItem.CacheMode
        self._caching = modes.DeviceCoordinateCache if cached else modes.NoCache
        self._shown_selection = Selection()
        self._routed_geometry: object = None
        self._lit_ties: set[int] = set()
        self._raised_labels: set[Wire] = set()
        self._snapshot: Snapshot | None = None
        self._edge_norms: EdgeGradientNorms | None = None
        self._sample: SampleActivations | None = None
        self._contents: dict[int, thumbnail.ThumbnailContent] = {}
        self._drop_target: WireItem | None = None
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        editor.changed.connect(self.reconcile)
        editor.scope_changed.connect(self._rebuild)
        editor.selection_changed.connect(self._show_selection)
        theme.changed.connect(self.restyle)
        self.reconcile()

    # Hit testing.

    def card(self, id: int) -> CardItem:
        return self.nodes.get(id) or self.notes[id]

    def card_at(self, point: QPointF) -> CardItem | None:
        """Return the topmost card whose body or port is at `point`."""
        for item in self.items(point, _BOUNDS):
            # The preview of a layer that is being dragged in is a card too, but not in the graph.
            if isinstance(item, CardItem) and (item.id in self.nodes or item.id in self.notes):
                on_port = isinstance(item, NodeItem) and item.port_at(point)
                if on_port or item.scene_rect().contains(point):
                    return item
        return None

    def wire_at(self, point: QPointF, radius: float) -> Wire | None:
        """Return the nearest wire within `radius` of `point`."""
        for fraction in (0.25, 0.5, 1):
            offset = QPointF(radius, radius) * fraction
            if wires := self._wires_in(QRectF(point - offset, point + offset)):
                return wires[0]
        return None

    def selection_in(self, region: QRectF) -> Selection:
        """Return the cards that `region` touches, or the wires if it touches no card."""
        cards = [item for item in self.items(region, _BOUNDS) if isinstance(item, CardItem)]
        ids = [card.id for card in cards if card.scene_rect().intersects(region)]
        if ids:
            return Selection.from_ids(self.editor.graph, ids)
        return Selection(wires=frozenset(self._wires_in(region)))

    def bounds_of(self, ids: Iterable[int]) -> QRectF:
        if not (boxes := [self.card(id).box for id in ids]):
            return QRectF()
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return QRectF(QPointF(min(lefts), min(tops)), QPointF(max(rights), max(bottoms)))

    def _wires_in(self, region: QRectF) -> list[Wire]:
        near = (item for item in self.items(region, _BOUNDS) if isinstance(item, WireItem))
        touched = {item for item in near if item.touches(region)}
        return [wire for wire, item in self.wires.items() if item in touched] if touched else []

    # Display state that is not part of the document.

    def set_zoom(self, zoom: float) -> None:
        if (fonts := CanvasFonts.for_zoom(self.theme, zoom)) != self.fonts:
            self.fonts = fonts
            self.reconcile()

    def show_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshot, editor = snapshot, self.editor
        if (sample := snapshot.result_of(ThumbnailsProbe)) is not self._sample:
            self._sample = sample
            self._contents = thumbnail.thumbnail_contents(editor.plan, editor.path, sample)
        thumbnails = self._contents
        gradients = thumbnail.relative_gradient_norms(editor.plan, editor.path, snapshot)
        if sample and editor.plan.program and not editor.path:
            for loss in editor.plan.program.losses:
                thumbnails[loss.node.id] = thumbnail.loss_readout(editor.plan, loss.path, snapshot)
        for id, item in self.nodes.items():
            if id in thumbnails or item.thumbnail.content is not None:
                item.set_thumbnail(thumbnails.get(id), gradients.get(id))
        self._show_tags(snapshot.findings, snapshot.location.stop)
        self._show_edge_norms(snapshot.result_of(GradientFlowProbe))

    def _show_tags(self, findings: Sequence[Finding], stop: NodeStop | None) -> None:
        """Tag nodes with their findings and the paused phase. A block shows those of its layers."""
        for id, item in self.nodes.items():
            path = (*self.editor.path, id)
            title = next((f.short_title for f in findings if f.path[: len(path)] == path), "")
            phase = stop.phase if stop and stop.path[: len(path)] == path else None
            item.show_tags(title, phase)

    def _show_edge_norms(self, edges: EdgeGradientNorms | None) -> None:
        if edges is self._edge_norms:
            return
        self._edge_norms, open_path, nodes = edges, self.editor.path, self.editor.graph.by_id
        largest = max(filter(isfinite, edges.wires.values()), default=0) if edges else 0
        for wire, item in self.wires.items():
            target, norm = nodes[wire.target.node], None
            if edges and isinstance(target.layer, Output):
                port = self.editor.graph.block_ports[1].index(port_name(target.layer))
                norm = edges.outputs.get((open_path, port))
            elif edges:
                port = list(self.editor.graph.wired_inputs(target.id)).index(wire.target.name)
                norm = edges.wires.get(((*open_path, target.id), port))
            item.set_gradient_norm(norm and norm / (largest or 1))

    def show_compatibility(self, compatibility: Mapping[Port, WireVerdict]) -> None:
        for item in self.nodes.values():
            item.show_compatibility(compatibility)

    def set_drop_target(self, wire: Wire | None) -> None:
        item = self.wires[wire] if wire else None
        if item is not self._drop_target:
            if self._drop_target:
                self._drop_target.set_drop_target(False)
            if item:
                item.set_drop_target(True)
            self._drop_target = item

    def obstacles(self, *, without: Collection[int] = ()) -> BoxIndex:
        return BoxIndex(item.box for id, item in self.nodes.items() if id not in without)

    def route(self, wires: Iterable[Wire], router: WireRouter) -> None:
        nodes, self._routed_geometry = self.nodes, None
        lanes = Counter[tuple[int, int]]()
        for wire in wires:
            source, target = wire.source, wire.target
            ends = nodes[source.node].wire_end(source), nodes[target.node].wire_end(target)
            self.wires[wire].set_route(router.route(*ends), lanes[source.node, target.node])
            lanes[source.node, target.node] += 1

    # Keeping in sync with the editor.

    def reconcile(self) -> None:
        """Update the items to match the document, changing only those that differ."""
        self._reconcile_nodes()
        self._reconcile_notes()
        self.numbers.lay_out(self.nodes, [note.box for note in self.notes.values()])
        self._reconcile_wires()
        self._show_selection()
        self.rearranged.emit()

    def _rebuild(self) -> None:
        self.reconcile()
        self._edge_norms, self._sample, self._contents = None, None, {}
        if self._snapshot:
            self.show_snapshot(self._snapshot)

    def restyle(self) -> None:
        self.fonts = replace(self.fonts)  # A new object makes the items redraw.
        self._rebuild()

    def _reconcile_nodes(self) -> None:
        graph = self.editor.graph
        for id in self.nodes.keys() - graph.by_id.keys():
            self.removeItem(self.nodes.pop(id))
        for node in graph.nodes:
            summary = summarize_node(self.editor, node)
            if (item := self.nodes.get(node.id)) is None:
                item = self.nodes[node.id] = NodeItem(node.id, summary, self.fonts)
                item.setCacheMode(self._caching)
                item.thumbnail.setCacheMode(self._caching)
                self.addItem(item)
            item.set_summary(summary, self.fonts)
            item.move_to((node.x, node.y))

    def _reconcile_notes(self) -> None:
        notes = self.editor.graph.notes
        for id in self.notes.keys() - {note.id for note in notes}:
            self.removeItem(self.notes.pop(id))
        for note in notes:
            if (item := self.notes.get(note.id)) is None:
                item = self.notes[note.id] = NoteItem(note.id, self.fonts)
                self.addItem(item)
            item.set_text(note.text, self.fonts)
            item.move_to((note.x, note.y))

    def _reconcile_wires(self) -> None:
        wires = self.editor.graph.wires
        for wire in self.wires.keys() - wires:
            removed = self.wires.pop(wire)
            self.removeItem(removed)
            self.removeItem(removed.label)
        for wire in wires:
            if wire not in self.wires:
                new = self.wires[wire] = WireItem(self.fonts)
                self.addItem(new)
                self.addItem(new.label)
        # Most edits to a form move nothing, and then every wire keeps its route.
        geometry = wires, [(item.box, item.ports) for item in self.nodes.values()]
        if geometry != self._routed_geometry:
            self.route(wires, WireRouter(self.obstacles()))
            self._routed_geometry = geometry
        # Wires from one port carry the same shape, so only one of them is labelled. Beside
        # numbers, a shape would read as one more of them.
        labelled = {port for port, _ in self.numbers.columns}
        plan, path = self.editor.plan, self.editor.path
        for wire, item in sorted(self.wires.items(), key=_label_priority):
            spec = plan.spec_at(path, source := wire.source)
            item.set_label(format_spec(spec) if spec else "?", source not in labelled, self.fonts)
            labelled.add(source)

    def _show_selection(self) -> None:
        selection = self.editor.selection
        stale = self._shown_selection | selection
        for id in stale.ids:
            card = self.nodes.get(id) or self.notes.get(id)
            if card and card.selected != (id in selection.nodes or id in selection.notes):
                card.set_selected(not card.selected)
        for wire in stale.wires & self.wires.keys():
            self.wires[wire].set_selected(wire in selection.wires)
        self._shown_selection = selection
        self._show_neighbours(selection.nodes)

    def _show_neighbours(self, ids: frozenset[int]) -> None:
        """Light the cards that are tied to these, and raise the labels of their wires over them."""
        graph = self.editor.graph
        tied = {node.id for id in ids for node in graph.tie_group(id)} - ids
        for id in (tied ^ self._lit_ties) & self.nodes.keys():
            self.nodes[id].show_tie(id in tied)
        wires = {w for w in graph.wires if w.source.node in ids or w.target.node in ids}
        for wire in wires | self._raised_labels:
            if item := self.wires.get(wire):
                item.label.setZValue(ZOrder.SELECTED_LABEL if wire in wires else ZOrder.LABEL)
        self._lit_ties, self._raised_labels = tied, wires


def _label_priority(entry: tuple[Wire, WireItem]) -> tuple[bool, int, float]:
    """Sort key that puts first the straightest wire, and wires into a first input."""
    wire, route = entry[0], entry[1].route
    return wire.target.name == "second", len(route), abs(route[0][1] - route[-1][1])
