"""The caption under the canvas, which explains its thumbnails and wire widths."""

from math import isfinite

from PySide6.QtWidgets import QWidget

from playground.data.readers.predictions import Columns
from playground.probes.flow import WireNumbersProbe
from playground.probes.layer_statistics import GradientFlowProbe
from playground.probes.sample import ThumbnailsProbe
from playground.ui.canvas.numbers import shows_gradients
from playground.ui.plots.scales import format_range
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import ElidedLabel
from playground.ui.widgets.layouts import hbox
from playground.ui.widgets.saving import SaveButton
from playground.ui.widgets.visibility import RefreshWhenVisible


class CanvasCaption(QWidget):
    """Names the sample that the thumbnails show, and gives the scale of the wire widths."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__()
        self._context = context
        self.label = ElidedLabel(role="caption")
        self.save = SaveButton(self.parentWidget, lambda: "network", self._csv_columns)
        margins = context.theme.margin, 0, context.theme.gap, 0
        hbox((self.label, 1), self.save, parent=self, margins=margins)
        RefreshWhenVisible(self, self._refresh, context.run.updated, context.focus.changed)

    def _refresh(self) -> None:
        snapshot, plan = self._context.run.snapshot, self._context.plan
        sample, edges = snapshot.result_of(ThumbnailsProbe), snapshot.result_of(GradientFlowProbe)
        sentences = []
        if sample and sample.row is not None:
            sentences.append(f"Sample {sample.row} of the batch, up to where the step is paused.")
        elif sample and self._context.is_watching:
            kind, row = "Gradients" if sample.gradients else "Outputs", self._context.focus.sample
            if sample.images:
                sentences.append(f"{kind} for sample {row} of the script's batch.")
        elif sample:
            name = "your own sample" if sample.index is None else f"test sample {sample.index}"
            if sample.index is not None and sample.label in range(len(plan.data.classes)):
                name += f", which is {plan.data.classes[sample.label or 0]!r}"
            sentences.append(f"{'Gradients' if sample.gradients else 'Outputs'} for {name}.")
        if numbers := snapshot.result_of(WireNumbersProbe):
            has_gradients = numbers.gradients and shows_gradients(snapshot, self._context.focus)
            whose = "the batch's" if numbers.sample is None else "its"
            below = f", and gradients of {whose} loss below" if has_gradients else ""
            sentences.append(f"Values are above the wires{below}.")
        if edges and (norms := list(filter(isfinite, edges.wires.values()))):
            span = format_range(min(norms), max(norms), 2)
            sentences.append(f"Wire width: gradient norm, {span}.")
        self.label.setText(" ".join(sentences))

    def _csv_columns(self) -> Columns:
        edges, plan = self._context.run.snapshot.result_of(GradientFlowProbe), self._context.plan
        wires, name = edges.wires.items() if edges else (), plan.qualified_name
        rows = [(name(path), port, norm) for (path, port), norm in wires if path in plan.nodes]
        return dict(zip(("into", "port", "gradient norm"), zip(*rows, strict=True), strict=False))
