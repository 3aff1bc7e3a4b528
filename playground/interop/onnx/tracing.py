"""Runs a planned network on placeholders, and lowers each engine operation as it is called."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from onnx import checker, shape_inference

import engine
from engine import Tensor
from engine.autograd.fused import Fused
from engine.autograd.op import Op
from engine.autograd.tracing import trace_with
from playground.errors import UserError
from playground.interop.onnx.graph import GraphBuilder
from playground.interop.onnx.lowerings import LOWERINGS
from playground.interop.onnx.names import INPUT, OUTPUT, value_name
from playground.layers import TensorSpec
from playground.model.document import NodePath
from playground.model.planning.plan import Plan, PlannedNode
from playground.training.network import OutputRecorder, PlannedNetwork, named_layers
from playground.training.state import Arrays

_BATCH_SIZES = 37, 41
"""Primes, which a network's own sizes seldom equal. See Note [Dynamic batch] in `graph.py`."""


def trace(plan: Plan, weights: Arrays) -> "NetworkTracer":
    """Trace a network in evaluation mode. Raises `UserError` if a layer cannot be exported."""
    with trace_with(_skip_random_init):
        net = PlannedNetwork(plan.require_program().network, seed=0).eval()
    graph = None
    for batch_size in _BATCH_SIZES:
        graph = GraphBuilder(batch_size, first_trace=graph)
        for name, tensor in net.state_dict(keep_vars=True).items():
            if tensor.is_floating_point():
                graph.add_weight(name, tensor, weights[name])
        tracer = NetworkTracer(plan, graph)
        tracer.run(net)
    return tracer


def _skip_random_init(operation: Any, arguments: tuple[Any, ...]) -> Any:
    """Only the shapes of the modules' weights are used, and drawing their values is slow."""
    return arguments[0] if operation in (Tensor.uniform_, Tensor.normal_) else NotImplemented


class NetworkTracer(OutputRecorder):
    """Adds one forward pass to a graph, and notes which value is the output of each layer."""

    def __init__(self, plan: Plan, graph: GraphBuilder) -> None:
        network = plan.require_program().network
        self.graph, self._plan, self._layer_names = graph, plan, dict(named_layers(network))
        self.public_names = {INPUT: INPUT}
        """The final name of each value that is an end of the graph or a layer's output."""
        self.specs = {INPUT: network.input.output}
        """The shape and dtype of those values, by final name."""
        self._path: NodePath = ()
        """The node that is running."""
        self._modules: list[str] = []
        """The names of the modules that are running, outermost first."""

    def run(self, net: PlannedNetwork) -> None:
        """Run the network once. Module hooks keep track of the scope of new names."""
        spec = self.specs[INPUT]
        x = self.graph.add_placeholder(INPUT, (self.graph.batch_size, *spec.shape), spec.dtype)
        for name, module in net.named_modules():
            module.register_forward_pre_hook(partial(self._enter, name))
            module.register_forward_hook(self._leave)
        try:
            with engine.no_grad(), trace_with(self._lower):
                output = net(x, self)
        except (RuntimeError, checker.ValidationError, shape_inference.InferenceError) as error:
            layer = self._plan.qualified_name(self._path)
            message = f"{layer} cannot be exported to ONNX. {error} Export a script instead."
            raise UserError(message) from error
        self._publish(output, OUTPUT, self.specs[self.public_names[self.graph.name_of(output)]])

    def on_inputs(self, node: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self._path = node.path
        return inputs

    def on_output(self, node: PlannedNode, output: Tensor) -> Tensor:
        if node.path not in self._layer_names:
            return output
        return self._publish(output, value_name(self._layer_names[node.path]), node.output)

    def _enter(self, module: str, *hook_arguments: Any) -> None:
        self._modules.append(module)

    def _leave(self, *hook_arguments: Any) -> None:
        self._modules.pop()

    def _publish(self, value: Tensor, name: str, spec: TensorSpec) -> Tensor:
        """Give a value its final name. One that has a name already gets an Identity node."""
        graph = self.graph
        is_new = graph.is_traced(value) and graph.name_of(value) not in self.public_names
        if not is_new or graph.name_of(value) in graph.initializers:
            graph.scope = name
            value = graph.op("Identity", value)
        self.public_names[graph.name_of(value)], self.specs[name] = name, spec
        return value

    def _lower(self, operation: Any, arguments: tuple[Any, ...]) -> Any:
        """Add the nodes for one operation. This is the tracer that the engine calls."""
        layer = self._layer_names[self._path]
        self.graph.scope = layer + re.sub(r"\.(?!\d)", "/", self._modules[-1][len(layer) :])
        if not isinstance(operation, Op):
            lowering = LOWERINGS.get(operation)
            return lowering(self.graph, *arguments) if lowering else NotImplemented
        if not any(map(self.graph.is_traced, arguments)):
            return NotImplemented  # The op runs, and its result becomes a constant.
        lowering = LOWERINGS.get(type(operation))
        result = lowering(self.graph, operation, *arguments) if lowering else NotImplemented
        if result is not NotImplemented:
            return result
        if isinstance(operation, Fused):
            return operation.definition(*arguments)
        raise NotImplementedError(f"It uses the op {operation.title}, which has no ONNX form.")
