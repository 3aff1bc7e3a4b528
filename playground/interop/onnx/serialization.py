"""From a graph to the bytes of a model. This is the one file that is written against `onnx`."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

from playground.errors import UserError
from playground.interop.onnx.graph import OnnxGraph, OnnxNode
from playground.interop.onnx.names import BATCH, INPUT, OUTPUT

# Left alone, `onnx` stamps its own newest versions, which runtimes refuse until they catch up.
# ONNX Runtime 1.20, the oldest that we support, reads up to opset 21 and IR version 10. Opset 20
# is the first to have Gelu, and IR version 9 was released with it.
OPSET, IR_VERSION = 20, 9

MAX_BYTES = 2**31 - 1
"""Protobuf's limit for one message."""

_FRAMING = 64
"""More than protobuf takes for an initializer's tags, lengths and shape, or for the graph's."""


def serialize(graph: OnnxGraph, metadata: Mapping[str, str]) -> bytes:
    model = _without_initializers(graph)
    helper.set_model_props(model, dict(metadata))
    _require_room(model, graph)
    for name, array in graph.initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return bytes(model.SerializeToString())


def _node(node: OnnxNode) -> onnx.NodeProto:
    made = helper.make_node(node.op, node.inputs, [node.name], node.name)
    made.attribute.extend(helper.make_attribute(*each) for each in node.attributes.items())
    return made


def _without_initializers(graph: OnnxGraph) -> onnx.ModelProto:
    nodes = [_node(each) for each in graph.nodes]
    values = {
        name: helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(signal.dtype)), (BATCH, *signal.shape)
        )
        for name, signal in graph.signals.items()
    }
    ends = [values.pop(INPUT)], [values.pop(OUTPUT)]
    return helper.make_model(
        helper.make_graph(nodes, "network", *ends, value_info=list(values.values())),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="Network Playground",
    )


def _require_room(model: onnx.ModelProto, graph: OnnxGraph) -> None:
    """Asked before the weights are copied in, since that much memory may not be there either."""
    size = model.ByteSize() + _FRAMING
    for name, array in graph.initializers.items():
        size += array.nbytes + len(name.encode()) + _FRAMING
    if size > MAX_BYTES:
        raise UserError(
            f"An ONNX file holds at most 2 GB, and this network needs {size / 2**30:.2f} GB. "
            "Make its largest layers smaller, or export it as a script."
        )
