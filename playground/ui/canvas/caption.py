"""The line under the canvas, which says what its pictures and wires stand for."""

from math import isfinite

from PySide6.QtWidgets import QHBoxLayout, QWidget

from playground.data.readers.answers import Columns
from playground.probes.depth import Flow
from playground.probes.sample import Thumbnails
from playground.ui.context import Context
from playground.ui.labels import ElidedLabel
from playground.ui.plots.scales import span
from playground.ui.saving import SaveButton
from playground.ui.showing import WhileShown


class CanvasCaption(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.words = ElidedLabel(role="caption")
        self.save = SaveButton(self.parentWidget, lambda: "network", self._numbers)
        row = QHBoxLayout(self)
        row.setContentsMargins(context.theme.margin, 0, context.theme.gap, 0)
        row.addWidget(self.words, 1)
        row.addWidget(self.save)
        WhileShown(self, self._describe, context.run.updated)

    def _describe(self) -> None:
        snapshot, plan = self._context.run.snapshot, self._context.plan
        sample, flow, words = snapshot.answer(Thumbnails), snapshot.answer(Flow), []
        if sample and sample.row is not None:
            words.append(f"Sample {sample.row} of the batch, as far as the step has got.")
        elif sample:
            whose = "your own sample" if sample.index is None else f"test sample {sample.index}"
            if sample.index is not None and sample.label in range(len(plan.data.classes)):
                whose += f", which is {plan.data.classes[sample.label or 0]!r}"
            words.append(f"{'Gradients' if sample.gradients else 'Outputs'} for {whose}.")
        if flow and (norms := list(filter(isfinite, flow.wires.values()))):
            words.append(f"Wire width: gradient norm, {span(min(norms), max(norms), 2)}.")
        self.words.setText(" ".join(words))

    def _numbers(self) -> Columns:
        flow, plan = self._context.run.snapshot.answer(Flow), self._context.plan
        wires = flow.wires.items() if flow else ()
        rows = [(plan.name(to), port, norm) for (to, port), norm in wires if to in plan.steps]
        return dict(zip(("into", "port", "gradient norm"), zip(*rows, strict=True), strict=False))
