"""The Inspect panel: settings, the table of parameters, and the chosen parameter's pictures."""

from playground.probes.parameters import Detail, ParameterDetail, Rows
from playground.ui.editor import Editor
from playground.ui.focus import Focus
from playground.ui.labels import rule
from playground.ui.library import Library
from playground.ui.panels.detail import ParameterView
from playground.ui.panels.fields import Page
from playground.ui.panels.parameters import ParameterTable
from playground.ui.panels.settings import LayerSettings, ProjectSummary
from playground.ui.run import Run
from playground.ui.showing import Watch, WhileShown
from playground.ui.theme import Theme


class Inspector(Page):
    def __init__(
        self, editor: Editor, run: Run, focus: Focus, library: Library, theme: Theme
    ) -> None:
        super().__init__("Inspector", theme)
        self._editor = editor
        self.layer = LayerSettings(editor, library, theme)
        self.project = ProjectSummary(theme)
        self.table = ParameterTable(theme)
        self.detail = ParameterView(theme)

        self.column.addWidget(self.layer)
        self.column.addWidget(self.project)
        # These two ask for little and stretch, so that the page scrolls only as a last resort.
        self.column.addWidget(self.table, 2)
        self.column.addWidget(rule())
        self.column.addWidget(self.detail, 3)

        editor.changed.connect(self._list_parameters)
        editor.selection_changed.connect(self._follow_selection)
        changes = editor.changed, editor.selection_changed, editor.scope_changed
        WhileShown(self, self._show_settings, *changes)
        self.table.chosen.connect(lambda: focus.set(parameter=self.table.key))
        Watch(self, run, Rows, lambda rows: self.table.show_values(rows or ()))
        self._detail: Watch[ParameterDetail] = Watch(
            self, run, lambda: Detail(focus.parameter) if focus.parameter else None,
            lambda detail: self.detail.show_detail(detail, self._detail.step), focus.changed,
        )  # fmt: skip

    def _list_parameters(self) -> None:
        """Even while hidden, so that the worker is never asked for a parameter that is gone."""
        self.table.show_specs(self._editor.plan.parameters)

    def _follow_selection(self) -> None:
        if node := self._editor.current:
            self.table.choose_within((*self._editor.path, node.id))

    def _show_settings(self) -> None:
        if node := self._editor.current:
            self.project.hide()
            self.layer.show_node(node)
            self.layer.show()
        else:
            self.layer.hide()
            self.project.show_plan(self._editor.plan)
            self.project.show()
