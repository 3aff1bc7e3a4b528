"""Works a window at random, with all that a mouse and a keyboard can do."""

from collections import defaultdict
from random import Random

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent, QKeySequence, QTextCursor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMenu,
    QMessageBox,
    QWidget,
)

from playground.ui.views.base import ProbeView
from playground.ui.widgets import menus
from tests.playground.ui.importing import drop
from tests.playground.ui.user import LEFT, PLAIN, centre

MODIFIERS = *[PLAIN] * 6, Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
KEYS = (
    *("Left", "Right", "Up", "Down", "Shift+Right", "Home", "PgDown", "Tab", "Backtab", "Space"),
    *("Return", "Return", "Esc", "Del", "Backspace", "F2", "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z"),
)
# No large number, which could make a network that fills the machine's memory.
WORDS = "", "0", "1", "2", "7", "-1", "0.5", "nan", "relu", "conv 4", "linear 3", "<b>&x", "a b"
FORMULAS = "a*b + c", "x * (", "exq(x)", "a+b+c+d+e+f+g+h", "(x - target)**2", "k*x", "k=2"
LAYERS = (
    *("noise 2", "constant 0", "parameter 3", "input", "output", "split 3", "lstm 4", "detach"),
    *("addnoise", "generate", "mse", "decoder", "matmul", "formula a*b + c", "formula loss a*b"),
)
SOURCES = "", "", "target", "target constant 1", "noise 2", "input", "h0"


class Monkey:
    """It gives a file dialog only paths in `folder`, and never clicks or types in one."""

    def __init__(self, user, folder, log):
        self.user, self.window, self._folder, self._log = user, user.window, folder, log
        self._random = Random()
        # A button's menu runs an event loop of its own, which holds the click that opened it.
        self._rescue = QTimer(interval=50)
        self._rescue.timeout.connect(self._leave_menu)
        next(x for x in self._commands() if x.title == "Quit").action.setEnabled(False)

    def act(self, seed):
        """Each action has its own seed, so that one that turns out otherwise upsets no others."""
        self._random.seed(seed)
        self._rescue.start()
        try:
            self._choose_action()()
            QApplication.processEvents()
        finally:
            self._rescue.stop()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        # People do not always wait for an answer.
        if self._chance(0.6):
            self.user.settle()

    def _choose_action(self):
        front = self._front()
        if isinstance(front, QFileDialog):
            return self._answer_file_dialog
        if isinstance(front, QMessageBox):
            return self._click_button
        if isinstance(front, QMenu):
            return self._use_menu
        weights = {self._click: 6, self._click_button: 2, self._press: 3, self._type: 2}
        weights |= {self._drag: 1, self._scroll: 1}
        if front is not self.window:
            weights |= {self._dismiss: 3, self._click_button: 6}
        else:
            weights |= {self._command: 8, self._debug: 3, self._click_view: 4, self._follow_link: 4}
            weights |= {self._build: 4, self._use_side_panel: 3}
            weights |= {self._edit_graph: 4, self._drop_file: 0.3, self._resize: 0.3}
        return self._random.choices(list(weights), list(weights.values()))[0]

    # Looking.

    def _chance(self, probability):
        return self._random.random() < probability

    def _front(self):
        if front := QApplication.activePopupWidget() or QApplication.activeModalWidget():
            return front
        dialogs = (x for x in self.window.findChildren(QDialog) if x.isVisible())
        return next(dialogs, self.window)

    def _commands(self):
        return list(menus.list_commands(self.window.menuBar()))

    def _pick(self, things, kind):
        """Each kind is as likely as any other, so that labels do not crowd the rest out."""
        kinds = defaultdict(list)
        for each in things:
            kinds[kind(each)].append(each)
        return self._random.choice(kinds[self._random.choice(sorted(kinds))])

    def _widget(self, *kinds):
        front = self._front()
        found = (each for kind in kinds or [QWidget] for each in front.findChildren(kind))
        usable = [x for x in found if x.isEnabled() and not x.visibleRegion().isEmpty()]
        return self._pick(usable or [front], lambda widget: type(widget).__name__)

    def _place(self, widget):
        x, y = (self._random.random() * side for side in widget.size().toTuple())
        return widget.mapToGlobal(QPoint(int(x), int(y)))

    def _note(self, doing, widget, *details):
        name = widget.text() if isinstance(widget, QAbstractButton) else widget.accessibleName()
        self._log(" ".join(map(str, (doing, type(widget).__name__, repr(name), *details))))

    # The mouse.

    def _click_at(self, widget, place, how=QTest.mouseClick, modifier=PLAIN):
        top = widget.window()
        self._note(how.__name__, widget, widget.mapFromGlobal(place).toTuple(), modifier.name)
        QTest.mouseMove(top.windowHandle(), top.mapFromGlobal(place))
        how(top.windowHandle(), LEFT, modifier, top.mapFromGlobal(place))

    def _click_anyhow(self, widget, place):
        if self._chance(0.1):
            self._note("context menu of", widget, widget.mapFromGlobal(place).toTuple())
            reason = QContextMenuEvent.Reason.Mouse
            event = QContextMenuEvent(reason, widget.mapFromGlobal(place), place)
            QApplication.sendEvent(widget, event)
        else:
            how = QTest.mouseDClick if self._chance(0.15) else QTest.mouseClick
            self._click_at(widget, place, how, self._random.choice(MODIFIERS))

    def _click(self):
        self._click_anyhow(widget := self._widget(), self._place(widget))

    def _click_button(self):
        self._click_at(button := self._widget(QAbstractButton), centre(button))

    def _click_view(self):
        """Most of what can be explained is in a view, or in the inspector's maps."""
        maps = type(self.window.inspector.detail.weight_column.map)
        if (view := self._widget(ProbeView, maps)) is self.window:
            self._run(self._random.choice([x for x in self._commands() if "/ Page" in x.menu]))
        else:
            self._click_at(view, self._place(view))

    def _follow_link(self):
        text, links = self.window.explain.text, []
        cursor = QTextCursor(text.document())
        while cursor.movePosition(QTextCursor.MoveOperation.NextCharacter):
            if cursor.charFormat().isAnchor():
                links.append(cursor.position())
        if not links or text.visibleRegion().isEmpty():
            self._click_view()
            return
        cursor.setPosition(self._random.choice(links))
        text.verticalScrollBar().setValue(
            text.verticalScrollBar().value() + text.cursorRect(cursor).top()
        )
        place = text.cursorRect(cursor).center() - QPoint(2, 0)
        self._click_at(text, text.viewport().mapToGlobal(place))

    def _drag(self, widget=None, start=None, end=None):
        widget = widget or self._widget()
        start = self._place(widget) if start is None else start
        if end is None:
            end = self._place(widget if self._chance(0.7) else self._widget())
        top = widget.window()
        handle, start, end = top.windowHandle(), top.mapFromGlobal(start), top.mapFromGlobal(end)
        self._note("drag", widget, start.toTuple(), end.toTuple())
        QTest.mousePress(handle, LEFT, PLAIN, start)
        for fraction in (0.2, 0.6, 1.0):
            QTest.mouseMove(handle, start + (end - start) * fraction)
        if self._chance(0.15):
            self._press()
        QTest.mouseRelease(handle, LEFT, PLAIN, end)

    def _scroll(self):
        place, turn = self._place(widget := self._widget()), self._random.choice((-240, 120))
        self._note("scroll", widget, turn)
        top, modifier = widget.window(), self._random.choice(MODIFIERS)
        event = QWheelEvent(
            QPointF(top.mapFromGlobal(place)), QPointF(place), QPoint(), QPoint(0, turn),
            Qt.MouseButton.NoButton, modifier, Qt.ScrollPhase.NoScrollPhase, False,
        )  # fmt: skip
        QApplication.sendEvent(top.windowHandle(), event)

    def _edit_graph(self):
        canvas, palette = self.window.canvas.viewport(), self.window.layer_palette.list.viewport()
        if not canvas.isVisible():
            self._click_view()
            return
        places = [self._place(canvas)]
        for item in self.window.canvas.graph.nodes.values():
            points = [item.scene_rect().center()] * 2 + [*map(item.port_position, item.ports)]
            places += map(self.user.on_canvas, points)
        places = [x for x in places if canvas.rect().contains(canvas.mapFromGlobal(x))]
        start, end = self._random.choices(places, k=2)
        if self._chance(0.6):
            self._click_anyhow(canvas, start)
        elif palette.isVisible() and self._chance(0.5):
            self._drag(palette, end=end)
        else:
            self._drag(canvas, start, end)

    def _drop_file(self):
        path = self._random.choice(sorted(self._folder.iterdir()))
        self._log(f"drop {path.name}")
        drop(self.user, path)

    def _resize(self):
        size = self._random.randrange(900, 1700), self._random.randrange(600, 1000)
        self._log(f"resize to {size}")
        self.window.resize(*size)

    # The keyboard.

    def _keyboard(self):
        """The window that keys go to. It is None for a file dialog that has just opened."""
        front = self._front()
        if not (front.isActiveWindow() or QApplication.activePopupWidget()):
            front.activateWindow()
            QApplication.processEvents()
        return None if isinstance(self._front(), QFileDialog) else self._front().windowHandle()

    def _press(self, keys=None):
        keys = keys or self._random.choice(KEYS)
        if handle := self._keyboard():
            self._note(f"press {keys} in", QApplication.focusWidget() or self._front())
            QTest.keySequence(handle, QKeySequence(keys))

    def _type(self):
        if not isinstance(QApplication.focusWidget(), QLineEdit) or self._chance(0.5):
            self._widget(QLineEdit, QAbstractSpinBox).setFocus()
        self._press("Ctrl+A")
        self._answer(self._random.choice(WORDS + FORMULAS))

    def _answer(self, word):
        self._log(f"type {word!r}")
        for letter in word:
            if handle := self._keyboard():
                QTest.keyClick(handle, letter)
        if self._chance(0.8):
            self._press("Return")

    def _select_any_node(self):
        editor = self.window.editor
        if editor.graph.nodes and self._chance(0.7):
            self._log(f"select {(node := self._random.choice(editor.graph.nodes)).name!r}")
            editor.reveal((*editor.path, node.id))

    def _build(self):
        """Random keys would seldom spell the name of a layer with several ports, or wire one."""
        self._select_any_node()
        self._press("Ctrl+J")
        self._press(key := self._random.choice("AABBWWU"))
        for words in (SOURCES if key == "W" else LAYERS, SOURCES, SOURCES):
            if self.window.canvas.prompts.picker.isVisible():
                self._answer(self._random.choice(words))

    def _use_side_panel(self):
        """Work the controls for formulas, fields, ties and objectives, which few layers have."""
        window = self.window
        self._select_any_node()
        layer, objectives = window.inspector.layer, window.training.objectives
        panel, parts = self._random.choice(
            [(window.inspector, (layer.formula, layer.choices)), (window.training, (objectives,))]
        )
        window.docks[panel].bring_forward()
        QApplication.processEvents()
        kinds = QAbstractButton, QComboBox, QLineEdit
        found = [x for part in parts for kind in kinds for x in part.findChildren(kind)]
        if usable := [x for x in found if x.isEnabled() and not x.visibleRegion().isEmpty()]:
            self._note("use", control := self._random.choice(usable))
            control.setFocus()
            if isinstance(control, QLineEdit):
                self._press("Ctrl+A")
                self._answer(self._random.choice(FORMULAS))
            elif isinstance(control, QComboBox):
                self._press(self._random.choice(("Up", "Down")))
            else:
                self._click_at(control, centre(control))

    # Menus and dialogs.

    def _run(self, command):
        self._log(f"command {command.menu} / {command.title}")
        command.action.trigger()

    def _command(self):
        usable = [each for each in self._commands() if each.action.isEnabled()]
        if self._chance(0.5):
            self._run(self._random.choice(usable))
        else:
            self._run(self._pick(usable, lambda command: command.menu.partition(" / ")[0]))

    def _debug(self):
        """Training, stepping and rewinding lead to more states than any other command."""
        commands = [each for each in self._commands() if each.menu.startswith("Run")]
        self._run(self._pick(commands, lambda command: command.menu))

    def _use_menu(self):
        menu = self._front()
        entries = [each for each in menu.actions() if each.isVisible() and each.isEnabled()]
        if not entries or self._chance(0.2):
            self._dismiss()
            return
        self._log(f"menu entry {(entry := self._random.choice(entries)).text()!r}")
        menu.setActiveAction(entry)
        QTest.keyClick(menu, Qt.Key.Key_Return)

    def _leave_menu(self):
        if self._rescue.thread().loopLevel() and isinstance(self._front(), QMenu):
            self._use_menu()

    def _dismiss(self):
        self._note("close", front := self._front())
        front.close()

    def _answer_file_dialog(self):
        dialog, paths = self._front(), sorted(self._folder.iterdir())
        if dialog.acceptMode() == QFileDialog.AcceptMode.AcceptSave:
            paths = [self._folder / f"saved{self._random.randrange(3)}"]
        elif dialog.fileMode() == QFileDialog.FileMode.Directory:
            paths = [each for each in paths if each.is_dir()]
        else:
            paths = [each for each in paths if each.is_file()]
            suited = [x for x in paths if f"*{x.suffix}" in dialog.selectedNameFilter()]
            paths = suited if suited and self._chance(0.7) else paths
        path = self._random.choice(paths)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.setDirectory(str(self._folder))
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        if self._chance(0.2) or not all(x.startswith(str(path)) for x in dialog.selectedFiles()):
            self._dismiss()
        else:
            self._log(f"give {path.name} to {dialog.windowTitle()}")
            dialog.accept()
