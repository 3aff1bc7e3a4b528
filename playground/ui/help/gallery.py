"""The Examples gallery. Pictures are drawn from the documents, so they cannot go out of date."""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QPushButton, QScrollArea, QSizePolicy, QWidget

from playground.model.planning.planner import make_plan
from playground.project import examples
from playground.project.examples import Example
from playground.ui.plots.network_outline import NetworkOutline
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.dialogs import DisposableDialog
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import STRETCH, make_grid, vbox

_MAX_COLUMNS = 4
_PICTURE_SIZE = QSize(250, 110)
_SIZE = QSize(1160, 700)


class ExampleCard(QPushButton):
    """A button that shows an example's outline, name and what it shows."""

    def __init__(self, example: Example, theme: Theme) -> None:
        super().__init__(autoDefault=True)
        name, document = example.name, examples.load(example.name)
        self.picture = NetworkOutline(make_plan(document), theme)
        self.picture.setFixedSize(_PICTURE_SIZE)
        self.sentence = Label(example.shows, "muted", wrap=True)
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
    """The examples, chapter by chapter. `chosen` carries the name of the one that is clicked."""

    chosen = Signal(str)

    def __init__(self, parent: QWidget, theme: Theme) -> None:
        super().__init__(parent, "Examples", _SIZE)
        self.cards = {name: ExampleCard(x, theme) for name, x in examples.catalogue().items()}
        content, margin = QWidget(), theme.margin
        grid = make_grid(content, margins=(margin,) * 4, column_gap=margin, row_gap=margin)
        grid.setAlignment(Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignHCenter)
        pitch = next(iter(self.cards.values())).width() + margin
        columns = max(1, min(_MAX_COLUMNS, (self.width() - 2 * margin) // pitch))
        for number, chapter in enumerate(examples.chapters(), 1):
            top = grid.rowCount()
            grid.addWidget(Label(f"{number}. {chapter.title}", "heading"), top, 0, 1, columns)
            for index, example in enumerate(chapter.examples):
                card = self.cards[example.name]
                grid.addWidget(card, top + 1 + index // columns, index % columns)
                card.clicked.connect(lambda _checked, name=example.name: self._choose(name))
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll_area.setWidget(content)
        vbox(scroll_area, parent=self)

    def _choose(self, name: str) -> None:
        self.accept()
        self.chosen.emit(name)
