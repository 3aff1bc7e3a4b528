"""The choice of what becomes of the network when new data is used."""

from collections.abc import Sequence

from PySide6.QtWidgets import QButtonGroup, QHBoxLayout, QRadioButton, QVBoxLayout, QWidget

from playground.model.offers import Offer, Way
from playground.ui.labels import Label
from playground.ui.theme import Theme

_TITLES = {
    Way.STARTER: "A starter network",
    Way.REPAIRED: "This one, repaired",
    Way.UNCHANGED: "This one, unchanged",
}
_STYLE = """
QRadioButton::indicator {
    width: 14px; height: 14px; border-radius: 8px;
    background: palette(base); border: 1px solid palette(placeholder-text);
}
QRadioButton::indicator:checked { width: 6px; height: 6px; border: 5px solid palette(accent); }
QRadioButton::indicator:focus { border-color: palette(text); }
"""


class NetworkChoice(QWidget):
    """It follows the best offer until the user picks one."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._offers: Sequence[Offer] = ()
        self._picked: Way | None = None
        self._buttons = {way: QRadioButton(title) for way, title in _TITLES.items()}
        self.explanation = Label(role="caption", wrap=True)
        group, row = QButtonGroup(self), QHBoxLayout()
        row.setSpacing(theme.margin)
        row.addWidget(Label("Network", "title"))
        for way, button in self._buttons.items():
            button.setStyleSheet(_STYLE)
            group.addButton(button, way.value)
            row.addWidget(button)
        row.addStretch()
        group.idClicked.connect(self._pick)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addLayout(row)
        column.addWidget(self.explanation)
        self.hide()

    @property
    def chosen(self) -> Offer:
        return next((each for each in self._offers if each.way is self._picked), self._offers[0])

    def show_offers(self, offers: Sequence[Offer]) -> None:
        self._offers = offers
        for way, button in self._buttons.items():
            button.setVisible(any(each.way is way for each in offers))
        self._buttons[self.chosen.way].setChecked(True)
        self.explanation.setText(_explain(self.chosen))
        self.show()

    def _pick(self, value: int) -> None:
        self._picked = Way(value)
        self.show_offers(self._offers)


def _explain(offer: Offer) -> str:
    if offer.way is Way.STARTER:
        return "A new project, with a network, a loss and an optimizer that suit this data."
    if offer.repairs:
        return f"{'; '.join(offer.repairs)}. Undo takes it all back."
    if offer.trains:
        return "It fits this data as it is. Undo brings the old data back."
    return "It does not fit this data yet. The canvas will show what to mend."
