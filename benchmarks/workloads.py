"""The networks that are timed. Each is written once, for either library's `nn`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any


@dataclass(frozen=True)
class Workload:
    """A network and its input shape. A target is the limit on our step time over PyTorch's."""

    name: str
    build: Callable[[Any], Any]
    shape: tuple[int, ...]
    targets: tuple[float, float] | None = None
    """The targets at one thread and at two. A workload without any checks other shapes."""
    numpy_ratios: tuple[float, float] | None = None
    """What the NumPy kernels alone are known to reach, and must not fall behind."""
    gpu_target: float | None = None
    """The target on a GPU, at this batch size and at 512."""


def mlp(nn: Any, sizes: Sequence[int], activation: str = "ReLU") -> Any:
    pairs = ((nn.Linear(a, b), getattr(nn, activation)()) for a, b in pairwise(sizes))
    return nn.Sequential(*[layer for pair in pairs for layer in pair][:-1])


def lenet(nn: Any, activation: str = "ReLU", pool: str = "MaxPool2d") -> Any:
    act, shrink = getattr(nn, activation), getattr(nn, pool)
    features = nn.Conv2d(1, 6, 5), act(), shrink(2), nn.Conv2d(6, 16, 5), act(), shrink(2)
    return nn.Sequential(*features, nn.Flatten(), *mlp(nn, (400, 120, 84, 10), activation))


def batch_normed(nn: Any, width: int = 32) -> Any:
    def block(before: int, after: int) -> tuple[Any, ...]:
        return nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU()

    return nn.Sequential(
        *block(3, width), *block(width, width), nn.MaxPool2d(2),
        *block(width, 2 * width), *block(2 * width, 2 * width), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(128 * width, 10),
    )  # fmt: skip


def strided(nn: Any) -> Any:
    return nn.Sequential(
        nn.Conv2d(3, 20, 7, stride=2, padding=3), nn.LeakyReLU(), nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(20, 40, 3, stride=2, padding=1), nn.SiLU(), nn.Conv2d(40, 24, 1),
        nn.Flatten(), nn.Linear(24 * 25, 10),
    )  # fmt: skip


def odd_widths(nn: Any) -> Any:
    def block(before: int, after: int, groups: int) -> tuple[Any, ...]:
        return nn.Conv2d(before, after, 3, padding=1), nn.GroupNorm(groups, after), nn.SiLU()

    blocks = *block(3, 21, 3), *block(21, 35, 5), nn.AvgPool2d(2), *block(35, 49, 7)
    return nn.Sequential(*blocks, *_pooled_head(nn, 49))


def separable(nn: Any) -> Any:
    def unit(before: int, after: int, *settings: int) -> tuple[Any, ...]:
        return nn.Conv2d(before, after, *settings, bias=False), nn.BatchNorm2d(after), nn.ReLU()

    def pair(before: int, after: int, stride: int) -> tuple[Any, ...]:
        return *unit(before, before, 3, stride, 1, 1, before), *unit(before, after, 1)

    pairs = *pair(32, 64, 1), *pair(64, 128, 2), *pair(128, 128, 1)
    return nn.Sequential(*unit(3, 32, 3, 1, 1), *pairs, *_pooled_head(nn, 128))


def resnet18(nn: Any) -> Any:
    def normed(before: int, after: int, size: int, stride: int = 1) -> tuple[Any, ...]:
        return nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after)

    class Block(nn.Module):  # type: ignore[misc]
        def __init__(self, before: int, after: int) -> None:
            super().__init__()
            stride, self.relu = after // before, nn.ReLU(inplace=True)
            first, second = normed(before, after, 3, stride), normed(after, after, 3)
            self.residual = nn.Sequential(*first, self.relu, *second)
            self.shortcut = nn.Sequential(*normed(before, after, 1, stride) if stride > 1 else ())

        def forward(self, x: Any) -> Any:
            out = self.residual(x)
            out += self.shortcut(x)
            return self.relu(out)

    stem = *normed(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
    blocks = (Block(*widths) for widths in pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512)))
    return nn.Sequential(*stem, *blocks, *_pooled_head(nn, 512))


def _pooled_head(nn: Any, width: int) -> tuple[Any, ...]:
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10)


def transformer(
    nn: Any, width: int = 64, length: int = 16, depth: int = 2, widening: int = 2, **options: Any
) -> Any:
    layer = partial(nn.TransformerEncoderLayer, width, 4, widening * width, 0.0, batch_first=True)
    head = nn.Flatten(), nn.Linear(length * width, 10)
    return nn.Sequential(*[layer(**options) for _ in range(depth)], *head)


def recurrent(nn: Any, kind: str = "LSTM", hidden: int = 64) -> Any:
    class LastStep(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.rnn = getattr(nn, kind)(32, hidden, batch_first=True)
            self.fc = nn.Linear(hidden, 10)

        def forward(self, x: Any) -> Any:
            return self.fc(self.rnn(x)[0][:, -1])

    return LastStep()


_tiny = partial(mlp, sizes=(2, 8, 8, 2), activation="Tanh")
_wide = partial(mlp, sizes=(784, 256, 128, 10))
_sigmoid = partial(mlp, sizes=(100, 500, 10), activation="Sigmoid")
_classic = partial(lenet, activation="Tanh", pool="AvgPool2d")
_gelu = partial(transformer, width=48, length=40, activation="gelu", norm_first=True)
_encoder = partial(_gelu, width=128, length=64, depth=4, widening=4)
_CIFAR, _ODD = (32, 3, 32, 32), (18, 3, 30, 30)

WORKLOADS = (
    Workload("MLP 2-8-8-2, Tanh", _tiny, (32, 2), (0.4, 0.4), (0.58, 0.54), 1.0),
    Workload("MLP 784-256-128-10", _wide, (64, 784), (0.65, 0.8), (0.70, 1.06), 1.0),
    Workload("LeNet", lenet, (1, 1, 32, 32), (0.6, 0.6), (0.82, 0.81), 1.0),
    Workload("LeNet", lenet, (64, 1, 32, 32), (0.45, 0.6), (0.55, 0.90), 1.0),
    Workload("Four convolutions, BatchNorm", batch_normed, _CIFAR, (0.6, 0.7), (1.12, 1.40), 1.5),
    Workload("Transformer, width 64", transformer, (32, 16, 64), (0.6, 0.8), (0.66, 0.97), 1.5),
    Workload("LSTM 32→64", recurrent, (32, 32, 32), (0.8, 0.9), (1.18, 1.66), 1.5),
    Workload("ResNet-18", resnet18, (16, 3, 64, 64), (0.8, 0.9), (1.21, 1.88), 1.5),
    Workload("Depthwise and 1×1 pairs", separable, _CIFAR, (0.8, 0.9), (2.28, 3.54), 1.5),
    Workload("Four pre-norm encoders", _encoder, (12, 64, 128), (0.9, 1.0), (1.11, 1.74), 1.5),
    Workload("Strided 7×7, 3×3 and 1×1", strided, (24, 3, 40, 40), (1.0, 1.0), (0.98, 1.47), 1.5),
    Workload("Odd widths, SiLU, GroupNorm", odd_widths, _ODD, (1.0, 1.0), (1.26, 2.01), 1.5),
    Workload("MLP 100-500-10, Sigmoid", _sigmoid, (200, 100)),
    Workload("LeNet", lenet, (7, 1, 32, 32)),
    Workload("LeNet", lenet, (250, 1, 32, 32)),
    Workload("LeNet, Tanh, AvgPool", _classic, (48, 1, 32, 32)),
    Workload("Four convolutions, width 12", partial(batch_normed, width=12), (20, 3, 32, 32)),
    Workload("Transformer, width 48, GELU", _gelu, (12, 40, 48)),
    Workload("LSTM 32→100", partial(recurrent, hidden=100), (10, 50, 32)),
    Workload("GRU 32→64", partial(recurrent, kind="GRU"), (32, 32, 32)),
    Workload("RNN 32→64", partial(recurrent, kind="RNN"), (32, 32, 32)),
)
