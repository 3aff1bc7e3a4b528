"""Picture files, and folders of them, as arrays of bytes."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.data import files, fitting
from playground.data.source import Inputs, Progress
from playground.errors import UserError

SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
)
MAX_IMAGES = 500_000

_LITTER = re.compile(r"\..*|__MACOSX|thumbs\.db|desktop\.ini", re.I)
"""What file managers leave behind. Nobody needs to be told that it was skipped."""
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


class Unreadable(Exception):
    pass


class Batch(NamedTuple):
    pixels: NDArray[Any]
    read: list[int]
    """Which of the files gave an image."""
    skipped: list[tuple[Path, str]]


def entries(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if not _LITTER.fullmatch(each.name))


def walk(folder: Path) -> Iterator[Path]:
    """Every file at any depth, in the same order on every machine."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _LITTER.fullmatch(name))
        yield from (Path(parent, name) for name in sorted(names) if not _LITTER.fullmatch(name))


def limited(paths: Iterator[Path], found: int = 0) -> list[Path]:
    listed = list(islice(paths, MAX_IMAGES + 1 - found))
    if found + len(listed) > MAX_IMAGES:
        raise UserError(f"It has more than {MAX_IMAGES:,} files, which is the limit.")
    return listed


def open_image(path: Path, side: int) -> Any:
    """Upright and opaque, in RGB. A large JPEG is decoded only as finely as is needed."""
    from PIL import Image, ImageOps

    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        raise Unreadable("not an image")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as file:
            file.draft(None, (2 * side, 2 * side))
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them.
            image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return image.convert("RGB")
    except Image.DecompressionBombError:
        raise Unreadable("too large") from None
    except PermissionError:
        raise Unreadable("no permission") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise Unreadable("damaged") from None


def as_array(image: Any, shape: Sequence[int]) -> NDArray[Any]:
    """The middle of an image, scaled to (C, H, W)."""
    from PIL import ImageOps

    fitted = ImageOps.fit(image.convert("RGB" if shape[0] == 3 else "L"), (shape[2], shape[1]))
    return np.atleast_3d(np.asarray(fitted)).transpose(2, 0, 1)


def read_all(paths: Sequence[Path], shape: Sequence[int], progress: Progress) -> Batch:
    size = 3 * len(paths) * int(np.prod(shape))
    fitting.require_memory(size, f"{len(paths):,} images", "Choose a smaller size.")
    pixels, read, skipped = np.empty((len(paths), *shape), np.uint8), list[int](), []
    for at, path in enumerate(paths):
        if at % 64 == 0:
            progress("Reading images", at / len(paths))
        try:
            pixels[len(read)] = as_array(open_image(path, max(shape[1:])), shape)
            read.append(at)
        except Unreadable as reason:
            skipped.append((path, str(reason)))
    return Batch(pixels[: len(read)], read, skipped)


def listing(skipped: Sequence[tuple[Path, str]], root: Path, most: int = 200) -> tuple[str, ...]:
    notes = [f"Skipped {shown(path, root)}: {reason}." for path, reason in skipped[:most]]
    return (*notes, *[f"Skipped {len(skipped) - most:,} more files."] * (len(skipped) > most))


def shown(path: Path, root: Path) -> str:
    """A name that may hold bytes which are no text."""
    return os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")


def read_inputs(path: Path, shape: Sequence[int], progress: Progress) -> Inputs:
    """One image, or every image in a folder."""
    with files.reading(path):
        path.stat()
        paths, root = (limited(walk(path)), path) if path.is_dir() else ([path], path.parent)
        batch = read_all(paths, shape, progress)
        if not batch.read:
            what = "It has no images" if path.is_dir() else f"It is {batch.skipped[0][1]}"
            raise UserError(f"{what}, and this network takes images.")
    names = [shown(paths[at], root) for at in batch.read]
    return Inputs(batch.pixels, {"file": names}, listing(batch.skipped, root))
