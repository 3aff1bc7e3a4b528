"""A finished network: what trains it, what its outputs mean, and how it generates samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from playground.data.source import INPUT_FIELD, ValueScale
from playground.layers import Generate, Loss, TensorSpec
from playground.layers.loss_base import is_mask
from playground.model.document import NodePath
from playground.model.optimizers import Optimizer
from playground.model.planning.planned import (
    NodeOutput,
    OutputPort,
    PlannedGraph,
    PlannedNode,
    ValueRef,
)


def criterion_of(node: PlannedNode) -> Loss:
    assert isinstance(node.layer, Loss)
    return node.layer


def weighted_sum(losses: Sequence[PlannedNode], values: Sequence[Any]) -> Any:
    """Add up the values of losses, each times its weight: numbers, tensors or symbols."""
    weights = (criterion_of(loss).coefficient for loss in losses)
    pairs = zip(weights, values, strict=True)
    first, *others = (value if weight == 1 else weight * value for weight, value in pairs)
    return sum(others, first)


@dataclass(frozen=True, eq=False)
class PlannedObjective:
    """One turn of a training step. The results of its `graph` are its `losses`."""

    index: int
    name: str
    losses: tuple[PlannedNode, ...]
    graph: PlannedGraph
    optimizer: Optimizer
    trains: frozenset[NodePath]
    """The `weights_path` of each layer that it trains. No layer has two objectives."""

    @cached_property
    def backward_nodes(self) -> list[PlannedNode]:
        """The nodes that the gradient of its losses reaches, last first."""
        return self.graph.backward_nodes(set(self.graph.results))


@dataclass(frozen=True, eq=False)
class Head:
    """An output that predicts a field of the data: classes, tokens, a mask, or values.

    Scores, Results and predictions read a head. The one result of its `graph` is that output.
    """

    loss: PlannedNode
    graph: PlannedGraph
    field: str
    classes: tuple[str, ...]
    scales: tuple[ValueScale, ...]
    """The name and the units of each feature along the last axis, if the field has them."""

    @property
    def criterion(self) -> Loss:
        return criterion_of(self.loss)

    @property
    def port(self) -> OutputPort:
        """The output, which is the first input of the loss."""
        id, index = self.graph.results[0]
        return (id,), index

    @property
    def target(self) -> TensorSpec:
        return self.loss.inputs[1]

    @property
    def is_classification(self) -> bool:
        return bool(self.classes)

    @property
    def has_masks(self) -> bool:
        return is_mask(self.target)

    @property
    def reconstructs(self) -> bool:
        return self.field == INPUT_FIELD

    @property
    def decodes(self) -> bool:
        """Whether the output reads the tokens that it predicts, and so needs greedy decoding."""
        return not self.reconstructs and self.field in self.graph.fields

    @property
    def given_fields(self) -> tuple[str, ...]:
        """The fields that a prediction needs."""
        return tuple(x for x in self.graph.fields if not (self.decodes and x == self.field))


@dataclass(frozen=True, eq=False)
class Sampler:
    """How new samples are made. The one result of its `graph` is the input of the Generate node."""

    node: PlannedNode
    graph: PlannedGraph
    diffusion: PlannedNode | None = None
    """The AddNoise node whose noise is removed, if the sampler is denoising."""

    @property
    def latent(self) -> TensorSpec | None:
        """The value that is replaced with noise, if there is one."""
        return self.node.inputs[1] if len(self.node.inputs) > 1 else None

    @property
    def given(self) -> tuple[NodeOutput, ...]:
        """What the sampler gives the graph: a latent, or a noisy sample and its level."""
        if self.diffusion:
            return (self.diffusion.node.id, 0), (self.diffusion.node.id, 2)
        return tuple(self.node.wired[1:])

    @property
    def arguments(self) -> tuple[ValueRef, ...]:
        """All that the graph takes: what the sampler gives it, and any fields to condition on."""
        return *self.given, *self.graph.fields


@dataclass(frozen=True, eq=False)
class Program:
    """All of a main graph that runs. The results of `network` are its `losses`."""

    network: PlannedGraph
    losses: tuple[PlannedNode, ...]
    objectives: tuple[PlannedObjective, ...]
    heads: tuple[Head, ...]
    """The best one to show comes first. A GAN or a diffusion model has none."""
    sampler: Sampler | None

    @property
    def head(self) -> Head | None:
        return self.heads[0] if self.heads else None

    @cached_property
    def is_plain(self) -> bool:
        """Whether the network is one function of the input, which one loss trains as a whole."""
        head = self.head
        if head is None or len(self.losses) > 1 or self.sampler or self.network.is_random:
            return False
        if any(
            x.learns and x.weights_path not in self.objectives[0].trains
            for x in self.network.walk()
        ):
            return False
        has_implicit_target = isinstance(head.loss.sources[1], str)
        is_standard = head.loss.call is not None and not head.loss.parameter_shapes
        return has_implicit_target and is_standard and head.graph.fields == (INPUT_FIELD,)

    @cached_property
    def activations(self) -> PlannedGraph:
        """The network without its losses."""
        nodes = (x for x in self.network.nodes if not isinstance(x.layer, Loss))
        return PlannedGraph(tuple(nodes), ())

    @cached_property
    def scoring(self) -> PlannedGraph:
        """The graph whose results are every loss, and then every head's output."""
        return self.network.part([*self.network.results, *(x.graph.results[0] for x in self.heads)])

    @cached_property
    def inference(self) -> PlannedGraph:
        """What an export computes: the heads, or else the samples or the losses' inputs."""
        if self.sampler and not self.heads:
            return self.sampler.graph
        losses = [head.loss for head in self.heads] or self.losses
        return self.network.part(dict.fromkeys(loss.wired[0] for loss in losses))

    @cached_property
    def inference_arguments(self) -> tuple[ValueRef, ...]:
        sampler = self.sampler
        return sampler.arguments if sampler and not self.heads else self.inference.fields

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The input, and then each other field that the network reads."""
        return tuple(dict.fromkeys((INPUT_FIELD, *self.network.fields)))

    @cached_property
    def output_paths(self) -> tuple[NodePath, ...]:
        """The nodes that feed an end of the network, the main one first."""
        ends = [head.loss for head in self.heads] + [
            x for x in reversed(self.network.nodes) if isinstance(x.layer, Loss | Generate)
        ]
        return tuple(dict.fromkeys(end.wired[0][:1] for end in ends))

    @cached_property
    def _trainers(self) -> Mapping[NodePath, PlannedObjective]:
        return {path: objective for objective in self.objectives for path in objective.trains}

    def objective_for(self, weights_path: NodePath) -> PlannedObjective:
        """The objective that trains a layer, or the first if none does."""
        return self._trainers.get(weights_path, self.objectives[0])
