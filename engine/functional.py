"""PyTorch's home for some functions of `engine`. For layers as functions, see `nn.functional`."""

from engine import cartesian_prod, cdist, einsum, meshgrid, norm, split, tensordot, unique
from engine.nn import functional as F

__all__ = [
    "F", "cartesian_prod", "cdist", "einsum", "meshgrid", "norm", "split", "tensordot", "unique",
]  # fmt: skip
