"""Which weight multiplies which input, for each output of a Linear layer or a convolution.

Everything here is about one sample. Results are flat indices, and −1 stands for none.
"""

from math import prod
from typing import Any

import numpy as np

import engine
from engine import Tensor
from playground.explain.traced_pass import Index
from playground.layers import ConvolutionLayer, Embedding, Linear
from playground.model.planning.planned import PlannedNode
from playground.training.network import build_layer


class LinearConnections:
    """The connections of a Linear layer, which follow from its sizes."""

    def __init__(self, node: PlannedNode) -> None:
        self._inputs = np.arange(prod(node.inputs[0].shape)).reshape(node.inputs[0].shape)
        self._shape, self._width = node.output.shape, node.inputs[0].features

    def of_output(self, output: Index) -> tuple[np.ndarray, np.ndarray]:
        """The weights that make one output, and the input that each of them multiplies."""
        return output[-1] * self._width + np.arange(self._width), self._inputs[output[:-1]]

    def of_weight(self, weight: Index) -> np.ndarray:
        """For each output, the input that this weight multiplies."""
        inputs = np.full(self._shape, -1)
        inputs[..., weight[0]] = self._inputs[..., weight[1]]
        return inputs

    def of_input(self, input: Index) -> np.ndarray:
        """For each output, the weight that multiplies this input."""
        weights = np.full(self._shape, -1)
        weights[input[:-1]] = np.arange(self._shape[-1]) * self._width + input[-1]
        return weights


class ConvConnections:
    """The connections of a convolution, with the same methods as `LinearConnections`.

    It runs the layer itself on numbered inputs or weights, so every setting is accounted for.
    """

    def __init__(self, node: PlannedNode) -> None:
        self._layer, self._ctx = node.layer, build_layer(node, seed=0)
        module = self._ctx.module.double().requires_grad_(True)
        module.bias, self._weight = None, module.weight
        self._input_shape = node.inputs[0].shape

    def _run(self, x: Tensor, weight: Tensor) -> Any:
        self._weight.data = weight
        return self._layer.forward(self._ctx, x[None])[0]

    def of_output(self, output: Index) -> tuple[np.ndarray, np.ndarray]:
        y = self._run(_numbered(self._input_shape), self._weight.data)
        inputs = _to_indices(engine.autograd.grad(y[output], self._weight)[0]).ravel()
        return np.flatnonzero(inputs >= 0), inputs[inputs >= 0]

    def of_weight(self, weight: Index) -> np.ndarray:
        only_weight = _one_hot(weight, self._weight.shape)
        return _to_indices(self._run(_numbered(self._input_shape), only_weight))

    def of_input(self, input: Index) -> np.ndarray:
        """Where padding repeats an input, several weights may multiply it. That counts as none."""
        x, shape = _one_hot(input, self._input_shape), self._weight.shape
        counts = _to_indices(self._run(x, engine.ones_like(self._weight.data))) + 1
        return np.where(counts == 1, _to_indices(self._run(x, _numbered(shape))), -1)


def has_connections(node: PlannedNode) -> bool:
    """Whether each of a node's outputs is a sum of weights times inputs."""
    layer = node.layer
    is_decoder = isinstance(layer, Embedding) and layer.is_decoding(node.inputs[0])
    return is_decoder or isinstance(layer, Linear | ConvolutionLayer)


def connections_of(node: PlannedNode) -> LinearConnections | ConvConnections | None:
    if isinstance(node.layer, ConvolutionLayer):
        return ConvConnections(node)
    return LinearConnections(node) if has_connections(node) else None


def _numbered(shape: Index) -> Tensor:
    """A tensor in which each element is its flat index plus 1, so that 0 can stand for none."""
    return engine.arange(1, prod(shape) + 1, dtype=engine.float64).reshape(shape)


def _to_indices(numbers: Tensor) -> np.ndarray:
    return np.asarray(np.rint(numbers.detach().numpy()) - 1, np.intp)


def _one_hot(index: Index, shape: Index) -> Tensor:
    values = engine.zeros(shape, dtype=engine.float64)
    values[index] = 1
    return values
