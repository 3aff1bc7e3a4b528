"""The ONNX form of each engine operation.

A lowering takes the graph, then the `Op` instance unless the operation is a function, and then the
operation's arguments. It adds nodes with `graph.op`, or simply computes with tensors, which is
traced in turn. It may return `NotImplemented` to fall back on the ops that make up a `Fused` op or
a function.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import engine
from engine import Tensor
from engine.dtypes import to_numpy
from engine.ops import (
    activation,
    arithmetic,
    assembly,
    comparison,
    conversion,
    exponential,
    extremes,
    gather,
    indexing,
    products,
    reduction,
    rounding,
    selection,
    softmax,
    special,
    statistics,
    trigonometry,
    views,
)
from engine.ops.layers import embedding
from playground.interop.onnx.graph import GraphBuilder, onnx_dtype
from playground.interop.onnx.nn_lowerings import NN_LOWERINGS

Lowering = Callable[..., Any]

_END = np.iinfo(np.int64).max
"""ONNX clamps the bounds of a slice, so this reaches the end of any axis."""
_SAME_NAME = (
    arithmetic.Add, arithmetic.Sub, arithmetic.Mul, arithmetic.Div, arithmetic.Pow, arithmetic.Neg,
    arithmetic.Abs, arithmetic.Sign, arithmetic.Reciprocal, exponential.Sqrt, exponential.Exp,
    exponential.Log, special.Erf, trigonometry.Sin, trigonometry.Cos, trigonometry.Tan,
    trigonometry.Asin, trigonometry.Acos, trigonometry.Atan, trigonometry.Sinh, trigonometry.Cosh,
    rounding.Floor, rounding.Ceil, selection.Where, activation.Relu, activation.Tanh,
    activation.Sigmoid, activation.Gelu,
)  # fmt: skip
_COMPARISONS = {"eq": "Equal", "lt": "Less", "gt": "Greater", "isnan": "IsNaN", "isinf": "IsInf"}


def _native(op_type: str, **attributes: Any) -> Lowering:
    """The lowering of an op that is one ONNX operator, with the same inputs."""
    return lambda graph, op, *inputs: graph.op(op_type, *inputs, **attributes)


def _reduce(op_type: str) -> Lowering:
    return lambda graph, op, x: graph.op(op_type, x, op.dims, keepdims=int(op.keepdim))


def _arg_reduce(graph: GraphBuilder, op: extremes.Argmax, x: Tensor) -> Tensor:
    op_type = "ArgMin" if isinstance(op, extremes.Argmin) else "ArgMax"
    if op.dim is None:
        index = graph.op(op_type, x.flatten(), keepdims=0)
        return index.reshape([1] * x.ndim) if op.keepdim else index
    return graph.op(op_type, x, axis=op.dim, keepdims=int(op.keepdim))


def _compare(graph: GraphBuilder, op: comparison.Comparison, *inputs: Tensor) -> Any:
    x, (family, _, logic) = inputs[0], op.title.partition("_")
    if op.title == "ne":
        return ~engine.eq(*inputs)
    if op.title in ("le", "ge"):  # onnx 1.17 infers no shape for LessOrEqual and GreaterOrEqual.
        return (engine.lt if op.title == "le" else engine.gt)(*inputs) | engine.eq(*inputs)
    if op.title == "isfinite":
        return ~(x.isnan() | x.isinf())
    if op.title in _COMPARISONS:
        return graph.op(_COMPARISONS[op.title], *inputs)
    if family == "logical" or x.dtype is engine.bool:
        return graph.op(logic.capitalize(), *(operand.bool() for operand in inputs))
    return NotImplemented


def _softplus(graph: GraphBuilder, op: activation.Softplus, x: Tensor) -> Tensor:
    return graph.op("Softplus", x) if op.beta == 1 else graph.op("Softplus", x * op.beta) / op.beta


def _variance(graph: GraphBuilder, op: statistics.Var, x: Tensor) -> Tensor:
    count = math.prod(x.shape[dim] for dim in op.dims)
    squares = (x - x.mean(op.dims, keepdim=True)) ** 2
    return squares.sum(op.dims, op.keepdim) / (count - op.correction)


def _view(graph: GraphBuilder, op: views.View, x: Tensor) -> Tensor:
    if op.sizes == x.shape:
        return x
    if len(op.sizes) == 2 and op.sizes[:1] == x.shape[:1]:
        return graph.op("Flatten", x)
    return graph.op("Reshape", x, op.sizes)


def _permute(graph: GraphBuilder, op: views.Permute, x: Tensor) -> Tensor:
    # ONNX Runtime 1.20 takes any Transpose next to a Gemm for one that swaps.
    return x if list(op.dims) == sorted(op.dims) else graph.op("Transpose", x, perm=op.dims)


def _slice(graph: GraphBuilder, op: views.Slice, x: Tensor) -> Tensor:
    axis = 0
    for part in op.index:
        if isinstance(part, int):
            x = graph.op("Gather", x, part, axis=axis)
            continue
        if part is None:
            x = graph.op("Unsqueeze", x, [axis])
        elif part != slice(None):
            stop = _END if part.stop is None else part.stop
            x = graph.op("Slice", x, [part.start or 0], [stop], [axis], [part.step or 1])
        axis += 1
    return x


def _flip(graph: GraphBuilder, op: assembly.Flip, x: Tensor) -> Tensor:
    backward = [-1] * len(op.dims)
    return graph.op("Slice", x, backward, [-_END] * len(op.dims), op.dims, backward)


def _index(graph: GraphBuilder, op: indexing.Index, x: Tensor, *indices: Tensor) -> Any:
    return graph.op("Gather", x, *indices, axis=op.dims[0]) if len(indices) == 1 else NotImplemented


def _linear(
    graph: GraphBuilder, op: products.Linear, x: Tensor, weight: Tensor, bias: Tensor | None
) -> Any:
    return graph.op("Gemm", x, weight, bias, transB=1) if x.ndim == 2 else NotImplemented


LOWERINGS: dict[object, Lowering] = {
    # Elementwise
    **{op: _native(op.__name__) for op in _SAME_NAME},
    **dict.fromkeys((selection.Maximum, selection.ClampMin), _native("Max")),
    **dict.fromkeys((selection.Minimum, selection.ClampMax), _native("Min")),
    exponential.Rsqrt: lambda graph, op, x: x.sqrt().reciprocal(),
    exponential.Expm1: lambda graph, op, x: x.exp() - 1,
    exponential.Log1p: lambda graph, op, x: (x + 1).log(),
    exponential.Log2: lambda graph, op, x: x.log() / math.log(2),
    exponential.Log10: lambda graph, op, x: x.log() / math.log(10),
    rounding.Round: lambda graph, op, x: NotImplemented if op.decimals else graph.op("Round", x),
    rounding.Trunc: lambda graph, op, x: x.sign() * x.abs().floor(),
    rounding.FloorDivide: lambda graph, op, a, b: (a / b).floor().to(a.dtype),
    rounding.Remainder: lambda graph, op, a, b: a - a // b * b,
    comparison.Comparison: _compare,
    conversion.Clone: lambda graph, op, x: x,
    Tensor.detach: lambda graph, x: x,
    conversion.ToCopy: lambda graph, op, x: graph.op("Cast", x, to=onnx_dtype(to_numpy(op.kind))),
    # Activations
    activation.LeakyRelu: lambda graph, op, x: graph.op("LeakyRelu", x, alpha=op.slope),
    activation.Elu: lambda graph, op, x: graph.op("Elu", x, alpha=op.alpha),
    activation.Prelu: _native("PRelu"),
    activation.GeluTanh: _native("Gelu", approximate="tanh"),
    activation.Silu: lambda graph, op, x: x * x.sigmoid(),
    activation.LogSigmoid: lambda graph, op, x: -graph.op("Softplus", -x),
    activation.Softplus: _softplus,
    softmax.Softmax: lambda graph, op, x: graph.op("Softmax", x, axis=op.dim),
    softmax.LogSoftmax: lambda graph, op, x: graph.op("LogSoftmax", x, axis=op.dim),
    # Reductions
    reduction.Sum: _reduce("ReduceSum"),
    reduction.Mean: _reduce("ReduceMean"),
    reduction.Logsumexp: _reduce("ReduceLogSumExp"),
    reduction.Cumsum: lambda graph, op, x: graph.op("CumSum", x, op.dim),
    **dict.fromkeys((extremes.Amax, extremes.Max), _reduce("ReduceMax")),
    **dict.fromkeys((extremes.Amin, extremes.Min), _reduce("ReduceMin")),
    **dict.fromkeys((extremes.Argmax, extremes.Argmin), _arg_reduce),
    statistics.Var: _variance,
    # Shapes and indexing
    views.View: _view,
    views.Permute: _permute,
    views.Expand: lambda graph, op, x: graph.op("Expand", x, op.sizes),
    views.Slice: _slice,
    assembly.Cat: lambda graph, op, *parts: graph.op("Concat", *parts, axis=op.dim),
    assembly.Flip: _flip,
    assembly.triu: lambda graph, x, diagonal: graph.op("Trilu", x, diagonal),
    assembly.tril: lambda graph, x, diagonal: graph.op("Trilu", x, diagonal, upper=0),
    indexing.Index: _index,
    gather.gather_unchecked: lambda graph, x, dim, index: graph.op(
        "GatherElements", x, index, axis=dim
    ),
    embedding.Embedding: _native("Gather"),
    # Products, and the operations of layers
    products.Matmul: _native("MatMul"),
    products.Linear: _linear,
    **NN_LOWERINGS,
}
"""Keyed by the exact class of an `Op`, or by a `traceable` function."""
