"""Layers that compare two vectors."""

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module


class CosineSimilarity(Module):
    """The cosine of the angle between two vectors: y = x₁ · x₂ / (‖x₁‖ ‖x₂‖).

    Args:
        dim: The dimension along which the vectors lie.
        eps: Each norm counts as at least this.

    Shape:
        Inputs: (*, D, *), which broadcast together. Output: that without D.
    """

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = dim, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Module):
    """The distance between matching vectors: y = ‖x₁ − x₂ + eps‖ₚ.

    Args:
        p: The p of the p-norm.
        eps: Added to each difference, so that equal vectors have a gradient.
        keepdim: Whether the last dimension stays, with size 1.

    Shape:
        Inputs: (*, D). Output: (*).
    """

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        super().__init__()
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return F.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
