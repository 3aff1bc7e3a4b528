"""What a document means: order, shapes, parameters and problems. Runner and exports read this."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from playground.data import DataDescription
from playground.errors import UserError
from playground.layers import Layer, Loss, Shape, TensorSpec, TrainableLayer
from playground.layers.calls import ConstructorCall
from playground.model.document import Document, Node, NodePath, Scope
from playground.model.planning.memory import MemoryEstimate, estimate_memory
from playground.model.planning.repairs import Repair

_INSPECTION_BYTES, _MAX_STATISTICS_BATCH = 4 * 2**20, 256
_MIN_EVAL_BATCH = 64


def path_key(path: NodePath) -> str:
    """A node's name in stored weights and history. Unlike its shown name, it never changes."""
    return ".".join(map(str, path))


@dataclass(frozen=True)
class Problem:
    """One that is not `blocking` is advice.

    `path` is empty for a problem of the main graph as a whole. `scope` names the graph that holds
    the last node of `path`.
    """

    path: NodePath
    message: str
    blocking: bool = True
    repair: Repair | None = None
    scope: Scope = None


@dataclass(frozen=True)
class ParameterSpec:
    """A parameter or a buffer."""

    layer: str
    """As in `named_modules()`: "block1.conv1"."""
    member: str
    """Its name within that layer: "weight", or "self_attn.in_proj_bias"."""
    shape: Shape
    path: NodePath
    frozen: bool = False
    init: str = "default"
    num_chunks: int = 1
    """How many equal parts lie along its first axis, as an LSTM's four gates do."""

    @property
    def name(self) -> str:
        """As in `named_parameters()`."""
        return f"{self.layer}.{self.member}"

    @property
    def key(self) -> str:
        """Its name in stored weights and history: "2.weight"."""
        return f"{path_key(self.path)}.{self.member}"


@dataclass(frozen=True)
class Cost:
    parameters: int = 0
    multiply_adds: int = 0
    """In one sample's forward pass."""
    memory: int = 0
    """In bytes. A layer's is its parameters with their training state, and a batch's values with
    their gradients. A plan's is the peak of the whole process: see `Plan.memory`."""

    @staticmethod
    def total(costs: Iterable["Cost"]) -> "Cost":
        rows = [(each.parameters, each.multiply_adds, each.memory) for each in costs]
        return Cost(*map(sum, zip(*rows, strict=True)))


@dataclass(frozen=True)
class PlannedNode:
    """A node whose shapes are known. A block has `bodies`, and a layer with a module a `call`."""

    node: Node
    layer: Layer
    """The node's, with any size that it leaves to its block filled in."""
    path: NodePath
    attribute: str
    sources: tuple[int, ...]
    """The nodes that feed it, in the order of its input ports."""
    inputs: tuple[TensorSpec, ...]
    """What they give. A loss also has its target here."""
    output: TensorSpec
    call: ConstructorCall | None = None
    parameter_shapes: tuple[tuple[str, Shape], ...] = ()
    buffer_shapes: tuple[tuple[str, Shape], ...] = ()
    cost: Cost = Cost()
    bodies: tuple["PlannedGraph", ...] = ()
    """One for each repeat."""

    def parameter_specs(
        self, prefix: str = "", *, buffers: bool = False
    ) -> Iterator[ParameterSpec]:
        name, layer = prefix + self.attribute, self.layer
        if isinstance(layer, TrainableLayer):
            for member, shape in self.buffer_shapes if buffers else self.parameter_shapes:
                how = layer.frozen, layer.init_key, layer.stacked_matrices(member)
                yield ParameterSpec(name, member, shape, self.path, *how)
        for number, body in enumerate(self.bodies):
            inner = f"{name}.{number}." if len(self.bodies) > 1 else f"{name}."
            for step in body.nodes:
                yield from step.parameter_specs(inner, buffers=buffers)


@dataclass(frozen=True)
class PlannedGraph:
    """The layers between a graph's input and its result, in an order in which they can run."""

    input: PlannedNode
    nodes: tuple[PlannedNode, ...]
    output: int
    """The node whose output is the result."""


@dataclass(frozen=True)
class Program:
    """A finished graph: a network, and the loss that scores it."""

    network: PlannedGraph
    loss: PlannedNode

    @property
    def criterion(self) -> Loss:
        assert isinstance(self.loss.layer, Loss)
        return self.loss.layer

    @property
    def reconstructs(self) -> bool:
        return self.criterion.reconstructs


@dataclass(frozen=True)
class Plan:
    document: Document
    data: DataDescription
    nodes: Mapping[NodePath, PlannedNode]
    """Every node whose shapes are known, in running order, even in an unfinished graph."""
    problems: tuple[Problem, ...]
    program: Program | None
    """None while any problem is blocking."""

    @cached_property
    def _counted_nodes(self) -> Iterable[PlannedNode]:
        """Those that run; or while the graph is unfinished, those known so far."""
        outermost = [step for step in self.nodes.values() if len(step.path) == 1]
        return self.program.network.nodes if self.program else outermost

    @cached_property
    def parameters(self) -> tuple[ParameterSpec, ...]:
        return tuple(spec for step in self._counted_nodes for spec in step.parameter_specs())

    @cached_property
    def buffers(self) -> tuple[ParameterSpec, ...]:
        return tuple(
            spec for step in self._counted_nodes for spec in step.parameter_specs(buffers=True)
        )

    @cached_property
    def _cost_of_layers(self) -> Cost:
        return Cost.total(step.cost for step in self._counted_nodes)

    @cached_property
    def cost(self) -> Cost:
        return replace(self._cost_of_layers, memory=self.memory.total)

    @cached_property
    def memory(self) -> MemoryEstimate:
        program = self.program
        steps = (
            [program.network.input, *self._counted_nodes, program.loss]
            if program
            else self._counted_nodes
        )
        return estimate_memory(self, list(steps))

    @property
    def parameter_count(self) -> int:
        return sum(prod(spec.shape) for spec in self.parameters)

    @property
    def is_classification(self) -> bool:
        return bool(self.program.loss.inputs[1].vocab_size if self.program else self.data.classes)

    @property
    def steps_per_epoch(self) -> int:
        """A lone last sample joins the batch before it."""
        whole, rest = divmod(self.data.train_size, self.document.training.batch_size)
        return max(1, whole + (rest > 1))

    @property
    def total_steps(self) -> int:
        """The steps in all its epochs."""
        return self.document.training.epochs * self.steps_per_epoch

    @property
    def schedule_length(self) -> int:
        return self.document.schedule.num_steps(self.total_steps)

    @property
    def inspection_batch_size(self) -> int:
        """How many samples to run at once to look at them: a batch, or more if they are small."""
        batch = self.document.training.batch_size
        return max(batch, _INSPECTION_BYTES * batch // max(1, self._cost_of_layers.memory))

    @property
    def eval_batch_size(self) -> int:
        """How many test samples the CPU scores at once."""
        return max(_MIN_EVAL_BATCH, self.document.training.batch_size)

    @property
    def statistics_batch_size(self) -> int:
        """How many samples the layers' statistics are taken over."""
        return max(2, min(_MAX_STATISTICS_BATCH, self.inspection_batch_size))

    def qualified_name(self, path: NodePath) -> str:
        """A node's name after those of the blocks around it, with copies counted from 0."""
        names = []
        for depth, id in enumerate(path, 1):
            if id > 0:
                step, following = self.nodes[path[:depth]], path[depth : depth + 1]
                names.append(step.node.name)
                if following and len(step.bodies) > 1:
                    names.append(str(max(0, -following[0])))
        return ".".join(names)

    def lr_at(self, step: int) -> float:
        """The learning rate of the update that follows `step` others."""
        return self.document.schedule.lr_at(self.document.optimizer.lr, step, self.schedule_length)

    def require_program(self) -> Program:
        """The program, or a `UserError` that lists what stands in its way."""
        if self.program is None:
            reasons = " ".join(problem.message for problem in self.problems if problem.blocking)
            raise UserError(f"The network is not finished. {reasons}")
        return self.program
