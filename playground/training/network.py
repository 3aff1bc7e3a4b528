"""Building the `nn.Module` that runs a plan, and seeding its random numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

import engine
from engine import Tensor, nn
from playground.layers import ForwardContext, TrainableLayer, helpers
from playground.model.document import NodePath
from playground.model.planning.plan import PlannedGraph, PlannedNode

_WEIGHTS, _BATCHES, _DROPOUT = range(3)
"""The independent streams of random numbers that one seed gives."""


def batch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    """Return the order of samples in an epoch. It does not depend on earlier epochs."""
    return np.random.default_rng([_BATCHES, seed, epoch]).permutation(count)


def seed_dropout(seed: int, step: int) -> None:
    _seed_engine(_DROPOUT, seed, step)


def _seed_engine(*numbers: int) -> None:
    sequence = np.random.SeedSequence([number % 2**64 for number in numbers])
    engine.manual_seed(int(sequence.generate_state(1)[0]))


def build_layer(planned: PlannedNode, seed: int) -> ForwardContext:
    """Build a node's module. Its initial weights depend only on the seed and the node's id."""
    module: nn.Module | None = None
    if planned.bodies:
        copies = [PlannedNetwork(body, seed) for body in planned.bodies]
        module = copies[0] if len(copies) == 1 else _RepeatedBlock(copies)
    elif planned.call is not None:
        _seed_engine(_WEIGHTS, seed, *planned.path)
        module = planned.call.build()
        if isinstance(planned.layer, TrainableLayer):
            planned.layer.set_up(helpers, module)
    return ForwardContext(module, helpers, planned.inputs)


def named_layers(graph: PlannedGraph, prefix: str = "") -> Iterator[tuple[NodePath, str]]:
    """Yield each layer's path and its name in `named_modules()`, with blocks unrolled."""
    for node in graph.nodes:
        name = prefix + node.attribute
        if not node.bodies:
            yield node.path, name
        for copy, body in enumerate(node.bodies):
            yield from named_layers(body, f"{name}.{copy}." if len(node.bodies) > 1 else f"{name}.")


class OutputRecorder:
    """Keeps the output of every node, in running order. A subclass may replace the tensors."""

    def __init__(self) -> None:
        self.outputs: dict[NodePath, Tensor] = {}

    def on_inputs(self, planned: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs

    def on_output(self, planned: PlannedNode, output: Tensor) -> Tensor:
        self.outputs[planned.path] = output
        return output


class PlannedNetwork(nn.Module):
    """A planned graph as a module, with the same layer names as the exported script's class."""

    def __init__(self, graph: PlannedGraph, seed: int) -> None:
        super().__init__()
        self._graph = graph
        self._contexts = [build_layer(planned, seed) for planned in graph.nodes]
        for planned, ctx in zip(graph.nodes, self._contexts, strict=True):
            if ctx.module is not None:
                self.add_module(planned.attribute, ctx.module)

    def forward_contexts(self) -> dict[NodePath, ForwardContext]:
        """Return the `ForwardContext` of every node, including those inside blocks."""
        return {
            planned.path: ctx
            for net in self.modules()
            if isinstance(net, PlannedNetwork)
            for planned, ctx in zip(net._graph.nodes, net._contexts, strict=True)
        }

    def forward(self, x: Tensor, recorder: OutputRecorder | None = None) -> Tensor:
        graph = self._graph
        outputs = {graph.input.node.id: recorder.on_output(graph.input, x) if recorder else x}
        for planned, ctx in zip(graph.nodes, self._contexts, strict=True):
            inputs: Sequence[Tensor] = [outputs[id] for id in planned.sources]
            if recorder:
                inputs = recorder.on_inputs(planned, inputs)
            if planned.bodies:
                result = ctx.module(*inputs, recorder)
            else:
                result = planned.layer.forward(ctx, *inputs)
            outputs[planned.node.id] = recorder.on_output(planned, result) if recorder else result
        return outputs[graph.output]


class _RepeatedBlock(nn.ModuleList):
    """The copies of a block, each of which feeds the next."""

    def forward(self, x: Tensor, recorder: OutputRecorder | None = None) -> Tensor:
        for copy in self:
            x = copy(x, recorder)
        return x
