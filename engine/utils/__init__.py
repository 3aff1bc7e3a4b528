"""Data loading, and the exchange of tensors with other libraries."""

from engine.utils import data, dlpack

__all__ = ["data", "dlpack"]
