"""SqueezeNet (Iandola et al., 2016), which is small because most of its filters are 1×1."""

from functools import partial
from typing import Any

import engine
from engine import nn
from engine._tensor import Tensor
from engine.vision.models.initialization import initialize_with
from engine.vision.models.weights import builder, published

_VERSIONS = {
    "1_0": (96, 7, ((16, 16, 32), (32, 48, 48, 64), (64,))),
    "1_1": (64, 3, ((16, 16), (32, 32), (48, 48, 64, 64))),
}
"""The first convolution's channels and size, and for each stage, what its `Fire`s squeeze to."""


class Fire(nn.Module):
    """Squeezes to a few channels, and joins what 1×1 and 3×3 filters make of those.

    Args:
        inplanes: The number of input channels.
        squeeze_planes: The number of channels in the middle.
        expand1x1_planes, expand3x3_planes: The numbers of output channels of each kind.
    """

    def __init__(
        self, inplanes: int, squeeze_planes: int, expand1x1_planes: int, expand3x3_planes: int
    ) -> None:
        super().__init__()
        self.inplanes = inplanes
        self.squeeze = nn.Conv2d(inplanes, squeeze_planes, 1)
        self.squeeze_activation = nn.ReLU(inplace=True)
        self.expand1x1 = nn.Conv2d(squeeze_planes, expand1x1_planes, 1)
        self.expand1x1_activation = nn.ReLU(inplace=True)
        self.expand3x3 = nn.Conv2d(squeeze_planes, expand3x3_planes, 3, padding=1)
        self.expand3x3_activation = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Any:
        squeezed = self.squeeze_activation(self.squeeze(x))
        narrow = self.expand1x1_activation(self.expand1x1(squeezed))
        wide = self.expand3x3_activation(self.expand3x3(squeezed))
        return engine.cat([narrow, wide], 1)


class SqueezeNet(nn.Module):
    """`Fire` modules, `features`, and then the average of a map for each class, `classifier`.

    Args:
        version: "1_0", or "1_1", which pools earlier and so does less work.
        num_classes: The number of outputs.
        dropout: The probability for the dropout layer.

    Shape:
        Input: (N, 3, H, W), with H and W of at least 21. Output: (N, num_classes).
    """

    def __init__(self, version: str = "1_0", num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        if version not in _VERSIONS:
            raise ValueError(f"version must be one of {list(_VERSIONS)}, not {version!r}.")
        channels, size, stages = _VERSIONS[version]
        self.num_classes = num_classes
        self.features = nn.Sequential(nn.Conv2d(3, channels, size, stride=2), nn.ReLU(inplace=True))
        for widths in stages:
            self.features.append(nn.MaxPool2d(3, 2, ceil_mode=True))
            for width in widths:
                self.features.append(Fire(channels, width, 4 * width, 4 * width))
                channels = 8 * width
        last = nn.Conv2d(channels, num_classes, 1)
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), last, nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d((1, 1))
        )
        initialize_with(self.features, nn.init.kaiming_uniform_)
        initialize_with(self.classifier, partial(nn.init.normal_, std=0.01))

    def forward(self, x: Tensor) -> Any:
        return self.classifier(self.features(x)).flatten(1)


SqueezeNet1_0_Weights = published("SqueezeNet1_0_Weights", "squeezenet1_0-b66bff10")
SqueezeNet1_1_Weights = published("SqueezeNet1_1_Weights", "squeezenet1_1-b8a52dc0")

squeezenet1_0 = builder(SqueezeNet1_0_Weights, partial(SqueezeNet, "1_0"))
squeezenet1_1 = builder(SqueezeNet1_1_Weights, partial(SqueezeNet, "1_1"))
