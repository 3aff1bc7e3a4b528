"""From a plan to a graph: each layer in turn, by its type, with blocks and repeats unrolled."""

from playground.export.onnx import activation, attention, dense, norm, recurrent, shaping, spatial
from playground.export.onnx.graph import Builder, Graph, LoweringTable
from playground.export.onnx.names import INPUT, OUTPUT, copies, value_name
from playground.model.plan import Network, Plan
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


def lower(plan: Plan, weights: Arrays) -> Graph:
    network = plan.finished().network
    graph = Graph(signals={INPUT: network.input.output})
    result = _add_network(graph, weights, network, "", INPUT)
    graph.call_it(result, OUTPUT, graph.signals[result])
    return graph


def _add_network(graph: Graph, weights: Arrays, network: Network, prefix: str, x: str) -> str:
    values = {network.input.node.id: x}
    for step in network.steps:
        module, inputs = prefix + step.attribute, [values[id] for id in step.sources]
        if step.bodies:
            (value,) = inputs
            for body, inner in copies(step, module):
                value = _add_network(graph, weights, body, inner, value)
        else:
            builder = Builder(graph, weights, module, module, step.inputs, step.output)
            value = LOWERINGS[type(step.layer)](builder, step.layer, *inputs)
            value = graph.call_it(value, value_name(module), step.output)
        values[step.node.id] = value
    return values[network.output]
