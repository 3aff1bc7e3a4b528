"""The GPU: its availability, its name and its memory. The engine works on one GPU."""

from engine import backend, dtypes, random
from engine.backend import ArrayModule, DeviceLike
from engine.cuda import amp
from engine.ops.creation import TensorType

__all__ = [
    "FloatTensor", "LongTensor", "OutOfMemoryError", "amp", "current_device", "device_count",
    "empty_cache", "get_device_name", "is_available", "is_bf16_supported", "manual_seed",
    "manual_seed_all", "memory_allocated", "set_device", "synchronize",
]  # fmt: skip

OutOfMemoryError = MemoryError
"""Raised when the GPU's memory is full. CuPy's own error is a subclass of `MemoryError`."""

FloatTensor = TensorType("FloatTensor", dtypes.float32, backend.GPU)
LongTensor = TensorType("LongTensor", dtypes.int64, backend.GPU)


def is_available() -> bool:
    """Return whether CuPy is installed and can compute on a GPU."""
    return backend.gpu_problem() is None


def manual_seed(seed: int) -> None:
    """Seed the one generator that serves both devices. Without a GPU, do nothing, as PyTorch."""
    if is_available():
        random.manual_seed(seed)


manual_seed_all = manual_seed


def device_count() -> int:
    """Return 1 if a GPU is available, and otherwise 0."""
    return int(is_available())


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Return False: the engine has no half precision."""
    return False


def set_device(device: DeviceLike) -> None:
    """Check that `device` is the one GPU, which is always the current one."""
    _cupy(device)


def _cupy(device: DeviceLike) -> ArrayModule:
    target = backend.device("cuda" if device is None else device)
    if target.type != "cuda":
        raise ValueError(f"Expected a cuda device but got {target}.")
    return backend.module_for(target)


def current_device() -> int:
    """Return the index of the GPU in use."""
    return int(_cupy(None).cuda.runtime.getDevice())


def get_device_name(device: DeviceLike = None) -> str:
    """Return the GPU's model name."""
    name: bytes = _cupy(device).cuda.runtime.getDeviceProperties(0)["name"]
    return name.decode()


def synchronize(device: DeviceLike = None) -> None:
    """Wait until the GPU has finished all queued work."""
    _cupy(device).cuda.runtime.deviceSynchronize()


def memory_allocated(device: DeviceLike = None) -> int:
    """Return the bytes that tensors take on the GPU. Freed blocks kept for reuse do not count."""
    return 0 if backend.cupy is None else int(_cupy(device).get_default_memory_pool().used_bytes())


def empty_cache() -> None:
    """Release the freed GPU memory that is kept for reuse, so that other programs can have it."""
    if backend.cupy is not None:
        backend.cupy.get_default_memory_pool().free_all_blocks()
