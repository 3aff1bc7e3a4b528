"""Residual networks (He et al., 2015), and their grouped and wide variants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from engine import nn
from engine._tensor import Tensor
from engine.vision.models.initialization import initialize
from engine.vision.models.weights import Builder, builder, published


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    """Make a 3×3 convolution without bias, which keeps the size of an image at stride 1."""
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    """Make a 1×1 convolution without bias."""
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class BasicBlock(nn.Module):
    """Two 3×3 convolutions, with the input added to their result: y = relu(f(x) + x).

    Args:
        inplanes, planes: The numbers of input and output channels.
        stride: The stride of the first convolution.
        downsample: A module that gives x the shape of f(x), where they differ.
        groups, base_width, dilation: Must keep their defaults. They are for `Bottleneck`.
        norm_layer: Makes a norm from a number of channels. By default, `BatchNorm2d`.
    """

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[..., nn.Module] | None = None,
    ) -> None:
        super().__init__()
        if (groups, base_width, dilation) != (1, 64, 1):
            raise ValueError("BasicBlock has no groups, base_width or dilation. Use Bottleneck.")
        norm: Callable[..., Any] = norm_layer or nn.BatchNorm2d
        self.conv1, self.bn1 = conv3x3(inplanes, planes, stride), norm(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2, self.bn2 = conv3x3(planes, planes), norm(planes)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Any:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.bn2(self.conv2(y))
        return self.relu(y + (x if self.downsample is None else self.downsample(x)))


class Bottleneck(nn.Module):
    """A 3×3 convolution on few channels, between two 1×1 convolutions: y = relu(f(x) + x).

    Args:
        inplanes: The number of input channels.
        planes: A quarter of the number of output channels.
        stride, groups, dilation: Those of the 3×3 convolution.
        downsample: A module that gives x the shape of f(x), where they differ.
        base_width: Each group has planes · base_width / 64 channels.
        norm_layer: Makes a norm from a number of channels. By default, `BatchNorm2d`.
    """

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[..., nn.Module] | None = None,
    ) -> None:
        super().__init__()
        norm: Callable[..., Any] = norm_layer or nn.BatchNorm2d
        width, outputs = planes * base_width // 64 * groups, planes * self.expansion
        self.conv1, self.bn1 = conv1x1(inplanes, width), norm(width)
        self.conv2, self.bn2 = conv3x3(width, width, stride, groups, dilation), norm(width)
        self.conv3, self.bn3 = conv1x1(width, outputs), norm(outputs)
        self.relu = nn.ReLU(inplace=True)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Tensor) -> Any:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.relu(self.bn2(self.conv2(y)))
        y = self.bn3(self.conv3(y))
        return self.relu(y + (x if self.downsample is None else self.downsample(x)))


class ResNet(nn.Module):
    """A residual network: a 7×7 convolution, four stages of blocks, and a linear layer, `fc`.

    Args:
        block: `BasicBlock` or `Bottleneck`.
        layers: The number of blocks in each stage.
        num_classes: The number of outputs.
        zero_init_residual: Whether each block starts with f(x) = 0, by a zero in its last norm.
        groups, width_per_group: The `groups` and `base_width` of each `Bottleneck`.
        replace_stride_with_dilation: For each of the last three stages, whether it dilates its
            convolutions instead of halving the image.
        norm_layer: Makes a norm from a number of channels. By default, `BatchNorm2d`.

    Shape:
        Input: (N, 3, H, W). Output: (N, num_classes).
    """

    def __init__(
        self,
        block: type[BasicBlock | Bottleneck],
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: Callable[..., nn.Module] | None = None,
    ) -> None:
        super().__init__()
        dilate = replace_stride_with_dilation or [False] * 3
        if len(dilate) != 3:
            raise ValueError(f"replace_stride_with_dilation needs three values, not {dilate}.")
        self._norm_layer: Callable[..., nn.Module] = norm_layer or nn.BatchNorm2d
        self.inplanes, self.dilation = 64, 1
        self.groups, self.base_width = groups, width_per_group
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), self._norm_layer(64)
        self.relu, self.maxpool = nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, dilate[0])
        self.layer3 = self._make_layer(block, 256, layers[2], 2, dilate[1])
        self.layer4 = self._make_layer(block, 512, layers[3], 2, dilate[2])
        self.avgpool, self.fc = nn.AdaptiveAvgPool2d((1, 1)), nn.Linear(self.inplanes, num_classes)
        initialize(self)
        for module in self.modules():
            if zero_init_residual and isinstance(module, BasicBlock | Bottleneck):
                last = module.bn3 if isinstance(module, Bottleneck) else module.bn2
                if last.weight is not None:
                    nn.init.zeros_(last.weight)

    def _make_layer(
        self, block: Any, planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        """One stage. Only its first block changes the size and the number of channels."""
        inputs, outputs, norm = self.inplanes, planes * block.expansion, self._norm_layer
        dilation, downsample = self.dilation, None
        if dilate:
            self.dilation, stride = dilation * stride, 1
        if stride != 1 or inputs != outputs:
            downsample = nn.Sequential(conv1x1(inputs, outputs, stride), norm(outputs))
        make = partial(block, groups=self.groups, base_width=self.base_width, norm_layer=norm)
        first = make(inputs, planes, stride, downsample, dilation=dilation)
        rest = [make(outputs, planes, dilation=self.dilation) for _ in range(blocks - 1)]
        self.inplanes = outputs
        return nn.Sequential(first, *rest)

    def forward(self, x: Tensor) -> Any:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))


def _variant(weights: Any, block: Any, layers: list[int], **settings: Any) -> Builder[ResNet]:
    return builder(weights, partial(ResNet, block, layers, **settings))


ResNet18_Weights = published("ResNet18_Weights", "resnet18-f37072fd")
ResNet34_Weights = published("ResNet34_Weights", "resnet34-b627a593")
ResNet50_Weights = published("ResNet50_Weights", "resnet50-0676ba61", "resnet50-11ad3fa6")
ResNet101_Weights = published("ResNet101_Weights", "resnet101-63fe2227", "resnet101-cd907fc2")
ResNet152_Weights = published("ResNet152_Weights", "resnet152-394f9c45", "resnet152-f82ba261")
ResNeXt50_32X4D_Weights = published(
    "ResNeXt50_32X4D_Weights", "resnext50_32x4d-7cdf4587", "resnext50_32x4d-1a0047aa"
)
ResNeXt101_32X8D_Weights = published(
    "ResNeXt101_32X8D_Weights", "resnext101_32x8d-8ba56ff5", "resnext101_32x8d-110c445d"
)
ResNeXt101_64X4D_Weights = published(
    "ResNeXt101_64X4D_Weights", "resnext101_64x4d-173b62eb", resize_size=232
)
Wide_ResNet50_2_Weights = published(
    "Wide_ResNet50_2_Weights", "wide_resnet50_2-95faca4d", "wide_resnet50_2-9ba9bcbe"
)
Wide_ResNet101_2_Weights = published(
    "Wide_ResNet101_2_Weights", "wide_resnet101_2-32ee1156", "wide_resnet101_2-d733dc28"
)

resnet18 = _variant(ResNet18_Weights, BasicBlock, [2, 2, 2, 2])
resnet34 = _variant(ResNet34_Weights, BasicBlock, [3, 4, 6, 3])
resnet50 = _variant(ResNet50_Weights, Bottleneck, [3, 4, 6, 3])
resnet101 = _variant(ResNet101_Weights, Bottleneck, [3, 4, 23, 3])
resnet152 = _variant(ResNet152_Weights, Bottleneck, [3, 8, 36, 3])
resnext50_32x4d = _variant(
    ResNeXt50_32X4D_Weights, Bottleneck, [3, 4, 6, 3], groups=32, width_per_group=4
)
resnext101_32x8d = _variant(
    ResNeXt101_32X8D_Weights, Bottleneck, [3, 4, 23, 3], groups=32, width_per_group=8
)
resnext101_64x4d = _variant(
    ResNeXt101_64X4D_Weights, Bottleneck, [3, 4, 23, 3], groups=64, width_per_group=4
)
wide_resnet50_2 = _variant(Wide_ResNet50_2_Weights, Bottleneck, [3, 4, 6, 3], width_per_group=128)
wide_resnet101_2 = _variant(
    Wide_ResNet101_2_Weights, Bottleneck, [3, 4, 23, 3], width_per_group=128
)
