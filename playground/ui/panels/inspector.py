"""The Inspect panel: the selected layer's settings, above its parameters or activations."""

from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLineEdit, QTabBar

from playground.model.document import NodePath
from playground.model.editing import roles
from playground.model.planning.planned import ParameterSpec
from playground.probes.parameters import ParameterDetail, ParameterDetailProbe, ParameterRowsProbe
from playground.ui.panels.block_library import BlockLibrary
from playground.ui.panels.health import FindingList
from playground.ui.panels.layer_settings import LayerDescription, LayerSettings, ProjectSummary
from playground.ui.panels.parameter_heatmaps import ParameterHeatmaps
from playground.ui.panels.parameter_table import ParameterTable
from playground.ui.views.activations import FeatureMapView, StateView
from playground.ui.views.attention import AttentionView
from playground.ui.views.scatter import ProjectionView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.form_grid import SidePage
from playground.ui.widgets.labels import separator, with_accessible_name
from playground.ui.widgets.layouts import add_items, hbox
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible

PARAMETERS, VALUES, PROJECTION = range(3)
_MIN_VIEW_HEIGHT, _MIN_ATTENTION_HEIGHT = 220, 340


class Inspector(SidePage):
    """The selected layer's form and findings, above the Parameters, Values and Projection tabs."""

    def __init__(self, context: ViewContext, library: BlockLibrary | None = None) -> None:
        """There is no `library` where nothing can be edited."""
        super().__init__("Inspector", context.theme)
        editor, run, focus, theme = context.editor, context.run, context.focus, context.theme
        self._context, self._preferred_tab = context, PARAMETERS
        self.layer = LayerSettings(editor, library, theme) if library else LayerDescription(editor)
        self.project = ProjectSummary(editor, theme)
        self.findings = FindingList(context, beside_node=True)
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName("Details")
        self.filter = with_accessible_name(QLineEdit(placeholderText="Filter"), "Filter parameters")
        self.table, self.detail = ParameterTable(theme), ParameterHeatmaps(context)
        self._separator = separator()
        self.maps, self.projection = FeatureMapView(context), ProjectionView(context)
        self.attention = AttentionView(context, follows_selection=True)
        self.states = StateView(context)
        self._lay_out()

        editor.changed.connect(self._list_parameters)
        editor.selection_changed.connect(self._select_layer_parameter)
        changes = editor.changed, editor.selection_changed, editor.scope_changed
        RefreshWhenVisible(self, self._show_settings, *changes)
        RefreshWhenVisible(self, self._show_findings, run.updated, *changes)
        self.tabs.currentChanged.connect(self._on_tab_changed)
        self.filter.textChanged.connect(self.table.filter)
        self.table.key_changed.connect(lambda: focus.set(parameter=self.table.key))
        focus.changed.connect(lambda: self.table.select_key(focus.parameter))
        self.detail.clicked.connect(
            lambda pin, part, double: focus.select_weight(pin, part, pin=double)
        )
        rows_probe = partial(ParameterRowsProbe, trends=True)
        ProbeWatcher(self.table, run, rows_probe, lambda rows: self.table.show_values(rows or ()))
        self._detail_watcher: ProbeWatcher[ParameterDetail] = ProbeWatcher(
            self.detail, run, self._detail_probe, self._show_detail, focus.changed
        )

    def _detail_probe(self) -> ParameterDetailProbe | None:
        key = self._context.focus.parameter
        return ParameterDetailProbe(key) if key else None

    def _show_detail(self, detail: ParameterDetail | None) -> None:
        self.detail.show_detail(detail, self._detail_watcher.step)

    def _lay_out(self) -> None:
        self.tabs.setProperty("role", "small")
        for title in ("Parameters", "Values", "Projection"):
            self.tabs.addTab(title)
        self.tabs.setTabVisible(PROJECTION, not self._context.is_watching)
        self.filter.setProperty("role", "small")
        self.filter.setMaximumWidth(110)
        heading = hbox((self.tabs, 1), self.filter)
        add_items(self.column, self.layer, self.project, self.findings, heading)
        # These have small size hints and stretch, so that the page scrolls only as a last resort.
        add_items(self.column, (self.table, 2), self._separator, (self.detail, 3))
        for view in (self.attention, self.states, self.maps, self.projection):
            view.setMinimumHeight(_MIN_VIEW_HEIGHT)
            self.column.addWidget(view, 1)
            view.hide()
        self.attention.setMinimumHeight(_MIN_ATTENTION_HEIGHT)

    def _list_parameters(self) -> None:
        """Update the table even while hidden, so that no probe names a deleted parameter."""
        self.table.show_specs(self._context.plan.parameters)

    def _select_layer_parameter(self) -> None:
        if path := self._context.selected_layer:
            # A tied node's parameters are listed under the node that holds them.
            specs = self._parameters_at(path)
            self.table.select_within(specs[0].path[: len(path)] if specs else path)

    def _parameters_at(self, path: NodePath) -> list[ParameterSpec]:
        plan = self._context.plan
        return roles.parameters_within(plan, plan.nodes[path]) if path in plan.nodes else []

    def _on_tab_changed(self, tab: int) -> None:
        self._preferred_tab = tab
        self._show_tab(tab)

    def _show_tab(self, tab: int) -> None:
        path = self._context.inspected_layer
        # Attention maps and states take a pass of their own, which only a trainer can make.
        can_run = not self._context.is_watching
        layer = self._context.plan.nodes[path].layer if path and can_run else None
        for widget in (self.filter, self.table, self._separator, self.detail):
            widget.setVisible(tab == PARAMETERS)
        self.attention.setVisible(tab == VALUES and layer is not None and layer.has_attention_maps)
        self.states.setVisible(tab == VALUES and layer is not None and layer.is_recurrent)
        self.maps.setVisible(tab == VALUES and self.states.isHidden())
        self.projection.setVisible(tab == PROJECTION)
        with QSignalBlocker(self.tabs):
            self.tabs.setCurrentIndex(tab)

    def _show_settings(self) -> None:
        editor, path = self._context.editor, self._context.selected_layer
        # Otherwise each widget that is shown would lay out the whole panel at once.
        self.column.setEnabled(False)
        if node := editor.selected_node:
            self.project.hide()
            self.layer.show_node(node)
            self.layer.show()
        else:
            self.layer.hide()
            self.project.show_plan(editor.plan)
            self.project.show()
        # A layer without parameters has only its values to show.
        tab, inspected = self._preferred_tab, self._context.inspected_layer
        if inspected and inspected == path and not self._parameters_at(inspected):
            tab = VALUES if tab == PARAMETERS else tab
        self._show_tab(tab)
        self.column.setEnabled(True)
        self.column.activate()

    def _show_findings(self) -> None:
        path, findings = self._context.selected_layer, self._context.run.snapshot.findings
        own = tuple(finding for finding in findings if path and finding.path[: len(path)] == path)
        self.findings.show_findings(own)
        self.findings.setVisible(bool(own))
