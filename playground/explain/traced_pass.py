"""Reads single numbers, and rows and columns of a node's Jacobian, from a traced pass."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

import engine
from engine import Tensor
from engine.kernels import sets
from playground.explain.derivation import Factor, ReceptiveField
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.layers import ForwardContext
from playground.model.planning.planned import OutputPort, ParameterSpec, PlannedNode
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
        self._turn = trace.objective.index if trace.objective else 0
        self._arrays: dict[Tensor, np.ndarray] = {}

    def array(self, tensor: Tensor) -> np.ndarray:
        """A tensor's values in float64, copied from its device only once."""
        if tensor not in self._arrays:
            self._arrays[tensor] = to_numpy(tensor).astype(np.float64)
        return self._arrays[tensor]

    def context(self, node: PlannedNode) -> ForwardContext:
        return self.trainer.runtime.net.forward_context(node.path)

    def subject(self, output: OutputPort, index: Index, **others: Any) -> ActivationSubject:
        return ActivationSubject(
            output[0], index, sample=self.sample, position=self.position, output=output[1],
            objective=self._turn, **others,
        )  # fmt: skip

    def _label(self, port: OutputPort, index: Index) -> str:
        return self.plan.output_name(port) + subscript(index[1:])

    def sample_label(self, index: Index) -> str:
        """The name of an element's row of the batch. It is empty if there is only one."""
        return f"sample {index[0]}" if index and self.trace.size > 1 else ""

    # A plural method gives a whole array, and a singular one an element with its link.

    def value(self, port: OutputPort, index: Index) -> Factor:
        value = self.trace.outputs[port].detach()[index].item()
        return Factor(self._label(port, index), value, self.subject(port, index))

    def source(self, node: PlannedNode, port: int = 0) -> OutputPort | None:
        """The output that is one of this node's inputs. A loss's implicit target has none."""
        if isinstance(node.sources[port], str):
            return None
        return self.trace.producer(self.trace.sources[node.path, port])

    def inputs(self, node: PlannedNode, port: int = 0) -> np.ndarray:
        return self.array(self.trace.wires[node.path, port])

    def input(self, node: PlannedNode, index: Index, port: int = 0) -> Factor:
        if source := self.source(node, port):
            return self.value(source, index)
        return Factor(node.ports[port] + subscript(index[1:]), self.inputs(node, port)[index])

    def broadcast_input(self, node: PlannedNode, index: Index, port: int) -> Factor:
        """The element of an input that is broadcast to an index of the output."""
        sizes = zip(index, self.inputs(node, port).shape, strict=False)
        return self.input(node, tuple(min(i, size - 1) for i, size in sizes), port)

    def gradients(self, port: OutputPort) -> np.ndarray:
        return self.array(self.trace.gradients.outputs[port])

    def gradient(self, port: OutputPort, index: Index) -> Factor:
        link = self.subject(port, index, gradient=True)
        return Factor(f"∂L/∂{self._label(port, index)}", self.gradients(port)[index], link)

    def spec(self, node: PlannedNode, name: str) -> ParameterSpec | None:
        """The parameter of this name that a node uses, if there is one."""
        return next((spec for spec in self.plan.parameters_of(node) if spec.member == name), None)

    def parameter(self, spec: ParameterSpec) -> Tensor:
        return self.trainer.runtime.slots[spec].parameter

    def weight(self, spec: ParameterSpec, index: Index) -> Factor:
        value = self.parameter(spec).detach()[index].item()
        link = ParameterSubject(Pin(spec.key, index), position=self.position, objective=self._turn)
        return Factor(spec.name + subscript(index), value, link)

    def jacobian_row(self, output: OutputPort, index: Index, port: int = 0) -> np.ndarray:
        """The derivatives of one output with respect to each element of an input."""
        return _grad(self.trace.outputs[output][index], self.trace.wires[output[0], port])

    def jacobian_columns(
        self, node: PlannedNode, source: Tensor, index: Index
    ) -> dict[OutputPort, np.ndarray]:
        """The derivatives of each output with respect to one element of an input or a parameter.

        The backward pass is linear in the upstream gradient, so differentiating it gives a column.
        """
        ports = ((node.path, output) for output in range(node.output_count))
        outputs = {x: self.trace.outputs[x] for x in ports if x in self.trace.gradients.outputs}
        upstream = [engine.zeros_like(output).requires_grad_() for output in outputs.values()]
        with ExitStack() as hooks:
            # A tied parameter may also act through the node's inputs. That is another use's part.
            for wire in self.trace.inputs(node):
                if wire.requires_grad and wire is not source:
                    hooks.enter_context(wire.register_hook(engine.zeros_like))
            (gradient,) = engine.autograd.grad(
                list(outputs.values()), source, upstream, create_graph=True, materialize_grads=True
            )
        return {port: _grad(gradient[index], x) for port, x in zip(outputs, upstream, strict=True)}

    def receptive_field(
        self, node: PlannedNode, row: int, indices: np.ndarray, strongest: int
    ) -> ReceptiveField | None:
        """Highlight flat indices in one sample's input. For an image, in `strongest`'s channel."""
        source = self.source(node)
        assert source is not None
        values, name = self.trace.outputs[source].detach()[row], self.plan.output_name(source)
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
    # A zero means "no connection" here, and Winograd's method would leave rounding in its place.
    with sets.using(sets.NUMPY):
        (gradient,) = engine.autograd.grad(
            scalar, source, retain_graph=True, materialize_grads=True
        )
    return to_numpy(gradient).astype(np.float64)
