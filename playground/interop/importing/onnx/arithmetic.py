"""Translations of the operators that are elementwise, and of reductions."""

import operator
from collections.abc import Callable
from functools import reduce
from math import inf
from typing import Any

from onnx import TensorProto, helper

import engine
from engine import Tensor
from engine.nn import functional as F
from playground.interop.importing.onnx.context import NodeContext, Translation
from playground.interop.importing.onnx.graph import Unsupported

# Functions are looked up when they are called, so that a tracer can stand in for them.
_METHODS = (
    "Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp",
    "Floor", "IsNaN", "Log", "Neg", "Reciprocal", "Round", "Sigmoid", "Sign", "Sin", "Sinh",
    "Sqrt", "Tan", "Tanh",
)  # fmt: skip
_FUNCTIONS = ("HardSwish", "Mish", "Relu", "Selu", "Softplus", "Softsign")
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add, "Sum": operator.add, "Sub": operator.sub, "Mul": operator.mul,
    "Pow": operator.pow, "Equal": operator.eq, "Less": operator.lt, "LessOrEqual": operator.le,
    "Greater": operator.gt, "GreaterOrEqual": operator.ge, "And": operator.and_,
    "Or": operator.or_, "Xor": operator.xor,
}  # fmt: skip
_REDUCTIONS: dict[str, Callable[[Tensor, Any, bool], Tensor]] = {
    "ReduceMean": lambda x, dims, keep: x.mean(dims, keepdim=keep),
    "ReduceSum": lambda x, dims, keep: x.sum(dims, keepdim=keep),
    "ReduceMax": lambda x, dims, keep: x.amax(dims, keepdim=keep),
    "ReduceMin": lambda x, dims, keep: x.amin(dims, keepdim=keep),
    "ReduceLogSumExp": lambda x, dims, keep: x.logsumexp(dims, keepdim=keep),
    "ReduceSumSquare": lambda x, dims, keep: (x**2).sum(dims, keepdim=keep),
    "ReduceL1": lambda x, dims, keep: x.abs().sum(dims, keepdim=keep),
    "ReduceL2": lambda x, dims, keep: (x**2).sum(dims, keepdim=keep).sqrt(),
}


def _method(node: NodeContext) -> None:
    node.add(operator.methodcaller(node.op.lower()))


def _function(node: NodeContext) -> None:
    name = node.op.lower()
    node.add(lambda x: getattr(F, name)(x))


def _with_alpha(name: str, default: float) -> Translation:
    def translate(node: NodeContext) -> None:
        alpha = node.setting("alpha", default)
        node.add(lambda x: getattr(F, name)(x, alpha))

    return translate


def _gelu(node: NodeContext) -> None:
    approximate = node.require("approximate", "none", "tanh")
    node.add(lambda x: F.gelu(x, approximate=approximate))


def _hard_sigmoid(node: NodeContext) -> None:
    alpha, beta = node.setting("alpha", 0.2), node.setting("beta", 0.5)
    if abs(alpha - 1 / 6) < 1e-7 and beta == 0.5:
        node.add(lambda x: F.hardsigmoid(x))
    else:
        node.add(lambda x: (x * alpha + beta).clamp(0, 1))


def _clip(node: NodeContext) -> None:
    low, high = (
        node.array(name).item() if name in node.ports else node.setting(name)
        for name in ("min", "max")
    )
    low, high = (None if x is None or abs(x) > 3e38 else x for x in (low, high))
    if low is high is None:
        node.add(lambda x: x, op="Identity")
    else:
        node.add((lambda x: F.relu6(x)) if (low, high) == (0, 6) else lambda x: x.clamp(low, high))


def _operator(node: NodeContext) -> None:
    function = _OPERATORS[node.op]
    node.add(lambda *operands: reduce(function, operands), node.operands())


def _has_integers(node: NodeContext) -> bool:
    if node.layout:
        return node.layout.dtype == "int64"
    return node.graph.arrays[node.inputs[0]].dtype.kind in "iu"


def _divide(node: NodeContext) -> None:
    if _has_integers(node):
        node.add(lambda a, b: engine.div(a, b, rounding_mode="trunc"), node.operands())
    else:
        node.add(operator.truediv, node.operands())


def _modulo(node: NodeContext) -> None:
    node.add((lambda a, b: a.fmod(b)) if node.setting("fmod") else operator.mod, node.operands())


def _extreme(node: NodeContext) -> None:
    bound, name = ("min", "maximum") if node.op == "Max" else ("max", "minimum")

    def choose(a: Any, b: Any) -> Any:
        a, b = (a, b) if isinstance(a, Tensor) else (b, a)
        return getattr(engine, name)(a, b) if isinstance(b, Tensor) else a.clamp(**{bound: b})

    node.add(lambda *operands: reduce(choose, operands), node.operands())


def _where(node: NodeContext) -> None:
    graph, (condition, *choices) = node.graph, node.operands()
    if condition in graph.numbers:
        condition = node.inputs[0]
    if condition in graph.arrays and graph.arrays[condition].min() == graph.arrays[condition].max():
        index = 1 if graph.arrays[condition].all() else 2
        if node.shape(index) == node.output_shape and node.inputs[index] in graph.layouts:
            node.add(lambda x: x, [node.inputs[index]], op="Identity")
            return
    is_whole = choices[1] in graph.layouts and node.shape(2) == node.output_shape
    if is_whole and choices[0] in graph.numbers:
        node.add(lambda mask, fill, x: x.masked_fill(mask, fill), [condition, *choices])
    else:
        node.add(lambda *operands: engine.where(*operands), [condition, *choices])


def _cast(node: NodeContext) -> None:
    """There is one dtype of each kind, so a cast within a kind does nothing."""
    kind = helper.tensor_dtype_to_np_dtype(node.setting("to", TensorProto.FLOAT)).kind
    if kind in "OSUc":
        raise Unsupported("gives text or complex numbers.")
    dtype, method = {"b": ("bool", "bool"), "i": ("int64", "long"), "u": ("int64", "long")}.get(
        kind, ("float32", "float")
    )
    if dtype == (node.layout.dtype if node.layout else "float32"):
        node.add(lambda x: x, op="Identity")
    else:
        node.add(operator.methodcaller(method))


def _softmax(node: NodeContext) -> None:
    name, shape = "softmax" if node.op == "Softmax" else "log_softmax", node.shape()
    axis = node.axis(node.setting("axis", -1 if node.opset >= 13 else 1))
    if node.opset < 13 and max(shape[axis + 1 :], default=1) > 1:
        # These opsets take all axes from `axis` on as one.
        node.add(lambda x: getattr(F, name)(x.flatten(axis), -1).reshape(x.shape), op="Flattened")
    else:
        node.add(lambda x: getattr(F, name)(x, axis))


def _reduce(node: NodeContext) -> None:
    function, keep = _REDUCTIONS[node.op], bool(node.setting("keepdims", 1))
    node.require("noop_with_empty_axes", 0, *([1] if node.setting("axes") else []))
    dims = tuple(sorted(map(node.axis, node.setting("axes") or range(len(node.shape())))))
    node.add(lambda x: function(x, dims, keep))


def _arg_reduce(node: NodeContext) -> None:
    node.require("select_last_index", 0)
    axis, keep = node.axis(node.setting("axis", 0)), bool(node.setting("keepdims", 1))
    node.add(operator.methodcaller(node.op.lower(), axis, keepdim=keep))


def _cumulative_sum(node: NodeContext) -> None:
    node.require("exclusive", 0)
    node.require("reverse", 0)
    node.add(operator.methodcaller("cumsum", node.axis(node.array("axis").item())))


def _normalize(node: NodeContext) -> None:
    p, axis = node.setting("p", 2), node.axis(node.setting("axis", -1))
    node.add(lambda x: F.normalize(x, p, axis))


def _noise(node: NodeContext) -> None:
    is_normal = node.op == "RandomNormalLike"
    for name, default in {"mean": 0, "scale": 1, "low": 0, "high": 1}.items():
        node.require(name, default)
    node.add(lambda x: engine.randn_like(x) if is_normal else engine.rand_like(x), op="Noise")


def _einsum(node: NodeContext) -> None:
    equation = node.setting("equation")
    node.add(lambda *operands: engine.einsum(equation, *operands), node.inputs)


ARITHMETIC: dict[str, Translation] = {
    **dict.fromkeys(_METHODS, _method),
    **dict.fromkeys(_FUNCTIONS, _function),
    **dict.fromkeys(_OPERATORS, _operator),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(("Max", "Min"), _extreme),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg_reduce),
    **dict.fromkeys(("RandomNormalLike", "RandomUniformLike"), _noise),
    "LeakyRelu": _with_alpha("leaky_relu", 0.01),
    "Elu": _with_alpha("elu", 1.0),
    "Celu": _with_alpha("celu", 1.0),
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "Clip": _clip,
    "Not": lambda node: node.add(operator.invert),
    "IsInf": lambda node: node.add(lambda x: x.abs() == inf),
    "Div": _divide,
    "Mod": _modulo,
    "Where": _where,
    "Cast": _cast,
    "CumSum": _cumulative_sum,
    "LpNormalization": _normalize,
    "Einsum": _einsum,
}
