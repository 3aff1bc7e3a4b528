"""Convolution layers."""

from collections.abc import Sequence
from typing import ClassVar

from engine import dtypes, shapes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn.linear import Weighted
from engine.ops.convolution import convolution, margins, transposed
from engine.ops.images import Sizes, check_input, window_of
from engine.ops.padding import BORDERS
from engine.shapes import Shape


class _Filters(Weighted):
    """The weights and the settings that convolution and its transpose have in common."""

    _dims: ClassVar[int]
    transposed: ClassVar[bool]

    padding: Shape | str
    output_padding: Shape
    padding_mode: str

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        dilation: Sizes,
        groups: int,
        bias: bool,
        device: DeviceLike,
        dtype: dtypes.dtype | None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{type(self).__name__} cannot split {in_channels} input and {out_channels} "
                f"output channels into {groups} groups."
            )
        kernel = self._setting("kernel_size", kernel_size, least=1)
        if self.transposed:
            shape = (in_channels, out_channels // groups, *kernel)
        else:
            shape = (out_channels, in_channels // groups, *kernel)
        super().__init__(shape, out_channels if bias else None, device, dtype)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = kernel
        self.stride = self._setting("stride", stride, least=1)
        self.dilation = self._setting("dilation", dilation, least=1)

    def _setting(self, name: str, value: Sizes, least: int) -> Shape:
        return shapes.repeated(type(self).__name__, name, value, self._dims, least)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._dims, (1,) * self._dims
        text = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        text += f", stride={self.stride}"
        usual = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        for name, default in usual.items():
            if getattr(self, name) != default:
                text += f", {name}={getattr(self, name)}"
        if self.bias is None:
            text += ", bias=False"
        if self.padding_mode != "zeros":
            text += f", padding_mode={self.padding_mode}"
        return text


class _Conv(_Filters):
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, dilation, groups, bias, device, dtype
        )
        name, modes = type(self).__name__, ("zeros", *BORDERS)
        if padding_mode not in modes:
            raise ValueError(f"{name} needs a padding_mode in {modes}, not {padding_mode!r}.")
        border = margins(name, padding, self.kernel_size, stride, dilation)
        self.padding = padding if isinstance(padding, str) else tuple(ends[0] for ends in border)
        self.output_padding, self.padding_mode = (0,) * self._dims, padding_mode

    def forward(self, input: Tensor) -> Tensor:
        settings = self.stride, self.padding, self.dilation, self.groups, self.padding_mode
        return convolution(self._dims, input, self.weight, self.bias, *settings)


class Conv1d(_Conv):
    """Slides learned filters along signals. Takes (N, in, L) to (N, out, L′).

    L′ = ⌊(L + 2·padding − dilation·(kernel − 1) − 1) / stride⌋ + 1.
    """

    _dims = 1


class Conv2d(_Conv):
    """Slides learned filters over images. Takes (N, in, H, W) to (N, out, H′, W′).

    H′ = ⌊(H + 2·padding − dilation·(kernel − 1) − 1) / stride⌋ + 1, and likewise W′.
    """

    _dims = 2


class _ConvTranspose(_Filters):
    transposed = True
    padding: Shape

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, stride, dilation, groups, bias, device, dtype
        )
        if padding_mode != "zeros":
            raise ValueError(f"{type(self).__name__} pads only with 'zeros', not {padding_mode!r}.")
        self.padding, self.padding_mode = self._setting("padding", padding, least=0), padding_mode
        self.output_padding = self._setting("output_padding", output_padding, least=0)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._extra(input, output_size)
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        return transposed(self._dims, input, self.weight, self.bias, *settings)

    def _extra(self, input: Tensor, output_size: Sequence[int]) -> Shape:
        """The output_padding that gives `output_size`, which may include N and C."""
        name, dims = type(self).__name__, self._dims
        check_input(name, dims, input)
        window = window_of(name, dims, self.kernel_size, self.stride, self.padding, self.dilation)
        least = tuple(window.reach(dim, input.shape[dim]) for dim in range(-dims, 0))
        most = tuple(size + step - 1 for size, step in zip(least, self.stride, strict=True))
        if len(output_size) not in (dims, input.ndim) or not all(
            least[dim] <= output_size[dim] <= most[dim] for dim in range(-dims, 0)
        ):
            raise ValueError(
                f"{name} can take {tuple(input.shape)} to sizes from {least} to {most}, but not "
                f"to {tuple(output_size)}."
            )
        return tuple(output_size[dim] - least[dim] for dim in range(-dims, 0))


class ConvTranspose1d(_ConvTranspose):
    """Lengthens signals: each value stamps a learned filter. Takes (N, in, L) to (N, out, L′).

    L′ = (L − 1)·stride − 2·padding + dilation·(kernel − 1) + 1 + output_padding.
    """

    _dims = 1


class ConvTranspose2d(_ConvTranspose):
    """Enlarges images: each pixel stamps a learned filter. Takes (N, in, H, W) to (N, out, H′, W′).

    H′ = (H − 1)·stride − 2·padding + dilation·(kernel − 1) + 1 + output_padding, and likewise W′.
    """

    _dims = 2
