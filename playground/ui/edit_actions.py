"""The commands that edit the network and move about the canvas, with their shortcuts."""

from functools import partial

from PySide6.QtWidgets import QMenu

from playground.ui.canvas.view import Canvas
from playground.ui.editor import Editor
from playground.ui.menus import add


def fill_menus(edit_menu: QMenu, view_menu: QMenu, editor: Editor, canvas: Canvas) -> None:
    add(edit_menu, "&Undo", editor.undo, "Ctrl+Z")
    add(edit_menu, "&Redo", editor.redo, "Ctrl+Shift+Z", "Ctrl+Y")
    add(edit_menu, "&Delete", editor.delete_selection, "Del", "Backspace")
    add(edit_menu, "Select &All", editor.select_all, "Ctrl+A")
    add(view_menu, "Zoom &In", partial(canvas.zoom, 1), "Ctrl++", "Ctrl+=")
    add(view_menu, "Zoom &Out", partial(canvas.zoom, -1), "Ctrl+-")
    add(view_menu, "&Fit Network", canvas.fit, "Ctrl+0")


def add_diagram_export(file_menu: QMenu, editor: Editor, canvas: Canvas) -> None:
    file_menu.addSeparator()
