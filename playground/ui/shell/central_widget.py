"""The middle of the window: the canvas, and the pages of views that can take its place."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QCheckBox, QSpinBox, QStackedWidget, QTabBar, QWidget

from playground.experiments.landscape import is_exact
from playground.ui.canvas.caption import CanvasCaption
from playground.ui.canvas.view import Canvas
from playground.ui.panels.debugger.timeline import Timeline
from playground.ui.panels.sweep.page import SweepPage
from playground.ui.views.controls import ValueComboBox
from playground.ui.views.landscape import LandscapeView
from playground.ui.views.neurons.page import NeuronsPage
from playground.ui.views.pages import LayersPage, ResultsPage, ViewPage, WeightsPage
from playground.ui.widgets.context import ViewContext
from playground.ui.widgets.labels import Label, make_button, separator, with_accessible_name
from playground.ui.widgets.layouts import hbox, vbox
from playground.worker.server import Server

SPEEDS = {None: "Flat out"} | {speed: f"{speed} / s" for speed in (300, 100, 30, 10, 3, 1)}


class CentralWidget(QWidget):
    """Tabs over the canvas and the pages of views, with the timeline below them."""

    sweep_changed = Signal(bool)
    """Whether the project has a sweep to show."""
    page_changed = Signal(str)
    """Carries the title of the page that is now shown."""

    def __init__(
        self, context: ViewContext, canvas: Canvas, palette: QWidget | None = None
    ) -> None:
        """The `palette` stands beside the canvas, the only page on which it is of use."""
        super().__init__()
        self._context, focus = context, context.focus
        self.network, self.caption = QWidget(), CanvasCaption(context)
        self._palette = palette or QWidget(visible=False)
        self._palette.setFixedWidth(self._palette.minimumWidth())
        beside = vbox(canvas, self.caption, spacing=0)
        hbox(self._palette, (beside, 1), parent=self.network, spacing=0)
        self.network.setFocusProxy(canvas)
        self.layers, self.weights = LayersPage(context), WeightsPage(context)
        self.pages = {"Network": self.network, "Layers": self.layers, "Weights": self.weights}
        if not context.is_watching:
            self.neurons, self.results = NeuronsPage(context), ResultsPage(context)
            first = {"Network": self.network, "Neurons": self.neurons}
            self.pages = first | self.pages | {"Results": self.results}
            self.landscape, self.sweep = ViewPage("Landscape", context), SweepPage(context)
            self.landscape_view = LandscapeView(context)
            self.landscape.arrange([self.landscape_view])
            self.pages |= {"Landscape": self.landscape, "Sweep": self.sweep}
        self.tabs = with_accessible_name(QTabBar(expanding=False, usesScrollButtons=False), "Views")
        self.stack = QStackedWidget()
        for title, page in self.pages.items():
            self.tabs.addTab(title)
            self.stack.addWidget(page)
        self.sample = with_accessible_name(QSpinBox(), "Sample")
        self.sample.setWrapping(True)
        self.sample.setFixedWidth(66)
        self.sample.setKeyboardTracking(False)
        which = "sample of the script's batch" if context.is_watching else "test sample"
        self.sample.setToolTip(f"The {which} that is followed through the network.")
        self.gradients = QCheckBox("Gradients")
        self.gradients.setToolTip("Show the gradient at each layer in place of its activations.")
        self._controls = controls = Label("Sample", "caption"), self.sample, self.gradients
        gap = context.theme.gap
        heading = hbox((self.tabs, 1), *controls, margins=(0, 0, gap, 0), spacing=gap)
        column = vbox(heading, separator(), self.stack, parent=self, spacing=0)
        if not context.is_watching:
            self.timeline = Timeline(context)
            column.addLayout(
                hbox((self.timeline, 1), *self._pace(), margins=(0, 0, gap, 0), spacing=gap)
            )
            self._show_tab(self.landscape, False)
            context.run.updated.connect(self._show_sweep_tab)
            self.stack.currentChanged.connect(self._on_page_changed)
            self._show_sweep_tab()

        self.tabs.currentChanged.connect(self.stack.setCurrentIndex)
        self.stack.currentChanged.connect(lambda: self.page_changed.emit(self.page_title))
        self.sample.valueChanged.connect(focus.follow_sample)
        self.gradients.toggled.connect(lambda on: focus.set(gradients=on))
        for signal in (focus.changed, context.editor.changed):
            signal.connect(self._show_focus)
        if context.is_watching:  # Only a script's frames say how many samples there are.
            context.run.updated.connect(self._show_sample_count)
        context.editor.loaded.connect(self._on_load)
        self._show_focus()

    def _pace(self) -> tuple[QWidget, QWidget]:
        """Make the list of speeds, and the button that lifts the limit while there is one."""
        self.speed = speed = ValueComboBox("Speed", SPEEDS)
        speed.setToolTip("How many training steps to take in a second.")
        tip = "Train as fast as this computer can."
        self.flat_out = make_button("Flat Out", tip, lambda: speed.select(None))
        self.flat_out.hide()

        def apply() -> None:
            self.flat_out.setVisible(speed.value is not None)
            self._context.run.configure(Server.set_speed, speed.value)

        speed.currentIndexChanged.connect(apply)
        return self.flat_out, speed

    def _on_load(self) -> None:
        if self._context.plan.program is None:
            self.show_page(self.network)
        if not self._context.is_watching:
            self.speed.select(None)
            # Two weights are nothing to look at on the canvas, and everything in the landscape.
            if is_exact(self._context.plan):
                self.show_page(self.landscape)
            else:
                self._show_tab(self.landscape, False)

    def _on_page_changed(self) -> None:
        """The pages of experiments follow no sample, and their tabs need the room."""
        for control in self._controls:
            control.setVisible(self.stack.currentWidget() not in (self.landscape, self.sweep))

    def _show_tab(self, page: QWidget, is_shown: bool) -> None:
        """The pages of experiments have no tab until they are used."""
        if not is_shown and page is self.stack.currentWidget():
            self.show_page(self.network)
        if self.tabs.isTabVisible(index := self.stack.indexOf(page)) != is_shown:
            self.tabs.setTabVisible(index, is_shown)

    def _show_sweep_tab(self) -> None:
        run = self._context.run
        has_sweep = run.snapshot.finished_trials is not None
        if has_sweep or run.is_up_to_date:
            self._show_tab(self.sweep, has_sweep)
            self.sweep_changed.emit(has_sweep)

    def show_page(self, page: QWidget) -> None:
        self._show_tab(page, True)
        if page is not self.stack.currentWidget():
            self.tabs.setCurrentIndex(self.stack.indexOf(page))
            page.setFocus()

    @property
    def page_title(self) -> str:
        return self.tabs.tabText(self.stack.currentIndex())

    def show_palette(self) -> None:
        self._palette.show()
        self.show_page(self.network)

    def change_speed(self, notches: int) -> None:
        """Move through `SPEEDS` by so many entries. Positive is slower."""
        index = self.speed.currentIndex() + notches
        self.speed.setCurrentIndex(max(0, min(index, len(SPEEDS) - 1)))

    def _show_sample_count(self) -> None:
        """A script that calls no module has no activations, and so nothing that shows them."""
        count = self._context.run.sample_count
        self.sample.setMaximum(max(1, count) - 1)
        self.tabs.setTabVisible(self.stack.indexOf(self.layers), count > 0)
        for control in self._controls:
            control.setVisible(count > 0)

    def _show_focus(self) -> None:
        focus, size = self._context.focus, max(1, self._context.run.sample_count)
        with QSignalBlocker(self.sample):
            self.sample.setMaximum(size - 1)
            self.sample.setValue(focus.sample % size)
        self.gradients.setChecked(focus.gradients)
