"""The older names of `engine.amp`."""

from typing import Any

from engine import amp
from engine.amp import GradScaler

__all__ = ["GradScaler", "autocast"]


def autocast(enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> amp.autocast:
    """`engine.autocast` for the GPU."""
    return amp.autocast("cuda", dtype, enabled)
