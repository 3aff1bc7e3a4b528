"""A user's images as a data source: a folder for each class, or a standard data set's files."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from operator import attrgetter
from pathlib import Path
from statistics import median_low
from typing import NamedTuple, Self

import numpy as np

from playground.data import cache, fitting, splitting
from playground.data.builtin import standard_sets
from playground.data.image_folders import FolderScan, scan_folders, scan_folders_version_1
from playground.data.preparation import PreparedImages, resized
from playground.data.readers import image_files
from playground.data.readers.files import (
    Progress,
    display_name,
    ignore_progress,
    report_read_errors,
)
from playground.data.readers.image_files import FileListing, ImageReader, UnreadableImageError
from playground.data.source import (
    MAX_CLASSES,
    DataArrays,
    DataDescription,
    Source,
)
from playground.data.split_source import SplitSource, align_classes, make_dataset
from playground.errors import UserError
from playground.schema import setting

_DEFAULT_SIZE, _INSPECTED_IMAGES = 32, 40


class ImageTargets(NamedTuple):
    """The targets of the images that were read."""

    classes: tuple[str, ...]
    y: np.ndarray
    names: list[str]
    """The file name of each image that has a target, in the order in which they were read."""
    skipped: list[tuple[str, str]]
    """The name of every file that is skipped, and why."""
    notes: list[str]


@dataclass(frozen=True)
class ImageSource(SplitSource, PreparedImages):
    """An image classification data set on disk.

    A project does not embed the images. It stores their path and what was found there.
    """

    kind = "images"

    flip: bool = setting(False, "Random flip", "Augment by mirroring half of the images.")
    shift: int = setting(0, "Random shift", "Augment by up to this many pixels.", limits=(0, 32))
    path: str = ""
    title: str = "Images"
    credit: str = ""
    cache_key: str = ""
    digest: str = ""
    """A hash of the samples' contents, classes and subsets. File names do not affect it."""
    stamp: str = ""
    """A hash of the files' names, sizes and times, for a quick check that nothing has changed."""
    shape: tuple[int, ...] = (1, _DEFAULT_SIZE, _DEFAULT_SIZE)
    levels: tuple[float, ...] = ()
    """The value range of images with more than 8 bits. See `ImageReader.levels`."""
    classes: tuple[str, ...] = field(default=("", ""), kw_only=True)
    mean: float = 0.0
    std: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.shape) != 3 or self.shape[0] not in (1, 3) or len(self.classes) < 2:
            raise UserError("Images need 1 or 3 channels, a height, a width and 2 or more classes.")
        if self.levels and not (len(self.levels) == 2 and self.levels[0] < self.levels[1]):
            raise UserError("The levels of images must be a lower and a higher number.")

    def describe(self) -> DataDescription:
        data = self.make_description(
            self.title, self.credit or f"Images in {self.title}.", self.shape, mean=self.mean,
            std=self.std, flip=self.flip, shift=self.shift,
        )  # fmt: skip
        return self.with_pixel_scale(data)

    def identity(self) -> object:
        return replace(self, path="", stamp="", frozen=False)

    def shareable(self) -> Self:
        return replace(self, notes=tuple(n for n in self.notes if not n.startswith("Skipped ")))

    def parts_used(self) -> set[tuple[str, str]]:
        """Count a user's folder as private, because its name can reveal as much as its contents."""
        return set() if self.credit else {(self.path, "")}

    def image_reader(self) -> ImageReader:
        return ImageReader(self.shape, self.levels, as_version_1=bool(self.legacy_split))

    def may_leak_from(self, earlier: Source) -> bool:
        """Return whether this reads the folder of `earlier` without its format-1 split.

        Format 1 identifies an image only by its pixels, which a new image size changes.
        """
        return isinstance(earlier, ImageSource) and (
            earlier.path == self.path and bool(earlier.legacy_split) and not self.legacy_split
        )

    def fit(self, progress: Progress = ignore_progress) -> Self:
        return self._store(*self._read(progress))

    def _store(self, source: Self, data: DataArrays) -> Self:
        """Cache what `_read` returned. If `frozen` is set, the mean and std stay as they were."""
        if self.frozen:
            source = replace(source, mean=self.mean, std=self.std)
        return replace(source, cache_key=cache.put_in_user_cache(data.arrays()))

    def read_from(self, path: Path, progress: Progress = ignore_progress) -> Self:
        """Read the images at `path` with the classes and scales that the network was trained on.

        If they are the same samples, only `path` and `stamp` change.
        """
        moved = replace(self, path=str(path.absolute()), frozen=True)
        source, data = moved._read(progress)
        if self._has_samples_of(source):
            cache.put_in_user_cache(data.arrays())
            return replace(self, path=moved.path, stamp=source.stamp)
        if self.legacy_split:
            return replace(moved, legacy_split="").fit(progress)
        return moved._store(source, data)

    def refresh(self, progress: Progress = ignore_progress) -> Self:
        """Read the folder again if its files have changed. A missing folder counts as unchanged."""
        path = Path(self.path)
        with report_read_errors(path):
            if not path.exists() or standard_sets.locate(path) or _stamp(path) == self.stamp:
                return self
        return self.read_from(path, progress)

    def relocate(self, path: Path, progress: Progress = ignore_progress) -> Self:
        """Like `read_from`, but raise a UserError if the folder has none of the same classes."""
        moved = self.read_from(path, progress)
        if set(moved.classes).isdisjoint(self.classes):
            theirs, ours = (", ".join(source.classes[:12]) for source in (moved, self))
            raise UserError(f"{path} has the classes {theirs}, but this project has {ours}.")
        return moved

    def load(self) -> DataArrays:
        with suppress(UserError, TypeError):  # A missing or corrupt cache entry is rebuilt.
            return DataArrays(**cache.get(self.cache_key), extra={}, series=None)
        source, data = replace(self, frozen=True)._read(ignore_progress)
        if not self._has_samples_of(source):
            raise UserError(f"The images in {self.path} have changed. Load that folder again.")
        cache.put_in_user_cache(data.arrays())
        return data

    def _has_samples_of(self, other: "ImageSource") -> bool:
        """Compare by digest, or if there is none, by the training set's mean and std."""
        summarize = attrgetter("classes", "shape", "train_size", "test_size", "digest")
        is_close = np.allclose((self.mean, self.std), (other.mean, other.std), rtol=0, atol=0.011)
        return summarize(self) == summarize(other) and bool(self.digest or is_close)

    def _read(self, progress: Progress) -> tuple[Self, DataArrays]:
        """Read the images. The result has their own mean and std, even if `frozen` is set."""
        path = Path(self.path)
        if not path.exists():
            raise UserError(
                f"{self.title} is not in the cache. Get it again with Data > Download "
                f"(--data {path.name} on the command line)."
                if standard_sets.is_download(path)
                else f"The images are no longer in {path}. Point to their folder again with "
                "Data > Locate Images (--data on the command line)."
            )
        with report_read_errors(path):
            if location := standard_sets.locate(path):
                source, data = self._read_standard_set(location, progress)
            else:
                stamp, title = _stamp(path), display_name(path.name)
                with image_files.list_files(path) as listing:
                    source, data = self._read_folders(listing, progress)
                source = replace(source, title=title, credit="", stamp=stamp)
        mean, std = fitting.pixel_mean_and_std(data.x_train)
        return replace(source, shape=data.x_train.shape[1:], mean=mean, std=std), data

    def _shape(self, size: int, coloured: bool) -> tuple[int, int, int]:
        return self.prepared_shape((3 if coloured else 1, size, size))

    def _read_standard_set(self, location: Path, progress: Progress) -> tuple[Self, DataArrays]:
        progress("Reading images", 0)
        data, classes, known = standard_sets.read(location)
        data = resized(data, self.prepared_shape(data.x_train.shape[1:]), progress)
        title, credit = (known.title, known.credit) if known else (Path(self.path).name, "")
        source = replace(
            self, title=title, credit=credit, classes=classes, notes=(), split_notes=(), digest="",
            train_size=len(data.x_train), validation_size=0, test_size=len(data.x_test),
            method=splitting.GIVEN,
        )  # fmt: skip
        return source, data

    def _read_folders(self, listing: FileListing, progress: Progress) -> tuple[Self, DataArrays]:
        labels, unlabelled = self._scan(listing.names)
        hashes: dict[str, int] = {}

        def content(name: str) -> bytes:
            hashes[name] = splitting.key_of_bytes(raw := listing.content(name))
            return raw

        files = FileListing(list(labels), content)
        if self.frozen:
            shape, levels = self._shape(self.shape[1], self.shape[0] == 3), self.levels
        else:
            shape, levels = self._shape(*_detect_size_and_colour(files)), ()
        size, what = len(labels) * self._bytes_to_read(shape), f"{len(labels):,} images"
        fitting.require_memory(size, what, "Choose a smaller size.")
        batch = replace(self.image_reader(), shape=shape, levels=levels).read_all(files, progress)
        scan = FolderScan({name: labels[name] for name in batch.names}, unlabelled + batch.skipped)
        classes, y, names, skipped, remarks = self._read_targets(listing, scan, shape, progress)
        x = batch.pixels if names == batch.names else batch.pixels[np.isin(batch.names, names)]
        keys = _merge_duplicate_keys(np.array([hashes[name] for name in names], np.uint64), x)
        given = np.array([labels[name].subset for name in names])
        samples = splitting.SplitInputs(keys, y, classes, given_subsets=given)
        if self.legacy_split and not self.uses_legacy_split(samples):
            return replace(self, legacy_split="")._read_folders(listing, progress)
        notes = (*remarks, *image_files.describe_skipped_files(skipped))
        source = replace(self, classes=classes, levels=batch.levels, notes=notes)
        source, split = source.with_split(samples)
        if self.legacy_split:  # Exactly the arrays of format 1, so that the cache key matches.
            test = split.test
            if split.method == splitting.GIVEN:
                test = np.random.default_rng(self.seed).permutation(test)
            return source, DataArrays(x[split.train], y[split.train], x[test], y[test])
        labelled = keys + (y.astype(np.uint64) if y.ndim == 1 else splitting.keys_of_samples(y))
        subsets = split.train, split.validation, split.test
        digest = cache.content_hash(b"".join(np.sort(labelled[rows]).tobytes() for rows in subsets))
        return replace(source, digest=digest), make_dataset(x, y, split)

    def _scan(self, names: Sequence[str]) -> FolderScan:
        if self.legacy_split:
            return scan_folders_version_1(names, Path(self.path))
        return scan_folders(names)

    def _bytes_to_read(self, shape: tuple[int, ...]) -> int:
        """The memory that reading takes for each image."""
        return 3 * prod(shape)

    def _read_targets(
        self, listing: FileListing, scan: FolderScan, shape: tuple[int, ...], progress: Progress
    ) -> ImageTargets:
        """Return the class of each image in `scan`, unless the network has no output for it."""
        classes, notes = self._classes([x.label for x in scan.labels.values()], scan.skipped)
        indices = {name: index for index, name in enumerate(classes)}
        names = [name for name, x in scan.labels.items() if x.label in indices]
        y = np.array([indices[scan.labels[name].label] for name in names], np.int64)
        return ImageTargets(classes, y, names, scan.skipped, notes)

    def _classes(
        self, labels: Sequence[str], skipped: Sequence[tuple[str, str]]
    ) -> tuple[tuple[str, ...], list[str]]:
        """Return the classes in the order of the network's outputs, and notes on matching them."""
        names = sorted(set(labels), key=lambda s: (0, len(s), s) if s.isdecimal() else (1, 0, s))
        if not (self._keeps_classes(names) or 2 <= len(names) <= MAX_CLASSES):
            errors = [entry for entry in skipped if image_files.is_image(entry[0])] or skipped
            raise UserError(
                f"It needs a folder of images for each class, 2 to {MAX_CLASSES:,} of them, but "
                f"has {len(names):,}.{image_files.describe_commonest_error(errors)}"
            )
        return self._match_classes(names)

    def _keeps_classes(self, names: Sequence[str]) -> bool:
        """Return whether images of these classes go on training the network's present outputs."""
        known = set(map(str.casefold, self.classes))
        return self.frozen and not known.isdisjoint(map(str.casefold, names))

    def _match_classes(self, names: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
        if self._keeps_classes(names):
            return align_classes(self.classes, names)
        return tuple(names), ["None of its classes is one of the project's."] if self.frozen else []


def _stamp(path: Path) -> str:
    stamp = hashlib.sha256()
    for file in image_files.walk_files(path) if path.is_dir() else [path]:
        with suppress(OSError):
            name, status = file.relative_to(path.parent).parts, file.stat()
            stamp.update(ascii((name, status.st_size, status.st_mtime_ns)).encode())
    return stamp.hexdigest()


def _merge_duplicate_keys(keys: splitting.Keys, x: np.ndarray) -> splitting.Keys:
    """Give all files that decode to the same pixels the smallest of their keys."""
    _, copy_of = np.unique(splitting.keys_of_samples(x), return_inverse=True)
    smallest = np.full(len(keys), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(smallest, copy_of, keys)
    return smallest[copy_of]


def _detect_size_and_colour(listing: FileListing) -> tuple[int, bool]:
    """Choose an image size, and detect colour, from a sample of the images."""
    reader, results = ImageReader((3, _DEFAULT_SIZE, _DEFAULT_SIZE)), []
    for name in listing.names[:: max(1, len(listing.names) // _INSPECTED_IMAGES)]:
        with suppress(UnreadableImageError):
            results.append(reader.size_and_colour(name, listing.content(name)))
    size = median_low([size for size, _ in results] or [_DEFAULT_SIZE])
    return max(4, min(size, _DEFAULT_SIZE)), any(coloured for _, coloured in results)
