"""Batch and instance normalization, which can keep running statistics of each channel."""

from typing import ClassVar

from engine import dtypes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn.normalization import _Norm
from engine.ops.creation import ones, zeros


class _NormBase(_Norm):
    """The settings and the running statistics that batch and instance norms share."""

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

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._layouts:
            raise ValueError(
                f"{type(self).__name__} needs an input of {' or '.join(self._layouts.values())} "
                f"but got {tuple(input.shape)}."
            )

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    """The base of the batch norms."""

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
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


class BatchNorm3d(_BatchNorm):
    """Batch normalization: standardizes each channel over the batch and the whole volume.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        num_features, eps, momentum, affine, track_running_stats, bias: As in `BatchNorm2d`.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C, D, H, W). Output: the same.
    """

    _layouts: ClassVar = {5: "(N, C, D, H, W)"}


class _InstanceNorm(_NormBase):
    """The base of the instance norms."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_batch = input.ndim == max(self._layouts)
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        settings = self.training or not self.track_running_stats, self.momentum or 0.0, self.eps
        output = F.instance_norm(input if is_batch else input[None], *tensors, *settings)
        return output if is_batch else output[0]


class InstanceNorm1d(_InstanceNorm):
    """Instance normalization: standardizes each channel of each signal by itself.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        num_features, eps, momentum, affine, track_running_stats, bias: As in `InstanceNorm2d`.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C, L) or (C, L). Output: the same.
    """

    _layouts: ClassVar = {3: "(N, C, L)", 2: "(C, L)"}


class InstanceNorm2d(_InstanceNorm):
    """Instance normalization: standardizes each channel of each image by itself.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        num_features: The number of channels, C.
        eps: Added to the variance, to avoid dividing by zero.
        momentum: running ← (1 − momentum) · running + momentum · the batch's average.
        affine: Whether to learn a weight and a bias for each channel.
        track_running_stats: Whether to keep running statistics, and use them in evaluation.
        device, dtype: Where the parameters are created, and their type.
        bias: Whether `affine` includes the bias.

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: the same.
    """

    _layouts: ClassVar = {4: "(N, C, H, W)", 3: "(C, H, W)"}


class InstanceNorm3d(_InstanceNorm):
    """Instance normalization: standardizes each channel of each volume by itself.

        y = (x − mean) / √(variance + eps) · weight + bias

    Args:
        num_features, eps, momentum, affine, track_running_stats, bias: As in `InstanceNorm2d`.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C, D, H, W) or (C, D, H, W). Output: the same.
    """

    _layouts: ClassVar = {5: "(N, C, D, H, W)", 4: "(C, D, H, W)"}
