"""Layers that change the size of a signal or an image."""

from collections.abc import Sequence

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.layers.images import Sizes
from engine.ops.layers.resizing import Factors


class Upsample(Module):
    """Resizes signals, images or volumes by interpolation.

    Args:
        size: The new size: one number, or one for each dimension after N and C.
        scale_factor: Instead of `size`, a factor. The new size is rounded down.
        mode: "nearest", "nearest-exact" or "area"; "linear", "bilinear" or "trilinear" for 1, 2 or
            3 spatial dimensions; or "bicubic" for 2.
        align_corners: For the linear and cubic modes, whether the centres of the first and last
            pixels stay in place, rather than their outer edges.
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


class UpsamplingNearest2d(Upsample):
    """Resizes images by repeating the nearest pixel.

    Args:
        size: The new size: one number, or (height, width).
        scale_factor: Instead of `size`, a factor. The new size is rounded down.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out).
    """

    def __init__(self, size: Sizes | None = None, scale_factor: Factors | None = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """Resizes images by bilinear interpolation, with the corner pixels aligned.

    Args:
        size: The new size: one number, or (height, width).
        scale_factor: Instead of `size`, a factor. The new size is rounded down.

    Shape:
        Input: (N, C, H, W). Output: (N, C, H_out, W_out).
    """

    def __init__(self, size: Sizes | None = None, scale_factor: Factors | None = None) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)
