"""Layers that change the size of a signal or an image: resizing and padding."""

from collections.abc import Sequence
from typing import ClassVar

from engine import shapes
from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.images import Sizes
from engine.ops.resizing import Factors


class Upsample(Module):
    """Resizes (N, C, *) to a `size` or by a `scale_factor`. See `functional.interpolate`."""

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Factors | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        if isinstance(scale_factor, Sequence):
            scale_factor = tuple(map(float, scale_factor))
        elif scale_factor is not None:
            scale_factor = float(scale_factor)
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(
            input,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        name = "size" if self.scale_factor is None else "scale_factor"
        return f"{name}={getattr(self, name)!r}, mode={self.mode!r}"


class _Pad2d(Module):
    """`padding` is one amount for all four sides, or (left, right, top, bottom)."""

    _mode: ClassVar[str]

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        amounts = padding if isinstance(padding, Sequence) else [padding] * 4
        self.padding = shapes.integers(type(self).__name__, amounts)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad2d(_Pad2d):
    """Surrounds images with zeros."""

    _mode = "constant"


class ReflectionPad2d(_Pad2d):
    """Surrounds images with their mirror images."""

    _mode = "reflect"


class ReplicationPad2d(_Pad2d):
    """Surrounds images with copies of their outermost pixels."""

    _mode = "replicate"


class CircularPad2d(_Pad2d):
    """Continues each side of an image with its opposite side."""

    _mode = "circular"
