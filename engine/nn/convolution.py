"""Convolution layers."""

from engine import dtypes, shapes
from engine._tensor import Tensor
from engine.backend import DeviceLike
from engine.nn import functional as F
from engine.nn.linear import Weighted
from engine.ops.convolution import Sizes


class Conv2d(Weighted):
    """Slides learned filters over images. Takes (N, in, H, W) to (N, out, H′, W′).

    H′ = ⌊(H + 2·padding − dilation·(kernel − 1) − 1) / stride⌋ + 1, and likewise W′.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"Conv2d cannot split {in_channels} input and {out_channels} output channels "
                f"into {groups} groups."
            )
        kernel = shapes.repeated("Conv2d", "kernel_size", kernel_size, 2, least=1)
        shape = (out_channels, in_channels // groups, *kernel)
        super().__init__(shape, out_channels if bias else None, device, dtype)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = kernel
        self.stride = shapes.repeated("Conv2d", "stride", stride, 2, least=1)
        self.padding = shapes.repeated("Conv2d", "padding", padding, 2, least=0)
        self.dilation = shapes.repeated("Conv2d", "dilation", dilation, 2, least=1)

    def forward(self, input: Tensor) -> Tensor:
        return F.conv2d(
            input, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
        )

    def extra_repr(self) -> str:
        text = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        usual = {"stride": None, "padding": (0, 0), "dilation": (1, 1), "groups": 1}
        for name, default in usual.items():
            if getattr(self, name) != default:
                text += f", {name}={getattr(self, name)}"
        return text + (", bias=False" if self.bias is None else "")
