"""Transforms that change what kind of object holds an image."""

from __future__ import annotations

from typing import Any

import engine
from engine._tensor import Tensor
from engine.vision.transforms import functional as F
from engine.vision.transforms.base import Params, Transform


class ToTensor(Transform):
    """Converts a NumPy or PIL image to a tensor, with its channels first.

    Bytes are divided by 255, to lie in [0, 1]. Other types keep their values.

    Shape:
        Input: (H, W) or (H, W, C). Output: (C, H, W).
    """

    def forward(self, pic: Any) -> Tensor:
        return F.to_tensor(pic)


class PILToTensor(Transform):
    """Converts a PIL image to a tensor (C, H, W) with the same values, which are usually bytes."""

    def forward(self, pic: Any) -> Tensor:
        return F.pil_to_tensor(pic)


class ToPILImage(Transform):
    """Converts a tensor (C, H, W) or a NumPy array (H, W, C) to a PIL image.

    Floats are multiplied by 255 and rounded toward zero.

    Args:
        mode: PIL's mode. By default "L", "LA", "RGB" or "RGBA", by the number of channels.
    """

    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, pic: Any) -> Any:
        return F.to_pil_image(pic, self.mode)

    def extra_repr(self) -> str:
        return f"mode={self.mode}" if self.mode else ""


class ConvertImageDtype(Transform):
    """Casts an image tensor and scales it, so that white stays white: 1.0, or 255 as a byte.

    Args:
        dtype: The new dtype.
    """

    def __init__(self, dtype: engine.dtype = engine.float32) -> None:
        super().__init__()
        self.dtype = dtype

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.convert_image_dtype(inpt, self.dtype)
