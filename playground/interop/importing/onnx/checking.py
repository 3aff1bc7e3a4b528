"""Checks the module that was made from a file against ONNX Runtime's results for that file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

import engine
from engine import nn
from playground.interop.importing.onnx.files import FileInput
from playground.interop.importing.onnx.graph import Graph, to_tensor
from playground.interop.importing.onnx.modules import Position
from playground.interop.importing.records import ImportRefused

_SAMPLES = 3
_MAX_INNER_VALUES = 24
"""An untrained network's output may hardly depend on its layers, so some of theirs count too."""
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 5e-2
"""As a fraction of the largest value, for a file in float32 and for one in float16."""


def check_module(
    module: nn.Module,
    graph: Graph,
    position: Position,
    model: onnx.ModelProto,
    inputs: Sequence[FileInput],
    file: str,
) -> None:
    """Raise `ImportRefused` unless both agree on random samples. This changes `model`."""
    batch_size = max(input.batch_size or 0 for input in inputs) or _SAMPLES
    samples = _random_samples(module, inputs, batch_size * -(-_SAMPLES // batch_size))
    given = {name for node in model.graph.node for name in node.output}
    inner = [
        node.outputs[0]
        for node in graph.nodes
        if node.outputs[0] in given and node.outputs[0] in graph.layouts
    ]
    inner = inner[:: len(inner) // _MAX_INNER_VALUES + 1]
    names = [*inner, *(value.name for value in model.graph.output)]
    pairs = dict(zip(names, [*inner, *graph.outputs], strict=True))
    batches = _run_file(model, list(pairs), inputs, samples, batch_size, file)

    values = {
        input.name: x.movedim(0, input.batch_axis)
        for input, x in zip(inputs, map(to_tensor, samples), strict=True)
    }
    position.on_value = lambda name, x: name in pairs.values() and values.update({name: x})
    with engine.no_grad():
        module(*(to_tensor(x[:_SAMPLES]) for x in samples))
    position.on_value = lambda name, value: None

    is_half = any(tensor.data_type == TensorProto.FLOAT16 for tensor in model.graph.initializer)
    for index, name in enumerate(pairs.values()):
        layout = graph.layouts[name]
        parts = [to_tensor(batch[index]).reshape(layout.shape_at(batch_size)) for batch in batches]
        expected = engine.cat(list(map(layout.batch_first, parts)))[:_SAMPLES].numpy()
        actual = layout.batch_first(values[name])[:_SAMPLES].numpy()
        if not _agree(actual, expected, _HALF_TOLERANCE if is_half else _TOLERANCE):
            raise ImportRefused(
                f"{graph.producers[name].label}: the import's values differ from ONNX Runtime's "
                "by here, so this node or one before it cannot be imported."
            )


def _random_samples(module: nn.Module, inputs: Sequence[FileInput], count: int) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    rows = [x.num_embeddings for x in module.modules() if isinstance(x, nn.Embedding)]
    return [
        random.integers(min(rows, default=2), size=(count, *input.spec.shape))
        if input.spec.has_ids
        else random.random((count, *input.spec.shape), np.float32) + 0.05
        for input in inputs
    ]


def _run_file(
    model: onnx.ModelProto,
    names: list[str],
    inputs: Sequence[FileInput],
    samples: Sequence[np.ndarray],
    batch_size: int,
    file: str,
) -> list[list[np.ndarray]]:
    """The values of these names, for each batch of the samples."""
    _set_to_evaluation(model)
    present = {value.name for value in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=x) for x in names if x not in present)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, engine.get_num_threads()
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
        return [
            session.run(names, _feed(inputs, [x[start : start + batch_size] for x in samples]))
            for start in range(0, len(samples[0]), batch_size)
        ]
    except Exception as error:  # Its errors share no other base.
        raise ImportRefused(
            f"ONNX Runtime cannot run {file}, so its import cannot be checked. {error!s:.400}"
        ) from error


def _feed(inputs: Sequence[FileInput], batch: Sequence[np.ndarray]) -> dict[str, Any]:
    return {
        input.name: np.moveaxis(x, 0, input.batch_axis).astype(
            helper.tensor_dtype_to_np_dtype(input.element_type), "C"
        )
        for input, x in zip(inputs, batch, strict=True)
    }


def _set_to_evaluation(model: onnx.ModelProto) -> None:
    """A file may have been exported in training mode, to keep its BatchNorm and Dropout."""
    for node in model.graph.node:
        if node.op_type == "Dropout":
            del node.input[2:]
        elif node.op_type == "BatchNormalization":
            del node.output[1:]
            for attribute in node.attribute:
                if attribute.name == "training_mode":
                    attribute.i = 0


def _agree(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    expected = expected.astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return bool(np.allclose(actual, expected, 0, tolerance * scale + 1e-30, equal_nan=True))
