"""A short tour of the window for first-time users."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtWidgets import QFrame, QVBoxLayout, QWidget

from playground.ui.preferences import Preferences
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import add_items, hbox

_SEEN_KEY, _WIDTH, _GAP = "window/tour", 310, 10
_LAYOUT_EVENTS = QEvent.Type.Resize, QEvent.Type.Move, QEvent.Type.ZOrderChange
_CARDS = {
    "Train": "Press F5, and watch every layer learn. Everything works while this card shows.",
    "Build": "Drag a layer onto a wire to put it in. "
    "Drop a table or a folder of images on the window to use your own data.",
    "Look": "These pages show single neurons, each layer's gradients, exact weights, "
    "and what the network gets wrong.",
    "Ask why": "Click a weight, a gradient or an update to see the arithmetic that made it. "
    "F10 steps through the network.",
    "Go back": "Drag to any earlier step, change something, and compare the two runs.",
}


class Tour(QFrame):
    """A card that moves from one part of the window to the next. It takes no focus and no keys."""

    def __init__(
        self, window: QWidget, targets: Sequence[QWidget], preferences: Preferences
    ) -> None:
        """`targets` are the widgets that the cards point at, in order."""
        super().__init__(window)
        self._window, self._targets, self._preferences = window, targets, preferences
        self._index = 0
        self.title, self.body = Label(role="title"), Label(wrap=True)
        self._count = Label(role="caption")
        self.skip = make_button("Skip", "Help > Tour shows it again.", self.hide)
        self.next = make_button("Next", "", lambda: self._go_to(self._index + 1), "repair")
        self._ring = QFrame(window)
        self._ring.setProperty("role", "ring")
        self._ring.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setProperty("role", "tour")
        self.setFixedWidth(_WIDTH)
        for button in (self.skip, self.next):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        footer = hbox((self._count, 1), self.skip, self.next)
        add_items(QVBoxLayout(self), self.title, self.body, footer)
        # Docks and the central widget raise themselves as they are used.
        for widget in {*targets, *window.children()} - {self, self._ring}:
            widget.installEventFilter(self)
        self.hide()

    def start_if_new(self) -> None:
        if not self._preferences.get(_SEEN_KEY):
            self._preferences.set(_SEEN_KEY, "seen")
            self.start()

    def start(self) -> None:
        self._go_to(0)

    def setVisible(self, visible: bool) -> None:
        super().setVisible(visible)
        self._ring.setVisible(visible)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _LAYOUT_EVENTS and not self.isHidden():
            # Deferred, since a dock comes forward only if it is on top when it gets the event.
            QTimer.singleShot(0, self, self._reposition)
        return False

    def _go_to(self, index: int) -> None:
        if index == len(self._targets):
            self.hide()
            return
        self._index, is_last = index, index + 1 == len(self._targets)
        title = list(_CARDS)[index]
        self.title.setText(title)
        self.body.setText(_CARDS[title])
        self._count.setText(f"{index + 1} of {len(self._targets)}")
        self.next.setText("Done" if is_last else "Next")
        self.skip.setVisible(not is_last)
        self.show()
        self._reposition()

    def _reposition(self) -> None:
        """Put the card above or below a wide target, or beside a tall one, towards the centre."""
        window, widget = self._window, self._targets[self._index]
        target = QRect(window.mapFromGlobal(widget.mapToGlobal(QPoint())), widget.size())
        self.resize(_WIDTH, self.heightForWidth(_WIDTH))
        if target.height() > target.width():
            is_on_right = target.center().x() > window.width() // 2
            x = target.left() - _WIDTH - _GAP if is_on_right else target.right() + _GAP
            y = target.top() + 6 * _GAP
        else:
            is_low = target.center().y() > window.height() // 2
            x = target.left()
            y = target.top() - self.height() - _GAP if is_low else target.bottom() + _GAP
        available = window.size() - self.size()
        self.move(max(0, min(x, available.width())), max(0, min(y, available.height())))
        self._ring.setGeometry(target if widget.isVisible() else QRect())
        self._ring.raise_()
        self.raise_()
