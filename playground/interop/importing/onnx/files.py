"""Reads an .onnx file, with the data that it keeps beside it, and says what inputs it takes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import onnx
from onnx import NodeProto, TensorProto, external_data_helper, helper, inliner

from playground.errors import UserError
from playground.interop.importing.onnx.graph import Layout
from playground.interop.importing.records import ImportRefused, InputSpec
from playground.interop.onnx.serialization import MAX_BYTES
from playground.text import format_count

MIN_OPSET = 7
"""The first opset whose broadcasting is NumPy's."""
MAX_NODES = 100_000
_BATCH_NAME = re.compile(r".*batch.*|[nb]", re.IGNORECASE)
_SPECS: dict[int, str] = {
    **dict.fromkeys((TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE), "float32"),
    **dict.fromkeys((TensorProto.INT64, TensorProto.INT32), "int64"),
}


@dataclass(frozen=True)
class FileInput:
    """An input of the graph."""

    name: str
    spec: InputSpec
    element_type: int
    batch_axis: int
    batch_size: int | None
    """None if the file takes any."""

    @property
    def layout(self) -> Layout:
        sizes, axis = self.spec.shape, self.batch_axis
        return Layout((*sizes[:axis], 1, *sizes[axis:]), self.spec.dtype, axis)


def load_model(path: Path) -> onnx.ModelProto:
    """The model in a file, with its weights loaded and its functions written out."""
    model = _parse(path)
    if (version := opset_of(model)) < MIN_OPSET:
        raise ImportRefused(
            f"{path.name} uses ONNX opset {version}, and the oldest that can be imported is "
            f"{MIN_OPSET}. Export the model again."
        )
    try:
        _load_external_data(model, path)
        if model.functions:
            model = inliner.inline_local_functions(model)
    except (OSError, RuntimeError, ValueError, KeyError, onnx.checker.ValidationError) as error:
        raise UserError(f"{path.name} or its data is damaged: {error!s:.300}") from error
    if len(model.graph.node) > MAX_NODES:
        raise ImportRefused(f"{path.name} has more than {MAX_NODES:,} nodes.")
    return model


def opset_of(model: onnx.ModelProto) -> int:
    versions = (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return max(versions, default=onnx.defs.onnx_opset_version())


def _parse(path: Path) -> onnx.ModelProto:
    try:
        if not path.is_file():
            raise UserError(f"There is no file {path}.")
        _require_size(path, path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if content.startswith(b"version https://git-lfs"):
        raise UserError(f"{path.name} is a Git LFS pointer. Fetch the model with `git lfs pull`.")
    message = f"{path.name} is not an ONNX model, or is damaged or incomplete."
    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:  # Each implementation of protobuf has errors of its own.
        raise UserError(message) from error
    if not (model.graph.node and model.graph.output and model.opset_import):
        raise UserError(message)
    return model


def _require_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ImportRefused(
            f"{path.name} holds {size / 2**30:,.1f} GB, and at most 2 GB can be imported."
        )


def _attribute_tensors(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        yield from (attribute.t, *attribute.tensors)
        for graph in (attribute.g, *attribute.graphs):
            yield from graph.initializer
            yield from _attribute_tensors(graph.node)


def _load_external_data(model: onnx.ModelProto, path: Path) -> None:
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    tensors = [*model.graph.initializer, *_attribute_tensors(nodes)]
    external = list(filter(external_data_helper.uses_external_data, tensors))
    sizes = [
        abs(prod(tensor.dims)) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in external
    ]
    _require_size(path, path.stat().st_size + sum(sizes))
    folder = path.parent.resolve()
    for tensor, size in zip(external, sizes, strict=True):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        file = (folder / location).resolve()
        if not file.is_relative_to(folder):
            raise ImportRefused(
                f"{path.name} keeps weights in {location!r:.80}, which is outside its folder. "
                "Only files in the model's own folder are read."
            )
        if not file.is_file():
            raise UserError(
                f"{path.name} keeps its weights in {location!r:.80}, which is missing. "
                "Put that file beside it."
            )
        with file.open("rb") as stream:
            stream.seek(int(entries.get("offset", 0)))
            tensor.raw_data = stream.read(size)
        if len(tensor.raw_data) < size:
            raise UserError(f"{file.name}, which has the weights of {path.name}, is incomplete.")
        tensor.data_location = TensorProto.DEFAULT
        del tensor.external_data[:]


def file_inputs(model: onnx.ModelProto, given: Sequence[InputSpec], file: str) -> list[FileInput]:
    """The graph's inputs. `given` has the sizes that the file leaves open, in order or by name."""
    stored = {tensor.name for tensor in model.graph.initializer}
    values = [value for value in model.graph.input if value.name not in stored]
    names = [value.name for value in values]
    if not values:
        raise ImportRefused(f"{file} has no input.")
    specs = {spec.keyword or name: spec for spec, name in zip(given, names, strict=False)}
    if len(specs) < len(given) or not specs.keys() <= set(names):
        raise UserError(
            f"{file} has {format_count(len(names), 'input')}, {', '.join(map(str, names)):.200}, "
            f"which does not match {', '.join(spec.keyword or str(spec) for spec in given)}."
        )
    symbols: dict[str, int] = {}
    inputs = [_file_input(value, specs.get(value.name), symbols, file) for value in values]
    if len({input.batch_size for input in inputs} - {None}) > 1:
        raise ImportRefused(f"The inputs of {file} must begin with the same batch size.")
    return inputs


def _file_input(
    value: onnx.ValueInfoProto, given: InputSpec | None, symbols: dict[str, int], file: str
) -> FileInput:
    """`symbols` has the named sizes that earlier inputs were given, and gets this one's."""
    kind, subject = value.type.tensor_type, f"The input {value.name!r:.60} of {file}"
    if (dtype := _SPECS.get(kind.elem_type)) is None:
        raise ImportRefused(f"{subject} must be a tensor of floats, int32 or int64.")
    dims = [dim.dim_value if dim.dim_value > 0 else str(dim.dim_param) for dim in kind.shape.dim]
    if not kind.HasField("shape"):
        dims = [""] * (len(given.shape) + 1 if given else 2)
    if not dims:
        raise ImportRefused(f"{subject} is one number, but each input needs a batch axis.")
    # A recurrent network may take the steps first, and a state has its layers first.
    axis = next((axis for axis, dim in enumerate(dims) if _BATCH_NAME.fullmatch(str(dim))), 0)
    batch = dims.pop(axis)
    known = [dim if isinstance(dim, int) else symbols.get(dim, 0) for dim in dims]
    text = "x".join(str(size or "?") for size in known) or "scalar"
    if given is None and not all(known):
        raise UserError(
            f"{subject} has sizes that the file leaves open. Give the shape of one sample, "
            f"such as --input {text.replace('?', '32')}{':int64' if dtype == 'int64' else ''}."
        )
    shape = given.shape if given else tuple(known)
    if len(shape) != len(dims) or any(
        x not in (y, str(x)) for x, y in zip(dims, shape, strict=True)
    ):
        raise UserError(f"{subject} has samples of {text}, not {given}.")
    symbols |= {x: y for x, y in zip(dims, shape, strict=True) if isinstance(x, str) and x}
    batch_size = batch if isinstance(batch, int) else None
    return FileInput(value.name, InputSpec(shape, dtype), kind.elem_type, axis, batch_size)
