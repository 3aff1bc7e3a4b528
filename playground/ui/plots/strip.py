"""The rows of charts under the canvas: the training curves, and the pinned weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSlider, QWidget

from playground.probes.base import Probe
from playground.probes.curves import (
    CurveSet,
    CurvesProbe,
    PinnedCurves,
    PinnedProbe,
    differ_tenfold,
)
from playground.probes.runs import RunOverlay, RunOverlaysProbe
from playground.training.metrics.history import Pin
from playground.training.metrics.scoring import sample_size, train_sample_size
from playground.training.records import Curve
from playground.ui.plots.chart import Chart
from playground.ui.plots.comparisons import ComparisonCurve
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.colours import layer_colours, run_colour
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import ElidedLabel, Label, make_button, with_accessible_name
from playground.ui.widgets.layouts import add_items, hbox, vbox
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible

R = TypeVar("R")

_HELP = "Scroll to zoom, drag to pan, and click a name to hide its curve."
_LOSS_HELP = "The loss on each training batch, and periodically on {}."
_ACCURACY_HELP = (
    "The fraction of correct predictions on {} and on {}. A balanced one is the mean over classes."
)
_SHARPNESS_HELP = "The Hessian's largest eigenvalue. Above the limit, SGD's steps grow."
_TRAINING_SET, _TEST_SET = "the training set", "the test set"
_SMOOTHING = 45


def _accuracies(curves: CurveSet) -> dict[str, Curve]:
    """The curves of the accuracy chart."""
    plain = {"train": curves.train_accuracy, "test": curves.test_accuracy}
    return plain | ({"balanced": curves.balanced_accuracy} if curves.balanced_accuracy else {})


def _subset_colours(theme: Theme, _: int) -> tuple[str, ...]:
    return theme.accent, theme.positive, theme.good


def _describe_sample(count: int, size: int, subset: str) -> str:
    return f"{count:,} fixed samples of {subset}" if count < size else subset


class _Strip(QWidget):
    """Charts side by side, above a row of help text and controls."""

    def __init__(self, context: ViewContext, axis: StepAxis, *charts: Chart) -> None:
        super().__init__()
        self._context, self.axis, self.charts, theme = context, axis, charts, context.theme
        self.caption = ElidedLabel(role="caption")
        self.show_all_button = make_button("Whole Run", "Zoom out to every step.", axis.show_all)
        self.controls = hbox((self.caption, 1), self.show_all_button, spacing=theme.gap)
        row = hbox(*((chart, 1) for chart in charts), spacing=theme.margin + 2)
        margins = theme.margin, 2, theme.margin, 2
        self.column = vbox((row, 1), self.controls, parent=self, margins=margins, spacing=0)
        self.setMinimumHeight(165)
        RefreshWhenVisible(self, self._describe, axis.changed, axis.pointer_moved)

    def _watch_curves(
        self, probe: Callable[..., Probe[R]], show: Callable[[R | None], None]
    ) -> ProbeWatcher[R]:
        """Keep fetching curves over the visible steps, at about one point per two pixels."""

        def make_probe() -> Probe[R]:
            return probe(max(2, self.width() // 6), self.axis.span)

        return ProbeWatcher(self, self._context.run, make_probe, show, self.axis.changed)

    def _describe(self) -> None:
        step, text = self.axis.hovered_step, _HELP
        if step is not None:
            helps = (chart.help for chart in self.charts if chart.underMouse())
            text = f"Step {step:,.0f}. {next(helps, '')}"
        self.caption.setText(text)
        self.show_all_button.setVisible(self.axis.span is not None)


class PlotStrip(_Strip):
    """The charts of the loss, each of several losses, accuracy, norms and sharpness."""

    def __init__(self, context: ViewContext) -> None:
        axis, theme = StepAxis(), context.theme
        self.loss = Chart("Loss", _LOSS_HELP.format(_TEST_SET), _subset_colours, axis, theme)
        accuracy_help = _ACCURACY_HELP.format(_TRAINING_SET, _TEST_SET)
        self.accuracy = Chart(
            "Accuracy", accuracy_help, _subset_colours, axis, theme, from_zero=False
        )
        self.gradients = Chart(
            "Gradient norm", "The Euclidean norm of each layer's gradient.",
            layer_colours, axis, theme, log=True,
        )  # fmt: skip
        self.updates = Chart(
            "Update / weight", "The norm of each layer's update, over the norm of its weights.",
            layer_colours, axis, theme, log=True,
        )  # fmt: skip
        self.losses = Chart("Losses", "", layer_colours, axis, theme)
        self.sharpness = Chart(
            "Sharpness", _SHARPNESS_HELP, lambda theme, _: (theme.accent, theme.error), axis, theme
        )
        charts = self.loss, self.losses, self.accuracy, self.gradients, self.updates, self.sharpness
        super().__init__(context, axis, *charts)
        self.test_losses = QCheckBox("Test losses")
        self.test_losses.setToolTip("Plot each loss on the test set, and not on training batches.")
        self._has_chosen_scale = False
        self.losses.hide()
        self.sharpness.hide()
        self.test_losses.hide()
        self.losses.log.clicked.connect(lambda: self._keep_scale(True))
        context.editor.loaded.connect(lambda: self._keep_scale(False))
        self.with_accuracy = QCheckBox("Accuracy")
        self.with_accuracy.setToolTip("Plot the accuracy in place of the updates.")
        self.smoothing = with_accessible_name(QSlider(Qt.Orientation.Horizontal), "Smoothing")
        self.smoothing.setMaximum(100)
        self.smoothing.setFixedWidth(80)
        add_items(self.controls, self.test_losses, self.with_accuracy)
        add_items(self.controls, Label("Smoothing", "caption"), self.smoothing)
        self.smoothing.valueChanged.connect(lambda value: axis.set_smoothing(value / 100))
        self.smoothing.setValue(_SMOOTHING)
        context.editor.loaded.connect(axis.show_all)
        changes = context.editor.changed, self.with_accuracy.toggled, self.test_losses.toggled
        RefreshWhenVisible(self, self._choose_charts, *changes)
        self._watch = self._watch_curves(CurvesProbe, self._show)
        self._overlays = self._watch_curves(RunOverlaysProbe, self._show_overlays)
        for signal in (theme.changed, self.test_losses.toggled):
            signal.connect(lambda: self._show_overlays(self._overlays.value))
        self.test_losses.toggled.connect(lambda: self._show(self._watch.value))

    def _keep_scale(self, is_chosen: bool) -> None:
        self._has_chosen_scale = is_chosen

    def _losses(self, curves: CurveSet) -> dict[str, Curve]:
        losses = {"train": curves.train_loss}
        if not self._context.is_watching:
            losses["test"] = curves.test_loss
        if len(curves.validation_loss.steps):
            losses["validation"] = curves.validation_loss
        return losses

    def _each_loss(self, curves: CurveSet) -> dict[str, Curve]:
        is_test = self.test_losses.isChecked()
        return {name: test if is_test else train for name, (train, test) in curves.losses.items()}

    def _show_overlays(self, overlays: Sequence[RunOverlay] | None) -> None:
        """Overlay the loss and accuracy of each compared run, and the other curves of the last."""
        theme, open_run = self._context.theme, self._context.run.snapshot.location.run
        shown = {chart: list[ComparisonCurve]() for chart in self.charts}
        names: set[str] = set()
        for overlay in overlays or ():
            is_other, curves = overlay.number != open_run, overlay.curves
            name = overlay.name if is_other else "later"
            names.add(name := f"{name} #{overlay.number}" if name in names else name)
            colour = run_colour(theme, overlay.number) if is_other else ""
            losses, accuracies = self._losses(curves), _accuracies(curves)
            if is_other:  # Its curves all have one colour, and three could not be told apart.
                losses.pop("validation", None)
                if "balanced" in accuracies:
                    del accuracies["test"]
            sharpness = {kind: x for kind, x in curves.sharpness.items() if kind == "measured"}
            by_run = {self.loss: losses, self.accuracy: accuracies, self.sharpness: sharpness}
            for chart, table in by_run.items():
                shown[chart] += (ComparisonCurve(x, name, key, colour) for key, x in table.items())
            for chart, by_name in (
                (self.losses, self._each_loss(curves)),
                (self.gradients, curves.gradient_norm),
                (self.updates, curves.update_ratio),
            ):
                shown[chart] = [ComparisonCurve(x, name, key) for key, x in by_name.items()]
        self._update_last_step()
        for chart, comparisons in shown.items():
            chart.show_comparisons([x for x in comparisons if len(x.curve.steps)])

    def _update_last_step(self) -> None:
        ends = (overlay.steps for overlay in self._overlays.value or ())
        self.axis.last = max([self._watch.step, *ends])

    def _choose_charts(self) -> None:
        if self._context.is_watching:  # A script's test set is its own affair.
            self.loss.help = "The loss on each of the script's training batches."
            self.losses.help = "Each loss that the script backpropagates."
            self.accuracy.hide()
            self.with_accuracy.hide()
            return
        is_classification, data = self._context.plan.is_classification, self._context.plan.data
        subset = _describe_sample(sample_size(data), data.test_size, _TEST_SET)
        trained = _describe_sample(train_sample_size(data), data.train_size, _TRAINING_SET)
        self.accuracy.help = _ACCURACY_HELP.format(trained, subset)
        validation = " and the validation set" if data.validation_size else ""
        self.loss.help = _LOSS_HELP.format(subset + validation)
        show_accuracy = is_classification and self.with_accuracy.isChecked()
        self.with_accuracy.setVisible(is_classification)
        self.accuracy.setVisible(show_accuracy)
        self.updates.setVisible(not show_accuracy)
        show_sharpness = self._context.plan.document.training.sharpness
        self.sharpness.setVisible(show_sharpness)
        self.gradients.setVisible(not show_sharpness)
        if program := self._context.plan.program:
            where = subset if self.test_losses.isChecked() else "each training batch"
            self.losses.help = f"Each loss on {where}, without its weight."
            for widget in (self.losses, self.test_losses):
                widget.setVisible(len(program.losses) > 1)
            # Objectives that take turns do not lower their sum, so it would only mislead.
            self.loss.setVisible(len(program.objectives) == 1)

    def _show(self, curves: CurveSet | None) -> None:
        self._update_last_step()
        if curves is None:
            for chart in self.charts:
                chart.show_curves({})
            return
        self.loss.show_curves(self._losses(curves))
        self.losses.show_curves(each := self._each_loss(curves))
        if self._context.is_watching:
            self.losses.setVisible(any(len(curve.steps) for curve in each.values()))
        if not self._has_chosen_scale:
            self.losses.log.setChecked(differ_tenfold(list(each.values())))
        self.accuracy.show_curves(_accuracies(curves))
        self.gradients.show_curves(curves.gradient_norm, curves.layer_count)
        self.updates.show_curves(curves.update_ratio, curves.layer_count)
        self.sharpness.show_curves(curves.sharpness)


class PinStrip(_Strip):
    """The charts of each pinned weight's value, gradient and update."""

    def __init__(self, context: ViewContext, axis: StepAxis) -> None:
        helps = {
            "Value": "Each pinned weight, after each step since it was pinned.",
            "Gradient": "The derivative of the batch loss with respect to each pinned weight.",
            "Update": "What each step added to each pinned weight.",
        }
        charts = (Chart(*texts, layer_colours, axis, context.theme) for texts in helps.items())
        super().__init__(context, axis, *charts)
        unpin = make_button("Unpin All", "Stop plotting these weights.", context.focus.unpin_all)
        self.controls.addWidget(unpin)
        self.empty = Label("Double-click any weight to pin it, and then train.", "muted")
        self.column.insertWidget(0, self.empty)
        self._watch = self._watch_curves(PinnedProbe, self._show)

    def _show(self, pinned: Mapping[Pin, PinnedCurves] | None) -> None:
        self.axis.last = self._watch.step
        self.empty.setVisible(not pinned)
        for chart, part in zip(self.charts, ("value", "gradient", "update"), strict=True):
            chart.show_curves({pin.name: getattr(pin, part) for pin in (pinned or {}).values()})
