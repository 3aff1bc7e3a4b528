"""A user's images as a source of data: a folder for each class, or a standard set's files."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from statistics import median_low
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playground.data import cache, fitting, image_folders, splitting
from playground.data.builtin import standard_sets
from playground.data.readers.files import (
    Progress,
    display_name,
    ignore_progress,
    report_read_errors,
)
from playground.data.readers.image_files import (
    FileListing,
    ImageReader,
    UnreadableImageError,
    crop_and_resize,
    describe_commonest_error,
    describe_skipped_files,
    is_image,
    list_files,
    walk_files,
)
from playground.data.source import (
    MAX_CLASSES,
    DataDescription,
    Dataset,
    Source,
    seed_setting,
    test_fraction_setting,
)
from playground.data.split_source import SplitSource, align_classes, make_dataset
from playground.errors import UserError
from playground.schema import setting

_DEFAULT_SIZE, _INSPECTED_IMAGES = 32, 40


class ImagesMovedError(UserError):
    """The images are not where, or what, they were. Everything else in the project is whole."""


@dataclass(frozen=True)
class ImageSource(SplitSource):
    """A project does not carry the images. It keeps where they are, and what was found there."""

    kind = "images"

    image_size: int | None = setting(
        None,
        "Size",
        "Images are cropped square and scaled to this.",
        limits=(4, 512),
        automatic="auto",
    )
    channels: str = setting(
        "auto", "Channels", "Grey is quicker.", choices=("auto", "grey", "colour")
    )
    flip: bool = setting(False, "Flips", "Mirror half of the training images at random.")
    shift: int = setting(
        0, "Shifts", "Move training images by up to so many pixels.", limits=(0, 32)
    )
    test_fraction: float = test_fraction_setting()
    seed: int = seed_setting()
    path: str = ""
    title: str = "Images"
    credit: str = ""
    cache_key: str = ""
    digest: str = ""
    """A hash of its samples' files, classes and sides, whatever the files are called."""
    stamp: str = ""
    """A hash of the files' names, sizes and times, which shows quickly that nothing has changed."""
    shape: tuple[int, ...] = (1, _DEFAULT_SIZE, _DEFAULT_SIZE)
    levels: tuple[float, ...] = ()
    """See `ImageReader`."""
    classes: tuple[str, ...] = field(default=("", ""), kw_only=True)
    mean: float = 0.0
    std: float = 1.0
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.shape) != 3 or self.shape[0] not in (1, 3) or len(self.classes) < 2:
            raise UserError(
                "Images need 1 or 3 channels, a height, a width and at least 2 classes."
            )
        if self.levels and not (len(self.levels) == 2 and self.levels[0] < self.levels[1]):
            raise UserError("The levels of images must be a lower and a higher number.")

    def describe(self) -> DataDescription:
        return self.make_description(
            self.title, self.credit or f"Images in {self.title}.", self.shape, (), mean=self.mean,
            std=self.std, flip=self.flip, shift=self.shift,
        )  # fmt: skip

    def remarks(self) -> tuple[str, ...]:
        return (*self.split_notes, *self.notes)

    def identity(self) -> object:
        return replace(self, path="", stamp="", frozen=False)

    def shareable(self) -> Self:
        return replace(self, notes=tuple(x for x in self.notes if not x.startswith("Skipped ")))

    def parts_used(self) -> set[tuple[str, str]]:
        """The names of a user's folders can be as private as what is in them."""
        return set() if self.credit else {(self.path, "")}

    def image_reader(self) -> ImageReader:
        return ImageReader(self.shape, self.levels, as_version_1=bool(self.legacy_split))

    def may_leak_from(self, earlier: Source) -> bool:
        """Format 1 knows an image only by its pixels, which a new size changes."""
        return isinstance(earlier, ImageSource) and (
            earlier.path == self.path and bool(earlier.legacy_split) and not self.legacy_split
        )

    def fit(self, progress: Progress = ignore_progress) -> Self:
        read, data = self._read(progress)
        if self.frozen:
            read = replace(read, mean=self.mean, std=self.std)
        return replace(read, cache_key=cache.put_in_user_cache(data.arrays()))

    def read_from(self, path: Path, progress: Progress = ignore_progress) -> Self:
        """The images that are in a place now, read as the network was trained to see them.

        If they are the same samples, then nothing but the path and the stamp changes.
        """
        moved = replace(self, path=str(path.absolute()), frozen=True)
        read, data = moved._read(progress)
        if self._has_samples_of(read):
            cache.put_in_user_cache(data.arrays())
            return replace(self, path=moved.path, stamp=read.stamp)
        if self.legacy_split:
            return replace(moved, legacy_split="").fit(progress)
        holding = cache.put_in_user_cache(data.arrays())
        return replace(read, cache_key=holding, mean=self.mean, std=self.std)

    def refresh(self, progress: Progress = ignore_progress) -> Self:
        """With any change that its folder has undergone. One that has gone is no change."""
        path = Path(self.path)
        with report_read_errors(path):
            same = not path.exists() or standard_sets.locate(path) or _stamp(path) == self.stamp
        return self if same else self.read_from(path, progress)

    def relocate(self, path: Path, progress: Progress = ignore_progress) -> Self:
        """As `found_in`, but a folder that shares no class with it is taken for a mistake."""
        moved = self.read_from(path, progress)
        if set(moved.classes).isdisjoint(self.classes):
            theirs, ours = (", ".join(each.classes[:12]) for each in (moved, self))
            raise UserError(f"{path} has the classes {theirs}, but this project has {ours}.")
        return moved

    def load(self) -> Dataset:
        with suppress(UserError, TypeError):  # What the cache has lost or spoilt is read again.
            return Dataset(**cache.get(self.cache_key))
        read, data = replace(self, frozen=True)._read(ignore_progress)
        if not self._has_samples_of(read):
            raise ImagesMovedError(
                f"The images in {self.path} have changed. Load that folder again."
            )
        cache.put_in_user_cache(data.arrays())
        return data

    def _has_samples_of(self, read: "ImageSource") -> bool:
        """Without a digest, the training set's mean and spread have to tell."""
        ours, theirs = ((x.classes, x.shape, x.train_size, x.test_size) for x in (self, read))
        near = self.digest or np.allclose((self.mean, self.std), (read.mean, read.std), 0, 0.011)
        return ours == theirs and self.digest == read.digest and bool(near)

    def _read(self, progress: Progress) -> tuple[Self, Dataset]:
        """The mean and the spread are those of what was read, even if it is `frozen`."""
        path = Path(self.path)
        if not path.exists():
            raise ImagesMovedError(
                f"{self.title} is not in the cache. Get it again with Data > Download "
                f"(--data {path.name} on the command line)."
                if standard_sets.is_download(path)
                else f"The images are no longer in {path}. Point to their folder again with "
                "Data > Locate Images (--data on the command line)."
            )
        with report_read_errors(path):
            if place := standard_sets.locate(path):
                read, data = self._read_standard_set(place, progress)
            else:
                stamp, title = _stamp(path), display_name(path.name)
                with list_files(path) as listing:
                    read, data = self._read_folders(listing, progress)
                read = replace(read, title=title, credit="", stamp=stamp)
        mean, std = fitting.pixel_mean_and_std(data.x_train)
        return replace(read, shape=data.x_train.shape[1:], mean=mean, std=std), data

    def _shape(self, side: int, coloured: bool) -> tuple[int, int, int]:
        channels = 3 if self.channels == "colour" or (self.channels == "auto" and coloured) else 1
        return channels, self.image_size or side, self.image_size or side

    def _read_standard_set(self, place: Path, progress: Progress) -> tuple[Self, Dataset]:
        progress("Reading images", 0)
        data, classes, name = standard_sets.read(place)
        channels, height, width = data.x_train.shape[1:]
        shape = self._shape(height, channels == 3)
        shape = shape if self.image_size else (shape[0], height, width)
        if shape != (channels, height, width):
            x_train, x_test = (_resize(x, shape, progress) for x in (data.x_train, data.x_test))
            data = replace(data, x_train=x_train, x_test=x_test)
        title, credit = (
            standard_sets.STANDARD_SETS[name][:2] if name else (Path(self.path).name, "")
        )
        read = replace(
            self, title=title, credit=credit, classes=classes, notes=(), split_notes=(), digest="",
            train_size=len(data.x_train), validation_size=0, test_size=len(data.x_test),
            method=splitting.GIVEN,
        )  # fmt: skip
        return read, data

    def _read_folders(self, listing: FileListing, progress: Progress) -> tuple[Self, Dataset]:
        if self.legacy_split:
            places, stray = image_folders.scan_folders_version_1(listing.names, Path(self.path))
        else:
            places, stray = image_folders.scan_folders(listing.names)
        hashes: dict[str, int] = {}

        def content(name: str) -> bytes:
            hashes[name] = splitting.key_of_bytes(found := listing.content(name))
            return found

        chosen = FileListing(list(places), content)
        looks = (
            (self.shape[1], self.shape[0] == 3) if self.frozen else _detect_size_and_colour(chosen)
        )
        shape, levels = self._shape(*looks), self.levels if self.frozen else ()
        size, many = 3 * len(places) * prod(shape), f"{len(places):,} images"
        fitting.require_memory(size, many, "Choose a smaller size.")
        batch = replace(self.image_reader(), shape=shape, levels=levels).read_all(chosen, progress)
        skipped = stray + batch.skipped
        classes, remarks = self._classes([places[name].label for name in batch.names], skipped)
        numbers = {name: number for number, name in enumerate(classes)}
        kept = [at for at, name in enumerate(batch.names) if places[name].label in numbers]
        names = [batch.names[at] for at in kept]
        x = batch.pixels if len(kept) == len(batch.names) else batch.pixels[kept]
        y = np.array([numbers[places[name].label] for name in names], np.int64)
        keys = _merge_duplicate_keys(np.array([hashes[name] for name in names], np.uint64), x)
        given = np.array([places[name].subset for name in names])
        samples = splitting.SplitInputs(keys, y, classes, given_subsets=given)
        if self.legacy_split and not self.uses_legacy_split(samples):
            return replace(self, legacy_split="")._read_folders(listing, progress)
        notes = (*remarks, *describe_skipped_files(skipped))
        read, split = replace(self, classes=classes, levels=batch.levels, notes=notes).with_split(
            samples
        )
        if self.legacy_split:  # The very arrays of format 1, so that they have the same holding.
            test = split.test
            if split.method == splitting.GIVEN:
                test = np.random.default_rng(self.seed).permutation(test)
            return read, Dataset(x[split.train], y[split.train], x[test], y[test])
        labelled, parts = keys + y.astype(np.uint64), (split.train, split.validation, split.test)
        digest = cache.content_hash(b"".join(np.sort(labelled[each]).tobytes() for each in parts))
        return replace(read, digest=digest), make_dataset(x, y, split)

    def _classes(
        self, labels: Sequence[str], skipped: Sequence[tuple[str, str]]
    ) -> tuple[tuple[str, ...], list[str]]:
        """In the order of the network's outputs, and remarks on how they were matched."""
        found = sorted(set(labels), key=lambda x: (not x.isdecimal(), x.isdecimal() and len(x), x))
        if self.frozen and {x.casefold() for x in found} & {x.casefold() for x in self.classes}:
            return align_classes(self.classes, found)
        if not 2 <= len(found) <= MAX_CLASSES:
            faults = [each for each in skipped if is_image(each[0])] or skipped
            raise UserError(
                f"It needs a folder of images for each class, 2 to {MAX_CLASSES:,} of them, but "
                f"has {len(found):,}.{describe_commonest_error(faults)}"
            )
        return tuple(found), ["None of its classes is one of the project's."] * self.frozen


def _stamp(path: Path) -> str:
    stamp = hashlib.sha256()
    for each in walk_files(path) if path.is_dir() else [path]:
        with suppress(OSError):
            name, status = each.relative_to(path.parent).parts, each.stat()
            stamp.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return stamp.hexdigest()


def _merge_duplicate_keys(keys: splitting.Keys, x: NDArray[Any]) -> splitting.Keys:
    """Files that differ but give the same pixels all take the least of their keys."""
    _, copy_of = np.unique(splitting.keys_of_samples(x), return_inverse=True)
    least = np.full(len(keys), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, copy_of, keys)
    return least[copy_of]


def _detect_size_and_colour(listing: FileListing) -> tuple[int, bool]:
    """A good size, and whether there is colour, from a sample of the images."""
    reader, looks = ImageReader((3, _DEFAULT_SIZE, _DEFAULT_SIZE)), []
    for name in listing.names[:: max(1, len(listing.names) // _INSPECTED_IMAGES)]:
        with suppress(UnreadableImageError):
            looks.append(reader.size_and_colour(name, listing.content(name)))
    side = median_low([side for side, _ in looks] or [_DEFAULT_SIZE])
    return max(4, min(side, _DEFAULT_SIZE)), any(coloured for _, coloured in looks)


def _resize(images: NDArray[Any], shape: tuple[int, int, int], progress: Progress) -> NDArray[Any]:
    from PIL import Image

    fitting.require_memory(3 * len(images) * prod(shape), "The images", "Choose a smaller size.")
    resized = np.empty((len(images), *shape), np.uint8)
    for at, each in enumerate(images):
        if at % 1024 == 0:
            progress("Scaling images", at / len(images))
        image = Image.fromarray(each[0] if len(each) == 1 else each.transpose(1, 2, 0))
        resized[at] = crop_and_resize(image, shape)
    return resized
