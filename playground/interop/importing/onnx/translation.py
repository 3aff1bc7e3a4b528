"""Walks the nodes of a file: folds those that are constant, and translates the rest."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, defs, helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from playground.interop.importing.onnx.arithmetic import ARITHMETIC
from playground.interop.importing.onnx.attention import translate_attention
from playground.interop.importing.onnx.context import NodeContext
from playground.interop.importing.onnx.exporters import Exporter
from playground.interop.importing.onnx.files import FileInput, opset_of
from playground.interop.importing.onnx.graph import Initializer, OpGraph, Unsupported
from playground.interop.importing.onnx.layers import LAYERS
from playground.interop.importing.onnx.recurrent import RECURRENT
from playground.interop.importing.onnx.shaping import SHAPING, repeat_for_batch
from playground.interop.importing.records import ImportRefused
from playground.layers import Shape

TRANSLATIONS = ARITHMETIC | SHAPING | LAYERS | RECURRENT | {"Attention": translate_attention}
MAX_VALUE_SIZE = 2**28
"""The most elements in a constant, or in one sample's part of a value."""

_MAX_SHAPE_DATA = 64
_CONTROL_FLOW = ("If", "Loop", "Scan", "SequenceMap")
_FOLDED_ONLY = frozenset({
    "Constant", "ConstantOfShape", "DequantizeLinear", "EyeLike", "OneHot", "Range", "ScatterND",
    "ScatterElements", "NonZero", "ReduceProd", "Mean",
})  # fmt: skip
"""Operators that are taken only where they do not depend on the model's input."""
_TYPES = {"float32": TensorProto.FLOAT, "int64": TensorProto.INT64, "bool": TensorProto.BOOL}


def translate(
    model: onnx.ModelProto, inputs: Sequence[FileInput], exporter: Exporter, file: str
) -> OpGraph:
    """The graph of a model. Raises `ImportRefused`, with the name of the node at fault."""
    # Where there is a choice, a batch of two shows where it lies, and a batch of one does not.
    fixed_size = max(input.batch_size or 0 for input in inputs)
    translator = _Translator(exporter, opset_of(model), inputs, fixed_size or 2, file)
    try:
        translator.add_graph(model.graph)
    except ImportRefused as refusal:
        if fixed_size:
            raise
        # A file may claim any batch size, and yet have that of its example among its constants.
        translator = _Translator(exporter, opset_of(model), inputs, 1, file)
        try:
            translator.add_graph(model.graph)
        except ImportRefused:
            raise refusal from refusal.__cause__
    graph = translator.graph
    for value in model.graph.output:
        if (name := translator.resolve(value.name)) not in graph.layouts:
            raise ImportRefused(
                f"The output {value.name!r:.60} of {file} is not computed from the model's input."
            )
        graph.outputs.append(name)
    graph.prune()
    return graph


def _attribute(attribute: onnx.AttributeProto) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if isinstance(value, float):  # 1e-05 is stored as 9.999999747378752e-06.
            return float(str(np.float32(value)))
        return value.decode() if isinstance(value, bytes) else value

    return plain(helper.get_attribute_value(attribute))


class _Translator:
    def __init__(
        self,
        exporter: Exporter,
        opset: int,
        inputs: Sequence[FileInput],
        batch_size: int,
        file: str,
    ) -> None:
        self.graph, self._exporter, self._opset, self._file = (
            OpGraph(batch_size),
            exporter,
            opset,
            file,
        )
        self._aliases: dict[str, str] = {}
        self._types = {input.name: input.element_type for input in inputs}
        """The element type that each value has in the file."""
        self.graph.inputs = [input.name for input in inputs]
        self.graph.layouts = {input.name: input.layout for input in inputs}

    def resolve(self, name: str) -> str:
        return self._aliases.get(name, name)

    def add_graph(self, graph: onnx.GraphProto) -> None:
        label = self._file
        try:
            for tensor in graph.initializer:
                label = f"{self._file}, weight {tensor.name!r:.100}"
                self._add_initializer(tensor.name, numpy_helper.to_array(tensor))
            for node in graph.node:
                name = node.name or "".join(node.output[:1])
                label = f"{self._file}, node {name!r:.100} ({node.op_type:.40})"
                with np.errstate(all="ignore"):
                    self._add_node(node, label)
        except ImportRefused:
            raise
        except Unsupported as error:
            raise ImportRefused(f"{label}: it {error}") from error
        except Exception as error:  # A file can be wrong in any way.
            reason = f"{type(error).__name__}: {error!s:.300}"
            raise ImportRefused(f"{label}: it is not valid, or not supported. {reason}") from error

    def _add_initializer(self, name: str, array: np.ndarray) -> None:
        weight = self._exporter.weight(name, array) if array.dtype.kind == "f" else None
        self.graph.add_array(array, weight, name)

    def _add_node(self, node: NodeProto, label: str) -> None:
        graph, op = self.graph, node.op_type
        inputs = list(map(self.resolve, node.input))
        for name in filter(None, inputs):
            if name not in graph.layouts and name not in graph.arrays:
                raise Unsupported(f"needs {name!r:.60}, which no earlier node gives as a tensor.")
        if any(name in graph.layouts or name in graph.arrays for name in node.output):
            raise Unsupported("gives a value that the model has already.")
        is_constant = not any(name in graph.layouts for name in inputs)
        if node.domain not in ("", "ai.onnx"):
            raise Unsupported(f"is an operator of {node.domain!r:.40}, not of standard ONNX.")
        if op == "If" and is_constant:
            self._add_branch(node, bool(graph.arrays[inputs[0]].item()))
        elif op in _CONTROL_FLOW:
            raise Unsupported("is a branch or a loop, which a project cannot hold.")
        elif op in ("Shape", "Size"):
            self._add_size(node, self._shape(inputs[0]))
        elif op == "Identity" and inputs[0] in graph.weights:
            # TorchScript stores weights that happen to be equal once, and names them with this.
            self._add_initializer(node.output[0], graph.arrays[inputs[0]])
        elif op == "CastLike":
            cast = helper.make_node("Cast", inputs[:1], node.output, to=self._type(node.input[1]))
            self._add_node(cast, label)
        elif op not in TRANSLATIONS and not (is_constant and op in _FOLDED_ONLY):
            raise Unsupported("is an operator that cannot be imported.")
        elif is_constant and op.startswith("Random"):
            raise Unsupported("draws noise of a fixed shape. Use randn_like on a layer's output.")
        elif is_constant:
            if not repeat_for_batch(context := self._context(node, inputs, label)):
                self._add_constant(node, context)
        else:
            self._add_calls(self._context(node, inputs, label))

    def _add_branch(self, node: NodeProto, condition: bool) -> None:
        """PyTorch writes `squeeze` as a branch on a size, which is known by now."""
        name = "then_branch" if condition else "else_branch"
        branch = next(attribute.g for attribute in node.attribute if attribute.name == name)
        self.add_graph(branch)
        for output, value in zip(node.output, branch.output, strict=True):
            self._aliases[output] = self.resolve(value.name)
            self._types[output] = self._type(value.name)

    def _add_size(self, node: NodeProto, shape: Shape) -> None:
        bounds = {attribute.name: attribute.i for attribute in node.attribute}
        sizes = shape[bounds.get("start") : bounds.get("end")]
        value = prod(shape) if node.op_type == "Size" else sizes
        self.graph.add_array(np.array(value, np.int64), name=node.output[0])

    def _add_constant(self, node: NodeProto, context: NodeContext) -> None:
        """Compute a node now. If it depends on weights, it must also run in training."""
        graph = self.graph
        given = {name: graph.arrays[self.resolve(name)] for name in node.input if name}
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        alone = helper.make_graph(
            [node], "", [], outputs
        )  # A bare node would get the newest opset.
        results = ReferenceEvaluator(alone, opsets={"": self._opset}).run(None, given)
        sources = frozenset().union(*(graph.sources[name] for name in context.inputs))
        for name, result in zip(node.output, results, strict=False):
            array = graph.arrays[name] = np.asarray(result)
            graph.sources[name] = sources if array.dtype.kind == "f" else frozenset()
        if graph.sources[node.output[0]]:
            if node.op_type in TRANSLATIONS:
                self._add_calls(context)
            else:
                graph.add_array(graph.arrays[node.output[0]], Initializer(), node.output[0])

    def _add_calls(self, context: NodeContext) -> None:
        TRANSLATIONS[context.op](context)
        last = self.graph.nodes[-1]
        if last.op == "Identity":
            self._aliases[last.outputs[0]] = last.inputs[0]

    def _shape(self, name: str) -> Shape:
        layout = self.graph.layouts.get(name)
        return layout.shape_at(self.graph.batch_size) if layout else self.graph.arrays[name].shape

    def _type(self, name: str) -> int:
        if (array := self.graph.arrays.get(name)) is not None:
            return int(helper.np_dtype_to_tensor_dtype(array.dtype))
        return self._types.get(name) or _TYPES[self.graph.layouts[self.resolve(name)].dtype]

    def _context(self, node: NodeProto, inputs: list[str], label: str) -> NodeContext:
        schema = defs.get_schema(node.op_type, self._opset)
        ports = {port.name: name for port, name in zip(schema.inputs, inputs, strict=False) if name}
        shapes = self._infer_shapes(schema, node)
        limit = MAX_VALUE_SIZE * (
            self.graph.batch_size if set(inputs) & self.graph.layouts.keys() else 1
        )
        if (size := max((prod(shape) for shape in shapes if shape), default=0)) > limit:
            raise Unsupported(f"gives {size:,} values, which is too many.")
        attributes = {attribute.name: _attribute(attribute) for attribute in node.attribute}
        return NodeContext(
            self.graph, node.op_type, self._opset, inputs, list(node.output), attributes, ports,
            shapes[0], label, self._exporter.scope(node),
        )  # fmt: skip

    def _infer_shapes(self, schema: defs.OpSchema, node: NodeProto) -> list[Shape | None]:
        """The shape of each output by ONNX's own rules, which also check the node."""
        types, data = {"": onnx.TypeProto()}, {}
        for name in filter(None, node.input):
            shape = self._shape(self.resolve(name))
            types[name] = helper.make_tensor_type_proto(self._type(name), shape)
            array = self.graph.arrays.get(self.resolve(name))
            if array is not None and array.size <= _MAX_SHAPE_DATA:
                data[name] = numpy_helper.from_array(array)
        opsets = [helper.make_opsetid("", self._opset)]
        inferred = shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
        self._types |= {name: kind.tensor_type.elem_type for name, kind in inferred.items()}
        return [_known_shape(inferred.get(name)) for name in node.output]


def _known_shape(kind: onnx.TypeProto | None) -> Shape | None:
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    dims: Iterable[Any] = kind.tensor_type.shape.dim
    return tuple(x.dim_value for x in dims) if all(x.HasField("dim_value") for x in dims) else None
