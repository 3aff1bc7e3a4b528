"""What the translation of one ONNX node can ask about it, and how it adds to the graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine import nn
from playground.interop.importing.onnx.graph import (
    Layout,
    OpGraph,
    OpNode,
    Scope,
    Unsupported,
    set_member,
)
from playground.layers import Shape


@dataclass
class NodeContext:
    """A node of the file. An input or output that is left out has the name ""."""

    graph: OpGraph
    op: str
    opset: int
    inputs: list[str]
    outputs: list[str]
    attributes: Mapping[str, Any]
    ports: Mapping[str, str]
    """The inputs, by their names in the operator's schema."""
    output_shape: Shape | None
    """The shape of the first output in the file, if ONNX can infer it."""
    label: str
    scope: Scope | None

    @property
    def layout(self) -> Layout | None:
        """The layout of the first input, unless that is a constant or a weight."""
        return self.graph.layouts.get(self.inputs[0])

    def shape(self, index: int = 0) -> Shape:
        """The shape of an input in the file."""
        name = self.inputs[index]
        layout = self.graph.layouts.get(name)
        return layout.shape_at(self.graph.batch_size) if layout else self.graph.arrays[name].shape

    def array(self, port: str) -> np.ndarray:
        """An input that must not depend on the model's inputs."""
        if self.ports[port] not in self.graph.arrays:
            raise Unsupported(f"computes its {port} from the model's input, but it must be fixed.")
        return self.graph.arrays[self.ports[port]]

    def setting(self, name: str, default: Any = None) -> Any:
        """An attribute, or the input that took its place in a later opset."""
        if name in self.ports:
            return self.array(name).tolist()
        return self.attributes.get(name, default)

    def require(self, name: str, *allowed: Any) -> Any:
        """A setting, if it is one of those allowed. The first is its default."""
        if (value := self.setting(name, allowed[0])) not in allowed:
            raise Unsupported(f"has {name} = {value!r:.60}, which is not supported.")
        return value

    def axis(self, axis: int, index: int = 0) -> int:
        """An axis of an input, counted from 0, along which the node combines or selects."""
        layout = self.graph.layouts.get(self.inputs[index])
        axis %= len(self.shape(index))
        if layout and layout.axis == axis:
            raise Unsupported(
                f"works along axis {axis}, which is the batch, but samples must stay apart."
            )
        return axis

    def require_batch_axis(self, axis: int) -> None:
        if self.layout is None or self.layout.axis != axis:
            raise Unsupported(f"must be given the batch on axis {axis}.")

    def operands(self, *, as_numbers: bool = True) -> list[str]:
        """The inputs of a node that broadcasts, with constants that suit any batch size."""
        graph, names = self.graph, list(self.inputs)
        layouts = [graph.layouts[name] for name in names if name in graph.layouts]
        rank = max(len(self.shape(i)) for i in range(len(names)))
        has_rank = any(len(layout.shape) == rank for layout in layouts) or rank == 0
        for index, name in enumerate(names):
            if name in graph.layouts:
                continue
            if layouts:
                name = self.for_one_sample(name, layouts[0].axis - len(layouts[0].shape))
            array = graph.arrays[name]
            is_number = array.size == 1 and not graph.sources[name] and (has_rank or not array.ndim)
            names[index] = graph.add_number(array.item()) if as_numbers and is_number else name
        return names

    def for_one_sample(self, name: str, axis: int) -> str:
        """An array with size 1 on the batch's axis, along which the file may have repeated it."""
        graph, array = self.graph, self.graph.arrays[name]
        if array.ndim < -axis or array.shape[axis] == 1:
            return name
        first = array.take([0], axis)
        if not (first == array).all():
            raise Unsupported("has a constant that differs between the samples of a batch.")
        source = graph.source_of(name)
        if source and source != name and np.array_equal(graph.arrays[source].flat, first.flat):
            if graph.arrays[source].shape == first.shape:
                return source
            name = self.step("Reshape", lambda x: x.reshape(first.shape), source)
            graph.arrays[name], graph.sources[name] = first, graph.sources[source]
            return name
        weight = replace(graph.weight_of(name), is_original=False)
        return graph.add_array(first, weight if graph.sources[name] else None)

    def add(
        self,
        function: Callable[..., Any],
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        *,
        op: str = "",
        layer: nn.Module | None = None,
        outer: int | None = None,
    ) -> OpNode:
        """Add a call, by default from the first input to the outputs. `outer` is `Layout`'s."""
        inputs = self.inputs[:1] if inputs is None else inputs
        names = [name or self.graph.new_name() for name in outputs or self.outputs]
        node = OpNode(op or self.op, function, list(inputs), names, self.label, self.scope, layer)
        self.graph.measure(node, outer)
        self.graph.nodes.append(node)
        self.graph.link(node)
        return node

    def step(self, op: str, function: Callable[..., Any], input: str) -> str:
        """Add a call that prepares an input, and return the name of its result."""
        return self.add(function, [input], [""], op=op).outputs[0]

    def add_layer(
        self, layer: nn.Module, ports: Mapping[str, str], input: str = "", op: str = ""
    ) -> OpNode:
        """Add a call of a layer. `ports` names the input that holds each of its tensors."""
        members = {member: port for member, port in ports.items() if port in self.ports}
        for member, port in members.items():
            set_member(layer, member, self.array(port))
        node = self.add(call_layer, [input or self.inputs[0]], op=op, layer=layer.eval())
        node.members = {member: self.ports[port] for member, port in members.items()}
        return node


def call_layer(layer: nn.Module, *inputs: Any) -> Any:
    return layer(*inputs)


Translation = Callable[[NodeContext], object]
"""Adds the calls for one operator, or raises `Unsupported`."""
