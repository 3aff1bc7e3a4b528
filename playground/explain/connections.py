"""Which weight meets which input, for each output of a Linear or a convolution.

Everything here is about one sample. Positions are flat, and −1 stands for none.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.explain.traced_pass import Index
from playground.layers import Linear
from playground.layers.convolution import Convolution
from playground.model.planning.plan import PlannedNode
from playground.training.network import build_layer


class DenseTaps:
    def __init__(self, step: PlannedNode) -> None:
        self._inputs = np.arange(prod(step.inputs[0].shape)).reshape(step.inputs[0].shape)
        self._shape, self._width = step.output.shape, step.inputs[0].features

    def into(self, output: Index) -> tuple[NDArray[Any], NDArray[Any]]:
        """The weights that make one output, and the input that each meets."""
        return output[-1] * self._width + np.arange(self._width), self._inputs[output[:-1]]

    def of_weight(self, weight: Index) -> NDArray[Any]:
        """For each output, the input that this weight meets."""
        found = np.full(self._shape, -1)
        found[..., weight[0]] = self._inputs[..., weight[1]]
        return found

    def of_input(self, input: Index) -> NDArray[Any]:
        """For each output, the weight that this input meets."""
        found = np.full(self._shape, -1)
        found[input[:-1]] = np.arange(self._shape[-1]) * self._width + input[-1]
        return found


class FilterTaps:
    """Runs the layer itself on numbered inputs or weights, so every setting is accounted for."""

    def __init__(self, step: PlannedNode) -> None:
        self._step, self._use = step, build_layer(step, seed=0)
        module = self._use.module.double().requires_grad_(True)
        module.bias, self._weight = None, module.weight
        self._input_shape = step.inputs[0].shape

    def _run(self, x: Tensor, weight: Tensor) -> Tensor:
        self._weight.data = weight
        return self._step.layer.forward(self._use, x[None])[0]  # type: ignore[no-any-return]

    def into(self, output: Index) -> tuple[NDArray[Any], NDArray[Any]]:
        y = self._run(_numbered(self._input_shape), self._weight.data)
        met = _positions(engine.autograd.grad(y[output], self._weight)[0]).ravel()
        return np.flatnonzero(met >= 0), met[met >= 0]

    def of_weight(self, weight: Index) -> NDArray[Any]:
        return _positions(
            self._run(_numbered(self._input_shape), _only(weight, self._weight.shape))
        )

    def of_input(self, input: Index) -> NDArray[Any]:
        """Where padding repeats an input, several weights may meet it. That counts as none."""
        x, shape = _only(input, self._input_shape), self._weight.shape
        counts = _positions(self._run(x, engine.ones_like(self._weight.data))) + 1
        return np.where(counts == 1, _positions(self._run(x, _numbered(shape))), -1)


def taps_of(step: PlannedNode) -> DenseTaps | FilterTaps | None:
    if isinstance(step.layer, Linear):
        return DenseTaps(step)
    return FilterTaps(step) if isinstance(step.layer, Convolution) else None


def _numbered(shape: Index) -> Tensor:
    return engine.arange(1, prod(shape) + 1, dtype=engine.float64).reshape(shape)


def _only(index: Index, shape: Index) -> Tensor:
    values = engine.zeros(shape, dtype=engine.float64)
    values[index] = 1
    return values


def _positions(numbers: Tensor) -> NDArray[Any]:
    return np.asarray(np.rint(numbers.detach().numpy()) - 1, np.intp)
