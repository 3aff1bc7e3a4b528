"""The names that `interpolate` had in early PyTorch, which many programs still call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.ops.layers.images import Sizes
from engine.ops.layers.resizing import Factors, interpolate

if TYPE_CHECKING:
    from engine import Tensor

upsample = interpolate


def upsample_nearest(
    input: Tensor, size: Sizes | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """Resize (N, C, *) to `size`, or by `scale_factor`, by repeating the nearest pixel."""
    return interpolate(input, size, scale_factor, "nearest")


def upsample_bilinear(
    input: Tensor, size: Sizes | None = None, scale_factor: Factors | None = None
) -> Tensor:
    """Resize (N, C, H, W) to `size`, or by `scale_factor`, bilinearly with aligned corners."""
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)
