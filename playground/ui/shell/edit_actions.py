"""The commands that edit the network and move about the canvas, with their shortcuts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu, QWidget
from shiboken6 import isValid

from playground.app.editor import Editor
from playground.errors import UserError
from playground.layers import Block
from playground.model.document import Graph, Node
from playground.model.editing.selection import Selection
from playground.model.layout import navigation, placement
from playground.model.planning.repairs import Repair
from playground.ui.canvas import clipboard
from playground.ui.canvas.diagram import save_diagram
from playground.ui.canvas.view import Canvas
from playground.ui.widgets.dialogs import choose_diagram
from playground.ui.widgets.menus import add_action

_Navigate = Callable[[Graph, frozenset[int], int], int | None]
_ARROWS: dict[str, tuple[str, _Navigate, int]] = {
    "Right": ("Next", navigation.next_in_order, 1),
    "Left": ("Previous", navigation.next_in_order, -1),
    "Down": ("Below", navigation.nearest_vertically, 1),
    "Up": ("Above", navigation.nearest_vertically, -1),
}
_NUDGES = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


def fill_menus(edit_menu: QMenu, view_menu: QMenu, editor: Editor, canvas: Canvas) -> None:
    commands = _Commands(editor, canvas)
    for section in (
        commands.add_history_actions,
        commands.add_clipboard_actions,
        commands.add_building_actions,
        commands.add_arranging_actions,
    ):
        section(edit_menu)
        edit_menu.addSeparator()
    commands.add_viewing_actions(view_menu)
    view_menu.addSeparator()
    commands.refresh()


class _Commands(QObject):
    """Keeps each action enabled only while it applies, and offers those in the context menu."""

    def __init__(self, editor: Editor, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._editor, self._canvas, self._prompts = editor, canvas, canvas.prompts
        self._conditions: dict[QAction, Callable[[], object]] = {}
        self._contextual: dict[QMenu, list[QAction]] = {}
        self._letter_actions: tuple[QAction, ...] = ()
        self._menu = QMenu(canvas)
        self._menu.setAccessibleName("Canvas menu")
        for signal in (editor.changed, editor.selection_changed, editor.scope_changed):
            signal.connect(self.refresh)
        canvas.menu_requested.connect(self._show_context_menu)
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._follow_focus)

    def add_history_actions(self, menu: QMenu) -> None:
        editor = self._editor
        self._add(menu, "&Undo", editor.undo, "Ctrl+Z", when=lambda: editor.history.can_undo)
        keys = "Ctrl+Shift+Z", "Ctrl+Y"
        self._add(menu, "&Redo", editor.redo, *keys, when=lambda: editor.history.can_redo)

    def add_clipboard_actions(self, menu: QMenu) -> None:
        editor, offer = self._editor, partial(self._add_contextual, menu)
        offer("Cu&t", partial(clipboard.cut, editor), "Ctrl+X", when=self._has_selected_cards)
        self._limit_to_canvas(
            offer("&Copy", partial(clipboard.copy, editor), "Ctrl+C", when=self._has_selected_cards)
        )
        offer("&Paste", lambda: clipboard.paste(editor, self._canvas.insertion_point()), "Ctrl+V")
        offer("Dupl&icate", editor.duplicate, "Ctrl+D", when=self._has_selected_cards)
        offer("&Delete", editor.delete_selection, "Del", "Backspace", when=lambda: editor.selection)
        select = menu.addMenu("&Select")
        self._limit_to_canvas(self._add(select, "Select &All", editor.select_all, "Ctrl+A"))
        for extend, words, prefix in ((False, "Select", ""), (True, "Also Select", "Shift+")):
            select.addSeparator()
            for key, (name, way, step) in _ARROWS.items():
                walk = partial(self._move_selection, way, step, extend)
                self._limit_to_canvas(self._add(select, f"{words} {name}", walk, prefix + key))

    def add_building_actions(self, menu: QMenu) -> None:
        editor, prompts, offer = self._editor, self._prompts, partial(self._add_contextual, menu)
        on_node = partial(self._add_for_node, menu)
        self._letter_actions = (
            offer("&Add Layer…", prompts.add_layer, "A"),
            on_node("Add &Branch…", prompts.add_branch, "B", lambda node: node.layer.outputs),
            on_node("&Wire Input…", prompts.wire_input, "W", lambda node: node.layer.inputs),
            offer("Add &Note…", lambda: prompts.add_note(self._canvas.insertion_point()), "N"),
            offer("R&epair", self._repair, "R", when=self._next_repair),
        )
        self._limit_to_canvas(*self._letter_actions)
        offer("Rena&me…", self._rename, "F2", when=lambda: len(editor.selection.ids) == 1)
        menu.addSeparator()
        offer("&Group into Block…", prompts.group, "Ctrl+G", when=lambda: editor.selection.nodes)
        on_node("Ungroup", lambda node: editor.ungroup(node.id), "Ctrl+Shift+G", _is_block)
        self._limit_to_canvas(
            on_node("&Open Block", lambda node: editor.open_block(node.id), "Return", _is_block),
            offer("Close Bloc&k", editor.close_block, "Esc", when=lambda: editor.path),
        )

    def add_arranging_actions(self, menu: QMenu) -> None:
        self._add_contextual(
            menu, "Tid&y Layout", self._tidy, "Ctrl+L", when=lambda: self._editor.graph.nodes
        )
        nudge = menu.addMenu("Nudge")
        for key, (dx, dy) in _NUDGES.items():
            move = partial(self._nudge, dx, dy)
            action = self._add(
                nudge, f"Nudge {key}", move, f"Ctrl+{key}", when=self._has_selected_cards
            )
            self._limit_to_canvas(action)

    def add_viewing_actions(self, menu: QMenu) -> None:
        canvas = self._canvas
        add_action(menu, "Zoom &In", partial(canvas.zoom, 1), "Ctrl++", "Ctrl+=")
        add_action(menu, "Zoom &Out", partial(canvas.zoom, -1), "Ctrl+-")
        add_action(menu, "&Actual Size", partial(canvas.zoom_to, 1.0), "Ctrl+Shift+A")
        add_action(menu, "&Fit Network", canvas.fit, "Ctrl+0")
        add_action(menu, "&Go to Canvas", canvas.show_requested.emit, "Ctrl+J").triggered.connect(
            lambda: canvas.setFocus()
        )
        _add_toggle(menu, "&Snap to Grid", partial(setattr, canvas, "snapping"), "Ctrl+Shift+L")
        _add_toggle(menu, "Always Show &Minimap", canvas.minimap.set_always_visible, "Ctrl+Shift+M")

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
            self._prompts.field.commit()
            if command not in (self._editor.undo, self._editor.redo):
                self._canvas.show_requested.emit()
            if when():
                command()

        action = add_action(menu, text, run, *keys)
        self._conditions[action] = when
        return action

    def _add_contextual(
        self,
        menu: QMenu,
        text: str,
        command: Callable[[], object],
        *keys: str,
        when: Callable[[], object] = lambda: True,
    ) -> QAction:
        """An action that is in the context menu too."""
        action = self._add(menu, text, command, *keys, when=when)
        self._contextual.setdefault(menu, []).append(action)
        return action

    def _add_for_node(
        self,
        menu: QMenu,
        text: str,
        command: Callable[[Node], object],
        key: str,
        suits: Callable[[Node], object],
    ) -> QAction:
        def chosen() -> Node | None:
            node = self._editor.selected_node
            return node if node and suits(node) else None

        return self._add_contextual(
            menu, text, lambda: (n := chosen()) and command(n), key, when=chosen
        )

    def _limit_to_canvas(self, *actions: QAction) -> None:
        """Lists and text have their own uses for these keys."""
        for action in actions:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            self._canvas.addAction(action)

    def _follow_focus(self, _old: QWidget | None, new: QWidget | None) -> None:
        """A tick box or a button has no use for letters, so building goes on from there."""
        contexts = Qt.ShortcutContext
        spare = isinstance(new, QAbstractButton)
        # The menus go before the canvas does, and each moves the focus as it goes.
        for action in filter(isValid, self._letter_actions):
            action.setShortcutContext(contexts.WindowShortcut if spare else contexts.WidgetShortcut)

    def _show_context_menu(self, place: QPoint) -> None:
        self._menu.clear()
        for menu, offered in self._contextual.items():
            for action in menu.actions():
                if action.isSeparator():
                    self._menu.addSeparator()
                elif action in offered and action.isEnabled():
                    self._menu.addAction(action)
        self._menu.popup(place)

    def _has_selected_cards(self) -> bool:
        return bool(self._editor.selection.nodes or self._editor.selection.notes)

    def _move_selection(self, way: _Navigate, step: int, extend: bool) -> None:
        editor = self._editor
        if (id := way(editor.graph, editor.selection.ids, step)) is not None:
            found = Selection.from_ids(editor.graph, [id])
            editor.select(editor.selection | found if extend else found)
            self._canvas.bring_into_view(self._canvas.graph.bounds_of([id]))

    def _nudge(self, dx: int, dy: int) -> None:
        boxes = {id: self._canvas.graph.card(id).box for id in self._editor.selection.ids}
        shift = dx * placement.SNAP_X, dy * placement.SNAP_Y
        self._editor.move({id: box.translated(*shift)[:2] for id, box in boxes.items()})
        self._editor.revealed.emit()

    def _rename(self) -> None:
        if node := self._editor.selected_node:
            self._prompts.rename(node)
        else:
            self._prompts.edit_note(*self._editor.selection.notes)

    def _next_repair(self) -> Repair | None:
        """The selected node's, or else the first in the network."""
        node = self._editor.selected_node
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


def _add_toggle(menu: QMenu, text: str, switch: Callable[[bool], object], key: str) -> None:
    action = add_action(menu, text, lambda: switch(action.isChecked()), key)
    action.setCheckable(True)


def add_diagram_export(file_menu: QMenu, editor: Editor, canvas: Canvas) -> None:
    def save(file: Path) -> None:
        try:
            save_diagram(file, editor, canvas.run.snapshot, canvas.theme)
        except UserError as error:
            editor.refused.emit(str(error))

    ask = partial(choose_diagram, canvas, save)
    tip = "Save a picture of the open graph, as SVG or PNG."
    add_action(file_menu, "Save &Diagram…", ask, "Ctrl+Shift+D", tip=tip)
