"""Turns a traced graph into the bytes of an ONNX model."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import onnx
from onnx import helper, numpy_helper

from playground.data.features import field_features
from playground.data.readers.texts import PADDING_ID, UNKNOWN_ID
from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.interop.onnx.graph import IR_VERSION, OPSET, onnx_dtype
from playground.interop.onnx.names import BATCH
from playground.interop.onnx.tracing import NetworkTracer
from playground.model.planning.plan import Plan
from playground.training.state import Arrays

MAX_BYTES = 2**31 - 1
"""Protobuf's limit for one message."""

_FRAMING_BYTES = 64
"""More than protobuf takes for an initializer's tags, lengths and shape, or for the graph's."""


def serialize(tracer: NetworkTracer, plan: Plan) -> bytes:
    """The model's bytes, without the nodes and initializers that no layer's output needs."""
    names, needed, nodes = tracer.public_names, set(tracer.public_names), []
    for node in reversed(tracer.graph.nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            for values in (node.input, node.output):
                values[:] = [names.get(name, name) for name in values]
            node.name = node.output[0]
            nodes.append(node)
    infos = {
        name: helper.make_tensor_value_info(name, onnx_dtype(spec.dtype), (BATCH, *spec.shape))
        for name, spec in tracer.specs.items()
    }
    ends = list(map(infos.pop, tracer.inputs)), list(map(infos.pop, tracer.results))
    model = helper.make_model(
        helper.make_graph(nodes[::-1], "network", *ends, value_info=list(infos.values())),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="Network Playground",
    )
    helper.set_model_props(model, _metadata(plan, tracer.inputs))
    arrays = {name: array for name, array in tracer.graph.initializers.items() if name in needed}
    _check_size(model, arrays)
    for name, array in arrays.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return bytes(model.SerializeToString())


def _check_size(model: onnx.ModelProto, initializers: Arrays) -> None:
    """Runs before the weights are copied in, since that much memory may not be free either."""
    size = model.ByteSize() + _FRAMING_BYTES
    for name, array in initializers.items():
        size += array.nbytes + len(name.encode()) + _FRAMING_BYTES
    if size > MAX_BYTES:
        raise UserError(
            f"An ONNX file holds at most 2 GB, and this network needs {size / 2**30:.2f} GB. "
            "Make its largest layers smaller, or export it as a script."
        )


def _metadata(plan: Plan, inputs: Mapping[str, str]) -> dict[str, str]:
    """What a model's user must know. Each entry is JSON, and is left out if it does not apply.

    input:   {"mean", "std"}. The model takes (x − mean) / std. Lists are by channel.
    tokens:  The token of each id, in place of `input`, if the model takes ids.
    text:    {"length", "padding", "unknown"}, if each sample is a text's ids and then padding.
    series:  [{"name", "mean", "std"}, …] for each feature of a window, if the model forecasts.
    classes: The name of each class, by index.
    targets: [{"name", "mean", "std"}, …]. The model gives (value − mean) / std.
    inputs:  What each input is, unless the data's input is the only one.
    fields:  The mean and std, or the labels, of each further field that the model takes.
    """
    data, head = plan.data, plan.head
    others = (data.fields[x] for x in plan.require_program().inference.fields if x != INPUT_FIELD)
    text = {"length": data.input_shape[0], "padding": PADDING_ID, "unknown": UNKNOWN_ID}
    features = field_features(plan.document.data, data.fields[INPUT_FIELD]) if data.forecast else []
    entries = {
        "input": None if data.tokens else {"mean": data.mean, "std": data.std},
        "tokens": data.tokens,
        "text": text if data.has_texts else None,
        "series": [{"name": x.name, "mean": x.mean, "std": x.std} for x in features],
        "classes": head.classes if head else None,
        "targets": [asdict(target) for target in head.scales] if head else None,
        "inputs": None if list(inputs.values()) == [f"field {INPUT_FIELD}"] else inputs,
        "fields": {x.name: x.labels or {"mean": x.mean, "std": x.std} for x in others},
    }
    return {key: json.dumps(entry) for key, entry in entries.items() if entry}
