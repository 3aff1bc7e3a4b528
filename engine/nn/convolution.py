"""Convolution layers."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from engine import dtypes, shapes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn.linear import Weighted
from engine.ops.layers.convolution import pad_beforehand, resolve_padding
from engine.ops.layers.images import Sizes, check_input, make_window
from engine.ops.layers.padding import BORDER_MODES
from engine.shapes import Shape


class _ConvNd(Weighted):
    """The weights and settings that convolutions and transposed convolutions share."""

    _dims: int
    padding: Shape | str

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes | str,
        dilation: Sizes,
        transposed: bool,
        output_padding: Sizes,
        groups: int,
        bias: bool,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        name, modes = type(self).__name__, ("zeros", *BORDER_MODES)
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name} cannot split {in_channels} input and {out_channels} output channels into "
                f"{groups} groups."
            )
        if padding_mode not in modes:
            raise ValueError(f"{name} needs a padding_mode in {modes}, not {padding_mode!r}.")
        if not hasattr(self, "_dims"):  # A user's own subclass gives a size for each dimension.
            self._dims = len(shapes.as_ints(name, (kernel_size,)))
        kernel = self._ntuple("kernel_size", kernel_size, minimum=1)
        rows, columns = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        shape = (rows, columns // groups, *kernel)
        super().__init__(shape, out_channels if bias else None, device, dtype)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.transposed, self.padding_mode = kernel, transposed, padding_mode
        self.stride = self._ntuple("stride", stride, minimum=1)
        self.dilation = self._ntuple("dilation", dilation, minimum=1)
        self.output_padding = self._ntuple("output_padding", output_padding, minimum=0)
        amounts = resolve_padding(name, padding, kernel, stride, dilation)
        self.padding = padding if isinstance(padding, str) else tuple(ends[0] for ends in amounts)

    def _ntuple(self, name: str, value: Sizes, minimum: int) -> Shape:
        return shapes.ntuple(type(self).__name__, name, value, self._dims, minimum)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._dims, (1,) * self._dims
        text = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        text += f", stride={self.stride}"
        defaults = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        for name, default in defaults.items():
            if getattr(self, name) != default:
                text += f", {name}={getattr(self, name)}"
        if self.bias is None:
            text += ", bias=False"
        if self.padding_mode != "zeros":
            text += f", padding_mode={self.padding_mode}"
        return text


class _Conv(_ConvNd):
    """The base of `Conv1d`, `Conv2d` and `Conv3d`."""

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
        window = kernel_size, stride, padding, dilation
        super().__init__(
            in_channels, out_channels, *window, False, 0, groups, bias, padding_mode, device, dtype
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Convolve with other weights. Subclasses written for PyTorch call this by name."""
        name, padding = f"conv{self._dims}d", self.padding
        if self.padding_mode != "zeros":
            check_input(name, self._dims, input)
            window = self.kernel_size, self.stride, padding, self.dilation
            input, padding = pad_beforehand(name, input, *window, self.padding_mode)  # type: ignore[assignment]
        settings = self.stride, padding, self.dilation, self.groups
        return getattr(F, name)(input, weight, bias, *settings)  # type: ignore[no-any-return]

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    """A 1-D convolution: slides learned filters along a signal.

        y[o, i] = bias[o] + Σ weight[o, c, p] · x[c, i·stride + p·dilation]

    The sum is over the input channels c and the kernel positions p, and x is the padded input.

    Args:
        in_channels: The number of input channels, C_in.
        out_channels: The number of output channels, C_out.
        kernel_size: The length of a filter.
        stride: The step from one window to the next.
        padding: The amount added to each side; or "valid" for none, or "same" to keep the size.
        dilation: The spacing between the elements of a window.
        groups: Splits the channels into this many groups, which are not connected to each other.
        bias: Whether to learn a bias for each output channel.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C_in, L). Output: (N, C_out, L_out). N may be left out.
        L_out = ⌊(L + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1.
    """

    _dims = 1


class Conv2d(_Conv):
    """A 2-D convolution: slides learned filters over an image.

        y[o, i, j] = bias[o] + Σ weight[o, c, p, q] · x[c, i·stride + p, j·stride + q]

    The sum is over the input channels c and the kernel positions (p, q), and x is the padded input.
    In x, `dilation` multiplies p and q.

    Args:
        in_channels: The number of input channels, C_in.
        out_channels: The number of output channels, C_out.
        kernel_size: The size of a filter. Like the next three, one number or (height, width).
        stride: The step from one window to the next.
        padding: The amount added to each side; or "valid" for none, or "same" to keep the size.
        dilation: The spacing between the elements of a window.
        groups: Splits the channels into this many groups, which are not connected to each other.
        bias: Whether to learn a bias for each output channel.
        padding_mode: "zeros", "reflect", "replicate" or "circular".
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C_in, H, W). Output: (N, C_out, H_out, W_out). N may be left out.
        H_out = ⌊(H + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1; W_out likewise.
    """

    _dims = 2


class Conv3d(_Conv):
    """A 3-D convolution: slides learned filters through a volume or a video.

        y[o, i, j, k] = bias[o] + Σ weight[o, c, p, q, r] · x[c, i + p, j + q, k + r]

    That is without stride, padding or dilation, which act on each dimension as in `Conv2d`.

    Args:
        in_channels, out_channels, groups, bias, padding_mode: As in `Conv2d`.
        kernel_size, stride, padding, dilation: Each one number, or (depth, height, width).
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C_in, D, H, W). Output: (N, C_out, D_out, H_out, W_out). N may be left out.
    """

    _dims = 3

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        input, padding = pad_beforehand("conv3d", input, *window, self.padding_mode)
        return F.conv3d(input, weight, bias, self.stride, padding, self.dilation, self.groups)


class _ConvTransposeNd(_ConvNd):
    """The base of the transposed convolutions."""

    _convolve: ClassVar[Callable[..., Tensor]]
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
        if padding_mode != "zeros":
            raise ValueError(f"{type(self).__name__} pads only with 'zeros', not {padding_mode!r}.")
        padding = self._ntuple("padding", padding, minimum=0)
        rest = groups, bias, padding_mode, device, dtype
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            True,
            output_padding,
            *rest,
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """Apply the layer. `output_size` asks for an exact size, instead of `output_padding`."""
        extra = (
            self.output_padding
            if output_size is None
            else self._output_padding_for(input, output_size)
        )
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        return type(self)._convolve(input, self.weight, self.bias, *settings)

    def _output_padding_for(self, input: Tensor, output_size: Sequence[int]) -> Shape:
        """The output_padding that gives `output_size`, which may include N and C."""
        name, dims = type(self).__name__, self._dims
        check_input(name, dims, input)
        window = make_window(name, dims, self.kernel_size, self.stride, self.padding, self.dilation)
        smallest = tuple(window.min_input_size(dim, input.shape[dim]) for dim in range(-dims, 0))
        largest = tuple(size + step - 1 for size, step in zip(smallest, self.stride, strict=True))
        if len(output_size) not in (dims, input.ndim) or not all(
            smallest[dim] <= output_size[dim] <= largest[dim] for dim in range(-dims, 0)
        ):
            raise ValueError(
                f"{name} can take {tuple(input.shape)} to sizes from {smallest} to {largest}, but "
                f"not to {tuple(output_size)}."
            )
        return tuple(output_size[dim] - smallest[dim] for dim in range(-dims, 0))


class ConvTranspose1d(_ConvTransposeNd):
    """A transposed 1-D convolution, which lengthens a signal.

    Each input value adds a scaled copy of a filter to the output, which starts as the bias:

        y[o, i·stride + p·dilation − padding] += weight[c, o, p] · x[c, i]

    Args:
        in_channels: The number of input channels, C_in.
        out_channels: The number of output channels, C_out.
        kernel_size: The length of a filter.
        stride: The step in the output from one input position to the next.
        padding: The amount cropped from each side of the output.
        output_padding: The amount added to the end of each dimension of the output.
        groups: Splits the channels into this many groups, which are not connected to each other.
        dilation: The spacing between the elements of a window.
        bias: Whether to learn a bias for each output channel.
        padding_mode: Only "zeros".
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C_in, L). Output: (N, C_out, L_out). N may be left out.
        L_out = (L − 1)·stride − 2·padding + dilation·(kernel_size − 1) + output_padding + 1.
    """

    _dims, _convolve = 1, F.conv_transpose1d


class ConvTranspose2d(_ConvTransposeNd):
    """A transposed 2-D convolution, which enlarges an image.

    Each input pixel adds a scaled copy of a filter to the output, which starts as the bias. Without
    padding or dilation:

        y[o, i·stride + p, j·stride + q] += weight[c, o, p, q] · x[c, i, j]

    Args:
        in_channels: The number of input channels, C_in.
        out_channels: The number of output channels, C_out.
        kernel_size: The size of a filter. Like the other sizes, one number or (height, width).
        stride: The step in the output from one input position to the next.
        padding: The amount cropped from each side of the output.
        output_padding: The amount added to the end of each dimension of the output.
        groups: Splits the channels into this many groups, which are not connected to each other.
        dilation: The spacing between the elements of a window.
        bias: Whether to learn a bias for each output channel.
        padding_mode: Only "zeros".
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C_in, H, W). Output: (N, C_out, H_out, W_out). N may be left out.
        H_out = (H − 1)·stride − 2·padding + dilation·(kernel_size − 1) + output_padding + 1; W_out
            likewise.
    """

    _dims, _convolve = 2, F.conv_transpose2d


class ConvTranspose3d(_ConvTransposeNd):
    """A transposed 3-D convolution, which enlarges a volume. Without padding or dilation:

        y[o, i·stride + p, j·stride + q, k·stride + r] += weight[c, o, p, q, r] · x[c, i, j, k]

    Args:
        in_channels, out_channels, groups, bias, padding_mode: As in `ConvTranspose2d`.
        kernel_size, stride, padding, output_padding, dilation: Each one number, or three.
        device, dtype: Where the parameters are created, and their type.

    Shape:
        Input: (N, C_in, D, H, W). Output: (N, C_out, D_out, H_out, W_out). N may be left out.
    """

    _dims, _convolve = 3, F.conv_transpose3d
