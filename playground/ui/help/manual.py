"""The manual, in a window of its own."""

from importlib.resources import files

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QTextCursor
from PySide6.QtWidgets import QDialog, QHBoxLayout, QListWidget, QTextBrowser, QWidget

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import with_accessible_name

PAGES = (
    "guide",
    "views",
    "debugging",
    "data",
    "scores",
    "export",
    "engine",
    "performance",
    "file-format",
    "architecture",
)
_SIZE, _SPACE = QSize(1040, 720), 10


class ManualDialog(QDialog):
    def __init__(self, window: QWidget, theme: Theme) -> None:
        super().__init__(window)
        self.setWindowTitle("Manual")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._texts = [
            (files("playground.docs") / f"{name}.md").read_text("utf-8") for name in PAGES
        ]
        self.contents = with_accessible_name(QListWidget(), "Contents")
        self.contents.addItems([text.partition("\n")[0].lstrip("# ") for text in self._texts])
        self.contents.setSpacing(3)
        self.contents.setFixedWidth(self.contents.sizeHintForColumn(0) + 2 * theme.margin)
        self.page = with_accessible_name(QTextBrowser(openLinks=False), "Page")
        self.page.document().setDocumentMargin(2 * theme.margin)
        row = QHBoxLayout(self)
        row.setContentsMargins(theme.gap, 0, 0, 0)
        row.addWidget(self.contents)
        row.addWidget(self.page, 1)
        self.contents.currentRowChanged.connect(self._show)
        self.page.anchorClicked.connect(self._open_link)
        self.contents.setCurrentRow(0)
        self.resize(_SIZE.boundedTo(window.screen().availableSize() * 0.92))

    def _show(self, at: int) -> None:
        self.page.setMarkdown(self._texts[at])
        cursor, more = QTextCursor(self.page.document()), True
        while more:
            style = cursor.blockFormat()
            if not (cursor.currentTable() or cursor.currentList() or style.nonBreakableLines()):
                style.setTopMargin(_SPACE * (2 if style.headingLevel() else 1))
                style.setBottomMargin(_SPACE)
                cursor.setBlockFormat(style)
            more = cursor.movePosition(QTextCursor.MoveOperation.NextBlock)

    def _open_link(self, address: QUrl) -> None:
        if (name := address.path().removesuffix(".md")) in PAGES:
            self.contents.setCurrentRow(PAGES.index(name))
        elif address.scheme() == "https":
            QDesktopServices.openUrl(address)
        if heading := address.fragment():
            self.page.find(heading.replace("-", " "))
