"""The rows of charts under the canvas: the training curves, and the pinned weights."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QSlider, QVBoxLayout, QWidget

from playground.probes.curves import CurveSet, CurvesProbe, PinnedCurves, PinnedProbe
from playground.probes.runs import RunOverlay, RunOverlaysProbe
from playground.training.metrics.history import Pin
from playground.training.metrics.scoring import sample_size
from playground.ui.plots.chart import Chart, ComparisonCurve
from playground.ui.plots.steps import StepAxis
from playground.ui.theme.colours import layer_colours, run_colour
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import ElidedLabel, Label, make_button, with_accessible_name
from playground.ui.widgets.visibility import ProbeWatcher, RefreshWhenVisible

_HELP = "The wheel zooms, dragging pans, and a click on a name hides its curve."
_LOSS_HELP = "On each training batch, and now and then on {}."
_ACCURACY_HELP = "The share that is answered rightly, of {}."
_TEST_SET = "the test set"
_SMOOTHING = 45


class _Strip(QWidget):
    """Charts side by side, above a row of help text and controls."""

    def __init__(self, context: ViewContext, axis: StepAxis, *charts: Chart) -> None:
        super().__init__()
        self.axis, self.charts, theme = axis, charts, context.theme
        self.caption = ElidedLabel(role="caption")
        self.show_all_button = make_button("Whole Run", "Zoom out to every step.", axis.show_all)
        self.controls, row = QHBoxLayout(), QHBoxLayout()
        self.controls.addWidget(self.caption, 1)
        self.controls.addWidget(self.show_all_button)
        self.controls.setSpacing(theme.gap)
        row.setSpacing(theme.margin + 2)
        for chart in charts:
            row.addWidget(chart, 1)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(theme.margin, 2, theme.margin, 2)
        self.column.setSpacing(0)
        self.column.addLayout(row, 1)
        self.column.addLayout(self.controls)
        self.setMinimumHeight(165)
        RefreshWhenVisible(self, self._describe, axis.changed, axis.pointer_moved)

    @property
    def max_points(self) -> int:
        """The number of points worth fetching per curve: about one per two pixels of a chart."""
        return max(2, self.width() // 6)

    def _describe(self) -> None:
        step, text = self.axis.hovered_step, _HELP
        if step is not None:
            helps = (chart.help for chart in self.charts if chart.underMouse())
            text = f"Step {step:,.0f}. {next(helps, '')}"
        self.caption.setText(text)
        self.show_all_button.setVisible(self.axis.span is not None)


class PlotStrip(_Strip):
    """The charts of loss, accuracy, gradient norm and update ratio."""

    def __init__(self, context: ViewContext) -> None:
        axis, theme = StepAxis(), context.theme
        self.loss = Chart(
            "Loss", _LOSS_HELP.format(_TEST_SET),
            lambda x, count: (x.accent, x.positive, x.good)[: max(2, count)], axis, theme,
        )  # fmt: skip
        self.accuracy = Chart(
            "Accuracy", _ACCURACY_HELP.format(_TEST_SET),
            lambda theme, _: (theme.positive,), axis, theme,
        )  # fmt: skip
        self.gradients = Chart(
            "Gradient norm", "The Euclidean norm of each layer's gradient.",
            layer_colours, axis, theme, log=True,
        )  # fmt: skip
        self.updates = Chart(
            "Update / weight", "How far a step moves each layer, as a share of its weights.",
            layer_colours, axis, theme, log=True,
        )  # fmt: skip
        super().__init__(context, axis, self.loss, self.accuracy, self.gradients, self.updates)
        self._context = context
        self.with_accuracy = QCheckBox("Accuracy")
        self.with_accuracy.setToolTip("Plot the test accuracy in place of the updates.")
        self.smoothing = with_accessible_name(QSlider(Qt.Orientation.Horizontal), "Smoothing")
        self.smoothing.setMaximum(100)
        self.smoothing.setFixedWidth(80)
        for widget in (self.with_accuracy, Label("Smoothing", "caption"), self.smoothing):
            self.controls.addWidget(widget)
        self.smoothing.valueChanged.connect(lambda value: axis.set_smoothing(value / 100))
        self.smoothing.setValue(_SMOOTHING)
        context.editor.loaded.connect(axis.show_all)
        RefreshWhenVisible(
            self, self._choose_charts, context.editor.changed, self.with_accuracy.toggled
        )
        self._watch = ProbeWatcher(
            self,
            context.run,
            lambda: CurvesProbe(self.max_points, axis.span),
            self._show,
            axis.changed,
        )
        self._overlays = ProbeWatcher(
            self, context.run, lambda: RunOverlaysProbe(self.max_points, axis.span), self._show_overlays,
            axis.changed,
        )  # fmt: skip
        theme.changed.connect(lambda: self._show_overlays(self._overlays.value))

    def _show_overlays(self, overlays: Sequence[RunOverlay] | None) -> None:
        """Overlay the loss and accuracy of each compared run, and the layer curves of the last."""
        theme, open_run = self._context.theme, self._context.run.snapshot.location.run
        losses, accuracies = dict[str, ComparisonCurve](), dict[str, ComparisonCurve]()
        layers = dict[str, ComparisonCurve](), dict[str, ComparisonCurve]()
        for overlay in overlays or ():
            is_open_run, curves = overlay.number == open_run, overlay.curves
            name, colour = (
                ("later", "") if is_open_run else (overlay.name, run_colour(theme, overlay.number))
            )
            if name in (*losses, "train", "test", "validation"):
                name = f"{name} #{overlay.number}"
            losses[name] = ComparisonCurve(curves.train_loss, "train", colour, not is_open_run)
            losses[f"{name}, test"] = ComparisonCurve(curves.test_loss, "test", colour)
            if (
                is_open_run
            ):  # Another run's curves have one colour, and three could not be told apart.
                losses[f"{name}, validation"] = ComparisonCurve(
                    curves.validation_loss, "validation"
                )
            accuracies[name] = ComparisonCurve(
                curves.test_accuracy, "test", colour, not is_open_run
            )
            first, second = (
                {
                    f"{name}, {layer}": ComparisonCurve(curve, layer)
                    for layer, curve in table.items()
                }
                for table in (curves.gradient_norm, curves.update_ratio)
            )
            layers = first, second
        self._update_last_step()
        for chart, comparisons in zip(self.charts, (losses, accuracies, *layers), strict=True):
            chart.show_comparisons(comparisons)

    def _update_last_step(self) -> None:
        ends = (overlay.steps for overlay in self._overlays.value or ())
        self.axis.last = max([self._watch.step, *ends])

    def _choose_charts(self) -> None:
        classifies, data = self._context.plan.is_classification, self._context.plan.data
        count, has_validation = sample_size(data), data.validation_size > 0
        test_set = f"a fixed sample of {count:,} from " * (count < data.test_size) + _TEST_SET
        self.accuracy.help = _ACCURACY_HELP.format(test_set)
        self.loss.help = _LOSS_HELP.format(test_set + " and the validation set" * has_validation)
        show_accuracy = classifies and self.with_accuracy.isChecked()
        self.with_accuracy.setVisible(classifies)
        self.accuracy.setVisible(show_accuracy)
        self.updates.setVisible(not show_accuracy)

    def _show(self, curves: CurveSet | None) -> None:
        self._update_last_step()
        if curves is None:
            for chart in self.charts:
                chart.show_curves({})
            return
        validation = (
            {"validation": curves.validation_loss} if len(curves.validation_loss.steps) else {}
        )
        self.loss.show_curves({"train": curves.train_loss, "test": curves.test_loss} | validation)
        self.accuracy.show_curves({"test": curves.test_accuracy})
        self.gradients.show_curves(curves.gradient_norm, curves.layers)
        self.updates.show_curves(curves.update_ratio, curves.layers)


class PinStrip(_Strip):
    """The charts of each pinned weight's value, gradient and update."""

    def __init__(self, context: ViewContext, axis: StepAxis) -> None:
        helps = {
            "Value": "Each pinned weight, after each step since it was pinned.",
            "Gradient": "The slope of the batch's loss along each pinned weight.",
            "Update": "What each step added to each pinned weight.",
        }
        charts = (Chart(*each, layer_colours, axis, context.theme) for each in helps.items())
        super().__init__(context, axis, *charts)
        focus = context.focus
        self.controls.addWidget(make_button("Unpin All", "Stop following them.", focus.unpin_all))
        self.empty = Label("Double-click any weight to pin it, and then train.", "muted")
        self.column.insertWidget(0, self.empty)
        self._watch = ProbeWatcher(
            self,
            context.run,
            lambda: PinnedProbe(self.max_points, axis.span),
            self._show,
            axis.changed,
        )

    def _show(self, pinned: Mapping[Pin, PinnedCurves] | None) -> None:
        self.axis.last = self._watch.step
        self.empty.setVisible(not pinned)
        for chart, part in zip(self.charts, ("value", "gradient", "update"), strict=True):
            chart.show_curves({x.name: attrgetter(part)(x) for x in (pinned or {}).values()})
