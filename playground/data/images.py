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

from playground.data import fitting, holdings, image_folders, splitting, standard
from playground.data.readers.files import Progress, quietly, reading, shown_name
from playground.data.readers.pictures import (
    ImageReader,
    Listing,
    Unreadable,
    commonest_fault,
    fitted_pixels,
    is_image,
    listed,
    skipped_files,
    walk_files,
)
from playground.data.samples import SplitSource, dataset_of, placed_classes
from playground.data.source import (
    MAX_CLASSES,
    Dataset,
    Description,
    Source,
    seed_setting,
    share_setting,
)
from playground.errors import UserError
from playground.schema import setting

_USUAL_SIDE, _LOOKED_AT = 32, 40


class Moved(UserError):
    """The images are not where, or what, they were. Everything else in the project is whole."""


@dataclass(frozen=True)
class Images(SplitSource):
    """A project does not carry the images. It keeps where they are, and what was found there."""

    kind = "images"

    side: int | None = setting(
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
    test_share: float = share_setting()
    seed: int = seed_setting()
    path: str = ""
    title: str = "Images"
    credit: str = ""
    holding: str = ""
    digest: str = ""
    """A hash of its samples' files, classes and sides, whatever the files are called."""
    stamp: str = ""
    """A hash of the files' names, sizes and times, which shows quickly that nothing has changed."""
    shape: tuple[int, ...] = (1, _USUAL_SIDE, _USUAL_SIDE)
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

    def describe(self) -> Description:
        return self.described(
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
        return ImageReader(self.shape, self.levels, as_version_1=bool(self.shuffled))

    def resplits(self, earlier: Source) -> bool:
        """Format 1 knows an image only by its pixels, which a new size changes."""
        return isinstance(earlier, Images) and (
            earlier.path == self.path and bool(earlier.shuffled) and not self.shuffled
        )

    def fitted(self, progress: Progress = quietly) -> Self:
        read, data = self._read(progress)
        if self.frozen:
            read = replace(read, mean=self.mean, std=self.std)
        return replace(read, holding=holdings.put_in_cache(data.arrays()))

    def found_in(self, path: Path, progress: Progress = quietly) -> Self:
        """The images that are in a place now, read as the network was trained to see them.

        If they are the same samples, then nothing but the path and the stamp changes.
        """
        moved = replace(self, path=str(path.absolute()), frozen=True)
        read, data = moved._read(progress)
        if self._has_samples_of(read):
            holdings.put_in_cache(data.arrays())
            return replace(self, path=moved.path, stamp=read.stamp)
        if self.shuffled:
            return replace(moved, shuffled="").fitted(progress)
        holding = holdings.put_in_cache(data.arrays())
        return replace(read, holding=holding, mean=self.mean, std=self.std)

    def refreshed(self, progress: Progress = quietly) -> Self:
        """With any change that its folder has undergone. One that has gone is no change."""
        path = Path(self.path)
        with reading(path):
            same = not path.exists() or standard.locate(path) or _stamp(path) == self.stamp
        return self if same else self.found_in(path, progress)

    def relocated(self, path: Path, progress: Progress = quietly) -> Self:
        """As `found_in`, but a folder that shares no class with it is taken for a mistake."""
        moved = self.found_in(path, progress)
        if set(moved.classes).isdisjoint(self.classes):
            theirs, ours = (", ".join(each.classes[:12]) for each in (moved, self))
            raise UserError(f"{path} has the classes {theirs}, but this project has {ours}.")
        return moved

    def load(self) -> Dataset:
        with suppress(UserError, TypeError):  # What the cache has lost or spoilt is read again.
            return Dataset(**holdings.get(self.holding))
        read, data = replace(self, frozen=True)._read(quietly)
        if not self._has_samples_of(read):
            raise Moved(f"The images in {self.path} have changed. Load that folder again.")
        holdings.put_in_cache(data.arrays())
        return data

    def _has_samples_of(self, read: "Images") -> bool:
        """Without a digest, the training set's mean and spread have to tell."""
        ours, theirs = ((x.classes, x.shape, x.train_size, x.test_size) for x in (self, read))
        near = self.digest or np.allclose((self.mean, self.std), (read.mean, read.std), 0, 0.011)
        return ours == theirs and self.digest == read.digest and bool(near)

    def _read(self, progress: Progress) -> tuple[Self, Dataset]:
        """The mean and the spread are those of what was read, even if it is `frozen`."""
        path = Path(self.path)
        if not path.exists():
            raise Moved(
                f"{self.title} is not in the cache. Get it again with Data > Download "
                f"(--data {path.name} on the command line)."
                if standard.is_download(path)
                else f"The images are no longer in {path}. Point to their folder again with "
                "Data > Locate Images (--data on the command line)."
            )
        with reading(path):
            if place := standard.locate(path):
                read, data = self._from_set(place, progress)
            else:
                stamp, title = _stamp(path), shown_name(path.name)
                with listed(path) as listing:
                    read, data = self._from_folders(listing, progress)
                read = replace(read, title=title, credit="", stamp=stamp)
        mean, std = fitting.pixel_scale(data.x_train)
        return replace(read, shape=data.x_train.shape[1:], mean=mean, std=std), data

    def _shape(self, side: int, coloured: bool) -> tuple[int, int, int]:
        channels = 3 if self.channels == "colour" or (self.channels == "auto" and coloured) else 1
        return channels, self.side or side, self.side or side

    def _from_set(self, place: Path, progress: Progress) -> tuple[Self, Dataset]:
        progress("Reading images", 0)
        data, classes, name = standard.read(place)
        channels, height, width = data.x_train.shape[1:]
        shape = self._shape(height, channels == 3)
        shape = shape if self.side else (shape[0], height, width)
        if shape != (channels, height, width):
            x_train, x_test = (_resized(x, shape, progress) for x in (data.x_train, data.x_test))
            data = replace(data, x_train=x_train, x_test=x_test)
        title, credit = standard.SETS[name][:2] if name else (Path(self.path).name, "")
        read = replace(
            self, title=title, credit=credit, classes=classes, notes=(), split_notes=(), digest="",
            train_size=len(data.x_train), validation_size=0, test_size=len(data.x_test),
            method=splitting.GIVEN,
        )  # fmt: skip
        return read, data

    def _from_folders(self, listing: Listing, progress: Progress) -> tuple[Self, Dataset]:
        if self.shuffled:
            places, stray = image_folders.survey_of_version_1(listing.names, Path(self.path))
        else:
            places, stray = image_folders.survey(listing.names)
        hashes: dict[str, int] = {}

        def content(name: str) -> bytes:
            hashes[name] = splitting.key_of_bytes(found := listing.content(name))
            return found

        chosen = Listing(list(places), content)
        looks = (self.shape[1], self.shape[0] == 3) if self.frozen else _look_at(chosen)
        shape, levels = self._shape(*looks), self.levels if self.frozen else ()
        size, many = 3 * len(places) * prod(shape), f"{len(places):,} images"
        fitting.require_memory(size, many, "Choose a smaller size.")
        batch = replace(self.image_reader(), shape=shape, levels=levels).read_all(chosen, progress)
        skipped = stray + batch.skipped
        classes, remarks = self._classes([places[name].label for name in batch.read], skipped)
        numbers = {name: number for number, name in enumerate(classes)}
        kept = [at for at, name in enumerate(batch.read) if places[name].label in numbers]
        names = [batch.read[at] for at in kept]
        x = batch.pixels if len(kept) == len(batch.read) else batch.pixels[kept]
        y = np.array([numbers[places[name].label] for name in names], np.int64)
        keys = _shared_by_copies(np.array([hashes[name] for name in names], np.uint64), x)
        given = np.array([places[name].side for name in names])
        samples = splitting.Samples(keys, y, classes, given=given)
        if self.shuffled and not self.keeps_shuffle(samples):
            return replace(self, shuffled="")._from_folders(listing, progress)
        notes = (*remarks, *skipped_files(skipped))
        read, split = replace(self, classes=classes, levels=batch.levels, notes=notes).divided(
            samples
        )
        if self.shuffled:  # The very arrays of format 1, so that they have the same holding.
            test = split.test
            if split.method == splitting.GIVEN:
                test = np.random.default_rng(self.seed).permutation(test)
            return read, Dataset(x[split.train], y[split.train], x[test], y[test])
        labelled, parts = keys + y.astype(np.uint64), (split.train, split.validation, split.test)
        digest = holdings.name_of(b"".join(np.sort(labelled[each]).tobytes() for each in parts))
        return replace(read, digest=digest), dataset_of(x, y, split)

    def _classes(
        self, labels: Sequence[str], skipped: Sequence[tuple[str, str]]
    ) -> tuple[tuple[str, ...], list[str]]:
        """In the order of the network's outputs, and remarks on how they were matched."""
        found = sorted(set(labels), key=lambda x: (not x.isdecimal(), x.isdecimal() and len(x), x))
        if self.frozen and {x.casefold() for x in found} & {x.casefold() for x in self.classes}:
            return placed_classes(self.classes, found)
        if not 2 <= len(found) <= MAX_CLASSES:
            faults = [each for each in skipped if is_image(each[0])] or skipped
            raise UserError(
                f"It needs a folder of images for each class, 2 to {MAX_CLASSES:,} of them, but "
                f"has {len(found):,}.{commonest_fault(faults)}"
            )
        return tuple(found), ["None of its classes is one of the project's."] * self.frozen


def _stamp(path: Path) -> str:
    stamp = hashlib.sha256()
    for each in walk_files(path) if path.is_dir() else [path]:
        with suppress(OSError):
            name, status = each.relative_to(path.parent).parts, each.stat()
            stamp.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return stamp.hexdigest()


def _shared_by_copies(keys: splitting.Keys, x: NDArray[Any]) -> splitting.Keys:
    """Files that differ but give the same pixels all take the least of their keys."""
    _, copy_of = np.unique(splitting.keys_of_samples(x), return_inverse=True)
    least = np.full(len(keys), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, copy_of, keys)
    return least[copy_of]


def _look_at(listing: Listing) -> tuple[int, bool]:
    """A good size, and whether there is colour, from a sample of the images."""
    reader, looks = ImageReader((3, _USUAL_SIDE, _USUAL_SIDE)), []
    for name in listing.names[:: max(1, len(listing.names) // _LOOKED_AT)]:
        with suppress(Unreadable):
            looks.append(reader.size_and_colour(name, listing.content(name)))
    side = median_low([side for side, _ in looks] or [_USUAL_SIDE])
    return max(4, min(side, _USUAL_SIDE)), any(coloured for _, coloured in looks)


def _resized(images: NDArray[Any], shape: tuple[int, int, int], progress: Progress) -> NDArray[Any]:
    from PIL import Image

    fitting.require_memory(3 * len(images) * prod(shape), "The images", "Choose a smaller size.")
    resized = np.empty((len(images), *shape), np.uint8)
    for at, each in enumerate(images):
        if at % 1024 == 0:
            progress("Scaling images", at / len(images))
        image = Image.fromarray(each[0] if len(each) == 1 else each.transpose(1, 2, 0))
        resized[at] = fitted_pixels(image, shape)
    return resized
