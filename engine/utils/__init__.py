"""Data loading, checkpointing, logging, and the exchange of tensors with other libraries."""

from typing import TYPE_CHECKING

from engine import lazy
from engine.utils import data, dlpack

if TYPE_CHECKING:
    from engine.utils import checkpoint, tensorboard
else:
    __getattr__ = lazy.submodules(__name__, "checkpoint", "tensorboard")

__all__ = ["checkpoint", "data", "dlpack", "tensorboard"]
