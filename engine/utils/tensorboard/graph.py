"""The graph of a model: the ops that one forward pass runs, grouped by the modules that ran them.

A tracer sees each op with its inputs. It does not see in-place writes and `Function`s, so those are
read from the autograd graph.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import engine
from engine._tensor import Tensor
from engine.autograd.graph import AutogradNode, Leaf, tensors_in
from engine.autograd.op import Op
from engine.autograd.tracing import trace_with
from engine.autograd.views import ViewOp, Write
from engine.nn import Module
from engine.utils.tensorboard.protobuf import integer, message, string
from engine.utils.tensorboard.summaries import tensor_shape

_GRAPH_VERSION = 22


@dataclass
class Node:
    """An op or a value. Slashes in its name put it inside boxes, and `inputs` are names."""

    name: str
    op: str
    inputs: list[str]
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.shape} = {self.op}({', '.join(self.inputs)})"

    def encode(self) -> bytes:
        """The fields of a `NodeDef` message."""
        shapes = message(2, message(1, tensor_shape(7, self.shape)))
        attribute = message(5, string(1, "_output_shapes"), shapes)
        inputs = b"".join(string(3, name) for name in self.inputs)
        return string(1, self.name) + string(2, self.op) + inputs + attribute


def encode(nodes: Sequence[Node]) -> bytes:
    """The fields of a `GraphDef` message."""
    version = message(4, integer(1, _GRAPH_VERSION))
    return b"".join(message(1, node.encode()) for node in nodes) + version


def trace(model: Module, inputs: Sequence[Any]) -> list[Node]:
    """Run `model(*inputs)` in evaluation mode. Return its inputs and what led to its outputs."""
    tracer = _GraphTracer()
    with ExitStack() as stack, engine.enable_grad():
        for module, scope in _scopes(model).items():
            stack.callback(setattr, module, "training", module.training)
            stack.enter_context(module.register_forward_pre_hook(partial(tracer.enter, scope)))
            stack.enter_context(module.register_forward_hook(tracer.leave, always_call=True))
            tracer.name_state(module, scope)
        stack.callback(model.train, model.training)  # A module may override `train`.
        model.eval()
        arguments = [tracer.add_input(value) for value in inputs]
        with trace_with(tracer):
            outputs = list(tensors_in(model(*arguments)))
    if not outputs:
        raise ValueError(f"add_graph needs a model that returns tensors, unlike {_title(model)}.")
    needed = {tracer.add("output", "output", [tracer.find(x)], x.shape) for x in outputs}
    for node in reversed(tracer.nodes):
        if node.name in needed or node.op == "input":
            needed.update([node.name, *node.inputs])
    return [node for node in tracer.nodes if node.name in needed]


class _GraphTracer:
    """Collects nodes, each after its inputs."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._scopes: list[str] = []
        self._uses: Counter[str] = Counter()
        self._running: object = None
        self._by_node: dict[AutogradNode, str] = {}
        self._by_tensor: dict[int, tuple[str, int, Tensor]] = {}
        """A tensor's name and count of writes. Holding the tensor reserves its id."""

    def __call__(self, operation: Any, arguments: tuple[Any, ...]) -> Any:
        is_op = isinstance(operation, Op)
        if operation is self._running or not (is_op or operation is Tensor.detach):
            return NotImplemented
        inputs = [self.find(tensor) for tensor in tensors_in(arguments)]
        self._running = operation
        try:
            result = Op.__call__(operation, *arguments) if is_op else operation(*arguments)
        finally:
            self._running = None
        title = operation.title if is_op else "detach"
        if isinstance(operation, ViewOp):  # It does this too, but only after the tracer returns.
            result._version = arguments[0]._version
        self._remember(result, self._add_here(title, inputs, result.shape))
        return result

    def add(
        self, scope: str, op: str, inputs: list[str], shape: Sequence[int], label: str = ""
    ) -> str:
        name = f"{scope}/{_plain(label or op)}"
        self._uses[name] += 1
        name += f"#{self._uses[name]}" if self._uses[name] > 1 else ""
        self.nodes.append(Node(name, op, inputs, tuple(shape)))
        return name

    def add_input(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            # A copy that requires grad, so that autograd records the writes of a frozen model too.
            value = value.detach().requires_grad_(value.is_floating_point()).clone()
        for tensor in tensors_in(value):
            self._remember(tensor, self.add("input", "input", [], tensor.shape))
        return value

    def name_state(self, module: Module, scope: str) -> None:
        parameters, buffers = module.named_parameters, module.named_buffers
        for kind, named in ("parameter", parameters), ("buffer", buffers):
            for name, tensor in named(recurse=False):
                if id(tensor) not in self._by_tensor:
                    self._remember(tensor, self.add(scope, kind, [], tensor._array.shape, name))

    def enter(self, scope: str, module: Module, arguments: Any) -> None:
        self._catch_up(arguments)
        self._scopes.append(scope)

    def leave(self, module: Module, arguments: Any, output: Any) -> None:
        self._catch_up(output)
        del self._scopes[-1:]

    def find(self, tensor: Tensor) -> str:
        """The name of the node that gave a tensor its present values."""
        if (node := tensor._edge()) is not None and not isinstance(node, Leaf):
            return self._find_node(node)
        if id(tensor) not in self._by_tensor:
            self._remember(tensor, self._add_here("constant", [], tensor.shape))
        name, writes, _ = self._by_tensor[id(tensor)]
        if writes != tensor._version.count:
            name = self._add_here("unrecorded_write", [name], tensor.shape)
            self._remember(tensor, name)
        return name

    def _find_node(self, wanted: AutogradNode) -> str:
        pending = [wanted]
        while pending:
            if (node := pending.pop()) in self._by_node:
                continue
            is_overwrite = isinstance(node, Write) and not node.steps
            sources = node.next_functions[1:] if is_overwrite else node.next_functions
            edges = [edge for edge, _ in sources if edge is not None]
            if unknown := [edge for edge in edges if edge not in self._by_node]:
                pending += [node, *unknown]
            elif is_overwrite and edges:
                self._by_node[node] = self._by_node[edges[0]]
            else:
                title = "constant" if isinstance(node, Leaf) else node.name().split("Backward")[0]
                inputs = [self._by_node[edge] for edge in edges]
                self._by_node[node] = self._add_here(title, inputs, node.shape)
        return self._by_node[wanted]

    def _catch_up(self, values: Any) -> None:
        """Add the nodes that the tracer did not see, while their module is still the current."""
        for tensor in tensors_in(values):
            self.find(tensor)

    def _add_here(self, op: str, inputs: list[str], shape: Sequence[int]) -> str:
        return self.add(self._scopes[-1] if self._scopes else "outside", op, inputs, shape)

    def _remember(self, tensor: Tensor, name: str) -> None:
        self._by_tensor[id(tensor)] = name, tensor._version.count, tensor
        if (node := tensor._edge()) is not None:
            self._by_node[node] = name


def _scopes(model: Module) -> dict[Module, str]:
    """A path for each module, such as "Net/Sequential[features]/Conv2d[0]"."""
    scopes = {model: _title(model)}
    for parent in model.modules():
        for name, child in parent.named_children():
            scopes.setdefault(child, f"{scopes[parent]}/{_title(child)}[{_plain(name)}]")
    return scopes


def _title(module: Module) -> str:
    return _plain(type(module).__name__)


def _plain(name: str) -> str:
    """A name without the characters that have a meaning in the names of nodes."""
    return re.sub("[/:^#]", "_", name)
