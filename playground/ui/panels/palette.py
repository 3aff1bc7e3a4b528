"""The searchable list of layers and blocks that a network is built from."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QIcon, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QListWidget, QListWidgetItem, QMenu, QWidget

from playground.app.editor import Editor
from playground.layers import PALETTE, Family
from playground.model.document import Graph
from playground.model.editing import palette
from playground.model.editing.palette import PaletteEntry, Section
from playground.model.fragments import Fragment
from playground.ui.panels.block_library import BlockLibrary
from playground.ui.preferences import Preferences
from playground.ui.theme import style
from playground.ui.theme.colours import swatch_pixmap
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import help_tooltip
from playground.ui.widgets.forms import search_field
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import vbox
from playground.ui.widgets.menus import add_action
from playground.ui.widgets.visibility import RefreshWhenVisible

_ROW_HEIGHT, _HEADING_HEIGHT, _SWATCH_SIZE = 22, 24, 10
_PADDING = 58
"""The pixels of the panel's width that the margins, swatch and scroll bar take."""
_EXPANDED_KEY = "palette/expanded"
_DEFAULT_EXPANDED = "COMMON BLOCK"


class _EntryItem(QListWidgetItem):
    def __init__(self, entry: PaletteEntry, theme: Theme) -> None:
        icon = QIcon()
        for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
            icon.addPixmap(swatch_pixmap(theme.family_colours[entry.family], _SWATCH_SIZE, 3), mode)
        super().__init__(icon, entry.title)
        self.entry = entry
        self.setToolTip(help_tooltip(entry.help))
        self.setSizeHint(QSize(0, _ROW_HEIGHT))


class _HeadingItem(QListWidgetItem):
    def __init__(self, section: Section, theme: Theme) -> None:
        super().__init__(section.value)
        self.section = section
        font = theme.font(theme.small - 1, bold=True)
        font.setCapitalization(QFont.Capitalization.AllUppercase)
        self.setFont(font)
        self.setForeground(QColor(theme.muted))
        self.setSizeHint(QSize(0, _HEADING_HEIGHT))


class LayerList(QListWidget):
    """A list whose entries are dragged with plain mouse events: `QDrag` needs a nested loop."""

    dragged = Signal(object, QPoint)
    """Carries a `Fragment` and the pointer's global position, as does `dropped`."""
    dropped = Signal(object, QPoint)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.setAccessibleName("Layers")
        self.setFont(theme.font(theme.compact))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setIconSize(QSize(_SWATCH_SIZE, _SWATCH_SIZE))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._pressed_fragment: Fragment | None = None
        self._press_position = QPoint()
        self._is_dragging = False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self._press_position = event.position().toPoint()
            item = self.itemAt(self._press_position)
            self._pressed_fragment = item.entry.fragment if isinstance(item, _EntryItem) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_fragment is None:
            super().mouseMoveEvent(event)
            return
        distance = (event.position().toPoint() - self._press_position).manhattanLength()
        if self._is_dragging or distance >= QApplication.startDragDistance():
            self._is_dragging = True
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
            self.dragged.emit(self._pressed_fragment, event.globalPosition().toPoint())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if self._is_dragging:
            self.viewport().unsetCursor()
            self.clearSelection()
            self.dropped.emit(self._pressed_fragment, event.globalPosition().toPoint())
        self._pressed_fragment, self._is_dragging = None, False


class LayerPalette(QWidget):
    """A search field above the layers and blocks, grouped in collapsible sections."""

    chosen = Signal(object)
    """Carries a `Fragment` picked by Enter or a double click, which has no position yet."""

    def __init__(
        self, editor: Editor, library: BlockLibrary, theme: Theme, preferences: Preferences
    ) -> None:
        super().__init__()
        self._editor, self._library, self._theme = editor, library, theme
        self._preferences = preferences
        self._expanded = set(preferences.get(_EXPANDED_KEY, _DEFAULT_EXPANDED).split())
        self._listed: tuple[Mapping[str, Graph], bool] | None = None
        """What the entries depend on: the project's blocks, and whether one is open."""
        self.entries: dict[str, _EntryItem] = {}
        """The first item of each title that matches the search."""
        self.headings: dict[Section, _HeadingItem] = {}
        self.query = search_field("Search layers")
        self.no_matches = Label("No layer matches.", "caption", wrap=True)
        self.list = LayerList(theme)

        vbox(self.query, self.no_matches, self.list, parent=self, margins=(8, 2, 8, 0), spacing=4)
        names = (kind.__name__ for kind in PALETTE if not kind.is_rare)
        widths = map(self.list.fontMetrics().horizontalAdvance, names)
        self.setMinimumWidth(max(widths) + _PADDING)
        self.list.customContextMenuRequested.connect(self._show_context_menu)
        self.list.itemClicked.connect(self._toggle)
        self.list.itemDoubleClicked.connect(self._choose)
        self.query.textChanged.connect(self._fill)
        RefreshWhenVisible(self, self._fill, library.changed, theme.changed)
        RefreshWhenVisible(self, self._refresh_blocks, editor.changed, editor.scope_changed)

    def focus_search(self) -> None:
        self.query.setFocus()
        self.query.selectAll()

    def set_collapsed(self, section: Section, collapsed: bool) -> None:
        if collapsed:
            self._expanded.discard(section.name)
        else:
            self._expanded.add(section.name)
        self._preferences.set(_EXPANDED_KEY, " ".join(sorted(self._expanded)))
        self._apply_expansion()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Handle the keys that the search field and the list ignore."""
        item, key = self.list.currentItem(), event.key()
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            for item in self.list.selectedItems():
                self._toggle(item)
                self._choose(item)
        elif key in (Qt.Key.Key_Left, Qt.Key.Key_Right) and isinstance(item, _HeadingItem):
            self.set_collapsed(item.section, key == Qt.Key.Key_Left)
        elif key == Qt.Key.Key_Escape:
            self.query.clear()
        elif key in (Qt.Key.Key_Down, Qt.Key.Key_Up) and self.query.hasFocus():
            self.list.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _refresh_blocks(self) -> None:
        if (listed := (self._editor.document.blocks, bool(self._editor.path))) != self._listed:
            self._listed, scroll_position = listed, self.list.verticalScrollBar().value()
            self._fill()
            self.list.doItemsLayout()
            self.list.verticalScrollBar().setValue(scroll_position)

    def _fill(self) -> None:
        """List the entries by family, or during a search, with the best match first."""
        query = self.query.text().strip()
        self.entries, self.headings = {}, {}
        self.list.clear()
        found = palette.search(self._editor.palette(), query)
        for section, entries in [(None, found)] if query else palette.sections(found).items():
            if section:
                self.headings[section] = _HeadingItem(section, self._theme)
                self.list.addItem(self.headings[section])
            for entry in entries:
                item = _EntryItem(entry, self._theme)
                self.entries.setdefault(entry.title, item)
                self.list.addItem(item)
        self.no_matches.setVisible(not self.entries)
        if query:
            self.list.setCurrentRow(0)
        else:
            self._apply_expansion()

    def _apply_expansion(self) -> None:
        is_expanded = True
        for item in map(self.list.item, range(self.list.count())):
            if isinstance(item, _HeadingItem):
                is_expanded = item.section.name in self._expanded
                item.setIcon(style.icon("chevron" if is_expanded else "folded", self._theme))
            elif isinstance(item, _EntryItem) and self.headings:
                item.setHidden(item.entry.is_rare or not is_expanded)

    def _toggle(self, item: QListWidgetItem) -> None:
        if isinstance(item, _HeadingItem):
            self.set_collapsed(item.section, item.section.name in self._expanded)

    def _choose(self, item: QListWidgetItem) -> None:
        if isinstance(item, _EntryItem):
            fragment = item.entry.fragment
            self.query.clear()
            self.chosen.emit(fragment)

    def _show_context_menu(self, position: QPoint) -> None:
        item = self.list.itemAt(position)
        if not isinstance(item, _EntryItem):
            return
        menu, name, library = QMenu(self), item.entry.title, self._library
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        add_action(menu, "&Add to Network", partial(self.chosen.emit, item.entry.fragment))
        if item.entry.family is Family.BLOCK and name in self._editor.document.blocks:
            add_action(menu, "&Keep in Palette", partial(library.keep, name))
            add_action(menu, "Remove from &Project", partial(library.remove_from_project, name))
        if item.entry.family is Family.BLOCK and name in library:
            add_action(menu, "&Remove from Palette", partial(library.discard, name))
        menu.popup(self.list.viewport().mapToGlobal(position))
