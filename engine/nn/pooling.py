"""Pooling layers. The stride is the kernel's size unless it is given."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from engine import shapes
from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.layers.images import Sizes
from engine.ops.layers.maxima import max_unpool
from engine.ops.layers.pooling import OutputSize


class _Pool(Module):
    """The window settings that max and average pooling share."""

    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes, ceil_mode: bool
    ) -> None:
        super().__init__()
        self.kernel_size, self.padding, self.ceil_mode = kernel_size, padding, ceil_mode
        self.stride = kernel_size if stride is None else stride

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class _MaxPool(_Pool):
    """The base of the max pooling layers."""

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
    """Max pooling: keeps the largest value in each window of a signal.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The amount of −inf added to each side, at most half of `kernel_size`.
        dilation: The spacing between the elements of a window.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        return_indices: Whether to return (values, indices), with the position of each maximum.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
        L_out = ⌊(L + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1.
    """

    _pool = F.max_pool1d


class MaxPool2d(_MaxPool):
    """Max pooling: keeps the largest value in each window of an image.

    Each size is one number, or a pair for the height and the width.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The amount of −inf added to each side, at most half of `kernel_size`.
        dilation: The spacing between the elements of a window.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        return_indices: Whether to return (values, indices), with each index as row · W + column.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
        H_out = ⌊(H + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1; W_out likewise.
    """

    _pool = F.max_pool2d


class MaxPool3d(_MaxPool):
    """Max pooling: keeps the largest value in each window of a volume.

    Args:
        kernel_size, stride, padding, dilation, ceil_mode: As in `MaxPool2d`, with one number or
            (depth, height, width) for each size.
        return_indices: Whether to return (values, indices), with each index into the flat volume.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
    """

    _pool = F.max_pool3d


class AvgPool1d(_Pool):
    """Average pooling: keeps the mean of each window of a signal.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The number of zeros added to each side, at most half of `kernel_size`.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        count_include_pad: Whether the padding counts in a window's size.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
        L_out = ⌊(L + 2·padding − kernel_size) / stride⌋ + 1.
    """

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
        kernel_size, stride, padding = (shapes.as_ints("AvgPool1d", (value,)) for value in given)
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad = count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool1d(input, *window, self.count_include_pad)


class _AvgPool(_Pool):
    """The base of `AvgPool2d` and `AvgPool3d`."""

    _pool: ClassVar[Callable[..., Tensor]]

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
        return type(self)._pool(input, *window, self.count_include_pad, self.divisor_override)


class AvgPool2d(_AvgPool):
    """Average pooling: keeps the mean of each window of an image.

    Each size is one number, or a pair for the height and the width.

    Args:
        kernel_size: The size of a window.
        stride: The step from one window to the next. By default, `kernel_size`.
        padding: The number of zeros added to each side, at most half of `kernel_size`.
        ceil_mode: Whether to round the output size up, so that a last window may overhang.
        count_include_pad: Whether the padding counts in a window's size.
        divisor_override: A number to divide each window's sum by, instead of its size.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
        H_out = ⌊(H + 2·padding − kernel_size) / stride⌋ + 1; W_out likewise.
    """

    _pool = F.avg_pool2d


class AvgPool3d(_AvgPool):
    """Average pooling: keeps the mean of each window of a volume.

    Args:
        kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override: As in
            `AvgPool2d`, with one number or (depth, height, width) for each size.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
    """

    _pool = F.avg_pool3d


class _AdaptivePool(Module):
    """The base of pooling layers that have a fixed output size."""

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages a signal of any length into a fixed number of values.

    Output i averages the positions from ⌊i · L / L_out⌋ to just before ⌈(i + 1) · L / L_out⌉.

    Args:
        output_size: L_out.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
    """

    output_size: Sizes

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages an image of any size into a fixed size. Size 1 is global average pooling.

    Along each dimension, the windows are chosen as in the 1-D form.

    Args:
        output_size: (H_out, W_out), or one number for both. In a pair, None keeps the input's size.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)


class AdaptiveAvgPool3d(_AdaptivePool):
    """Averages a volume of any size into a fixed size, with windows chosen as in the 1-D form.

    Args:
        output_size: (D_out, H_out, W_out), or one number for all. None keeps the input's size.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(input, self.output_size)


class _AdaptiveMaxPool(_AdaptivePool):
    """The base of max pooling layers that have a fixed output size."""

    _pool: ClassVar[Callable[..., Any]]

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        return type(self)._pool(input, self.output_size, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Reduces a signal to a fixed size, by the maxima of the windows of `AdaptiveAvgPool1d`.

    Args:
        output_size: L_out.
        return_indices: Whether to return (values, indices), as `MaxPool1d` does.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
    """

    _pool = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Reduces an image to a fixed size, by the maxima of the windows of `AdaptiveAvgPool2d`.

    Args:
        output_size: (H_out, W_out), or one number for both. In a pair, None keeps the input's size.
        return_indices: Whether to return (values, indices), as `MaxPool2d` does.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
    """

    _pool = F.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Reduces a volume to a fixed size, by the maxima of the windows of `AdaptiveAvgPool3d`.

    Args:
        output_size: (D_out, H_out, W_out), or one number for all. None keeps the input's size.
        return_indices: Whether to return (values, indices), as `MaxPool3d` does.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
    """

    _pool = F.adaptive_max_pool3d


class _MaxUnpool(_Pool):
    """The base of the layers that put maxima back where they came from."""

    _dims: ClassVar[int]

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        given = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
        kernel_size, stride, padding = (
            shapes.ntuple(type(self).__name__, name, value, self._dims, minimum=0)
            for name, value in given.items()
        )
        super().__init__(kernel_size, stride, padding, ceil_mode=False)

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        """Apply the layer. Several sizes may pool alike, and `output_size` chooses among them."""
        window = self.kernel_size, self.stride, self.padding
        return max_unpool(self._dims, input, indices, *window, output_size)


class MaxUnpool1d(_MaxUnpool):
    """Puts the maxima from `MaxPool1d` back at their indices, and zeros everywhere else.

    Args:
        kernel_size, stride, padding: Those of the pooling.

    Shape:
        Input: (N, C, L). Output: (N, C, L_out). N may be left out.
        Each output size is (input size − 1)·stride − 2·padding + kernel_size.
    """

    _dims = 1


class MaxUnpool2d(_MaxUnpool):
    """Puts the maxima from `MaxPool2d` back at their indices, and zeros everywhere else.

    Args:
        kernel_size, stride, padding: Those of the pooling.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out). N may be left out.
        Each output size is (input size − 1)·stride − 2·padding + kernel_size.
    """

    _dims = 2


class MaxUnpool3d(_MaxUnpool):
    """Puts the maxima from `MaxPool3d` back at their indices, and zeros everywhere else.

    Args:
        kernel_size, stride, padding: Those of the pooling.

    Shape:
        Input: (N, C, D, H, W). Output: (N, C, D_out, H_out, W_out). N may be left out.
        Each output size is (input size − 1)·stride − 2·padding + kernel_size.
    """

    _dims = 3
