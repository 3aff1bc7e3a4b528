"""What scripts set in passing to make PyTorch faster. Here none of it changes anything."""

from collections.abc import Callable
from typing import Any

_settings: dict[str, Any] = {"matmul_precision": "highest", "deterministic": False}


def compile(model: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Return the model or function itself. With only `options`, return a decorator that does."""
    return compile if model is None else model


def set_float32_matmul_precision(precision: str) -> None:
    """Record "highest", "high" or "medium". Products always have the highest precision."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"The precision must be highest, high or medium, not {precision!r}.")
    _settings["matmul_precision"] = precision


def get_float32_matmul_precision() -> str:
    """Return what `set_float32_matmul_precision` recorded."""
    return str(_settings["matmul_precision"])


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Record the wish. The CPU always repeats exactly, and the GPU does not."""
    _settings["deterministic"] = mode


def are_deterministic_algorithms_enabled() -> bool:
    """Return what `use_deterministic_algorithms` recorded."""
    return bool(_settings["deterministic"])


def set_num_interop_threads(count: int) -> None:
    """Do nothing: ops run one after another. See `set_num_threads`."""
