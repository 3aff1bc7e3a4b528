"""The fully connected layer, and what shapes its input."""

from collections.abc import Sequence
from typing import Any

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn.module import Module
from engine.nn.parameter import Parameter
from engine.ops.creation import empty
from engine.shapes import Shape


class Weighted(Module):
    """A layer with a weight, whose first dimension is its outputs, and perhaps a bias."""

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
        """Uniform on ±1/√(inputs per output), as in PyTorch."""
        fan_in = self.weight.shape[1:].numel()
        bound = fan_in**-0.5 if fan_in else 0.0
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                parameter.detach().uniform_(-bound, bound)


class Linear(Weighted):
    """y = x Wᵀ + b. Takes (*, in_features) to (*, out_features)."""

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


class Flatten(Module):
    """Merges dimensions; by default, all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Splits one dimension into several. One of the sizes may be −1."""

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
    """y = x. It takes any settings and ignores them, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input
