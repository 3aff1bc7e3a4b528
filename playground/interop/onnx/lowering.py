"""From a plan to a graph: each layer in turn, by its type, with blocks and repeats unrolled."""

from playground.interop.onnx import activation, attention, dense, norm, recurrent, shaping, spatial
from playground.interop.onnx.graph import GraphBuilder, LoweringTable, OnnxGraph
from playground.interop.onnx.names import INPUT, OUTPUT, copies, value_name
from playground.model.planning.plan import Plan, PlannedGraph
from playground.training.state import Arrays

LOWERINGS: LoweringTable = {
    **activation.LOWERINGS,
    **attention.LOWERINGS,
    **dense.LOWERINGS,
    **norm.LOWERINGS,
    **recurrent.LOWERINGS,
    **shaping.LOWERINGS,
    **spatial.LOWERINGS,
}


def lower(plan: Plan, weights: Arrays) -> OnnxGraph:
    network = plan.require_program().network
    graph = OnnxGraph(signals={INPUT: network.input.output})
    result = _add_network(graph, weights, network, "", INPUT)
    graph.call_it(result, OUTPUT, graph.signals[result])
    return graph


def _add_network(
    graph: OnnxGraph, weights: Arrays, network: PlannedGraph, prefix: str, x: str
) -> str:
    values = {network.input.node.id: x}
    for step in network.nodes:
        module, inputs = prefix + step.attribute, [values[id] for id in step.sources]
        if step.bodies:
            (value,) = inputs
            for body, inner in copies(step, module):
                value = _add_network(graph, weights, body, inner, value)
        else:
            builder = GraphBuilder(graph, weights, module, module, step.inputs, step.output)
            value = LOWERINGS[type(step.layer)](builder, step.layer, *inputs)
            value = graph.call_it(value, value_name(module), step.output)
        values[step.node.id] = value
    return values[network.output]
