"""The commands that edit the network and move about the canvas, with their shortcuts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu, QMenuBar, QWidget
from shiboken6 import isValid

from playground.app.editor import Editor
from playground.errors import UserError
from playground.layers import Block, Generate, Output
from playground.model.document import Graph, Node
from playground.model.editing import roles
from playground.model.editing.selection import Selection
from playground.model.layout import navigation, placement
from playground.model.planning.repairs import Repair
from playground.ui.canvas import clipboard
from playground.ui.canvas.diagram import save_diagram
from playground.ui.canvas.view import Canvas
from playground.ui.widgets.dialogs import choose_diagram
from playground.ui.widgets.menus import add_action, submenu

_Navigate = Callable[[Graph, frozenset[int], int], int | None]
_ARROWS: dict[str, tuple[str, _Navigate, int]] = {
    "Right": ("Next", navigation.next_in_order, 1),
    "Left": ("Previous", navigation.next_in_order, -1),
    "Down": ("Below", navigation.nearest_vertically, 1),
    "Up": ("Above", navigation.nearest_vertically, -1),
}
_NUDGES = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


class CanvasActions(QObject):
    """Adds the canvas's commands to the Edit and View menus, and enables each while it applies."""

    def __init__(
        self, edit_menu: QMenu | None, view_menu: QMenu, editor: Editor, canvas: Canvas
    ) -> None:
        """Without an `edit_menu`, there are only the commands that change nothing."""
        super().__init__(canvas)
        self._editor, self._canvas, self._prompts = editor, canvas, canvas.prompts
        self._conditions: dict[QAction, Callable[[], object]] = {}
        self._letter_actions: tuple[QAction, ...] = ()
        if edit_menu is None:
            self._add_selecting(view_menu.addMenu("&Select"))
            self._context_actions = self._add_block_navigation(view_menu)
            view_menu.addSeparator()
        else:
            self._context_actions = self._fill_edit_menu(edit_menu)
        self._add_view_actions(view_menu)
        self._menu = QMenu(canvas)
        self._menu.setAccessibleName("Canvas menu")
        for signal in (editor.changed, editor.selection_changed, editor.scope_changed):
            signal.connect(self._refresh)
        canvas.menu_requested.connect(self._show_context_menu)
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._on_focus_changed)
        self._refresh()

    def _fill_edit_menu(self, menu: QMenu) -> list[QAction]:
        """Returns the actions that belong in the context menu too."""
        self._add_history(menu)
        history_actions = menu.actions()
        for add_section in (self._add_clipboard, self._add_building, self._add_layout):
            menu.addSeparator()
            add_section(menu)
        actions = [x for x in menu.actions() if x not in history_actions and not submenu(x)]
        menu.addSeparator()
        return actions

    def _add_history(self, menu: QMenu) -> None:
        editor = self._editor
        self._add(menu, "&Undo", editor.undo, "Ctrl+Z", when=lambda: editor.history.can_undo)
        keys = "Ctrl+Shift+Z", "Ctrl+Y"
        self._add(menu, "&Redo", editor.redo, *keys, when=lambda: editor.history.can_redo)

    def _add_clipboard(self, menu: QMenu) -> None:
        editor, add = self._editor, partial(self._add, menu)
        add("Cu&t", partial(clipboard.cut, editor), "Ctrl+X", when=self._has_cards)
        copy = add("&Copy", partial(clipboard.copy, editor), "Ctrl+C", when=self._has_cards)
        add("&Paste", lambda: clipboard.paste(editor, self._canvas.insertion_point()), "Ctrl+V")
        add("Dupl&icate", editor.duplicate, "Ctrl+D", when=self._has_cards)
        add("&Delete", editor.delete_selection, "Del", "Backspace", when=lambda: editor.selection)
        select = menu.addMenu("&Select")
        self._limit_to_canvas(copy, self._add(select, "Select &All", editor.select_all, "Ctrl+A"))
        self._add_selecting(select)

    def _add_selecting(self, select: QMenu) -> None:
        for extend, verb, prefix in ((False, "Select", ""), (True, "Also Select", "Shift+")):
            select.addSeparator()
            for key, (name, navigate, step) in _ARROWS.items():
                move = partial(self._move_selection, navigate, step, extend)
                self._limit_to_canvas(self._add(select, f"{verb} {name}", move, prefix + key))

    def _add_building(self, menu: QMenu) -> None:
        editor, prompts = self._editor, self._prompts
        add = partial(self._add, menu)
        for_node = partial(self._add_for_node, menu)
        self._letter_actions = (
            add("&Add Layer…", prompts.add_layer, "A"),
            for_node("Replace Layer…", prompts.replace_layer, "C", _is_replaceable),
            for_node("Add &Branch…", prompts.add_branch, "B", lambda node: node.layer.outputs),
            for_node("&Wire Input…", prompts.wire_input, "W", lambda node: node.layer.inputs),
            add("Use Again", editor.use_again, "U", when=self._has_weights),
            add("Add &Note…", lambda: prompts.add_note(self._canvas.insertion_point()), "N"),
            add("R&epair", self._repair, "R", when=self._next_repair),
        )
        self._limit_to_canvas(*self._letter_actions)
        add("Rena&me…", self._rename, "F2", when=lambda: len(editor.selection.ids) == 1)
        menu.addSeparator()
        self._add_freezing(menu)
        add("&Group into Block…", prompts.group, "Ctrl+G", when=lambda: editor.selection.nodes)
        for_node("Ungroup", lambda node: editor.ungroup(node.id), "Ctrl+Shift+G", _is_block)
        self._add_block_navigation(menu)

    def _add_freezing(self, menu: QMenu) -> None:
        editor, add = self._editor, partial(self._add, menu)
        freeze, unfreeze = (partial(editor.freeze_selection, frozen) for frozen in (True, False))
        add("&Freeze", freeze, when=lambda: False in editor.frozen_in_selection())
        add("Unfree&ze", unfreeze, when=lambda: True in editor.frozen_in_selection())

    def _add_block_navigation(self, menu: QMenu) -> list[QAction]:
        editor, for_node = self._editor, partial(self._add_for_node, menu)
        enter = for_node("&Open Block", lambda n: editor.open_block(n.id), "Return", _is_block)
        leave = self._add(menu, "Close Bloc&k", editor.close_block, "Esc", when=lambda: editor.path)
        self._limit_to_canvas(enter, leave)
        return [enter, leave]

    def _add_layout(self, menu: QMenu) -> None:
        self._add(menu, "Tid&y Layout", self._tidy, "Ctrl+L", when=lambda: self._editor.graph.nodes)
        nudge = menu.addMenu("Nudge")
        for key, (dx, dy) in _NUDGES.items():
            move = partial(self._nudge, dx, dy)
            action = self._add(nudge, f"Nudge {key}", move, f"Ctrl+{key}", when=self._has_cards)
            self._limit_to_canvas(action)

    def _add_view_actions(self, menu: QMenu) -> None:
        canvas = self._canvas
        self._limit_to_canvas(
            add_action(menu, "Zoom &In", partial(canvas.zoom, 1), "+", "="),
            add_action(menu, "Zoom &Out", partial(canvas.zoom, -1), "-"),
        )
        add_action(menu, "&Actual Size", partial(canvas.zoom_to, 1.0), "Ctrl+Shift+A")
        add_action(menu, "&Fit Network", canvas.fit, "Ctrl+0")
        go_to_canvas = add_action(menu, "&Go to Canvas", canvas.show_requested.emit, "Ctrl+J")
        go_to_canvas.triggered.connect(lambda: canvas.setFocus())
        if not self._editor.is_read_only:
            _add_toggle(menu, "&Snap to Grid", partial(setattr, canvas, "snapping"), "Ctrl+Shift+L")
        _add_toggle(menu, "Always Show &Minimap", canvas.minimap.set_always_visible, "Ctrl+Shift+M")
        menu.addSeparator()

    def _refresh(self) -> None:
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
        """Add an action that is enabled `when` it applies."""

        def run() -> None:
            # Committing half-typed text may change the document, so `when` is checked again.
            self._prompts.field.commit()
            if command not in (self._editor.undo, self._editor.redo):
                self._canvas.show_requested.emit()
            if when():
                command()

        action = add_action(menu, text, run, *keys)
        self._conditions[action] = when
        return action

    def _add_for_node(
        self,
        menu: QMenu,
        text: str,
        command: Callable[[Node], object],
        key: str,
        applies_to: Callable[[Node], object],
    ) -> QAction:
        """Add an action on the selected node, enabled while `applies_to` accepts that node."""

        def is_enabled() -> object:
            return (node := self._editor.selected_node) and applies_to(node)

        def run() -> None:
            if node := self._editor.selected_node:
                command(node)

        return self._add(menu, text, run, key, when=is_enabled)

    def _limit_to_canvas(self, *actions: QAction) -> None:
        """Make shortcuts work only on the canvas, since lists and text fields use these keys."""
        for action in actions:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            self._canvas.addAction(action)

    def _on_focus_changed(self, _old: QWidget | None, new: QWidget | None) -> None:
        """Keep the letter shortcuts working while a button or a check box has the focus."""
        if new is self._canvas or isinstance(new, QMenuBar):
            self._guard_menus(new.window())
        contexts, on_button = Qt.ShortcutContext, isinstance(new, QAbstractButton)
        context = contexts.WindowShortcut if on_button else contexts.WidgetShortcut
        # On shutdown the menus are deleted before the canvas, and each deletion moves the focus.
        for action in filter(isValid, self._letter_actions):
            action.setShortcutContext(context)

    def _guard_menus(self, window: QWidget) -> None:
        for menu in (*window.findChildren(QMenuBar), *window.findChildren(QMenu)):
            menu.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Leave the keys to an open menu, apart from Alt with a letter, which opens another.

        Qt would fire the canvas's shortcuts, since their actions belong to the menus too.
        """
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        event.setAccepted(not event.modifiers() & Qt.KeyboardModifier.AltModifier)
        return event.isAccepted()

    def _show_context_menu(self, position: QPoint) -> None:
        # Not `clear`: PySide would take the actions for deleted, though the Edit menu has them.
        for action in self._menu.actions():
            self._menu.removeAction(action)
        self._menu.addActions([action for action in self._context_actions if action.isEnabled()])
        if self._menu.actions():
            self._menu.popup(position)

    def _has_cards(self) -> bool:
        """Whether any node or note is selected."""
        return bool(self._editor.selection.nodes or self._editor.selection.notes)

    def _has_weights(self) -> bool:
        """Whether any selected node has weights to share."""
        nodes = self._editor.graph.by_id
        return any(roles.has_weights(nodes[id]) for id in self._editor.selection.nodes)

    def _move_selection(self, navigate: _Navigate, step: int, extend: bool) -> None:
        editor = self._editor
        if (id := navigate(editor.graph, editor.selection.ids, step)) is not None:
            target = Selection.from_ids(editor.graph, [id])
            editor.select(editor.selection | target if extend else target)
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
        """The selected node's first repair, or else the first in the network."""
        node = self._editor.selected_node
        node_problems = self._editor.problems_at(node.id) if node else ()
        problems = *node_problems, *self._editor.plan.problems
        return next((problem.repair for problem in problems if problem.repair), None)

    def _repair(self) -> None:
        if repair := self._next_repair():
            self._editor.repair(repair)

    def _tidy(self) -> None:
        self._editor.tidy()
        self._canvas.fit_readably()


def _is_block(node: Node) -> bool:
    return isinstance(node.layer, Block)


def _is_replaceable(node: Node) -> bool:
    return not isinstance(node.layer, Output | Generate)


def _add_toggle(menu: QMenu, text: str, set_checked: Callable[[bool], object], key: str) -> None:
    action = add_action(menu, text, lambda: set_checked(action.isChecked()), key)
    action.setCheckable(True)


def add_diagram_export(file_menu: QMenu, editor: Editor, canvas: Canvas) -> None:
    def save(file: Path) -> None:
        try:
            save_diagram(file, editor, canvas.run.snapshot, canvas.theme)
        except UserError as error:
            editor.refused.emit(str(error))

    choose_file = partial(choose_diagram, canvas, save)
    tip = "Save a picture of the open graph, as SVG or PNG."
    add_action(file_menu, "Save &Diagram…", choose_file, "Ctrl+Shift+D", tip=tip)
