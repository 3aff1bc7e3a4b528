"""A few samples of a user's images or text, to check by eye that they were read as meant."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from playground.data import cache
from playground.data.images import ImageSource
from playground.data.source import Source
from playground.data.text import TextSource
from playground.errors import UserError

_PICTURES, _BYTES, _LINES = 12, 360, 6


class LabelledImage(NamedTuple):
    label: str
    pixels: NDArray[Any]
    """uint8, (C, H, W)."""


@dataclass(frozen=True)
class SamplePreview:
    images: tuple[LabelledImage, ...] = ()
    text: str = ""


def preview_samples(source: Source) -> SamplePreview:
    """Only what is shown is read from the holding, so the window itself can afford to.

    It is empty if the holding is lost or damaged: loading the data is what reports that.
    """
    if isinstance(source, ImageSource | TextSource):
        with (
            suppress(UserError, OSError, SafetensorError, IndexError),
            safe_open(cache.path_of(source.cache_key), "numpy") as held,
        ):
            if isinstance(source, ImageSource):
                return SamplePreview(images=_first_images(held, source.classes))
            return SamplePreview(text=_first_lines(held))
    return SamplePreview()


def _first_images(held: Any, classes: tuple[str, ...]) -> tuple[LabelledImage, ...]:
    """The classes take turns, since the images may be stored class by class."""
    x, y = held.get_slice("x_train"), held.get_tensor("y_train")
    turns = [
        (turn, label, at)
        for label in range(min(len(classes), _PICTURES))
        for turn, at in enumerate(np.flatnonzero(y == label)[:_PICTURES].tolist())
    ]
    return tuple(
        LabelledImage(classes[label], x[at : at + 1][0])
        for _, label, at in sorted(turns)[:_PICTURES]
    )


def _first_lines(held: Any) -> str:
    stored = held.get_slice("text")
    start: bytes = stored[: min(_BYTES, stored.get_shape()[0])].tobytes()
    lines = start.decode(errors="ignore").splitlines()  # The cut may fall within a character.
    return "\n".join([line.strip() for line in lines if line.strip()][:_LINES]) + "…"
