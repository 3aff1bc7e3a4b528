"""Panels that can be moved, stacked, floated and closed, and the memory of where they are."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QByteArray, QEvent, QObject, QPointF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QDockWidget,
    QHBoxLayout,
    QMainWindow,
    QMenu,
    QPushButton,
    QTabBar,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from playground.ui.preferences import Preferences
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label
from playground.ui.widgets.menus import add_action

Area = Qt.DockWidgetArea
LEFT, RIGHT, BOTTOM = Area.LeftDockWidgetArea, Area.RightDockWidgetArea, Area.BottomDockWidgetArea

_LAYOUT_KEY, _GEOMETRY_KEY = "window/layout", "window/geometry"
_SIZE_FRACTIONS = {LEFT: 0.1, RIGHT: 0.25, BOTTOM: 0.27}
_GRIP = 9


@dataclass(frozen=True)
class PanelSpec:
    """Panels of one area start as tabs, with the first in front."""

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
        close = QPushButton("Close")
        close.setProperty("role", "link")
        close.clicked.connect(dock.close)
        row = QHBoxLayout(self)
        row.setContentsMargins(theme.margin, theme.gap, theme.margin, 2)
        for stretch, widget in ((1, Label(dock.windowTitle(), "title")), (0, close)):
            row.addWidget(widget, stretch)
            widget.hide()
            dock.topLevelChanged.connect(widget.setVisible)

    def sizeHint(self) -> QSize:
        return super().sizeHint().expandedTo(QSize(0, _GRIP))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(self._theme.disabled))
            for offset in (-5, 0, 5):
                painter.drawEllipse(QPointF(self.width() / 2 + offset, _GRIP / 2), 1, 1)


class Dock(QDockWidget):
    """Its view is visible exactly when it can be seen, which is what `WhileShown` relies on."""

    def __init__(self, panel: PanelSpec, theme: Theme, window: QMainWindow) -> None:
        super().__init__(panel.title, window)
        self.panel, self._theme = panel, theme
        self.setObjectName(panel.title)
        self.setTitleBarWidget(_Grip(self, theme))
        policy = panel.view.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        panel.view.setSizePolicy(policy)
        holder = QWidget(self)
        column = QVBoxLayout(holder)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(panel.view)
        self.setWidget(holder)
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

    def show_behind(self) -> None:
        """As a tab, with whatever is in front staying there."""
        window = self.parentWidget()
        docks = window.findChildren(Dock) if window else []
        front = [each for each in docks if each.panel.view.isVisible()]
        self.show()
        for dock in front:
            dock.raise_()

    def toggle(self) -> None:
        if self.panel.view.isVisible():
            self.close()
        else:
            self.bring_forward()


class DockManager(QObject):
    def __init__(
        self,
        window: QMainWindow,
        panels: Sequence[PanelSpec],
        theme: Theme,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window, self._preferences = window, preferences
        self._docks = {panel.view: Dock(panel, theme, window) for panel in panels}
        self._sized = False
        window.installEventFilter(self)
        window.setDockOptions(
            window.DockOption.AllowTabbedDocks | window.DockOption.AllowNestedDocks
        )
        window.setTabPosition(Area.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self._arrange()
        self._sized = window.restoreState(self._stored(_LAYOUT_KEY))

    def __getitem__(self, view: QWidget) -> Dock:
        return self._docks[view]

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

    def restore_geometry(self) -> bool:
        """Put the window where it was last closed, if that is known."""
        return self._window.restoreGeometry(self._stored(_GEOMETRY_KEY))

    def save_layout(self) -> None:
        window = self._window
        for key, state in (
            (_LAYOUT_KEY, window.saveState()),
            (_GEOMETRY_KEY, window.saveGeometry()),
        ):
            self._preferences.set(key, state.toBase64().toStdString())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and not self._sized:
            self._resize_docks()
        elif event.type() == QEvent.Type.ChildPolished:
            # Qt makes these as docks are stacked.
            for bar in watched.children():
                if isinstance(bar, QTabBar):
                    bar.setAccessibleName("Panels")
        return False

    def _stored(self, key: str) -> QByteArray:
        return QByteArray.fromBase64(self._preferences.get(key).encode(errors="replace"))

    def _arrange(self) -> None:
        window, fronts = self._window, dict[Area, Dock]()
        window.setCorner(Qt.Corner.BottomRightCorner, RIGHT)
        for dock in self._docks.values():
            if dock.isFloating():
                dock.setFloating(False)
            window.removeDockWidget(dock)
        for dock in self._docks.values():
            window.addDockWidget(dock.panel.area, dock)
            if (front := fronts.setdefault(dock.panel.area, dock)) is not dock:
                window.tabifyDockWidget(front, dock)
            dock.setVisible(dock.panel.starts_open)
        for front in fronts.values():
            front.raise_()

    def _resize_docks(self) -> None:
        """By shares of the window. No panel goes below its own least size."""
        window, self._sized = self._window, True
        for dock in self._docks.values():
            area = dock.panel.area
            way = Qt.Orientation.Vertical if area == BOTTOM else Qt.Orientation.Horizontal
            whole = window.height() if area == BOTTOM else window.width()
            window.resizeDocks([dock], [round(whole * _SIZE_FRACTIONS[area])], way)
