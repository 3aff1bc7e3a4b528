"""An ONNX graph under construction, whose values are represented by engine tensors.

Nothing is computed while tracing. A node's output is a *placeholder*: a tensor with the shape and
dtype that ONNX infers, whose elements all share one memory location.

Note [Dynamic batch]. Sizes reach an op as plain numbers, so a network is traced at two batch
sizes. The second trace must add the same nodes as the first. An integer that differs between the
two in proportion to the batch size is computed from the input's shape, not stored.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, TypeProto, defs, helper, numpy_helper, shape_inference

import engine
from engine import Tensor
from playground.interop.onnx.names import INPUT

# Left alone, `onnx` stamps its own newest versions, which runtimes refuse until they catch up.
# ONNX Runtime 1.20, the oldest that we support, reads up to opset 21 and IR version 10. Opset 20
# is the first to have Gelu, and IR version 9 was released with it.
OPSET, IR_VERSION = 20, 9

_MAX_SHAPE_DATA = 64
"""Shape inference is shown the constants with at most this many elements, such as axes and pads."""
_REARRANGING_OPS = ("Flatten", "Identity", "Reshape", "Transpose")
_DEPENDS_ON_BATCH = "It depends on the batch size in a way that cannot be exported."


def onnx_dtype(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class GraphBuilder:
    """Collects the nodes and initializers of one trace.

    What cannot be exported raises `NotImplementedError`, with a sentence that says why.
    """

    def __init__(self, batch_size: int, first_trace: "GraphBuilder | None" = None) -> None:
        """`first_trace` is the graph of the same network at another batch size, if there is one."""
        self.scope = ""
        """The prefix of new names: the running layer, and the module within it."""
        self.nodes: list[NodeProto] = []
        self.initializers: dict[str, np.ndarray] = {}
        self.batch_size, self._first_trace = batch_size, first_trace or self
        self._arrays: dict[str, np.ndarray] = {}
        """The value of each weight and constant, at this batch size."""
        self._producers: dict[str, NodeProto] = {}
        self._types: dict[str, TypeProto] = {"": TypeProto()}
        self._tensors: dict[int, tuple[Tensor, str]] = {}
        """By `id`. Holding the tensor keeps its id from being reused."""
        self._name_counts: Counter[str] = Counter()

    def add_placeholder(self, name: str, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        """A tensor that stands for the graph's value of this name."""
        # If code reads the elements directly, the NaN reaches `_add_constant`, which refuses it.
        element = np.array(np.nan if np.dtype(dtype).kind == "f" else 0, dtype)
        tensor = engine.from_numpy(np.broadcast_to(element, shape))
        self._tensors[id(tensor)] = tensor, name
        self._types[name] = helper.make_tensor_type_proto(onnx_dtype(dtype), shape)
        return tensor

    def add_weight(self, name: str, tensor: Tensor, array: np.ndarray) -> None:
        """Turn a module's parameter or buffer into the placeholder of an initializer."""
        tensor.data = self.add_placeholder(name, tensor.shape, np.float32)
        self._tensors[id(tensor)] = tensor, name
        self._arrays[name] = self.initializers[name] = np.asarray(array, np.float32)

    def is_traced(self, tensor: Tensor | None) -> bool:
        """Whether a tensor is the input, a weight, or the output of a node."""
        return id(tensor) in self._tensors

    def name_of(self, tensor: Tensor) -> str:
        return self._tensors[id(tensor)][1]

    def values_of(self, tensor: Tensor) -> np.ndarray:
        """The elements of a weight or a constant."""
        array = self._arrays.get(self.name_of(tensor)) if self.is_traced(tensor) else tensor.numpy()
        if array is None:
            raise NotImplementedError("Its weights must be stored, not computed.")
        return array

    def producer_of(self, tensor: Tensor) -> str | None:
        """The last operator that did more to a value than rearrange it."""
        node = self._producers.get(self.name_of(tensor)) if self.is_traced(tensor) else None
        while node and node.op_type in _REARRANGING_OPS:
            node = self._producers.get(node.input[0])
        return node.op_type if node else None

    def op(self, op_type: str, /, *inputs: Any, **attributes: Any) -> Tensor:
        """Add a node with one output.

        An input is a tensor, an array, integers for an int64 constant, or None if it is omitted.
        """
        return self.add_node(op_type, inputs, attributes)[0]

    def add_node(
        self, op_type: str, inputs: Sequence[Any], attributes: Mapping[str, Any], outputs: int = 1
    ) -> list[Tensor]:
        """Add a node, and return a placeholder for each of its first `outputs` outputs."""
        schema, names = defs.get_schema(op_type, OPSET), []
        for index, value in enumerate(inputs):
            label = schema.inputs[min(index, len(schema.inputs) - 1)].name
            names.append(self._input_name(value, label, op_type))
        while not names[-1]:
            names.pop()
        results = [self._unique_name(op_type) for _ in range(outputs)]
        node = helper.make_node(op_type, names, results, **attributes)
        self.nodes.append(node)
        self._producers |= dict.fromkeys(results, node)
        if self._first_trace._producers.get(results[0]) != node:
            raise NotImplementedError(_DEPENDS_ON_BATCH)
        data = {
            name: numpy_helper.from_array(self._arrays[name])
            for name in names
            if name in self._arrays and self._arrays[name].size <= _MAX_SHAPE_DATA
        }
        types = {name: self._types[name] for name in names}
        inferred = shape_inference.infer_node_outputs(schema, node, types, data)
        placeholders = []
        for name in results:
            result = inferred[name].tensor_type
            shape = [dim.dim_value for dim in result.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(result.elem_type)
            placeholders.append(self.add_placeholder(name, shape, dtype))
        return placeholders

    def _unique_name(self, label: str) -> str:
        """scope/label the first time, and then scope/label_2, scope/label_3, …."""
        name = f"{self.scope}/{label}"
        self._name_counts[name] += 1
        return name if self._name_counts[name] == 1 else f"{name}_{self._name_counts[name]}"

    def _input_name(self, value: Any, label: str, op_type: str) -> str:
        """The name of a node's input. A value that is not in the graph becomes a constant."""
        if value is None:
            return ""
        if self.is_traced(value):
            return self.name_of(value)
        if isinstance(value, Tensor):
            value = value.numpy()
            # A tensor such as `zeros_like(x)` may be large, and its shape may follow the batch.
            if value.size > 1 and value.min() == value.max():
                return self.name_of(self.op("Expand", np.array(value.flat[0]), value.shape))
            if value.size > 1 and len(value) > 1 and not value.strides[0]:  # Its rows are one row.
                return self.name_of(self.op("Expand", value[:1], value.shape))
        array = value if isinstance(value, np.ndarray) else np.array(value, np.int64)
        return self._add_constant(self._unique_name(label), array, op_type)

    def _add_constant(self, name: str, array: np.ndarray, op_type: str) -> str:
        """Store a constant, or compute it from the batch size. See Note [Dynamic batch]."""
        if np.isnan(array).any():
            raise NotImplementedError("It uses the values of a tensor outside the engine's ops.")
        self._types[name] = helper.make_tensor_type_proto(onnx_dtype(array.dtype), array.shape)
        self._arrays[name] = array
        first = self._first_trace._arrays.get(name)
        if first is not None and np.array_equal(first, array):
            self.initializers[name] = array
            return name
        if first is None or first.shape != array.shape or array.dtype != np.int64:
            raise NotImplementedError(_DEPENDS_ON_BATCH)
        factors = np.where(first == array, 0, array // self.batch_size)
        fixed = np.where(first == array, array, 0)
        if (factors * self._first_trace.batch_size + fixed != first).any():
            raise NotImplementedError(_DEPENDS_ON_BATCH)
        if op_type == "Reshape" and np.count_nonzero(factors) == 1:
            self.initializers[name] = np.where(factors, -1, fixed)
            return name
        self.initializers |= {f"{name}/factors": factors, f"{name}/fixed": fixed}
        self.nodes += [
            helper.make_node("Shape", [INPUT], [f"{name}/batch"], end=1),
            helper.make_node("Mul", [f"{name}/batch", f"{name}/factors"], [f"{name}/scaled"]),
            helper.make_node("Add", [f"{name}/scaled", f"{name}/fixed"], [name]),
        ]
        return name
