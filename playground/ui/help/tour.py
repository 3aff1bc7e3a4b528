"""A short tour of the window for first-time users."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer, SignalInstance
from PySide6.QtWidgets import QFrame, QMainWindow, QToolBar, QWidget

from playground.app.events import Signal
from playground.ui.preferences import Preferences
from playground.ui.widgets.labels import ElidedLabel, Label, make_button
from playground.ui.widgets.layouts import hbox

_SEEN_KEY, _RING_MARGIN = "window/tour", 2
_LAYOUT_EVENTS = (
    QEvent.Type.Resize, QEvent.Type.Move, QEvent.Type.ZOrderChange,
    QEvent.Type.Show, QEvent.Type.Hide,
)  # fmt: skip
_STOPS = {
    "Train": "Press Train (F5), and watch every layer learn.",
    "Look": "Turn to another page, to see neurons, gradients, exact weights or results.",
    "Ask why": "Click a weight in one of the heatmaps, to see the chain rule behind it.",
    "Go back": "Drag the timeline back. A change made there starts a new run to compare.",
    "Build": "On the Network page, drag a layer from the palette onto a wire.",
    "Learn": "The Lessons menu has short guided experiments, from one neuron to attention.",
}


class TourStop(NamedTuple):
    """What a stop of the tour points at, and the signal that the user has done what it says."""

    target: QWidget
    done: Signal[*tuple[Any, ...]] | SignalInstance


class Tour(QToolBar):
    """A bar that says what to try, and a ring around where. It covers nothing and takes no keys."""

    def __init__(
        self, window: QMainWindow, stops: Sequence[TourStop], preferences: Preferences
    ) -> None:
        super().__init__("Tour", window, movable=False)
        self._window, self._stops, self._preferences = window, stops, preferences
        self._index = 0
        self.title, self.body = Label(role="title"), ElidedLabel()
        self._count = Label(role="caption")
        self.skip = make_button("End the Tour", "Help > Tour shows it again.", self.hide)
        self.next = make_button("Next", "", lambda: self._go_to(self._index + 1), "repair")
        self.ring = QFrame(window)
        self.ring.setProperty("role", "ring")
        self.ring.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        for button in (self.skip, self.next):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        row = QFrame()
        row.setProperty("role", "tour")
        items = self._count, self.title, (self.body, 1), self.skip, self.next
        hbox(*items, parent=row, margins=(12, 3, 10, 3), spacing=10)
        self.addWidget(row)
        self.setObjectName("Tour")
        self.toggleViewAction().setVisible(False)
        window.addToolBarBreak()
        window.addToolBar(self)
        # Docks and the central widget raise themselves as they are used.
        for widget in {*(stop.target for stop in stops), *window.children()} - {self.ring}:
            widget.installEventFilter(self)
        for index, stop in enumerate(stops):
            stop.done.connect(partial(self._on_done, index))
        self.hide()

    def start_if_new(self) -> None:
        if not self._preferences.get(_SEEN_KEY):
            self._preferences.set(_SEEN_KEY, "seen")
            self.start()

    def start(self) -> None:
        self._go_to(0)

    def setVisible(self, visible: bool) -> None:
        super().setVisible(visible)
        self.ring.setVisible(visible)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _LAYOUT_EVENTS and not self.isHidden():
            # Deferred, since a dock comes forward only if it is on top when it gets the event.
            QTimer.singleShot(0, self, self._place_ring)
        return False

    def _on_done(self, index: int, *_: object) -> None:
        if index == self._index and not self.isHidden():
            self._go_to(index + 1)

    def _go_to(self, index: int) -> None:
        if index == len(self._stops):
            self.hide()
            return
        self._index, is_last = index, index + 1 == len(self._stops)
        title = list(_STOPS)[index]
        self.title.setText(title)
        self.body.setText(_STOPS[title])
        self._count.setText(f"{index + 1} of {len(self._stops)}")
        self.next.setText("Done" if is_last else "Next")
        self.skip.setVisible(not is_last)
        self.show()
        self._place_ring()

    def _place_ring(self) -> None:
        window, widget = self._window, self._stops[self._index].target
        box = QRect(window.mapFromGlobal(widget.mapToGlobal(QPoint())), widget.size())
        around = box.adjusted(-_RING_MARGIN, -_RING_MARGIN, _RING_MARGIN, _RING_MARGIN)
        self.ring.setGeometry(around & window.rect() if widget.isVisible() else QRect())
        self.ring.raise_()
