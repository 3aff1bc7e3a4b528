"""The page that holds the neuron diagram and the decision boundary."""

from typing import Any

from PySide6.QtGui import QPainter, QResizeEvent

from playground.probes.neurons import has_one_sample
from playground.probes.plane import DecisionRegions, has_boundary
from playground.ui.plots.axes import PlotAxes
from playground.ui.views.base import ProbeView
from playground.ui.views.neurons import maps
from playground.ui.views.neurons.view import NeuronView
from playground.ui.views.pages import ViewPage
from playground.ui.views.scatter import BoundaryView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.visibility import RefreshWhenVisible

_MAX_BOUNDARY_FRACTION, _MIN_BOUNDARY_WIDTH = 0.38, 230
_MAP_OPACITY = 0.62
"""An enlarged map is paler than a small one, so that the data can be seen on it."""


class NeuronBoundaryView(BoundaryView):
    """The decision boundary, which gives way to a neuron's map while that is pointed at."""

    help = "The prediction, under the data. Hollow or faint points are test samples."

    def __init__(self, context: ViewContext, neurons: NeuronView) -> None:
        super().__init__(context)
        self._neurons = neurons
        neurons.target_moved.connect(self.refresh)

    def heading(self) -> str:
        neuron, diagram = self._neurons.pointed_neuron(), self._neurons.result
        if neuron is None or diagram is None:
            return super().heading()
        layer = diagram.layers[neuron.layer]
        label = layer.labels[neuron.neuron]
        return f"{layer.names[-1]}, {'neuron ' if label == str(neuron.neuron) else ''}{label}"

    def help_text(self) -> str:
        is_enlarged = self._neurons.pointed_neuron() is not None
        return "This neuron's output, under the data." if is_enlarged else self.help

    def paint_surface(self, painter: QPainter, axes: PlotAxes, result: DecisionRegions) -> None:
        neuron, diagram = self._neurons.pointed_neuron(), self._neurons.result
        if neuron is None or diagram is None:
            super().paint_surface(painter, axes, result)
            return
        painter.fillRect(axes.area, self.theme.zero)
        painter.setOpacity(_MAP_OPACITY)
        images = maps.map_images(diagram, neuron.layer, self.theme)
        maps.draw_map(painter, axes.area, images, neuron.neuron)
        painter.setOpacity(1)


class NeuronsPage(ViewPage):
    """The neuron diagram, beside the decision boundary if the data has one."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Neurons", context)
        self.neurons = NeuronView(context)
        self.boundary = NeuronBoundaryView(context, self.neurons)
        self.adopt(self.neurons, self.boundary)
        self.setFocusProxy(self.neurons)
        RefreshWhenVisible(self, self._update_views, context.editor.changed)

    def _update_views(self) -> None:
        plan, had_focus = self.context.plan, self.neurons.hasFocus()
        views: list[ProbeView[Any]] = [self.neurons, self.boundary]
        self.arrange(
            views if has_boundary(plan) and not has_one_sample(plan) else views[:1], (1, 0)
        )
        if had_focus:
            self.neurons.setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The boundary is square, so it takes only the width that its height can use."""
        super().resizeEvent(event)
        width = min(
            _MAX_BOUNDARY_FRACTION * self.width(), self.height() - 4 * self.context.theme.margin
        )
        self.boundary.setFixedWidth(max(_MIN_BOUNDARY_WIDTH, round(width)))
