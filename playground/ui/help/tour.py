"""A short tour. It is a card beside each part of the window, and takes neither focus nor keys."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout, QWidget

from playground.ui.preferences import Preferences
from playground.ui.widgets.labels import Label, make_button

_SEEN_KEY, _WIDTH, _GAP = "window/tour", 310, 10
_LAYOUT_EVENTS = QEvent.Type.Resize, QEvent.Type.Move, QEvent.Type.ZOrderChange
_CARDS = {
    "Train": "Press F5, and watch every layer learn. Everything works while this card shows.",
    "Build": "Drag a layer onto a wire to put it in. "
    "Drop a table or a folder of images on the window to use your own data.",
    "Look": "These pages show single neurons, each layer's gradients, exact weights, "
    "and what the network gets wrong.",
    "Ask why": "Click a weight, a gradient or an update to see the arithmetic that made it. "
    "F10 walks through a step.",
    "Go back": "Drag to any earlier step, change something, and compare the two runs.",
}


class Tour(QFrame):
    def __init__(
        self, window: QWidget, sights: Sequence[QWidget], preferences: Preferences
    ) -> None:
        """`sights` are what the cards point at, in their order."""
        super().__init__(window)
        self._window, self._targets, self._preferences, self._index = window, sights, preferences, 0
        self.title, self.body = Label(role="title"), Label(wrap=True)
        self._count = Label(role="caption")
        self.skip = make_button("Skip", "Help > Tour shows it again.", self.hide)
        self.next = make_button("Next", "", lambda: self._go_to(self._index + 1), "repair")
        self._ring = QFrame(window)
        self._ring.setProperty("role", "ring")
        self._ring.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setProperty("role", "tour")
        self.setFixedWidth(_WIDTH)
        row, column = QHBoxLayout(), QVBoxLayout(self)
        row.addWidget(self._count, 1)
        for each in (self.skip, self.next):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            row.addWidget(each)
        column.addWidget(self.title)
        column.addWidget(self.body)
        column.addLayout(row)
        # Docks and the middle of the window raise themselves as they are used.
        for widget in {*sights, *window.children()} - {self, self._ring}:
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
            # Deferred, since a dock comes forward only if it is on top when it hears of it.
            QTimer.singleShot(0, self, self._place)
        return False

    def _go_to(self, at: int) -> None:
        if at == len(self._targets):
            self.hide()
            return
        self._index, last = at, at + 1 == len(self._targets)
        title = list(_CARDS)[at]
        self.title.setText(title)
        self.body.setText(_CARDS[title])
        self._count.setText(f"{at + 1} of {len(self._targets)}")
        self.next.setText("Done" if last else "Next")
        self.skip.setVisible(not last)
        self.show()
        self._place()

    def _place(self) -> None:
        """Under a low thing or else above it; beside a tall one, towards the middle."""
        window, widget = self._window, self._targets[self._index]
        target = QRect(window.mapFromGlobal(widget.mapToGlobal(QPoint())), widget.size())
        self.resize(_WIDTH, self.heightForWidth(_WIDTH))
        if target.height() > target.width():
            leftwards = target.center().x() > window.width() // 2
            x = target.left() - _WIDTH - _GAP if leftwards else target.right() + _GAP
            y = target.top() + 6 * _GAP
        else:
            above = target.center().y() > window.height() // 2
            x = target.left()
            y = target.top() - self.height() - _GAP if above else target.bottom() + _GAP
        room = window.size() - self.size()
        self.move(max(0, min(x, room.width())), max(0, min(y, room.height())))
        self._ring.setGeometry(target if widget.isVisible() else QRect())
        self._ring.raise_()
        self.raise_()
