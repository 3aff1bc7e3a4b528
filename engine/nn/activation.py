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


class CELU(_InplaceActivation):
    """An ELU with a continuous derivative: y = x if x > 0, else alpha · (exp(x / alpha) − 1).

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
        return F.celu(input, self.alpha, self.inplace)

    def extra_repr(self) -> str:
        return f"alpha={self.alpha}" + changed_settings(self, inplace=False)


class SELU(_InplaceActivation):
    """The scaled ELU, y = 1.0507 · elu(x, 1.6733), which keeps a mean of 0 and a variance of 1.

    Args:
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.selu(input, self.inplace)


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


class LogSigmoid(Module):
    """The logarithm of the sigmoid, y = −log(1 + exp(−x)).

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)


class Softsign(Module):
    """A relative of tanh that levels off more slowly: y = x / (1 + |x|).

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.softsign(input)


class Tanhshrink(Module):
    """An activation that is flat around zero: y = x − tanh(x).

    Shape:
        Input: (*), which stands for any shape. Output: the same.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.tanhshrink(input)


class GLU(Module):
    """The gated linear unit, y = a · sigmoid(b), where a and b are the two halves of the input.

    Args:
        dim: The dimension to halve.

    Shape:
        Input: (*, 2 · C, *). Output: (*, C, *).
    """

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return F.glu(input, self.dim)

    def extra_repr(self) -> str:
        return f"dim={self.dim}"
