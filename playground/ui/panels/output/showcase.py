"""The views at the top of the Output panel, for networks whose scores do not show their work."""

from typing import Any

from PySide6.QtWidgets import QWidget

from playground.model.planning.plan import Plan
from playground.training.metrics.forecasts import is_forecast
from playground.ui.views.base import ProbeView
from playground.ui.views.decoding import DecodingView
from playground.ui.views.forecast import ForecastView
from playground.ui.views.predictions import ExamplesView
from playground.ui.views.sampler_views import SamplerViews
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.layouts import vbox

_HEIGHT_ALONE, _HEIGHT_SHARED = 336, 216
"""The height of a drawing area: if it is the only one, and if there are several."""


class Showcase(QWidget):
    """Shows whichever apply of generated samples, greedy decoding, forecasts, masks and pairs."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self.sampler, self.decoding = SamplerViews(context), DecodingView(context)
        self.examples, self.forecast = ExamplesView(context), ForecastView(context)
        self.views: list[ProbeView[Any]] = []
        """The views that are shown."""
        self._all = *self.sampler.all, self.decoding, self.examples, self.forecast
        vbox(*self._all, parent=self, margins=(0, 4, 0, 0), spacing=context.theme.gap)
        self._arrange([])

    def views_for(self, plan: Plan) -> list[ProbeView[Any]]:
        views, head = self.sampler.choose(plan), plan.head
        if head and head.decodes:
            views.append(self.decoding)
        elif is_forecast(plan):
            views.append(self.forecast)
        elif head and (head.has_masks or len(head.given_fields) > 1) and not views:
            views.append(self.examples)
        return views

    def show_plan(self, plan: Plan) -> None:
        """Show the views that suit a plan. An unfinished one keeps them, so that nothing jumps."""
        if plan.program is not None:
            self._arrange(self.views_for(plan))

    def clear(self) -> None:
        self._arrange([])

    def _arrange(self, views: list[ProbeView[Any]]) -> None:
        self.views = views
        for view in self._all:
            if view is not self.decoding:  # Which is as high as its sequence is long.
                is_low = views[1:] or view is self.forecast
                view.surface.setFixedHeight(_HEIGHT_SHARED if is_low else _HEIGHT_ALONE)
            view.setVisible(view in views)
        self.setVisible(bool(views))
