"""The fully connected layer, and what shapes its input."""

from collections.abc import Sequence
from typing import Any

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn.module import Module, listed_settings
from engine.nn.parameter import Parameter
from engine.ops.creation import empty
from engine.shapes import Shape


class Weighted(Module):
    """The base of layers that have a weight and, optionally, a bias."""

    weight: Parameter
    bias: Parameter | None

    def __init__(
        self, shape: Shape, bias_size: int | None, device: DeviceLike, dtype: dtypes.dtype | None
    ) -> None:
        super().__init__()
        self.weight = Parameter(empty(shape, device=device, dtype=dtype))
        self.register_parameter("bias", None)
        if bias_size is not None:
            self.bias = Parameter(empty(bias_size, device=device, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from ±1/√fan_in, as PyTorch does."""
        fan_in = self.weight.shape[1:].numel()
        bound = fan_in**-0.5 if fan_in else 0.0
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                parameter.detach().uniform_(-bound, bound)


class Linear(Weighted):
    """A fully connected layer: y = x Wᵀ + b.

    Args:
        in_features: The size of an input vector.
        out_features: The size of an output vector.
        bias: Whether to learn b.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (*, in_features). Output: (*, out_features). W: (out_features, in_features).
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__((out_features, in_features), out_features if bias else None, device, dtype)
        self.in_features, self.out_features = in_features, out_features

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Bilinear(Weighted):
    """A layer that is linear in each of two inputs: y[o] = x₁ᵀ weight[o] x₂ + bias[o].

    Args:
        in1_features, in2_features: The sizes of the two input vectors.
        out_features: The size of an output vector.
        bias: Whether to learn the bias.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Inputs: (*, in1_features) and (*, in2_features). Output: (*, out_features).
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = out_features, in1_features, in2_features
        super().__init__(shape, out_features if bias else None, device, dtype)
        self.out_features, self.in1_features, self.in2_features = shape

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from ±1/√in1_features."""
        bound = self.weight.shape[1] ** -0.5
        for parameter in self.parameters():
            parameter.detach().uniform_(-bound, bound)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = listed_settings(self, "in1_features", "in2_features", "out_features")
        return f"{sizes}, bias={self.bias is not None}"


class Flatten(Module):
    """Merges consecutive dimensions into one; by default, all but the batch.

    Args:
        start_dim, end_dim: The first and the last dimension to merge.

    Shape:
        By default, input (N, C, H, W) gives output (N, C · H · W).
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Splits one dimension into several.

    Args:
        dim: The dimension to split.
        unflattened_size: The new sizes, whose product is the old size. One of them may be −1.

    Shape:
        With dim=1 and sizes (C, H, W), input (N, C · H · W) gives output (N, C, H, W).
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        if not isinstance(unflattened_size, tuple | list):
            raise TypeError(f"Unflatten needs a tuple of sizes but got {unflattened_size!r}.")
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"


class Identity(Module):
    """Returns its input. It ignores its constructor's arguments, so it can replace any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input
