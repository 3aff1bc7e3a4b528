"""Transforms that convert those parts of a sample that they can, and pass on the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import engine
from engine._tensor import Tensor
from engine.vision.transforms.base import Params, Transform
from engine.vision.transforms.functional.images import is_pil
from engine.vision.transforms.v2 import functional as F
from engine.vision.tv_tensors import Image


class _Conversion(Transform):
    _needs_an_image = False

    def _converts(self, leaf: Any) -> bool:
        raise NotImplementedError

    def _choose(self, leaves: list[Any]) -> list[int]:
        images = super()._choose(leaves)
        return [
            i
            for i, leaf in enumerate(leaves)
            if self._converts(leaf) and (i in images or not isinstance(leaf, Tensor))
        ]

    def _apply_to(self, leaf: Any, params: Params) -> Any:
        return self.transform(leaf, params)


class ToImage(_Conversion):
    """Converts a PIL image, a NumPy array (H, W, C) or a tensor to an `Image` (C, H, W).

    The values stay as they are. Follow it with `ToDtype(float32, scale=True)` to get [0, 1].
    """

    def _converts(self, leaf: Any) -> bool:
        return is_pil(leaf) or isinstance(leaf, np.ndarray | Tensor)

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.to_image(inpt)


class ToDtype(_Conversion):
    """Casts an image tensor.

    Args:
        dtype: The new dtype, or a dict of them by `Tensor`, `tv_tensors.Image` and "others".
        scale: Whether values are scaled too, so that white stays white: 1.0, or 255 as a byte.
    """

    _shown = "scale"

    def __init__(self, dtype: engine.dtype | dict[Any, Any], scale: bool = False) -> None:
        super().__init__()
        if not isinstance(dtype, engine.dtype | dict):
            raise ValueError(f"ToDtype needs a dtype, such as float32, but got {dtype!r}.")
        self.dtype, self.scale = dtype, scale

    def _converts(self, leaf: Any) -> bool:
        return isinstance(leaf, Tensor)

    def transform(self, inpt: Any, params: Params) -> Any:
        by_type = self.dtype if isinstance(self.dtype, dict) else {"others": self.dtype}
        if not by_type.keys() & {type(inpt), "others"}:
            raise ValueError(f"ToDtype has no dtype for {type(inpt).__name__}, nor for 'others'.")
        dtype = by_type.get(type(inpt), by_type.get("others"))
        return inpt if dtype is None else F.to_dtype(inpt, dtype, self.scale)


class ToTensor(_Conversion):
    """Converts a NumPy or PIL image (H, W, C) to a tensor (C, H, W). Bytes are divided by 255."""

    def _converts(self, leaf: Any) -> bool:
        return is_pil(leaf) or isinstance(leaf, np.ndarray)

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.to_tensor(inpt)


class PILToTensor(_Conversion):
    """Converts a PIL image to a tensor (C, H, W) with the same values, which are usually bytes."""

    def _converts(self, leaf: Any) -> bool:
        return is_pil(leaf)

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.pil_to_tensor(inpt)


class ToPILImage(_Conversion):
    """Converts a tensor (C, H, W) or a NumPy array (H, W, C) to a PIL image.

    Args:
        mode: PIL's mode. By default "L", "LA", "RGB" or "RGBA", by the number of channels.
    """

    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        self.mode = mode

    def _converts(self, leaf: Any) -> bool:
        return isinstance(leaf, np.ndarray | Tensor)

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.to_pil_image(inpt, self.mode)


class ToPureTensor(_Conversion):
    """Converts each `tv_tensors.Image` to a plain tensor that shares its memory."""

    def _converts(self, leaf: Any) -> bool:
        return isinstance(leaf, Image)

    def transform(self, inpt: Any, params: Params) -> Any:
        return inpt.view(inpt.shape)


class Identity(_Conversion):
    """Passes a sample on as it is."""

    def _converts(self, leaf: Any) -> bool:
        return False


class Lambda(_Conversion):
    """Makes a function into a transform, which applies it to each part of a sample.

    Args:
        lambd: Any function of one value.
        types: The types of the parts that it is for. By default, all. A plain tensor is left out
            unless it is the sample's image.
    """

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        super().__init__()
        self.lambd, self.types = lambd, types or (object,)

    def _converts(self, leaf: Any) -> bool:
        return isinstance(leaf, self.types)

    def transform(self, inpt: Any, params: Params) -> Any:
        return self.lambd(inpt)
