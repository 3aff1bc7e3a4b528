"""The middle of the window: the canvas, and the pages of views that can take its place."""

from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QSpinBox,
    QStackedWidget,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from playground.ui.canvas.caption import CanvasCaption
from playground.ui.canvas.view import Canvas
from playground.ui.panels.debugger.timeline import Timeline
from playground.ui.views.controls import ValueComboBox
from playground.ui.views.pages import LayersPage, NeuronsPage, ResultsPage, WeightsPage
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label, separator, with_accessible_name
from playground.worker.server import Server

SPEEDS = {None: "Flat out"} | {each: f"{each} / s" for each in (300, 100, 30, 10, 3, 1)}


class CentralWidget(QWidget):
    def __init__(self, context: ViewContext, canvas: Canvas) -> None:
        super().__init__()
        self._context, focus = context, context.focus
        self.network, self.caption = QWidget(), CanvasCaption(context)
        _stack(self.network, canvas, self.caption)
        self.network.setFocusProxy(canvas)
        self.neurons, self.layers = NeuronsPage(context), LayersPage(context)
        self.weights, self.results = WeightsPage(context), ResultsPage(context)
        self.pages = {
            "Network": self.network,
            "Neurons": self.neurons,
            "Layers": self.layers,
            "Weights": self.weights,
            "Results": self.results,
        }
        self.tabs, self.stack = with_accessible_name(QTabBar(), "Views"), QStackedWidget()
        self.tabs.setExpanding(False)
        self.tabs.setUsesScrollButtons(False)
        for title, page in self.pages.items():
            self.tabs.addTab(title)
            self.stack.addWidget(page)
        self.sample = with_accessible_name(QSpinBox(), "Sample")
        self.sample.setWrapping(True)
        self.sample.setFixedWidth(66)
        self.sample.setKeyboardTracking(False)
        self.sample.setToolTip("The test sample that is followed through the network.")
        self.gradients = QCheckBox("Gradients")
        self.gradients.setToolTip("Show the gradient at each layer in place of its activations.")
        self.speed = ValueComboBox("Speed", SPEEDS)
        self.speed.setToolTip("How many training steps to take in a second.")
        self.timeline = Timeline(context)
        _stack(self, self._heading(), separator(), self.stack, self.timeline)

        self.tabs.currentChanged.connect(self.stack.setCurrentIndex)
        self.sample.valueChanged.connect(focus.follow_sample)
        self.gradients.toggled.connect(lambda on: focus.set(gradients=on))
        self.speed.currentIndexChanged.connect(
            lambda: context.run.configure(Server.set_speed, self.speed.value)
        )
        for signal in (focus.changed, context.editor.changed):
            signal.connect(self._follow_focus)
        context.editor.loaded.connect(self._on_load)
        self._follow_focus()

    def _on_load(self) -> None:
        if self._context.plan.program is None:
            self.show_page(self.network)

    def _heading(self) -> QWidget:
        heading, theme = QWidget(), self._context.theme
        row = QHBoxLayout(heading)
        row.setContentsMargins(0, 0, theme.gap, 0)
        row.setSpacing(theme.gap)
        row.addWidget(self.tabs, 1)
        for widget in (Label("Sample", "caption"), self.sample, self.gradients, self.speed):
            row.addWidget(widget)
        return heading

    def show_page(self, page: QWidget) -> None:
        if page is not self.stack.currentWidget():
            self.tabs.setCurrentIndex(self.stack.indexOf(page))
            page.setFocus()

    def change_speed(self, places: int) -> None:
        """Positive is slower."""
        self.speed.setCurrentIndex(max(0, min(self.speed.currentIndex() + places, len(SPEEDS) - 1)))

    def _follow_focus(self) -> None:
        focus, size = self._context.focus, max(1, self._context.plan.data.test_size)
        self.sample.blockSignals(True)
        self.sample.setMaximum(size - 1)
        self.sample.setValue(focus.sample % size)
        self.sample.blockSignals(False)
        self.gradients.setChecked(focus.gradients)


def _stack(holder: QWidget, *widgets: QWidget) -> None:
    column = QVBoxLayout(holder)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(0)
    for widget in widgets:
        column.addWidget(widget)
