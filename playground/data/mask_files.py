"""Read mask files, turned and cropped as their images are, and resized by nearest neighbour."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from playground.data import mask_values
from playground.data.mask_values import MaskPixels
from playground.data.readers.files import Progress
from playground.data.readers.image_files import FileListing, UnreadableImageError, open_image
from playground.text import format_count

_EXIF_ORIENTATION = 0x0112
_UPRIGHT, _SIDEWAYS = 1, (5, 6, 7, 8)
"""EXIF orientations: that which needs no turn, and those which swap the width and the height."""
_ASPECT_TOLERANCE = 0.02


class MaskBatch(NamedTuple):
    """The masks that were read from a listing."""

    pixels: MaskPixels
    names: list[str]
    """The file name of each mask's image."""
    skipped: list[tuple[str, str]]
    """The name of each mask that could not be used, and why."""
    notes: list[str]


def read_masks(
    listing: FileListing, masks: Mapping[str, str], size: tuple[int, ...], progress: Progress
) -> MaskBatch:
    """Read masks at a `size` of (H, W). `masks` has each one's file name by that of its image."""
    options, skipped = {}, []
    for i, (image, mask) in enumerate(masks.items()):
        if i % 64 == 0:
            progress("Pairing masks", i / len(masks))
        try:
            options[image] = _possible_turns(listing, image, mask)
        except UnreadableImageError as reason:
            skipped.append((mask, str(reason)))
    turns, notes = _choose_turns(options)
    values = np.empty((len(turns), *size), np.int32)
    surroundings = np.empty(values.shape, np.uint8)
    is_lossy, names, palettes = False, list[str](), []
    for i, (image, turn) in enumerate(turns.items()):
        if i % 64 == 0:
            progress("Reading masks", i / len(turns))
        try:
            with open_image(masks[image], listing.content(masks[image])) as file:
                pixels, palette = mask_values.decode(_upright(file, turn))
                is_lossy |= file.format == "JPEG"
        except UnreadableImageError as reason:
            skipped.append((masks[image], str(reason)))
            continue
        samples = _sample(pixels, size)
        shown = samples if palette is None else palette[samples]
        values[len(names)] = samples[0]
        surroundings[len(names)] = mask_values.classify_surroundings(shown)
        names.append(image)
        palettes.append(palette)
    values = mask_values.resolve_palettes(values[: len(names)], palettes)
    return MaskBatch(
        MaskPixels(values, surroundings[: len(names)], is_lossy), names, skipped, notes
    )


def _aspect_and_orientation(listing: FileListing, name: str) -> tuple[float, int]:
    """Return an image's width over its height once it is upright, and its EXIF orientation."""
    with open_image(name, listing.content(name)) as file:
        orientation = file.getexif().get(_EXIF_ORIENTATION)
        is_swapped = orientation in _SIDEWAYS and file.format != "TIFF"  # Its size is upright.
        aspect = file.height / file.width if is_swapped else file.width / file.height
    return aspect, orientation if orientation in range(2, 9) else _UPRIGHT


def _possible_turns(listing: FileListing, image: str, mask: str) -> dict[int, bool]:
    """Return the EXIF orientations that a mask may need, and whether each fits its proportions.

    A mask without an orientation of its own was drawn on its image either as that is shown, or as
    it is stored. In the second case it needs the image's turn.
    """
    wanted, image_turn = _aspect_and_orientation(listing, image)
    aspect, own_turn = _aspect_and_orientation(listing, mask)
    aspects = {_UPRIGHT: aspect}
    if own_turn == _UPRIGHT:
        aspects[image_turn] = 1 / aspect if image_turn in _SIDEWAYS else aspect
    fits = {turn: abs(x / wanted - 1) <= _ASPECT_TOLERANCE for turn, x in aspects.items()}
    if not any(fits.values()):
        raise UnreadableImageError("of other proportions than its image")
    return fits


def _choose_turns(options: Mapping[str, dict[int, bool]]) -> tuple[dict[str, int], list[str]]:
    """Choose each mask's turn. Where both fit, do as most of the masks do for which one fits."""
    choices = [fits for fits in options.values() if len(fits) == 2]
    votes = [fits[_UPRIGHT] for fits in choices if not all(fits.values())]
    are_upright, turns, notes = 2 * sum(votes) > len(votes), {}, []
    for image, fits in options.items():
        fitting = [turn for turn in fits if fits[turn]]
        turns[image] = fitting[0] if are_upright else fitting[-1]
    if choices and not votes:
        notes.append(
            f"EXIF data turns {format_count(len(choices), 'image')}, whose masks have none and are "
            "turned alike. If those were drawn upright, save the images upright too."
        )
    return turns, notes


def _upright(file: Any, turn: int) -> Any:
    """Apply a mask's own EXIF orientation, and then `turn`."""
    from PIL import ImageOps

    image = ImageOps.exif_transpose(file)
    image.getexif()[_EXIF_ORIENTATION] = turn
    return ImageOps.exif_transpose(image)


def _sample(pixels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Take the value at the centre of each pixel of the crop that an image gets.

    The result has shape (5, H, W): those values, and the ones above, below, left and right of them.
    """
    step = min(side / wanted for side, wanted in zip(pixels.shape, size, strict=True))
    rows, columns = (
        (side / 2 + step * (np.arange(wanted) + 0.5 - wanted / 2)).astype(np.intp)
        for side, wanted in zip(pixels.shape, size, strict=True)
    )
    samples = [
        pixels.take(rows + down, 0, mode="clip").take(columns + across, 1, mode="clip")
        for down, across in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
    ]
    return np.array(samples, np.int32)
