"""A traced pass, read one number at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.explain.derivation import Factor, ReceptiveField
from playground.explain.subjects import ActivationSubject, ParameterSubject
from playground.model.document import NodePath
from playground.model.planning.plan import ParameterSpec, PlannedNode
from playground.probes import tensor_images
from playground.probes.base import SampleChoice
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


@contextmanager
def allow_non_finite() -> Iterator[None]:
    """A run that has blown up is explained with its NaNs and infinities."""
    with np.errstate(all="ignore"), engine.enable_grad():
        yield


class TracedPass:
    def __init__(
        self, trainer: Trainer, trace: Trace, moment: LogPosition, pick: SampleChoice | None
    ) -> None:
        self.trainer, self.trace, self.plan = trainer, trace, trainer.plan
        self.moment, self.pick = moment, pick
        self.training = trace.mode is ForwardMode.TRAIN
        self._arrays: dict[Tensor, NDArray[Any]] = {}

    def array(self, tensor: Tensor) -> NDArray[Any]:
        if tensor not in self._arrays:
            self._arrays[tensor] = to_numpy(tensor).astype(np.float64)
        return self._arrays[tensor]

    def subject(self, path: NodePath, index: Index, **others: Any) -> ActivationSubject:
        return ActivationSubject(path, index, sample=self.pick, position=self.moment, **others)

    def name(self, path: NodePath, index: Index) -> str:
        return self.plan.qualified_name(path) + subscript(index[1:])

    def sample(self, row: int) -> str:
        """What to call a row of the batch, if there is more than one."""
        return f"sample {row}" if len(self.trace.x) > 1 else ""

    # Numbers, with their links.

    def value(self, path: NodePath, index: Index) -> Factor:
        value = self.trace.output(path).detach()[index].item()
        return Factor(self.name(path, index), value, self.subject(path, index))

    def source(self, step: PlannedNode, port: int = 0) -> NodePath:
        return self.trace.producer(self.trace.sources[step.path, port])

    def inputs(self, step: PlannedNode, port: int = 0) -> NDArray[Any]:
        return self.array(self.trace.wires[step.path, port])

    def input(self, step: PlannedNode, index: Index, port: int = 0) -> Factor:
        return self.value(self.source(step, port), index)

    def gradients(self, path: NodePath) -> NDArray[Any]:
        return self.array(self.trace.gradients.outputs[path])

    def gradient(self, path: NodePath, index: Index) -> Factor:
        link = self.subject(path, index, gradient=True)
        return Factor(f"∂L/∂{self.name(path, index)}", self.gradients(path)[index], link)

    def spec(self, step: PlannedNode, member: str) -> ParameterSpec | None:
        return next(
            (x for x in self.plan.parameters if (x.path, x.member) == (step.path, member)), None
        )

    def parameter(self, spec: ParameterSpec) -> Tensor:
        return self.trainer.runtime.slots[spec].parameter

    def weight(self, spec: ParameterSpec, index: Index) -> Factor:
        link = ParameterSubject(Pin(spec.key, index), position=self.moment)
        return Factor(
            spec.name + subscript(index), self.parameter(spec).detach()[index].item(), link
        )

    # A node's Jacobian.

    def row(self, step: PlannedNode, index: Index, port: int = 0) -> NDArray[Any]:
        """How one output moves with each element of an input."""
        output, wire = self.trace.outputs[step.path], self.trace.wires[step.path, port]
        return self._pulled(output[index], wire)

    def column(self, step: PlannedNode, source: Tensor, index: Index) -> NDArray[Any]:
        """How each output moves with one element of an input or a parameter.

        The backward pass is linear in the gradient that it is given, so its own gradient is this.
        """
        output = self.trace.outputs[step.path]
        seed = engine.zeros_like(output).requires_grad_()
        (back,) = engine.autograd.grad(
            output, source, seed, create_graph=True, materialize_grads=True
        )
        return self._pulled(back[index], seed)

    def _pulled(self, scalar: Tensor, source: Tensor) -> NDArray[Any]:
        if not (scalar.requires_grad and source.requires_grad):
            return np.zeros(source.shape)
        (found,) = engine.autograd.grad(scalar, source, retain_graph=True, materialize_grads=True)
        return to_numpy(found).astype(np.float64)

    def field(
        self, step: PlannedNode, row: int, lit: NDArray[Any], strongest: int
    ) -> ReceptiveField | None:
        """Of an image, the channel that holds the `strongest` of the flat positions."""
        source = self.source(step)
        values, name = self.trace.outputs[source].detach()[row], self.plan.qualified_name(source)
        if values.ndim == 3:
            channel, size = unravel(strongest, tuple(values.shape))[0], values[0].numel()
            picture, own = (
                tensor_images.matrix_image(values[channel]),
                lit[lit // size == channel] % size,
            )
            return ReceptiveField(
                f"{name}, channel {channel}", picture, own, self.subject(source, (row, channel))
            )
        whole = self.subject(source, (row,))
        return (
            ReceptiveField(name, tensor_images.full_image(values), lit, whole)
            if values.ndim == 2
            else None
        )
