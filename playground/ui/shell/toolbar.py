"""The toolbar under the menus."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar, QToolButton, QWidget

from playground.app.editor import Editor
from playground.model.editing import roles
from playground.model.parts import OPTIMIZER, RUN, DocumentPart
from playground.ui.panels.data.picker import SourcePicker
from playground.ui.shell.actions import MenuActions
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import RecordForm, setting_label
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import STRETCH, add_items, hbox
from playground.ui.widgets.pickers import KindPicker


class Toolbar(QToolBar):
    """The run's buttons, and the settings that are changed most often.

    It sets the window's minimum width, so it is spaced tightly to stay within 1280 pixels.
    """

    def __init__(
        self, editor: Editor, actions: MenuActions, step_node: QAction, theme: Theme
    ) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self.toggleViewAction().setVisible(False)
        self._editor = editor
        self.train, self.data = train_button(actions.train, "Pause"), SourcePicker(editor)
        buttons = map(action_button, (*actions.phases, step_node, actions.reset))
        content, margins = QWidget(), (theme.margin - 2, 4, theme.margin - 2, theme.gap)
        content.setStyleSheet('QToolButton[role="compact"] { padding: 5px 2px; }')
        self.addWidget(content)
        self._row = hbox(self.train, *buttons, parent=content, margins=margins, spacing=4)
        self._add_labelled(Label("Data", "caption"), self.data)
        self.optimizer = KindPicker(OPTIMIZER, editor)
        self._add_labelled(Label(OPTIMIZER.title, "caption"), self.optimizer)
        self.lr = self._add_setting(OPTIMIZER, "lr")
        self._tips = {widget: widget.toolTip() for widget in (self.optimizer, self.lr)}
        self.optimizer.activated.connect(self._name_own_optimizers)
        editor.changed.connect(self._show_own_optimizers)
        self._add_setting(RUN, "batch_size")
        add_items(self._row, STRETCH, action_button(actions.export))

    def _add_setting(self, part: DocumentPart, name: str) -> QWidget:
        form = RecordForm(part.get(self._editor.document), self, only=(name,))
        form.edited.connect(lambda record: self._editor.put(part, record))
        if part is OPTIMIZER:
            form.edited.connect(self._name_own_optimizers)
        form.refused.connect(self._editor.refused.emit)
        self._editor.changed.connect(lambda: form.show(part.get(self._editor.document)))
        ((setting, widget),) = form.widgets.items()
        digits = 9 if setting.type is float else 7
        widget.setFixedWidth(digits * self.fontMetrics().horizontalAdvance("0"))
        self._add_labelled(setting_label(setting), widget)
        return widget

    def _show_own_optimizers(self) -> None:
        """Switch the project's optimizer off while no objective uses it, and say why."""
        document = self._editor.document
        note = roles.own_optimizers_note(document)
        for widget, tip in self._tips.items():
            widget.setEnabled(roles.is_project_optimizer_used(document))
            widget.setToolTip(tooltip(note) if note else tip)

    def _name_own_optimizers(self) -> None:
        if note := roles.own_optimizers_note(self._editor.document):
            self._editor.refused.emit(note)

    def _add_labelled(self, label: Label, widget: QWidget) -> None:
        self._row.addSpacing(2)
        add_items(self._row, label, widget)


def action_button(action: QAction, role: str = "compact") -> QToolButton:
    button = QToolButton()
    button.setProperty("role", role)
    button.setDefaultAction(action)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def train_button(action: QAction, longest_text: str) -> QToolButton:
    button = action_button(action, "primary")
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setIconSize(QSize(14, 14))
    # Wide enough for either word, so that its neighbours stay put when it becomes Pause.
    button.setFixedWidth(button.fontMetrics().horizontalAdvance(longest_text) + 50)
    return button
