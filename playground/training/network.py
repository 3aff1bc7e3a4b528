"""Building the `nn.Module` that runs a plan, and seeding its random numbers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np

from engine import Tensor, nn
from engine.random import fast_generator, fast_seed
from playground.layers import ForwardContext, Input, TensorLayer, TrainableLayer, helpers
from playground.model.document import NodePath
from playground.model.planning.planned import OutputPort, PlannedGraph, PlannedNode, ValueRef

_WEIGHTS, _BATCHES, _DROPOUT, _STEP_NOISE, _TEST_NOISE, _SAMPLE_NOISE = range(6)
"""The independent streams of random numbers that one seed gives."""

NoiseKey = tuple[int, ...]
"""With a random node's path, this decides all that the node draws in one pass."""


def batch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    """Return the order of samples in an epoch. It does not depend on earlier epochs."""
    return np.random.default_rng([_BATCHES, seed, epoch]).permutation(count)


def seed_dropout(seed: int, step: int, objective: int = 0) -> None:
    fast_seed(_derive_seed(_DROPOUT, seed, step, *([objective] if objective else [])))


def step_noise(seed: int, step: int, objective: int) -> NoiseKey:
    return _STEP_NOISE, seed, step, objective


def inspection_noise(seed: int, first_row: int = 0) -> NoiseKey:
    """The key of a pass that scores or inspects. It is the same at every step."""
    return _TEST_NOISE, seed, first_row, 0


def sampling_noise(seed: int, first_row: int) -> NoiseKey:
    return _SAMPLE_NOISE, seed, first_row, 0


def _derive_seed(*numbers: int) -> int:
    sequence = np.random.SeedSequence([number % 2**64 for number in numbers])
    return int(sequence.generate_state(1)[0])


def build_layer(planned: PlannedNode, seed: int) -> ForwardContext:
    """Build a layer's module. Its initial weights depend only on the seed and the node's id."""
    layer, module = planned.layer, None
    if planned.call is not None or isinstance(layer, TensorLayer):
        fast_seed(_derive_seed(_WEIGHTS, seed, *planned.weights_path))
    if isinstance(layer, TensorLayer):
        module = layer.create(helpers)
    elif planned.call is not None:
        module = planned.call.build()
        if isinstance(layer, TrainableLayer):
            layer.set_up(helpers, module)
    return planned.context(module, helpers)


class OutputRecorder:
    """Keeps every output of every node, in running order. A subclass may replace the tensors."""

    def __init__(self) -> None:
        self.outputs: dict[OutputPort, Tensor] = {}

    def on_inputs(self, planned: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return inputs

    def on_output(self, planned: PlannedNode, index: int, output: Tensor) -> Tensor:
        self.outputs[planned.path, index] = output
        return output


class PlannedNetwork(helpers.WithExtraState):
    """The modules of a planned graph, under the same names as in the exported script's class.

    Calling it runs the graph, or any part of it.
    """

    def __init__(self, graph: PlannedGraph, seed: int) -> None:
        super().__init__()
        self.extra_state = {}
        layers = dict(_members(graph))
        built = {name: build_layer(x, seed).module for name, x in layers.items()}
        _add_members(self, {name: x for name, x in built.items() if x is not None})
        names = {planned.weights_path: name for name, planned in layers.items()}
        self._contexts: dict[NodePath, ForwardContext] = {}
        self._tensor_names: dict[NodePath, str] = {}
        """Bare tensors are looked up at each use, because a run replaces them with its own."""
        for planned in graph.walk():
            name, is_bare = (
                names.get(planned.weights_path, ""),
                isinstance(planned.layer, TensorLayer),
            )
            self._contexts[planned.path] = planned.context(
                None if is_bare else built.get(name), helpers
            )
            if is_bare:
                self._tensor_names[planned.path] = name

    def forward_context(self, path: NodePath) -> ForwardContext:
        if name := self._tensor_names.get(path):
            return self._contexts[path]._replace(module=attrgetter(name)(self))
        return self._contexts[path]

    def seed_noise(self, path: NodePath, key: NoiseKey) -> None:
        """Give a random node a generator of its own, so that no other draw affects it."""
        generator = fast_generator(_derive_seed(*key, *path))
        for module in self._contexts[path].module.modules():
            if isinstance(module, helpers.NoiseSource):
                module.generator = generator

    def forward(
        self,
        graph: PlannedGraph,
        given: Mapping[ValueRef, Tensor],
        size: int,
        key: NoiseKey,
        recorder: OutputRecorder | None = None,
    ) -> list[Tensor]:
        """Compute a graph's results for a batch of `size` samples, from its `arguments`."""
        values = dict(given)
        for planned in graph.nodes:
            inputs: Sequence[Tensor] = [values[ref] for ref in planned.sources]
            if recorder and not isinstance(planned.layer, Input):
                inputs = recorder.on_inputs(planned, inputs)
            if planned.bodies:
                outputs = self._run_block(planned, list(inputs), size, key, recorder)
            else:
                if planned.layer.is_random:
                    self.seed_noise(planned.path, key)
                result = planned.apply(self.forward_context(planned.path), inputs or [size])
                outputs = result if planned.output_count > 1 else [result]
            for index, output in enumerate(outputs):
                recorded = recorder.on_output(planned, index, output) if recorder else output
                values[planned.node.id, index] = recorded
        return [values[ref] for ref in graph.results]

    def _run_block(
        self, block: PlannedNode, values: list[Tensor], size: int, key: NoiseKey,
        recorder: OutputRecorder | None,
    ) -> list[Tensor]:  # fmt: skip
        """Run each repeat. Its outputs replace the first of the next one's inputs."""
        for body in block.bodies:
            given: dict[ValueRef, Tensor] = dict(zip(block.ports, values, strict=False))
            outputs = self.forward(body, given, size, key, recorder)
            values[: len(outputs)] = outputs
        return outputs


def _members(graph: PlannedGraph, prefix: str = "") -> Iterator[tuple[str, PlannedNode]]:
    """Yield each layer that is not tied to another, with its dotted name."""
    for planned in graph.nodes:
        if not planned.tied_to and not planned.bodies:
            yield prefix + planned.attribute, planned
        elif not planned.tied_to:
            for body_prefix, body in planned.named_bodies(prefix + planned.attribute):
                yield from _members(body, body_prefix)


def _add_members(root: nn.Module, members: Mapping[str, nn.Module | Tensor]) -> None:
    """Add modules and tensors at their dotted names, with a container for each missing parent."""
    added: dict[str, Any] = {}
    for path in members:
        parent = root
        for name in accumulate(path.split("."), "{}.{}".format):
            if name not in added:
                member = added[name] = members[name] if name in members else nn.Module()
                if isinstance(member, nn.Module | nn.Parameter):
                    setattr(parent, name.rpartition(".")[2], member)
                else:
                    parent.register_buffer(name.rpartition(".")[2], member)
            parent = added[name]
