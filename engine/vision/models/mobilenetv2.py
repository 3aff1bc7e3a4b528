"""MobileNetV2 (Sandler et al., 2018), which filters each channel by itself to save work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine import nn
from engine._tensor import Tensor
from engine.vision.models.initialization import initialize
from engine.vision.models.weights import builder, published

_STAGES = (
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
)  # fmt: skip


class Conv2dNormActivation(nn.Sequential):
    """A convolution, a norm and an activation, under the name that torchvision shows for them."""


def _convolution(
    inputs: int, outputs: int, size: int, norm: Any, stride: int = 1, groups: int = 1
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return Conv2dNormActivation(conv, norm(outputs), nn.ReLU6(inplace=True))


def _round_channels(channels: float, multiple: int) -> int:
    """The nearest multiple, or the next one if that would lose more than a tenth."""
    nearest = max(int(channels / multiple + 0.5), 1) * multiple
    return nearest if nearest >= 0.9 * channels else nearest + multiple


class InvertedResidual(nn.Module):
    """Widens to more channels, filters each by itself, and narrows again.

    The input is added to the result if they have one shape.

    Args:
        inp, oup: The numbers of input and output channels.
        stride: The stride of the 3×3 filters.
        expand_ratio: How many times wider than the input the middle is.
        norm_layer: Makes a norm from a number of channels. By default, `BatchNorm2d`.
    """

    def __init__(
        self,
        inp: int,
        oup: int,
        stride: int,
        expand_ratio: float,
        norm_layer: Callable[..., nn.Module] | None = None,
    ) -> None:
        super().__init__()
        norm, wide = norm_layer or nn.BatchNorm2d, round(inp * expand_ratio)
        widening = [] if expand_ratio == 1 else [_convolution(inp, wide, 1, norm)]
        filters = _convolution(wide, wide, 3, norm, stride, groups=wide)
        self.conv = nn.Sequential(
            *widening, filters, nn.Conv2d(wide, oup, 1, bias=False), norm(oup)
        )
        self.stride, self.out_channels = stride, oup
        self.use_res_connect = stride == 1 and inp == oup

    def forward(self, x: Tensor) -> Any:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Module):
    """Inverted residual blocks, `features`, and then dropout and a linear layer, `classifier`.

    Args:
        num_classes: The number of outputs.
        width_mult: A factor on the numbers of channels.
        inverted_residual_setting: For each stage: (expand_ratio, channels, blocks, stride).
        round_nearest: The numbers of channels are rounded to multiples of this.
        block: Makes a block. By default, `InvertedResidual`.
        norm_layer: Makes a norm from a number of channels. By default, `BatchNorm2d`.
        dropout: The probability for the dropout layer.

    Shape:
        Input: (N, 3, H, W). Output: (N, num_classes).
    """

    def __init__(
        self,
        num_classes: int = 1000,
        width_mult: float = 1.0,
        inverted_residual_setting: Sequence[Sequence[int]] | None = None,
        round_nearest: int = 8,
        block: Callable[..., nn.Module] | None = None,
        norm_layer: Callable[..., nn.Module] | None = None,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        make: Callable[..., nn.Module] = block or InvertedResidual
        norm, channels = (
            norm_layer or nn.BatchNorm2d,
            _round_channels(32 * width_mult, round_nearest),
        )
        layers = [_convolution(3, channels, 3, norm, stride=2)]
        for ratio, width, blocks, first_stride in inverted_residual_setting or _STAGES:
            for stride in [first_stride] + [1] * (blocks - 1):
                inputs, channels = channels, _round_channels(width * width_mult, round_nearest)
                layers.append(make(inputs, channels, stride, expand_ratio=ratio, norm_layer=norm))
        self.last_channel = _round_channels(1280 * max(width_mult, 1), round_nearest)
        self.features = nn.Sequential(*layers, _convolution(channels, self.last_channel, 1, norm))
        last = nn.Linear(self.last_channel, num_classes)
        self.classifier = nn.Sequential(nn.Dropout(dropout), last)
        initialize(self, linear_std=0.01)

    def forward(self, x: Tensor) -> Any:
        return self.classifier(self.features(x).mean((2, 3)))


MobileNet_V2_Weights = published(
    "MobileNet_V2_Weights", "mobilenet_v2-b0353104", "mobilenet_v2-7ebf99e0"
)
mobilenet_v2 = builder(MobileNet_V2_Weights, MobileNetV2)
