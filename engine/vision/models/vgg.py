"""VGG networks (Simonyan and Zisserman, 2014): stacks of 3×3 convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine import nn
from engine._tensor import Tensor
from engine.vision.models.initialization import initialize
from engine.vision.models.weights import Builder, builder, published


class VGG(nn.Module):
    """A stack of convolutions, `features`, and then three linear layers, `classifier`.

    Args:
        features: A module that gives 512 channels, as from `make_layers`.
        num_classes: The number of outputs.
        init_weights: Whether to replace the layers' own starting weights by He's and small ones.
        dropout: The probability for the two dropout layers.

    Shape:
        Input: (N, 3, H, W), with H and W of at least 32. Output: (N, num_classes).
    """

    def __init__(
        self,
        features: nn.Module,
        num_classes: int = 1000,
        init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.features, self.avgpool = features, nn.AdaptiveAvgPool2d((7, 7))
        hidden: list[nn.Module] = []
        for inputs in (512 * 7 * 7, 4096):
            hidden += nn.Linear(inputs, 4096), nn.ReLU(inplace=True), nn.Dropout(dropout)
        self.classifier = nn.Sequential(*hidden, nn.Linear(4096, num_classes))
        if init_weights:
            initialize(self, linear_std=0.01)

    def forward(self, x: Tensor) -> Any:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """Make VGG's `features`. In `cfg`, a number is a convolution's channels, and "M" a pooling."""
    layers: list[nn.Module] = []
    channels = 3
    for entry in cfg:
        if entry == "M":
            layers.append(nn.MaxPool2d(2, 2))
            continue
        inputs, channels = channels, int(entry)
        norms = [nn.BatchNorm2d(channels)] if batch_norm else []
        layers += nn.Conv2d(inputs, channels, 3, padding=1), *norms, nn.ReLU(inplace=True)
    return nn.Sequential(*layers)


def _stages(*depths: int) -> list[int | str]:
    entries: list[int | str] = []
    for depth, channels in zip(depths, (64, 128, 256, 512, 512), strict=True):
        entries += *[channels] * depth, "M"
    return entries


cfgs = {
    "A": _stages(1, 1, 2, 2, 2),
    "B": _stages(2, 2, 2, 2, 2),
    "D": _stages(2, 2, 3, 3, 3),
    "E": _stages(2, 2, 4, 4, 4),
}
"""The paper's configurations, for `make_layers`."""


def _variant(weights: Any, letter: str, batch_norm: bool = False) -> Builder[VGG]:
    def construct(**kwargs: Any) -> VGG:
        return VGG(make_layers(cfgs[letter], batch_norm), **kwargs)

    return builder(weights, construct, init_weights=False)


VGG11_Weights = published("VGG11_Weights", "vgg11-8a719046")
VGG13_Weights = published("VGG13_Weights", "vgg13-19584684")
VGG16_Weights = published("VGG16_Weights", "vgg16-397923af")
VGG19_Weights = published("VGG19_Weights", "vgg19-dcbb9e9d")
VGG11_BN_Weights = published("VGG11_BN_Weights", "vgg11_bn-6002323d")
VGG13_BN_Weights = published("VGG13_BN_Weights", "vgg13_bn-abd245e5")
VGG16_BN_Weights = published("VGG16_BN_Weights", "vgg16_bn-6c64b313")
VGG19_BN_Weights = published("VGG19_BN_Weights", "vgg19_bn-c79401a0")

vgg11, vgg11_bn = _variant(VGG11_Weights, "A"), _variant(VGG11_BN_Weights, "A", batch_norm=True)
vgg13, vgg13_bn = _variant(VGG13_Weights, "B"), _variant(VGG13_BN_Weights, "B", batch_norm=True)
vgg16, vgg16_bn = _variant(VGG16_Weights, "D"), _variant(VGG16_BN_Weights, "D", batch_norm=True)
vgg19, vgg19_bn = _variant(VGG19_Weights, "E"), _variant(VGG19_BN_Weights, "E", batch_norm=True)
