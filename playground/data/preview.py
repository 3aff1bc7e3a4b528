"""A few samples of a user's images or text, to check by eye that they were read correctly."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from playground.data import cache
from playground.data.images import ImageSource
from playground.data.source import Source
from playground.data.text import TextSource
from playground.errors import UserError

_MAX_IMAGES, _MAX_BYTES, _MAX_LINES = 12, 360, 6


class LabelledImage(NamedTuple):
    """An image and the name of its class."""

    label: str
    pixels: np.ndarray
    """A uint8 array of shape (C, H, W)."""


@dataclass(frozen=True)
class SamplePreview:
    """Some training images, or the first lines of a text. Both are empty for other data."""

    images: tuple[LabelledImage, ...] = ()
    text: str = ""


def preview_samples(source: Source) -> SamplePreview:
    """Read only the samples to show from the cached file, which is fast enough for the UI thread.

    The preview is empty if that file is missing or corrupt. Loading the data reports that error.
    """
    if isinstance(source, ImageSource | TextSource):
        with (
            suppress(UserError, OSError, SafetensorError, IndexError),
            safe_open(cache.path_of(source.cache_key), "numpy") as file,
        ):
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
