"""The things in a neuron diagram that can be pointed at, and which of them are lit."""

from dataclasses import dataclass

import numpy as np

from playground.explain.subjects import Highlight
from playground.probes.neurons import NeuronDiagram
from playground.training.metrics.history import Pin


@dataclass(frozen=True)
class Target:
    """A neuron or, with a `source` in the layer before, one of the connections into it."""

    layer: int
    neuron: int
    source: int | None = None

    def is_in(self, diagram: NeuronDiagram) -> bool:
        layers = diagram.layers
        if self.layer >= len(layers) or self.neuron >= len(layers[self.layer].maps):
            return False
        return self.source is None or self.source < len(layers[self.layer - 1].maps)

    def parameter(self, diagram: NeuronDiagram) -> "ShownParameter | None":
        """The connection's weight, or the neuron's bias if it has one."""
        layer, index = diagram.layers[self.layer], (self.neuron, self.source or 0)
        spec, values = layer.weight, layer.weights.values
        if self.source is None:
            spec, values = layer.bias, layer.biases.values
        if spec is None or values is None:
            return None
        element = Pin(spec.key, index[: values.ndim])
        return ShownParameter(
            element, spec.element_name(element.index), values[element.index].item()
        )

    def moved(self, diagram: NeuronDiagram, right: int, down: int) -> "Target":
        """The target that an arrow key leads to. Columns of neurons and connections alternate."""
        counts = [len(layer.maps) for layer in diagram.layers]
        if self.source is not None:
            if right:
                return (
                    Target(self.layer, self.neuron)
                    if right > 0
                    else Target(self.layer - 1, self.source)
                )
            sources = counts[self.layer - 1]
            index = (self.neuron * sources + self.source + down) % (counts[self.layer] * sources)
            return Target(self.layer, *divmod(index, sources))
        if right > 0 and self.layer + 1 < len(counts):
            return Target(self.layer + 1, 0, self.neuron)
        if right < 0 and self.layer:
            return Target(self.layer, self.neuron, 0)
        return Target(self.layer, (self.neuron + down) % counts[self.layer])


@dataclass(frozen=True)
class ShownParameter:
    """One weight or bias, with the value that the diagram shows."""

    element: Pin
    name: str
    value: float


@dataclass(frozen=True)
class Emphasis:
    """The neurons and connections that are lit, while the rest fade."""

    neurons: list[np.ndarray]
    """For each layer, a mask of its neurons."""
    links: list[np.ndarray]
    """For each layer, a mask of neurons × previous neurons."""
    subject: Target

    def lights(self, target: Target) -> bool:
        if target.source is None:
            return bool(self.neurons[target.layer][target.neuron])
        return bool(self.links[target.layer][target.neuron, target.source])

    @classmethod
    def _dark(cls, diagram: NeuronDiagram, subject: Target) -> "Emphasis":
        counts = [len(layer.maps) for layer in diagram.layers]
        links = [np.zeros(shape, bool) for shape in zip(counts, [0, *counts], strict=False)]
        return cls([np.zeros(count, bool) for count in counts], links, subject)

    @classmethod
    def around(cls, diagram: NeuronDiagram, neuron: Target) -> "Emphasis":
        """Light a neuron, its connections in and out, and the neurons of the other layers."""
        lit, depth = cls._dark(diagram, neuron), neuron.layer
        for layer, mask in enumerate(lit.neurons):
            mask[neuron.neuron if layer == depth else slice(None)] = True
        lit.links[depth][neuron.neuron] = True
        for outgoing in lit.links[depth + 1 : depth + 2]:
            outgoing[:, neuron.neuron] = True
        return lit

    @classmethod
    def along(cls, diagram: NeuronDiagram, highlight: Highlight) -> "Emphasis | None":
        """Light a weight and the paths from it to the loss, if the diagram has that weight."""
        element, layers = highlight.element, diagram.layers
        owners = (
            depth
            for depth, layer in enumerate(layers)
            if element.find(filter(None, (layer.weight, layer.bias)))
        )
        depth = next(owners, None)
        if depth is None or not (subject := Target(depth, *element.index)).is_in(diagram):
            return None
        lit = cls._dark(diagram, subject)
        lit.neurons[depth][subject.neuron] = True
        if subject.source is not None:
            lit.neurons[depth - 1][subject.source] = True
            lit.links[depth][subject.neuron, subject.source] = True
        for later in range(depth + 1, len(layers)):
            units = [unit for path, unit in highlight.units if path in layers[later].paths]
            lit.neurons[later] = np.isin(np.arange(len(lit.neurons[later])), units)
            lit.links[later] = np.outer(lit.neurons[later], lit.neurons[later - 1])
        return lit
