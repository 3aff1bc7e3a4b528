"""A forward and a backward pass that keep every node's and wire's tensor, and change no state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import engine
from engine import Tensor
from playground.model.document import NodePath
from playground.model.planning.plan import PlannedNode
from playground.training.network import OutputRecorder
from playground.training.runtime import ForwardMode, Runtime

InputPort = tuple[NodePath, int]
"""A wire, identified by the node that it leads to and the number of that node's port."""


@dataclass(frozen=True)
class TraceGradients:
    """The gradients of a trace. Token ids and frozen parameters have none."""

    outputs: Mapping[NodePath, Tensor]
    wires: Mapping[InputPort, Tensor]
    parameters: Mapping[str, Tensor]
    """The parameters' gradients, by `ParameterSpec.key`."""

    def at(self, path: NodePath, port: int | None) -> Tensor | None:
        """The gradient of a node's input port or, without a port, of its output."""
        return self.outputs.get(path) if port is None else self.wires.get((path, port))


class Trace(OutputRecorder):
    """The recorded forward pass of one batch. The backward pass runs when `gradients` is read."""

    def __init__(self, runtime: Runtime, x: Tensor, y: Tensor, mode: ForwardMode) -> None:
        super().__init__()
        self.wires: dict[InputPort, Tensor] = {}
        """Each wire's own copy of its tensor, which keeps the gradients at a fork apart."""
        self.sources: dict[InputPort, Tensor] = {}
        """The tensor that each wire is a copy of."""
        self.runtime, self.mode, self.x = runtime, mode, x.to(runtime.device)
        self.target = runtime.target(self.x, y.to(runtime.device))
        with runtime.inspecting(mode, gradients=True) as net:
            (self.result,) = self.on_inputs(runtime.program.loss, [net(self.x, self)])
            self.loss = runtime.loss(self.result, self.target)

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
        tables: list[Mapping[Any, Tensor]] = [self.outputs, self.wires, weights]
        tensors = [tensor for table in tables for tensor in table.values() if tensor.requires_grad]
        gradients = engine.autograd.grad(scalar, tensors, retain_graph=True, materialize_grads=True)
        by_tensor = dict(zip(tensors, gradients, strict=True))

        return TraceGradients(
            *({key: by_tensor[x] for key, x in table.items() if x in by_tensor} for table in tables)
        )
