"""Machine code from plain Python: a function runs once on symbols, which write LLVM's IR.

A function marked `inline` can be called from compiled code, and becomes a part of its caller. Its
own loops and conditions run while it is traced, so they unroll, and cannot depend on its arguments.
`repeat` and `when` are the loop and the condition that remain in the machine code.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import (
    NativeValue,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
    unbox,
)

F = TypeVar("F", bound=Callable[..., Any])

_, PROCESSOR, _features = cpu_target.target_context.codegen().magic_tuple()
FEATURES = {name[1:] for name in _features.split(",") if name.startswith("+")}
LANES = 16 if "avx512f" in FEATURES else 8 if "avx" in FEATURES else 4
"""The number of floats in a vector register."""

OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
"""For Numba. Compiled code raises nothing, since no one could catch it on the pool's threads."""

INT, INT32, BYTE = ir.IntType(64), ir.IntType(32), ir.IntType(8)
FLOAT, DOUBLE = ir.FloatType(), ir.DoubleType()
VECTOR = ir.VectorType(FLOAT, LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    """Numba's name for a register of floats."""


class _PointerType(types.CPointer):  # type: ignore[misc]
    """A pointer that Python gives as an array, or as None. Nothing checks its bounds."""


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(_PointerType)(models.PointerModel)

Vector: TypeAlias = Annotated[Any, _VectorType("Vector")]
Floats: TypeAlias = Annotated[Any, _PointerType(types.float32)]
Ints: TypeAlias = Annotated[Any, _PointerType(types.int64)]
Bytes: TypeAlias = Annotated[Any, _PointerType(types.uint8)]


@unbox(_PointerType)  # type: ignore[untyped-decorator]
def _first_element(kind: Any, array: Any, c: Any) -> Any:
    """NumPy's `PyArray_DATA`: the field that follows the object's header."""
    builder, pointer = c.builder, c.context.get_value_type(kind)
    result = cgutils.alloca_once_value(builder, pointer(None))
    with builder.if_then(builder.icmp_unsigned("!=", array, c.pyapi.borrow_none())):
        field = cgutils.pointer_add(builder, array, object.__basicsize__, pointer.as_pointer())
        builder.store(builder.load(field), result)
    return NativeValue(builder.load(result))


def numba_type(annotation: Any) -> Any:
    """The type that an annotation stands for in compiled code."""
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    if get_origin(annotation) is tuple:
        return types.Tuple([numba_type(each) for each in get_args(annotation)])
    return {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}[
        annotation
    ]


_builders: list[ir.IRBuilder] = []


def builder() -> ir.IRBuilder:
    """Where instructions are being written. Numba compiles in one thread at a time."""
    return _builders[-1]


def _arithmetic(for_ints: str, for_floats: str, reverse: bool = False) -> Callable[..., Symbol]:
    def method(self: Symbol, other: Any) -> Symbol:
        if isinstance(self.value.type, ir.PointerType):
            return Symbol(builder().gep(self.value, [convert(other, INT)]))
        a, b = _promote(other, self) if reverse else _promote(self, other)
        if not _is_floating(a):
            return Symbol(getattr(builder(), for_ints)(a, b))
        # "contract" lets a product and a sum become one instruction, with one rounding.
        return Symbol(getattr(builder(), for_floats)(a, b, flags=["contract"]))

    return method


def _comparison(sign: str) -> Callable[..., Any]:
    def method(self: Symbol, other: Any) -> Symbol:
        a, b = _promote(self, other)
        floating = builder().fcmp_unordered if sign == "!=" else builder().fcmp_ordered
        return Symbol((floating if _is_floating(a) else builder().icmp_signed)(sign, a, b))

    return method


class Symbol:
    """A number, pointer or vector that is known only when the code runs."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", reverse=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", reverse=True)
    __and__, __or__ = _arithmetic("and_", ""), _arithmetic("or_", "")
    __lt__, __le__, __eq__ = _comparison("<"), _comparison("<="), _comparison("==")
    __gt__, __ge__, __ne__ = _comparison(">"), _comparison(">="), _comparison("!=")

    def __neg__(self) -> Symbol:
        return self * -1

    def __getitem__(self, index: Any) -> Symbol:
        return Symbol(builder().load((self + index).value))

    def __setitem__(self, index: Any, value: Any) -> None:
        builder().store(convert(value, self.value.type.pointee), (self + index).value)

    def __bool__(self) -> bool:
        raise TypeError("A traced function cannot branch on its arguments. Use `when` or `where`.")


def _is_floating(value: ir.Value) -> bool:
    return getattr(value.type, "element", value.type) in (FLOAT, DOUBLE)


def common_type(*operands: Any) -> ir.Type:
    """A vector's type if there is one, or else a float's, or else an integer's."""
    values = [each.value for each in operands if isinstance(each, Symbol)]
    ranked = sorted(values, key=lambda v: (isinstance(v.type, ir.VectorType), _is_floating(v)))
    return ranked[-1].type if ranked else INT


def _promote(a: Any, b: Any) -> tuple[ir.Value, ir.Value]:
    kind = common_type(a, b)
    return convert(a, kind), convert(b, kind)


def convert(operand: Any, kind: ir.Type) -> ir.Value:
    """A symbol or a Python number as a value of this type. A scalar fills every lane."""
    if not isinstance(operand, Symbol):
        is_vector = isinstance(kind, ir.VectorType)
        return kind([kind.element(operand)] * LANES if is_vector else operand)
    value = operand.value
    if value.type == kind:
        return value
    if isinstance(kind, ir.VectorType):
        first = builder().insert_element(kind(None), convert(operand, kind.element), INT32(0))
        return builder().shuffle_vector(first, first, ir.VectorType(INT32, LANES)(None))
    if isinstance(kind, ir.IntType):
        return (builder().trunc if kind.width < value.type.width else builder().sext)(value, kind)
    if not _is_floating(value):
        return builder().sitofp(value, kind)
    return (builder().fptrunc if kind == FLOAT else builder().fpext)(value, kind)


def call(name: str, result: ir.Type, *arguments: ir.Value) -> Symbol:
    """Call one of LLVM's intrinsic functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder().module, signature, f"llvm.{name}")
    return Symbol(builder().call(function, arguments))


def variable(initial: Any, kind: ir.Type = VECTOR) -> Symbol:
    """A pointer to one value that a `repeat` or a `when` may change. It ends up in a register."""
    pointer = Symbol(cgutils.alloca_once(builder(), kind))
    pointer[0] = initial
    return pointer


@contextmanager
def repeat(count: Any, step: int = 1) -> Iterator[Any]:
    """Run the block for each index in `range(0, count, step)`."""
    with cgutils.for_range_slice(builder(), INT(0), convert(count, INT), INT(step)) as (index, _):
        yield Symbol(index)


@contextmanager
def when(condition: Any) -> Iterator[None]:
    """Run the block only if the condition holds."""
    with builder().if_then(condition.value):
        yield


def _lowering(function: Callable[..., Any]) -> Callable[..., Any]:
    def as_symbol(value: ir.Value, kind: Any) -> Any:
        if not isinstance(kind, types.BaseTuple):
            return Symbol(value)
        return tuple(map(as_symbol, cgutils.unpack_tuple(builder(), value, len(kind)), kind))

    def lower(context: Any, current: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        def as_value(result: Any, kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(current, kind, list(map(as_value, result, kind)))
            if result is None:
                return context.get_dummy_value()
            return convert(result, context.get_value_type(kind))

        _builders.append(current)
        try:
            result = function(*map(as_symbol, arguments, signature.args))
            return as_value(result, signature.return_type)
        finally:
            _builders.pop()

    return lower


def inline(function: F) -> F:
    """Let compiled code call a function, which is traced. Its result's type is annotated."""
    declared = inspect.signature(function, eval_str=True)

    def typer(*arguments: Any) -> Any:
        return numba_type(declared.return_annotation)

    typer.__signature__ = declared  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(_lowering(function))
    return function


def helper(function: F) -> F:
    """Let compiled code call a function, which Numba compiles along with it."""
    register_jitable(**OPTIONS)(function)
    return function


def _define_operator(name: str, *operands: tuple[Any, Any]) -> None:
    """Give compiled code an operator of `Symbol`, and its augmented assignment."""

    def typer(a: Any, b: Any) -> Any:
        if any(isinstance(a, first) and isinstance(b, second) for first, second in operands):
            return b if isinstance(a, types.Number) else a
        return None

    for key in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(key)(lambda context: typer)
        for pair in operands:
            lower_builtin(key, *pair)(_lowering(getattr(operator, name)))


_VECTOR_OPERANDS = (_VectorType,) * 2, (_VectorType, types.Number), (types.Number, _VectorType)
_define_operator("add", *_VECTOR_OPERANDS, (_PointerType, types.Integer))
for _name in ("sub", "mul", "truediv"):
    _define_operator(_name, *_VECTOR_OPERANDS)
