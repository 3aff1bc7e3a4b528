"""Data loading, checkpointing, and the exchange of tensors with other libraries."""

from engine.utils import checkpoint, data, dlpack

__all__ = ["checkpoint", "data", "dlpack"]
