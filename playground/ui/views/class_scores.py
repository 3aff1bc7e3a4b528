"""The view of a classifier's scores by class, with a chooser of what to draw."""

from PySide6.QtCore import QPointF, QSignalBlocker, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QSlider

from playground.data.readers.predictions import Columns
from playground.probes.class_scores import ClassReport, ClassScoresProbe
from playground.ui.plots.axes import draw_placeholder
from playground.ui.plots.input_preview import show_newlines
from playground.ui.views.base import ProbeView
from playground.ui.views.class_charts import (
    CalibrationChart,
    ClassChart,
    ClassTable,
    PrecisionRecallChart,
    RocChart,
    ThresholdChart,
)
from playground.ui.views.controls import ValueComboBox
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label, with_accessible_name

_CHARTS = ClassTable, RocChart, PrecisionRecallChart, CalibrationChart
_THRESHOLD, _SLIDER_STEPS = 0.5, 100
_NO_CURVE = "A curve needs test samples of this class and of another, and outputs that are finite."


class ClassScoresView(ProbeView[ClassReport]):
    """Shows each class's precision and recall, or one class's curves with a movable threshold."""

    title = "Classes"

    def __init__(self, context: ViewContext) -> None:
        self.chooser = ValueComboBox("Chart", {chart: chart.title for chart in _CHARTS})
        self.positive = ValueComboBox("Class")
        self.threshold = _THRESHOLD
        self._chosen_class: int | None = None
        self.positive.activated.connect(self._choose_class)
        super().__init__(context, self.chooser.activated, self.positive.activated)
        self.slider = with_accessible_name(QSlider(Qt.Orientation.Horizontal), "Threshold")
        self.slider.setMaximum(_SLIDER_STEPS)
        self.slider.setToolTip(
            "The probability from which a sample counts as this class, here only."
        )
        self.positive.setToolTip("The class to tell from all the others.")
        self.add_beside_title(self.chooser)
        self.slider.setFixedWidth(150)
        self.slider_name = Label("Threshold", "caption")
        self.add_controls(self.positive, self.slider_name, self.slider)
        self.slider.valueChanged.connect(lambda value: self.set_threshold(value / _SLIDER_STEPS))
        self.surface.dragged.connect(self._drag)
        context.editor.loaded.connect(self._forget_choices)
        self._forget_choices()

    def _choose_class(self) -> None:
        self._chosen_class = self.positive.value

    def _forget_choices(self) -> None:
        self._chosen_class = None
        self.set_threshold(_THRESHOLD)

    def set_threshold(self, threshold: float) -> None:
        self.threshold = threshold
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(threshold * _SLIDER_STEPS))
        self.surface.update()

    @property
    def _kind(self) -> type[ClassChart]:
        has_masks = self.result is not None and self.result.positive is None
        return ClassTable if has_masks else self.chooser.value

    def chart(self, result: ClassReport) -> ClassChart | None:
        """Return the chosen chart of a result, or None if the result has no curves."""
        if self._kind is not ClassTable and result.counts is None:
            return None
        return self._kind(result, self.plot_rect, self.threshold)

    def make_probe(self) -> ClassScoresProbe:
        return ClassScoresProbe(self._chosen_class)

    def refresh(self) -> None:
        if result := self.result:
            names = result.scores.names if self._kind is not ClassTable else ()
            self.positive.set_options(dict(enumerate(map(show_newlines, names))))
            self.positive.select(result.positive)
            self.chooser.setVisible(result.positive is not None)
        self.positive.setVisible(self._kind is not ClassTable)
        for widget in (self.slider_name, self.slider):
            widget.setVisible(issubclass(self._kind, ThresholdChart))
        super().refresh()

    def help_text(self) -> str:
        return self._kind.help

    def samples_used(self, result: ClassReport) -> int:
        return result.samples

    def key_content(self, result: ClassReport) -> str:
        return chart.summary() if (chart := self.chart(result)) else ""

    def paint(self, painter: QPainter, result: ClassReport) -> None:
        if chart := self.chart(result):
            chart.paint(painter, self.theme)
        else:
            draw_placeholder(painter, self.plot_rect, _NO_CURVE, self.theme)

    def describe(self, result: ClassReport, point: QPointF) -> str | None:
        return chart.describe(point) if (chart := self.chart(result)) else None

    def click(self, result: ClassReport, point: QPointF, *, double: bool) -> None:
        if isinstance(chart := self.chart(result), ThresholdChart):
            self.set_threshold(_THRESHOLD if double else chart.threshold_near(point))

    def _drag(self) -> None:
        if self.result is not None and self.surface.pointer is not None:
            self.click(self.result, self.surface.pointer, double=False)

    def csv_columns(self, result: ClassReport) -> Columns:
        return chart.csv_columns() if (chart := self.chart(result)) else {}
