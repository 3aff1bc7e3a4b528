"""Normalization layers: y = (x − mean) / √(variance + eps) · weight + bias."""

from collections.abc import Sequence
from typing import ClassVar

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


class _BatchNorm(_Norm):
    """The base of `BatchNorm1d` and `BatchNorm2d`."""

    _layouts: ClassVar[dict[int, str]]
    """The input shapes that the layer takes, by their number of dimensions."""
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), affine, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        running = {
            "running_mean": zeros(num_features, device=device, dtype=dtype),
            "running_var": ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": zeros((), device=device, dtype=dtypes.int64),
        }
        for name, initial in running.items():
            self.register_buffer(name, initial if track_running_stats else None)

    def reset_running_stats(self) -> None:
        """Set the running mean to 0, the running variance to 1 and the batch count to 0."""
        initial_values = (
            (self.running_mean, 0),
            (self.running_var, 1),
            (self.num_batches_tracked, 0),
        )
        for buffer, initial in initial_values:
            if self.track_running_stats and buffer is not None:
                buffer.fill_(initial)

    def reset_parameters(self) -> None:
        """Reset the running statistics, the weight and the bias."""
        self.reset_running_stats()
        super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._layouts:
            raise ValueError(
                f"{type(self).__name__} needs an input of {' or '.join(self._layouts.values())} "
                f"but got {tuple(input.shape)}."
            )
        mean, variance, batches = self.running_mean, self.running_var, self.num_batches_tracked
        if self.training and not self.track_running_stats:
            mean = variance = batches = None
        momentum: float | Tensor = self.momentum or 0.0
        if self.momentum is None and batches is not None:
            momentum = 1 / (batches + 1).to(input.dtype)  # Every batch so far then counts equally.
        use_batch_stats = self.training or mean is None
        output = F.batch_norm(
            input, mean, variance, self.weight, self.bias, use_batch_stats, momentum, self.eps
        )
        if self.training and batches is not None:
            batches.add_(1)
        return output

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class BatchNorm1d(_BatchNorm):
    """Batch normalization: standardizes each channel over the batch and the length.

        y = (x − mean) / √(variance + eps) · weight + bias

    Training uses the batch's statistics and updates the running ones, which evaluation uses.

    Args:
        num_features: The number of channels, C.
        eps: Added to the variance, to avoid dividing by zero.
        momentum: running ← (1 − momentum) · running + momentum · batch. With None, every batch so
            far counts equally.
        affine: Whether to learn a weight and a bias for each channel.
        track_running_stats: If false, evaluation also uses the batch's statistics.
        device, dtype: Where the parameters are created, and their type.
        bias: Whether `affine` includes the bias.

    Shape:
        Input: (N, C) or (N, C, L). Output: the same.
    """

    _layouts: ClassVar = {2: "(N, C)", 3: "(N, C, L)"}


class BatchNorm2d(_BatchNorm):
    """Batch normalization: standardizes each channel over the batch, the height and the width.

        y = (x − mean) / √(variance + eps) · weight + bias

    Training uses the batch's statistics and updates the running ones, which evaluation uses.

    Args:
        num_features: The number of channels, C.
        eps: Added to the variance, to avoid dividing by zero.
        momentum: running ← (1 − momentum) · running + momentum · batch. With None, every batch so
            far counts equally.
        affine: Whether to learn a weight and a bias for each channel.
        track_running_stats: If false, evaluation also uses the batch's statistics.
        device, dtype: Where the parameters are created, and their type.
        bias: Whether `affine` includes the bias.

    Shape:
        Input: (N, C, H, W). Output: the same.
    """

    _layouts: ClassVar = {4: "(N, C, H, W)"}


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
