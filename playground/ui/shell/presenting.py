"""Scaling the whole interface, and the presenter's view of a single page."""

from collections.abc import Callable
from math import floor

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt, QTimer
from PySide6.QtWidgets import QApplication, QDockWidget, QMainWindow, QMenu, QWidget

from playground.errors import UserError
from playground.ui.preferences import Preferences
from playground.ui.shell.docks import BOTTOM, DockManager
from playground.ui.theme.scale import find_setter
from playground.ui.widgets.menus import add_action

SCALES = 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0
_KEY, _PRESENTING = "window/scale", "presenting"
_PRESENTED_SIZE = QSize(1024, 576)
"""The presenter's view is scaled until the screen holds just this much."""
_PAGE_WIDTH, _SIDE, _BELOW = 760, 360, 170
"""The room that it leaves for a page between panels, for a side panel and for one below."""
_TITLE_BAR, _NO_LIMIT, _REFIT_MS = 30, 2**24 - 1, 150


class Presenter(QObject):
    """Adds the commands that make a window readable from the back of a room."""

    def __init__(
        self, window: QMainWindow, docks: DockManager, preferences: Preferences,
        announce: Callable[[str], object],
    ) -> None:  # fmt: skip
        super().__init__(window)
        self._window, self._docks, self._preferences = window, docks, preferences
        self._announce, self.scale = announce, 1.0
        self._before: tuple[float, Qt.WindowState] | None = None
        """The scale and the window's state to go back to, while presenting."""
        self._presented = 1.0
        """The scale that the presenter's view chose for its present panels."""
        self._refit_timer = QTimer(self, singleShot=True, interval=_REFIT_MS)
        self._refit_timer.timeout.connect(self._refit)
        window.installEventFilter(self)

    @property
    def is_presenting(self) -> bool:
        return self._before is not None

    def fill_menu(self, menu: QMenu) -> None:
        add_action(menu, "Larger I&nterface", lambda: self.step(1), "Ctrl++", "Ctrl+=")
        add_action(menu, "Smaller Interfa&ce", lambda: self.step(-1), "Ctrl+-")
        # macOS keeps F11 for itself.
        self._action = add_action(
            menu, "Present&er's View", self.toggle, "F11", "Ctrl+Shift+Return"
        )
        self._action.setCheckable(True)
        self._action.setAutoRepeat(False)
        menu.addSeparator()

    def restore_scale(self) -> None:
        """Before the window is shown, take its last scale, as far as this screen fits it."""
        stored = next((x for x in SCALES if str(x) == self._preferences.get(_KEY)), 1.0)
        self._apply(self._largest_within(stored))

    def step(self, direction: int) -> None:
        further = [x for x in SCALES[::direction] if (x - self.scale) * direction > 0]
        if not further:
            return
        if direction > 0 and not self._fits(further[0]):
            advice = "Close a panel first" + ("" if self.is_presenting else ", or press F11")
            self._announce(f"Any larger would not fit this screen. {advice}.")
        elif self._apply(further[0]):
            self._announce(f"The interface is at {self.scale:.0%}.")
            if not self.is_presenting:
                self._preferences.set(_KEY, str(self.scale))

    def toggle(self) -> None:
        window, before = self._window, self._before
        self._before = None if before else (self.scale, window.windowState())
        self._action.setChecked(self.is_presenting)
        # A menu bar that is hidden would lose its shortcuts.
        window.menuBar().setMaximumHeight(_NO_LIMIT if before else 0)
        if before:
            self._apply(*before)
            self._docks.bring_back(_PRESENTING)
        else:
            self._docks.set_aside(_PRESENTING)
            self._presented = self._presenting_scale()
            self._apply(self._presented, Qt.WindowState.WindowFullScreen)
            self._announce("F11 goes back. Alt+1 to Alt+5 turn the pages.")

    def leave(self) -> None:
        if self.is_presenting:
            self.toggle()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_large = self.scale > 1 or self.is_presenting
        if (
            event.type() == QEvent.Type.LayoutRequest
            and is_large
            and not self._refit_timer.isActive()
        ):
            self._refit_timer.start()
        return False

    def _refit(self) -> None:
        """Keep the window on the screen as panels come and go."""
        if (
            QApplication.mouseButtons() != Qt.MouseButton.NoButton
            or QApplication.activePopupWidget()
        ):
            self._refit_timer.start()
        elif self.is_presenting and (scale := self._presenting_scale()) != self._presented:
            self._presented = scale
            self._apply(scale)
        elif self.scale > 1 and not self._fits(self.scale) and self._window.isVisible():
            self._apply(self._largest_within(self.scale))
            self._announce(f"The interface is at {self.scale:.0%}, to fit this screen.")

    def _largest_within(self, limit: float) -> float:
        return max(x for x in SCALES if x <= limit and (x <= 1 or self._fits(x)))

    def _presenting_scale(self) -> float:
        """The scale at which the screen just holds the page and any panels that have opened."""
        window, needed = self._window, self._minimum_size().expandedTo(_PRESENTED_SIZE)
        docks = [
            x for x in window.findChildren(QDockWidget) if not (x.isHidden() or x.isFloating())
        ]
        areas = {window.dockWidgetArea(dock) for dock in docks}
        sides, below = len(areas - {BOTTOM}), BOTTOM in areas
        needed = needed.expandedTo(
            QSize(_PAGE_WIDTH + sides * _SIDE, _PRESENTED_SIZE.height() + below * _BELOW)
        )
        # Rounded first, since a screen's size in scaled pixels is itself rounded.
        return max(
            1.0, floor(round(20 * self._largest_scale(window.screen().size(), needed), 1)) / 20
        )

    def _minimum_size(self) -> QSize:
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # Layouts catch up.
        return self._window.minimumSizeHint()

    def _largest_scale(self, room: QSize, needed: QSize) -> float:
        return self.scale * min(room.width() / needed.width(), room.height() / needed.height())

    def _fits(self, scale: float) -> bool:
        screen = self._window.screen()
        room = (
            screen.size() if self.is_presenting else screen.availableSize() - QSize(0, _TITLE_BAR)
        )
        return scale <= self._largest_scale(room, self._minimum_size())

    def _apply(self, scale: float, state: Qt.WindowState | None = None) -> bool:
        """Take every window off the screen, scale, and put them back. Returns whether it could."""
        window = self._window
        state = window.windowState() if state is None else state
        try:
            set_scale = find_setter() if scale != self.scale else None
        except UserError as error:
            self._announce(str(error))
            set_scale = None
        if set_scale is None:
            window.setWindowState(state)
            return False
        windows = [x for x in (window, *window.findChildren(QWidget)) if x.isWindow()]
        shown, focus = [x for x in windows if x.isVisible()], QApplication.focusWidget()
        size = window.normalGeometry().size() * (self.scale / scale)
        for each in window.findChildren(QWidget):  # No event will say that the pointer has left.
            each.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, False)
        for each in windows:
            each.hide()
            each.destroy()
        set_scale(scale)
        self.scale = scale
        if shown:
            window.setWindowState(Qt.WindowState.WindowNoState)
            window.resize(size.boundedTo(window.screen().availableSize() * 0.95))
            window.setWindowState(state)
            room = window.screen().availableGeometry()
            for each in shown:
                if each is not window:
                    each.resize(each.size().boundedTo(room.size()))
                    corner = room.bottomRight() - QPoint(each.width(), each.height())
                    each.move(
                        max(room.x(), min(each.x(), corner.x())),
                        max(room.y(), min(each.y(), corner.y())),
                    )
                each.show()
            window.activateWindow()
            (focus or window).setFocus()
        return True
