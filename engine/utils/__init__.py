"""Data loading, checkpointing, logging, and the exchange of tensors with other libraries."""

from typing import TYPE_CHECKING

from engine import lazy
from engine.utils import checkpoint, data, dlpack

if TYPE_CHECKING:
    from engine.utils import tensorboard
else:
    __getattr__ = lazy.submodules(__name__, "tensorboard")

__all__ = ["checkpoint", "data", "dlpack", "tensorboard"]
