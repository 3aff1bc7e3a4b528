"""The strip under the menus: the run's buttons and the settings that are changed most."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QToolBar, QToolButton, QWidget

from playground.app.editor import Editor
from playground.ui.panels.data.picker import SourcePicker
from playground.ui.shell.actions import MenuActions
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.forms import RecordForm
from playground.ui.widgets.labels import Label
from playground.ui.widgets.pickers import OPTIMIZER, RUN, DocumentPart, KindPicker


class Toolbar(QToolBar):
    def __init__(
        self, editor: Editor, actions: MenuActions, step_node: QAction, theme: Theme
    ) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self.toggleViewAction().setVisible(False)
        self._editor, self._theme = editor, theme
        self._forms: list[tuple[DocumentPart, RecordForm]] = []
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
        self._add_setting(OPTIMIZER, "lr")
        self._add_setting(RUN, "batch_size")
        self._row.addStretch()
        self._row.addWidget(_button(actions.export))
        editor.changed.connect(self._refresh)

    def _add_setting(self, part: DocumentPart, name: str) -> None:
        form = RecordForm(part.read(self._editor), self, only=(name,))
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
