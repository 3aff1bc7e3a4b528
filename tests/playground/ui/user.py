"""Works a window with mouse and keyboard alone.

Events go to the window, not to a widget, so that Qt routes them as it does a person's.
"""

import gc
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QMessageBox,
    QWidget,
)

from playground.api.project import Project
from playground.model.layout.grid import PITCH_X, PITCH_Y
from playground.model.layout.ports import HEIGHT, WIDTH
from playground.ui.shell.export_dialogs import ExportDialog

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
        return next(i for i in self.window.canvas.graph.nodes.values() if i.summary.name == name)

    def on_canvas(self, point):
        canvas = self.window.canvas
        return canvas.viewport().mapToGlobal(canvas.mapFromScene(point))

    def card(self, name):
        return self.on_canvas(self.item(name).scene_rect().center())

    def port(self, name, side):
        item = self.item(name)
        port = next(port for port in item.ports if port.name == side)
        return self.on_canvas(item.port_position(port))

    def grid(self, index):
        row, column = divmod(index, 5)
        x, y = column * PITCH_X + WIDTH / 2, row * PITCH_Y + HEIGHT / 2
        return self.on_canvas(QPoint(round(x), round(y)))

    def wire_into(self, name):
        wires, id = self.window.canvas.graph.wires, self.item(name).id
        return next(item for wire, item in wires.items() if wire.target.node == id)

    def on_wire_into(self, name):
        return self.on_canvas(self.wire_into(name).path().pointAtPercent(0.5))

    def feeders(self, name):
        return [self.graph.by_id[id].name for id in self.graph.predecessors(self.item(name).id)]

    def selected(self):
        cards = self.window.canvas.graph.nodes.values()
        return {item.summary.name for item in cards if item.selected}

    def callout(self):
        callout = self.window.canvas.callout
        return callout.text() if callout.isVisible() else ""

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
        """Wait until every view shows the effect of everything done so far."""
        run = self.window.run
        run.request(Project.set_pins, self.window.focus.pins)
        self.wait_until(lambda: run.is_settled and not self.window.explain.grow_timer.isActive())

    # The mouse.

    def hover(self, place):
        QTest.mouseMove(self.window.windowHandle(), self.window.mapFromGlobal(place))

    def click(self, target, modifier=PLAIN):
        top, place = self.window, target
        if isinstance(target, QWidget):
            # A widget that was only just made is shown, and then given its place, by later events.
            self.wait_until(target.isVisible)
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
            top, place = target.window(), centre(target)
        QTest.mouseClick(top.windowHandle(), LEFT, modifier, top.mapFromGlobal(place))
        QApplication.processEvents()

    def click_in(self, popup, point):
        QTest.mouseClick(popup.windowHandle(), LEFT, PLAIN, point)
        self.return_to_window()

    def double_click(self, place):
        QTest.mouseDClick(self.window.windowHandle(), LEFT, PLAIN, self.window.mapFromGlobal(place))
        QApplication.processEvents()

    @contextmanager
    def dragging(self, start, end, button=LEFT, modifier=PLAIN):
        """The button is let go when the block ends."""
        handle, local = self.window.windowHandle(), self.window.mapFromGlobal
        QTest.mousePress(handle, button, modifier, local(start))
        for share in (0.2, 0.6, 1.0):
            self.hover(start + (end - start) * share)
        try:
            yield
        finally:
            QTest.mouseRelease(handle, button, modifier, local(end))
            QApplication.processEvents()

    def drag(self, start, end, button=LEFT, modifier=PLAIN):
        with self.dragging(start, end, button, modifier):
            pass

    def click_button(self, text, within=None):
        buttons = (within or self.window.toolbar).findChildren(QAbstractButton)
        self.click(next(button for button in buttons if button.text().replace("&", "") == text))

    def click_row(self, view, item):
        self.click(scrolled_to(view, item))

    def palette_entry(self, kind):
        """Unfolds and scrolls the palette until it shows."""
        view = self.window.layer_palette.list
        item = self.window.layer_palette.entries[kind.__name__]
        if item.isHidden():
            self.click_row(view, self.window.layer_palette.headings[kind.family])
        return scrolled_to(view, item)

    def drop_layer(self, kind, place):
        self.drag(self.palette_entry(kind), place)

    def wire(self, source, target, port="input"):
        self.drag(self.port(source, "output"), self.port(target, port))

    # The keyboard.

    def press(self, *shortcuts):
        for keys in shortcuts:
            QTest.keySequence(QApplication.focusWindow(), QKeySequence(keys))
            QApplication.processEvents()

    def type(self, text):
        for letter in text:
            QTest.keyClick(QApplication.focusWindow(), letter)

    def enter(self, key, text):
        """Open one of the canvas's prompts, and answer it."""
        self.press(key)
        self.type(text)
        self.press("Return")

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
            shown = visible_windows()
            self.window.activateWindow()
            # The worker's answer may open a report meanwhile, which rightly takes the focus.
            self.wait_until(
                lambda: (
                    QApplication.activeModalWidget()
                    or QApplication.activeWindow() not in (None, *shown)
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

    def export(self, folder, *, verify=False):
        self.press("Ctrl+E")
        dialog = self.dialog(ExportDialog)
        if dialog.verify.isChecked() != verify:
            dialog.verify.click()
        self.click_button("Choose a Folder…", within=dialog)
        self.give_path(folder)

    def save_as(self, path):
        self.press("Ctrl+Shift+S")
        self.give_path(path)
        self.wait_until(lambda: self.window.files.path == path)


def visible_windows():
    """PySide crashes if the collector frees a parentless widget while it is wrapping the list."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return [each for each in QApplication.topLevelWidgets() if each.isVisible()]
    finally:
        if was_enabled:
            gc.enable()


def centre(widget):
    return widget.mapToGlobal(widget.rect().center())


def scrolled_to(view, item):
    """The middle of a row. `scrollToItem` alone falls short in a list that has hidden rows."""
    view.scrollToItem(item)
    bar, room = view.verticalScrollBar(), view.viewport().rect()
    while view.visualItemRect(item).bottom() > room.bottom() and bar.value() < bar.maximum():
        bar.setValue(bar.value() + 1)
    return view.viewport().mapToGlobal(view.visualItemRect(item).center())
