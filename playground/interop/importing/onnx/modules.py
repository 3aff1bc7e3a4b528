"""Builds the engine module that runs a graph, with a submodule for each of the original's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import methodcaller
from typing import Any, Self

import numpy as np

import engine
from engine import Tensor, nn
from playground.interop.importing.onnx.graph import OpGraph, OpNode, Scope, to_tensor
from playground.interop.importing.onnx.naming import Names

_BUFFER_KEY = re.compile(r"(^|[._])(mean|std|var|min|max|pe|mask|freq|cos|sin)$")


class RunningNode:
    """The node that is running. A module shares this with its copies."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.on_value: Callable[[str, Tensor], object] = lambda name, value: None

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass
class ModuleSteps:
    """What one call of a module does."""

    inputs: list[str]
    steps: list["OpNode | tuple[GraphModule, ModuleSteps]"]
    outputs: list[str]
    stored: dict[str, Any]
    """The graph's numbers, constant arrays and free weights."""
    position: RunningNode

    def run(self, inputs: Sequence[Tensor]) -> Any:
        values = dict(zip(self.inputs, inputs, strict=True))
        for step in self.steps:
            if isinstance(step, OpNode):
                self.position.label = step.label
                results = step.run(
                    [values.get(x) if x in values else self._get(x) for x in step.inputs]
                )
                for name, value in results.items():
                    self.position.on_value(name, value)
                values |= results
            else:
                module, call = step
                given = module(*(values[name] for name in call.inputs), program=call)
                values |= zip(call.outputs, given if call.outputs[1:] else [given], strict=True)
        outputs = tuple(values[name] for name in self.outputs)
        return outputs if outputs[1:] else outputs[0]

    def _get(self, name: str) -> Any:
        if not isinstance(value := self.stored[name], np.ndarray):
            return value
        tensor = to_tensor(value)
        return tensor.to(engine.get_default_dtype()) if tensor.is_floating_point() else tensor


class GraphModule(nn.Module):
    """A part of an ONNX graph. A module that is called twice has a program for each call."""

    _program: ModuleSteps

    def forward(self, *inputs: Tensor, program: ModuleSteps | None = None) -> Any:
        return (program or self._program).run(inputs)


def _new_module(name: str) -> GraphModule:
    """A module's class names it in messages, and a block on the canvas."""
    title = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    module: GraphModule = type(title if title.isidentifier() else "Block", (GraphModule,), {})()
    return module


def build_module(graph: OpGraph, names: Names, title: str, position: RunningNode) -> GraphModule:
    """The module takes and gives the batch first, wherever the file has it."""
    return _Builder(graph, names, title, position).root


def is_buffer(graph: OpGraph, name: str) -> bool:
    """Whether a free weight is kept from training. Most files do not say, so it is guessed."""
    weight = graph.weights[name]
    if weight.is_buffer is not None:
        return weight.is_buffer
    if not np.isfinite(graph.arrays[name]).all():
        return True
    if weight.key:
        return bool(_BUFFER_KEY.search(weight.key))
    return any(node.op in ("Sub", "Div") for node in graph.consumers[name])


class _Builder:
    def __init__(self, graph: OpGraph, names: Names, title: str, position: RunningNode) -> None:
        self._graph, self._position, self.root = graph, position, _new_module(title)
        self._blocks = _called_blocks(graph.nodes, names)
        used = {name for node in graph.nodes for name in node.inputs} - graph.producers.keys()
        self._stored: dict[str, Any] = graph.numbers | {
            name: array for name, array in graph.arrays.items() if name in used
        }
        self._layers = {path: node.layer for node, path in names.layers.items()}
        for node in graph.nodes:  # This order is the state_dict's.
            for name in node.inputs:
                if isinstance(self._stored.get(name), np.ndarray) and name in names.weights:
                    self._add_weight(name, names.weights[name])
            if node in names.layers:
                self._module(names.layers[node])
        steps = list(self._steps(graph.nodes, 0))
        self.root._program = self._with_batch_first(steps)

    def _module(self, path: Scope) -> Any:
        if not path:
            return self.root
        parent = self._module(path[:-1])
        if not hasattr(parent, path[-1]):
            layer = self._layers.get(path)
            parent.add_module(path[-1], _new_module(path[-1]) if layer is None else layer)
        return getattr(parent, path[-1])

    def _add_weight(self, name: str, path: Scope) -> None:
        module, tensor = self._module(path[:-1]), to_tensor(self._stored[name])
        if is_buffer(self._graph, name):
            module.register_buffer(path[-1], tensor)
        else:
            module.register_parameter(path[-1], nn.Parameter(tensor))
        self._stored[name] = getattr(module, path[-1])

    def _steps(self, nodes: list[OpNode], depth: int) -> Iterator[Any]:
        graph = self._graph
        for path, inner in _calls(nodes, self._blocks, depth):
            if not path:
                yield from inner
                continue
            members, made = set(inner), [name for node in inner for name in node.outputs]
            taken = dict.fromkeys(name for node in inner for name in node.inputs)
            inputs = [
                x for x in taken if x not in self._stored and graph.producers.get(x) not in members
            ]
            outputs = [x for x in made if x in graph.outputs or set(graph.consumers[x]) - members]
            steps = list(self._steps(inner, depth + 1))
            yield (
                self._module(path),
                ModuleSteps(inputs, steps, outputs, self._stored, self._position),
            )

    def _with_batch_first(self, steps: list[Any]) -> ModuleSteps:
        graph, label = self._graph, self._position.label
        inputs, outputs = list(graph.inputs), list(graph.outputs)
        for index, name in enumerate(inputs):
            if axis := graph.layouts[name].axis:
                inputs[index] = graph.new_name()
                order = (*range(1, axis + 1), 0, *range(axis + 1, len(graph.layouts[name].shape)))
                move = methodcaller("permute", order)
                steps.insert(0, OpNode("Transpose", move, [inputs[index]], [name], label, ()))
        for index, name in enumerate(graph.outputs):
            outputs[index], move_back = graph.new_name(), graph.layouts[name].batch_first
            steps.append(OpNode("Transpose", move_back, [name], [outputs[index]], label, ()))
        return ModuleSteps(inputs, steps, outputs, self._stored, self._position)


def _calls(
    nodes: list[OpNode], blocks: Mapping[OpNode, list[Scope]], depth: int
) -> Iterator[tuple[Scope, list[OpNode]]]:
    """Split nodes into the calls of the blocks at one depth. Those in none get the path ()."""
    for paths, group in groupby(nodes, lambda node: blocks[node][depth : depth + 1]):
        run = list(group)
        marks, size = [(node.op, node.layer) for node in run], len(run)
        if paths and any(node.layer is not None for node in run):
            # The same layers again, in the same order, are another call.
            sizes = (n for n in range(1, size + 1) if size % n == 0)
            size = next(n for n in sizes if marks == marks[:n] * (len(run) // n))
        for start in range(0, len(run), size):
            yield paths[0] if paths else (), run[start : start + size]


def _called_blocks(nodes: list[OpNode], names: Names) -> dict[OpNode, list[Scope]]:
    """Each node's blocks, without the containers whose children are called from outside."""
    calls: defaultdict[Scope, set[tuple[str, ...]]] = defaultdict(set)
    for depth in range(max(map(len, names.blocks.values()), default=0)):
        for path, call in _calls(nodes, names.blocks, depth):
            calls[path].add(tuple(node.op for node in call))
    return {node: [path for path in names.blocks[node] if len(calls[path]) == 1] for node in nodes}
