"""What training needs besides tensors and layers."""

from engine.utils import data, dlpack

__all__ = ["data", "dlpack"]
