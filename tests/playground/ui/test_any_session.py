"""After any sequence of edits, the scene, the document and the generated code agree."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from playground import layers as L
from playground.app.editor import Editor
from playground.errors import UserError
from playground.model.document import Port
from playground.model.editing.insertion import InsertionPoint
from playground.model.editing.selection import Selection
from playground.model.planning.planner import make_plan
from playground.project import codec, examples, open_project, save_project
from playground.training.replay.log import SavedRun
from playground.training.state import RunState
from playground.ui.canvas import clipboard
from playground.ui.canvas.scene import GraphScene
from playground.ui.panels.code import CodePanel
from playground.ui.theme.schemes import Theme
from tests.playground.interop.scripts import generate

INDICES = st.integers(0, 999)
POINTS = st.tuples(*[st.integers(-500, 1500).map(float)] * 2)
NAMES = st.sampled_from(["a", "conv1", "class", "<b>é</b>", " ", "two\nlines", "Residual"])
KINDS = st.sampled_from(
    ["Input", "ReLU", "Tanh", "Dropout", "Linear", "Conv2d", "Add", "Concat", "MSELoss", "Residual"]
)


def pick(items, index):
    items = list(items)
    return items[index % len(items)] if items else None


def scene_state(scene):
    """Return everything that a scene shows, in a form that can be compared."""
    return (
        {
            id: (item.summary, item.box, item.pos(), item.selected)
            for id, item in scene.nodes.items()
        },
        {id: (item.text, item.pos(), item.selected) for id, item in scene.notes.items()},
        {w: (item.path(), item.pen(), item.label.text()) for w, item in scene.wires.items()},
        len(scene.items()),
    )


class EditingMachine(RuleBasedStateMachine):
    """Applies random edits. `past` and `future` hold what undo and redo should restore."""

    def __init__(self, file):
        super().__init__()
        self.file, self.editor, self.theme = file, Editor(), Theme()
        self.scene = GraphScene(self.editor, self.theme, None, cached=True)
        self.code = CodePanel(self.editor, self.theme)
        self.code.show()
        self.past, self.future = [], []

    def teardown(self):
        self.code.close()
        self.code.deleteLater()

    def edit(self, action, *arguments):
        before = self.editor.document
        action(*arguments)
        if self.editor.document != before:
            self.past, self.future = [*self.past, before], []

    def select_range(self, start, length):
        graph = self.editor.graph
        ids = [*graph.topological_order(), *(note.id for note in graph.notes)]
        start %= len(ids) or 1
        self.editor.select(Selection.from_ids(graph, ids[start : start + length]))

    def fragment(self, title):
        return next(entry.fragment for entry in self.editor.palette() if entry.title == title)

    @initialize(name=st.sampled_from(["lenet-fashion", "resnet-fashion"]))
    def begin(self, name):
        self.editor.load(examples.load(name))

    @rule(kind=KINDS, start=INDICES, length=st.integers(0, 1))
    def append(self, kind, start, length):
        self.select_range(start, length)
        self.edit(self.editor.append, self.fragment(kind))

    @rule(kind=KINDS, index=INDICES, on_wire=st.booleans(), position=POINTS)
    def drop(self, kind, index, on_wire, position):
        wire = on_wire and pick(self.editor.graph.wires, index)
        self.edit(
            self.editor.insert,
            self.fragment(kind),
            InsertionPoint.on(wire) if wire else InsertionPoint(),
            position,
        )

    @rule(first=INDICES, second=INDICES)
    def wire(self, first, second):
        nodes = self.editor.graph.nodes
        source = pick((Port(n.id, name) for n in nodes for name in n.layer.outputs), first)
        target = pick((Port(n.id, name) for n in nodes for name in n.layer.inputs), second)
        if source and target:
            self.edit(self.editor.wire, source, target)

    @rule(
        start=INDICES,
        length=st.integers(1, 4),
        name=NAMES,
        position=POINTS,
        command=st.integers(0, 6),
    )
    def act_on_a_selection(self, start, length, name, position, command):
        editor = self.editor
        self.select_range(start, length)
        commands = (
            editor.delete_selection,
            editor.duplicate,
            lambda: clipboard.cut(editor),
            lambda: (clipboard.copy(editor), clipboard.paste(editor, position)),
            lambda: editor.group(editor.selection.nodes, name),
            lambda: editor.move(dict.fromkeys(editor.selection.ids, position)),
            lambda: editor.selected_node and editor.rename(editor.selected_node.id, name),
        )
        self.edit(commands[command])

    @rule(index=INDICES, command=st.sampled_from(["open", "ungroup", "repeat"]))
    def act_on_a_block(self, index, command):
        editor = self.editor
        node = pick((n for n in editor.graph.nodes if isinstance(n.layer, L.Block)), index)
        if node is None:
            editor.close_block()
        elif command == "open":
            editor.open_block(node.id)
        elif command == "ungroup":
            self.edit(editor.ungroup, node.id)
        else:
            self.edit(editor.configure, node.id, L.Block(node.layer.definition, 1 + index % 2))

    @rule(index=INDICES)
    def repair(self, index):
        if problem := pick(self.editor.plan.problems, index):
            self.editor.reveal(problem.path)
            if problem.repair:
                self.edit(self.editor.repair, problem.repair)

    @rule(text=NAMES, position=POINTS, tidy=st.booleans())
    def annotate_or_tidy(self, text, position, tidy):
        self.edit(self.editor.tidy if tidy else lambda: self.editor.add_note(text, position))

    @rule(undos=st.integers(0, 4), redos=st.integers(0, 3))
    def undo_and_redo(self, undos, redos):
        moves = [(self.editor.undo, self.past, self.future)] * undos
        for move, source, destination in (
            moves + [(self.editor.redo, self.future, self.past)] * redos
        ):
            expected = self.editor.document
            if source:
                destination.append(expected)
                expected = source.pop()
            move()
            assert self.editor.document == expected

    @rule()
    def save_and_open(self):
        save_project(self.file, SavedRun(self.editor.document, RunState()))
        opened = open_project(str(self.file)).document
        assert opened == self.editor.document
        self.editor.load(opened)
        self.past, self.future = [], []

    @invariant()
    def the_scene_is_the_document(self):
        editor, graph = self.editor, self.editor.graph
        shown = {
            (i.id, i.summary.name, i.summary.layer, i.x(), i.y()) for i in self.scene.nodes.values()
        }
        assert shown == {(n.id, n.name, n.layer, n.x, n.y) for n in graph.nodes}
        assert self.scene.wires.keys() == set(graph.wires)
        fresh = Editor()
        fresh.load(editor.document)
        fresh.open_path(editor.path)
        fresh.select(editor.selection)
        assert scene_state(self.scene) == scene_state(
            GraphScene(fresh, self.theme, None, cached=False)
        )

    @invariant()
    def the_code_is_the_document(self):
        try:
            script = generate(make_plan(codec.decode(codec.encode(self.editor.document))))
        except UserError as error:
            assert str(error).startswith("The network is not finished")
            assert "class Net" not in self.code.text.toPlainText()
        else:
            compile(script, "model.py", "exec")
            assert self.code.text.toPlainText() == script


def test_scene_document_and_code_always_agree(themed, qtbot, tmp_path):
    run_state_machine_as_test(
        lambda: EditingMachine(tmp_path / "any.playground"),
        settings=settings(
            max_examples=12, stateful_step_count=25, derandomize=True, deadline=None, database=None
        ),
    )
