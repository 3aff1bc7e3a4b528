"""Element types, and PyTorch's rules for mixing them."""

from __future__ import annotations

import builtins
import math
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from engine import naming

Number: TypeAlias = builtins.bool | int | float


class dtype:
    """An element type. There is one instance of each, so compare them with `is` or `==`."""

    def __init__(self, name: str, category: int) -> None:
        self._name = name
        self._numpy = np.dtype("float16" if name == "bfloat16" else name)
        self._category = category
        self.is_floating_point = category == _FLOATING
        self.is_complex, self.is_signed = False, self._numpy.kind in "if"
        self.itemsize = self._numpy.itemsize

    def __repr__(self) -> str:
        return f"{naming.library}.{self._name}"

    def __reduce__(self) -> str:
        return self._name


_BOOLEAN, _INTEGRAL, _FLOATING = range(3)

bool = dtype("bool", _BOOLEAN)
uint8 = dtype("uint8", _INTEGRAL)
int8 = dtype("int8", _INTEGRAL)
int16 = dtype("int16", _INTEGRAL)
int32 = dtype("int32", _INTEGRAL)
int64 = dtype("int64", _INTEGRAL)
float32 = dtype("float32", _FLOATING)
float64 = dtype("float64", _FLOATING)
# Scripts name these without using them. No tensor can have them.
float16 = dtype("float16", _FLOATING)
bfloat16 = dtype("bfloat16", _FLOATING)

_NARROW_TO_WIDE = (bool, uint8, int8, int16, int32, int64, float32, float64)
_BY_NUMPY = {element_type._numpy: element_type for element_type in _NARROW_TO_WIDE}
_default = float32


def get_default_dtype() -> dtype:
    """Return the dtype that Python floats and new layers get. It starts as float32."""
    return _default


def set_default_dtype(d: dtype) -> None:
    """Set the dtype that Python floats and new layers get: float32 or float64."""
    global _default
    if d not in (float32, float64):
        raise TypeError(f"The default dtype must be float32 or float64, not {d}.")
    _default = d


def from_numpy(numpy_dtype: np.dtype[Any]) -> dtype:
    try:
        return _BY_NUMPY[numpy_dtype]
    except KeyError:
        names = ", ".join(known._name for known in _NARROW_TO_WIDE)
        raise TypeError(
            f"A tensor cannot hold {numpy_dtype} values, only {names}. Convert the array with "
            ".astype()."
        ) from None


def to_numpy(element_type: dtype) -> np.dtype[Any]:
    if not isinstance(element_type, dtype):
        raise TypeError(
            f"dtype must be an engine dtype such as engine.float32, not {element_type!r}."
        )
    if element_type is float16 or element_type is bfloat16:
        raise TypeError(
            f"The engine has no half-precision tensors. Use float32, not {element_type}."
        )
    return element_type._numpy


def of_number(value: Number) -> dtype:
    if isinstance(value, builtins.bool):
        return bool
    return int64 if isinstance(value, int) else _default


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """Return the wider of two dtypes. Any float is wider than any integer."""
    if {type1, type2} == {uint8, int8}:
        return int16
    return max(type1, type2, key=_NARROW_TO_WIDE.index)


def promote(*groups: list[dtype]) -> dtype:
    """The type of a result, given its operands' types in groups of falling priority.

    The groups are tensors with dimensions, tensors without, and Python numbers. A lower group
    counts only if it is of a higher category (boolean < integral < floating), which is why
    float32 times a float64 scalar stays float32.
    """
    widest = [reduce(promote_types, group) for group in groups if group]
    return max(widest, key=lambda element_type: element_type._category)


def can_cast(from_: dtype, to: dtype) -> builtins.bool:
    """Return whether `from_` may be stored as `to`. Float to integer and number to bool may not."""
    return from_._category <= to._category


_LIMITS: dict[dtype, tuple[Number, Number]] = {
    uint8: (0, 2**8 - 1),
    int8: (-(2**7), 2**7 - 1),
    int16: (-(2**15), 2**15 - 1),
    int32: (-(2**31), 2**31 - 1),
    int64: (-(2**63), 2**63 - 1),
    float32: (float(np.finfo("float32").min), float(np.finfo("float32").max)),
}


def fits(value: Number, element_type: dtype) -> builtins.bool:
    """Whether a number can be stored in a dtype without overflowing."""
    if element_type not in _LIMITS:
        return True
    low, high = _LIMITS[element_type]
    if element_type is uint8 and isinstance(value, int):
        low = -high  # PyTorch reads −1 as 255.
    if low <= value <= high:
        return True
    return element_type is float32 and isinstance(value, float) and not math.isfinite(value)


def check_fits(op: str, element_type: dtype, *values: object) -> None:
    """Raise if a number among the values would overflow the dtype. Tensors are not looked at."""
    for given in values:
        value = given.item() if isinstance(given, np.generic) else given
        if isinstance(value, int | float) and not fits(value, element_type):
            raise RuntimeError(
                f"{op}: the value {value!s:.40} does not fit in a tensor of {element_type} without "
                "overflow. Use a wider dtype."
            )


class finfo:
    """The limits of a floating-point dtype: `bits`, `min`, `max`, `eps` and `tiny`.

    `eps` is the gap between 1 and the next number, and `tiny` is the smallest positive normal
    number.
    """

    def __init__(self, type: dtype | None = None) -> None:
        limits = np.finfo(to_numpy(type or _default))
        self.bits, self.eps, self.tiny = limits.bits, float(limits.eps), float(limits.tiny)
        self.min, self.max = float(limits.min), float(limits.max)
        self.smallest_normal, self.resolution = self.tiny, float(limits.resolution)


class iinfo:
    """The limits of an integer dtype: `bits`, `min` and `max`."""

    def __init__(self, type: dtype) -> None:
        limits = np.iinfo(to_numpy(type))
        self.bits, self.min, self.max = limits.bits, limits.min, limits.max
