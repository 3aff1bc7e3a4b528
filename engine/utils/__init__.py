"""What training needs besides tensors and layers."""

from engine.utils import data

__all__ = ["data"]
