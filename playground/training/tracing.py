"""A forward and a backward pass that keep every node's and wire's tensor, and change no state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import engine
from engine import Tensor
from playground.data.source import INPUT_FIELD
from playground.model.document import NodePath
from playground.model.planning.planned import InputPort, OutputPort, PlannedNode
from playground.model.planning.program import PlannedObjective, weighted_sum
from playground.training.batches import Batch, batch_size
from playground.training.network import NoiseKey, OutputRecorder
from playground.training.runtime import ForwardMode, Runtime


@dataclass(frozen=True)
class TraceGradients:
    """The gradients of a trace. Token ids and frozen parameters have none."""

    outputs: Mapping[OutputPort, Tensor]
    wires: Mapping[InputPort, Tensor]
    parameters: Mapping[str, Tensor]
    """The parameters' gradients, by `ParameterSpec.key`."""

    def at(self, path: NodePath, port: int | None, output: int = 0) -> Tensor | None:
        """The gradient of a node's input port or, without a port, of one of its outputs."""
        return self.outputs.get((path, output)) if port is None else self.wires.get((path, port))


class Trace(OutputRecorder):
    """The recorded forward pass of one batch. The backward pass runs when `gradients` is read.

    It is of one objective's turn or, without one, of the whole network and all its losses.
    """

    def __init__(
        self, runtime: Runtime, batch: Batch, mode: ForwardMode,
        objective: PlannedObjective | None = None, key: NoiseKey | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.wires: dict[InputPort, Tensor] = {}
        """Each wire's own view of its tensor, which keeps the gradients at a fork apart."""
        self.sources: dict[InputPort, Tensor] = {}
        """The tensor that each wire is a view of."""
        self.runtime, self.mode, self.objective, self.key = runtime, mode, objective, key
        self.batch = {name: values.to(runtime.device) for name, values in batch.items()}
        self.graph = objective.graph if objective else runtime.program.network
        self.losses = (objective or runtime.program).losses
        with runtime.inspecting(mode, gradients=True):
            values = runtime.run(self.graph, self.batch, key, self)
            self.loss: Tensor = weighted_sum(self.losses, values)

    def on_inputs(self, planned: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        views = [tensor.view_as(tensor) for tensor in inputs]
        self.wires |= {(planned.path, port): tensor for port, tensor in enumerate(views)}
        self.sources |= {(planned.path, port): tensor for port, tensor in enumerate(inputs)}
        return views

    def on_output(self, planned: PlannedNode, index: int, output: Tensor) -> Tensor:
        # Inputs and frozen layers have gradients too, though training never needs them.
        if output.is_floating_point() and not output.requires_grad:
            output = output.detach().requires_grad_()
        return super().on_output(planned, index, output)

    @property
    def size(self) -> int:
        return batch_size(self.batch)

    @property
    def x(self) -> Tensor:
        return self.batch[INPUT_FIELD]

    @property
    def prediction(self) -> Tensor:
        """The main head's output, as `Runtime.as_prediction` gives it."""
        head = self.runtime.head
        with engine.enable_grad():
            return self.runtime.as_prediction(self.outputs[head.port], head)

    def producer(self, output: Tensor) -> OutputPort | None:
        """Find the node that computed a tensor: for a block, the layer in it. A target has none."""
        return next((port for port, tensor in self.outputs.items() if tensor is output), None)

    def consumers(self, output: Tensor) -> list[InputPort]:
        """Find the ports that a tensor is wired to."""
        return [port for port, tensor in self.sources.items() if tensor is output]

    def inputs(self, planned: PlannedNode) -> list[Tensor]:
        return [self.wires[planned.path, port] for port in range(len(planned.ports))]

    @cached_property
    def gradients(self) -> TraceGradients:
        """The gradients of the loss, without any penalty."""
        return self.gradients_of(self.loss)

    def gradients_of(self, scalar: Tensor) -> TraceGradients:
        runtime, objective = self.runtime, self.objective
        slots = runtime.updaters[objective.index].slots if objective else runtime.trainable
        weights = {spec.key: slot.parameter for spec, slot in slots.items()}
        tables: list[Mapping[Any, Tensor]] = [self.outputs, self.wires, weights]
        tensors = [tensor for table in tables for tensor in table.values() if tensor.requires_grad]
        gradients = engine.autograd.grad(scalar, tensors, retain_graph=True, materialize_grads=True)
        by_tensor = dict(zip(tensors, gradients, strict=True))

        return TraceGradients(
            *({key: by_tensor[x] for key, x in table.items() if x in by_tensor} for table in tables)
        )
