"""An elementwise rule as one pass over memory. The rule that NumPy runs is traced, as by CuPy."""

import operator
from collections.abc import Callable
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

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

    __iadd__, __isub__, __imul__ = (_in_place(name) for name in ("add", "sub", "mul"))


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
        for pointer, operand in zip(given, operands, strict=True):
            if isinstance(operand, _Operand) and operand.is_written:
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
    """Run a rule, or return NotImplemented unless its arrays are float32 and of one shape.

    Arrays that lie in memory unlike the last are copied, if the rule does not write to them.
    """
    first, kinds, operands, places = arguments[0], "", list(arguments), []
    for i, each in enumerate(arguments):
        if each is None or type(each) is float:
            kinds += "_" if each is None else "n"
        elif type(each) is not np.ndarray or each.dtype != _FLOAT32:
            return NotImplemented
        elif each.shape == first.shape:
            kinds += "a"
            places.append(i)
            if in_place and not each.flags.carray:  # Contiguous, and can be written to.
                return NotImplemented
        elif each.ndim:
            return NotImplemented
        else:
            kinds, operands[i] = kinds + "n", float(each)
    out = result = None
    if not in_place:
        order, back = _memory_order(arguments[places[-1]].strides)
        for i in places:
            operands[i] = contiguous(operands[i].transpose(order))
        result = (out := empty(operands[0].shape)).transpose(back)
    step = vectors.padded(part_size(first.size, first.size))
    kernel_for(rule, kinds)(first.size, step, (out, *operands))
    return result
