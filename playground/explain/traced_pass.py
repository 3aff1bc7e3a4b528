"""Reads single numbers, and rows and columns of a node's Jacobian, from a traced pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import engine
from engine import Tensor
from playground.explain.derivation import Factor, ReceptiveField
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.layers import ForwardContext
from playground.model.document import NodePath
from playground.model.planning.plan import ParameterSpec, PlannedNode
from playground.probes.base import SampleChoice
from playground.probes.tensor_images import full_image, matrix_image
from playground.training.metrics.history import Pin
from playground.training.replay.log import LogPosition
from playground.training.runtime import ForwardMode
from playground.training.tracing import Trace
from playground.training.trainer import Trainer
from playground.training.weights import to_numpy

Index = tuple[int, ...]


def unravel(flat: int, shape: Index) -> Index:
    return tuple(map(int, np.unravel_index(flat, shape)))


def subscript(index: Index) -> str:
    return str(list(index)) if index else ""


def to_float64(values: Tensor) -> Tensor:
    """A detached tensor in float64. Ids and labels stay integers."""
    return values.detach().double() if values.is_floating_point() else values


@contextmanager
def allow_non_finite() -> Iterator[None]:
    """Enable autograd and mute NumPy's warnings, so that a diverged run can be explained too."""
    with np.errstate(all="ignore"), engine.enable_grad():
        yield


class TracedPass:
    """One forward and backward pass, whose numbers it gives as factors with links."""

    def __init__(
        self, trainer: Trainer, trace: Trace, position: LogPosition, sample: SampleChoice | None
    ) -> None:
        self.trainer, self.trace, self.plan = trainer, trace, trainer.plan
        self.position, self.sample = position, sample
        self.is_training = trace.mode is ForwardMode.TRAIN
        self._arrays: dict[Tensor, np.ndarray] = {}

    def array(self, tensor: Tensor) -> np.ndarray:
        """A tensor's values in float64, copied from its device only once."""
        if tensor not in self._arrays:
            self._arrays[tensor] = to_numpy(tensor).astype(np.float64)
        return self._arrays[tensor]

    def context(self, node: PlannedNode) -> ForwardContext:
        return self.trainer.runtime.net.forward_contexts()[node.path]

    def subject(self, path: NodePath, index: Index, **others: Any) -> ActivationSubject:
        return ActivationSubject(path, index, sample=self.sample, position=self.position, **others)

    def _label(self, path: NodePath, index: Index) -> str:
        return self.plan.qualified_name(path) + subscript(index[1:])

    def sample_label(self, row: int) -> str:
        """The name of a row of the batch. It is empty if there is only one."""
        return f"sample {row}" if len(self.trace.x) > 1 else ""

    # A plural method gives a whole array, and a singular one an element with its link.

    def value(self, path: NodePath, index: Index) -> Factor:
        value = self.trace.output(path).detach()[index].item()
        return Factor(self._label(path, index), value, self.subject(path, index))

    def source(self, node: PlannedNode, port: int = 0) -> NodePath:
        """The node that computed one of this node's inputs."""
        return self.trace.producer(self.trace.sources[node.path, port])

    def inputs(self, node: PlannedNode, port: int = 0) -> np.ndarray:
        return self.array(self.trace.wires[node.path, port])

    def input(self, node: PlannedNode, index: Index, port: int = 0) -> Factor:
        return self.value(self.source(node, port), index)

    def gradients(self, path: NodePath) -> np.ndarray:
        return self.array(self.trace.gradients.outputs[path])

    def gradient(self, path: NodePath, index: Index) -> Factor:
        link = self.subject(path, index, gradient=True)
        return Factor(f"∂L/∂{self._label(path, index)}", self.gradients(path)[index], link)

    def spec(self, node: PlannedNode, name: str) -> ParameterSpec | None:
        """The node's parameter of this name, if it has one."""
        specs = (spec for spec in self.plan.parameters if spec.path == node.path)
        return next((spec for spec in specs if spec.member == name), None)

    def parameter(self, spec: ParameterSpec) -> Tensor:
        return self.trainer.runtime.slots[spec].parameter

    def weight(self, spec: ParameterSpec, index: Index) -> Factor:
        value = self.parameter(spec).detach()[index].item()
        link = ParameterSubject(Pin(spec.key, index), position=self.position)
        return Factor(spec.name + subscript(index), value, link)

    def jacobian_row(self, node: PlannedNode, index: Index, port: int = 0) -> np.ndarray:
        """The derivatives of one output with respect to each element of an input."""
        return _grad(self.trace.output(node.path)[index], self.trace.wires[node.path, port])

    def jacobian_column(self, node: PlannedNode, source: Tensor, index: Index) -> np.ndarray:
        """The derivatives of each output with respect to one element of an input or a parameter.

        The backward pass is linear in the upstream gradient, so differentiating it gives a column.
        """
        output = self.trace.outputs[node.path]
        upstream = engine.zeros_like(output).requires_grad_()
        (gradient,) = engine.autograd.grad(
            output, source, upstream, create_graph=True, materialize_grads=True
        )
        return _grad(gradient[index], upstream)

    def receptive_field(
        self, node: PlannedNode, row: int, indices: np.ndarray, strongest: int
    ) -> ReceptiveField | None:
        """Highlight flat indices in one sample's input. For an image, in `strongest`'s channel."""
        source = self.source(node)
        values, name = self.trace.outputs[source].detach()[row], self.plan.qualified_name(source)
        if values.ndim == 2:
            return ReceptiveField(name, full_image(values), indices, self.subject(source, (row,)))
        if values.ndim != 3:
            return None
        size = values[0].numel()
        channel = int(strongest) // size
        return ReceptiveField(
            f"{name}, channel {channel}",
            matrix_image(values[channel]),
            indices[indices // size == channel] % size,
            self.subject(source, (row, channel)),
        )


def _grad(scalar: Tensor, source: Tensor) -> np.ndarray:
    if not (scalar.requires_grad and source.requires_grad):
        return np.zeros(source.shape)
    (gradient,) = engine.autograd.grad(scalar, source, retain_graph=True, materialize_grads=True)
    return to_numpy(gradient).astype(np.float64)
