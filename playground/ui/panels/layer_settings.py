"""The top of the inspector: the selected layer's form, or with none selected, a summary."""

from textwrap import shorten

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from playground.app.editor import Editor
from playground.explain.formulas import forward_formula
from playground.layers import Block, Input, Layer, LayerHelp, Loss, format_shape
from playground.model import blocks
from playground.model.document import Node
from playground.model.edits import MAX_NAME_LENGTH
from playground.model.planning.plan import Plan, PlannedNode
from playground.ui.panels.block_library import BlockLibrary
from playground.ui.panels.costs import describe_cost
from playground.ui.panels.problems import ProblemList
from playground.ui.panels.training import describe_data
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import FormGrid
from playground.ui.widgets.formatting import help_details, help_tooltip
from playground.ui.widgets.forms import TextField
from playground.ui.widgets.labels import Label

_MAX_DESCRIPTION_LENGTH = 400


class HelpCard(QFrame):
    """What a layer does, its formula, its shapes and when to use it."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.summary = Label(role="small", wrap=True)
        self.details = {key: Label(role="small", wrap=True) for key in help_details(Input.help())}
        grid = QGridLayout(self)
        grid.setContentsMargins(theme.margin - 2, 8, theme.margin - 2, 8)
        grid.setSpacing(theme.gap)
        grid.setColumnStretch(1, 1)
        grid.addWidget(self.summary, 0, 0, 1, 2)
        for row, (heading, label) in enumerate(self.details.items(), 1):
            grid.addWidget(Label(heading, "caption"), row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(label, row, 1)

    def show_help(self, help: LayerHelp) -> None:
        self.summary.setText(help.summary)
        for heading, text in help_details(help).items():
            self.details[heading].setText(text)


class BlockControls(QWidget):
    """What belongs to a block itself, and so to every use of it."""

    def __init__(self, editor: Editor, library: BlockLibrary, theme: Theme) -> None:
        super().__init__()
        self._editor, self._library = editor, library
        self.name = _name_field("Block name", "Renames the block wherever it is used.")
        self.open, self.keep = QPushButton("Open"), QPushButton("Keep in Palette")
        self.open.setToolTip("Show the layers inside. A change there applies to every use.")
        self.keep.setToolTip("Offer this block, as it is now, in every project.")
        self.name.entered.connect(self._rename)
        self.open.clicked.connect(self._open)
        self.keep.clicked.connect(library.keep_selected)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(theme.gap)
        grid.setVerticalSpacing(3)
        grid.addWidget(Label("Block name", "caption"), 0, 0)
        for column, widget in enumerate((self.name, self.open, self.keep)):
            grid.addWidget(widget, 1, column)

    def refresh(self) -> None:
        name = self._library.selected_block()
        self.name.show_text(name or "")
        self.setVisible(name is not None)

    def _rename(self, new: str) -> None:
        if old := self._library.selected_block():
            self._editor.try_edit(lambda document: blocks.rename(document, old, new))

    def _open(self) -> None:
        if node := self._editor.selected_node:
            self._editor.open_block(node.id)


class LayerSettings(QWidget):
    def __init__(self, editor: Editor, library: BlockLibrary, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self.name = _name_field("Name", "Click to rename.")
        self.name.setProperty("role", "heading")
        self.help_button = QPushButton("Help")
        self.help_button.setCheckable(True)
        self.help_button.setProperty("role", "link")
        self.shapes = Label(role="caption", wrap=True)
        self.cost = Label(role="caption", wrap=True)
        self.block = BlockControls(editor, library, theme)
        self.fields = FormGrid(theme)
        self.problems = ProblemList(editor, theme, beside_node=True)
        self.help = HelpCard(theme)

        heading = QHBoxLayout()
        heading.addWidget(self.name, 1)
        heading.addWidget(self.help_button)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addLayout(heading)
        for widget in (self.shapes, self.cost, self.problems, self.block, self.fields, self.help):
            column.addWidget(widget)
        column.addStretch()
        self.name.entered.connect(self._rename)
        self.help_button.toggled.connect(self._show_help)
        self.fields.edited.connect(self._configure)
        self.fields.refused.connect(editor.refused.emit)

    def show_node(self, node: Node) -> None:
        step, layer = self._editor.planned_node(node.id), node.layer
        self.name.show_text(node.name)
        self.shapes.setText(f"{layer.kind} · {_describe_shapes(step)}" if step else layer.kind)
        cost = describe_cost(step.cost) if step else ""
        self.cost.setText(describe_data(self._editor.plan) if self._is_data_input(layer) else cost)
        self.cost.setVisible(bool(self.cost.text()))
        self.problems.show_problems(self._editor.problems_at(node.id))
        self.block.refresh()
        only = ("repeat",) if isinstance(layer, Block) else ()
        self.fields.show_record(layer, self.block.keep, only)
        self._show_help()

    def _is_data_input(self, layer: Layer) -> bool:
        return isinstance(layer, Input) and self._editor.scope is None

    def _show_help(self) -> None:
        if not (node := self._editor.selected_node):
            return
        help, formless = node.layer.help(), not node.layer.settings()
        if isinstance(node.layer, Block):
            name = node.layer.definition
            help = next((e.help for e in self._editor.palette() if e.title == name), help)
        elif step := self._editor.planned_node(node.id):
            help = help._replace(formula=forward_formula(step))
        self.help.show_help(help)
        # A layer without a form has the room for its help anyway.
        self.help.setVisible(formless or self.help_button.isChecked())
        self.help_button.setVisible(not formless)
        self.help_button.setText("Hide help" if self.help_button.isChecked() else "Help")
        self.help_button.setToolTip(help_tooltip(help))

    def _rename(self, name: str) -> None:
        if node := self._editor.selected_node:
            self._editor.rename(node.id, name)

    def _configure(self, layer: Layer) -> None:
        if node := self._editor.selected_node:
            self._editor.configure(node.id, layer)


class ProjectSummary(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.description = Label(wrap=True)
        self.cost = Label(role="caption", wrap=True)
        self.data = Label(role="caption", wrap=True)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 0)
        column.setSpacing(theme.gap)
        for widget in (self.description, self.cost, self.data):
            column.addWidget(widget)
        column.addStretch()

    def show_plan(self, plan: Plan) -> None:
        description = plan.document.description or "Select a layer to edit it."
        self.description.setText(shorten(description, _MAX_DESCRIPTION_LENGTH, placeholder="…"))
        self.cost.setText(describe_cost(plan.cost))
        self.cost.setVisible(bool(self.cost.text()))
        self.data.setText(describe_data(plan))


def _name_field(name: str, tip: str) -> TextField:
    field = TextField()
    field.setAccessibleName(name)
    field.setToolTip(tip)
    field.setMaxLength(MAX_NAME_LENGTH)
    return field


def _describe_shapes(step: PlannedNode) -> str:
    inputs = [format_shape(signal.shape) for signal in step.inputs]
    if isinstance(step.layer, Loss):
        inputs[-1] = f"target {inputs[-1]}"
    return " → ".join(filter(None, (", ".join(inputs), format_shape(step.output.shape))))
