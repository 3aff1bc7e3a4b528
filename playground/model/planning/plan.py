"""The plan of a document: order, shapes, parameters and problems. Training and exports read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

from playground.data import DataDescription
from playground.errors import UserError
from playground.layers import Block, Generate, Loss, Shape, TensorSpec
from playground.layers.footprints import FLOAT_BYTES
from playground.model.document import Document, ExtraEntry, Node, NodePath, Port, Scope
from playground.model.optimizers import Optimizer
from playground.model.planning.planned import Cost, OutputPort, ParameterSpec, PlannedNode
from playground.model.planning.program import Head, Program
from playground.model.planning.repairs import Repair

SAVING_COPIES = 2.3
"""The copies of its state that saving a run makes: one as arrays, and more to encode that."""

_INSPECTION_BYTES, _MAX_STATISTICS_BATCH = 4 * 2**20, 256
_EVAL_BYTES, _EVAL_BATCH = 512 * 2**20, 64
_TRACE_BYTES = 128 * 2**20
_COSTLY_MULTIPLY_ADDS = 5 * 10**7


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

    def with_memory(self, memory: MemoryEstimate) -> "Plan":
        """A copy with this estimate, which keeps the lists that were made for estimating it."""
        plan = replace(self, memory=memory)
        vars(plan).update(top_level_nodes=self.top_level_nodes, parameters=self.parameters)
        return plan

    @cached_property
    def top_level_nodes(self) -> tuple[PlannedNode, ...]:
        """The main graph's layers that run or, if it is unfinished, its nodes known so far."""
        known = (node for node in self.nodes.values() if len(node.path) == 1)
        if self.program is None:
            return tuple(known)
        layers = self.program.network.layers
        return tuple(
            x for x in layers if x.parameter_shapes or not isinstance(x.layer, Loss | Generate)
        )

    @cached_property
    def parameters(self) -> tuple[ParameterSpec, ...]:
        return tuple(spec for node in self.top_level_nodes for spec in node.parameter_specs())

    @cached_property
    def parameters_by_key(self) -> Mapping[str, ParameterSpec]:
        return {spec.key: spec for spec in self.parameters}

    @cached_property
    def buffers(self) -> tuple[ParameterSpec, ...]:
        return tuple(
            spec for node in self.top_level_nodes for spec in node.parameter_specs(buffers=True)
        )

    @cached_property
    def extra_state(self) -> tuple[ExtraEntry, ...]:
        """The document's extra entries whose names no layer has taken: tensors, then aliases.

        An alias has the shape and dtype of its source, and is left out if that is gone.
        """
        if not self.document.extra_state:
            return ()
        own = {x.name: ExtraEntry(x.name, x.shape, x.dtype) for x in self.parameters + self.buffers}
        free = [entry for entry in self.document.extra_state if entry.name not in own]
        unused = {entry.name: entry for entry in free if entry.alias_of is None}
        sources = own | unused
        aliases = (
            replace(sources[entry.alias_of], name=entry.name, alias_of=entry.alias_of)
            for entry in free
            if entry.alias_of in sources
        )
        return (*unused.values(), *aliases)

    @cached_property
    def unused_tensors(self) -> tuple[ExtraEntry, ...]:
        """Those of `extra_state` that have values of their own, which a run keeps as buffers."""
        return tuple(entry for entry in self.extra_state if entry.alias_of is None)

    @property
    def stored_tensors(self) -> list[ParameterSpec | ExtraEntry]:
        """All whose values a run keeps."""
        return [*self.parameters, *self.buffers, *self.unused_tensors]

    @cached_property
    def state_shapes(self) -> Mapping[str, Shape]:
        """The shape of every entry of the network's `state_dict`, by name."""
        shapes = {entry.name: entry.shape for entry in self.stored_tensors}
        return shapes | {entry.name: entry.shape for entry in self.extra_state}

    @cached_property
    def fixed_tensors(self) -> frozenset[str]:
        """The entries that training never changes or learns. They may be infinite, as masks are."""
        names = {spec.name for spec in self.buffers if spec.is_bare}
        names.update(entry.name for entry in self.unused_tensors)
        return frozenset(names).union(x.name for x in self.extra_state if x.alias_of in names)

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
    def head(self) -> Head | None:
        """The output whose scores and predictions are shown."""
        return self.program.head if self.program else None

    @property
    def is_classification(self) -> bool:
        return bool(self.head and self.head.classes if self.program else self.data.classes)

    @property
    def reconstructs(self) -> bool:
        return self.head is not None and self.head.reconstructs

    def uses_of(self, spec: ParameterSpec) -> list[PlannedNode]:
        """The nodes that use a parameter: its owner, and any that are tied to it."""
        nodes = self.program.network.walk() if self.program else self.nodes.values()
        return [node for node in nodes if node.weights_path == spec.weights_path]

    def parameters_of(self, node: PlannedNode) -> list[ParameterSpec]:
        """The parameters that a layer uses, whether it owns them or is tied to them."""
        return [spec for spec in self.parameters if spec.weights_path == node.weights_path]

    def optimizer_for(self, spec: ParameterSpec) -> Optimizer:
        program = self.program
        return (
            program.objective_for(spec.weights_path).optimizer
            if program
            else self.document.optimizer
        )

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
        size = min(_EVAL_BATCH, self._samples_in(_EVAL_BYTES))
        return max(size, self.document.training.batch_size)

    @property
    def trace_batch_size(self) -> int:
        """How many samples the views trace, which keeps every value and its gradient."""
        return max(2, min(self.statistics_batch_size, self._samples_in(_TRACE_BYTES)))

    @property
    def is_costly(self) -> bool:
        """Whether a pass over a batch takes long enough for a person to wait for it."""
        return self._cost_of_layers.multiply_adds > _COSTLY_MULTIPLY_ADDS

    def _samples_in(self, size: int) -> int:
        """How many samples have room in so many bytes for every layer's output and gradient."""
        return size // max(1, 2 * FLOAT_BYTES * self._values_per_sample)

    @cached_property
    def _values_per_sample(self) -> int:
        return sum([prod(node.output.shape) for node in self.nodes.values() if node.outputs])

    @property
    def statistics_batch_size(self) -> int:
        """How many samples the layers' statistics are taken over."""
        return max(2, min(_MAX_STATISTICS_BATCH, self.inspection_batch_size))

    @property
    def stops_early(self) -> bool:
        """Whether early stopping is on, and has a validation loss to go by.

        Objectives that take turns have none: in a contest, a low loss only means a weak opponent.
        """
        takes_turns = self.program is not None and len(self.program.objectives) > 1
        is_on = self.document.training.early_stopping
        return is_on and self.data.validation_size > 0 and not takes_turns

    def qualified_name(self, path: NodePath) -> str:
        """A node's dotted name, after those of its enclosing blocks. Repeats count from 0."""
        names = []
        for depth, id in enumerate(path, 1):
            if id > 0:  # A negative entry numbers a repeat of the block before it. See `NodePath`.
                planned, following = self.nodes[path[:depth]], path[depth : depth + 1]
                name = planned.node.name
                if following and isinstance(planned.layer, Block):
                    name = planned.layer.copy_name(name, max(0, -following[0]))
                names.append(name)
        return ".".join(names)

    def output_name(self, port: OutputPort) -> str:
        """A node's dotted name, followed by that of its output unless that is the first."""
        path, index = port
        name = self.qualified_name(path)
        return f"{name}.{self.nodes[path].layer.outputs[index]}" if index else name

    def spec_at(self, path: NodePath, port: Port) -> TensorSpec | None:
        """What an output port in the block at `path` gives, if that is known."""
        planned = self.nodes.get((*path, port.node))
        return planned.outputs[planned.layer.outputs.index(port.name)] if planned else None

    def width_of(self, path: NodePath, node: Node | None) -> int | None:
        """The features or channels that a node in the block at `path` outputs, if known."""
        planned = self.nodes.get((*path, node.id)) if node else None
        return planned.output.features if planned else None

    def lr_at(self, step: int, optimizer: Optimizer | None = None) -> float:
        """The learning rate after `step` updates, of the document's optimizer or an objective's."""
        lr = (optimizer or self.document.optimizer).lr
        return self.document.schedule.lr_at(lr, step, self.schedule_length)

    def require_program(self) -> Program:
        """Return the program, or raise a `UserError` that lists the blocking problems."""
        if self.program is None:
            reasons = " ".join(problem.message for problem in self.problems if problem.blocking)
            raise UserError(f"The network is not finished. {reasons}")
        return self.program
