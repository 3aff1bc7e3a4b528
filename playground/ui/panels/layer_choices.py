"""The inspector's choices that depend on the project: a node's field, its tie and its objective."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtWidgets import QComboBox, QWidget

from playground.app.editor import Editor
from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.layers import Input, Loss
from playground.model import objectives
from playground.model.document import Node, port_name
from playground.model.editing import roles
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import ComboBox, TextField
from playground.ui.widgets.labels import Label, ignore_width_hint
from playground.ui.widgets.layouts import hbox, vbox

Choices = Sequence[tuple[str, Any]]
"""The text and the value of each row of a combo box."""


class _Labelled(QWidget):
    def __init__(self, title: str, tip: str, field: QWidget) -> None:
        super().__init__()
        field.setAccessibleName(title)
        self.setToolTip(tooltip(tip))
        ignore_width_hint(field)
        field.setProperty("role", "small")
        hbox((Label(title, "caption"), 1), (field, 4), parent=self)


class Choice(_Labelled):
    """A labelled combo box, which is hidden while there is nothing to choose."""

    def __init__(self, title: str, tip: str, choose: Callable[[Any], None]) -> None:
        self.box: QComboBox = ComboBox()
        super().__init__(title, tip, self.box)
        self._choices: Choices = ()
        self.box.activated.connect(lambda index: choose(self._choices[index][1]))

    def show_choices(self, choices: Choices, current: object = None) -> None:
        self.setVisible(len(choices) > 1)
        if len(choices) < 2:
            return
        if choices != self._choices:
            self._choices = choices
            self.box.clear()
            self.box.addItems([text for text, _ in choices])
        values = [value for _, value in choices]
        self.box.setCurrentIndex(values.index(current) if current in values else -1)


class LayerChoices(QWidget):
    """A row for whichever of these choices the selected node has. Most nodes have none."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self.field = Choice("Field", "The part of each sample to take.", self._set_field)
        self.port_name = TextField(placeholder=port_name(Input()))
        self.port_name.entered.connect(lambda text: self._set_field(text.strip()))
        self.port = _Labelled("Port", "The name of the block's port.", self.port_name)
        tip = "Use the settings and the weights of another layer. Its gradient is the sum of both."
        self.tie = Choice("Tied to", tip, self._set_tie)
        tip = "The objective that this loss belongs to, or that trains this layer."
        self.objective = Choice("Objective", tip, self._set_objective)
        self._parts = self.field, self.port, self.tie, self.objective
        vbox(*self._parts, parent=self, spacing=2)

    def show_node(self, node: Node) -> None:
        editor, layer = self._editor, node.layer
        field = layer.field if isinstance(layer, Input) else None
        fields = editor.plan.data.fields if isinstance(layer, Input) and not editor.path else {}
        self.field.show_choices(
            [(x.summary, x.name) for x in fields.values()], field or INPUT_FIELD
        )
        self.port.setVisible(isinstance(layer, Input) and bool(editor.path))
        self.port_name.show_text(field or "")
        self._show_tie(node)
        self._show_objective(node)
        self.setVisible(not all(part.isHidden() for part in self._parts))

    def _show_tie(self, node: Node) -> None:
        graph = self._editor.graph
        owner, *others = graph.tie_group(node.id)
        choices: list[tuple[str, int | None]] = [("Nothing", None)]
        if owner is node and others:
            choices.append((", ".join(other.name for other in others), node.id))
        candidates = roles.tie_candidates(self._editor.plan, self._editor.path, graph, node)
        choices += [(other.name, other.id) for other in candidates]
        self.tie.show_choices(choices, owner.id if others else None)

    def _show_objective(self, node: Node) -> None:
        editor, is_loss = self._editor, isinstance(node.layer, Loss)
        names = [objective.name for objective in editor.document.objectives]
        if editor.path or not names or not (is_loss or roles.has_weights(node)):
            self.objective.show_choices(())
            return
        chosen = objectives.index_of(editor.document, node.id)
        choices: list[tuple[str, int | None]] = [(name, i) for i, name in enumerate(names)]
        if not is_loss:
            planned = editor.objective_indices.get((node.id,)) if chosen is None else None
            choices.insert(
                0, ("Automatic" + ("" if planned is None else f": {names[planned]}"), None)
            )
        self.objective.show_choices(choices, chosen)

    def _set_field(self, name: str) -> None:
        node = self._editor.selected_node
        if not (node and isinstance(node.layer, Input)):
            return
        try:
            default = port_name(Input()) if self._editor.path else INPUT_FIELD
            layer = Input(None if name in ("", default) else name)
        except UserError as error:
            self._editor.refused.emit(str(error))
        else:
            self._editor.configure(node.id, layer)

    def _set_tie(self, owner: int | None) -> None:
        if node := self._editor.selected_node:
            self._editor.tie(node.id, owner)

    def _set_objective(self, index: int | None) -> None:
        if node := self._editor.selected_node:
            self._editor.try_edit(lambda document: objectives.assign(document, node.id, index))
