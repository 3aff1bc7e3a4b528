"""Where arrays live: NumPy on the host, CuPy on a GPU. No other file imports CuPy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or CuPy array."""
ArrayModule: TypeAlias = Any
"""`numpy` or `cupy`; always called `xp`."""

cupy: Any = None
"""The CuPy module, once a GPU has answered. Until then every array is NumPy's."""


class device:
    """Where a tensor lives: `device("cpu")`, `device("cuda")` or `device("cuda:0")`."""

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        text = f"cuda:{type}" if isinstance(type, int) else str(type)
        self.type, colon, number = text.partition(":")
        if self.type not in ("cpu", "cuda") or (colon and not number.isdecimal()):
            raise RuntimeError(f"Unknown device {text!r}. Use 'cpu', 'cuda' or 'cuda:0'.")
        self.index = int(number) if colon else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


DeviceLike: TypeAlias = device | str | int | None

CPU = device("cpu")
GPU = device("cuda:0")


@cache
def gpu_problem() -> str | None:
    """Why no GPU can be used, or None if one can."""
    global cupy
    try:
        import cupy as module
    except ImportError:
        return "CuPy is not installed. Install this package with its `cuda12` or `cuda13` extra."
    try:
        # Importing succeeds without a driver, so only real work shows that the device is there.
        probe = module.ones((2, 2), dtype="float32")
        module.asnumpy((probe + 1) @ probe)
    except Exception as error:
        return f"CuPy cannot use a GPU: {error}"
    cupy = module
    return None


def module_for(where: DeviceLike) -> ArrayModule:
    """The array module of a device. None means the CPU."""
    where = CPU if where is None else where if isinstance(where, device) else device(where)
    if where.type == "cpu":
        return np
    if problem := gpu_problem():
        raise RuntimeError(f"Cannot use {where}. {problem}")
    if where.index:
        raise RuntimeError(
            f"Cannot use {where}: the engine works on one GPU. Choose it with CUDA_VISIBLE_DEVICES."
        )
    return cupy


def module_of(array: Array) -> ArrayModule:
    return np if cupy is None or not isinstance(array, cupy.ndarray) else cupy


def device_of(array: Array) -> device:
    return CPU if module_of(array) is np else GPU


def common_module(op: str, arrays: Sequence[Array]) -> ArrayModule:
    """The module that all of an op's arrays belong to."""
    modules = {module_of(array) for array in arrays if array is not None}
    if len(modules) > 1:
        raise RuntimeError(
            f"{op} got tensors on both {CPU} and {GPU}. Move them to one device with .to()."
        )
    return modules.pop()


def transfer(array: Array, xp: ArrayModule) -> Array:
    """The array itself if it already belongs to `xp`, and otherwise a copy that does."""
    if module_of(array) is xp:
        return array
    return cupy.asnumpy(array) if xp is np else cupy.asarray(array)


def to_host(array: Array) -> Array:
    return transfer(array, np)


def special(xp: ArrayModule) -> Any:
    """SciPy's special functions, or CuPy's. Imported late, since SciPy is slow to load."""
    if xp is np:
        import scipy.special

        return scipy.special
    import cupyx.scipy.special

    return cupyx.scipy.special


def geometry(array: Array) -> Array:
    """A NumPy array with this one's address, shape and strides. It must not be read."""
    if module_of(array) is np:
        return array
    interface = {"shape": array.shape, "strides": array.strides, "typestr": array.dtype.str}
    interface |= {"data": (array.data.ptr, True), "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def strided(array: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """A writable view from the same first element, with strides in bytes."""
    if type(array) is np.ndarray and array.size and array.flags.c_contiguous:
        return np.ndarray(shape, array.dtype, array, 0, strides)  # Quicker than as_strided.
    return module_of(array).lib.stride_tricks.as_strided(array, tuple(shape), tuple(strides))
