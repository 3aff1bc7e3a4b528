"""A few images, masks or lines of text, to check by eye that they were read correctly."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from playground.data import cache
from playground.data.builtin.masks import DiscsAndSquares
from playground.data.images import ImageSource
from playground.data.masks import MaskSource
from playground.data.source import Source
from playground.data.text import TextSource
from playground.errors import UserError

_MAX_IMAGES, _MAX_BYTES, _MAX_LINES = 12, 360, 6


class LabelledImage(NamedTuple):
    """An image and the name of its class."""

    label: str
    pixels: np.ndarray
    """A uint8 array of shape (C, H, W)."""


class MaskedImage(NamedTuple):
    """An image of shape (C, H, W), and the class index of each of its pixels."""

    pixels: np.ndarray
    mask: np.ndarray


@dataclass(frozen=True)
class SamplePreview:
    """Some images with classes or masks, or the first lines of a text. Empty for other data."""

    images: tuple[LabelledImage, ...] = ()
    text: str = ""
    masked: tuple[MaskedImage, ...] = ()


def preview_samples(source: Source) -> SamplePreview:
    """Read only the samples to show from the cached file, which is fast enough for the UI thread.

    The preview is empty if that file is missing or corrupt. Loading the data reports that error.
    """
    if isinstance(source, DiscsAndSquares):
        return SamplePreview(masked=tuple(map(MaskedImage, *source.generate(_MAX_IMAGES // 2))))
    if isinstance(source, ImageSource | TextSource):
        with (
            suppress(UserError, OSError, SafetensorError, IndexError),
            safe_open(cache.path_of(source.cache_key), "numpy") as file,
        ):
            if isinstance(source, MaskSource):
                count = min(_MAX_IMAGES // 2, source.train_size)
                x, y = (file.get_slice(name)[:count] for name in ("x_train", "y_train"))
                return SamplePreview(masked=tuple(map(MaskedImage, x, y)))
            if isinstance(source, ImageSource):
                return SamplePreview(images=_first_images(file, source.classes))
            return SamplePreview(text=_first_lines(file))
    return SamplePreview()


def _first_images(file: Any, classes: tuple[str, ...]) -> tuple[LabelledImage, ...]:
    """Pick images from each class in turn, because they may be stored sorted by class."""
    x, y = file.get_slice("x_train"), file.get_tensor("y_train")
    candidates = [
        (rank, label, i)
        for label in range(min(len(classes), _MAX_IMAGES))
        for rank, i in enumerate(np.flatnonzero(y == label)[:_MAX_IMAGES].tolist())
    ]
    return tuple(
        LabelledImage(classes[k], x[i : i + 1][0]) for _, k, i in sorted(candidates)[:_MAX_IMAGES]
    )


def _first_lines(file: Any) -> str:
    stored = file.get_slice("text")
    start: bytes = stored[: min(_MAX_BYTES, stored.get_shape()[0])].tobytes()
    lines = start.decode(errors="ignore").splitlines()  # The cut may fall within a character.
    return "\n".join([line.strip() for line in lines if line.strip()][:_MAX_LINES]) + "…"
