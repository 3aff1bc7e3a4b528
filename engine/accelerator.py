"""The device-neutral way to ask for a GPU. The only accelerator here is CUDA."""

from engine.backend import device
from engine.cuda import device_count, is_available

__all__ = ["current_accelerator", "device_count", "is_available"]


def current_accelerator(check_available: bool = False) -> device | None:
    """Return the CUDA device if a GPU works, and otherwise None, whatever `check_available` is."""
    return device("cuda") if is_available() else None
