"""The buttons over the diagram: for the whole network, and for each hidden layer."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRect, Qt
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolButton, QWidget

from playground.probes.neurons import NeuronLayer
from playground.text import format_count
from playground.ui.plots.axes import text_width
from playground.ui.theme.schemes import Theme
from playground.ui.views.controls import ValueComboBox
from playground.ui.views.neurons.commands import ACTIVATIONS, NO_ACTIVATION, NeuronCommands
from playground.ui.widgets.formatting import tooltip
from playground.ui.widgets.labels import Label
from playground.ui.widgets.layouts import hbox
from playground.ui.widgets.menus import add_action

BUTTON_HEIGHT, _BUTTON_WIDTH = 21, 26
HEADER_HEIGHT = 2 * BUTTON_HEIGHT
_TITLE_PADDING = 16
_NARROW_WIDTH, _MIN_WIDTH_WITH_COUNT = 520, 420
_MIXED = "Mixed"


def _step_button(sign: str, name: str, command: Callable[[], object]) -> QToolButton:
    button = QToolButton()
    button.setText(sign)
    button.setAccessibleName(name)
    button.setToolTip(f"{name}.")
    button.setStyleSheet("QToolButton { padding: 0; font-weight: 600 }")
    button.setFixedSize(_BUTTON_WIDTH, BUTTON_HEIGHT)
    button.clicked.connect(lambda: command())
    return button


def fill_layer_menu(menu: QMenu, commands: NeuronCommands, layer: NeuronLayer) -> None:
    """Add all that can be done to a hidden layer."""
    for name in ACTIVATIONS:
        text = "No Activation" if name == NO_ACTIVATION else name
        action = add_action(menu, text, partial(commands.set_activation, [layer.id], name))
        action.setCheckable(True)
        action.setChecked(name == (layer.activation or NO_ACTIVATION))
    menu.addSeparator()
    add_action(menu, "&Add a Neuron", partial(commands.add_neuron, layer.id))
    add_action(menu, "Remove This &Layer", partial(commands.remove_layer, layer.id))


class NetworkControls(QWidget):
    """Sets the number of hidden layers, and the activation of them all."""

    def __init__(self, commands: NeuronCommands, theme: Theme) -> None:
        super().__init__()
        self._commands = commands
        self.fewer = _step_button("−", "Remove the last hidden layer", self._remove_last)
        self.more = _step_button("+", "Add a hidden layer", commands.add_layer)
        self.count, self.activation = Label(), ValueComboBox("Activation")
        self.activation.setToolTip("The activation of every hidden layer.")
        self.activation.activated.connect(self._set_activation)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.count.setMinimumWidth(1)
        hbox(self.fewer, self.more, self.count, self.activation, parent=self, spacing=theme.gap)

    def refresh(self, width: int) -> None:
        layers = self._commands.hidden_layers()
        kinds = {x.activation.kind if x.activation else NO_ACTIVATION for x in layers}
        shown = _MIXED if len(kinds) > 1 else next(iter(kinds), NO_ACTIVATION)
        count = format_count(len(layers), "hidden layer")
        self.count.setText(f"{len(layers)} hidden" if width < _NARROW_WIDTH else count)
        self.count.setVisible(width >= _MIN_WIDTH_WITH_COUNT)
        self.activation.set_options(list(dict.fromkeys([*ACTIVATIONS, shown])))
        self.activation.select(shown)
        self.activation.setVisible(bool(layers))
        self.fewer.setEnabled(bool(layers))

    def _remove_last(self) -> None:
        for layer in self._commands.hidden_layers()[-1:]:
            self._commands.remove_layer(layer.first.id)

    def _set_activation(self) -> None:
        if (name := self.activation.value) in ACTIVATIONS:
            ids = [layer.first.id for layer in self._commands.hidden_layers()]
            self._commands.set_activation(ids, name)


class LayerHeader(QWidget):
    """A hidden layer's name and activation, which open its menu, over its number of neurons."""

    def __init__(self, commands: NeuronCommands, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._commands = commands
        self._layer: NeuronLayer | None = None
        self._shown: object = None
        self.title = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.title.setProperty("role", "quiet")
        self.title.setStyleSheet(f"QToolButton {{ font-size: {theme.compact}px }}")
        self.title.setAccessibleName("Hidden layer")
        self._menu = QMenu(self)
        self.title.setMenu(self._menu)
        self._menu.aboutToShow.connect(self._fill_menu)
        self.fewer = _step_button("−", "Remove a neuron", lambda: commands.remove_neuron(self._id))
        self.more = _step_button("+", "Add a neuron", lambda: commands.add_neuron(self._id))
        self.count = Label(role="small")
        self.count.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for widget in (self.title, self.fewer, self.count, self.more):
            widget.setParent(self)

    @property
    def _id(self) -> int:
        assert self._layer is not None
        return self._layer.id

    def _fill_menu(self) -> None:
        if self._layer:
            self._menu.clear()
            fill_layer_menu(self._menu, self._commands, self._layer)

    def show_layer(self, layer: NeuronLayer, centre: float, width: float) -> None:
        """Stand over a column, with as many words as fit in `width`."""
        self._layer, width = layer, int(width)
        shown = layer.name, layer.activation, layer.total, round(centre), width
        if shown == self._shown:
            return
        self._shown = shown
        self.setGeometry(round(centre - width / 2), 0, width, HEADER_HEIGHT)
        self.title.ensurePolished()
        kind = layer.activation or "no activation"
        titles = f"{layer.names[0]} · {kind} ▾", f"{layer.activation or NO_ACTIVATION} ▾", "▾"
        self.title.setText(
            _first_to_fit(self.title, titles, width - _TITLE_PADDING).replace("&", "&&")
        )
        self.title.setToolTip(tooltip(f"{layer.name}. Change its activation, or remove it."))
        self.title.setGeometry(_centred(width, self.title.sizeHint().width(), 0))
        self.count.ensurePolished()
        room = min(width - 2 * _BUTTON_WIDTH, text_width(self.count, "00 of 0,000") + 8)
        total, is_cut = f"{layer.total:,}", layer.total > len(layer.maps)
        words = f"{len(layer.maps)} of {total}" if is_cut else format_count(layer.total, "neuron")
        self.count.setText(_first_to_fit(self.count, (words, total, ""), room - 2))
        middle = _centred(width, max(0, room), BUTTON_HEIGHT)
        self.count.setGeometry(middle)
        self.fewer.move(middle.left() - _BUTTON_WIDTH, BUTTON_HEIGHT)
        self.more.move(middle.right() + 1, BUTTON_HEIGHT)
        for button in (self.fewer, self.more):
            button.setVisible(room >= 0)
        self.count.setVisible(bool(self.count.text()))
        self.title.setVisible(self.title.sizeHint().width() <= width)


def _first_to_fit(widget: QWidget, texts: tuple[str, ...], width: int) -> str:
    return next((text for text in texts if text_width(widget, text) <= width), texts[-1])


def _centred(room: int, width: int, top: int) -> QRect:
    return QRect(max(0, room - width) // 2, top, min(room, width), BUTTON_HEIGHT)
