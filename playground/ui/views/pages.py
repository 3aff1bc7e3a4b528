"""Which views go together, and which of them suit the task."""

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
from playground.ui.context import Context
from playground.ui.labels import ElidedLabel
from playground.ui.showing import WhileShown
from playground.ui.views.cases import ExamplesView, MistakesView
from playground.ui.views.choices import ValueChoice
from playground.ui.views.confusion import ConfusionView
from playground.ui.views.depth import ActivationsByDepth, GradientsByDepth, IdleUnits
from playground.ui.views.neurons import NeuronView
from playground.ui.views.numbers import NumbersView
from playground.ui.views.parameter import PictureView
from playground.ui.views.points import BoundaryView, FitView
from playground.ui.views.saliency import SaliencyView
from playground.ui.views.spreads import HistogramView, OverTimeView
from playground.ui.views.view import View

_LEAST_HEIGHT = 236


class ViewPage(QScrollArea):
    """Views in rows. It scrolls when a small window has too little height for them."""

    def __init__(self, name: str, context: Context) -> None:
        super().__init__(widgetResizable=True)
        self.context = context
        self.views: list[View[Any]] = []
        """Those that are laid out."""
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        margin, sheet = context.theme.margin, QWidget()
        self.column, self.grid = QVBoxLayout(sheet), QGridLayout()
        self.column.setContentsMargins(margin, context.theme.gap, margin, 0)
        self.column.addLayout(self.grid, 1)
        self.grid.setHorizontalSpacing(2 * margin)
        self.setWidget(sheet)

    def arrange(self, views: Sequence[View[Any]], stretches: tuple[int, int] = (1, 1)) -> None:
        """Two to a row. An odd one out takes the whole first row."""
        if views == self.views:
            return
        for view in self.views:
            self.grid.removeWidget(view)
            view.hide()
        self.views, odd = list(views), len(views) % 2
        for at, view in enumerate(views):
            row, column = divmod(at + odd * bool(at), 2)
            view.setMinimumHeight(_LEAST_HEIGHT)
            self.grid.addWidget(view, row, column, 1, 1 + (odd and not at))
            view.show()
        for column, stretch in enumerate(stretches):
            self.grid.setColumnStretch(column, stretch)

    def own(self, *views: View[Any]) -> None:
        """Views that are not always laid out."""
        for view in views:
            view.setParent(self.widget())
            view.hide()


class NeuronsPage(ViewPage):
    def __init__(self, context: Context) -> None:
        super().__init__("Neurons", context)
        self.neurons, self.boundary = NeuronView(context), BoundaryView(context)
        self.own(self.neurons, self.boundary)
        WhileShown(self, self._follow_plan, context.editor.changed)

    def _follow_plan(self) -> None:
        self.arrange([self.neurons, *[self.boundary] * _has_boundary(self.context)], (3, 2))


def _has_boundary(context: Context) -> bool:
    plan = context.plan
    return has_plane(plan) and not (plan.program and plan.program.reconstructs)


class LayersPage(ViewPage):
    def __init__(self, context: Context) -> None:
        super().__init__("Layers", context)
        self.gradients, self.activations = GradientsByDepth(context), ActivationsByDepth(context)
        self.idle = IdleUnits(context)
        self.arrange([self.gradients, self.activations, self.idle])


class WeightsPage(ViewPage):
    def __init__(self, context: Context) -> None:
        super().__init__("Weights", context)
        focus = context.focus
        self.parameter, self.part = ValueChoice("Parameter"), ValueChoice("Part")
        self.element, self.pin = ElidedLabel(role="caption"), QPushButton()
        self.element.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.pin.setProperty("role", "small")
        self.pin.setToolTip("Plot the chosen weight's value, gradient and update from now on.")
        row = QHBoxLayout()
        for widget in (self.parameter, self.part, self.element, self.pin):
            row.addWidget(widget, widget is self.element)
        self.column.insertLayout(0, row)
        self.picture, self.numbers = PictureView(context), NumbersView(context)
        self.histogram, self.over_time = HistogramView(context), OverTimeView(context)
        self.arrange([self.picture, self.numbers, self.histogram, self.over_time])
        self.parameter.activated.connect(lambda: focus.set(parameter=self.parameter.value))
        self.part.activated.connect(lambda: focus.set(part=self.part.value))
        self.pin.clicked.connect(lambda: focus.toggle_pin(focus.element) if focus.element else None)
        changes = context.editor.changed, focus.changed, focus.pins_changed
        WhileShown(self, self._refresh, *changes)

    def _refresh(self) -> None:
        plan, focus = self.context.plan, self.context.focus
        self.parameter.offer({spec.key: spec.name for spec in plan.parameters})
        self.parameter.choose(focus.parameter)
        parts = WEIGHT, GRADIENT, UPDATE, *plan.document.optimizer.buffers
        self.part.offer({each: each for each in parts})
        self.part.choose(focus.part)
        chosen = focus.element
        names = [
            f"{x.name}{list(chosen.index)}" for x in plan.parameters if chosen and chosen.lies_in(x)
        ]
        self.element.setText(names[0] if names else "Click a number to choose it")
        self.pin.setText("Unpin" if chosen in focus.pins else "Pin")
        self.pin.setEnabled(bool(names))
        focus.set(part=self.part.value)


class ResultsPage(ViewPage):
    def __init__(self, context: Context) -> None:
        super().__init__("Results", context)
        self.boundary, self.confusion = BoundaryView(context), ConfusionView(context)
        self.examples, self.fit = ExamplesView(context), FitView(context)
        self.mistakes, self.saliency = MistakesView(context, self.confusion), SaliencyView(context)
        self.own(
            self.boundary, self.confusion, self.examples, self.fit, self.mistakes, self.saliency
        )
        WhileShown(self, self._follow_plan, context.editor.changed)

    def _follow_plan(self) -> None:
        plan = self.context.plan
        reconstructs = plan.program is not None and plan.program.reconstructs
        suits: dict[View[Any], bool] = {
            self.confusion: plan.classifies,
            self.fit: not (plan.classifies or reconstructs),
            self.examples: reconstructs or (plan.classifies and bool(plan.data.target_shape)),
            self.mistakes: True,
            self.saliency: True,
        }
        views = [view for view, wanted in suits.items() if wanted]
        self.arrange([*[self.boundary] * _has_boundary(self.context), *views])
