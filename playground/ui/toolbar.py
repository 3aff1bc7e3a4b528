"""The strip under the menus: the run's buttons and the settings that are changed most."""

from collections.abc import Iterable
from dataclasses import replace

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QToolButton, QWidget

from playground.data import SOURCES
from playground.model.document import Training
from playground.model.optimizers import Optimizer
from playground.ui.actions import Actions
from playground.ui.editor import Editor
from playground.ui.forms import Form
from playground.ui.labels import Label
from playground.ui.text import tooltip
from playground.ui.theme import Theme


class Toolbar(QWidget):
    def __init__(self, editor: Editor, actions: Actions, theme: Theme) -> None:
        super().__init__()
        self._editor, self._theme = editor, theme
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(theme.margin, theme.gap, theme.margin, theme.gap + 2)
        self._row.setSpacing(theme.gap)

        self._row.addWidget(_train_button(actions.train))
        for action in (*actions.phases, actions.reset):
            self._row.addWidget(_button(action))

        self._data = QComboBox()
        self._data.setAccessibleName("Data")
        for kind, source in SOURCES.items():
            self._data.addItem(source().describe().title, kind)
        self._data.activated.connect(self._choose_data)
        self._add_labelled("Data", self._data)

        self._optimizer = Form(editor.document.optimizer, self)
        self._optimizer.edited.connect(self._set_optimizer)
        self._training = Form(editor.document.training, self, only=("batch_size", "seed"))
        self._training.edited.connect(self._set_training)
        self._add_forms((self._optimizer, self._training))

        self._row.addStretch()
        self._row.addWidget(_button(actions.export))
        editor.changed.connect(self._refresh)
        self._refresh()

    def _add_forms(self, forms: Iterable[Form]) -> None:
        digit = self.fontMetrics().horizontalAdvance("0")
        for form in forms:
            form.refused.connect(self._editor.refused)
            for setting, widget in form.widgets.items():
                widget.setMinimumWidth(digit * (7 if setting.type is float else 6))
                widget.setMaximumWidth(digit * 9)
                self._add_labelled(setting.label, widget)

    def _add_labelled(self, text: str, widget: QWidget) -> None:
        self._row.addSpacing(self._theme.gap)
        self._row.addWidget(Label(text, "caption"))
        self._row.addWidget(widget)

    def _choose_data(self) -> None:
        source = SOURCES[self._data.currentData()]
        if not isinstance(self._editor.document.data, source):
            self._editor.commit(replace(self._editor.document, data=source()))

    def _set_optimizer(self, optimizer: Optimizer) -> None:
        self._editor.commit(replace(self._editor.document, optimizer=optimizer))

    def _set_training(self, training: Training) -> None:
        self._editor.commit(replace(self._editor.document, training=training))

    def _refresh(self) -> None:
        document = self._editor.document
        self._data.setCurrentIndex(self._data.findData(document.data.kind))
        self._data.setToolTip(tooltip(self._editor.plan.data.credit))
        self._optimizer.show(document.optimizer)
        self._training.show(document.training)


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
