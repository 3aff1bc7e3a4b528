"""Sharing memory with other array libraries, on either device, through DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import engine
from engine import backend, dtypes
from engine.ops.creation import wrap_strided

if TYPE_CHECKING:
    from engine import Tensor

__all__ = ["from_dlpack", "to_dlpack"]

_CUDA, _CUDA_MANAGED = 2, 13  # Device types in dlpack.h


def from_dlpack(ext_tensor: Any) -> Tensor:
    """Return a tensor that shares the memory of a NumPy, CuPy, PyTorch or JAX array."""
    if isinstance(ext_tensor, engine.Tensor) and not ext_tensor.requires_grad:
        return ext_tensor.detach()
    if not hasattr(ext_tensor, "__dlpack__"):
        raise TypeError(
            f"from_dlpack needs an array with a __dlpack__ method but got "
            f"{type(ext_tensor).__name__}. Pass the array itself, not a capsule made from it."
        )
    device_type, index = ext_tensor.__dlpack_device__()
    device = backend.device(index) if device_type in (_CUDA, _CUDA_MANAGED) else backend.CPU
    array = backend.module_for(device).from_dlpack(ext_tensor)
    dtypes.from_numpy(array.dtype)
    return wrap_strided(array)


def to_dlpack(tensor: Tensor) -> Any:
    """Return a DLPack capsule of the tensor's memory, which another library can import once."""
    return tensor.detach().__dlpack__()
