"""The Inspect tab: settings, the table of parameters, and the chosen parameter's pictures."""

from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from playground.ui.editor import Editor
from playground.ui.labels import rule
from playground.ui.panels.detail import ParameterView
from playground.ui.panels.parameters import ParameterTable
from playground.ui.panels.settings import LayerSettings, ProjectSettings
from playground.ui.run import Run
from playground.ui.theme import Theme

# The same for most selections, so that the table stays put as one clicks from layer to layer.
_SETTINGS_HEIGHT = 104


class Inspector(QWidget):
    def __init__(self, editor: Editor, run: Run, theme: Theme) -> None:
        super().__init__()
        self._editor, self._run = editor, run
        self.layer = LayerSettings(editor, theme)
        self.project = ProjectSettings(editor, theme)
        self.table = ParameterTable(theme)
        self.table.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.detail = ParameterView(theme)

        settings = QHBoxLayout()
        settings.addStrut(_SETTINGS_HEIGHT)
        settings.addWidget(self.layer)
        settings.addWidget(self.project)
        column = QVBoxLayout(self)
        column.setContentsMargins(theme.margin, 8, theme.margin, theme.gap)
        column.setSpacing(theme.gap)
        column.addLayout(settings)
        column.addWidget(self.table)
        column.addWidget(rule())
        column.addWidget(self.detail, 1)
        self.setMinimumWidth(368)

        editor.changed.connect(self._show_plan)
        editor.selection_changed.connect(self._follow_selection)
        run.updated.connect(self._show_snapshot)
        self._show_plan()

    def _show_plan(self) -> None:
        self.table.show_specs(self._editor.plan.parameters)
        self._show_settings()

    def _follow_selection(self) -> None:
        if node := self._editor.current:
            self.table.choose_node(node.id)
        self._show_settings()

    def _show_settings(self) -> None:
        if node := self._editor.current:
            self.project.hide()
            self.layer.show_node(node)
            self.layer.show()
        else:
            self.layer.hide()
            self.project.show_plan(self._editor.plan)
            self.project.show()

    def _show_snapshot(self) -> None:
        snapshot = self._run.snapshot
        self.table.show_values(snapshot.parameters)
        self.detail.show_detail(snapshot.detail, snapshot.step)
