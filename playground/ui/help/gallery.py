"""The Examples gallery. Pictures are drawn from the documents, so they cannot go out of date."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QGridLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.ui.plots.network_outline import NetworkOutline
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.formatting import first_sentence, tooltip
from playground.ui.widgets.labels import Label

_COLUMNS = 3
_PICTURE = QSize(310, 160)
_SIZE = QSize(1060, 660)


class ExampleCard(QPushButton):
    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__(autoDefault=True)
        document = examples.load(name)
        self.picture = NetworkOutline(make_plan(document), theme)
        self.picture.setFixedSize(_PICTURE)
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
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)


class ExampleGallery(QDialog):
    chosen = Signal(str)

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent)
        self.setWindowTitle("Examples")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.cards = {name: ExampleCard(name, theme) for name in examples.names()}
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
