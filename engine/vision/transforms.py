"""Steps that prepare an image for a network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine import backend, dtypes
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.backend import Array

__all__ = ["Compose", "Lambda", "Normalize", "ToTensor"]


class Compose:
    """Applies a list of `transforms` one after another."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        return "\n".join(["Compose(", *(f"    {step}" for step in self.transforms), ")"])


class Lambda:
    """Wraps `lambd`, any function of one sample, as a transform."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        if not callable(lambd):
            raise TypeError(f"Lambda needs a function but got {type(lambd).__name__}.")
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return "Lambda()"


class ToTensor:
    """Converts a NumPy or PIL image to a tensor, with its channels first.

    Bytes are divided by 255, to lie in [0, 1]. Other types keep their values.

    Shape:
        Input: (H, W) or (H, W, C). Output: (C, H, W).
    """

    def __call__(self, pic: Any) -> Tensor:
        if not hasattr(pic, "__array_interface__"):
            raise TypeError(f"ToTensor needs a NumPy or PIL image but got {type(pic).__name__}.")
        image = np.asarray(pic)
        if image.ndim not in (2, 3):
            raise ValueError(f"ToTensor needs shape (H, W) or (H, W, C) but got {image.shape}.")
        if image.dtype == bool and not isinstance(pic, np.ndarray):  # PIL's black-and-white mode.
            image = image * np.uint8(255)
        return wrap(_channels_first(image[None])[0])

    def __repr__(self) -> str:
        return "ToTensor()"


class Normalize:
    """Standardizes each channel c of an image tensor: y = (x − mean[c]) / std[c].

    Args:
        mean, std: One number for each channel, or one for all.
        inplace: Whether to write the result over the input.

    Shape:
        Input: (*, C, H, W). Output: the same.
    """

    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        self.mean, self.std, self.inplace = mean, std, inplace

    def __call__(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            got = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
            raise TypeError(
                f"Normalize needs a floating-point tensor but got {got}. Put ToTensor() before it."
            )
        if tensor.ndim < 3:
            raise ValueError(f"Normalize needs shape (…, C, H, W) but got {tuple(tensor.shape)}.")
        mean, std = (self._per_channel(name, tensor._array) for name in ("mean", "std"))
        return tensor.sub_(mean).div_(std) if self.inplace else (tensor - mean) / std

    def _per_channel(self, name: str, image: Array) -> Tensor:
        values = np.asarray(getattr(self, name), image.dtype)
        if values.size not in (1, image.shape[-3]):
            raise ValueError(
                f"Normalize has {values.size} values of {name} for an image of shape "
                f"{image.shape}. Give one for each channel, or one for all."
            )
        if name == "std" and not values.all():
            raise ValueError(f"Normalize cannot divide by a std of zero: {self.std}.")
        return wrap(backend.transfer(values.reshape(-1, 1, 1), backend.module_of(image)))

    def __repr__(self) -> str:
        return f"Normalize(mean={self.mean}, std={self.std})"


def for_batches(transform: Any) -> Callable[[Array], Tensor] | None:
    """Return a function that applies `transform` to a whole batch of images at once.

    None unless it is ToTensor and then only Normalize: any other step might be random, or depend on
    seeing one image at a time.
    """
    steps = transform.transforms if type(transform) is Compose else [transform]
    types = [type(step) for step in steps]
    if types != [ToTensor] + [Normalize] * (len(types) - 1):
        return None
    return Compose([_channels_first, wrap, *steps[1:]])


def _channels_first(images: Array) -> Array:
    """(N, H, W) or (N, H, W, C) as a new array (N, C, H, W), with bytes scaled to [0, 1]."""
    images = images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)
    if dtypes.from_numpy(images.dtype) is not dtypes.uint8:
        return images.copy(order="C")
    scaled = images.astype(dtypes.get_default_dtype()._numpy, order="C")
    scaled /= 255
    return scaled
