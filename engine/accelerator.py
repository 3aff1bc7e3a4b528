"""The device-neutral way to ask for a GPU. The only accelerator here is CUDA."""

from engine.backend import device
from engine.cuda import device_count, is_available

__all__ = ["current_accelerator", "device_count", "is_available"]


def current_accelerator(check_available: bool = False) -> device | None:
    """The CUDA device if a GPU works, and otherwise None."""
    return device("cuda") if is_available() else None
