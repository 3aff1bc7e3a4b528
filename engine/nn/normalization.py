"""Normalization layers: y = (x − mean) / √(variance + eps) · weight + bias."""

from collections.abc import Sequence

from engine import dtypes, shapes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn import init
from engine.nn.module import Module
from engine.nn.parameter import Parameter
from engine.ops.creation import ones, zeros
from engine.shapes import Shape


class _Norm(Module):
    """The base of layers that may learn a scale and a shift for each feature."""

    weight: Parameter | None
    bias: Parameter | None

    def __init__(
        self, shape: Shape, affine: bool, bias: bool, device: DeviceLike, dtype: dtypes.dtype | None
    ) -> None:
        super().__init__()
        self.register_parameter("weight", None)
        self.register_parameter("bias", None)
        if affine:
            self.weight = Parameter(ones(shape, device=device, dtype=dtype))
        if affine and bias:
            self.bias = Parameter(zeros(shape, device=device, dtype=dtype))

    def reset_parameters(self) -> None:
        """Set the weight to ones and the bias to zeros."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class LayerNorm(_Norm):
    """Layer normalization: standardizes each sample over its last dimensions.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        normalized_shape: The sizes of the last dimensions, over which the statistics are taken.
        eps: Added to the variance, to avoid dividing by zero.
        elementwise_affine: Whether to learn a weight and a bias of `normalized_shape`.
        bias: Whether `elementwise_affine` includes the bias.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (*, *normalized_shape). Output: the same.
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = shapes.as_ints("LayerNorm", (normalized_shape,))
        super().__init__(shape, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        learned = f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        return f"{self.normalized_shape}, eps={self.eps}, {learned}"


class GroupNorm(_Norm):
    """Group normalization: standardizes each sample over each group of channels and all positions.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        num_groups: The number of groups. It must divide `num_channels`.
        num_channels: The number of channels, C.
        eps: Added to the variance, to avoid dividing by zero.
        affine: Whether to learn a weight and a bias for each channel.
        device, dtype: Where the parameters are created, and their type.
        bias: Whether `affine` includes the bias.

    Shape:
        Input: (N, C, *). Output: the same.
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"GroupNorm cannot split {num_channels} channels into {num_groups} groups."
            )
        super().__init__((num_channels,), affine, bias, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        learned = f"affine={self.affine}, bias={self.bias is not None}"
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, {learned}"


class RMSNorm(_Norm):
    """Root mean square normalization: y = x / √(mean(x²) + eps) · weight.

    Args:
        normalized_shape: The sizes of the last dimensions, over which the statistics are taken.
        eps: Added to the mean square. By default, the machine epsilon of the input's dtype.
        elementwise_affine: Whether to learn a weight of `normalized_shape`.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (*, *normalized_shape). Output: the same.
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        shape = shapes.as_ints("RMSNorm", (normalized_shape,))
        super().__init__(shape, elementwise_affine, False, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        learned = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {learned}"


class LocalResponseNorm(Module):
    """AlexNet's normalization: y = x / (k + alpha · mean(x²))^beta, over neighbouring channels.

    Args:
        size: The number of channels in the mean. Those beyond the first and the last count as zero.
        alpha, beta, k: The constants in the formula.

    Shape:
        Input: (N, C, *), with at least one dimension in *. Output: the same.
    """

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}"
