"""Edits that first ask for input on the canvas: a layer, a wire's source, a name or a note."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QPointF, QRectF, QSize, QSizeF

from playground.errors import UserError
from playground.model import blocks, edits
from playground.model.document import CanvasNote, Graph, Node, Port
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.wire_checks import WireVerdict
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.layout.grid import Point
from playground.model.layout.placement import NOTE_WIDTH
from playground.model.layout.ports import WIDTH
from playground.ui.canvas.options import PickerOptions, with_options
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
        self._options = PickerOptions(view.graph)
        self.picker, self.field = SearchPicker(view, view.theme), InlineEditor(view, view.theme)
        self.picker.closed.connect(self._end_picking)
        self.picker.preview_ended.connect(lambda: self._draft and self._draft.hide())
        self.field.closed.connect(view.setFocus)
        for signal in (self._editor.changed, self._editor.scope_changed):
            signal.connect(self.picker.cancel)
            signal.connect(self.field.cancel)
        view.moved.connect(self.field.commit)

    def add_layer(self, source: Port | None = None) -> None:
        """Ask for a layer to add after the selected node, on the selected wire, or at the end.

        `source` is one of the selected node's outputs, if not its first.
        """
        editor = self._editor
        node, wires = editor.selected_node, editor.selection.wires
        point = InsertionPoint.after_port(editor.graph, source) if source else None
        source = source or editor.insertion_point().source
        title = "Add a layer on this wire" if len(wires) == 1 else "Add a layer at the end"
        others: list[PickerOption] = []
        if node and node.layer.outputs and source:
            title = f"Add a layer after {self._options.port_title(source)}"
            others = self._options.other_outputs(source, self.add_layer)
        elif node:
            title = f"Add a layer before {node.name}"
        add = partial(self._add, partial(editor.append, point=point))
        find = self._options.layers(InsertionPoint(), add, source)
        self._pick(title, _EXAMPLE, with_options(others, find), self._selected_region())

    def add_branch(self, node: Node) -> None:
        """Ask for a layer to start a branch: from an output with no wire yet, if there is one."""
        graph, layer = self._editor.graph, node.layer
        ports = (Port(node.id, name) for name in layer.outputs if name not in layer.rare_ports)
        self._branch_from(next((x for x in ports if not graph.targets_of(x)), node.output_port))

    def _branch_from(self, source: Port) -> None:
        where, title = InsertionPoint(source), f"Branch from {self._options.port_title(source)}"
        add = partial(self._add, partial(self._editor.insert, spot=where))
        others = self._options.other_outputs(source, self._branch_from)
        find = with_options(others, self._options.layers(where, add, source))
        self._pick(title, _EXAMPLE, find, self._selected_region())

    def add_layer_at(self, where: InsertionPoint, corner: Point) -> None:
        port = next(iter(where.targets), where.source)
        position = "before" if where.targets else "after"
        title = (
            f"Add a layer {position} {self._options.port_title(port)}"
            if port
            else "Add a layer here"
        )

        def insert(fragment: Fragment) -> None:
            # A layer without inputs is only offered on a wire with the words that it replaces it.
            spot = (
                where
                if fragment.graph.nodes[0].layer.inputs
                else InsertionPoint(None, where.targets)
            )
            self._editor.insert(fragment, spot, corner)

        find = self._options.layers(where, partial(self._add, insert), where.source)
        self._pick(title, _EXAMPLE, find, QRectF(QPointF(*corner), QSizeF(WIDTH, 40)))

    def replace_layer(self, node: Node) -> None:
        """Ask for another kind of layer to take a node's place."""
        choose = partial(self._add, partial(self._editor.replace_layer, node.id))
        find = self._options.replacements(node, choose)
        self._pick(f"Replace {node.name} by", _EXAMPLE, find, self._selected_region())

    def wire_input(self, node: Node) -> None:
        """Ask for the source of one of a node's inputs. A missing input is offered first."""
        missing = self._editor.missing_input(node)
        port_name = (
            f"'s {missing.name} input" if missing and len(node.layer.required_inputs) > 1 else ""
        )
        find = self._options.sources(node, self._wire, self._preview_wire)
        title = f"Wire {node.name}{port_name} from"
        self._pick(title, "A layer's name, or noise 8", find, self._selected_region())

    def _add(self, add: Callable[[Fragment], None], fragment: Fragment) -> None:
        """Add a layer, and go on to ask for any other inputs that it needs."""
        editor, before = self._editor, self._editor.document
        add(fragment)
        node = editor.selected_node if editor.document is not before else None
        if node and editor.graph.predecessors(node.id) and editor.missing_input(node):
            self.wire_input(node)

    def _wire(self, source: Port | Fragment, target: Port) -> None:
        """Feed a port from an output or from a new layer, and go on to the next that is missing."""
        editor, before = self._editor, self._editor.document
        was_missing = editor.missing_input(editor.graph.by_id[target.node]) == target
        if isinstance(source, Port):
            editor.wire_and_arrange(source, target)
        else:
            editor.insert(source, InsertionPoint(None, (target,)))
            editor.reveal((*editor.path, target.node))
        node = editor.graph.by_id[target.node]
        if was_missing and editor.document is not before and editor.missing_input(node):
            self.wire_input(node)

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

    def _selected_region(self) -> QRectF:
        region = self._scene.bounds_of(self._editor.selection.ids)
        self._view.bring_into_view(region)
        visible = self._view.visible_rect()
        return QRectF(visible.center().x(), visible.top(), 1, 40) if region.isEmpty() else region

    def _preview_wire(self, source: Port, target: Port, verdict: WireVerdict) -> None:
        self._draft = self._draft or DraftWire(self._scene)
        self._draft.connect_ports(source, target, verdict)
        self._draft.show()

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
