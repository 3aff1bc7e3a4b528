"""A forward and a backward pass that keep what every node and wire carried, and leave no trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import engine
from engine import Tensor
from playground.model.document import NodePath
from playground.model.planning.plan import PlannedNode
from playground.training.network import OutputRecorder
from playground.training.runtime import ForwardMode, Runtime

Key = TypeVar("Key")
InputPort = tuple[NodePath, int]
"""A wire, by the node that it leads to and the number of the port."""


class WireRecorder(OutputRecorder):
    """Gives each wire a copy of its own, so that the gradients at a fork can be told apart."""

    def __init__(self) -> None:
        super().__init__()
        self.wires: dict[InputPort, Tensor] = {}
        self.sources: dict[InputPort, Tensor] = {}
        """What each wire is a copy of."""

    def on_inputs(self, step: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        copies = [each.clone() for each in inputs]
        self.wires |= {(step.path, port): each for port, each in enumerate(copies)}
        self.sources |= {(step.path, port): each for port, each in enumerate(inputs)}
        return copies

    def on_output(self, step: PlannedNode, output: Tensor) -> Tensor:
        # Inputs and frozen layers have gradients too, though training never needs them.
        if output.is_floating_point() and not output.requires_grad:
            output = output.detach().requires_grad_()
        return super().on_output(step, output)


@dataclass(frozen=True)
class TraceGradients:
    """Token ids have none, and nor have frozen parameters."""

    outputs: Mapping[NodePath, Tensor]
    wires: Mapping[InputPort, Tensor]
    parameters: Mapping[str, Tensor]
    """By `ParameterSpec.key`."""


class Trace:
    """The backward pass is run only if `gradients` are asked for."""

    def __init__(self, ready: Runtime, x: Tensor, y: Tensor, mode: ForwardMode) -> None:
        self.runtime, self.mode = ready, mode
        self.x, tracer = x.to(ready.device), WireRecorder()
        self.target = ready.target(self.x, y.to(ready.device))
        with ready.inspecting(mode, gradients=True) as net:
            (self.result,) = tracer.on_inputs(ready.program.loss, [net(self.x, tracer)])
            self.loss = ready.loss(self.result, self.target)
        self.outputs, self.wires, self.sources = tracer.outputs, tracer.wires, tracer.sources

    def output(self, path: NodePath) -> Tensor:
        """The loss's too."""
        return self.loss if path == self.runtime.program.loss.path else self.outputs[path]

    def producer(self, output: Tensor) -> NodePath:
        """The node that computed it. A block only hands on what its last layer has."""
        return next(path for path, each in self.outputs.items() if each is output)

    def consumers(self, output: Tensor) -> list[InputPort]:
        return [inlet for inlet, each in self.sources.items() if each is output]

    def inputs(self, step: PlannedNode) -> list[Tensor]:
        return [self.wires[step.path, port] for port in range(len(step.sources))]

    @cached_property
    def gradients(self) -> TraceGradients:
        """Those of the loss, without any penalty."""
        return self.gradients_of(self.loss)

    def gradients_of(self, scalar: Tensor) -> TraceGradients:
        weights = {spec.key: slot.parameter for spec, slot in self.runtime.trainable.items()}
        tables = self.outputs, self.wires, weights
        wanted = [each for table in tables for each in table.values() if each.requires_grad]
        found = engine.autograd.grad(scalar, wanted, retain_graph=True, materialize_grads=True)
        by_tensor = dict(zip(wanted, found, strict=True))

        def matching(table: Mapping[Key, Tensor]) -> dict[Key, Tensor]:
            return {key: by_tensor[each] for key, each in table.items() if each.requires_grad}

        return TraceGradients(matching(self.outputs), matching(self.wires), matching(weights))
