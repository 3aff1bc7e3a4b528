"""Pooling layers. The stride is the kernel's size unless it is given."""

from collections.abc import Callable
from typing import Any, ClassVar

from engine import shapes
from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.images import Sizes
from engine.ops.pooling import OutputSize


class _Pool(Module):
    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, ceil_mode: bool
    ) -> None:
        super().__init__()
        self.kernel_size, self.padding, self.ceil_mode = kernel_size, padding, ceil_mode
        self.stride = kernel_size if stride is None else stride

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class _MaxPool(_Pool):
    _pool: ClassVar[Callable[..., Any]]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.dilation, self.return_indices = dilation, return_indices

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        return type(self)._pool(input, *window, self.return_indices)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, dilation={self.dilation}, ceil_mode={self.ceil_mode}"


class MaxPool1d(_MaxPool):
    """Keeps the largest value in each window of (N, C, L)."""

    _pool = F.max_pool1d


class MaxPool2d(_MaxPool):
    """Keeps the largest value in each window of (N, C, H, W)."""

    _pool = F.max_pool2d


class AvgPool1d(_Pool):
    """Keeps the mean of each window of (N, C, L)."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        # Of the pooling layers, PyTorch keeps and prints only this one's settings as tuples.
        given = kernel_size, kernel_size if stride is None else stride, padding
        kernel_size, stride, padding = (shapes.integers("AvgPool1d", (each,)) for each in given)
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad = count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool1d(input, *window, self.count_include_pad)


class AvgPool2d(_Pool):
    """Keeps the mean of each window of (N, C, H, W)."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class _AdaptivePool(Module):
    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages (N, C, L) of any length into (N, C, output_size)."""

    output_size: Sizes

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages (N, C, H, W) of any size into (N, C, *output_size). None keeps a size as it is."""

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)
