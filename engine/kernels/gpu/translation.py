"""Translating an in-place elementwise rule into a kernel, by running it on symbols."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from engine.kernels.gpu.launch import Kernel, c_type


class Operand(NamedTuple):
    """What a translation depends on, of an argument that is an array."""

    dtype: np.dtype[Any]
    is_scalar: bool


class Translation(NamedTuple):
    kernel: Kernel
    """It takes the arguments that are not None, as a0, a1 and so on. Arrays must be flat."""
    written: frozenset[int]
    """The positions of the arguments that the rule changes."""


_HELPERS = """
template <typename F> __device__ F maximum(F a, F b) { return a > b || a != a ? a : b; }
template <typename F> __device__ F minimum(F a, F b) { return a < b || a != a ? a : b; }
"""


def _operators(sign: str) -> tuple[Callable[[_Symbol, Any], _Symbol], ...]:
    """An operator's plain, reflected and in-place methods."""
    form = f"{{}} {sign} {{}}"
    return (
        lambda a, b: a.program.compute(form, a, b),
        lambda a, b: a.program.compute(form, b, a),
        lambda a, b: a.program.compute(form, a, b, out=None if a.dtype is None else a),
    )


class _Symbol:
    """A variable in the kernel: one element of an array or, with no dtype, a Python number."""

    def __init__(self, program: _Program, name: str, dtype: np.dtype[Any] | None) -> None:
        self.program, self.name, self.dtype = program, name, dtype

    __add__, __radd__, __iadd__ = _operators("+")
    __sub__, __rsub__, __isub__ = _operators("-")
    __mul__, __rmul__, __imul__ = _operators("*")
    __truediv__, __rtruediv__, __itruediv__ = _operators("/")

    def __setitem__(self, everything: object, value: Any) -> None:
        self.program.compute("{}", value, out=self)

    def __bool__(self) -> bool:
        raise TypeError("A rule may branch only on whether an argument is None.")


def _function(form: str) -> Callable[..., _Symbol]:
    return lambda program, *operands, out=None: program.compute(form, *operands, out=out)


class _Program:
    """The statements that a rule has made so far. The rule gets this as its `xp`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.assigned: set[str] = set()

    abs, sqrt = _function("fabs({})"), _function("sqrt({})")
    maximum, minimum = _function("maximum({}, {})"), _function("minimum({}, {})")

    def compute(self, form: str, *operands: Any, out: _Symbol | None = None) -> _Symbol:
        """Add a statement. As in NumPy, a Python number takes the type of the array beside it."""
        dtypes = [x.dtype for x in operands if isinstance(x, _Symbol) and x.dtype is not None]
        dtype = np.result_type(*dtypes) if dtypes else None
        kind = "double" if dtype is None else c_type(dtype)
        names = (x.name if isinstance(x, _Symbol) else repr(float(x)) for x in operands)
        value = form.format(*(f"({kind}){name}" for name in names))
        if out is None:
            out = _Symbol(self, f"t{len(self.lines)}", dtype)
            self.lines.append(f"{kind} {out.name} = {value};")
        else:
            self.assigned.add(out.name)
            self.lines.append(f"{out.name} = {value};")
        return out


@cache
def translate(rule: Callable[..., Any], kinds: tuple[Operand | type | None, ...]) -> Translation:
    """Translate a rule for arguments that are each an array, a `float` or None."""
    program, elements = _Program(), {}
    symbols: list[_Symbol | None] = []
    for position, kind in enumerate(kinds):
        if isinstance(kind, Operand):
            elements[position] = f"a{position}({0 if kind.is_scalar else 'i'})"
            program.lines.append(f"auto x{position} = {elements[position]};")
            symbols.append(_Symbol(program, f"x{position}", kind.dtype))
        else:
            symbols.append(None if kind is None else _Symbol(program, f"a{position}", None))
    if rule(program, *symbols) is not None:
        raise TypeError(f"{rule.__name__} returns its result, so it cannot wait for a batch.")
    written = [position for position in elements if f"x{position}" in program.assigned]
    lines = [*program.lines, *(f"{elements[position]} = x{position};" for position in written)]
    body = "\n".join(["FOR_EACH(i, a0.shape[0]) {", *lines, "}"])
    return Translation(
        Kernel(f"{rule.__name__.strip('_')}_batch", body, _HELPERS), frozenset(written)
    )
