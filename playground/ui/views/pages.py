"""The pages of views, and which views each page shows for the current task."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QGridLayout,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from playground.probes.plane import has_plane
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.ui.views.base import ProbeView
from playground.ui.views.confusion import ConfusionView
from playground.ui.views.controls import ValueComboBox
from playground.ui.views.depth import ActivationsByDepthView, DeadUnitsView, GradientsByDepthView
from playground.ui.views.distributions import HistogramView, OverTimeView
from playground.ui.views.neurons import NeuronView
from playground.ui.views.parameter import ParameterHeatmapView
from playground.ui.views.predictions import ExamplesView, MistakesView
from playground.ui.views.saliency import SaliencyView
from playground.ui.views.scatter import BoundaryView, RegressionFitView
from playground.ui.views.value_table import ValueTableView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import ElidedLabel
from playground.ui.widgets.visibility import RefreshWhenVisible

_MIN_VIEW_HEIGHT = 236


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
        self.column, self.grid = QVBoxLayout(content), QGridLayout()
        self.column.setContentsMargins(margin, context.theme.gap, margin, 0)
        self.column.addLayout(self.grid, 1)
        self.grid.setHorizontalSpacing(2 * margin)
        self.setWidget(content)

    def arrange(self, views: Sequence[ProbeView[Any]], stretches: tuple[int, int] = (1, 1)) -> None:
        """Show views two to a row. If their number is odd, the first gets a row to itself."""
        if views == self.views:
            return
        for view in self.views:
            self.grid.removeWidget(view)
            view.hide()
        self.views, odd = list(views), len(views) % 2
        for index, view in enumerate(views):
            row, column = divmod(index + odd * bool(index), 2)
            view.setMinimumHeight(_MIN_VIEW_HEIGHT)
            self.grid.addWidget(view, row, column, 1, 1 + (odd and not index))
            view.show()
        for column, stretch in enumerate(stretches):
            self.grid.setColumnStretch(column, stretch)

    def adopt(self, *views: ProbeView[Any]) -> None:
        """Become the parent of views that are not always in the grid, and hide them."""
        for view in views:
            view.setParent(self.widget())
            view.hide()


class NeuronsPage(ViewPage):
    """The neuron diagram, beside the decision boundary if the data has one."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Neurons", context)
        self.neurons, self.boundary = NeuronView(context), BoundaryView(context)
        self.adopt(self.neurons, self.boundary)
        RefreshWhenVisible(self, self._update_views, context.editor.changed)

    def _update_views(self) -> None:
        self.arrange([self.neurons, *[self.boundary] * _has_boundary(self.context)], (3, 2))


def _has_boundary(context: ViewContext) -> bool:
    plan = context.plan
    return has_plane(plan) and not (plan.program and plan.program.reconstructs)


class LayersPage(ViewPage):
    """Gradients, activations and dead units, layer by layer."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Layers", context)
        self.gradients, self.activations = (
            GradientsByDepthView(context),
            ActivationsByDepthView(context),
        )
        self.dead_units = DeadUnitsView(context)
        self.arrange([self.gradients, self.activations, self.dead_units])


class WeightsPage(ViewPage):
    """The selected parameter as a heatmap, a table, a histogram and a distribution over time."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Weights", context)
        focus = context.focus
        self.parameter, self.part = ValueComboBox("Parameter"), ValueComboBox("Part")
        self.element, self.pin = ElidedLabel(role="caption"), QPushButton()
        self.element.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.pin.setProperty("role", "small")
        self.pin.setToolTip("Plot the chosen weight's value, gradient and update from now on.")
        row = QHBoxLayout()
        for widget in (self.parameter, self.part, self.element, self.pin):
            row.addWidget(widget, widget is self.element)
        self.column.insertLayout(0, row)
        self.picture, self.numbers = ParameterHeatmapView(context), ValueTableView(context)
        self.histogram, self.over_time = HistogramView(context), OverTimeView(context)
        self.arrange([self.picture, self.numbers, self.histogram, self.over_time])
        self.parameter.activated.connect(lambda: focus.set(parameter=self.parameter.value))
        self.part.activated.connect(lambda: focus.set(part=self.part.value))
        self.pin.clicked.connect(lambda: focus.toggle_pin(focus.element) if focus.element else None)
        changes = context.editor.changed, focus.changed, focus.pins_changed
        RefreshWhenVisible(self, self._refresh, *changes)

    def _refresh(self) -> None:
        plan, focus = self.context.plan, self.context.focus
        self.parameter.set_options({spec.key: spec.name for spec in plan.parameters})
        self.parameter.select(focus.parameter)
        parts = WEIGHT, GRADIENT, UPDATE, *plan.document.optimizer.buffers
        self.part.set_options({part: part for part in parts})
        self.part.select(focus.part)
        selected = focus.element
        names = [
            f"{spec.name}{list(selected.index)}"
            for spec in plan.parameters
            if selected and selected.is_in(spec)
        ]
        self.element.setText(names[0] if names else "Click a number to choose it")
        self.pin.setText("Unpin" if selected in focus.pins else "Pin")
        self.pin.setEnabled(bool(names))
        focus.set(part=self.part.value)


class ResultsPage(ViewPage):
    """The evaluation views that apply to the current task."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Results", context)
        self.boundary, self.confusion = BoundaryView(context), ConfusionView(context)
        self.examples, self.fit = ExamplesView(context), RegressionFitView(context)
        self.mistakes, self.saliency = MistakesView(context, self.confusion), SaliencyView(context)
        self.adopt(
            self.boundary, self.confusion, self.examples, self.fit, self.mistakes, self.saliency
        )
        RefreshWhenVisible(self, self._update_views, context.editor.changed)

    def _update_views(self) -> None:
        plan = self.context.plan
        reconstructs = plan.program is not None and plan.program.reconstructs
        applies: dict[ProbeView[Any], bool] = {
            self.confusion: plan.is_classification,
            self.fit: not (plan.is_classification or reconstructs),
            self.examples: reconstructs
            or (plan.is_classification and bool(plan.data.target_shape)),
            self.mistakes: True,
            self.saliency: True,
        }
        views = [view for view, is_shown in applies.items() if is_shown]
        self.arrange([*[self.boundary] * _has_boundary(self.context), *views])
