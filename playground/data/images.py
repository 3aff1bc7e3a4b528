"""A user's images as a source of data: a folder for each class, or a standard set's files."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median_low
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from playground.data import files, fitting, holdings, image_files, standard
from playground.data.source import (
    MAX_CLASSES,
    Dataset,
    Description,
    Progress,
    Source,
    quietly,
    seed_setting,
    share_setting,
)
from playground.errors import UserError
from playground.schema import setting

_TRAIN = ("train", "training", "seg_train", "training_set", "train_set")
_TEST = ("test", "testing", "seg_test", "test_set", "val", "valid", "validation")
_USUAL_SIDE, _LOOKED_AT = 32, 40


class Moved(UserError):
    """The images are not where they were. Everything else in the project is whole."""


@dataclass(frozen=True)
class Images(Source):
    """A project does not carry the images. It keeps where they are, and what was found there."""

    kind = "images"
    fits = True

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
    shape: tuple[int, ...] = (1, _USUAL_SIDE, _USUAL_SIDE)
    classes: tuple[str, ...] = ("", "")
    train_size: int = 1
    test_size: int = 1
    mean: float = 0.0
    std: float = 1.0
    notes: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.shape) != 3 or self.shape[0] not in (1, 3) or len(self.classes) < 2:
            raise UserError(
                "Images need 1 or 3 channels, a height, a width and at least 2 classes."
            )

    def describe(self) -> Description:
        return Description(
            self.title, self.credit or f"Images in {self.title}.", self.shape, (), self.classes,
            self.train_size, self.test_size, self.mean, self.std, flip=self.flip, shift=self.shift,
        )  # fmt: skip

    def remarks(self) -> tuple[str, ...]:
        return self.notes

    def identity(self) -> object:
        return replace(self, path="")

    def shareable(self) -> Self:
        return replace(self, notes=tuple(x for x in self.notes if not x.startswith("Skipped ")))

    def parts_used(self) -> set[tuple[str, str]]:
        """The names of a user's folders can be as private as what is in them."""
        return set() if self.credit else {(self.path, "")}

    def fitted(self, progress: Progress = quietly) -> Self:
        read, data = self._read(progress)
        mean, std = fitting.pixel_scale(data.x_train)
        return replace(
            read, holding=holdings.put_in_cache(vars(data)), shape=data.x_train.shape[1:],
            mean=mean, std=std, train_size=len(data.x_train), test_size=len(data.x_test),
        )  # fmt: skip

    def _read(self, progress: Progress) -> tuple[Self, Dataset]:
        path = Path(self.path)
        if not path.exists():
            raise Moved(
                f"{self.title} is not in the cache. Get it again with Data > Download "
                f"(--data {path.name} on the command line)."
                if standard.is_download(path)
                else f"The images are no longer in {path}. Point to their folder again with "
                "Data > Locate Images (--data on the command line)."
            )
        with files.reading(path):
            place = standard.locate(path)
            return self._from_set(place, progress) if place else self._from_folders(path, progress)

    def relocated(self, path: Path, progress: Progress = quietly) -> Self:
        """The same images in another place, read at the size that the network was built for."""
        moved = replace(self, path=str(path.absolute())).fitted(progress)
        if moved.classes != self.classes:
            theirs, ours = (", ".join(each.classes[:12]) for each in (moved, self))
            raise UserError(f"{path} has the classes {theirs}, but this project has {ours}.")
        return moved

    def load(self) -> Dataset:
        with suppress(UserError, TypeError):  # What the cache has lost or spoilt is read again.
            return Dataset(**holdings.get(self.holding))
        read, data = self._read(quietly)
        if (read.classes, data.x_train.shape[1:]) != (self.classes, self.shape):
            raise Moved(f"The images in {self.path} have changed. Load that folder again.")
        holdings.put_in_cache(vars(data))
        return data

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
        return replace(self, title=title, credit=credit, classes=classes, notes=()), data

    def _from_folders(self, root: Path, progress: Progress) -> tuple[Self, Dataset]:
        found, skipped = _survey(root)
        paths = [path for path, _, _ in found]
        batch = image_files.read_all(paths, self._shape(*_look_at(paths)), progress)
        names, tested = (
            [found[at][1] for at in batch.read],
            np.array([found[at][2] for at in batch.read]),
        )
        classes = sorted(
            set(names),
            key=lambda name: (not name.isdecimal(), name.isdecimal() and len(name), name),
        )
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise UserError(
                f"It needs a folder of images for each class, 2 to {MAX_CLASSES:,} of them, but "
                f"has {len(classes):,}."
            )
        numbers = {name: number for number, name in enumerate(classes)}
        y, x = np.array([numbers[name] for name in names], np.int64), batch.pixels
        if tested.any() and not tested.all():
            train = np.flatnonzero(~tested)
            test = np.random.default_rng(self.seed).permutation(np.flatnonzero(tested))
        else:
            train, test = fitting.split(len(y), y, self.test_share, self.seed)
        untrained = (f"No training image is of {classes[at]}." for at in np.setdiff1d(y, y[train]))
        notes = (*image_files.listing(skipped + batch.skipped, root), *untrained)
        title = image_files.shown(root, root.parent)
        read = replace(self, title=title, credit="", classes=tuple(classes), notes=notes)
        return read, Dataset(x[train], y[train], x[test], y[test])


def _survey(root: Path) -> tuple[list[tuple[Path, str, bool]], list[tuple[Path, str]]]:
    """Each file with its class and whether it is for testing, and the files that have no class."""
    found: list[tuple[Path, str, bool]] = []
    stray: list[tuple[Path, str]] = []
    inside = {each.name.lower(): each for each in image_files.entries(root) if each.is_dir()}
    train, test = (
        next((inside[n] for n in names if n in inside), None) for names in (_TRAIN, _TEST)
    )
    parts = {root: False}
    # A class may itself be called "train", but then it has no folders in it.
    if train and any(each.is_dir() for each in image_files.entries(train)):
        parts = {train: False} | ({test: True} if test else {})
        stray += [
            (each, "neither for training nor the test")
            for each in image_files.entries(root)
            if each not in parts
        ]
    for part, tested in parts.items():
        for entry in image_files.entries(_unwrapped(part)):
            if not entry.is_dir():
                stray.append((entry, "in no class's folder"))
                continue
            name = unicodedata.normalize("NFC", image_files.shown(entry, entry.parent))
            found += [
                (path, name, tested)
                for path in image_files.limited(image_files.walk(entry), len(found))
            ]
    return found, stray


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often leaves the classes one folder further down."""
    inside = image_files.entries(folder)
    wraps = (
        len(inside) == 1
        and inside[0].is_dir()
        and any(map(Path.is_dir, image_files.entries(inside[0])))
    )
    return inside[0] if wraps else folder


def _look_at(paths: Sequence[Path]) -> tuple[int, bool]:
    """A good size, and whether there is colour, from a sample of the images."""
    sides, coloured = [], False
    for path in paths[:: max(1, len(paths) // _LOOKED_AT)]:
        with suppress(image_files.Unreadable):
            image = image_files.open_image(path, _USUAL_SIDE)
            sides.append(min(image.size))
            small = image_files.as_array(image, (3, 16, 16))
            coloured |= bool(np.ptp(small, axis=0).max() > 8)
    return max(4, min(median_low(sides or [_USUAL_SIDE]), _USUAL_SIDE)), coloured


def _resized(images: NDArray[Any], shape: tuple[int, int, int], progress: Progress) -> NDArray[Any]:
    from PIL import Image

    fitting.require_memory(
        3 * len(images) * int(np.prod(shape)), "The images", "Choose a smaller size."
    )
    resized = np.empty((len(images), *shape), np.uint8)
    for at, each in enumerate(images):
        if at % 1024 == 0:
            progress("Scaling images", at / len(images))
        image = Image.fromarray(each[0] if len(each) == 1 else each.transpose(1, 2, 0))
        resized[at] = image_files.as_array(image, shape)
    return resized
