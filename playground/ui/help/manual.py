"""The manual, in a window of its own."""

from importlib.resources import files

from PySide6.QtCore import QSize, QUrl
from PySide6.QtGui import QDesktopServices, QTextCursor
from PySide6.QtWidgets import QListWidget, QTextBrowser, QWidget

from playground.ui.theme.schemes import Theme
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.labels import with_accessible_name
from playground.ui.widgets.layouts import hbox

PAGES = (
    "guide",
    "teaching",
    "networks",
    "import",
    "watch",
    "views",
    "debugging",
    "experiments",
    "data",
    "scores",
    "export",
    "fine-tuning",
    "python",
    "engine",
    "performance",
    "file-format",
    "architecture",
)
_SIZE, _PARAGRAPH_GAP = QSize(1040, 720), 10


class ManualDialog(DisposableDialog):
    """The manual's list of pages, beside the selected page rendered from Markdown."""

    def __init__(self, window: QWidget, theme: Theme, page: str = PAGES[0]) -> None:
        super().__init__(window, "Manual", _SIZE)
        folder = files("playground.docs")
        self._texts = [(folder / f"{name}.md").read_text("utf-8") for name in PAGES]
        self.contents = with_accessible_name(QListWidget(), "Contents")
        self.contents.addItems([text.partition("\n")[0].lstrip("# ") for text in self._texts])
        self.contents.setSpacing(3)
        self.contents.setFixedWidth(self.contents.sizeHintForColumn(0) + 2 * theme.margin)
        self.page = with_accessible_name(QTextBrowser(openLinks=False), "Page")
        self.page.document().setDocumentMargin(2 * theme.margin)
        hbox(self.contents, (self.page, 1), parent=self, margins=(theme.gap, 0, 0, 0))
        self.contents.currentRowChanged.connect(self._show_page)
        self.page.anchorClicked.connect(self._open_link)
        self.contents.setCurrentRow(PAGES.index(page))

    def _show_page(self, index: int) -> None:
        self.page.setMarkdown(self._texts[index])
        cursor, has_block = QTextCursor(self.page.document()), True
        while has_block:
            style = cursor.blockFormat()
            if not (cursor.currentTable() or cursor.currentList() or style.nonBreakableLines()):
                style.setTopMargin(_PARAGRAPH_GAP * (2 if style.headingLevel() else 1))
                style.setBottomMargin(_PARAGRAPH_GAP)
                cursor.setBlockFormat(style)
            has_block = cursor.movePosition(QTextCursor.MoveOperation.NextBlock)

    def _open_link(self, url: QUrl) -> None:
        if (name := url.path().removesuffix(".md")) in PAGES:
            self.contents.setCurrentRow(PAGES.index(name))
        elif url.scheme() == "https":
            QDesktopServices.openUrl(url)
        if heading := url.fragment():
            self.page.find(heading.replace("-", " "))
