"""Running the usual pipelines on a whole batch at once. See Note [Whole batches]."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.backend import Array
from engine.vision import transforms as v1
from engine.vision.transforms import v2
from engine.vision.transforms.functional.images import channels_first, scale_bytes

_TO_FLOATS = v1.ToTensor, v2.ToTensor
_TO_BYTES = v1.PILToTensor, v2.PILToTensor, v2.ToImage
_PIXEL_BY_PIXEL = v1.Normalize, v1.ConvertImageDtype, v2.ToDtype, v2.ToPureTensor


def for_batches(transform: Any) -> Callable[[Array], Tensor] | None:
    """Return a function that applies `transform` to bytes (N, H, W) or (N, H, W, C).

    None unless it makes a tensor and then only casts and normalizes it: any other step might be
    random, or depend on seeing one image at a time.
    """
    steps = list(transform.transforms) if type(transform) is v1.Compose else [transform]
    first, *rest = [type(step) for step in steps or [None]]
    if first not in _TO_FLOATS + _TO_BYTES or any(kind not in _PIXEL_BY_PIXEL for kind in rest):
        return None
    scaling = [scale_bytes] if first in _TO_FLOATS else []
    return v1.Compose([channels_first, *scaling, wrap, *steps[1:]])
