"""The Inspect panel: the selected layer's settings, over its parameters or what it gives."""

from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QTabBar

from playground.probes.parameters import ParameterDetail, ParameterDetailProbe, ParameterRowsProbe
from playground.probes.sample import is_attention, is_recurrent
from playground.ui.panels.block_library import BlockLibrary
from playground.ui.panels.health import FindingList
from playground.ui.panels.layer_settings import LayerSettings, ProjectSummary
from playground.ui.panels.parameter_table import ParameterTable
from playground.ui.panels.parameter_view import ParameterView
from playground.ui.views.activations import AttentionView, FeatureMapView, StateView
from playground.ui.views.scatter import ProjectionView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.labels import separator, with_accessible_name
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible

PARAMETERS, VALUES, PROJECTION = range(3)
_MIN_VIEW_HEIGHT = 220


class Inspector(SidePage):
    def __init__(self, context: ViewContext, library: BlockLibrary) -> None:
        super().__init__("Inspector", context.theme)
        editor, run, focus, theme = context.editor, context.run, context.focus, context.theme
        self._context, self._preferred_tab = context, PARAMETERS
        self.layer, self.project = LayerSettings(editor, library, theme), ProjectSummary(theme)
        self.findings = FindingList(context, beside_node=True)
        self.tabs = with_accessible_name(QTabBar(), "Details")
        self.filter = with_accessible_name(QLineEdit(placeholderText="Filter"), "Filter parameters")
        self.table, self.detail, self._separator = (
            ParameterTable(theme),
            ParameterView(theme),
            separator(),
        )
        self.maps, self.projection = FeatureMapView(context), ProjectionView(context)
        self.attention, self.states = AttentionView(context), StateView(context)
        self._lay_out()

        editor.changed.connect(self._list_parameters)
        editor.selection_changed.connect(self._follow_selection)
        changes = editor.changed, editor.selection_changed, editor.scope_changed
        RefreshWhenVisible(self, self._show_settings, *changes)
        RefreshWhenVisible(self, self._show_findings, run.updated, *changes)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        self.filter.textChanged.connect(self.table.filter)
        self.table.key_changed.connect(lambda: focus.set(parameter=self.table.key))
        focus.changed.connect(lambda: self.table.select_key(focus.parameter))
        self.detail.clicked.connect(
            lambda pin, part, twice: focus.select_weight(pin, part, pin=twice)
        )
        ProbeWatcher(
            self.table,
            run,
            lambda: ParameterRowsProbe(trends=True),
            lambda x: self.table.show_values(x or ()),
        )
        self._detail: ProbeWatcher[ParameterDetail] = ProbeWatcher(
            self.detail, run, lambda: ParameterDetailProbe(focus.parameter) if focus.parameter else None,
            lambda detail: self.detail.show_detail(detail, self._detail.step), focus.changed,
        )  # fmt: skip

    def _lay_out(self) -> None:
        self.tabs.setProperty("role", "small")
        self.tabs.setExpanding(False)
        self.tabs.setUsesScrollButtons(False)
        for title in ("Parameters", "Values", "Projection"):
            self.tabs.addTab(title)
        self.filter.setProperty("role", "small")
        self.filter.setMaximumWidth(110)
        heading = QHBoxLayout()
        heading.addWidget(self.tabs, 1)
        heading.addWidget(self.filter)
        for widget in (self.layer, self.project, self.findings):
            self.column.addWidget(widget)
        self.column.addLayout(heading)
        # These ask for little and stretch, so that the page scrolls only as a last resort.
        self.column.addWidget(self.table, 2)
        self.column.addWidget(self._separator)
        self.column.addWidget(self.detail, 3)
        for view in (self.attention, self.states, self.maps, self.projection):
            view.setMinimumHeight(_MIN_VIEW_HEIGHT)
            self.column.addWidget(view, 1)
            view.hide()

    def _list_parameters(self) -> None:
        """Even while hidden, so that the worker is never asked for a parameter that is gone."""
        self.table.show_specs(self._context.plan.parameters)

    def _follow_selection(self) -> None:
        if path := self._context.selected_layer:
            self.table.select_within(path)

    def _on_tab_changed(self, tab: int) -> None:
        self._preferred_tab = tab
        self._show_tab(tab)

    def _show_tab(self, tab: int) -> None:
        path = self._context.inspected_layer
        step = self._context.plan.nodes[path] if path else None
        for widget in (self.filter, self.table, self._separator, self.detail):
            widget.setVisible(tab == PARAMETERS)
        self.attention.setVisible(tab == VALUES and step is not None and is_attention(step))
        self.states.setVisible(tab == VALUES and step is not None and is_recurrent(step))
        self.maps.setVisible(tab == VALUES and self.states.isHidden())
        self.projection.setVisible(tab == PROJECTION)
        self.tabs.blockSignals(True)
        self.tabs.setCurrentIndex(tab)
        self.tabs.blockSignals(False)

    def _show_settings(self) -> None:
        editor, path = self._context.editor, self._context.selected_layer
        if node := editor.selected_node:
            self.project.hide()
            self.layer.show_node(node)
            self.layer.show()
        else:
            self.layer.hide()
            self.project.show_plan(editor.plan)
            self.project.show()
        # A layer without parameters has only its values to show.
        watched = self._context.inspected_layer
        bare = watched and watched == path and not editor.plan.nodes[watched].cost.parameters
        self._show_tab(
            VALUES if bare and self._preferred_tab == PARAMETERS else self._preferred_tab
        )

    def _show_findings(self) -> None:
        path, findings = self._context.selected_layer, self._context.run.snapshot.findings
        own = tuple(each for each in findings if path and each.path[: len(path)] == path)
        self.findings.show_findings(own)
        self.findings.setVisible(bool(own))
