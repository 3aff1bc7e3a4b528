"""The names of the values in an exported graph.

A layer's output has the layer's name in `named_modules()`, such as "block1.conv1", and a weight has
its key in `state_dict()`. The other values of a layer follow a slash: "encoder1/self_attn/Softmax".
The parts of these names are Python identifiers, so no name that a user types can cause a clash.
"""

from collections.abc import Iterator

from playground.model.document import NodePath
from playground.model.planning.plan import Plan, PlannedGraph

INPUT, OUTPUT, BATCH = "input", "output", "batch"


def value_names(plan: Plan) -> dict[NodePath, str]:
    """The names of the input and of each layer's output, in running order.

    Each value is laid out as in the app, so a sequence is N×T×C. Blocks have no values.
    """
    layers = {path: value_name(name) for path, name in layer_names(plan).items()}
    return {plan.require_program().network.input.path: INPUT} | layers


def value_name(layer: str) -> str:
    """The name of a layer's output. It must differ from those of the graph's input and output."""
    return f"{layer} (layer)" if layer in (INPUT, OUTPUT) else layer


def layer_names(plan: Plan) -> dict[NodePath, str]:
    """Each layer's name as in `named_modules()`, in running order, with blocks unrolled."""
    return dict(_unroll(plan.require_program().network, ""))


def _unroll(network: PlannedGraph, prefix: str) -> Iterator[tuple[NodePath, str]]:
    for node in network.nodes:
        name = prefix + node.attribute
        if not node.bodies:
            yield node.path, name
        for number, body in enumerate(node.bodies):
            yield from _unroll(body, f"{name}.{number}." if len(node.bodies) > 1 else f"{name}.")
