"""The names of the values in an exported graph.

A layer's output has the layer's name in `named_modules()`, such as "block1.conv1", and any
further one its index too: "split1:1". A weight has its key in `state_dict()`. The other values of a
layer follow a slash: "encoder1/self_attn/Softmax".
The parts of these names are identifiers or numbers, so no name that a user types can cause a clash.
"""

import re

from playground.data.source import INPUT_FIELD
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, ValueRef
from playground.model.planning.program import Program

INPUT, OUTPUT, BATCH = "input", "output", "batch"
"""Further inputs and outputs of the graph are "input2", "output2" and so on."""
_ENDS = re.compile(rf"({INPUT}|{OUTPUT})\d*")


def model_arguments(program: Program) -> tuple[ValueRef, ...]:
    """The model's inputs, before one for each draw of noise. One must give the batch size."""
    return program.inference_arguments or (() if program.inference.is_random else (INPUT_FIELD,))


def value_names(plan: Plan) -> dict[OutputPort, str]:
    """The name of each output of each layer, in running order.

    Each value is laid out as in the app, so a sequence is N×T×C. Blocks have no values.
    """
    return {
        (path, index): f"{name}:{index}" if index else _layer_name(plan, name)
        for path, name in plan.require_program().inference.named_layers()
        for index in range(plan.nodes[path].output_count)
    }


def weight_name(key: str) -> str:
    return f"{key} (weight)" if _ENDS.fullmatch(key) else key


def _layer_name(plan: Plan, layer: str) -> str:
    return f"{layer} (layer)" if _ENDS.fullmatch(layer) or layer in plan.state_shapes else layer
