"""Nodes and graphs whose shapes are known, with their parameters and costs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

from playground.data.source import INPUT_FIELD, TARGET_FIELD
from playground.layers import Block, ForwardContext, Input, Layer, Shape, TensorSpec, TrainableLayer
from playground.layers.calls import ConstructorCall
from playground.layers.sources import NO_INPUT, TensorLayer
from playground.model.document import Node, NodePath

NodeOutput = tuple[int, int]
"""A value within one graph: a node's id, and the index of its output."""
ValueRef = NodeOutput | str
"""A node's output, or else the name of a field of the data or of an input of the block."""

InputPort = tuple[NodePath, int]
"""A wire: the path of the node that it leads to, and its index among that node's `ports`."""
OutputPort = tuple[NodePath, int]
"""A value anywhere in a network: a node's path, and the index of its output."""


def path_key(path: NodePath) -> str:
    """The key of a node in stored weights and history. Unlike its name, it never changes."""
    return ".".join(map(str, path))


@dataclass(frozen=True)
class ParameterSpec:
    """The name, shape and initialization of a parameter or a buffer."""

    layer: str
    """The layer's name as in `named_modules()`: "block1.conv1"."""
    member: str
    """The name within that layer: "weight", or "self_attn.in_proj_bias"."""
    shape: Shape
    path: NodePath
    """The node that owns it."""
    weights_path: NodePath
    frozen: bool = False
    init: str = "default"
    num_chunks: int = 1
    """How many equal parts are stacked along the first axis, such as an LSTM's four gates."""
    is_bare: bool = False
    """Whether the layer is the tensor itself, so that the name has no `member`."""

    @property
    def name(self) -> str:
        """The name as in `named_parameters()`: "block1.conv1.weight"."""
        return self.layer if self.is_bare else f"{self.layer}.{self.member}"

    @property
    def dtype(self) -> str:
        return "int64" if self.member.endswith("num_batches_tracked") else "float32"

    @property
    def key(self) -> str:
        """The key in stored weights and history: "2.weight"."""
        return f"{path_key(self.weights_path)}.{self.member}"

    def element_name(self, index: Sequence[int]) -> str:
        """The name of one element: "fc.weight[0, 1]", or just the name if there are no axes."""
        return f"{self.name}{list(index) or ''}"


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
class PlannedNode:
    """A node whose shapes are known. A block has `bodies`, and a layer with a module a `call`."""

    node: Node
    layer: Layer
    """The node's layer, with any size that follows its block's input filled in."""
    path: NodePath
    weights_path: NodePath
    """The path that keys the node's weights. Tied nodes, and those in tied blocks, share one."""
    attribute: str
    """The dotted name of the node's module within that of its graph: see `attributes.py`."""
    ports: tuple[str, ...]
    """The names of the inputs that get a value."""
    sources: tuple[ValueRef, ...]
    """Where those values come from. An Input has no port, and its field as its source."""
    inputs: tuple[TensorSpec, ...]
    """The shape and type of each of `ports`."""
    outputs: tuple[TensorSpec, ...]
    """The shape and type of each output port. A loss has one all the same: its value."""
    output_count: int = 1
    """How many of the outputs are computed."""
    call: ConstructorCall | None = None
    parameter_shapes: tuple[tuple[str, Shape], ...] = ()
    buffer_shapes: tuple[tuple[str, Shape], ...] = ()
    cost: Cost = Cost()
    bodies: tuple["PlannedGraph", ...] = ()
    """A block's planned graph, once for each repeat."""
    tied_to: str = ""
    """The `attribute` of the node whose module this one uses, if it has none of its own."""

    @property
    def output(self) -> TensorSpec:
        return self.outputs[0]

    @property
    def caption(self) -> str:
        return self.layer.caption_for(self.arguments[0])

    @property
    def learns(self) -> bool:
        """Whether the layer has parameters that are not frozen."""
        layer = self.layer
        return (
            bool(self.parameter_shapes) and isinstance(layer, TrainableLayer) and not layer.frozen
        )

    @property
    def wired(self) -> list[NodeOutput]:
        """The sources that are outputs of nodes."""
        return [ref for ref in self.sources if not isinstance(ref, str)]

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        """The last of `ports`, whose values reach the layer through `ForwardContext.keywords`."""
        return tuple(port for port in self.ports if port in self.layer.keyword_inputs)

    @property
    def arguments(self) -> tuple[TensorSpec, ...]:
        """What the layer's planning methods take."""
        if not self.layer.keyword_inputs:
            return self.inputs or (NO_INPUT,)
        return self.inputs[: len(self.inputs) - len(self.keywords)] or (NO_INPUT,)

    def context(self, module: Any, lib: Any) -> ForwardContext:
        return ForwardContext(module, lib, self.arguments, output_count=self.output_count)

    def apply(self, ctx: ForwardContext, values: Sequence[Any]) -> Any:
        """Call the layer's `forward` with a value for each source, or else with the batch size."""
        if keywords := self.keywords:
            ctx = ctx._replace(keywords=dict(zip(keywords, values[-len(keywords) :], strict=True)))
            values = values[: -len(keywords)]
        return self.layer.forward(ctx, *values)

    def parameter_specs(
        self, prefix: str = "", *, buffers: bool = False
    ) -> Iterator[ParameterSpec]:
        """Yield the parameters, or the buffers, that this node and any inside it own."""
        name, layer = prefix + self.attribute, self.layer
        if self.tied_to:
            return
        for member, shape in self.buffer_shapes if buffers else self.parameter_shapes:
            frozen, init, chunks = True, "default", 1
            if isinstance(layer, TrainableLayer):
                frozen, init, chunks = layer.frozen, layer.init_key, layer.stacked_matrices(member)
            yield ParameterSpec(
                name, member, shape, self.path, self.weights_path, frozen, init, chunks,
                is_bare=isinstance(layer, TensorLayer),
            )  # fmt: skip
        for body_prefix, body in self.named_bodies(name):
            for node in body.nodes:
                yield from node.parameter_specs(body_prefix, buffers=buffers)

    def named_bodies(self, name: str) -> Iterator[tuple[str, "PlannedGraph"]]:
        """Yield each body with the prefix of its layers' names, given the block's own name."""
        for repeat, body in enumerate(self.bodies):
            assert isinstance(self.layer, Block)
            yield f"{self.layer.copy_name(name, repeat)}.", body


@dataclass(frozen=True, eq=False)
class PlannedGraph:
    """Nodes in an order in which they can run, and the values that are wanted of them."""

    nodes: tuple[PlannedNode, ...]
    results: tuple[NodeOutput, ...]

    @cached_property
    def by_id(self) -> Mapping[int, PlannedNode]:
        return {planned.node.id: planned for planned in self.nodes}

    @cached_property
    def layers(self) -> tuple[PlannedNode, ...]:
        """The nodes other than Inputs."""
        return tuple(planned for planned in self.nodes if not isinstance(planned.layer, Input))

    @cached_property
    def arguments(self) -> tuple[ValueRef, ...]:
        """The values that the graph must be given, in order of first use."""
        used = (*(ref for planned in self.nodes for ref in planned.sources), *self.results)
        return tuple(dict.fromkeys(x for x in used if isinstance(x, str) or x[0] not in self.by_id))

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """The arguments that are names, as exports take them: x, the others by name, and y."""
        names = (ref for ref in self.arguments if isinstance(ref, str))
        return tuple(sorted(names, key=lambda x: (x != INPUT_FIELD, x == TARGET_FIELD, x)))

    def spec_of(self, output: NodeOutput) -> TensorSpec:
        return self.by_id[output[0]].outputs[output[1]]

    @cached_property
    def is_random(self) -> bool:
        return any(planned.layer.is_random for planned in self.walk())

    def walk(self) -> Iterator[PlannedNode]:
        """Yield every node in running order. A block follows the nodes in it."""
        for planned in self.nodes:
            for body in planned.bodies:
                yield from body.walk()
            yield planned

    def named_layers(self, prefix: str = "") -> Iterator[tuple[NodePath, str]]:
        """Yield each layer's path and its dotted name, with blocks unrolled."""
        for planned in self.layers:
            if not planned.bodies:
                yield planned.path, prefix + planned.attribute
            for body_prefix, body in planned.named_bodies(prefix + planned.attribute):
                yield from body.named_layers(body_prefix)

    def part(self, results: Iterable[NodeOutput], given: Collection[int] = ()) -> "PlannedGraph":
        """The nodes that some results need, if the outputs of the nodes in `given` are known."""
        results = tuple(results)
        needed, nodes = {id for id, _ in results}, []
        for planned in reversed(self.nodes):
            if planned.node.id in needed and planned.node.id not in given:
                nodes.append(planned)
                needed.update(id for id, _ in planned.wired)
        return PlannedGraph(tuple(reversed(nodes)), results)

    def backward_nodes(self, wanted: set[ValueRef]) -> list[PlannedNode]:
        """The nodes that a gradient of the `wanted` values reaches, last first, in blocks too.

        Every other value that it reaches is added to `wanted`.
        """
        reached: list[PlannedNode] = []
        for planned in reversed(self.nodes):
            id, sources = planned.node.id, planned.sources
            ports = [(id, i) in wanted and not x.vocab_size for i, x in enumerate(planned.outputs)]
            if not any(ports):
                continue
            reached.append(planned)
            if planned.bodies:
                ports += [False] * len(sources)
                for body in reversed(planned.bodies):
                    inside = set[ValueRef](compress(body.results, ports))
                    reached += body.backward_nodes(inside)
                    ports = [
                        name in inside or (index >= len(body.results) and ports[index])
                        for index, name in enumerate(planned.ports)
                    ]
                wanted.update(compress(sources, ports))
            elif planned.layer.passes_gradient:
                wanted.update(sources)
        return reached
