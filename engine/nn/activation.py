"""Activation layers."""

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn.module import Module, changed_settings
from engine.nn.parameter import Parameter
from engine.ops.creation import empty


class _InplaceActivation(Module):
    """The base of activations that take `inplace`, to write the result over the input."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class ReLU(_InplaceActivation):
    """The rectified linear unit, y = max(x, 0).

    Args:
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input, self.inplace)


class LeakyReLU(_InplaceActivation):
    """A ReLU with a small slope below zero: y = x if x > 0, else negative_slope · x.

    Args:
        negative_slope: The slope below zero.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)

    def extra_repr(self) -> str:
        return f"negative_slope={self.negative_slope}" + changed_settings(self, inplace=False)


class PReLU(Module):
    """A leaky ReLU whose slope is learned: y = x if x > 0, else weight · x.

    Args:
        num_parameters: 1 for a single slope, or C for a slope per channel.
        init: The initial slope.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: any shape, or (N, C, *) for a slope per channel. Output: the same.
    """

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(empty(num_parameters, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope to `init`."""
        self.weight.detach().fill_(self.init)

    def forward(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)

    def extra_repr(self) -> str:
        return f"num_parameters={self.num_parameters}"


class ELU(_InplaceActivation):
    """The exponential linear unit: y = x if x > 0, else alpha · (exp(x) − 1).

    Args:
        alpha: The output tends to −alpha for very negative inputs.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)

    def extra_repr(self) -> str:
        return f"alpha={self.alpha}" + changed_settings(self, inplace=False)


class SiLU(_InplaceActivation):
    """The sigmoid linear unit, also called swish: y = x · sigmoid(x).

    Args:
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.silu(input, self.inplace)


class Mish(_InplaceActivation):
    """A smooth relative of ReLU: y = x · tanh(softplus(x)).

    Args:
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.mish(input, self.inplace)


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


class GELU(Module):
    """The Gaussian error linear unit, y = x · Φ(x), where Φ is the standard normal CDF.

    Args:
        approximate: "none", or "tanh" for Φ(x) ≈ ½ (1 + tanh(√(2/π) · (x + 0.044715 x³))).

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return F.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class Softplus(Module):
    """A smooth ReLU: y = log(1 + exp(beta · x)) / beta.

    Args:
        beta: The sharpness of the bend.
        threshold: Where beta · x exceeds it, y = x, which avoids overflow.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)

    def extra_repr(self) -> str:
        return f"beta={self.beta}, threshold={self.threshold}"


class Tanh(Module):
    """The hyperbolic tangent, y = tanh(x), which lies between −1 and 1.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.tanh(input)


class Sigmoid(Module):
    """The logistic function, y = 1 / (1 + exp(−x)), which lies between 0 and 1.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.sigmoid(input)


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
