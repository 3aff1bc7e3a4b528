"""The commands that edit the network and move about the canvas, with their shortcuts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu, QWidget
from shiboken6 import isValid

from playground.errors import UserError
from playground.model import layout, navigation
from playground.model.document import Graph, Node
from playground.model.layers import Block
from playground.model.repairs import Repair
from playground.model.selection import Selection
from playground.ui.canvas import clipboard
from playground.ui.canvas.diagram import save_diagram
from playground.ui.canvas.view import Canvas
from playground.ui.dialogs import choose_diagram
from playground.ui.editor import Editor
from playground.ui.menus import add

_Way = Callable[[Graph, frozenset[int], int], int | None]
_ARROWS: dict[str, tuple[str, _Way, int]] = {
    "Right": ("Next", navigation.along, 1),
    "Left": ("Previous", navigation.along, -1),
    "Down": ("Below", navigation.across, 1),
    "Up": ("Above", navigation.across, -1),
}
_NUDGES = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


def fill_menus(edit_menu: QMenu, view_menu: QMenu, editor: Editor, canvas: Canvas) -> None:
    commands = _Commands(editor, canvas)
    for section in (commands.history, commands.clipboard, commands.building, commands.arranging):
        section(edit_menu)
        edit_menu.addSeparator()
    commands.viewing(view_menu)
    view_menu.addSeparator()
    commands.refresh()


class _Commands(QObject):
    """Keeps each action enabled only while it applies, and offers those in the context menu."""

    def __init__(self, editor: Editor, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._editor, self._canvas, self._prompts = editor, canvas, canvas.prompts
        self._conditions: dict[QAction, Callable[[], object]] = {}
        self._offered: dict[QMenu, list[QAction]] = {}
        self._letters: tuple[QAction, ...] = ()
        self._menu = QMenu(canvas)
        self._menu.setAccessibleName("Canvas menu")
        for signal in (editor.changed, editor.selection_changed, editor.scope_changed):
            signal.connect(self.refresh)
        canvas.menu_requested.connect(self._pop_up)
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._follow_focus)

    def history(self, menu: QMenu) -> None:
        editor = self._editor
        self._add(menu, "&Undo", editor.undo, "Ctrl+Z", when=lambda: editor.history.can_undo)
        keys = "Ctrl+Shift+Z", "Ctrl+Y"
        self._add(menu, "&Redo", editor.redo, *keys, when=lambda: editor.history.can_redo)

    def clipboard(self, menu: QMenu) -> None:
        editor, offer = self._editor, partial(self._offer, menu)
        offer("Cu&t", partial(clipboard.cut, editor), "Ctrl+X", when=self._cards)
        self._keep_to_canvas(
            offer("&Copy", partial(clipboard.copy, editor), "Ctrl+C", when=self._cards)
        )
        offer("&Paste", lambda: clipboard.paste(editor, self._canvas.landing()), "Ctrl+V")
        offer("Dupl&icate", editor.duplicate, "Ctrl+D", when=self._cards)
        offer("&Delete", editor.delete_selection, "Del", "Backspace", when=lambda: editor.selection)
        select = menu.addMenu("&Select")
        self._keep_to_canvas(self._add(select, "Select &All", editor.select_all, "Ctrl+A"))
        for extend, words, prefix in ((False, "Select", ""), (True, "Also Select", "Shift+")):
            select.addSeparator()
            for key, (name, way, step) in _ARROWS.items():
                walk = partial(self._walk, way, step, extend)
                self._keep_to_canvas(self._add(select, f"{words} {name}", walk, prefix + key))

    def building(self, menu: QMenu) -> None:
        editor, prompts, offer = self._editor, self._prompts, partial(self._offer, menu)
        on_node = partial(self._on_node, menu)
        self._letters = (
            offer("&Add Layer…", prompts.add_layer, "A"),
            on_node("Add &Branch…", prompts.add_branch, "B", lambda node: node.layer.outputs),
            on_node("&Wire Input…", prompts.wire_input, "W", lambda node: node.layer.inputs),
            offer("Add &Note…", lambda: prompts.add_note(self._canvas.landing()), "N"),
            offer("R&epair", self._repair, "R", when=self._next_repair),
        )
        self._keep_to_canvas(*self._letters)
        offer("Rena&me…", self._rename, "F2", when=lambda: len(editor.selection.ids) == 1)
        menu.addSeparator()
        offer("&Group into Block…", prompts.group, "Ctrl+G", when=lambda: editor.selection.nodes)
        on_node("Ungroup", lambda node: editor.ungroup(node.id), "Ctrl+Shift+G", _is_block)
        self._keep_to_canvas(
            on_node("&Open Block", lambda node: editor.open_block(node.id), "Return", _is_block),
            offer("Close Bloc&k", editor.close_block, "Esc", when=lambda: editor.path),
        )

    def arranging(self, menu: QMenu) -> None:
        self._offer(
            menu, "Tid&y Layout", self._tidy, "Ctrl+L", when=lambda: self._editor.graph.nodes
        )
        nudge = menu.addMenu("Nudge")
        for key, (dx, dy) in _NUDGES.items():
            move = partial(self._nudge, dx, dy)
            action = self._add(nudge, f"Nudge {key}", move, f"Ctrl+{key}", when=self._cards)
            self._keep_to_canvas(action)

    def viewing(self, menu: QMenu) -> None:
        canvas = self._canvas
        add(menu, "Zoom &In", partial(canvas.zoom, 1), "Ctrl++", "Ctrl+=")
        add(menu, "Zoom &Out", partial(canvas.zoom, -1), "Ctrl+-")
        add(menu, "&Actual Size", partial(canvas.zoom_to, 1.0), "Ctrl+Shift+A")
        add(menu, "&Fit Network", canvas.fit, "Ctrl+0")
        add(menu, "&Go to Canvas", canvas.needed.emit, "Ctrl+J").triggered.connect(
            lambda: canvas.setFocus()
        )
        _add_switch(menu, "&Snap to Grid", partial(setattr, canvas, "snapping"), "Ctrl+Shift+L")
        _add_switch(menu, "Always Show &Minimap", canvas.minimap.keep_shown, "Ctrl+Shift+M")

    def refresh(self) -> None:
        for action, condition in self._conditions.items():
            action.setEnabled(bool(condition()))

    def _add(
        self,
        menu: QMenu,
        text: str,
        command: Callable[[], object],
        *keys: str,
        when: Callable[[], object] = lambda: True,
    ) -> QAction:
        def run() -> None:
            # Text that was half typed has only just been accepted, and may have changed things.
            self._prompts.field.finish()
            if command not in (self._editor.undo, self._editor.redo):
                self._canvas.needed.emit()
            if when():
                command()

        action = add(menu, text, run, *keys)
        self._conditions[action] = when
        return action

    def _offer(
        self,
        menu: QMenu,
        text: str,
        command: Callable[[], object],
        *keys: str,
        when: Callable[[], object] = lambda: True,
    ) -> QAction:
        """An action that is in the context menu too."""
        action = self._add(menu, text, command, *keys, when=when)
        self._offered.setdefault(menu, []).append(action)
        return action

    def _on_node(
        self,
        menu: QMenu,
        text: str,
        command: Callable[[Node], object],
        key: str,
        suits: Callable[[Node], object],
    ) -> QAction:
        def chosen() -> Node | None:
            node = self._editor.current
            return node if node and suits(node) else None

        return self._offer(menu, text, lambda: (n := chosen()) and command(n), key, when=chosen)

    def _keep_to_canvas(self, *actions: QAction) -> None:
        """Lists and text have their own uses for these keys."""
        for action in actions:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            self._canvas.addAction(action)

    def _follow_focus(self, _old: QWidget | None, new: QWidget | None) -> None:
        """A tick box or a button has no use for letters, so building goes on from there."""
        contexts = Qt.ShortcutContext
        spare = isinstance(new, QAbstractButton)
        # The menus go before the canvas does, and each moves the focus as it goes.
        for action in filter(isValid, self._letters):
            action.setShortcutContext(contexts.WindowShortcut if spare else contexts.WidgetShortcut)

    def _pop_up(self, place: QPoint) -> None:
        self._menu.clear()
        for menu, offered in self._offered.items():
            for action in menu.actions():
                if action.isSeparator():
                    self._menu.addSeparator()
                elif action in offered and action.isEnabled():
                    self._menu.addAction(action)
        self._menu.popup(place)

    def _cards(self) -> bool:
        return bool(self._editor.selection.nodes or self._editor.selection.notes)

    def _walk(self, way: _Way, step: int, extend: bool) -> None:
        editor = self._editor
        if (id := way(editor.graph, editor.selection.ids, step)) is not None:
            found = Selection.of(editor.graph, [id])
            editor.select(editor.selection | found if extend else found)
            self._canvas.bring_into_view(self._canvas.graph.extent([id]))

    def _nudge(self, dx: int, dy: int) -> None:
        boxes = {id: self._canvas.graph.card(id).box for id in self._editor.selection.ids}
        shift = dx * layout.SNAP_X, dy * layout.SNAP_Y
        self._editor.move({id: box.shifted(*shift)[:2] for id, box in boxes.items()})
        self._editor.revealed.emit()

    def _rename(self) -> None:
        if node := self._editor.current:
            self._prompts.rename(node)
        else:
            self._prompts.write_note(*self._editor.selection.notes)

    def _next_repair(self) -> Repair | None:
        """The selected node's, or else the first in the network."""
        node = self._editor.current
        own = self._editor.problems_at(node.id) if node else ()
        return next((p.repair for p in (*own, *self._editor.plan.problems) if p.repair), None)

    def _repair(self) -> None:
        if repair := self._next_repair():
            self._editor.repair(repair)

    def _tidy(self) -> None:
        self._editor.tidy()
        self._canvas.fit_readably()


def _is_block(node: Node) -> bool:
    return isinstance(node.layer, Block)


def _add_switch(menu: QMenu, text: str, switch: Callable[[bool], object], key: str) -> None:
    action = add(menu, text, lambda: switch(action.isChecked()), key)
    action.setCheckable(True)


def add_diagram_export(file_menu: QMenu, editor: Editor, canvas: Canvas) -> None:
    def save(file: Path) -> None:
        try:
            save_diagram(file, editor, canvas.run.snapshot, canvas.theme)
        except UserError as error:
            editor.refused.emit(str(error))

    ask = partial(choose_diagram, canvas, save)
    tip = "Save a picture of the open graph, as SVG or PNG."
    add(file_menu, "Save &Diagram…", ask, "Ctrl+Shift+D", tip=tip)
