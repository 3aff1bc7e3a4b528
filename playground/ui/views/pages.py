"""The pages of views, and which views each page shows for the current task."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QScrollArea, QWidget

from playground.probes.attention import attention_layers
from playground.probes.plane import has_boundary
from playground.probes.words import reads_texts
from playground.training.metrics.forecasts import is_forecast
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.ui.views.attention import AttentionView
from playground.ui.views.base import ProbeView
from playground.ui.views.class_scores import ClassScoresView
from playground.ui.views.confusion import ConfusionView
from playground.ui.views.controls import ValueComboBox
from playground.ui.views.depth import ActivationsByDepthView, DeadUnitsView, GradientsByDepthView
from playground.ui.views.distributions import HistogramView, OverTimeView
from playground.ui.views.forecast import ForecastView
from playground.ui.views.parameter import ParameterHeatmapView
from playground.ui.views.predictions import ExamplesView, MistakesView
from playground.ui.views.saliency import SaliencyView
from playground.ui.views.sampler_views import SamplerViews
from playground.ui.views.scatter import BoundaryView, RegressionFitView
from playground.ui.views.value_table import ValueTableView
from playground.ui.views.words import WordsView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import ElidedLabel, Label, make_button
from playground.ui.widgets.layouts import hbox, vbox
from playground.ui.widgets.visibility import RefreshWhenVisible

_MIN_VIEW_HEIGHT, _MAX_NAME_WIDTH = 236, 360
_NO_PREDICTIONS = "No loss compares an output with the data, so there are no predictions to score."


class ViewPage(QScrollArea):
    """A grid of views, which scrolls when the window is too short for them."""

    def __init__(self, name: str, context: ViewContext) -> None:
        super().__init__(widgetResizable=True)
        self.context = context
        self.views: list[ProbeView[Any]] = []
        """The views that are currently in the grid."""
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        margin, content = context.theme.margin, QWidget()
        self.grid, margins = QGridLayout(), (margin, context.theme.gap, margin, 0)
        self.column = vbox((self.grid, 1), parent=content, margins=margins)
        self.grid.setHorizontalSpacing(2 * margin)
        self.setWidget(content)

    def arrange(
        self,
        views: Sequence[ProbeView[Any]],
        stretches: tuple[int, int] = (1, 1),
        *,
        first_is_wide: bool | None = None,
    ) -> None:
        """Show views two to a row. By default the first has its own row if their number is odd."""
        if views == self.views:
            return
        for view in self.views:
            self.grid.removeWidget(view)
            view.hide()
        self.views, extra = list(views), len(views) % 2 if first_is_wide is None else first_is_wide
        for index, view in enumerate(views):
            row, column = divmod(index + extra, 2) if index else (0, 0)
            is_alone = (extra and not index) or (view is views[-1] and not column)
            self.grid.addWidget(view, row, column, 1, 2 if is_alone else 1)
            view.show()
        for column, stretch in enumerate(stretches):
            self.grid.setColumnStretch(column, stretch)
        self._fit_rows()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_rows()

    def _fit_rows(self) -> None:
        """Make a whole number of rows fill the page, so that none is cut off until it scrolls."""
        grid, column = self.grid, self.column
        above = (column.itemAt(index) for index in range(column.indexOf(grid)))
        heights = [x.sizeHint().height() + column.spacing() for x in above if x and not x.isEmpty()]
        room = self.viewport().height() - column.contentsMargins().top() - sum(heights)
        gap = grid.verticalSpacing()
        height = (room + gap) // max(1, (room + gap) // (_MIN_VIEW_HEIGHT + gap)) - gap
        for view in self.views:
            view.setMinimumHeight(max(_MIN_VIEW_HEIGHT, room if view.fills_page else height))

    def adopt(self, *views: ProbeView[Any]) -> None:
        """Become the parent of views that are not always in the grid, and hide them."""
        for view in views:
            view.setParent(self.widget())
            view.hide()


class LayersPage(ViewPage):
    """Gradients, activations and dead units, layer by layer."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Layers", context)
        self.gradients, self.dead_units = GradientsByDepthView(context), DeadUnitsView(context)
        self.activations = ActivationsByDepthView(context)
        self.arrange([self.gradients, self.activations, self.dead_units])


class WeightsPage(ViewPage):
    """The selected parameter as a heatmap, a table, a histogram and a distribution over time."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Weights", context)
        focus = context.focus
        self.parameter, self.part = ValueComboBox("Parameter"), ValueComboBox("Part")
        self.parameter.setMaximumWidth(_MAX_NAME_WIDTH)
        tip = "Plot the selected weight's value, gradient and update from now on."
        self.element = ElidedLabel(role="caption")
        self.element.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.pin = make_button("Pin", tip, self._toggle_pin, "small")
        self.column.insertLayout(0, hbox(self.parameter, self.part, (self.element, 1), self.pin))
        self.pin.setVisible(not context.is_watching)
        self.heatmap, self.table = ParameterHeatmapView(context), ValueTableView(context)
        self.histogram, self.over_time = HistogramView(context), OverTimeView(context)
        self.arrange([self.heatmap, self.table, self.histogram, self.over_time])
        self.parameter.activated.connect(lambda: focus.set(parameter=self.parameter.value))
        self.part.activated.connect(lambda: focus.set(part=self.part.value))
        changes = [context.editor.changed, focus.changed, focus.pins_changed]
        changes += [context.run.updated] if context.is_watching else []
        RefreshWhenVisible(self, self._refresh, *changes)

    def _toggle_pin(self) -> None:
        if element := self.context.focus.element:
            self.context.focus.toggle_pin(element)

    def _buffers(self) -> Sequence[str]:
        """The names in the optimizer's state. A script's are known only from what it has sent."""
        if self.context.is_watching:
            return (
                detail.parts if (detail := self.heatmap.watch.value) else [self.context.focus.part]
            )
        plan = self.context.plan
        shown = plan.parameters_by_key.get(self.context.focus.parameter or "")
        return (plan.optimizer_for(shown) if shown else plan.document.optimizer).buffers

    def _refresh(self) -> None:
        plan, focus = self.context.plan, self.context.focus
        self.parameter.set_options({spec.key: spec.name for spec in plan.parameters})
        self.parameter.select(focus.parameter)
        self.part.set_options(tuple(dict.fromkeys((WEIGHT, GRADIENT, UPDATE, *self._buffers()))))
        self.part.select(focus.part)
        pin = focus.element
        spec = next((spec for spec in plan.parameters if pin and pin.is_in(spec)), None)
        name = spec.element_name(pin.index) if pin and spec else ""
        self.element.setText(name or "Click a value to select it")
        self.pin.setText("Unpin" if pin in focus.pins else "Pin")
        self.pin.setEnabled(spec is not None)
        focus.set(part=self.part.value)


class ResultsPage(ViewPage):
    """The evaluation views that apply to the current task."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Results", context)
        self.boundary, self.confusion = BoundaryView(context), ConfusionView(context)
        self.examples, self.fit = ExamplesView(context), RegressionFitView(context)
        self.mistakes, self.saliency = MistakesView(context, self.confusion), SaliencyView(context)
        self.classes = ClassScoresView(context)
        self.forecast, self.words = ForecastView(context), WordsView(context)
        self.attention = AttentionView(context)
        self.adopt(self.forecast, self.words, self.attention)
        self.adopt(self.boundary, self.confusion, self.classes, self.examples, self.fit)
        self.sampler, self.note = SamplerViews(context), Label(role="muted", wrap=True)
        self.adopt(self.mistakes, self.saliency, *self.sampler.all)
        self.column.insertWidget(0, self.note)
        RefreshWhenVisible(self, self._update_views, context.editor.changed)

    def _update_views(self) -> None:
        plan = self.context.plan
        head, reconstructs = plan.head, plan.reconstructs
        has_no_head = plan.program is not None and head is None
        self.note.set_text_or_hide(_NO_PREDICTIONS if has_no_head else "")
        if has_no_head:
            self._show(self.sampler.choose(plan))
            return
        target_shape = head.target.shape if head else plan.data.target_shape
        predicts_sequences = plan.is_classification and bool(target_shape)
        applies: dict[ProbeView[Any], bool] = {
            self.forecast: is_forecast(plan),
            self.boundary: has_boundary(plan),
            self.confusion: plan.is_classification,
            self.fit: not (plan.is_classification or reconstructs),
            self.examples: reconstructs or predicts_sequences,
            self.classes: plan.is_classification and len(target_shape) != 1,
        }
        # Where words are averaged, every one has the same gradient, so saliency would say nothing.
        inputs = self.words if reads_texts(plan) else self.saliency
        views = [*(view for view in applies if applies[view]), self.mistakes, inputs]
        self._show(views, first_is_wide=is_forecast(plan) or len(views) == 3)

    def _show(self, views: Sequence[ProbeView[Any]], *, first_is_wide: bool | None = None) -> None:
        """Arrange views, after the attention view if the network has any attention."""
        if attention_layers(self.context.plan):
            views, first_is_wide = [self.attention, *views], True
        self.arrange(views, first_is_wide=first_is_wide)
