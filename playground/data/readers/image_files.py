"""Read image files, from a folder or a zip file, as uint8 arrays."""

import io
import os
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from playground.data.readers.files import (
    Progress,
    display_name,
    ignore_progress,
    is_system_file,
    lists_to_tuples,
    open_zip,
    report_read_errors,
)
from playground.data.readers.predictions import NewSamples
from playground.errors import UserError

MAX_IMAGES = 500_000
MAX_IMAGE_BYTES = 10**9

_HEIC = (".heic", ".heif")
IMAGE_SUFFIXES = frozenset({
    ".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".pjpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp",
    ".pgm", ".ppm", ".pbm", ".avif", *_HEIC,
})  # fmt: skip
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "HEIF")
_NO_HEIC = "HEIC needs the extra called heic (pip install pillow-heif)"
_NO_DATA = 1e30
"""Pixel values beyond this mark missing data, as in satellite images."""
_OUTLIER_SPANS = 16
_LOW_BYTES = {"16B": "16L", "16L": "16B", "16N": "16B" if np.little_endian else "16L"}


class UnreadableImageError(Exception):
    """A file cannot be read as an image. The message is the reason, such as "too large"."""


class FileListing(NamedTuple):
    """The files under a folder or in a zip file."""

    names: list[str]
    """Relative paths with forward slashes, in the same order on every machine."""
    content: Callable[[str], bytes]
    """Returns a file's bytes, or raises `UnreadableImageError`."""


def is_image(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES


def walk_files(folder: Path, ancestors: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield every file at any depth. Links are followed, unless they lead to an ancestor."""
    real = os.path.realpath(folder)
    if any(Path(ancestor).is_relative_to(real) for ancestor in ancestors):
        return
    with os.scandir(folder) as scan:
        entries = sorted((e.is_dir(), e.name) for e in scan if not is_system_file(e.name))
    for is_folder, name in entries:
        if not is_folder:
            yield folder / name
        elif os.access(folder / name, os.R_OK):
            yield from walk_files(folder / name, (*ancestors, real))


@contextmanager
def list_files(path: Path, is_wanted: Callable[[str], bool] = is_image) -> Iterator[FileListing]:
    """List a folder, a zip file or a single image. Only the wanted files can be read."""
    path.stat()
    if path.suffix.lower() == ".zip" and not path.is_dir():
        with open_zip(path) as (archive, names):
            yield _make_listing(
                iter(sorted(names)),
                lambda name: archive.getinfo(name).file_size,
                archive.read,
                is_wanted,
            )
        return
    root, paths = (path, walk_files(path)) if path.is_dir() else (path.parent, iter([path]))
    yield _make_listing(
        (file.relative_to(root).as_posix() for file in paths),
        lambda name: (root / name).stat().st_size if (root / name).is_file() else 0,
        lambda name: (root / name).read_bytes(),
        is_wanted,
    )


def _make_listing(
    files: Iterator[str],
    size: Callable[[str], int],
    read: Callable[[str], bytes],
    is_wanted: Callable[[str], bool],
) -> FileListing:
    def content(name: str) -> bytes:
        if not is_wanted(name):
            raise UnreadableImageError("not an image")
        try:
            if not 0 < (count := size(name)) <= MAX_IMAGE_BYTES:
                raise UnreadableImageError("too large" if count else "empty")
            return read(name)
        except PermissionError:
            raise UnreadableImageError("no permission") from None
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError):
            raise UnreadableImageError("damaged") from None

    if len(names := list(islice(files, MAX_IMAGES + 1))) > MAX_IMAGES:
        raise UserError(f"It has more than {MAX_IMAGES:,} files, which is the limit.")
    return FileListing(names, content)


@cache
def _formats() -> list[str]:
    """Return the `_FORMATS` that the installed Pillow can open."""
    from PIL import Image

    with suppress(ImportError):
        from pillow_heif import register_heif_opener

        register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


@contextmanager
def open_image(name: str, content: bytes) -> Iterator[Any]:
    """Open a file with Pillow. A failure to decode it becomes an `UnreadableImageError`."""
    from PIL import Image, UnidentifiedImageError

    if name.lower().endswith(_HEIC) and "HEIF" not in _formats():
        raise UnreadableImageError(f"unreadable: {_NO_HEIC}")
    try:
        with warnings.catch_warnings(action="ignore"):
            yield Image.open(io.BytesIO(content), formats=_formats())
    except Image.DecompressionBombError:
        raise UnreadableImageError("too large") from None
    except UnidentifiedImageError:
        raise UnreadableImageError("damaged, or of an unusual kind") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise UnreadableImageError("damaged") from None


class ImageBatch(NamedTuple):
    """The images that were read from a listing, with shape (N, C, H, W)."""

    pixels: np.ndarray
    names: list[str]
    """The file name of each image."""
    skipped: list[tuple[str, str]]
    """The name of every other file, and why it was skipped."""
    levels: tuple[float, ...]
    """The `ImageReader.levels` that were used, whether given or detected."""


@dataclass(frozen=True)
class ImageReader:
    """Reads images: rotates them upright, removes transparency, and centre-crops to (C, H, W)."""

    shape: tuple[int, ...]
    levels: tuple[float, ...] = ()
    """The values that map to 0 and 256 in files of more than 8 bits.

    If empty, the extremes of all the files that are read together are used.
    """
    as_version_1: bool = False
    """Whether to decode images as format 1 did, for the networks that were trained on those."""
    span: tuple[float, ...] = ()
    """The values of black and white in the training samples, if those are not uint8."""

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "ImageReader":
        """Rebuild a reader from the JSON form of its `dataclasses.asdict`."""
        return cls(**lists_to_tuples(content))

    def read(self, path: Path, progress: Progress = ignore_progress) -> NewSamples:
        """Read one image, or every image in a folder or a zip file."""
        with report_read_errors(path), list_files(path) as listing:
            batch = self.read_all(listing, progress)
            if not batch.names and listing.names == [path.name]:
                raise UserError(f"This network takes images, and this is {batch.skipped[0][1]}.")
            if not batch.names:
                raise UserError(
                    f"It has no images to read.{describe_commonest_error(batch.skipped)}"
                )
        names, x = list(map(display_name, batch.names)), batch.pixels
        if self.span:
            x = np.linspace(self.span[0], self.span[1], 256, dtype=np.float32)[x]
        return NewSamples(x, {"file": names}, describe_skipped_files(batch.skipped))

    def read_all(self, listing: FileListing, progress: Progress) -> ImageBatch:
        """Read every image in a listing, and skip the files that cannot be read."""
        pixels = np.empty((len(listing.names), *self.shape), np.uint8)
        names, skipped, deferred, quantiles = list[str](), [], {}, []
        for i, name in enumerate(listing.names):
            if i % 64 == 0:
                progress("Reading images", i / len(listing.names))
            try:
                image = self._decode(name, listing.content(name))
            except UnreadableImageError as reason:
                skipped.append((name, str(reason)))
                continue
            if isinstance(image, np.ndarray) and not (self.levels or self.as_version_1):
                known, deferred[len(names)] = image[np.abs(image) < _NO_DATA], name
                if known.size:
                    quantiles.append(np.quantile(known, (0, 0.02, 0.98, 1)))
            else:
                pixels[len(names)] = self._to_pixels(image)
            names.append(name)
        if not deferred:
            return ImageBatch(pixels[: len(names)], names, skipped, self.levels)
        # Images of more than 8 bits may not fit in memory unscaled, so they are read again.
        scaling = replace(self, levels=_find_levels(np.array(quantiles).reshape(-1, 4)))
        for done, (index, name) in enumerate(deferred.items()):
            progress("Scaling images", done / len(deferred))
            pixels[index] = scaling._to_pixels(self._decode(name, listing.content(name)))
        return ImageBatch(pixels[: len(names)], names, skipped, scaling.levels)

    def size_and_colour(self, name: str, content: bytes) -> tuple[int, bool]:
        """Return the length of an image's shorter side, and whether it has any colour."""
        image = self._decode(name, content)
        if isinstance(image, np.ndarray):
            return min(image.shape[:2]), image.ndim == 3 and bool(np.ptp(image, axis=2).any())
        small = crop_and_resize(self._remove_alpha(image), (3, 16, 16))
        return min(image.size), bool(np.ptp(small, axis=0).max() > 8)

    def _decode(self, name: str, content: bytes) -> Any:
        """Return an upright Pillow image, or a float64 array if it has more than 8 bits."""
        from PIL import ImageOps

        with open_image(name, content) as file:
            # A large JPEG is decoded only as finely as is needed.
            file.draft(None, (2 * max(self.shape[1:]),) * 2)
            low = None if self.as_version_1 else _low_bytes(file, content)
            image = ImageOps.exif_transpose(file)
        if low is not None:
            return 256.0 * np.asarray(image) + low
        is_deep = image.mode.startswith("I") or (image.mode == "F" and not self.as_version_1)
        return np.asarray(image, np.float64) if is_deep else image

    def _to_pixels(self, image: Any) -> np.ndarray:
        from PIL import Image

        if isinstance(image, np.ndarray):
            low, high = self.levels or (0, 65536)
            scaled = np.nan_to_num((image - low) * (256 / (high - low)))
            image = Image.fromarray(scaled.clip(0, 255).astype(np.uint8))
        return crop_and_resize(self._remove_alpha(image), self.shape)

    def _remove_alpha(self, image: Any) -> Any:
        """Composite an image on white, or on black if its content would vanish on white."""
        from PIL import Image

        if image.has_transparency_data:
            image = image.convert("RGBA")
            shade, alpha = (np.asarray(band, float) for band in image.convert("LA").split())
            light = alpha[shade > 200].sum() > 0.9 * alpha.sum() and not self.as_version_1
            background = Image.new("RGBA", image.size, "black" if light else "white")
            image = Image.alpha_composite(background, image)
        return image.convert("RGB")


def _find_levels(quantiles: np.ndarray) -> tuple[float, float]:
    """Choose the value range from each image's 0, 2, 98 and 100% quantiles.

    A few hot pixels are clipped if they would leave almost no shades for the rest.
    """
    minimum, low = quantiles[:, :2].min(0, initial=np.inf).tolist()
    high, maximum = quantiles[:, 2:].max(0, initial=-np.inf).tolist()
    if (span := high - low) > 0:
        minimum = low - span if low - minimum > _OUTLIER_SPANS * span else minimum
        maximum = high + span if maximum - high > _OUTLIER_SPANS * span else maximum
    return (minimum, maximum) if minimum < maximum else (0.0, 65536.0)


def _low_bytes(file: Any, content: bytes) -> np.ndarray | None:
    """Return the low bytes of a 16-bit colour image, or None for any other image.

    Pillow keeps only the high bytes. Given the opposite byte order, it keeps the low ones.
    """
    from PIL import Image, ImageOps

    def raw_mode(tile: Any) -> str:
        return str(tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args)

    def swapped(tile: Any) -> Any:
        mode = "RGB;" + _LOW_BYTES[raw_mode(tile)[4:]]
        return tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))

    if not file.tile or any(raw_mode(t).removeprefix("RGB;") not in _LOW_BYTES for t in file.tile):
        return None
    again: Any = Image.open(io.BytesIO(content), formats=[file.format])
    again.tile = list(map(swapped, again.tile))
    return np.asarray(ImageOps.exif_transpose(again))


def crop_and_resize(image: Any, shape: Sequence[int]) -> np.ndarray:
    """Crop the centre of a Pillow image, and resize it to an array of shape (C, H, W)."""
    from PIL import ImageOps

    fitted = ImageOps.fit(image.convert("RGB" if shape[0] == 3 else "L"), (shape[2], shape[1]))
    return np.atleast_3d(np.asarray(fitted)).transpose(2, 0, 1)


def describe_skipped_files(skipped: Sequence[tuple[str, str]], limit: int = 200) -> tuple[str, ...]:
    notes = [f"Skipped {display_name(name)}: {reason}." for name, reason in skipped[:limit]]
    if len(skipped) > limit:
        notes.append(f"Skipped {len(skipped) - limit:,} more files.")
    return tuple(notes)


def describe_commonest_error(skipped: Sequence[tuple[str, str]]) -> str:
    """Return a sentence to append to an error, naming the commonest reason for skipping files."""
    for reason, count in Counter(reason for _, reason in skipped).most_common(1):
        example = display_name(next(name for name, cause in skipped if cause == reason))
        more = f", like {count - 1:,} more," if count > 1 else ""
        return f" {example}{more} is {reason}."
    return ""
