"""Turns an .onnx file into an engine module that is known to compute the same."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import engine
from engine import nn
from playground.interop.importing.onnx.checking import check_module
from playground.interop.importing.onnx.exporters import Exporter, exporter_of
from playground.interop.importing.onnx.files import file_inputs, load_model
from playground.interop.importing.onnx.fusion import fuse_layers
from playground.interop.importing.onnx.graph import Initializer, OpGraph
from playground.interop.importing.onnx.modules import RunningNode, build_module, is_buffer
from playground.interop.importing.onnx.naming import Names, choose_names
from playground.interop.importing.onnx.translation import translate
from playground.interop.importing.records import InputSpec
from playground.layers.constants import MAX_VALUES


@dataclass(frozen=True)
class FileModel:
    """The model in a file, in evaluation mode."""

    module: nn.Module
    inputs: tuple[InputSpec, ...]
    locate: Callable[[], str]
    """Names the file and the node that is running."""
    notes: tuple[str, ...]


def read_model(path: Path, given: Sequence[InputSpec] = ()) -> FileModel:
    """Read and check a file. `given` has the shapes of inputs whose sizes it leaves open."""
    model, file = load_model(path), path.name
    inputs, exporter = file_inputs(model, given, file), exporter_of(model)
    inputs.sort(key=lambda input: input.name != exporter.main_input)
    position = RunningNode(file)
    with engine.no_grad(), engine.random.fork_rng(devices=[]):
        graph = translate(model, inputs, exporter, file)
        fuse_layers(graph)
        _freeze_fixed_layers(graph, exporter)
        _store_large_constants(graph)
        names = choose_names(graph, exporter)
        module = build_module(graph, names, re.sub(r"\W", "_", path.stem), position).eval()
        check_module(module, graph, position, model, inputs)
    notes = [
        f"Read {file} as an engine module, which gives the same results as ONNX Runtime.",
        *_guesses(graph, names),
    ]
    if model.producer_name == "pytorch" and _has_merged_batch_norm(graph, exporter):
        notes.append(
            "The exporter has merged BatchNorm layers into the layers before them, so these "
            "weights do not fit the original class. To keep them apart, import the Python class."
        )
    specs = tuple(input.spec for input in inputs)
    return FileModel(module, specs, lambda: position.label, tuple(notes))


def _freeze_fixed_layers(graph: OpGraph, exporter: Exporter) -> None:
    """A fixed filter or matrix, such as a Sobel kernel, must not begin to learn."""
    for node in graph.nodes:
        if node.layer is not None and (name := node.members.get("weight")):
            is_constant = not graph.sources[name] and graph.arrays[name].size > 1
            if graph.weight_of(name).is_buffer or (is_constant and exporter.marks_constants):
                node.layer.requires_grad_(False)


def _store_large_constants(graph: OpGraph) -> None:
    """A constant that is too large for a card becomes a buffer."""
    for name in {name for node in graph.nodes for name in node.inputs} & graph.arrays.keys():
        array = graph.arrays[name]
        if array.size > MAX_VALUES and array.dtype.kind == "f" and not graph.sources[name]:
            graph.add_array(array, Initializer(is_buffer=True), name)


def _guesses(graph: OpGraph, names: Names) -> list[str]:
    """A note on the free weights that were made buffers without the file's word for it."""
    keys = [
        ".".join(path)
        for name, path in names.weights.items()
        if graph.weights[name].is_buffer is None and is_buffer(graph, name)
    ]
    note = (
        f"The file does not say which tensors learn. These are kept fixed: {', '.join(keys):.300}."
    )
    return [note] if keys else []


def _has_merged_batch_norm(graph: OpGraph, exporter: Exporter) -> bool:
    if exporter.original_keys:
        kept = sum(node.op == "BatchNormalization" for node in graph.nodes)
        return sum(key.endswith("running_var") for key in exporter.original_keys) > kept
    biases = (node.members.get("bias") for node in graph.nodes if node.op == "Conv")
    return any(name and not graph.weight_of(name).key for name in biases)
