"""What GPUs there are."""

from engine import backend

__all__ = ["device_count", "is_available"]


def is_available() -> bool:
    """Whether CuPy is installed and a GPU does real work for it."""
    return backend.gpu_problem() is None


def device_count() -> int:
    """1 or 0, since the engine works on one GPU."""
    return int(is_available())
