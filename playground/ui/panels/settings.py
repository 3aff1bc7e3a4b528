"""The top of the inspector: the selected layer's form, or with none selected, the project's."""

from dataclasses import replace
from textwrap import shorten

from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from playground.model.document import Node, Training
from playground.model.edits import MAX_NAME_LENGTH
from playground.model.layers import Input, Layer, format_shape
from playground.model.plan import Plan
from playground.ui.editor import Editor
from playground.ui.forms import Form, TextField
from playground.ui.labels import ElidedLabel, Label
from playground.ui.text import counted, help_of, tooltip
from playground.ui.theme import Theme

_COLUMNS = 5
_LONGEST_DESCRIPTION = 240


class Fields(QWidget):
    """A layer's form, laid out in a grid with each label above its field."""

    def __init__(self, layer: Layer, theme: Theme) -> None:
        super().__init__()
        self.form = Form(layer, self)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 4 if self.form.widgets else 0, 0, 0)
        grid.setHorizontalSpacing(theme.gap)
        grid.setVerticalSpacing(2)
        for column in range(_COLUMNS):
            grid.setColumnStretch(column, 1)
        for index, (setting, widget) in enumerate(self.form.widgets.items()):
            row, column = divmod(index, _COLUMNS)
            grid.addWidget(Label(setting.label, "caption"), 2 * row, column)
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addWidget(widget, 2 * row + 1, column)


class LayerSettings(QWidget):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor, self._theme = editor, theme
        self.fields: Fields | None = None
        self.name = TextField()
        self.name.setProperty("role", "heading")
        self.name.setAccessibleName("Name")
        self.name.setToolTip("Click to rename.")
        self.name.setMaxLength(MAX_NAME_LENGTH)
        self.name.entered.connect(self._rename)
        self.count = Label(role="caption")
        self.shapes = ElidedLabel(role="caption")
        self.note = Label(wrap=True)

        heading = QHBoxLayout()
        heading.addWidget(self.name, 1)
        heading.addWidget(self.count)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(4)
        self._column.addLayout(heading)
        self._column.addWidget(self.shapes)
        self._column.addWidget(self.note)
        self._column.addStretch()

    def show_node(self, node: Node) -> None:
        plan = self._editor.plan
        step = plan.steps.get((node.id,))
        self.name.show_text(node.name)
        count = step.cost.parameters if step else 0
        self.count.setText(counted(count, "parameter") if count else "")
        signals = (*step.inputs, step.output) if step else ()
        flow = " → ".join(format_shape(signal.shape) for signal in signals)
        self.shapes.setText(f"{node.layer.kind} · {flow}" if flow else node.layer.kind)
        self.shapes.setToolTip(tooltip(help_of(type(node.layer))))
        self._show_fields(node.layer)
        self._show_note(node, plan)

    def _show_fields(self, layer: Layer) -> None:
        if self.fields and type(self.fields.form.record) is type(layer):
            self.fields.form.show(layer)
            return
        if self.fields:
            self.fields.hide()
            self.fields.deleteLater()
        self.fields = Fields(layer, self._theme)
        self.fields.form.edited.connect(self._configure)
        self.fields.form.refused.connect(self._editor.refused)
        self._column.insertWidget(self._column.indexOf(self.note), self.fields)
        previous: QWidget = self.name
        for widget in self.fields.form.widgets.values():
            QWidget.setTabOrder(previous, widget)
            previous = widget

    def _show_note(self, node: Node, plan: Plan) -> None:
        problems = [problem for problem in plan.problems if problem.path[:1] == (node.id,)]
        role, text = "muted", "" if node.layer.settings() else help_of(type(node.layer))
        if problems:
            role = "error" if any(problem.blocking for problem in problems) else "warning"
            text = " ".join(problem.message for problem in problems)
        elif isinstance(node.layer, Input):
            text = plan.data.credit
        self.note.setText(text)
        self.note.set_role(role)
        self.note.setVisible(bool(text))

    def _rename(self, name: str) -> None:
        if node := self._editor.current:
            self._editor.rename(node.id, name)

    def _configure(self, layer: Layer) -> None:
        if node := self._editor.current:
            self._editor.configure(node.id, layer)


class ProjectSettings(QWidget):
    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor = editor
        self.description = Label(wrap=True)
        self.data = Label(role="caption", wrap=True)
        self._form = Form(editor.document.training, self, only=("epochs",))
        self._form.edited.connect(self._set_training)
        self._form.refused.connect(editor.refused)

        row = QHBoxLayout()
        for setting, widget in self._form.widgets.items():
            widget.setMaximumWidth(80)
            row.addWidget(Label(f"{setting.label} in the exported script", "caption"), 1)
            row.addWidget(widget)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addWidget(self.description)
        column.addWidget(self.data)
        column.addStretch()
        column.addLayout(row)

    def show_plan(self, plan: Plan) -> None:
        data = plan.data
        description = plan.document.description or "Select a layer to edit it."
        self.description.setText(shorten(description, _LONGEST_DESCRIPTION, placeholder="…"))
        self.data.setText(
            f"{data.credit} {data.train_size:,} to train, {data.test_size:,} to test."
        )
        self._form.show(plan.document.training)

    def _set_training(self, training: Training) -> None:
        self._editor.commit(replace(self._editor.document, training=training))
