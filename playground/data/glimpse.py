"""A few samples of a user's images or text, to check by eye that they were read as meant."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from playground.data import holdings
from playground.data.images import Images
from playground.data.source import Source
from playground.data.text import Text
from playground.errors import UserError

_PICTURES, _BYTES, _LINES = 12, 360, 6


class Picture(NamedTuple):
    label: str
    pixels: NDArray[Any]
    """uint8, (C, H, W)."""


@dataclass(frozen=True)
class Glimpse:
    pictures: tuple[Picture, ...] = ()
    text: str = ""


def glimpse(source: Source) -> Glimpse:
    """Only what is shown is read from the holding, so the window itself can afford to.

    It is empty if the holding is lost or damaged: loading the data is what reports that.
    """
    if isinstance(source, Images | Text):
        with (
            suppress(UserError, OSError, SafetensorError, IndexError),
            safe_open(holdings.path_of(source.holding), "numpy") as held,
        ):
            if isinstance(source, Images):
                return Glimpse(pictures=_pictures(held, source.classes))
            return Glimpse(text=_opening(held))
    return Glimpse()


def _pictures(held: Any, classes: tuple[str, ...]) -> tuple[Picture, ...]:
    """The classes take turns, since the images may be stored class by class."""
    x, y = held.get_slice("x_train"), held.get_tensor("y_train")
    turns = [
        (turn, label, at)
        for label in range(min(len(classes), _PICTURES))
        for turn, at in enumerate(np.flatnonzero(y == label)[:_PICTURES].tolist())
    ]
    return tuple(
        Picture(classes[label], x[at : at + 1][0]) for _, label, at in sorted(turns)[:_PICTURES]
    )


def _opening(held: Any) -> str:
    stored = held.get_slice("text")
    start: bytes = stored[: min(_BYTES, stored.get_shape()[0])].tobytes()
    lines = start.decode(errors="ignore").splitlines()  # The cut may fall within a character.
    return "\n".join([line.strip() for line in lines if line.strip()][:_LINES]) + "…"
