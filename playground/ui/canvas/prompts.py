"""Edits that first ask for input on the canvas: a layer, a wire's source, a name or a note."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QPointF, QRectF, QSize, QSizeF

from playground.errors import UserError
from playground.layers import Block, format_shape
from playground.model import blocks, edits
from playground.model.document import CanvasNote, Graph, Node, Port
from playground.model.editing import shorthand
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.palette import PaletteEntry, prefer_matching_dims
from playground.model.editing.wire_checks import WireVerdict, rank_sources
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.layout.placement import NOTE_WIDTH, WIDTH, Point
from playground.ui.canvas.overlays import show_at, show_beside, to_view_rect
from playground.ui.canvas.popups import FindOptions, InlineEditor, PickerOption, SearchPicker
from playground.ui.canvas.viewport import Viewport
from playground.ui.canvas.wiring import DraftWire

_EXAMPLE = "conv2d 32 3 stride=2"
_NAME_WIDTH = 130
_NOTE_SIZE = QSize(240, 84)


class CanvasPrompts(QObject):
    """Opens the canvas's pickers and editors, one at a time. Any graph change closes them."""

    def __init__(self, view: Viewport) -> None:
        super().__init__(view)
        self._view, self._scene, self._editor = view, view.graph, view.editor
        self._draft: DraftWire | None = None
        self.picker, self.field = SearchPicker(view, view.theme), InlineEditor(view, view.theme)
        self.picker.closed.connect(self._end_picking)
        self.field.closed.connect(view.setFocus)
        for signal in (self._editor.changed, self._editor.scope_changed):
            signal.connect(self.picker.cancel)
            signal.connect(self.field.cancel)
        view.moved.connect(self.field.commit)

    def add_layer(self) -> None:
        """Ask for a layer to add after the selected node, on the selected wire, or at the end."""
        node, wires = self._editor.selected_node, self._editor.selection.wires
        title = "Add a layer on this wire" if len(wires) == 1 else "Add a layer at the end"
        if node:
            title = f"Add a layer {'after' if node.layer.outputs else 'before'} {node.name}"
        source = self._editor.insertion_point().source
        near = self._selected_region()
        self._pick_layer(title, InsertionPoint(), self._editor.append, near, source)

    def add_branch(self, node: Node) -> None:
        where = InsertionPoint(Port(node.id, node.layer.outputs[0]))
        add = partial(self._editor.insert, spot=where)
        self._pick_layer(f"Branch from {node.name}", where, add, self._selected_region())

    def add_layer_at(self, where: InsertionPoint, corner: Point) -> None:
        port = next(iter(where.targets), where.source)
        position = "before" if where.targets else "after"
        title = f"Add a layer {position} {self._name(port)}" if port else "Add a layer here"
        add = partial(self._editor.insert, spot=where, at=corner)
        self._pick_layer(title, where, add, QRectF(QPointF(*corner), QSizeF(WIDTH, 40)))

    def wire_input(self, node: Node) -> None:
        """Ask for the source of a node's missing input, or of any input if none is missing."""
        editor, missing = self._editor, self._editor.missing_input(node)
        targets = [missing] if missing else [Port(node.id, name) for name in node.layer.inputs]
        options = [
            self._source_option(source, target, verdict, len(targets) > 1)
            for target in reversed(targets)
            for source, verdict in rank_sources(editor.plan, editor.path, target)
        ]

        def find(query: str) -> list[PickerOption]:
            words = query.casefold().split()
            matches = [o for o in options if all(word in o.text.casefold() for word in words)]
            return sorted(matches, key=lambda option: not set(words) <= set(option.text.split()))

        port_name = f"'s {missing.name} input" if missing and len(node.layer.inputs) > 1 else ""
        title = f"Wire {node.name}{port_name} from"
        self._pick(title, "A layer's name", find, self._selected_region())

    def rename(self, node: Node) -> None:
        self._type_name("Layer name", node.name, node.id, partial(self._editor.rename, node.id))

    def group(self) -> None:
        editor = self._editor
        name = edits.unique_name("Block 1", editor.document.blocks, " ")
        try:  # Check that the layers can be grouped before asking for a name.
            blocks.group(editor.document, editor.scope, editor.selection.nodes, name)
        except UserError as error:
            editor.refused.emit(str(error))
        else:
            ids = editor.selection.nodes
            first = next(id for id in editor.graph.topological_order() if id in ids)
            self._type_name("Block name", name, first, partial(editor.group, ids))

    def add_note(self, position: Point) -> None:
        blank = Graph(notes=(CanvasNote(0, "\n"),))
        visible = self._view.visible_rect()
        left = max(visible.left(), min(position[0], visible.right() - NOTE_WIDTH - 4))
        top = max(visible.top(), min(position[1], visible.bottom() - _NOTE_SIZE.height() - 4))
        corner = placement.find_free_position(self._editor.graph, blank, (round(left), round(top)))
        region = QRectF(*corner, NOTE_WIDTH, _NOTE_SIZE.height())
        self._type_note("", region, partial(self._editor.add_note, at=corner))

    def edit_note(self, id: int) -> None:
        item = self._scene.notes[id]
        self._type_note(item.text or "", item.scene_rect(), partial(self._editor.write_note, id))

    def _name(self, port: Port) -> str:
        return self._editor.graph.by_id[port.node].name

    def _selected_region(self) -> QRectF:
        region = self._scene.bounds_of(self._editor.selection.ids)
        self._view.bring_into_view(region)
        visible = self._view.visible_rect()
        return QRectF(visible.center().x(), visible.top(), 1, 40) if region.isEmpty() else region

    def _pick_layer(
        self,
        title: str,
        where: InsertionPoint,
        add: Callable[[Fragment], None],
        near: QRectF,
        source: Port | None = None,
    ) -> None:
        """Open the layer picker. `source` will feed the new layer (default: `where.source`)."""
        source = source or where.source
        planned = self._editor.planned_node(source.node) if source else None
        palette = self._editor.palette()
        entries = [entry for entry in palette if where.accepts(entry.fragment.graph.nodes[0].layer)]

        def find(query: str) -> list[PickerOption]:
            matches = shorthand.search(entries, query)
            matches = prefer_matching_dims(matches, planned.output) if planned else matches
            return [self._layer_option(entry, add) for entry in matches]

        self._pick(title, _EXAMPLE, find, near)

    def _layer_option(self, entry: PaletteEntry, add: Callable[[Fragment], None]) -> PickerOption:
        def choose() -> None:
            editor, before = self._editor, self._editor.document
            add(entry.fragment)
            node = editor.selected_node if editor.document is not before else None
            if node and editor.graph.predecessors(node.id) and editor.missing_input(node):
                self.wire_input(node)

        layer = entry.fragment.graph.nodes[0].layer
        caption = layer.caption()
        has_title = isinstance(layer, Block) or caption.startswith(entry.title)
        text = caption if has_title else f"{entry.title} · {caption}"
        colour = self._view.theme.family_colours[entry.family]
        return PickerOption(text, entry.help.summary, colour, choose)

    def _source_option(
        self, source: Port, target: Port, verdict: WireVerdict, name_port: bool
    ) -> PickerOption:
        planned, theme = self._editor.planned_node(source.node), self._view.theme
        parts = [f"{target.name} ← {self._name(source)}" if name_port else self._name(source)]
        parts += [format_shape(planned.output.shape)] if planned else []
        parts += [] if verdict is WireVerdict.FITS else ["does not fit"]
        return PickerOption(
            "  ·  ".join(parts),
            self._scene.nodes[source.node].summary.caption,
            theme.good if verdict is WireVerdict.FITS else theme.warning,
            partial(self._editor.wire_and_arrange, source, target),
            partial(self._preview_wire, source, target, verdict),
        )

    def _preview_wire(self, source: Port, target: Port, verdict: WireVerdict) -> None:
        self._draft = self._draft or DraftWire(self._scene)
        self._draft.connect_ports(source, target, verdict)

    def _pick(self, title: str, placeholder: str, find: FindOptions, near: QRectF) -> None:
        self.picker.cancel()
        self.picker.begin(title, placeholder, find)
        show_beside(self.picker, self._view, near)
        self.picker.setFocus()

    def _end_picking(self) -> None:
        if self._draft:
            self._scene.removeItem(self._draft)
            self._draft = None
        if self.picker.query.hasFocus():
            self._view.setFocus()

    def _type_name(self, label: str, text: str, id: int, accept: Callable[[str], None]) -> None:
        self._view.bring_into_view(card := self._scene.nodes[id].scene_rect())
        rect = to_view_rect(self._view, card)
        size = QSize(max(rect.width(), _NAME_WIDTH), 0)
        self.field.begin(label, text, size, accept, multiline=False)
        show_at(self.field, self._view, rect.topLeft())
        self.field.setFocus()

    def _type_note(self, text: str, region: QRectF, accept: Callable[[str], None]) -> None:
        self._view.bring_into_view(region)
        rect = to_view_rect(self._view, region)
        size = rect.size().expandedTo(_NOTE_SIZE).boundedTo(self._view.viewport().size())
        self.field.begin("Note", text, size, accept, multiline=True)
        show_at(self.field, self._view, rect.topLeft())
        self.field.setFocus()
