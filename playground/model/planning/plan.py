"""The plan of a document: order, shapes, parameters and problems. Training and exports read it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from playground.data import DataDescription
from playground.errors import UserError
from playground.layers import Layer, Loss, Shape, TensorSpec, TrainableLayer
from playground.layers.calls import ConstructorCall
from playground.model.document import Document, Node, NodePath, Scope
from playground.model.planning.repairs import Repair

SAVING_COPIES = 2.3
"""The copies of its state that saving a run makes: one as arrays, and more to encode that."""

_INSPECTION_BYTES, _MAX_STATISTICS_BATCH = 4 * 2**20, 256
_MIN_EVAL_BATCH = 64


def path_key(path: NodePath) -> str:
    """The key of a node in stored weights and history. Unlike its name, it never changes."""
    return ".".join(map(str, path))


@dataclass(frozen=True)
class Problem:
    """A mistake in a graph or, if it is not `blocking`, a warning.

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
    """The name, shape and initialization of a parameter or a buffer."""

    layer: str
    """The layer's name as in `named_modules()`: "block1.conv1"."""
    member: str
    """The name within that layer: "weight", or "self_attn.in_proj_bias"."""
    shape: Shape
    path: NodePath
    frozen: bool = False
    init: str = "default"
    num_chunks: int = 1
    """How many equal parts are stacked along the first axis, such as an LSTM's four gates."""

    @property
    def name(self) -> str:
        """The name as in `named_parameters()`: "block1.conv1.weight"."""
        return f"{self.layer}.{self.member}"

    @property
    def key(self) -> str:
        """The key in stored weights and history: "2.weight"."""
        return f"{path_key(self.path)}.{self.member}"


@dataclass(frozen=True)
class Cost:
    """The size, arithmetic and memory of a layer or of a whole network."""

    parameters: int = 0
    multiply_adds: int = 0
    """The multiply-adds in one sample's forward pass."""
    memory: int = 0
    """Memory in bytes. For a plan, the peak of the whole process: see `Plan.memory`.

    For a layer: its parameters with their training state, and a batch's values with their
    gradients.
    """

    @staticmethod
    def total(costs: Iterable["Cost"]) -> "Cost":
        rows = [(cost.parameters, cost.multiply_adds, cost.memory) for cost in costs]
        return Cost(*map(sum, zip(*rows, strict=True)))


@dataclass(frozen=True)
class MemoryEstimate:
    """The parts of a training process's peak memory, in bytes."""

    parameters: int = 0
    """The parameters, with their gradients, their last update and the optimizer's state."""
    activations: int = 0
    """The most that one pass or one update takes: values, gradients and kernels' workspace."""
    checkpoints: int = 0
    data: int = 0
    """The data, plus whatever loading it takes beyond the peak of training."""
    runtime: int = 0
    """Python and its libraries."""

    @property
    def total(self) -> int:
        return self.parameters + self.activations + self.checkpoints + self.data + self.runtime

    @property
    def while_saving(self) -> int:
        """The peak while the run is being saved."""
        return self.total - self.activations + round(self.parameters * SAVING_COPIES)


@dataclass(frozen=True)
class PlannedNode:
    """A node whose shapes are known. A block has `bodies`, and a layer with a module a `call`."""

    node: Node
    layer: Layer
    """The node's layer, with any size that follows its block's input filled in."""
    path: NodePath
    attribute: str
    """The name of the node's module in its parent: a valid Python identifier."""
    sources: tuple[int, ...]
    """The ids of the nodes that feed this one, in the order of its input ports."""
    inputs: tuple[TensorSpec, ...]
    """Shape and type of each input. For a loss, the last is its target."""
    output: TensorSpec
    call: ConstructorCall | None = None
    parameter_shapes: tuple[tuple[str, Shape], ...] = ()
    buffer_shapes: tuple[tuple[str, Shape], ...] = ()
    cost: Cost = Cost()
    bodies: tuple["PlannedGraph", ...] = ()
    """A block's planned graph, once for each repeat."""

    def parameter_specs(
        self, prefix: str = "", *, buffers: bool = False
    ) -> Iterator[ParameterSpec]:
        """Yield the parameters, or the buffers, of this node and of any nodes inside it."""
        name, layer = prefix + self.attribute, self.layer
        if isinstance(layer, TrainableLayer):
            for member, shape in self.buffer_shapes if buffers else self.parameter_shapes:
                details = layer.frozen, layer.init_key, layer.stacked_matrices(member)
                yield ParameterSpec(name, member, shape, self.path, *details)
        for repeat, body in enumerate(self.bodies):
            inner_prefix = f"{name}.{repeat}." if len(self.bodies) > 1 else f"{name}."
            for node in body.nodes:
                yield from node.parameter_specs(inner_prefix, buffers=buffers)


@dataclass(frozen=True)
class PlannedGraph:
    """The layers between a graph's input and its result, in an order in which they can run."""

    input: PlannedNode
    nodes: tuple[PlannedNode, ...]
    output: int
    """The id of the node whose output is the graph's result."""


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
    """All that follows from a document without training it: shapes, costs and problems."""

    document: Document
    data: DataDescription
    nodes: Mapping[NodePath, PlannedNode]
    """Every node whose shapes are known, in running order, even in an unfinished graph."""
    problems: tuple[Problem, ...]
    program: Program | None
    """The network that trains, or None while any problem is blocking."""
    memory: MemoryEstimate = field(default=MemoryEstimate(), compare=False)

    @cached_property
    def top_level_nodes(self) -> tuple[PlannedNode, ...]:
        """The main graph's layers that run or, if it is unfinished, its nodes known so far."""
        known = (node for node in self.nodes.values() if len(node.path) == 1)
        return self.program.network.nodes if self.program else tuple(known)

    @cached_property
    def parameters(self) -> tuple[ParameterSpec, ...]:
        return tuple(spec for node in self.top_level_nodes for spec in node.parameter_specs())

    @cached_property
    def buffers(self) -> tuple[ParameterSpec, ...]:
        return tuple(
            spec for node in self.top_level_nodes for spec in node.parameter_specs(buffers=True)
        )

    @cached_property
    def _cost_of_layers(self) -> Cost:
        return Cost.total(node.cost for node in self.top_level_nodes)

    @cached_property
    def cost(self) -> Cost:
        return replace(self._cost_of_layers, memory=self.memory.total)

    @property
    def parameter_count(self) -> int:
        return self.cost.parameters

    @property
    def is_classification(self) -> bool:
        return bool(self.program.loss.inputs[1].vocab_size if self.program else self.data.classes)

    @property
    def steps_per_epoch(self) -> int:
        """The number of batches in an epoch. A lone last sample joins the batch before it."""
        whole, rest = divmod(self.data.train_size, self.document.training.batch_size)
        return max(1, whole + 1 if rest > 1 else whole)

    @property
    def total_steps(self) -> int:
        """The number of steps in all the epochs."""
        return self.document.training.epochs * self.steps_per_epoch

    @property
    def schedule_length(self) -> int:
        return self.document.schedule.num_steps(self.total_steps)

    @property
    def inspection_batch_size(self) -> int:
        """How many samples to run at once for inspection: a batch, or more if they are small."""
        batch = self.document.training.batch_size
        return max(batch, _INSPECTION_BYTES * batch // max(1, self._cost_of_layers.memory))

    @property
    def eval_batch_size(self) -> int:
        """How many test samples the CPU evaluates at once."""
        return max(_MIN_EVAL_BATCH, self.document.training.batch_size)

    @property
    def statistics_batch_size(self) -> int:
        """How many samples the layers' statistics are taken over."""
        return max(2, min(_MAX_STATISTICS_BATCH, self.inspection_batch_size))

    @property
    def stops_early(self) -> bool:
        """Whether early stopping is on, and has a validation set to go by."""
        return self.document.training.early_stopping and self.data.validation_size > 0

    def qualified_name(self, path: NodePath) -> str:
        """A node's dotted name, after those of its enclosing blocks. Repeats count from 0."""
        names = []
        for depth, id in enumerate(path, 1):
            if id > 0:  # A negative entry numbers a repeat of the block before it. See `NodePath`.
                planned, following = self.nodes[path[:depth]], path[depth : depth + 1]
                names.append(planned.node.name)
                if following and len(planned.bodies) > 1:
                    names.append(str(max(0, -following[0])))
        return ".".join(names)

    def width_of(self, path: NodePath, node: Node | None) -> int | None:
        """The features or channels that a node in the block at `path` outputs, if known."""
        planned = self.nodes.get((*path, node.id)) if node else None
        return planned.output.features if planned else None

    def lr_at(self, step: int) -> float:
        """The learning rate after `step` updates."""
        return self.document.schedule.lr_at(self.document.optimizer.lr, step, self.schedule_length)

    def require_program(self) -> Program:
        """Return the program, or raise a `UserError` that lists the blocking problems."""
        if self.program is None:
            reasons = " ".join(problem.message for problem in self.problems if problem.blocking)
            raise UserError(f"The network is not finished. {reasons}")
        return self.program
