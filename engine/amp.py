"""Mixed precision, switched off. The engine has no half-precision arithmetic."""

from contextlib import ContextDecorator
from typing import Any, Self, TypeVar

from engine import backend, dtypes

__all__ = ["GradScaler", "autocast"]

T = TypeVar("T")


class autocast(ContextDecorator):
    """A context manager and decorator that changes nothing, and raises if it would have to.

    As in PyTorch, it is off if not `enabled`, for float32, and for a GPU that is not there.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        is_present = device_type == "cpu" or (device_type == "cuda" and not backend.gpu_problem())
        if enabled and is_present and dtype not in (dtypes.float32, dtypes.float64):
            raise NotImplementedError(
                "The engine has no half precision for autocast to use. Pass enabled=False."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class GradScaler:
    """A loss scaler that is always off: only half-precision gradients need scaling."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        pass

    def scale(self, outputs: T) -> T:
        """Return the loss as it is."""
        return outputs

    def unscale_(self, optimizer: Any) -> None:
        """Do nothing, since nothing was scaled."""

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Call `optimizer.step`."""
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: Any = None) -> None:
        """Do nothing: the scale stays 1."""

    def get_scale(self) -> float:
        """Return 1."""
        return 1.0

    def is_enabled(self) -> bool:
        """Return False."""
        return False

    def state_dict(self) -> dict[str, Any]:
        """Return an empty dict."""
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Do nothing."""
