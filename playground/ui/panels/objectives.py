"""The part of the Training panel that lists the objectives, which take turns in each step."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise

from PySide6.QtWidgets import QCheckBox, QMenu, QPushButton, QWidget

from playground.app.editor import Editor
from playground.model import objectives
from playground.model.document import Document, Node
from playground.model.editing import roles
from playground.model.edits import MAX_NAME_LENGTH
from playground.model.parts import objective_optimizer
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.form_grid import FormGrid
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import TextField
from playground.ui.widgets.labels import Label, make_button, separator, with_accessible_name
from playground.ui.widgets.layouts import STRETCH, hbox, vbox
from playground.ui.widgets.pickers import KindPicker

_MAX_LISTED = 12


class ObjectiveSection(QWidget):
    """The controls for the objective at one index: its name, losses, layers and optimizer."""

    def __init__(self, index: int, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._index, self._editor, self._part = index, editor, objective_optimizer(index)
        self.name = TextField("Objective name")
        self.name.setMaxLength(MAX_NAME_LENGTH)
        self.name.setProperty("role", "heading")
        self.name.setToolTip("Click to rename.")
        tip = "Remove this objective. Its losses join the first."
        self.remove = make_button("Remove", tip, lambda: self._edit(objectives.remove))
        self.losses, self.layers = Label(role="small", wrap=True), Label(role="small", wrap=True)
        self.choose_losses = self._menu_button("Choose losses", self._fill_losses)
        self.choose_layers = self._menu_button("Choose layers", self._fill_layers)
        self.is_own = with_accessible_name(QCheckBox("Own optimizer"), "Own optimizer")
        self.is_own.setToolTip(
            tooltip("Otherwise it uses the settings of the project's optimizer.")
        )
        self.picker, self._fields = KindPicker(self._part, editor), FormGrid(theme)
        rows = (
            hbox((self.name, 1), self.remove),
            hbox((self.losses, 1), self.choose_losses),
            hbox((self.layers, 1), self.choose_layers),
            hbox(self.is_own, STRETCH, self.picker),
        )
        vbox(*rows, self._fields, parent=self, spacing=2)
        self.name.entered.connect(lambda name: self._edit(objectives.rename, name))
        self.is_own.clicked.connect(self._set_own)
        self._fields.edited.connect(partial(editor.put, self._part))
        self._fields.refused.connect(editor.refused.emit)

    @property
    def last_field(self) -> QWidget:
        return self._fields.last_field or self.picker

    def refresh(self) -> None:
        editor, document = self._editor, self._editor.document
        objective, indices = document.objectives[self._index], editor.objective_indices
        self.name.show_text(objective.name)
        losses = (x.name for x in self._loss_nodes() if indices.get((x.id,)) == self._index)
        self.losses.setText(f"Losses: {_listed(losses) or 'none yet'}")
        trained = (
            node.name + (" (chosen)" if node.id in objective.layers else "")
            for node in roles.trainable_nodes(editor.plan)
            if indices.get((node.id,)) == self._index
        )
        otherwise = "nothing" if editor.plan.program else "not known until the network is finished"
        self.layers.setText(f"Trains: {_listed(trained) or otherwise}")
        is_own = objective.optimizer is not None
        self.is_own.setChecked(is_own)
        self.picker.setVisible(is_own)
        self._fields.show_record(self._part.get(editor.document), self.picker)
        self._fields.setVisible(is_own)

    def _edit(self, change: Callable[..., Document], *arguments: object) -> None:
        # A field commits its text as it is hidden, which may be because the objective has gone.
        if self._index < len(self._editor.document.objectives):
            self._editor.try_edit(lambda document: change(document, self._index, *arguments))

    def _set_own(self, is_own: bool) -> None:
        self._edit(objectives.set_optimizer, self._editor.document.optimizer if is_own else None)

    def _loss_nodes(self) -> list[Node]:
        document = self._editor.document
        return [document.graph.by_id[id] for id in objectives.losses_of(document)]

    def _menu_button(self, name: str, fill: Callable[[QMenu], None]) -> QPushButton:
        def show_menu() -> None:
            menu.clear()
            fill(menu)
            menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

        button = with_accessible_name(make_button("Choose…", f"{name}.", show_menu), name)
        menu = with_accessible_name(QMenu(button), name)
        return button

    def _fill_losses(self, menu: QMenu) -> None:
        """A loss always has an objective, so one that is unticked goes to the next."""
        following = (self._index + 1) % len(self._editor.document.objectives)
        self._add_nodes(menu, self._loss_nodes(), following, "No losses yet")

    def _fill_layers(self, menu: QMenu) -> None:
        self._add_nodes(menu, roles.trainable_nodes(self._editor.plan), None, "No layers yet")
        menu.addSeparator()
        menu.addAction("Unticked layers are shared out automatically").setEnabled(False)

    def _add_nodes(self, menu: QMenu, nodes: list[Node], otherwise: int | None, empty: str) -> None:
        for node in nodes:
            is_own = objectives.index_of(self._editor.document, node.id) == self._index
            assign = partial(self._assign, node.id, otherwise if is_own else self._index)
            action = menu.addAction(node.name.replace("&", "&&"), assign)
            action.setCheckable(True)
            action.setChecked(is_own)
        if not nodes:
            menu.addAction(empty).setEnabled(False)

    def _assign(self, node: int, index: int | None) -> None:
        if node in self._editor.document.graph.by_id:
            self._editor.try_edit(lambda document: objectives.assign(document, node, index))


class ObjectiveList(QWidget):
    """A section for each objective, and a button to add one. Hidden until there are two losses."""

    def __init__(self, editor: Editor, theme: Theme) -> None:
        super().__init__()
        self._editor, self._theme = editor, theme
        self.sections: list[ObjectiveSection] = []
        self._title = Label("Objectives", "title")
        self.note = Label(role="caption", wrap=True)
        tip = "Let some losses train some layers, in a turn of their own, as a GAN needs."
        self.add = make_button("Add Objective", tip, lambda: editor.try_edit(objectives.add))
        self._list = vbox(spacing=theme.gap)
        heading = hbox(self._title, STRETCH, self.add)
        vbox(heading, self.note, self._list, separator(), parent=self, spacing=4)

    def refresh(self) -> None:
        document = self._editor.document
        count = len(document.objectives)
        while len(self.sections) < count:
            self.sections.append(ObjectiveSection(len(self.sections), self._editor, self._theme))
            self._list.addWidget(self.sections[-1])
            self._set_tab_order()
            self.sections[-1].refresh()
        for index, section in enumerate(self.sections):
            if index < count:
                section.refresh()
            section.setVisible(index < count)
        self.note.setText(
            "They take turns in each step, in this order."
            if count
            else "All the losses are added up, and train all the layers."
        )
        self.add.setEnabled(count < objectives.MAX_OBJECTIVES)
        self.setVisible(count > 0 or len(objectives.losses_of(document)) > 1)

    def _set_tab_order(self) -> None:
        """A new section would otherwise come last in the whole window."""
        *earlier, new = self.sections
        after = earlier[-1].last_field if earlier else self.add
        order = after, new.name, new.remove, new.choose_losses, new.choose_layers, new.is_own
        for first, second in pairwise((*order, new.picker)):
            QWidget.setTabOrder(first, second)


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _MAX_LISTED} more" if len(every) > _MAX_LISTED else ""
    return ", ".join(every[:_MAX_LISTED]) + more
