"""The Examples gallery. Pictures are drawn from the documents, so they cannot go out of date."""

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QDialog,
    QGridLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from playground.model.document import Document
from playground.project import examples
from playground.ui.canvas.diagram import render_image
from playground.ui.labels import Label
from playground.ui.text import first_sentence, tooltip
from playground.ui.theme import Theme

_COLUMNS = 3
_PICTURE = QSize(310, 170)
_SIZE = QSize(1060, 660)


class _Picture(QWidget):
    """Drawn when it first scrolls into view, so that the gallery opens at once."""

    def __init__(self, document: Document, theme: Theme) -> None:
        super().__init__()
        self._document, self._theme = document, theme
        self._images: dict[tuple[str, float], QImage] = {}
        self.setFixedSize(_PICTURE)

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        if (key := (self._theme.name, ratio)) not in self._images:
            self._images[key] = render_image(self._document, self._theme, _PICTURE * ratio)
        with QPainter(self) as painter:
            painter.drawImage(QRectF(self.rect()), self._images[key])


class Card(QPushButton):
    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__(autoDefault=True)
        document = examples.load(name)
        self.picture = _Picture(document, theme)
        self.sentence = Label(first_sentence(document.description), "muted", wrap=True)
        self.sentence.setFont(theme.font(theme.compact))
        self.setAccessibleName(name)
        self.setAccessibleDescription(self.sentence.text())
        self.setToolTip(tooltip(document.description))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(8, 8, 8, theme.margin)
        self._column.setSpacing(theme.gap)
        for widget in (self.picture, Label(name, "title"), self.sentence):
            self._column.addWidget(widget)
        self._column.addStretch()
        width = self._column.minimumSize().width()
        self.setFixedWidth(width)
        self.setMinimumHeight(self._column.heightForWidth(width))
        self.setSizePolicy(self.sizePolicy().horizontalPolicy(), self.sizePolicy().Policy.Preferred)


class Gallery(QDialog):
    chosen = Signal(str)

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent)
        self.setWindowTitle("Examples")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.cards = {name: Card(name, theme) for name in examples.names()}
        sheet = QWidget()
        grid = QGridLayout(sheet)
        grid.setContentsMargins(*[theme.margin + 4] * 4)
        grid.setSpacing(theme.margin)
        grid.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter)
        for index, (name, card) in enumerate(self.cards.items()):
            grid.addWidget(card, *divmod(index, _COLUMNS))
            card.clicked.connect(lambda _checked, name=name: self._choose(name))
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(sheet)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(scroller)
        self.resize(_SIZE.boundedTo(parent.screen().availableSize() * 0.92))

    def _choose(self, name: str) -> None:
        self.accept()
        self.chosen.emit(name)
