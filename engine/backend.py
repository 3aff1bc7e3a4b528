"""Where arrays live: NumPy on the host, CuPy on a GPU. No other file imports CuPy."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or CuPy array."""
ArrayModule: TypeAlias = Any
"""`numpy` or `cupy`; always called `xp`."""

cupy: Any = None
"""The CuPy module, once a GPU is known to work. Until then every array is NumPy's."""


class device:
    """Where a tensor lives: `device("cpu")`, `device("cuda")` or `device("cuda:0")`.

    In a `with` statement, it is the default device for new tensors.

    Args:
        type: "cpu" or "cuda", optionally with ":index"; or a GPU's index, or another device.
        index: The GPU's index, if `type` does not give one.
    """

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

    def __enter__(self) -> device:
        _defaults.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _defaults.pop()


DeviceLike: TypeAlias = device | str | int | None

CPU = device("cpu")
GPU = device("cuda:0")
_defaults = [CPU]
"""The default device is the last. The first is set for good, and the others by `with`."""


def get_default_device() -> device:
    """Return the device on which tensors and layers are made when none is named."""
    return CPU if _defaults[-1].type == "cpu" else GPU


def set_default_device(device: DeviceLike) -> None:
    """Make new tensors and layers on `device` when none is named. None means the CPU."""
    _defaults[0] = CPU if device is None or module_for(device) is np else GPU


# Values of cudaError_t.
_OLD_DRIVER, _NO_DEVICE, _NEWER_TOOLCHAIN = 35, 100, 222

_OUT_OF_MEMORY = {"CUDARuntimeError": 2, "CUDADriverError": 2, "CUBLASError": 3}
"""For each part of CUDA that the engine runs on, its error and the status for full memory."""


def gpu_problem() -> str | None:
    """Why no GPU can be used, and what to do about it; or None if one can.

    Only success is remembered, since the user may follow the advice and try again.
    """
    global cupy
    if cupy is not None:
        return None
    try:
        import cupy as module
    except ImportError as error:
        if error.name == "cupy" and isinstance(error, ModuleNotFoundError):
            return f"CuPy is not installed. {_INSTALL_HINT}"
        return f"CuPy is installed but does not load ({_first_line(error)}). {_INSTALL_HINT}"
    try:
        # Importing succeeds without a driver, so only real work shows that the device is there.
        probe = module.ones((2, 2), dtype="float32")
        module.asnumpy((probe + 1) @ probe)
    except Exception as error:
        return _describe_failure(error, module.cuda.runtime)
    cupy = module
    return None


_INSTALL_HINT = (
    "Install network-playground with its cuda12 or cuda13 extra. Choose cuda13 only if nvidia-smi "
    "shows CUDA 13 and `nvidia-smi --query-gpu=compute_cap --format=csv` shows 7.5 or more."
)
_USE_CUDA_12 = "Uninstall cupy-cuda13x, and install network-playground with its cuda12 extra."


def _capability(runtime: Any) -> tuple[int, int] | None:
    """The GPU's compute capability, unless CUDA cannot even tell that."""
    try:
        properties = runtime.getDeviceProperties(0)
    except RuntimeError:
        return None
    return properties["major"], properties["minor"]


def _describe_failure(error: Exception, runtime: Any) -> str:
    # With no driver at all, CUDA blames an old one. Only the version, 0, tells the two apart.
    status, driver = getattr(error, "status", None), runtime.driverGetVersion()
    if not driver:
        return "No NVIDIA driver was found. If this machine has an NVIDIA GPU, install its driver."
    is_cuda_13 = runtime.runtimeGetVersion() >= 13000
    if is_cuda_13 and (capability := _capability(runtime)) and capability < (7, 5):
        return (
            f"The GPU is too old for CUDA 13: its compute capability is {capability[0]}."
            f"{capability[1]}, and 7.5 is needed. {_USE_CUDA_12}"
        )
    if status in (_OLD_DRIVER, _NEWER_TOOLCHAIN):
        supported, required = (
            f"{v // 1000}.{v % 1000 // 10}" for v in (driver, runtime.runtimeGetVersion())
        )
        return (
            f"The NVIDIA driver is too old: it supports CUDA {supported}, and this CuPy is for "
            f"CUDA {required}. Update the driver."
        ) + (f" If the GPU's compute capability is below 7.5: {_USE_CUDA_12}" if is_cuda_13 else "")
    if status == _NO_DEVICE:
        return (
            "The NVIDIA driver sees no GPU. Check that nvidia-smi lists one, and that "
            "CUDA_VISIBLE_DEVICES does not hide it."
        )
    if is_out_of_memory(error):
        return "The GPU's memory is full. Close the programs that nvidia-smi lists."
    return f"CuPy cannot use the GPU ({_first_line(error)}). {_INSTALL_HINT}"


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error means that memory is full.

    CuPy's pool raises a `MemoryError`. But a kernel with no room to load raises CUDA's own error,
    and a product with no room to work in raises that of cuBLAS.
    """
    status = _OUT_OF_MEMORY.get(type(error).__name__)
    from_cuda = status is not None and getattr(error, "status", None) == status
    return from_cuda or isinstance(error, MemoryError)


def _first_line(error: Exception) -> str:
    return next(
        (line for line in str(error).splitlines() if line.strip("= ")), type(error).__name__
    )


def module_for(target: DeviceLike) -> ArrayModule:
    """The array module of a device. None means the default one."""
    if not isinstance(target, device):
        target = _defaults[-1] if target is None else device(target)
    if target.type == "cpu":
        return np
    if problem := gpu_problem():
        raise RuntimeError(f"Cannot use {target}. {problem}")
    if target.index:
        raise RuntimeError(
            f"Cannot use {target}: the engine works on one GPU. Choose it with "
            "CUDA_VISIBLE_DEVICES."
        )
    return cupy


def module_of(array: Array) -> ArrayModule:
    return np if cupy is None or not isinstance(array, cupy.ndarray) else cupy


def device_of(array: Array) -> device:
    return CPU if module_of(array) is np else GPU


def common_module(op: str, arrays: list[Array], scalars: bool = False) -> ArrayModule:
    """The module that all of an op's arrays belong to.

    With `scalars`, a host array without dimensions may join a GPU's, and is replaced by its number.
    """
    on_host = [index for index, array in enumerate(arrays) if isinstance(array, np.ndarray)]
    if all(array is None or isinstance(array, np.ndarray) for array in arrays):
        return np
    for index in on_host:
        if arrays[index].ndim or not scalars:
            raise device_mismatch_error(op)
        arrays[index] = arrays[index][()]
    return cupy


def device_mismatch_error(op: str) -> RuntimeError:
    return RuntimeError(
        f"{op} got tensors on both {CPU} and {GPU}. Move them to one device with .to()."
    )


def transfer(array: Array, xp: ArrayModule) -> Array:
    """The array itself if it already belongs to `xp`, and otherwise a copy that does."""
    if module_of(array) is xp:
        return array
    return cupy.asnumpy(array) if xp is np else cupy.asarray(array, order="C")


def to_host(array: Array) -> Array:
    return transfer(array, np)


def special(xp: ArrayModule) -> Any:
    """SciPy's special functions, or CuPy's. Imported late, since SciPy is slow to load."""
    if xp is np:
        import scipy.special

        return scipy.special
    import cupyx.scipy.special

    return cupyx.scipy.special


def metadata_view(array: Array) -> Array:
    """A NumPy array with the address, shape and strides of `array`. It must never be read."""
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
