"""A forward and a backward pass that keep every node's and wire's tensor, and change no state."""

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
"""A wire, identified by the node that it leads to and the number of that node's port."""


class WireRecorder(OutputRecorder):
    """Gives each wire a copy of its own, so that the gradients at a fork can be told apart."""

    def __init__(self) -> None:
        super().__init__()
        self.wires: dict[InputPort, Tensor] = {}
        self.sources: dict[InputPort, Tensor] = {}
        """The tensor that each wire is a copy of."""

    def on_inputs(self, planned: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        copies = [tensor.clone() for tensor in inputs]
        self.wires |= {(planned.path, port): tensor for port, tensor in enumerate(copies)}
        self.sources |= {(planned.path, port): tensor for port, tensor in enumerate(inputs)}
        return copies

    def on_output(self, planned: PlannedNode, output: Tensor) -> Tensor:
        # Inputs and frozen layers have gradients too, though training never needs them.
        if output.is_floating_point() and not output.requires_grad:
            output = output.detach().requires_grad_()
        return super().on_output(planned, output)


@dataclass(frozen=True)
class TraceGradients:
    """The gradients of a trace. Token ids and frozen parameters have none."""

    outputs: Mapping[NodePath, Tensor]
    wires: Mapping[InputPort, Tensor]
    parameters: Mapping[str, Tensor]
    """The parameters' gradients, by `ParameterSpec.key`."""


class Trace:
    """The recorded forward pass of one batch. The backward pass runs when `gradients` is read."""

    def __init__(self, runtime: Runtime, x: Tensor, y: Tensor, mode: ForwardMode) -> None:
        self.runtime, self.mode = runtime, mode
        self.x, recorder = x.to(runtime.device), WireRecorder()
        self.target = runtime.target(self.x, y.to(runtime.device))
        with runtime.inspecting(mode, gradients=True) as net:
            (self.result,) = recorder.on_inputs(runtime.program.loss, [net(self.x, recorder)])
            self.loss = runtime.loss(self.result, self.target)
        self.outputs, self.wires, self.sources = recorder.outputs, recorder.wires, recorder.sources

    def output(self, path: NodePath) -> Tensor:
        """Return the output of any node, including the loss."""
        return self.loss if path == self.runtime.program.loss.path else self.outputs[path]

    def producer(self, output: Tensor) -> NodePath:
        """Find the node that computed a tensor. For a block's output, that is its last layer."""
        return next(path for path, tensor in self.outputs.items() if tensor is output)

    def consumers(self, output: Tensor) -> list[InputPort]:
        """Find the ports that a tensor is wired to."""
        return [port for port, tensor in self.sources.items() if tensor is output]

    def inputs(self, planned: PlannedNode) -> list[Tensor]:
        return [self.wires[planned.path, port] for port in range(len(planned.sources))]

    @cached_property
    def gradients(self) -> TraceGradients:
        """The gradients of the loss, without any penalty."""
        return self.gradients_of(self.loss)

    def gradients_of(self, scalar: Tensor) -> TraceGradients:
        weights = {spec.key: slot.parameter for spec, slot in self.runtime.trainable.items()}
        tables = self.outputs, self.wires, weights
        tensors = [tensor for table in tables for tensor in table.values() if tensor.requires_grad]
        gradients = engine.autograd.grad(scalar, tensors, retain_graph=True, materialize_grads=True)
        by_tensor = dict(zip(tensors, gradients, strict=True))

        def matching(table: Mapping[Key, Tensor]) -> dict[Key, Tensor]:
            return {key: by_tensor[tensor] for key, tensor in table.items() if tensor.requires_grad}

        return TraceGradients(matching(self.outputs), matching(self.wires), matching(weights))
