"""The Examples gallery. Pictures are drawn from the documents, so they cannot go out of date."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QPushButton, QScrollArea, QSizePolicy, QWidget

from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.ui.plots.network_outline import NetworkOutline
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.formatting import first_sentence, tooltip
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import STRETCH, make_grid, vbox

_COLUMNS = 3
_PICTURE_SIZE = QSize(310, 160)
_SIZE = QSize(1060, 660)


class ExampleCard(QPushButton):
    """A button that shows an example's outline, name and first sentence."""

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__(autoDefault=True)
        document = examples.load(name)
        self.picture = NetworkOutline(make_plan(document), theme)
        self.picture.setFixedSize(_PICTURE_SIZE)
        self.sentence = Label(first_sentence(document.description), "muted", wrap=True)
        self.sentence.setFont(theme.font(theme.compact))
        self.setAccessibleName(name)
        self.setAccessibleDescription(self.sentence.text())
        self.setToolTip(tooltip(document.description))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        items = self.picture, Label(name, "title"), self.sentence
        margins = 8, 8, 8, theme.margin
        column = vbox(*items, STRETCH, parent=self, margins=margins, spacing=theme.gap)
        width = column.minimumSize().width()
        self.setFixedWidth(width)
        self.setMinimumHeight(column.heightForWidth(width))
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)


class ExampleGallery(DisposableDialog):
    """A grid of the examples. `chosen` carries the name of the one that is clicked."""

    chosen = Signal(str)

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent, "Examples", _SIZE)
        self.cards = {name: ExampleCard(name, theme) for name in examples.names()}
        content = QWidget()
        grid = make_grid(content, column_gap=theme.margin, row_gap=theme.margin)
        grid.setContentsMargins(*[theme.margin + 4] * 4)
        grid.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter)
        for index, (name, card) in enumerate(self.cards.items()):
            grid.addWidget(card, *divmod(index, _COLUMNS))
            card.clicked.connect(lambda _checked, name=name: self._choose(name))
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll_area.setWidget(content)
        vbox(scroll_area, parent=self)

    def _choose(self, name: str) -> None:
        self.accept()
        self.chosen.emit(name)
