"""Dropout layers. In evaluation mode they pass their input on unchanged."""

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.layers.dropout import check_probability


class _DropoutNd(Module):
    """The settings that the dropout layers share."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = check_probability(type(self).__name__, p), inplace

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Dropout(_DropoutNd):
    """In training, zeroes each element at random, and divides the others by 1 − p.

    Args:
        p: The probability of being zeroed.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout2d(_DropoutNd):
    """In training, zeroes each whole channel at random, and divides the others by 1 − p.

    Args:
        p: The probability of being zeroed.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (N, C, H, W) or (N, C, L). Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.inplace)


class Dropout1d(_DropoutNd):
    """In training, zeroes whole channels of a signal at random, and divides the rest by 1 − p.

    Args:
        p: The probability of being dropped.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (N, C, L) or (C, L). Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout1d(input, self.p, self.training, self.inplace)


class Dropout3d(_DropoutNd):
    """In training, zeroes whole channels of a volume at random, and divides the rest by 1 − p.

    Args:
        p: The probability of being dropped.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (N, C, D, H, W) or (C, D, H, W). Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.inplace)


class AlphaDropout(_DropoutNd):
    """Dropout for `SELU`: drops to its lowest value, and restores the mean and the variance.

    Args:
        p: The probability of being dropped.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.alpha_dropout(input, self.p, self.training, self.inplace)


class FeatureAlphaDropout(_DropoutNd):
    """`AlphaDropout` of whole channels.

    Args:
        p: The probability of being dropped.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (N, C, *). Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.feature_alpha_dropout(input, self.p, self.training, self.inplace)
