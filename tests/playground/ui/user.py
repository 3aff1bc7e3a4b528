"""Works a window with mouse and keyboard alone.

Events go to the window, not to a widget, so that Qt routes them as it does a person's.
"""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QMessageBox,
    QTabBar,
    QWidget,
)

from playground.ui.canvas.node import HEIGHT, PITCH_X, PITCH_Y, WIDTH
from playground.worker.messages import Edit

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
PATIENCE_MS = 30_000


class User:
    def __init__(self, window, qtbot):
        self.window, self._qtbot = window, qtbot
        self.return_to_window()

    # Looking. Places are global positions.

    @property
    def snapshot(self):
        return self.window.run.snapshot

    @property
    def graph(self):
        return self.window.editor.graph

    def item(self, name):
        return next(i for i in self.window.canvas.graph.nodes.values() if i.node.name == name)

    def on_canvas(self, point):
        canvas = self.window.canvas
        return canvas.viewport().mapToGlobal(canvas.mapFromScene(point))

    def card(self, name):
        return self.on_canvas(self.item(name).scene_card().center())

    def port(self, name, side):
        item = self.item(name)
        port = next(port for port in item.ports if port.name == side)
        return self.on_canvas(item.port_position(port))

    def grid(self, index):
        row, column = divmod(index, 5)
        x, y = column * PITCH_X + WIDTH / 2, row * PITCH_Y + HEIGHT / 2
        return self.on_canvas(QPoint(round(x), round(y)))

    def wire_labels(self):
        return sorted(item.label.text() for item in self.window.canvas.graph.wires.values())

    def field(self, label):
        widgets = self.window.findChildren(QWidget)
        return next(w for w in widgets if w.accessibleName() == label and w.isVisible())

    def toast(self):
        return self.window.toast.text() if self.window.toast.isVisible() else ""

    def dialog(self, kind=QMessageBox):
        self.wait_until(lambda: isinstance(QApplication.activeModalWidget(), kind))
        return QApplication.activeModalWidget()

    def wait_until(self, condition):
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def settle(self):
        """Wait for a frame that shows the effect of everything done so far."""
        with self._qtbot.waitSignal(self.window.run.updated, timeout=PATIENCE_MS):
            self.window.run.send(Edit(self.window.editor.document))

    # The mouse.

    def hover(self, place):
        QTest.mouseMove(self.window.windowHandle(), self.window.mapFromGlobal(place))

    def click(self, target, modifier=PLAIN):
        top = target.window() if isinstance(target, QWidget) else self.window
        place = centre(target) if isinstance(target, QWidget) else target
        QTest.mouseClick(top.windowHandle(), LEFT, modifier, top.mapFromGlobal(place))
        QApplication.processEvents()

    def drag(self, start, end):
        handle, local = self.window.windowHandle(), self.window.mapFromGlobal
        QTest.mousePress(handle, LEFT, PLAIN, local(start))
        for share in (0.2, 0.6, 1.0):
            self.hover(start + (end - start) * share)
        QTest.mouseRelease(handle, LEFT, PLAIN, local(end))
        QApplication.processEvents()

    def click_button(self, text, within=None):
        buttons = (within or self.window.toolbar).findChildren(QAbstractButton)
        self.click(next(button for button in buttons if button.text().replace("&", "") == text))

    def click_row(self, view, item):
        view.scrollToItem(item)
        self.click(view.viewport().mapToGlobal(view.visualItemRect(item).center()))

    def click_tab(self, index):
        bar = next(bar for bar in self.window.findChildren(QTabBar) if bar.isVisible())
        self.click(bar.mapToGlobal(bar.tabRect(index).center()))

    def drop_layer(self, kind, place):
        view = self.window.layers.list
        item = self.window.layers.entries[kind.__name__]
        if item.isHidden():
            self.click_row(view, self.window.layers.headings[kind.family])
        view.scrollToItem(item)
        entry = view.visualItemRect(item)
        self.drag(view.viewport().mapToGlobal(entry.center()), place)

    def wire(self, source, target):
        self.drag(self.port(source, "output"), self.port(target, "input"))

    # The keyboard.

    def press(self, *shortcuts):
        for keys in shortcuts:
            QTest.keySequence(QApplication.focusWindow(), QKeySequence(keys))
            QApplication.processEvents()

    def type(self, text):
        for letter in text:
            QTest.keyClick(QApplication.focusWindow(), letter)

    def fill(self, label, text, *, enter=True):
        self.click(self.field(label))
        self.press("Ctrl+A", "Del")
        self.type(str(text))
        if enter:
            self.press("Return")

    def choose(self, label, text):
        box = self.field(label)
        assert isinstance(box, QComboBox)
        box.setFocus()
        self.type(text)

    # Dialogs.

    def answer(self, text):
        """Click a button of the message box, and return what the box said."""
        box = self.dialog()
        said = box.text()
        self.click_button(text, within=box)
        self.return_to_window()
        return said

    def give_path(self, path):
        dialog = self.dialog(QFileDialog)
        self.wait_until(dialog.isActiveWindow)
        self.press("Ctrl+A")
        self.type(str(path))
        if QApplication.activePopupWidget():  # The list of completions would take the Enter.
            self.press("Esc")
        self.press("Return")
        self.return_to_window()

    def return_to_window(self):
        # Without a window manager, nothing hands the focus back when a dialog closes.
        if not QApplication.activeModalWidget() and self.window.isVisible():
            self.window.activateWindow()
            self.wait_until(
                lambda: (
                    QApplication.activeModalWidget()
                    or QApplication.focusWindow() is self.window.windowHandle()
                    or not self.window.isVisible()
                )
            )

    # Whole jobs.

    def train(self, steps):
        """Train for at least so many more steps, and pause."""
        self.settle()
        goal = self.snapshot.step + steps
        self.press("F5")
        self.wait_until(lambda: self.snapshot.step >= goal)
        self.press("F5")
        self.settle()

    def save_as(self, path):
        self.press("Ctrl+Shift+S")
        self.give_path(path)
        self.wait_until(lambda: self.window.files.path == path)


def centre(widget):
    return widget.mapToGlobal(widget.rect().center())
