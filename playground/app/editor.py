"""The document that is being edited: its history, its plan, the open block and the selection."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from playground.app.events import Signal
from playground.errors import UserError
from playground.layers import Layer
from playground.model import blocks, edits, fragments, freezing
from playground.model.document import Document, Graph, Node, NodePath, Port, Scope
from playground.model.editing import grouping, insertion, palette, replacement, roles
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.selection import Selection
from playground.model.editing.undo import RunChange, UndoStack
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.model.layout.grid import Point
from playground.model.parts import DocumentPart
from playground.model.planning.plan import Plan, Problem
from playground.model.planning.planned import PlannedNode
from playground.model.planning.planner import make_plan
from playground.model.planning.repairs import Repair
from playground.model.presets import fine_tuning
from playground.schema import Record


class Editor:
    """Holds the document and makes every change to it. Views redraw from it and keep no copy."""

    is_read_only = False

    def __init__(self) -> None:
        self.changed = Signal[()]()
        self.loaded = Signal[()]()
        """Follows `changed` when another project has taken the old one's place."""
        self.scope_changed = Signal[()]()
        """Another graph is open. If an edit caused that, `changed` follows."""
        self.selection_changed = Signal[()]()
        self.revealed = Signal[()]()
        """The selection should be scrolled into view."""
        self.refused = Signal[str]()
        self.history = UndoStack(Document())
        self.selection = Selection()
        self.path: NodePath = ()
        """The path of the block node that is open, or () for the main graph."""
        self.scope: Scope = None
        self.library_blocks: list[Fragment] = []
        """Blocks that the user keeps in the palette."""
        self.is_pretrained = False
        """Whether the open run's weights stem from imported or loaded ones."""
        self._replan()

    @property
    def document(self) -> Document:
        return self.history.document

    @property
    def graph(self) -> Graph:
        """The graph that is open: the main graph, or a block's."""
        return self.document.graph_of(self.scope)

    @property
    def selected_node(self) -> Node | None:
        """The selected node, if there is exactly one."""
        nodes = self.selection.nodes
        return self.graph.by_id[next(iter(nodes))] if len(nodes) == 1 else None

    def planned_node(self, node: int) -> PlannedNode | None:
        return self.plan.nodes.get((*self.path, node))

    def problems_at(self, node: int) -> Sequence[Problem]:
        """The problems of a node. A block also has those of the layers inside it."""
        return self._problems.get((*self.path, node), ())

    def main_problem(self, node: int) -> Problem | None:
        """A node's first blocking problem, which often causes the rest, or else its first."""
        problems = self.problems_at(node)
        return max(problems, key=lambda each: each.blocking) if problems else None

    def missing_input(self, node: Node) -> Port | None:
        """The node's first required input port that has no wire."""
        return next(iter(insertion.missing_inputs(self.graph, node)), None)

    def insertion_point(self) -> InsertionPoint:
        """Where `append` puts a layer."""
        return self._selected_point() or insertion.end_of_chain(self.graph)

    def _selected_point(self) -> InsertionPoint | None:
        if self.selected_node:
            return InsertionPoint.after(self.graph, self.selected_node)
        return InsertionPoint.on(*self.selection.wires) if len(self.selection.wires) == 1 else None

    def palette(self) -> list[palette.PaletteEntry]:
        return palette.entries(self.document, self.library_blocks, self.scope)

    def selected_fragment(self) -> Fragment:
        return fragments.copy(self.document, self.scope, self.selection.ids)

    # History.

    def load(self, document: Document) -> None:
        self._open((), Selection())
        self.history = UndoStack(document)
        self._replan()
        self.loaded.emit()

    def show(self, document: Document) -> None:
        """Show the document of another step or run. That is no edit, and so no undo step."""
        self.history.jump_to(document)
        self._replan()

    def set_pretrained(self, is_pretrained: bool) -> None:
        if is_pretrained != self.is_pretrained:
            self.is_pretrained = is_pretrained
            if self.plan.program is None:  # It has other repairs now.
                self._replan()

    def commit(
        self,
        document: Document,
        selection: Selection | None = None,
        run_change: RunChange | None = None,
    ) -> None:
        """Make `document` the current one, as one undo step.

        A `selection` takes effect with it, so that panels do not first show the old one.
        """
        if self.history.push(document, self.path, run_change):
            if run_change:
                run_change.apply()
            self._replan(selection=selection)

    def try_edit(
        self, change: Callable[[Document], Document], selection: Selection | None = None
    ) -> bool:
        """Commit a change, or say why it is refused. Returns whether it was accepted."""
        try:
            document = blocks.check_nesting(change(self.document))
        except UserError as error:
            self.refused.emit(str(error))
            return False
        self.commit(placement.fit_card_heights(self.document, document), selection)
        return True

    def undo(self) -> None:
        """Undo an edit, and open the graph in which it was made so that it can be seen."""
        if self.history.can_undo:
            run_change = self.history.change_to_undo
            self._replan(self.history.undo())
            if run_change:
                run_change.revert()

    def redo(self) -> None:
        if self.history.can_redo:
            if run_change := self.history.change_to_redo:
                run_change.apply()
            self._replan(self.history.redo())

    # Navigation.

    def select(self, selection: Selection) -> None:
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def select_all(self) -> None:
        graph = self.graph
        notes = frozenset(note.id for note in graph.notes)
        self.select(Selection(frozenset(graph.by_id), frozenset(graph.wires), notes))

    def reveal(self, path: NodePath) -> None:
        """Open the block that holds a node, select the node and bring it into view."""
        around, id = blocks.split_path(path) if path else ((), 0)
        self._open(around, Selection(frozenset({id})))
        self.revealed.emit()

    def open_block(self, id: int) -> None:
        self.open_path((*self.path, id))

    def open_path(self, path: NodePath) -> None:
        if blocks.resolve_path(self.document, path)[0] == path:
            self._open(path, Selection())

    def close_block(self) -> None:
        if self.path:
            self.reveal(self.path)

    # Edits. Each is one undo step.

    def append(self, fragment: Fragment, point: InsertionPoint | None = None) -> None:
        """Add a layer at `point`, after the selected node, on the selected wire, or at the end."""
        point = point or self._selected_point()
        try:
            document, id = insertion.append(
                self.document, self.scope, fragment, point, self.selected_node
            )
        except UserError as error:
            self.refused.emit(str(error))
        else:
            self.commit(document, Selection(frozenset({id})))
            self.reveal((*self.path, id))

    def insert(self, fragment: Fragment, spot: InsertionPoint, at: Point | None = None) -> None:
        self._add(lambda document: insertion.insert(document, self.scope, fragment, spot, at))

    def replace_layer(self, node: int, fragment: Fragment) -> None:
        """Put another kind of layer in a node's place, and select it."""
        if self.try_edit(lambda x: replacement.replace_node(x, self.scope, node, fragment)):
            self.reveal((*self.path, node))

    def wire_in(self, node: int, spot: InsertionPoint, at: Point) -> None:
        self.try_edit(lambda document: insertion.wire_in(document, self.scope, node, spot, at))

    def paste(self, fragment: Fragment, at: Point) -> None:
        self._add(lambda document: insertion.paste(document, self.scope, fragment, at))

    def duplicate(self) -> None:
        self._add(lambda document: insertion.duplicate(document, self.scope, self.selection.ids))

    def use_again(self) -> None:
        """Add copies of the selected nodes that share their weights."""
        self._add(lambda document: insertion.use_again(document, self.scope, self.selection.ids))

    def tie(self, node: int, owner: int | None) -> None:
        """Make a node use another's weights or, with None, end its tie."""
        self._edit(lambda g: edits.untie(g, node) if owner is None else edits.tie(g, node, owner))

    def delete_selection(self) -> None:
        """Delete what is selected, and select the layer before the gap, for the keyboard."""
        graph, ids, wires = self.graph, self.selection.ids, self.selection.wires
        first = next((id for id in graph.topological_order() if id in ids), None)
        before = Selection.from_ids(graph, graph.predecessors(first)[:1] if first else ())
        self.try_edit(lambda document: insertion.delete(document, self.scope, ids, wires), before)

    def wire(self, source: Port, target: Port) -> None:
        self._edit(lambda graph: edits.connect(graph, source, target))

    def wire_and_arrange(self, source: Port, target: Port) -> None:
        """Add a wire and move cards to make room. For the keyboard, where nothing is dragged."""

        def change(document: Document) -> Document:
            wired = blocks.edit(document, self.scope, lambda g: edits.connect(g, source, target))
            return placement.make_room(document, wired)

        self.try_edit(change)
        self.revealed.emit()

    def move(self, positions: Mapping[int, Point]) -> None:
        self._edit(lambda graph: edits.move(graph, positions))

    def put(self, part: DocumentPart, record: Record) -> None:
        self.commit(part.put(self.document, record))

    def configure(self, node: int, layer: Layer) -> None:
        self._edit(lambda graph: edits.set_layer(graph, node, layer))

    def rename(self, node: int, name: str) -> None:
        self._edit(lambda graph: edits.rename(graph, node, name))

    def add_note(self, text: str, at: Point) -> None:
        if text.strip():
            self._add(lambda d: blocks.edit(d, self.scope, lambda g: edits.add_note(g, text, *at)))

    def write_note(self, id: int, text: str) -> None:
        self._edit(lambda graph: edits.set_note_text(graph, id, text))

    def tidy(self) -> None:
        self._edit(placement.tidy)

    def repair(self, repair: Repair) -> None:
        self.try_edit(lambda document: placement.make_room(document, repair.apply(document)))

    def frozen_in_selection(self) -> set[bool]:
        """Whether each layer with parameters in the selection, or its blocks, is frozen."""
        return freezing.frozen_within(self.plan, self._selected_paths())

    def freeze_selection(self, frozen: bool) -> None:
        self.try_edit(lambda x: freezing.set_frozen(x, self._selected_paths(), frozen))

    def freeze_backbone(self) -> None:
        self.try_edit(lambda _: fine_tuning.freeze_backbone(self.plan))

    def _selected_paths(self) -> list[NodePath]:
        return [(*self.path, id) for id in self.selection.nodes]

    def group(self, ids: Collection[int], name: str) -> None:
        self._add(lambda _: grouping.group(self.plan, self.path, ids, name))

    def ungroup(self, id: int) -> None:
        self._add(lambda _: grouping.ungroup(self.plan, self.path, id))

    def _edit(self, change: Callable[[Graph], Graph]) -> None:
        self.try_edit(lambda document: blocks.edit(document, self.scope, change))

    def _add(self, change: Callable[[Document], Document]) -> None:
        """Make an edit, and select what it adds."""
        first = self.graph.next_id
        if self.try_edit(change):
            self.select(Selection.from_ids(self.graph, range(first, self.graph.next_id)))
            self.revealed.emit()

    def _open(self, path: NodePath, selection: Selection) -> None:
        before = self.path, self.selection
        self.path, self.scope = blocks.resolve_path(self.document, path)
        self.selection = (selection if self.path == path else Selection()).restricted_to(self.graph)
        if self.path != before[0]:
            self.scope_changed.emit()
        if (self.path, self.selection) != before:
            self.selection_changed.emit()

    def _make_plan(self) -> Plan:
        plan = make_plan(self.document)
        return fine_tuning.with_head_repairs(plan) if self.is_pretrained else plan

    def _replan(self, path: NodePath | None = None, selection: Selection | None = None) -> None:
        self.plan = self._make_plan()
        self.objective_indices = roles.objective_indices(self.plan)
        self._problems: dict[NodePath, list[Problem]] = defaultdict(list)
        for problem in self.plan.problems:
            for depth in range(len(problem.path)):
                self._problems[problem.path[: depth + 1]].append(problem)
        # All is updated before any signal, so that no listener meets a node that is gone.
        opened, selected = (self.path, self.scope), self.selection
        selection = selected if selection is None else selection
        self.path, self.scope = blocks.resolve_path(
            self.document, self.path if path is None else path
        )
        self.selection = (
            selection.restricted_to(self.graph) if self.path == opened[0] else Selection()
        )
        if (self.path, self.scope) != opened:
            self.scope_changed.emit()
        self.changed.emit()
        if self.selection != selected:
            self.selection_changed.emit()
