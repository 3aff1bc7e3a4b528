"""The choice of which network to use with new data."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QRadioButton, QWidget

from playground.model.presets.offers import NetworkOffer, OfferKind
from playground.ui.theme.schemes import Theme
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import STRETCH, hbox, vbox

_TITLES = {
    OfferKind.STARTER: "A starter network",
    OfferKind.REPAIRED: "This one, repaired",
    OfferKind.UNCHANGED: "This one, unchanged",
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
    """Radio buttons for the offered networks. The best offer is selected until the user picks."""

    picked = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._offers: Sequence[NetworkOffer] = ()
        self._picked: OfferKind | None = None
        self._buttons = {kind: QRadioButton(title) for kind, title in _TITLES.items()}
        self.explanation = Label(role="caption", wrap=True)
        self.freeze = QCheckBox("Freeze the rest: train only the head, which is much faster")
        group = QButtonGroup(self)
        for kind, button in self._buttons.items():
            button.setStyleSheet(_STYLE)
            group.addButton(button, kind.value)
        group.idClicked.connect(self._pick)
        row = hbox(
            Label("Network", "title"), *self._buttons.values(), STRETCH, spacing=theme.margin
        )
        vbox(row, self.explanation, self.freeze, parent=self, spacing=4)
        self.hide()

    @property
    def chosen(self) -> NetworkOffer:
        """The selected offer. A choice to keep the network holds, with or without repairs."""
        keeps = self._picked not in (None, OfferKind.STARTER)
        same = [offer for offer in self._offers if offer.kind is self._picked]
        kept = [offer for offer in self._offers if keeps and offer.kind is not OfferKind.STARTER]
        return (same or kept or self._offers)[0]

    def lock_choice(self) -> None:
        """Keep the current selection, as if the user had picked it."""
        self._picked = self.chosen.kind

    def show_offers(self, offers: Sequence[NetworkOffer]) -> None:
        self._offers = offers
        for kind, button in self._buttons.items():
            button.setVisible(any(offer.kind is kind for offer in offers))
        self._buttons[self.chosen.kind].setChecked(True)
        self.explanation.setText(_explain(self.chosen))
        self.freeze.setVisible(any(offer.fitted for offer in offers))
        self.freeze.setEnabled(self.chosen.fitted is not None)
        self.show()

    def _pick(self, value: int) -> None:
        self._picked = OfferKind(value)
        self.show_offers(self._offers)
        self.picked.emit()


def _explain(offer: NetworkOffer) -> str:
    if offer.kind is OfferKind.STARTER:
        return "A new project, with a network, a loss and an optimizer that suit this data."
    if offer.repairs and offer.fitted:
        return f"{'; '.join(offer.repairs)}. The other layers keep their weights."
    if offer.repairs:
        return f"{'; '.join(offer.repairs)}. Undo takes it all back."
    if offer.can_train:
        return "It fits this data as it is. Undo brings the old data back."
    return "It does not fit this data yet. The canvas will show what to fix."
