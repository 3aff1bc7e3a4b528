"""From the pixels of mask files to classes.

Each pixel has one integer as its value: its grey level or palette index, or for any colour but a
grey, `_COLOUR` plus 0xRRGGBB. A class is named after its value, as "255" or "#ff0000".
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.data.readers.image_files import UnreadableImageError
from playground.data.source import MAX_MASK_CLASSES
from playground.errors import UserError

_COLOUR = 1 << 24
_MAX_SHARP_VALUES = 4
"""Lossless masks with no more values than this are never taken to have blurred edges."""
_NOISE = 32
"""How far compression may move a pixel of an even area, in each channel."""
_MIN_SLOPE = 6
_FLAT, _SLOPE, _OTHER = _SURROUNDINGS = range(3)


class MaskPixels(NamedTuple):
    """The pixels of a set of masks, with shape (N, H, W)."""

    values: np.ndarray
    surroundings: np.ndarray
    """What `classify_surroundings` found for each pixel, before its mask was resized."""
    is_lossy: bool
    """Whether any mask is a JPEG file."""


class MaskClasses(NamedTuple):
    """The classes of a set of masks."""

    indices: np.ndarray
    """The uint8 index into `names` of each pixel."""
    names: list[str]
    notes: list[str]


def decode(image: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return a Pillow image's values. If they index a palette, also the value of each colour."""
    if image.mode == "P":
        colours = np.zeros((256, 3), np.uint8)
        used = np.reshape(image.getpalette() or [], (-1, 3))
        colours[: len(used)] = used
        return np.asarray(image), _colour_values(colours)
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if not (np.abs(values) < _COLOUR).all() or (values % 1).any():
            raise UnreadableImageError("not made of small whole numbers, as a mask must be")
        return values, None
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L")), None
    pixels = np.asarray(image.convert("RGBA"))
    colours, alpha = pixels[..., :3], pixels[..., 3]
    if alpha.min() == 255:
        return _colour_values(colours), None
    # What is transparent is background. A shape that is painted in black needs another value.
    if not colours[alpha > 0].any():
        return alpha, None
    return _colour_values(colours.astype(np.uint16) * alpha[..., None] // 255), None


def _colour_values(colours: np.ndarray) -> np.ndarray:
    """Convert an array whose last axis is red, green and blue to values."""
    red, green, blue = np.moveaxis(colours.astype(np.int32), -1, 0)
    packed = _COLOUR | red << 16 | green << 8 | blue
    return np.asarray(np.where((red == green) & (red == blue), red, packed))


def _channels(values: np.ndarray) -> np.ndarray:
    """Convert values to red, green and blue, along a new last axis."""
    column = values[..., None].astype(np.int64)
    return np.where(column < _COLOUR, column, column >> np.array([16, 8, 0]) & 255)


def classify_surroundings(samples: np.ndarray) -> np.ndarray:
    """Tell flat areas, and slopes from dark to light, from all else.

    `samples` stacks the values of some pixels, and of those above, below, left and right of them.
    """
    centre, *neighbours = _channels(samples)
    above, below, left, right = (neighbour - centre for neighbour in neighbours)
    is_slope = np.any(
        [
            (np.minimum(*pair) <= -_MIN_SLOPE) & (np.maximum(*pair) >= _MIN_SLOPE)
            for pair in ((above, below), (left, right))
        ],
        axis=(0, -1),
    )
    return np.select([(samples == samples[0]).all(0), is_slope], [_FLAT, _SLOPE], _OTHER)


def resolve_palettes(values: np.ndarray, palettes: Sequence[np.ndarray | None]) -> np.ndarray:
    """Keep palette indices, unless the files disagree on what they mean. Then use the colours.

    A program that optimises files gives each its own palette, or none.
    """
    meanings = {
        (index, index if palette is None else int(palette[index]))
        for mask, palette in zip(values, palettes, strict=True)
        for index in np.unique(mask)[:256].tolist()
    }
    indices, colours = (len({pair[i] for pair in meanings}) for i in (0, 1))
    if indices == len(meanings) and (colours == indices or all(x is not None for x in palettes)):
        return values
    pairs = zip(values, palettes, strict=True)
    return np.array([mask if palette is None else palette[mask] for mask, palette in pairs])


def find_classes(pixels: MaskPixels) -> MaskClasses:
    """Make a class of each distinct value, or two classes of two levels with blurred edges."""
    distinct = np.unique(pixels.values)
    indices = np.searchsorted(distinct, pixels.values)
    if len(distinct) > (2 if pixels.is_lossy else _MAX_SHARP_VALUES):
        groups = (indices[pixels.surroundings == kind] for kind in _SURROUNDINGS)
        counts = np.column_stack([np.bincount(x, minlength=len(distinct)) for x in groups])
        if levels := _two_levels(_channels(distinct), counts, pixels.is_lossy):
            return _snap(distinct, indices, levels)
        if pixels.is_lossy or len(distinct) > MAX_MASK_CLASSES:
            raise UserError(
                f"Its masks have {len(distinct):,} different values. They need one for each class, "
                f"at most {MAX_MASK_CLASSES}, and with more than two classes must be saved without "
                "smoothing, as PNG and not JPEG. If its folders are classes, rename them."
            )
    return MaskClasses(indices.astype(np.uint8), _names(distinct), [])


def _two_levels(colours: np.ndarray, counts: np.ndarray, is_lossy: bool) -> tuple[int, int] | None:
    """Return the indices of two colours, if all the others are only noise and blurred edges.

    `counts` has a row for each colour, with its number of pixels in each kind of surroundings. A
    real class fills areas or draws lines, whereas the shades of an edge lie on slopes.
    """
    total, flat = counts.sum(1), counts[:, _FLAT]
    first = int(total.argmax())
    to_first = np.abs(colours - colours[first]).max(1)
    # Thin shapes have no flat pixels. Their level is then the farthest colour.
    second = int(np.lexsort((to_first, flat * (to_first >= 0.75 * to_first.max())))[-1])
    to_second, levels = np.abs(colours - colours[second]).max(1), [first, second]
    if not 2 * _NOISE < to_first[second] <= 255 or total[levels].sum() < 0.4 * total.sum():
        return None
    distance, area = np.minimum(to_first, to_second), total[to_second <= _NOISE].sum()
    middle = counts[distance > 0.3 * to_first[second]].sum(0)
    has_areas = flat[distance > _NOISE].sum() > 0.01 * area
    if has_areas or middle[_OTHER] > max(0.25 * middle[_SLOPE], 0.01 * area):
        return None
    # Without compression, even areas have no noise: there, 1 beside 0 is another class.
    is_exact = flat.sum() - flat[levels].sum() <= 0.1 * area
    has_shades = (to_second < to_first).sum() > 1
    return (first, second) if is_lossy or (is_exact and has_shades) else None


def _snap(distinct: np.ndarray, indices: np.ndarray, levels: tuple[int, int]) -> MaskClasses:
    """Give each pixel the class of the nearer of two levels, which index `distinct`."""
    colours = _channels(distinct)
    ends = colours[list(levels)]
    # Compression turns 255 into 254, and the classes' names should not depend on that.
    ends = np.where(ends < 8, 0, np.where(abs(ends - 255) < 8, 255, ends))
    values = _colour_values(ends)
    ends, names = ends[values.argsort()], _names(np.sort(values))
    nearest = ((colours[:, None] - ends) ** 2).sum(2).argmin(1).astype(np.uint8)
    note = f"Its masks have blurred edges, so each pixel counts as {names[0]} or {names[1]}."
    return MaskClasses(nearest[indices], names, [note])


def _names(values: np.ndarray) -> list[str]:
    if (values < _COLOUR).all():
        return [str(value) for value in values]
    return ["#{:02x}{:02x}{:02x}".format(*colour) for colour in _channels(values)]
