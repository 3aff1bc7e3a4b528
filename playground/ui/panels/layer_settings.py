"""The top of the inspector: the selected layer's form, or with none selected, a summary."""

from collections.abc import Sequence
from math import prod
from textwrap import shorten

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QPushButton, QWidget

from playground.app.editor import Editor
from playground.explain.formulas import forward_formula
from playground.layers import Block, Input, Layer, LayerHelp, Loss
from playground.layers.custom import FormulaLayer
from playground.layers.loss_base import TARGET_PORT
from playground.model import blocks
from playground.model.document import Node
from playground.model.editing import roles
from playground.model.editing.settings import untouched_rare_settings, unused_settings
from playground.model.edits import MAX_NAME_LENGTH
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedNode
from playground.text import format_count
from playground.ui.panels.block_library import BlockLibrary
from playground.ui.panels.costs import describe_cost
from playground.ui.panels.layer_choices import LayerChoices
from playground.ui.panels.problems import ProblemList
from playground.ui.panels.training import describe_data
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import FormGrid
from playground.ui.widgets.formatting import format_spec, help_details, help_tooltip, tooltip
from playground.ui.widgets.forms import TextField
from playground.ui.widgets.formula_field import FormulaEditor
from playground.ui.widgets.labels import ElidedLabel, Label, make_button
from playground.ui.widgets.layouts import STRETCH, hbox, make_grid, vbox

_MAX_DESCRIPTION_LENGTH = 400
_SETTINGS = "Settings"


class HelpCard(QFrame):
    """A layer's help: what it does, its formula and shapes, when to use it, and its settings."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.summary = Label(role="small", wrap=True)
        headings = *help_details(Input.help()), _SETTINGS
        self.details = {heading: Label(role="small", wrap=True) for heading in headings}
        margins, gap = (theme.margin - 2, 8, theme.margin - 2, 8), theme.gap
        grid = make_grid(self, margins=margins, column_gap=gap, row_gap=gap, stretches=[0, 1])
        grid.addWidget(self.summary, 0, 0, 1, 2)
        for row, (heading, label) in enumerate(self.details.items(), 1):
            grid.addWidget(Label(heading, "caption"), row, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(label, row, 1)

    def show_help(self, help: LayerHelp, setting_names: Sequence[str]) -> None:
        self.summary.setText(help.summary)
        for heading, text in help_details(help).items():
            self.details[heading].setText(text)
        self.details[_SETTINGS].setText(", ".join(setting_names) or "No settings.")


class BlockControls(QWidget):
    """The controls for a block's definition, which every use of the block shares."""

    def __init__(self, editor: Editor, library: BlockLibrary, theme: Theme) -> None:
        super().__init__()
        self._editor, self._library = editor, library
        self.name = _name_field("Block name", "Renames the block wherever it is used.")
        tip = "Show the layers inside. A change there applies to every use."
        self.open = make_button("Open", tip, self._open, "")
        tip = "Offer this block, as it is now, in every project."
        self.keep = make_button("Keep in Palette", tip, library.keep_selected, "")
        self.name.entered.connect(self._rename)
        row = hbox(self.name, self.open, self.keep, spacing=theme.gap)
        self.frozen = QCheckBox("Frozen")
        self.frozen.setToolTip(tooltip("Keep all the parameters of this use as they are."))
        self.frozen.clicked.connect(self._toggle_frozen)
        vbox(Label("Block name", "caption"), row, self.frozen, parent=self, spacing=3)

    def refresh(self) -> None:
        name = self._library.selected_block()
        self.name.show_text(name or "")
        self.setVisible(name is not None)
        states, marks = self._editor.frozen_in_selection(), Qt.CheckState
        some = marks.PartiallyChecked if False in states else marks.Checked
        self.frozen.setCheckState(some if True in states else marks.Unchecked)
        self.frozen.setVisible(bool(states))

    def _toggle_frozen(self) -> None:
        self._editor.freeze_selection(False in self._editor.frozen_in_selection())
        self.refresh()

    def _rename(self, new: str) -> None:
        if old := self._library.selected_block():
            self._editor.try_edit(lambda document: blocks.rename(document, old, new))

    def _open(self) -> None:
        if node := self._editor.selected_node:
            self._editor.open_block(node.id)


class LayerSettings(QWidget):
    """The selected layer's name, shapes, cost, problems, form and help."""

    def __init__(self, editor: Editor, library: BlockLibrary, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self.name = _name_field("Name", "Click to rename.")
        self.name.setProperty("role", "heading")
        self.help_button = QPushButton("Help")
        self.help_button.setCheckable(True)
        self.help_button.setProperty("role", "link")
        self.more_button = QPushButton("More")
        self.more_button.setCheckable(True)
        self.more_button.setProperty("role", "link")
        self.more_button.setToolTip("Show the settings that few networks need.")
        self.shapes = Label(role="caption", wrap=True)
        self.cost = Label(role="caption", wrap=True)
        self.block = BlockControls(editor, library, theme)
        self.formula = FormulaEditor(theme)
        self.fields = FormGrid(theme)
        self.choices = LayerChoices(editor)
        self.problems = ProblemList(editor, theme, beside_node=True)
        self.help = HelpCard(theme)

        heading = hbox((self.name, 1), self.more_button, self.help_button)
        details = self.shapes, self.cost, self.problems
        forms = self.block, self.formula, self.fields, self.choices
        vbox(heading, *details, *forms, self.help, STRETCH, parent=self, spacing=4)
        self.name.entered.connect(self._rename)
        self.help_button.toggled.connect(self._show_help)
        self.more_button.toggled.connect(self._show_more)
        self.formula.edited.connect(self._configure)
        self.fields.edited.connect(self._configure)
        self.fields.refused.connect(editor.refused.emit)

    def show_node(self, node: Node) -> None:
        planned, layer = self._editor.planned_node(node.id), node.layer
        self.name.show_text(node.name)
        self.shapes.setText(_describe_shapes(planned) if planned else layer.kind)
        self.cost.set_text_or_hide(self._describe_cost(node, planned))
        self.problems.show_problems(self._editor.problems_at(node.id))
        self.block.refresh()
        if isinstance(layer, FormulaLayer):
            self.formula.show_layer(layer, (self._editor.path, node.id))
        self.formula.setVisible(isinstance(layer, FormulaLayer))
        self._show_fields(node)
        self.choices.show_node(node)
        self._show_help()

    def _show_fields(self, node: Node) -> None:
        hidden = {*_own_controls(node.layer), *unused_settings(self._editor.graph, node)}
        rare, shows_all = untouched_rare_settings(node.layer) - hidden, self.more_button.isChecked()
        self.more_button.setVisible(bool(rare))
        self.more_button.setText("Fewer" if shows_all else "More")
        self.fields.show_record(
            node.layer, self.formula.field, hidden if shows_all else hidden | rare
        )

    def _show_more(self) -> None:
        if node := self._editor.selected_node:
            self._show_fields(node)

    def _describe_cost(self, node: Node, planned: PlannedNode | None) -> str:
        plan = self._editor.plan
        if isinstance(node.layer, Input) and self._editor.scope is None:
            return describe_data(plan)
        if planned is None:
            return ""
        parts = [describe_cost(planned.cost)]
        if planned.tied_to:
            count = sum(prod(spec.shape) for spec in roles.parameters_within(plan, planned))
            parts.insert(0, format_count(count, "shared parameter"))
        return " · ".join(filter(None, parts))

    def _show_help(self) -> None:
        if not (node := self._editor.selected_node):
            return
        help, settings = node.layer.help(), node.layer.settings()
        if isinstance(node.layer, Block):
            name, entries = node.layer.definition, self._editor.palette()
            help = next((entry.help for entry in entries if entry.title == name), help)
        elif planned := self._editor.planned_node(node.id):
            help = help._replace(formula=forward_formula(planned))
        self.help.show_help(help, [setting.name for setting in settings])
        # A layer without settings leaves room for its help, so that is always shown.
        self.help.setVisible(not settings or self.help_button.isChecked())
        self.help_button.setVisible(bool(settings))
        self.help_button.setText("Hide help" if self.help_button.isChecked() else "Help")
        self.help_button.setToolTip(help_tooltip(help))

    def _rename(self, name: str) -> None:
        if node := self._editor.selected_node:
            self._editor.rename(node.id, name)

    def _configure(self, layer: Layer) -> None:
        if node := self._editor.selected_node:
            self._editor.configure(node.id, layer)


class LayerDescription(QWidget):
    """What stands in for `LayerSettings` where nothing can be edited."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self.name = ElidedLabel(role="heading")
        self.shapes, self.details = (Label(role="caption", wrap=True) for _ in range(2))
        labels = self.name, self.shapes, self.details
        vbox(*labels, STRETCH, parent=self, margins=(0, 4, 0, 0), spacing=4)

    def show_node(self, node: Node) -> None:
        planned, caption = self._editor.planned_node(node.id), node.layer.caption()
        self.name.setText(self._editor.plan.qualified_name(planned.path) if planned else node.name)
        self.shapes.setText(_describe_shapes(planned) if planned else node.layer.kind)
        parts = "" if caption == node.layer.kind else caption, _count_parameters(planned)
        self.details.set_text_or_hide(" · ".join(filter(None, parts)))


class ProjectSummary(QWidget):
    """The project's description, total cost and data, shown while no layer is selected."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._is_read_only = editor.is_read_only
        self.description = Label(wrap=True)
        self.cost = Label(role="caption", wrap=True)
        self.data = Label(role="caption", wrap=True)
        labels = self.description, self.cost, self.data
        vbox(*labels, STRETCH, parent=self, margins=(0, 4, 0, 0), spacing=theme.gap)

    def show_plan(self, plan: Plan) -> None:
        if self._is_read_only:
            self.description.setText("Select a layer to see its parameters and values.")
            self.cost.setText(format_count(plan.parameter_count, "parameter"))
            self.data.hide()
            return
        description = plan.document.description or "Select a layer to edit it."
        self.description.setText(shorten(description, _MAX_DESCRIPTION_LENGTH, placeholder="…"))
        self.cost.set_text_or_hide(describe_cost(plan.cost))
        self.data.setText(describe_data(plan))


def _count_parameters(planned: PlannedNode | None) -> str:
    count = planned.cost.parameters if planned else 0
    return format_count(count, "parameter") if count else ""


def _name_field(name: str, tip: str) -> TextField:
    field = TextField(name)
    field.setToolTip(tip)
    field.setMaxLength(MAX_NAME_LENGTH)
    return field


def _own_controls(layer: Layer) -> tuple[str, ...]:
    """The settings that are left out of a layer's form because another control has them."""
    if isinstance(layer, Block):
        return "definition", "input_ports", "output_ports"
    if isinstance(layer, FormulaLayer):
        return ("expression",)
    return ("field",) if isinstance(layer, Input) else ()


def _describe_shapes(planned: PlannedNode) -> str:
    inputs = [format_spec(spec) for spec in planned.inputs]
    if isinstance(planned.layer, Loss) and planned.ports[-1] == TARGET_PORT:
        inputs[-1] = f"target {inputs[-1]}"
    outputs = map(format_spec, planned.outputs[: planned.output_count])
    shapes = " → ".join(filter(None, (", ".join(inputs), ", ".join(outputs))))
    return f"{planned.node.layer.kind} · {shapes}"
