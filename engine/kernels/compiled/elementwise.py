"""An elementwise rule as one pass over memory. The rule that NumPy runs is traced, as by CuPy."""

import operator
from collections.abc import Callable
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy import ndarray

from engine.backend import Array
from engine.kernels.compiled import vectors
from engine.kernels.compiled.copies import contiguous
from engine.kernels.compiled.kernel import Kernel, part_size
from engine.kernels.compiled.memory import empty
from engine.kernels.compiled.tracing import LANES, Floats, Symbol, inline
from engine.shapes import Shape

_FLOAT32 = np.dtype(np.float32)


def _in_place(name: str) -> Any:
    return lambda self, other: self.assign(getattr(operator, name)(self, other))


class _Operand(Symbol):
    """A vector of one of the rule's arrays, which the rule may change in place."""

    is_written = False

    def assign(self, result: Symbol) -> Symbol:
        self.value, self.is_written = result.value, True
        return self

    __iadd__, __isub__, __imul__, __itruediv__ = map(_in_place, ("add", "sub", "mul", "truediv"))


def _maximum(a: Symbol, b: Any, out: _Operand | None = None) -> Any:
    return vectors.maximum(a, b) if out is None else out.assign(vectors.maximum(a, b))


_XP = SimpleNamespace(
    add=operator.add, multiply=operator.mul, maximum=_maximum, where=vectors.where,
    sqrt=vectors.sqrt, exp=vectors.exp, tanh=vectors.tanh, erf=vectors.erf, sigmoid=vectors.sigmoid,
)  # fmt: skip


@cache
def kernel_for(rule: Callable[..., Any], kinds: str) -> Kernel:
    """The loop for a rule whose arguments are each an array ("a"), a number ("n") or None ("_")."""

    @inline
    def one_vector(start: int, count: int, arguments: Any) -> None:
        out, *given = arguments
        operands = [
            _Operand(vectors.load(each + start, count).value) if kind == "a" else each
            for each, kind in zip(given, kinds, strict=True)
        ]
        pairs = zip(operands, kinds, strict=True)
        result = rule(_XP, *(None if kind == "_" else each for each, kind in pairs))
        if result is not None:
            vectors.store(out + start, result, count)
            vectors.prefetch(out + start + vectors.AHEAD)
        for pointer, operand in zip(given, operands, strict=True):
            if isinstance(operand, _Operand):
                vectors.prefetch(pointer + start + vectors.AHEAD)
                if operand.is_written:
                    vectors.store(pointer + start, operand, count)

    def body(start: int, stop: int, scratch: Floats, arguments: Any) -> None:
        for i in range(start, stop, LANES):
            one_vector(i, stop - i, arguments)

    annotations = (Floats, *(float if kind == "n" else Floats for kind in kinds))
    name = f"{rule.__module__}.{rule.__qualname__}.{kinds}"
    body.__qualname__ = name  # Machine code is linked by name, whichever process compiled it.
    return Kernel(body, name, [tuple[annotations]], source=rule)  # type: ignore[valid-type]


@lru_cache(maxsize=256)
def _memory_order(strides: Shape) -> tuple[list[int], list[int]]:
    """The dimensions from the outermost in memory to the innermost, and the way back."""
    order = sorted(range(len(strides)), key=lambda dim: -abs(strides[dim]))
    return order, sorted(range(len(order)), key=order.__getitem__)


def apply(rule: Callable[..., Any], arguments: tuple[Any, ...], in_place: bool) -> Array:
    """Run a rule, or return NotImplemented unless its arrays are float32 and of one shape."""
    shape, kinds, is_packed = (last := arguments[0]).shape, "", True
    for each in arguments:
        if each is None:
            kinds += "_"
        elif type(each) is float:
            kinds += "n"
        elif type(each) is not ndarray or each.dtype != _FLOAT32:
            return NotImplemented
        elif each.shape == shape:
            kinds, last = kinds + "a", each
            is_packed &= each.flags.carray  # In C order, and not read-only.
        elif each.ndim:
            return NotImplemented
        else:
            kinds += "n"
    if is_packed:
        result = out = None if in_place else empty(shape)
    elif in_place:
        return NotImplemented
    else:  # Follow the last array's order in memory: for a gradient, that of the forward pass.
        order, back = _memory_order(last.strides)
        operands, out = list(arguments), None
        for i in (i for i, kind in enumerate(kinds) if kind == "a"):
            operands[i] = contiguous(view := arguments[i].transpose(order))
            out = out if operands[i] is view else operands[i]  # A copy is free to be overwritten.
        arguments, out = tuple(operands), empty(operands[0].shape) if out is None else out
        result = out.transpose(back)
    kernel_for(rule, kinds)(last.size, _part_size(last.size), (out, *arguments))
    return result


@lru_cache(maxsize=1024)
def _part_size(size: int) -> int:
    return vectors.padded(part_size(size, size))
