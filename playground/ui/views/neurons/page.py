"""The page that holds the neuron diagram and the decision boundary."""

from typing import Any

from playground.probes.plane import has_boundary
from playground.ui.views.base import ProbeView
from playground.ui.views.neurons.view import NeuronView
from playground.ui.views.pages import ViewPage
from playground.ui.views.scatter import BoundaryView
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.visibility import RefreshWhenVisible


class NeuronsPage(ViewPage):
    """The neuron diagram, beside the decision boundary if the data has one."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__("Neurons", context)
        self.neurons, self.boundary = NeuronView(context), BoundaryView(context)
        self.adopt(self.neurons, self.boundary)
        RefreshWhenVisible(self, self._update_views, context.editor.changed)

    def _update_views(self) -> None:
        views: list[ProbeView[Any]] = [self.neurons, self.boundary]
        self.arrange(views if has_boundary(self.context.plan) else views[:1], (3, 2))
