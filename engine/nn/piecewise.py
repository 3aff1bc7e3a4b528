"""Activation layers that are made of simple pieces."""

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.activation import _InplaceActivation
from engine.nn.module import Module, changed_settings


class Hardswish(_InplaceActivation):
    """A piecewise approximation of SiLU: y = x · min(max(x + 3, 0), 6) / 6.

    Args:
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.hardswish(input, self.inplace)

    def extra_repr(self) -> str:
        return ""  # PyTorch does not print `inplace` for this layer.


class ReLU6(_InplaceActivation):
    """A ReLU that is capped at 6: y = min(max(x, 0), 6).

    Args:
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.relu6(input, self.inplace)


class Hardtanh(_InplaceActivation):
    """Clamps its input: y = min(max(x, min_val), max_val).

    Args:
        min_val, max_val: The limits of the output.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val, self.max_val = min_val, max_val

    def forward(self, input: Tensor) -> Tensor:
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)

    def extra_repr(self) -> str:
        return f"min_val={self.min_val}, max_val={self.max_val}" + changed_settings(
            self, inplace=False
        )


class Hardsigmoid(_InplaceActivation):
    """A piecewise linear sigmoid: y = min(max(x + 3, 0), 6) / 6.

    Args:
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.hardsigmoid(input, self.inplace)

    def extra_repr(self) -> str:
        return ""  # PyTorch does not print `inplace` for this layer.


class Threshold(_InplaceActivation):
    """Replaces the low values: y = value if x ≤ threshold, else x.

    Args:
        threshold: The highest value that is replaced.
        value: What replaces them.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.threshold, self.value = threshold, value

    def forward(self, input: Tensor) -> Tensor:
        return F.threshold(input, self.threshold, self.value, self.inplace)

    def extra_repr(self) -> str:
        return f"threshold={self.threshold}, value={self.value}" + changed_settings(
            self, inplace=False
        )


class RReLU(_InplaceActivation):
    """A leaky ReLU with a random slope for each element in training, and else the mean slope.

    Args:
        lower, upper: The range from which the slopes are drawn uniformly.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.lower, self.upper = lower, upper

    def forward(self, input: Tensor) -> Tensor:
        return F.rrelu(input, self.lower, self.upper, self.training, self.inplace)

    def extra_repr(self) -> str:
        return f"lower={self.lower}, upper={self.upper}" + changed_settings(self, inplace=False)


class _Shrink(Module):
    """The base of activations that are zero from −lambd to lambd."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def extra_repr(self) -> str:
        return str(self.lambd)


class Hardshrink(_Shrink):
    """Zeroes the small values: y = 0 if |x| ≤ lambd, else x.

    Args:
        lambd: The largest size that is zeroed.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.hardshrink(input, self.lambd)


class Softshrink(_Shrink):
    """Moves each value toward zero, stopping there: y = sign(x) · max(|x| − lambd, 0).

    Args:
        lambd: How far values move.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.softshrink(input, self.lambd)
