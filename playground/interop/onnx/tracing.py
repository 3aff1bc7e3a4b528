"""Runs a planned network on placeholders, and lowers each engine operation as it is called."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from onnx import checker, shape_inference

import engine
from engine import Tensor, nn
from engine.autograd.fused import Fused
from engine.autograd.op import Op
from engine.autograd.tracing import trace_with
from playground.errors import UserError
from playground.interop.onnx.graph import GraphBuilder
from playground.interop.onnx.lowerings import LOWERINGS
from playground.interop.onnx.names import INPUT, OUTPUT, model_arguments, value_names, weight_name
from playground.layers import TensorSpec, ValueType, helpers
from playground.layers.base import numbered_ports
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedNode, ValueRef
from playground.training.network import OutputRecorder, PlannedNetwork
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
                graph.add_weight(weight_name(name), tensor, weights[name])
        tracer = NetworkTracer(plan, graph)
        tracer.run(net)
    return tracer


def _skip_random_init(operation: Any, arguments: tuple[Any, ...]) -> Any:
    """Only the shapes of the modules' weights are used, and drawing their values is slow."""
    return arguments[0] if operation in (Tensor.uniform_, Tensor.normal_) else NotImplemented


class NetworkTracer(OutputRecorder):
    """Adds one forward pass to a graph, and notes which value is the output of each layer."""

    def __init__(self, plan: Plan, graph: GraphBuilder) -> None:
        self.graph, self._plan, self._program = graph, plan, plan.require_program()
        self._layer_names = dict(self._program.inference.named_layers())
        self._value_names = value_names(plan)
        self.inputs: dict[str, str] = {}
        """What each input of the graph is, in words, by its name."""
        self.results = numbered_ports(OUTPUT, len(self._program.inference.results))
        self.public_names: dict[str, str] = {}
        """The final name of each value that is an end of the graph or a layer's output."""
        self.specs: dict[str, TensorSpec] = {}
        """The shape and dtype of those values, by final name."""
        self._path: NodePath = ()
        """The node that is running."""
        self._modules = [""]
        """The modules that are running, outermost first, by their names within the layer's."""

    def run(self, net: PlannedNetwork) -> None:
        """Run the network once. Module hooks keep track of the scope of new names."""
        inference, size = self._program.inference, self.graph.batch_size
        given = {ref: self._add_argument(ref) for ref in model_arguments(self._program)}
        modules = (net.forward_context(path).module for path in self._layer_names)
        roots = {module for module in modules if isinstance(module, nn.Module)}
        try:
            with ExitStack() as hooks, engine.no_grad(), trace_with(self._lower):
                # A layer may lie below another, and then goes by its own name.
                names = {x: name for root in roots for name, x in root.named_modules()}
                for module, name in (names | dict.fromkeys(roots, "")).items():
                    hooks.enter_context(
                        module.register_forward_pre_hook(partial(self._enter, name))
                    )
                    hooks.enter_context(module.register_forward_hook(self._leave))
                results = net(inference, given, size, (), self)
        except (RuntimeError, checker.ValidationError, shape_inference.InferenceError) as error:
            layer = self._plan.qualified_name(self._path)
            message = f"{layer} cannot be exported to ONNX. {error} Export a script instead."
            raise UserError(message) from error
        for name, output, ref in zip(self.results, results, inference.results, strict=True):
            self._publish(output, name, inference.spec_of(ref))

    def _add_argument(self, ref: ValueRef) -> Tensor:
        if isinstance(ref, str):
            field = self._plan.data.fields[ref]
            spec = TensorSpec(field.shape, ValueType.IDS if field.labels else ValueType.NUMBERS)
            return self._add_input(f"field {ref}", spec)
        description = f"value of {self._plan.output_name(((ref[0],), ref[1]))}"
        return self._add_input(description, self._program.network.spec_of(ref))

    def _add_input(self, description: str, spec: TensorSpec) -> Tensor:
        name = numbered_ports(INPUT, len(self.inputs) + 1)[-1]
        self.inputs[name], self.public_names[name], self.specs[name] = description, name, spec
        return self.graph.add_placeholder(name, (self.graph.batch_size, *spec.shape), spec.dtype)

    def on_inputs(self, node: PlannedNode, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self._path = node.path
        return inputs

    def on_output(self, node: PlannedNode, index: int, output: Tensor) -> Tensor:
        name = self._value_names.get((node.path, index))
        return self._publish(output, name, node.outputs[index]) if name else output

    def _enter(self, module: str, *hook_arguments: Any) -> None:
        self._modules.append(module and f".{module}")

    def _leave(self, module: nn.Module, arguments: Any, output: Any) -> Tensor | None:
        """Noise becomes an input of the model, so that its results can be repeated and checked."""
        self._modules.pop()
        if not isinstance(module, helpers.NoiseSource):
            return None
        kind = "uniform" if module.uniform else "normal"
        layer = self._plan.qualified_name(self._path)
        return self._add_input(f"{kind} noise for {layer}", TensorSpec(module.shape))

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
        layer = self._layer_names.get(self._path, "")
        self.graph.scope = layer + re.sub(r"\.(?!\d)", "/", self._modules[-1])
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
