"""A type that tells transforms which tensors of a sample are images."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import engine
from engine._tensor import Tensor
from engine.backend import DeviceLike

__all__ = ["Image"]


class Image(Tensor):
    """A tensor (*, C, H, W) that is marked as an image, as `transforms.v2.ToImage` gives it.

    Transforms, `to`, `clone` and `detach` keep the mark. Any other op gives a plain tensor.

    Args:
        data: A tensor, whose memory it shares, a PIL image, or anything that `as_tensor` takes.
        dtype, device, requires_grad: By default, those of `data`.
    """

    __slots__ = ()

    def __init__(
        self,
        data: Any,
        *,
        dtype: engine.dtype | None = None,
        device: DeviceLike | None = None,
        requires_grad: bool | None = None,
    ) -> None:
        from engine.vision.transforms.functional import images

        data = images.pil_to_tensor(data) if images.is_pil(data) else data
        tensor = engine.as_tensor(data, dtype=dtype, device=device)
        if tensor.ndim < 2:
            raise ValueError(f"An Image needs shape (…, C, H, W) but got {tuple(tensor.shape)}.")
        self._take_over(tensor[None] if tensor.ndim == 2 else tensor.view(tensor.shape))
        self._grad = None
        if requires_grad is not None:
            self.requires_grad = requires_grad

    def to(self, *args: Any, **kwargs: Any) -> Image:
        converted = super().to(*args, **kwargs)
        return self if converted is self else Image(converted)

    def clone(self, **options: Any) -> Image:
        return Image(super().clone(**options))

    def detach(self) -> Image:
        return Image(super().detach())


def marked_like(original: Any, result: Any) -> Any:
    """`result`, as an `Image` if it is a tensor that was made from one."""
    return Image(result) if isinstance(original, Image) and type(result) is Tensor else result


def _explain_absence(name: str) -> NoReturn:
    if name in ("BoundingBoxes", "BoundingBoxFormat", "KeyPoints", "Mask", "Video"):
        raise NotImplementedError(
            f"There is no tv_tensors.{name}: the transforms handle only images. To change an image "
            "and its mask or boxes alike, draw the numbers yourself and use transforms.functional."
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)


if not TYPE_CHECKING:
    __getattr__ = _explain_absence
