"""What the values in an exported graph are called.

A layer's output has the layer's name in `named_modules()`, "block1.conv1", and a weight has its
key. All else that a layer needs follows a slash: "encoder1/self_attn/Softmax". The parts of these
names are Python identifiers, so nothing that a user types can make two of them alike.
"""

from collections.abc import Iterator

from playground.model.document import NodePath
from playground.model.planning.plan import Plan, PlannedGraph, PlannedNode

INPUT, OUTPUT, BATCH = "input", "output", "batch"


def value_names(plan: Plan) -> dict[NodePath, str]:
    """The value that holds the input, and the output of each layer, in running order.

    Each is laid out as in the app, so a sequence is N×T×C. Blocks have no values of their own.
    """
    network = plan.require_program().network
    layers = {step.path: value_name(module) for step, module in _layers(network, "")}
    return {network.input.path: INPUT} | layers


def value_name(module: str) -> str:
    return f"{module} (layer)" if module in (INPUT, OUTPUT) else module


def copies(block: PlannedNode, module: str) -> Iterator[tuple[PlannedGraph, str]]:
    """Each repeat of a block, and what goes before the names of its layers."""
    for number, body in enumerate(block.bodies):
        yield body, f"{module}.{number}." if len(block.bodies) > 1 else f"{module}."


def _layers(network: PlannedGraph, prefix: str) -> Iterator[tuple[PlannedNode, str]]:
    for step in network.nodes:
        module = prefix + step.attribute
        if not step.bodies:
            yield step, module
        for body, inner in copies(step, module):
            yield from _layers(body, inner)
