"""One graph while it is planned, and where its nodes get their inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from playground import layers as L
from playground.data.source import INPUT_FIELD, TARGET_FIELD
from playground.layers import ShapeError, TensorSpec
from playground.layers.fixes import ReplaceLayer
from playground.layers.loss_base import TARGET_PORT
from playground.model.document import Graph, Node, NodePath, Scope, port_name
from playground.model.planning import repairs
from playground.model.planning.planned import PlannedNode, ValueRef
from playground.model.planning.repairs import Repair


@dataclass
class GraphContext:
    """One graph as it is being planned: the main one, or one copy of one use of a block."""

    graph: Graph
    inputs: Mapping[str, TensorSpec]
    """The data's fields, or the block's inputs."""
    width: int
    """The size of a layer that leaves it to the graph's input."""
    path: NodePath = ()
    weights_path: NodePath = ()
    prefix: str = ""
    """The text that messages put before a node's name: "block1."."""
    enclosing: tuple[str, ...] = ()
    """The definitions of the enclosing blocks, ending with this graph's own."""
    in_tied_block: bool = False
    nodes: dict[int, PlannedNode] = field(default_factory=dict)
    """The nodes that have been planned, in running order."""

    @property
    def scope(self) -> Scope:
        return self.enclosing[-1] if self.enclosing else None

    def is_tied(self, node: int) -> bool:
        return self.in_tied_block or len(self.graph.tie_group(node)) > 1

    def repair(self, fix: L.ShapeFix | None, node: Node) -> Repair | None:
        repair = repairs.resolve(fix, self.graph, node, self.nodes)
        return repair and replace(repair, scope=self.scope)

    def input_name(self, layer: L.Input) -> str:
        """The name of the field, or of the block's port, that an Input takes."""
        name = port_name(layer) if self.path else layer.field or INPUT_FIELD
        if name not in self.inputs:
            fix = ReplaceLayer(L.Input(), f"Take the field {INPUT_FIELD}")
            raise ShapeError(
                f"takes {name}, but the data's fields are {', '.join(self.inputs)}.", fix
            )
        return name

    def find_inputs(
        self, node: Node
    ) -> tuple[tuple[str, ...], tuple[ValueRef, ...], tuple[TensorSpec, ...]] | None:
        """The ports that get a value, with its source and spec. None if a source is unplanned."""
        layer, wired = node.layer, self.graph.wired_inputs(node.id)
        if isinstance(layer, (L.Loss, L.Generate) if self.enclosing else L.Output):
            proper = "outside every block" if self.enclosing else "inside a block"
            raise ShapeError(f"belongs {proper}. Delete it.")
        for name in layer.required_inputs:
            if name not in wired:
                which = "" if name == "input" else f"{name} "
                raise ShapeError(f"has no {which}input. Drag a wire to the port on its left.")
        ports = list(wired)
        sources: list[ValueRef] = []
        inputs: list[TensorSpec] = []
        for port in wired.values():
            if (source := self.nodes.get(port.node)) is None:
                return None
            sources.append((port.node, index := source.layer.outputs.index(port.name)))
            inputs.append(source.outputs[index])
        if isinstance(layer, L.Loss) and TARGET_PORT in layer.inputs and TARGET_PORT not in wired:
            ports.append(TARGET_PORT)
            sources.append(name := INPUT_FIELD if layer.reconstructs else TARGET_FIELD)
            inputs.append(self.inputs[name])
        return tuple(ports), tuple(sources), tuple(inputs)
