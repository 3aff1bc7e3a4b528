"""Dropout layers. In evaluation mode they pass their input on unchanged."""

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.dropout import check_probability


class _Dropout(Module):
    """The settings that the dropout layers share."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = check_probability(type(self).__name__, p), inplace

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Dropout(_Dropout):
    """In training, zeroes each element at random, and divides the others by 1 − p.

    Args:
        p: The probability of being zeroed.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """In training, zeroes each whole channel at random, and divides the others by 1 − p.

    Args:
        p: The probability of being zeroed.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (N, C, H, W) or (N, C, L). Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.inplace)
