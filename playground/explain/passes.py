"""A traced pass, read one number at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.explain.subjects import Activation, Weight
from playground.explain.workings import Factor, Field
from playground.model.document import Path
from playground.model.plan import ParameterSpec, Step
from playground.probes import pictures
from playground.probes.base import Pick
from playground.training.history import Pin
from playground.training.log import Moment
from playground.training.machinery import Mode
from playground.training.tracing import Trace
from playground.training.trainer import Trainer
from playground.training.weights import host

Index = tuple[int, ...]


def unravel(flat: int, shape: Index) -> Index:
    return tuple(map(int, np.unravel_index(flat, shape)))


def subscript(index: Index) -> str:
    return str(list(index)) if index else ""


@contextmanager
def carelessly() -> Iterator[None]:
    """A run that has blown up is explained with its NaNs and infinities."""
    with np.errstate(all="ignore"), engine.enable_grad():
        yield


class Pass:
    def __init__(self, trainer: Trainer, trace: Trace, moment: Moment, pick: Pick | None) -> None:
        self.trainer, self.trace, self.plan = trainer, trace, trainer.plan
        self.moment, self.pick = moment, pick
        self.training = trace.mode is Mode.TRAINING
        self._arrays: dict[Tensor, NDArray[Any]] = {}

    def array(self, tensor: Tensor) -> NDArray[Any]:
        if tensor not in self._arrays:
            self._arrays[tensor] = host(tensor).astype(np.float64)
        return self._arrays[tensor]

    def subject(self, path: Path, index: Index, **others: Any) -> Activation:
        return Activation(path, index, pick=self.pick, moment=self.moment, **others)

    def name(self, path: Path, index: Index) -> str:
        return self.plan.name(path) + subscript(index[1:])

    def sample(self, row: int) -> str:
        """What to call a row of the batch, if there is more than one."""
        return f"sample {row}" if len(self.trace.x) > 1 else ""

    # Numbers, with their links.

    def value(self, path: Path, index: Index) -> Factor:
        value = self.trace.output(path).detach()[index].item()
        return Factor(self.name(path, index), value, self.subject(path, index))

    def source(self, step: Step, port: int = 0) -> Path:
        return self.trace.maker(self.trace.feeds[step.path, port])

    def inputs(self, step: Step, port: int = 0) -> NDArray[Any]:
        return self.array(self.trace.wires[step.path, port])

    def input(self, step: Step, index: Index, port: int = 0) -> Factor:
        return self.value(self.source(step, port), index)

    def gradients(self, path: Path) -> NDArray[Any]:
        return self.array(self.trace.gradients.outputs[path])

    def gradient(self, path: Path, index: Index) -> Factor:
        link = self.subject(path, index, gradient=True)
        return Factor(f"∂L/∂{self.name(path, index)}", self.gradients(path)[index], link)

    def spec(self, step: Step, member: str) -> ParameterSpec | None:
        return next(
            (x for x in self.plan.parameters if (x.path, x.member) == (step.path, member)), None
        )

    def parameter(self, spec: ParameterSpec) -> Tensor:
        return self.trainer.ready.slots[spec].parameter

    def weight(self, spec: ParameterSpec, index: Index) -> Factor:
        link = Weight(Pin(spec.key, index), moment=self.moment)
        return Factor(
            spec.name + subscript(index), self.parameter(spec).detach()[index].item(), link
        )

    # A node's Jacobian.

    def row(self, step: Step, index: Index, port: int = 0) -> NDArray[Any]:
        """How one output moves with each element of an input."""
        output, wire = self.trace.outputs[step.path], self.trace.wires[step.path, port]
        return self._pulled(output[index], wire)

    def column(self, step: Step, source: Tensor, index: Index) -> NDArray[Any]:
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
        return host(found).astype(np.float64)

    def field(self, step: Step, row: int, lit: NDArray[Any], strongest: int) -> Field | None:
        """Of an image, the channel that holds the `strongest` of the flat positions."""
        source = self.source(step)
        values, name = self.trace.outputs[source].detach()[row], self.plan.name(source)
        if values.ndim == 3:
            channel, size = unravel(strongest, tuple(values.shape))[0], values[0].numel()
            picture, own = pictures.matrix(values[channel]), lit[lit // size == channel] % size
            return Field(
                f"{name}, channel {channel}", picture, own, self.subject(source, (row, channel))
            )
        whole = self.subject(source, (row,))
        return Field(name, pictures.whole(values), lit, whole) if values.ndim == 2 else None
