"""Arranging images for display, and saving them."""

import os
from typing import IO, Any

import engine
from engine._tensor import Tensor

__all__ = ["make_grid", "save_image"]


def make_grid(
    tensor: Tensor | list[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Arrange a batch of images as one picture. Grey images get three channels.

    Args:
        tensor: Images (N, C, H, W), or a list of (C, H, W). A single image gets no border.
        nrow: The number of images in a row.
        padding: The width of the borders, in pixels.
        normalize: Whether to map `value_range` to [0, 1].
        value_range: (low, high). By default, the extremes of the whole batch.
        scale_each: Whether those extremes are taken for each image separately.
        pad_value: The value of the borders.

    Shape:
        Output: (C, rows · (H + padding) + padding, columns · (W + padding) + padding).
    """
    images = (engine.stack(tensor) if isinstance(tensor, list) else tensor).detach()
    if not 2 <= images.ndim <= 4 or not images.numel():
        raise ValueError(f"make_grid needs images (N, C, H, W) but got {tuple(images.shape)}.")
    images = images[(None,) * (4 - images.ndim)]
    if images.shape[1] == 1:
        images = images.repeat(1, 3, 1, 1)
    if normalize:
        groups = images.split(1) if scale_each else [images]
        images = engine.cat([_rescale(group, value_range) for group in groups])
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns, cell_height, cell_width = min(nrow, count), height + padding, width + padding
    rows = -(-count // columns)
    grid = images.new_full(
        (channels, rows * cell_height + padding, columns * cell_width + padding), pad_value
    )
    for index, image in enumerate(images):
        top, left = index // columns * cell_height + padding, index % columns * cell_width + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def save_image(
    tensor: Tensor | list[Tensor],
    fp: str | os.PathLike[str] | IO[bytes],
    format: str | None = None,
    **kwargs: Any,
) -> None:
    """Save an image, or a batch as a grid. Values from 0 to 1 become the nearest of 256 levels.

    Args:
        tensor: Images (N, C, H, W), one image, or a list of them.
        fp: A path, or a file that is open for bytes.
        format: Such as "png". By default, the path's suffix tells it.
        kwargs: The arguments of `make_grid`.
    """
    from engine.vision.transforms.functional import to_pil_image

    levels = (make_grid(tensor, **kwargs) * 255 + 0.5).clamp(0, 255)
    to_pil_image(levels.to(engine.uint8)).save(fp, format)


def _rescale(images: Tensor, limits: tuple[float, float] | None) -> Tensor:
    low, high = limits or (images.min().item(), images.max().item())
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)
