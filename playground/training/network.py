"""From a plan to an `nn.Module` that runs it."""

from collections.abc import Sequence

import numpy as np

import engine
from engine import Tensor, nn
from playground.layers import ForwardContext, TrainableLayer, helpers
from playground.model.document import NodePath
from playground.model.planning.plan import PlannedGraph, PlannedNode

_WEIGHTS, _BATCHES, _DROPOUT = range(3)


def batch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    """The order of samples in an epoch. It depends on nothing that came before."""
    return np.random.default_rng([_BATCHES, seed, epoch]).permutation(count)


def seed_dropout(seed: int, step: int) -> None:
    _seed_engine(_DROPOUT, seed, step)


def _seed_engine(*numbers: int) -> None:
    engine.manual_seed(
        int(np.random.SeedSequence([each % 2**64 for each in numbers]).generate_state(1)[0])
    )


def build_layer(step: PlannedNode, seed: int) -> ForwardContext:
    """What a node's layer is applied with. Its starting weights follow from the seed and its id."""
    module: nn.Module | None = None
    if step.bodies:
        copies = [PlannedNetwork(body, seed) for body in step.bodies]
        module = copies[0] if len(copies) == 1 else _Repeats(copies)
    elif step.call is not None:
        _seed_engine(_WEIGHTS, seed, *step.path)
        module = step.call.build()
        if isinstance(step.layer, TrainableLayer):
            step.layer.set_up(helpers, module)
    return ForwardContext(module, helpers, step.inputs)


class OutputRecorder:
    """Keeps the output of every node that runs, in that order. A subclass may do more."""

    def __init__(self) -> None:
        self.outputs: dict[NodePath, Tensor] = {}

    def on_inputs(self, step: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs

    def on_output(self, step: PlannedNode, output: Tensor) -> Tensor:
        self.outputs[step.path] = output
        return output


class PlannedNetwork(nn.Module):
    """Has the same layers under the same names as the exported script's class."""

    def __init__(self, network: PlannedGraph, seed: int) -> None:
        super().__init__()
        self._network = network
        self._uses = [build_layer(step, seed) for step in network.nodes]
        for step, use in zip(network.nodes, self._uses, strict=True):
            if use.module is not None:
                self.add_module(step.attribute, use.module)

    def uses(self) -> dict[NodePath, ForwardContext]:
        """Those of every node, inside blocks too."""
        networks = (each for each in self.modules() if isinstance(each, PlannedNetwork))
        pairs = (zip(each._network.nodes, each._uses, strict=True) for each in networks)
        return {step.path: use for each in pairs for step, use in each}

    def forward(self, x: Tensor, recorder: OutputRecorder | None = None) -> Tensor:
        network = self._network
        outputs = {network.input.node.id: recorder.on_output(network.input, x) if recorder else x}
        for step, use in zip(network.nodes, self._uses, strict=True):
            inputs: Sequence[Tensor] = [outputs[id] for id in step.sources]
            if recorder:
                inputs = recorder.on_inputs(step, inputs)
            result = (
                use.module(*inputs, recorder) if step.bodies else step.layer.forward(use, *inputs)
            )
            outputs[step.node.id] = recorder.on_output(step, result) if recorder else result
        return outputs[network.output]


class _Repeats(nn.ModuleList):
    def forward(self, x: Tensor, recorder: OutputRecorder | None = None) -> Tensor:
        for copy in self:
            x = copy(x, recorder)
        return x
