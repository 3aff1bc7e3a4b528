"""The edits that the Neurons page makes. Each is one undo step, and training goes on."""

from collections.abc import Iterable
from functools import partial

from playground.api.project import Project
from playground.errors import UserError
from playground.layers import GELU, Layer, LeakyReLU, ReLU, Sigmoid, Tanh
from playground.model.editing import neurons
from playground.model.editing.undo import RunChange
from playground.ui.widgets.context import ViewContext

NO_ACTIVATION = "None"
ACTIVATIONS: dict[str, type[Layer] | None] = {NO_ACTIVATION: None} | {
    layer.__name__: layer for layer in (ReLU, LeakyReLU, GELU, Tanh, Sigmoid)
}


class NeuronCommands:
    """Edits the editor's network. A hidden layer is known by the id of its Linear."""

    def __init__(self, context: ViewContext) -> None:
        self._context, self._editor = context, context.editor

    def hidden_layers(self) -> list[neurons.DenseLayer]:
        try:
            return neurons.dense_layers(self._editor.plan)[1:-1]
        except UserError:
            return []

    def add_layer(self) -> None:
        self._editor.try_edit(lambda _: neurons.add_layer(self._editor.plan))

    def remove_layer(self, id: int) -> None:
        self._editor.try_edit(lambda _: neurons.remove_layer(self._editor.plan, id))

    def set_activation(self, ids: Iterable[int], name: str) -> None:
        plan = self._editor.plan
        self._editor.try_edit(lambda _: neurons.set_activation(plan, ids, ACTIVATIONS[name]))

    def add_neuron(self, id: int) -> None:
        self._editor.try_edit(lambda _: neurons.add_neuron(self._editor.plan, id))

    def remove_neuron(self, id: int, index: int | None = None) -> None:
        """Remove a neuron: by default, the layer's last."""
        plan = self._editor.plan
        try:
            last = neurons.hidden_layer(plan, id)[0].width - 1
            index = last if index is None else index
            document = neurons.remove_neuron(plan, id, index)
        except UserError as error:
            self._editor.refused.emit(str(error))
            return

        def move(source: int, target: int) -> None:
            self._context.run.change(Project.move_neuron, id, source, target)

        change = RunChange(partial(move, index, last), partial(move, last, index))
        self._editor.commit(document, run_change=None if index == last else change)
