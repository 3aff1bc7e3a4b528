"""What GPUs there are."""

from engine import backend

__all__ = ["is_available"]


def is_available() -> bool:
    """Whether CuPy is installed and a GPU does real work for it."""
    return backend.gpu_problem() is None
