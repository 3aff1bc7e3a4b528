"""The strip under the menus: the run's buttons and the settings that are changed most."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QToolBar, QToolButton, QWidget

from playground.ui.actions import Actions
from playground.ui.data.picker import SourcePicker
from playground.ui.editor import Editor
from playground.ui.forms import Form
from playground.ui.labels import Label
from playground.ui.pickers import OPTIMIZER, RUN, KindPicker, Part
from playground.ui.theme import Theme


class Toolbar(QToolBar):
    def __init__(self, editor: Editor, actions: Actions, step_node: QAction, theme: Theme) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self.toggleViewAction().setVisible(False)
        self._editor, self._theme = editor, theme
        self._forms: list[tuple[Part, Form]] = []
        strip = QWidget()
        self.addWidget(strip)
        self._row = QHBoxLayout(strip)
        self._row.setContentsMargins(theme.margin - 2, 4, theme.margin - 2, theme.gap)
        self._row.setSpacing(theme.gap)

        self.train = _train_button(actions.train)
        self._row.addWidget(self.train)
        for action in (*actions.phases, step_node, actions.reset):
            self._row.addWidget(_button(action))
        self.data = SourcePicker(editor)
        self._add_labelled("Data", self.data)
        self._add_labelled(OPTIMIZER.title, KindPicker(OPTIMIZER, editor))
        self._add_setting(OPTIMIZER, "rate")
        self._add_setting(RUN, "batch_size")
        self._row.addStretch()
        self._row.addWidget(_button(actions.export))
        editor.changed.connect(self._refresh)

    def _add_setting(self, part: Part, name: str) -> None:
        form = Form(part.read(self._editor), self, only=(name,))
        form.edited.connect(lambda record: part.write(self._editor, record))
        form.refused.connect(self._editor.refused.emit)
        self._forms.append((part, form))
        for setting, widget in form.widgets.items():
            digits = 9 if setting.type is float else 7
            widget.setFixedWidth(digits * self.fontMetrics().horizontalAdvance("0"))
            self._add_labelled(setting.label, widget)

    def _add_labelled(self, text: str, widget: QWidget) -> None:
        self._row.addSpacing(2)
        self._row.addWidget(Label(text, "caption"))
        self._row.addWidget(widget)

    def _refresh(self) -> None:
        for part, form in self._forms:
            form.show(part.read(self._editor))


def _button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


def _train_button(action: QAction) -> QToolButton:
    button = _button(action)
    button.setProperty("role", "primary")
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.setIconSize(QSize(14, 14))
    # Wide enough for either word, so that its neighbours stay put when it becomes Pause.
    button.setFixedWidth(button.fontMetrics().horizontalAdvance("Pause") + 50)
    return button
