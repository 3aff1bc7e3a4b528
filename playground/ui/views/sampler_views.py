"""The views of what a network generates, and which of them suit its sampler and its data."""

from typing import Any

from playground.model.planning.plan import Plan
from playground.probes.generated import sampler_of
from playground.probes.plane import has_plane
from playground.ui.views.base import ProbeView
from playground.ui.views.generated_points import DenoisingPathView, GeneratedPointsView
from playground.ui.views.latent import LatentPlaneView
from playground.ui.views.sample_sheets import LatentGridView, SampleSheetView
from playground.ui.widgets.context import ViewContext


class SamplerViews:
    """One of each view of a sampler, wired together. Their owner lays them out."""

    def __init__(self, context: ViewContext) -> None:
        self.latent, self.grid = LatentPlaneView(context), LatentGridView(context)
        self.points, self.paths = GeneratedPointsView(context), DenoisingPathView(context)
        self.sheet = SampleSheetView(context)
        self.all: list[ProbeView[Any]] = [
            self.latent,
            self.grid,
            self.points,
            self.paths,
            self.sheet,
        ]
        self.grid.point_chosen.connect(self.latent.move_to)
        self.latent.decoded_changed.connect(self.points.mark)

    def choose(self, plan: Plan) -> list[ProbeView[Any]]:
        """Return the views that apply, in reading order."""
        sampler = sampler_of(plan)
        if sampler and sampler.latent:
            return [self.latent, self.points if has_plane(plan) else self.grid]
        self.points.mark(None)
        if sampler and has_plane(plan):
            return [self.paths if sampler.diffusion else self.points]
        return [self.sheet] if sampler else []
