"""A strict stand-in for CuPy, over NumPy, so that the GPU path is tested without a GPU.

It has only what the engine uses, under CuPy's signatures (see `test_standin.py`). It never mixes
with NumPy's arrays, wraps bad indices around as CuPy does, fills new memory with garbage, and
counts in `card` what a real one would have had to do. It cannot show speed or a GPU's rounding.
"""

import operator
import weakref
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import scipy.special

from tests.gpu import compiling, cublas, tracing


@dataclass
class Card:
    uploads: int = 0
    downloaded_bytes: int = 0
    waits: int = 0
    launches: int = 0
    used: int = 0
    capacity: float = float("inf")
    fusing: bool = False


card = Card()


class OutOfMemoryError(MemoryError):
    pass


def _release(owner, size):
    owner.used -= size


def _new(values, order="C"):
    """Allocate the result of a kernel, in memory of its own."""
    values = np.array(values, order=order)
    if not card.fusing:
        if card.used + values.nbytes > card.capacity:
            raise OutOfMemoryError(f"Out of memory allocating {values.nbytes:,} bytes")
        card.used += values.nbytes
        weakref.finalize(values, _release, card, values.nbytes)
    _launch()
    return ndarray(values)


def _launch():
    card.launches += not card.fusing


def _read(array):
    card.waits += 1
    card.downloaded_bytes += array.nbytes
    return array._values


def _array(operand):
    if not isinstance(operand, ndarray):
        raise TypeError(f"Unsupported type {type(operand)}")
    return operand._values


def _operand(operand):
    return operand if isinstance(operand, int | float | np.generic) else _array(operand)


def _result(values, out):
    if out is None:
        return _new(values)
    np.copyto(_array(out), values, "same_kind")
    _launch()
    return out


def _key(array, key):
    """Convert an index for NumPy, and say whether it has arrays in it."""
    parts, dim = list(key) if isinstance(key, tuple) else [key], 0
    for i, part in enumerate(parts):
        if isinstance(part, ndarray):
            assert part.dtype.kind in "iu" and not any(each is Ellipsis for each in parts)
            card.waits += not part.ndim
            parts[i] = np.asarray(part._values.astype("int64") % max(1, array.shape[dim]))
        elif not (part is None or part is Ellipsis or isinstance(part, int | slice)):
            raise TypeError(f"An index of {type(part)} would be uploaded unnoticed.")
        dim += part is not None
    has_arrays = any(isinstance(part, np.ndarray) for part in parts)
    is_complete = has_arrays or any(part is Ellipsis for part in parts)
    return (*parts, *([] if is_complete else [...])), has_arrays


class ufunc:
    def __init__(self, function):
        self._function = function

    def __call__(self, *args, out=None):
        with np.errstate(all="ignore"):
            return _result(self._function(*map(_operand, args)), out)

    def at(self, a, indices, b=None):
        if a.dtype.name not in ("int32", "uint32", "uint64", "float32", "float64"):
            raise TypeError(f"There is no atomic add for {a.dtype}.")
        self._function.at(_array(a), _key(a, indices)[0], _operand(b))
        _launch()


UFUNCS = """abs add arccos arcsin arctan arctan2 bitwise_and bitwise_or bitwise_xor ceil cos cosh
divide equal exp expm1 floor fmod greater greater_equal invert isfinite isinf isnan
less less_equal log log10 log1p log2 logical_and logical_not logical_or logical_xor maximum minimum
multiply negative not_equal power rint sin sinh sqrt subtract tan tanh trunc
arccosh arcsinh arctanh hypot left_shift logaddexp right_shift signbit"""
globals().update({name: ufunc(getattr(np, name)) for name in UFUNCS.split()})


def _floor_divide(a, b):
    return np.floor(a / b) if np.result_type(a, b).kind == "f" else a // b


# As in CuPy's source, which is less exact than NumPy's.
floor_divide = ufunc(_floor_divide)
remainder = ufunc(lambda a, b: a - _floor_divide(a, b) * b)


_SPECIAL = ("erf", "erfc", "erfinv", "gammaln", "psi", "zeta")
special = SimpleNamespace(**{name: ufunc(getattr(scipy.special, name)) for name in _SPECIAL})


def _operators(function):
    """An operator's plain, reflected and in-place methods."""
    run = ufunc(function)
    return (lambda a, b: run(a, b)), (lambda a, b: run(b, a)), (lambda a, b: run(a, b, out=a))


def _attribute(name):
    return property(lambda self: getattr(self._values, name))


_owners = weakref.WeakValueDictionary()


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, values):
        assert isinstance(values, np.ndarray)
        self._values = values
        if values.base is None:
            _owners[id(values)] = self

    @property
    def base(self):
        owner = self._values.base
        if not isinstance(owner, np.ndarray):
            return None
        return _owners[id(owner)] if id(owner) in _owners else ndarray(owner)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    shape, strides, ndim, size = map(_attribute, ("shape", "strides", "ndim", "size"))
    dtype, itemsize, nbytes = map(_attribute, ("dtype", "itemsize", "nbytes"))
    flags = property(lambda self: SimpleNamespace(c_contiguous=self._values.flags.c_contiguous))
    data = property(lambda self: SimpleNamespace(ptr=self._values.ctypes.data))
    T = property(lambda self: ndarray(self._values.T))
    mT = property(lambda self: ndarray(self._values.mT))

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, _ = _operators(np.floor_divide)
    __and__, __rand__, _ = _operators(np.bitwise_and)
    __or__, __ror__, _ = _operators(np.bitwise_or)
    __mod__, __pow__, __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = (
        _operators(getattr(operator, name))[0]
        for name in ("mod", "pow", "eq", "ne", "lt", "le", "gt", "ge")
    )
    del _

    def __neg__(self):
        return _new(-self._values)

    def __invert__(self):
        return _new(~self._values)

    def __matmul__(self, other):
        return matmul(self, other)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key):
        key, has_arrays = _key(self, key)
        return _new(self._values[key]) if has_arrays else ndarray(self._values[key])

    def __setitem__(self, key, value):
        self._values[_key(self, key)[0]] = _operand(value)
        _launch()

    def __bool__(self):
        return bool(_read(self))

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return self._values.__dlpack__(max_version=max_version, copy=copy)

    def __dlpack_device__(self):
        return 2, 0

    def item(self):
        return _read(self).item()

    def tolist(self):
        return _read(self).tolist()

    def nonzero(self):
        card.waits += 1
        return tuple(map(_new, self._values.nonzero()))

    def reshape(self, *shape):
        try:
            return ndarray(self._values.reshape(*shape, copy=False))
        except ValueError:
            return _new(self._values.reshape(*shape))

    def transpose(self, *axes):
        return ndarray(self._values.transpose(*axes))

    def swapaxes(self, axis1, axis2):
        return ndarray(self._values.swapaxes(axis1, axis2))

    def squeeze(self, axis=None):
        return ndarray(self._values.squeeze(axis))

    def view(self, dtype=None):
        return ndarray(self._values.view(dtype or self.dtype))

    def copy(self, order="C"):
        return _new(self._values, order)

    def astype(self, dtype, *, copy=True):
        if not copy and self.dtype == dtype:
            return self
        return _new(self._values.astype(dtype), "K")

    def fill(self, value):
        self[...] = value

    def dot(self, b):
        card.launches += cublas.preparations(self._values, _array(b))
        return _new(self._values.dot(_array(b)))

    def sum(self, axis=None, dtype=None, *, keepdims=False):
        return _new(self._values.sum(axis, dtype, keepdims=keepdims))

    def cumsum(self, axis=None, dtype=None):
        return _new(self._values.cumsum(axis, dtype))

    def max(self, axis=None, *, keepdims=False):
        return _new(self._values.max(axis, keepdims=keepdims))

    def min(self, axis=None, *, keepdims=False):
        return _new(self._values.min(axis, keepdims=keepdims))

    def argmax(self, axis=None, *, keepdims=False):
        return _new(self._values.argmax(axis, keepdims=keepdims))

    def argmin(self, axis=None, *, keepdims=False):
        return _new(self._values.argmin(axis, keepdims=keepdims))

    def all(self):
        return _new(self._values.all())


def asarray(a, *, order=None):
    assert isinstance(a, np.ndarray)
    card.uploads += 1
    return _new(a, order or "K")


def asnumpy(a):
    return _read(a).copy(order="C")


def from_dlpack(array):
    assert array.__dlpack_device__() == (2, 0)
    return ndarray(np.from_dlpack(array))


def full(shape, fill_value, dtype=None):
    assert np.isscalar(fill_value)
    return _new(np.full(shape, fill_value, dtype))


def full_like(a, fill_value, dtype=None, order="K", *, shape=None):
    return _new(np.full_like(_array(a), fill_value, dtype, order, shape=shape), "K")


def _garbage(dtype):
    return np.nan if np.dtype(dtype).kind == "f" else 99


def empty(shape, dtype=float):
    card.launches -= 1
    return full(shape, _garbage(dtype), dtype)


def empty_like(prototype, dtype=None, order="K", *, shape=None):
    card.launches -= 1
    return full_like(prototype, _garbage(dtype or prototype.dtype), dtype, order, shape=shape)


def zeros(shape, dtype=float):
    return full(shape, 0, dtype)


def zeros_like(a, dtype=None, *, shape=None):
    return full_like(a, 0, dtype, shape=shape)


def ones(shape, dtype=float):
    return full(shape, 1, dtype)


def arange(start):
    return _new(np.arange(start))


def eye(N, M=None):
    return _new(np.eye(N, M))


def ascontiguousarray(a):
    return a if a.flags.c_contiguous else _new(_array(a))


def atleast_1d(*arys):
    return ndarray(np.atleast_1d(*map(_array, arys)))


def flip(a, axis=None):
    return ndarray(np.asarray(np.flip(_array(a), axis)))


def concatenate(tup, axis=0):
    if not all(a.ndim for a in tup):
        raise TypeError("zero-dimensional arrays cannot be concatenated")
    card.launches += len(tup) - 1 if len(tup) <= 8 else 1  # A copy of each, or their addresses.
    return _new(np.concatenate([*map(_array, tup)], axis))


def stack(tup, axis=0):
    return concatenate([ndarray(np.expand_dims(_array(a), axis)) for a in tup], axis)


def where(condition, x=None, y=None):
    assert isinstance(condition, ndarray | np.generic)
    return _new(np.where(*map(_operand, (condition, x, y))))


def take(a, indices, axis=None):
    return _new(np.take(_array(a), _array(indices), axis, mode="wrap"))


def matmul(*args, out=None):
    a, b = map(_array, args)
    card.launches += cublas.preparations(a, b, None if out is None else _array(out))
    return _result(np.matmul(a, b), out)


def outer(a, b):
    return _new(np.outer(_array(a), _array(b)))


def argsort(a, axis=-1, kind=None):
    return _new(np.argsort(_array(a), axis, kind))


def bincount(x, *, minlength=None):
    card.waits += 2
    return _new(np.bincount(_array(x), minlength=minlength or 0))


def _as_strided(x, shape=None, strides=None):
    return ndarray(np.lib.stride_tricks.as_strided(_array(x), shape, strides))


def get_default_memory_pool():
    return SimpleNamespace(used_bytes=lambda: card.used, free_all_blocks=lambda: None)


def _synchronize():
    card.waits += 1


lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=_as_strided))
cuda = SimpleNamespace(
    runtime=SimpleNamespace(
        getDevice=lambda: 0,
        getDeviceProperties=lambda device: {"name": b"Stand-in", "major": 7, "minor": 5},
        deviceSynchronize=_synchronize,
        driverGetVersion=lambda: 12090,
        runtimeGetVersion=lambda: 12090,
    )
)


class RawKernel:
    """One launch of CUDA source. See `compiling.py`."""

    def __init__(self, code, name):
        self._source = code, name

    def __call__(self, grid, block, args):
        compiling.launch(*self._source, grid, block, *args)
        _launch()


def fuse(*, kernel_name):
    """One launch, with no memory for intermediate values. See `tracing.py`."""

    def decorate(function):
        def fused(*args):
            card.fusing = True
            try:
                results = function(*args)
            finally:
                card.fusing = False
            listed = results if isinstance(results, tuple) else () if results is None else [results]
            launches, kept = card.launches, tuple(_new(each._values) for each in listed)
            card.launches = launches + 1
            tracing.check(function, args, kept)
            return kept if isinstance(results, tuple) else kept[0] if kept else None

        return fused

    return decorate
