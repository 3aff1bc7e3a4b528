"""From a plan to an `nn.Module` that runs it."""

import numpy as np

import engine
from engine import Tensor, nn
from playground.model.document import Path
from playground.model.plan import Network, Step

Recorder = dict[Path, Tensor]
"""Receives the output of every node that runs."""

_WEIGHTS, _BATCHES = range(2)


def batch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    """The order of samples in an epoch. It depends on nothing that came before."""
    return np.random.default_rng([_BATCHES, seed, epoch]).permutation(count)


def build(step: Step, seed: int) -> nn.Module:
    """A node's module. Its starting weights depend only on the seed and the node's id."""
    if step.body is not None:
        return PlannedNetwork(step.body, seed)
    assert step.call is not None
    engine.manual_seed(
        int(np.random.SeedSequence([_WEIGHTS, seed, *step.path]).generate_state(1)[0])
    )
    module: nn.Module = getattr(nn, step.call.name)(*step.call.args, **step.call.kwargs)
    return module


class PlannedNetwork(nn.Module):
    """Has the same layers under the same names as the exported script's class."""

    def __init__(self, network: Network, seed: int) -> None:
        super().__init__()
        self._network = network
        for step in network.steps:
            self.add_module(step.attribute, build(step, seed))

    def forward(self, x: Tensor, recorder: Recorder | None = None) -> Tensor:
        network = self._network
        outputs = {network.input.node.id: x}
        for step in network.steps:
            layer, inputs = getattr(self, step.attribute), [outputs[id] for id in step.sources]
            outputs[step.node.id] = layer(*inputs, recorder) if step.body else layer(*inputs)
        if recorder is not None:
            for step in (network.input, *network.steps):
                recorder[step.path] = outputs[step.node.id]
        return outputs[network.output]
