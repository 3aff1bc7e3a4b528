"""Layers that turn scores into probabilities."""

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.layers.images import check_input


class _SoftmaxBase(Module):
    """The base of activations that normalize along one dimension."""

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class Softmax(_SoftmaxBase):
    """Turns logits into probabilities: y = exp(x) / Σ exp(x) along `dim`.

    Args:
        dim: The dimension to normalize. By default, 0 for a 1-D or 3-D input and otherwise 1.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(_SoftmaxBase):
    """Turns logits into the log-probabilities that `NLLLoss` takes: y = x − log Σ exp(x).

    Args:
        dim: The dimension to normalize. By default, 0 for a 1-D or 3-D input and otherwise 1.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, self.dim)


class Softmin(_SoftmaxBase):
    """The softmax of −x, in which the smallest value gets the largest probability.

    Args:
        dim: The dimension to normalize. By default, 0 for a 1-D or 3-D input and otherwise 1.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.softmin(input, self.dim)


class Softmax2d(Module):
    """The softmax over the channels, at each pixel.

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        check_input("Softmax2d", 2, input)
        return F.softmax(input, -3)
