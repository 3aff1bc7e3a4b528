"""A diagram of a small dense network, in which its neurons, layers and weights are edited."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from playground.data.readers.predictions import Columns
from playground.errors import UserError
from playground.explain.subjects import ParameterSubject
from playground.probes.neurons import NeuronDiagram, NeuronsProbe, drawn_layers
from playground.training.records import Phase
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.ui.plots import key, scales
from playground.ui.plots.axes import draw_rounded_rect, draw_text, text_width
from playground.ui.theme.colours import phase_colour
from playground.ui.views.base import ProbeView
from playground.ui.views.controls import ValueComboBox
from playground.ui.views.neurons import blackboard, links, maps, numbers
from playground.ui.views.neurons.commands import NeuronCommands
from playground.ui.views.neurons.controls import (
    BUTTON_HEIGHT,
    HEADER_HEIGHT,
    LayerHeader,
    NetworkControls,
)
from playground.ui.views.neurons.interaction import Interaction, hidden_layer_id
from playground.ui.views.neurons.scene import MAX_LINKS, NeuronScene
from playground.ui.views.neurons.targets import Emphasis, Target
from playground.ui.widgets.context import ViewContext

_MIN_WIDTH_WITH_KEY = 450
_CROSS_SIZE, _MIN_SIZE_WITH_CROSS = 13, 24
_MAPS_HELP = "Each square is a neuron's output over the plane. Point at one, or at a connection."
_STRONGEST_HELP = "Only the strongest connections are drawn. Point at a neuron for all of its own."
_NUMBERS_HELP = "Click a number to explain it. Point at a weight or a neuron and type to set it."
_OTHER_GRADIENTS_HELP = "Gradients have added up, or include a penalty. Zero grad (F6) clears them."


class NeuronView(ProbeView[NeuronDiagram]):
    """Draws each neuron as a map over the input plane or, for one sample, as its numbers."""

    title = "Neurons"
    target_moved = Signal()

    def __init__(self, context: ViewContext) -> None:
        self.part = ValueComboBox("Connections", (WEIGHT, GRADIENT, UPDATE))
        self.part.setToolTip("What the connections show.")
        super().__init__(context, self.part.activated)
        self.commands = NeuronCommands(context)
        self.network = NetworkControls(self.commands, self.theme)
        self.headers: list[LayerHeader] = []
        self._laid_out: tuple[QRectF, NeuronScene] | None = None
        self.interaction = Interaction(self.surface, self.scene, self.commands, self.focus)
        self.interaction.moved.connect(self._on_target_moved)
        self.replace_title(self.network)
        self.add_beside_title(self.part)
        self.setFocusProxy(self.surface)
        context.editor.changed.connect(self._refresh_network)

    def make_probe(self) -> NeuronsProbe:
        return NeuronsProbe(self.focus.axes, self.part.value)

    def placeholder(self) -> str:
        try:
            drawn_layers(self.context.plan)
        except UserError as error:
            return str(error)
        return super().placeholder()

    def help_text(self) -> str:
        if (result := self.result) is None:
            return ""
        if result.loss:
            return _OTHER_GRADIENTS_HELP if result.loss.has_other_gradients else _NUMBERS_HELP
        sizes = (x.weights.values.size for x in result.layers if x.weights.values is not None)
        return _STRONGEST_HELP if max(sizes) > MAX_LINKS else _MAPS_HELP

    def help_role(self) -> str:
        return "warning" if self.help_text() == _OTHER_GRADIENTS_HELP else super().help_role()

    def key_content(self, result: NeuronDiagram) -> key.KeyContent:
        if (scene := self.scene()) and scene.loss_box:
            if not any(number.is_gradient for number in scene.numbers):
                return "Backward (F8) adds the gradients"
            return {
                "value": self.theme.text,
                "gradient of L": phase_colour(self.theme, Phase.BACKWARD),
            }
        if self.width() < _MIN_WIDTH_WITH_KEY:
            return ""
        shown = [layer.connections for layer in result.layers if layer.connections is not None]
        return key.signed_ramp(result.limit, self.theme, *shown) if shown else "none yet"

    # Layout

    def scene(self) -> NeuronScene | None:
        """Lay the result out, unless that has been done for this size."""
        result, bounds = self.result, self.plot_rect
        if result is None:
            return None
        old = self._laid_out
        if old is None or old[0] != bounds or old[1].diagram is not result:
            has_headers = len(result.layers) > 2
            area = bounds.adjusted(2, 3 + (HEADER_HEIGHT if has_headers else BUTTON_HEIGHT), -2, -2)
            cards = result.loss and blackboard.lay_out_blackboard(result, area, self.theme)
            old = self._laid_out = bounds, cards or maps.lay_out_maps(result, area, self.theme)
        return old[1]

    def refresh(self) -> None:
        super().refresh()
        if self.isVisible():
            self._place_controls()

    def resizeEvent(self, event: object) -> None:
        self._refresh_network()
        self.refresh()

    def showEvent(self, event: object) -> None:
        self.resizeEvent(event)

    def _refresh_network(self) -> None:
        if self.isVisible():
            self.network.refresh(self.width())

    def _place_controls(self) -> None:
        scene = self.scene()
        self.network.setVisible(scene is not None)
        self.part.setVisible(scene is not None and scene.diagram.loss is None)
        hidden = list(zip(scene.diagram.layers, scene.columns, strict=True))[1:-1] if scene else []
        while len(self.headers) < len(hidden):
            self.headers.append(LayerHeader(self.commands, self.theme, self.surface))
        for header, (layer, column) in zip(self.headers, hidden, strict=False):
            header.show_layer(layer, column.bounds.center().x(), column.header_width)
        for index, header in enumerate(self.headers):
            header.setVisible(index < len(hidden))

    def _on_target_moved(self) -> None:
        self.refresh()
        self.target_moved.emit()

    # Drawing

    def emphasis(self, scene: NeuronScene) -> Emphasis | None:
        """Light the neuron that is pointed at, if connections are many, or else the chain rule."""
        target, highlight = self.interaction.target, self.focus.highlight
        if target and target.source is None and not scene.lanes:
            return Emphasis.around(scene.diagram, target)
        return Emphasis.along(scene.diagram, highlight) if highlight else None

    def paint(self, painter: QPainter, result: NeuronDiagram) -> None:
        scene, target, theme = self.scene(), self.interaction.target, self.theme
        assert scene is not None
        emphasis, pointer = self.emphasis(scene), self.surface.pointer
        self._paint_titles(painter, scene)
        pointed = None if pointer is None else scene.number_at(pointer)
        marked = target or (emphasis.subject if emphasis and not scene.lanes else None)
        links.paint_links(painter, scene, emphasis, marked, theme)
        paint_neurons = blackboard.paint_cards if scene.loss_box else maps.paint_maps
        paint_neurons(painter, scene, emphasis, marked, theme)
        numbers.paint_numbers(painter, scene, emphasis, pointed, theme)
        if cross := self.cross(scene):
            draw_rounded_rect(painter, cross, 3, theme.panel, theme.text)
            inner = cross.adjusted(3.5, 3.5, -3.5, -3.5)
            painter.setPen(QPen(QColor(theme.text), 1.5))
            painter.drawLine(QLineF(inner.topLeft(), inner.bottomRight()))
            painter.drawLine(QLineF(inner.topRight(), inner.bottomLeft()))

    def _paint_titles(self, painter: QPainter, scene: NeuronScene) -> None:
        """Name the first and the last layer. The others have buttons."""
        painter.setFont(self.theme.font(self.theme.compact))
        for depth in (0, -1):
            layer, column = scene.diagram.layers[depth], scene.columns[depth]
            box = QRectF(0, 0, column.header_width, BUTTON_HEIGHT)
            box.moveLeft(column.bounds.center().x() - box.width() / 2)
            name = " · ".join(filter(None, (layer.names[0], layer.activation)))
            fitting = (x for x in (name, layer.names[0]) if text_width(painter, x) < box.width())
            draw_text(painter, box, next(fitting, ""), self.theme.muted)
            if len(layer.maps) < layer.total and len(scene.columns) > 2:
                text = f"{len(layer.maps)} of {layer.total:,}"
                draw_text(painter, box.translated(0, BUTTON_HEIGHT), text, self.theme.muted)

    def cross(self, scene: NeuronScene) -> QRectF | None:
        """The button that removes the hidden neuron under the pointer, if there is room for one."""
        target = self.interaction.target
        if not (target and self.interaction.is_pointing and hidden_layer_id(scene, target)):
            return None
        box = scene.box(target)
        cross = QRectF(box.right() - _CROSS_SIZE + 2, box.top() - 2, _CROSS_SIZE, _CROSS_SIZE)
        return cross if box.height() >= _MIN_SIZE_WITH_CROSS else None

    # Reading and clicking

    def reading(self, result: NeuronDiagram) -> str | None:
        if self.interaction.is_pointing:
            return super().reading(result)
        return self._describe_target(result)

    def describe(self, result: NeuronDiagram, point: QPointF) -> str | None:
        scene = self.scene()
        assert scene is not None
        if (cross := self.cross(scene)) and cross.contains(point):
            return "Remove this neuron. The others keep what they have learned."
        number = scene.number_at(point)
        if number and (number.is_gradient or not isinstance(number.subject, ParameterSubject)):
            name = f"∂L/∂{number.name}" if number.is_gradient else number.name
            text = f"{name} = {scales.format_value(number.value)}."
            return f"{text} Click to see why." if number.subject else text
        return self._describe_target(result)

    def _describe_target(self, result: NeuronDiagram) -> str | None:
        if (target := self.interaction.target) is None:
            return None
        layer, parameter = result.layers[target.layer], target.parameter(result)
        if target.source is not None and parameter:
            shown = numbers.element(layer.connections, parameter.element.index)
            text = f"{parameter.name}: {result.part} {scales.format_value(shown)}"
            return f"{text}\nType a number to set it, or click to explain it."
        text = f"{layer.name}, {layer.labels[target.neuron]}"
        if result.area:
            values = scales.finite_range(layer.maps[target.neuron])
            text += f": {scales.format_range(*values, signed=True)} over the plane"
        else:
            text += f": {scales.format_value(numbers.element(layer.outputs.values, target.neuron))}"
        if parameter:
            text += f"\nBias {scales.format_value(parameter.value)}. Type a number to set it."
        return text

    def weight_at(self, result: NeuronDiagram, point: QPointF) -> ParameterSubject | None:
        scene, target = self.scene(), self.interaction.target
        assert scene is not None
        if (cross := self.cross(scene)) and cross.contains(point):
            return None
        if (number := scene.number_at(point)) and number.subject:
            return number.subject if isinstance(number.subject, ParameterSubject) else None
        weight = target.parameter(result) if target and target.source is not None else None
        return ParameterSubject(weight.element, result.part) if weight else None

    def click(self, result: NeuronDiagram, point: QPointF, *, double: bool) -> None:
        if double:  # The first click may have moved something else under the pointer.
            return
        scene, target = self.scene(), self.interaction.target
        assert scene is not None
        if target and (cross := self.cross(scene)) and cross.contains(point):
            self.interaction.remove(scene, target)
        elif (number := scene.number_at(point)) and number.subject:
            self.focus.explain(number.subject)
        elif target:
            self.interaction.explain(scene, target)

    def pointed_neuron(self) -> Target | None:
        target = self.interaction.target
        return target if target and target.source is None else None

    def csv_columns(self, result: NeuronDiagram) -> Columns:
        rows = [
            (layer.weight.name, target, source, value)
            for layer in result.layers
            if layer.weight and layer.connections is not None
            for target, row in enumerate(layer.connections.tolist())
            for source, value in enumerate(row)
        ]
        names = "parameter", "to", "from", result.part
        return dict(zip(names, zip(*rows, strict=True), strict=False))
