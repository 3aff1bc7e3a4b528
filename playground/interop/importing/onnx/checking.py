"""Checks the module that was made from a file against ONNX Runtime's results for that file."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

import engine
from engine import Tensor, nn
from playground.interop.importing.onnx.files import FileInput
from playground.interop.importing.onnx.graph import Layout, OpGraph, to_tensor
from playground.interop.importing.onnx.modules import RunningNode
from playground.interop.importing.records import ImportRefused

_SAMPLES = 3
_MAX_INNER_VALUES = 24
"""An untrained network's output may hardly depend on its layers, so some of theirs count too."""
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 5e-2
"""As a fraction of the largest value, for a file in float32 and for one in float16."""


def check_module(
    module: nn.Module,
    graph: OpGraph,
    position: RunningNode,
    model: onnx.ModelProto,
    inputs: Sequence[FileInput],
) -> None:
    """Raise `ImportRefused` unless both agree on random samples. This changes `model`."""
    file, layouts = position.label, graph.layouts
    given = {name for node in model.graph.node for name in node.output} & layouts.keys()
    inner = [node.outputs[0] for node in graph.nodes if node.outputs[0] in given]
    names = {name: name for name in inner[:: len(inner) // _MAX_INNER_VALUES + 1]}
    names |= zip((value.name for value in model.graph.output), graph.outputs, strict=True)
    noise = [node.outputs[0] for node in graph.nodes if node.op == "Noise"]
    values = _run_module(module, position, inputs, {*names.values(), *noise})

    types = {input.name: input.element_type for input in inputs}
    types |= dict.fromkeys(noise, TensorProto.FLOAT)
    batch_size = graph.batch_size
    feeds = [
        {x: _batch(values[x], layouts[x], start, batch_size, kind) for x, kind in types.items()}
        for start in range(0, _SAMPLES, batch_size)
    ]
    _make_repeatable(model, noise)
    batches = _run_file(model, list(names), feeds, file)

    is_half = any(tensor.data_type == TensorProto.FLOAT16 for tensor in model.graph.initializer)
    for index, name in enumerate(names.values()):
        layout = layouts[name]
        parts = [to_tensor(batch[index]).reshape(layout.shape_at(batch_size)) for batch in batches]
        expected = engine.cat(list(map(layout.batch_first, parts)))[:_SAMPLES].numpy()
        actual = layout.batch_first(values[name]).numpy()
        if not _agree(actual, expected, _HALF_TOLERANCE if is_half else _TOLERANCE):
            raise ImportRefused(
                f"{graph.producers[name].label}: the import's values differ from ONNX Runtime's "
                "by here, so this node or one before it cannot be imported."
            )


def _run_module(
    module: nn.Module, position: RunningNode, inputs: Sequence[FileInput], names: Collection[str]
) -> dict[str, Tensor]:
    """Random inputs and the values of these names for them, each laid out as in the file."""
    random, values, samples = np.random.default_rng(0), {}, []
    rows = min((x.num_embeddings for x in module.modules() if type(x) is nn.Embedding), default=2)
    for input in inputs:
        shape = _SAMPLES, *input.spec.shape
        is_ids = input.spec.has_ids
        x = to_tensor(random.integers(rows, size=shape) if is_ids else random.uniform(0, 1, shape))
        values[input.name] = x.movedim(0, input.batch_axis)
        samples.append(x)
    position.on_value = lambda name, x: name in names and values.update({name: x})
    try:
        module(*samples)
    except (RuntimeError, IndexError, ValueError) as error:
        raise ImportRefused(f"{position.label}: it fails on random samples. {error}") from error
    finally:
        position.on_value = lambda name, x: None
    return values


def _batch(x: Tensor, layout: Layout, start: int, size: int, element_type: int) -> np.ndarray:
    """A batch of the file's size, from this sample on, with the samples repeated to fill it."""
    samples = x.numpy().reshape(layout.elements_before_batch, _SAMPLES, -1)
    batch = samples.take(range(start, start + size), 1, mode="wrap").reshape(layout.shape_at(size))
    return np.array(batch, helper.tensor_dtype_to_np_dtype(element_type))


def _make_repeatable(model: onnx.ModelProto, noise: Collection[str]) -> None:
    """Make inputs of the noise, and undo training mode, which keeps BatchNorm in an export."""
    for index, node in reversed(list(enumerate(model.graph.node))):
        if any(name in noise for name in node.output):
            input = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None)
            model.graph.input.append(input)
            del model.graph.node[index]
        elif node.op_type == "Dropout":
            del node.input[2:]
        elif node.op_type == "BatchNormalization":
            del node.output[1:]
            for attribute in node.attribute:
                if attribute.name == "training_mode":
                    attribute.i = 0


def _run_file(
    model: onnx.ModelProto, names: list[str], feeds: Sequence[Mapping[str, np.ndarray]], file: str
) -> list[list[np.ndarray]]:
    """The values of these names, for each batch."""
    present = {value.name for value in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=x) for x in names if x not in present)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, engine.get_num_threads()
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
        return [session.run(names, feed) for feed in feeds]
    except Exception as error:  # Its errors share no other base.
        raise ImportRefused(
            f"ONNX Runtime cannot run {file}, so its import cannot be checked. {error!s:.400}"
        ) from error


def _agree(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    expected = expected.astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(actual, expected, 0, tolerance * scale + 1e-30, equal_nan=True))
