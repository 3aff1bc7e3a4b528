"""The names of the values in an exported graph.

A layer's output has the layer's name in `named_modules()`, such as "block1.conv1", and a weight has
its key in `state_dict()`. The other values of a layer follow a slash: "encoder1/self_attn/Softmax".
The parts of these names are Python identifiers, so no name that a user types can cause a clash.
"""

from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training.network import named_layers

INPUT, OUTPUT, BATCH = "input", "output", "batch"


def value_names(plan: Plan) -> dict[NodePath, str]:
    """The names of the input and of each layer's output, in running order.

    Each value is laid out as in the app, so a sequence is N×T×C. Blocks have no values.
    """
    network = plan.require_program().network
    layers = {path: value_name(name) for path, name in named_layers(network)}
    return {network.input.path: INPUT} | layers


def value_name(layer: str) -> str:
    """The name of a layer's output. It must differ from those of the graph's input and output."""
    return f"{layer} (layer)" if layer in (INPUT, OUTPUT) else layer
