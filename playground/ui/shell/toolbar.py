"""The toolbar under the menus."""

from collections.abc import Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolBar, QToolButton, QWidget

from playground.app.editor import Editor
from playground.model.editing import roles
from playground.model.optimizers import SGD
from playground.model.parts import OPTIMIZER, RUN, DocumentPart
from playground.schema import Record
from playground.ui.panels.data.picker import SourcePicker
from playground.ui.shell.actions import MenuActions
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.forms import RecordForm, setting_label
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import STRETCH, add_items, hbox
from playground.ui.widgets.pickers import KindPicker

_SPACING = 4


class Toolbar(QToolBar):
    """The run's buttons, and the settings that are changed most often.

    Where the window is too narrow for all the settings, it leaves some to the Training panel.
    """

    def __init__(
        self, editor: Editor, actions: MenuActions, step_node: QAction, theme: Theme
    ) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self.toggleViewAction().setVisible(False)
        self._editor = editor
        self.train, self.data = train_button(actions.train, "Pause"), SourcePicker(editor)
        self.optimizer = KindPicker(OPTIMIZER, editor)
        self._groups: dict[QWidget, QWidget] = {}
        """Each setting's widget, and the widget that holds it together with its label."""
        self._buttons = [
            self.train,
            *map(action_button, (*actions.phases, step_node, actions.reset)),
        ]
        content, margins = QWidget(), (theme.margin - 2, 4, theme.margin - 2, theme.gap)
        content.setStyleSheet('QToolButton[role="compact"] { padding: 5px 2px; }')
        content.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.addWidget(content)
        self._row = hbox(*self._buttons, parent=content, margins=margins, spacing=_SPACING)
        self._add_labelled(Label("Data", "caption"), self.data)
        self._add_labelled(Label(OPTIMIZER.title, "caption"), self.optimizer)
        self.lr = self._add_setting(OPTIMIZER, SGD(), "lr")
        self.momentum = self._add_setting(OPTIMIZER, SGD(), "momentum")
        self.batch_size = self._add_setting(RUN, editor.document.training, "batch_size")
        add_items(self._row, STRETCH)
        self._tips = {x: x.toolTip() for x in (self.optimizer, self.lr, self.momentum)}
        self.optimizer.activated.connect(self._name_own_optimizers)
        editor.changed.connect(self._show_own_optimizers)
        editor.changed.connect(self._fit)

    def _add_setting(self, part: DocumentPart, example: Record, name: str) -> QWidget:
        """Add the field for a setting, which the `example` has and the part's record may lack."""
        form = RecordForm(example, self, only=(name,))
        form.edited.connect(lambda record: self._editor.put(part, record))
        if part is OPTIMIZER:
            form.edited.connect(self._name_own_optimizers)
        form.refused.connect(self._editor.refused.emit)

        def show() -> None:
            if name in (record := part.get(self._editor.document)).values():
                form.show(record)

        self._editor.changed.connect(show)
        show()
        ((setting, widget),) = form.widgets.items()
        widget.setFixedWidth((9 if name == "lr" else 6) * self.fontMetrics().horizontalAdvance("0"))
        self._add_labelled(setting_label(setting), widget)
        return widget

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        """Show as many settings as fit. An optimizer is never named without its momentum."""
        margins, has_momentum = (
            self._row.contentsMargins(),
            hasattr(self._editor.document.optimizer, "momentum"),
        )
        optimizer = [self.optimizer, self.momentum] if has_momentum else [self.optimizer]
        room, shown = self.width() - margins.left() - margins.right(), list[QWidget]()

        def width(widgets: Iterable[QWidget]) -> int:
            return sum(
                x.sizeHint().boundedTo(x.maximumSize()).expandedTo(x.minimumSize()).width()
                + _SPACING
                for x in widgets
            )

        room -= width(self._buttons)
        for widgets in ([self.lr], optimizer, [self.data], [self.batch_size]):
            if (room := room - width(self._groups[x] for x in widgets)) >= 0:
                shown += widgets
        for widget, group in self._groups.items():
            group.setVisible(widget in shown)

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
        self._groups[widget] = group = QWidget()
        hbox(label, widget, parent=group, margins=(2, 0, 0, 0), spacing=_SPACING)
        group.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._row.addWidget(group)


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
