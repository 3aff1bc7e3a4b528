"""Dockable panels, and the saving and restoring of their layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QByteArray, QEvent, QObject, QPointF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMenu, QTabBar, QTabWidget, QWidget

from playground.ui.preferences import Preferences
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label, make_button
from playground.ui.widgets.layouts import hbox, vbox
from playground.ui.widgets.menus import add_action

Area = Qt.DockWidgetArea
_Option = QMainWindow.DockOption
LEFT, RIGHT, BOTTOM = Area.LeftDockWidgetArea, Area.RightDockWidgetArea, Area.BottomDockWidgetArea

_SIZE_FRACTIONS = {LEFT: 0.1, RIGHT: 0.25, BOTTOM: 0.27}
_GRIP_HEIGHT, _MAX_GROWN = 9, 0.36


@dataclass(frozen=True)
class PanelSpec:
    """A panel and where it starts. Panels in one area start as tabs, with the first in front."""

    title: str
    view: QWidget
    area: Area
    shortcut: str
    starts_open: bool = True


class _Grip(QWidget):
    """A dock's title bar: a few dots to drag it by, and only while it floats, its name."""

    def __init__(self, dock: QDockWidget, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.setToolTip("Drag to move this panel, or double-click to float it.")
        title, close = Label(dock.windowTitle(), "title"), make_button("Close", "", dock.close)
        hbox((title, 1), close, parent=self, margins=(theme.margin, theme.gap, theme.margin, 2))
        for widget in (title, close):
            widget.hide()
            dock.topLevelChanged.connect(widget.setVisible)

    def sizeHint(self) -> QSize:
        return super().sizeHint().expandedTo(QSize(0, _GRIP_HEIGHT))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(self._theme.disabled))
            for offset in (-5, 0, 5):
                painter.drawEllipse(QPointF(self.width() / 2 + offset, _GRIP_HEIGHT / 2), 1, 1)


class Dock(QDockWidget):
    """A dock whose view is visible only when it is on screen, as `RefreshWhenVisible` needs."""

    opened = Signal()

    def __init__(self, panel: PanelSpec, theme: Theme, window: QMainWindow) -> None:
        super().__init__(panel.title, window)
        self.panel, self._theme = panel, theme
        self.setObjectName(panel.title)
        self.setTitleBarWidget(_Grip(self, theme))
        policy = panel.view.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        panel.view.setSizePolicy(policy)
        container = QWidget(self)
        vbox(panel.view, parent=container)
        self.setWidget(container)
        # Qt moves a dock that is behind another tab off the screen, and still calls it visible.
        panel.view.hide()
        self.visibilityChanged.connect(panel.view.setVisible)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.isFloating():  # The system draws no frame around a title bar of our own.
            with QPainter(self) as painter:
                painter.setPen(QColor(self._theme.wire))
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))

    def bring_forward(self) -> None:
        self.show()
        self.raise_()
        self.opened.emit()

    def show_behind(self) -> None:
        """Show the dock as a background tab, leaving the current tab in front."""
        window = self.parentWidget()
        docks = window.findChildren(Dock) if window else []
        front = [dock for dock in docks if dock.panel.view.isVisible()]
        self.show()
        for dock in front:
            dock.raise_()
        self.opened.emit()

    def toggle(self) -> None:
        if self.panel.view.isVisible():
            self.close()
        else:
            self.bring_forward()


class DockManager(QObject):
    """Creates and arranges a window's docks, and stores their layout in the preferences."""

    set_aside_changed = Signal(bool)
    """Whether the usual panels are set aside, for a lesson or the presenter's view."""

    def __init__(
        self,
        window: QMainWindow,
        panels: Sequence[PanelSpec],
        theme: Theme,
        preferences: Preferences,
        group: str = "window",
    ) -> None:
        """Each kind of window has its own `group` of keys in the preferences."""
        super().__init__(window)
        self._window, self._preferences = window, preferences
        self._layout_key, self._geometry_key = f"{group}/layout", f"{group}/geometry"
        self._docks = {panel.view: Dock(panel, theme, window) for panel in panels}
        self._aside: dict[str, list[Dock]] = {}
        """For each reason to set panels aside, those that showed, the front ones last."""
        self._usual_layout = QByteArray()
        self._occasional: list[Dock] = []
        """The docks that start closed, with the one that was last opened at the end."""
        self._heights: dict[Dock, int] = {}
        """The height of each grown dock's area before it grew."""
        for dock in self._docks.values():
            dock.visibilityChanged.connect(partial(self._shrink_back, dock))
            if not dock.panel.starts_open:
                self._occasional.append(dock)
                dock.opened.connect(partial(self._make_room_for_tab, dock))
        self._tab_margin = theme.margin
        window.installEventFilter(self)
        window.setDockOptions(_Option.AllowTabbedDocks | _Option.AllowNestedDocks)
        window.setTabPosition(Area.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self._arrange()
        self._is_sized = self._was_restored = window.restoreState(
            self._read_state(self._layout_key)
        )

    def __getitem__(self, view: QWidget) -> Dock:
        return self._docks[view]

    def titled(self, title: str) -> Dock:
        return next(dock for dock in self._docks.values() if dock.panel.title == title)

    def set_aside(self, reason: str) -> None:
        """Hide every panel, until `bring_back` is called with the same reason."""
        if not self._aside:
            self._usual_layout = self._window.saveState()
        shown = (x for x in self._docks.values() if not x.isHidden())
        self._aside.setdefault(reason, sorted(shown, key=lambda x: x.panel.view.isVisible()))
        for dock in self._docks.values():
            dock.hide()
        self.set_aside_changed.emit(True)

    def bring_back(self, reason: str) -> None:
        is_latest, docks = list(self._aside)[-1] == reason, self._aside.pop(reason)
        if not self._aside:
            self._window.restoreState(self._usual_layout)
        elif is_latest:
            for dock in docks:
                dock.bring_forward()
        self.set_aside_changed.emit(bool(self._aside))

    def offer(self, view: QWidget) -> None:
        """Open a panel behind the others, unless they are set aside."""
        if not self._aside:
            self._docks[view].show_behind()

    def grow(self, view: QWidget, height: int) -> None:
        """Make room for a view's height, up to a part of the window's, for as long as it shows."""
        dock = self._docks[view]
        wanted = min(
            dock.height() + height - view.height(), round(_MAX_GROWN * self._window.height())
        )
        if view.isVisible() and wanted > dock.height():
            tabs = self._tab_bar_height(dock)
            self._heights.setdefault(dock, dock.height() + tabs)
            self._set_height(dock, wanted + tabs)

    def _shrink_back(self, dock: Dock, is_visible: bool) -> None:
        if not is_visible and (height := self._heights.pop(dock, None)):
            QTimer.singleShot(0, self, partial(self._set_height, dock, height))

    def _tab_bar_height(self, dock: Dock) -> int:
        has_tabs = bool(self._window.tabifiedDockWidgets(dock))
        bars = (x for x in self._window.children() if isinstance(x, QTabBar) and has_tabs)
        return max((bar.sizeHint().height() for bar in bars), default=0)

    def _set_height(self, dock: Dock, height: int) -> None:
        """If a dock is at the bottom, set the height of all the docks there, with their tabs."""
        window = self._window
        if window.dockWidgetArea(dock) == BOTTOM:
            area = [x for x in self._docks.values() if window.dockWidgetArea(x) == BOTTOM]
            window.resizeDocks(area, [height] * len(area), Qt.Orientation.Vertical)

    def fill_menu(self, menu: QMenu) -> None:
        for dock in self._docks.values():
            action = add_action(menu, dock.panel.title, dock.toggle, dock.panel.shortcut)
            action.setCheckable(True)
            dock.visibilityChanged.connect(action.setChecked)
        menu.addSeparator()
        add_action(menu, "&Reset Layout", self.reset)

    def reset(self) -> None:
        self._arrange()
        self._resize_docks()
        self.set_aside_changed.emit(False)

    def reveal(self, docks: Sequence[Dock]) -> None:
        """Show docks that were hidden when the window appeared, at their usual sizes."""
        for dock in docks:
            dock.show()
        if not self._was_restored:
            self._resize_docks()

    def restore_geometry(self) -> bool:
        """Put the window where it was last closed, if that is known."""
        return self._window.restoreGeometry(self._read_state(self._geometry_key))

    def save_layout(self) -> None:
        layout = self._usual_layout if self._aside else self._window.saveState()
        geometry = self._window.saveGeometry()
        for key, state in ((self._layout_key, layout), (self._geometry_key, geometry)):
            self._preferences.set(key, state.toBase64().toStdString())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and not self._is_sized:
            self._resize_docks()
        elif event.type() == QEvent.Type.ChildPolished:
            # Qt creates tab bars as docks are stacked.
            for bar in watched.children():
                if isinstance(bar, QTabBar):
                    bar.setAccessibleName("Panels")
        return False

    def _make_room_for_tab(self, dock: Dock) -> None:
        """Close the occasional panels that were opened longest ago, until no title is cut short."""
        self._occasional.remove(dock)
        self._occasional.append(dock)
        tabs = [x for x in (dock, *self._window.tabifiedDockWidgets(dock)) if not x.isHidden()]
        others, metrics = [x for x in tabs if x is not dock], dock.fontMetrics()
        room = min((x.width() for x in others), default=0)
        for old in (x for x in self._occasional[:-1] if x in tabs and not x.panel.view.isVisible()):
            if (
                sum(metrics.horizontalAdvance(x.windowTitle()) + self._tab_margin + 2 for x in tabs)
                > room
            ):
                old.close()
                tabs.remove(old)

    def _read_state(self, key: str) -> QByteArray:
        return QByteArray.fromBase64(self._preferences.get(key).encode(errors="replace"))

    def _arrange(self) -> None:
        window, front_docks = self._window, dict[Area, Dock]()
        window.setCorner(Qt.Corner.BottomRightCorner, RIGHT)
        for dock in self._docks.values():
            if dock.isFloating():
                dock.setFloating(False)
            window.removeDockWidget(dock)
        for dock in self._docks.values():
            window.addDockWidget(dock.panel.area, dock)
            if (front := front_docks.setdefault(dock.panel.area, dock)) is not dock:
                window.tabifyDockWidget(front, dock)
            dock.setVisible(dock.panel.starts_open)
        for front in front_docks.values():
            front.raise_()

    def _resize_docks(self) -> None:
        """Size each dock as a fraction of the window, but not below its minimum size."""
        window, self._is_sized = self._window, True
        for dock in self._docks.values():
            area = dock.panel.area
            orientation = Qt.Orientation.Vertical if area == BOTTOM else Qt.Orientation.Horizontal
            extent = window.height() if area == BOTTOM else window.width()
            window.resizeDocks([dock], [round(extent * _SIZE_FRACTIONS[area])], orientation)
