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
    """Resizes signals, images or volumes by interpolation.

    Args:
        size: The new size: one number, or one for each dimension after N and C.
        scale_factor: Instead of `size`, a factor. The new size is rounded down.
        mode: "nearest"; or "linear", "bilinear" or "trilinear" for 1, 2 or 3 spatial dimensions.
        align_corners: For the linear modes, whether the centres of the first and last pixels stay
            in place, rather than their outer edges.
        recompute_scale_factor: Whether pixels are spaced by the rounded size instead of the factor.

    Shape:
        Input: (N, C, *old_size). Output: (N, C, *new_size).
    """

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
    """The base of the layers that pad the last two dimensions."""

    _mode: ClassVar[str]

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        amounts = padding if isinstance(padding, Sequence) else [padding] * 4
        self.padding = shapes.as_ints(type(self).__name__, amounts)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad2d(_Pad2d):
    """Pads images with zeros: the row [1 2 3] becomes [0 1 2 3 0].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _mode = "constant"


class ReflectionPad2d(_Pad2d):
    """Pads images by mirroring them at their edges: the row [1 2 3] becomes [2 1 2 3 2].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _mode = "reflect"


class ReplicationPad2d(_Pad2d):
    """Pads images by repeating their outermost pixels: the row [1 2 3] becomes [1 1 2 3 3].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _mode = "replicate"


class CircularPad2d(_Pad2d):
    """Pads images by wrapping around to the opposite side: the row [1 2 3] becomes [3 1 2 3 1].

    Args:
        padding: One amount for all four sides, or (left, right, top, bottom).

    Shape:
        Input: (N, C, H, W) or (C, H, W). Output: H grows by top + bottom, and W by left + right.
    """

    _mode = "circular"
