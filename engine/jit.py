"""TorchScript's entry points, which scripts import. The engine always runs Python as it is."""

from typing import Any, NoReturn, TypeVar

__all__ = ["script", "trace"]

T = TypeVar("T")


def script(obj: T) -> T:
    """Return the module or function itself, which computes what its compiled form would."""
    return obj


def trace(*args: Any, **kwargs: Any) -> NoReturn:
    """Raise an error: the engine makes no TorchScript."""
    raise NotImplementedError("The engine makes no TorchScript. Call the model itself.")
