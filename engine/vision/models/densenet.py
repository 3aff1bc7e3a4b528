"""DenseNets (Huang et al., 2017), in which a layer sees the outputs of all before it in a block."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from typing import Any

import engine
from engine import nn
from engine._tensor import Tensor
from engine.nn import functional as F
from engine.utils.checkpoint import checkpoint
from engine.vision.models.initialization import initialize_with
from engine.vision.models.weights import RenamedLayers, builder, published


class _DenseLayer(nn.Module):
    """Makes `growth_rate` new channels from all the earlier ones."""

    def __init__(
        self,
        num_input_features: int,
        growth_rate: int,
        bn_size: int,
        drop_rate: float,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        middle = bn_size * growth_rate
        self.norm1, self.relu1 = nn.BatchNorm2d(num_input_features), nn.ReLU(inplace=True)
        self.conv1 = nn.Conv2d(num_input_features, middle, 1, bias=False)
        self.norm2, self.relu2 = nn.BatchNorm2d(middle), nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(middle, growth_rate, 3, padding=1, bias=False)
        self.drop_rate, self.memory_efficient = float(drop_rate), memory_efficient

    def _bottleneck(self, *earlier: Tensor) -> Any:
        return self.conv1(self.relu1(self.norm1(engine.cat(earlier, 1))))

    def forward(self, input: Tensor | Sequence[Tensor]) -> Any:
        earlier = [input] if isinstance(input, Tensor) else input
        if self.memory_efficient and any(x.requires_grad for x in earlier):
            middle = checkpoint(self._bottleneck, *earlier, use_reentrant=False)
        else:
            middle = self._bottleneck(*earlier)
        new = self.conv2(self.relu2(self.norm2(middle)))
        return F.dropout(new, self.drop_rate, self.training) if self.drop_rate > 0 else new


class _DenseBlock(nn.ModuleDict):
    """Joins its input and the new channels of each of its layers."""

    def __init__(
        self,
        num_layers: int,
        num_input_features: int,
        bn_size: int,
        growth_rate: int,
        drop_rate: float,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        for index in range(num_layers):
            channels = num_input_features + index * growth_rate
            layer = _DenseLayer(channels, growth_rate, bn_size, drop_rate, memory_efficient)
            self[f"denselayer{index + 1}"] = layer

    def forward(self, x: Tensor) -> Any:
        features = [x]
        for layer in self.values():
            features.append(layer(features))
        return engine.cat(features, 1)


class _Transition(nn.Sequential):
    """Between two blocks, reduces the channels and halves the height and width."""

    def __init__(self, num_input_features: int, num_output_features: int) -> None:
        super().__init__()
        self.norm, self.relu = nn.BatchNorm2d(num_input_features), nn.ReLU(inplace=True)
        self.conv = nn.Conv2d(num_input_features, num_output_features, 1, bias=False)
        self.pool = nn.AvgPool2d(2, 2)


class DenseNet(RenamedLayers):
    """Dense blocks with transitions between them, `features`, and a linear layer, `classifier`.

    Args:
        growth_rate: The number of channels that each layer adds.
        block_config: The number of layers in each block.
        num_init_features: The number of channels of the first convolution.
        bn_size: The middle of a layer has `bn_size * growth_rate` channels.
        drop_rate: The probability for dropout after each layer.
        num_classes: The number of outputs.
        memory_efficient: Whether to compute each layer's first half again for the backward pass.

    Shape:
        Input: (N, 3, H, W), with H and W of at least 29. Output: (N, num_classes).
    """

    _old_names = (
        (".norm.1.", ".norm1."), (".conv.1.", ".conv1."),
        (".norm.2.", ".norm2."), (".conv.2.", ".conv2."),
    )  # fmt: skip

    def __init__(
        self,
        growth_rate: int = 32,
        block_config: Sequence[int] = (6, 12, 24, 16),
        num_init_features: int = 64,
        bn_size: int = 4,
        drop_rate: float = 0,
        num_classes: int = 1000,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        channels = num_init_features
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv0=nn.Conv2d(3, channels, 7, stride=2, padding=3, bias=False),
            norm0=nn.BatchNorm2d(channels),
            relu0=nn.ReLU(inplace=True),
            pool0=nn.MaxPool2d(3, 2, padding=1),
        )
        for number, depth in enumerate(block_config, start=1):
            layers[f"denseblock{number}"] = _DenseBlock(
                depth, channels, bn_size, growth_rate, drop_rate, memory_efficient
            )
            channels += depth * growth_rate
            if number < len(block_config):
                layers[f"transition{number}"] = _Transition(channels, channels // 2)
                channels //= 2
        layers["norm5"] = nn.BatchNorm2d(channels)
        self.features, self.classifier = nn.Sequential(layers), nn.Linear(channels, num_classes)
        initialize_with(self.features, nn.init.kaiming_normal_)
        assert self.classifier.bias is not None
        nn.init.zeros_(self.classifier.bias)

    def forward(self, x: Tensor) -> Any:
        features = F.relu(self.features(x), inplace=True)
        return self.classifier(F.adaptive_avg_pool2d(features, (1, 1)).flatten(1))


DenseNet121_Weights = published("DenseNet121_Weights", "densenet121-a639ec97")
DenseNet161_Weights = published("DenseNet161_Weights", "densenet161-8d451a50")
DenseNet169_Weights = published("DenseNet169_Weights", "densenet169-b2777c0a")
DenseNet201_Weights = published("DenseNet201_Weights", "densenet201-c1103571")

densenet121 = builder(DenseNet121_Weights, partial(DenseNet, 32, (6, 12, 24, 16), 64))
densenet161 = builder(DenseNet161_Weights, partial(DenseNet, 48, (6, 12, 36, 24), 96))
densenet169 = builder(DenseNet169_Weights, partial(DenseNet, 32, (6, 12, 32, 32), 64))
densenet201 = builder(DenseNet201_Weights, partial(DenseNet, 32, (6, 12, 48, 32), 64))
