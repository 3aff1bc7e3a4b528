"""How a folder of images is laid out: which class and which side each file belongs to."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from playground.data.readers.files import display_name
from playground.data.readers.image_files import is_image
from playground.data.splitting import TEST, TRAIN, VALIDATION
from playground.errors import UserError

_SUBSET_PATTERNS = {
    side: re.compile(rf"(.*[-_ ])?({words})([-_ ].*|set|data|images?|imgs?)?", re.I)
    for side, words in (
        (TRAIN, "train|training"),
        (TEST, "test|testing"),
        (VALIDATION, "val|valid|validation|dev"),
    )
}
_Parts = tuple[str, ...]


class ImageLabel(NamedTuple):
    label: str
    subset: int


class FolderScan(NamedTuple):
    labels: dict[str, ImageLabel]
    """By file name."""
    skipped: list[tuple[str, str]]
    """The other files, each with the reason."""


def scan_folders(names: Sequence[str]) -> FolderScan:
    images = [tuple(name.split("/")) for name in names if is_image(name)]
    root = _skip_wrappers(images, ())
    # Beside the data there may be a folder with a picture or two, as for its documentation.
    inside = Counter(x[: len(root) + 1] for x in images if len(x) > len(root) + 1)
    chief = [_skip_wrappers(images, x) for x, count in inside.items() if count > 0.9 * len(images)]
    for sides in (_subset_folders(images, each) for each in (root, *chief)):
        if TRAIN in sides.values():
            return _label_files(
                names, {_skip_wrappers(images, part): side for part, side in sides.items()}
            )
        if len(sides) > 1:
            raise UserError("It has folders for validation and the test, but none called train.")
    return _label_files(names, {root: TRAIN})


def _subset_folders(images: Sequence[_Parts], parent: _Parts) -> dict[_Parts, int]:
    """A class may itself be called "train" or "test", but then it has no folders in it."""
    found = {
        (*parent, folder): side
        for side, pattern in _SUBSET_PATTERNS.items()
        for folder in sorted(filter(pattern.fullmatch, _subfolders(images, parent)), key=len)[:1]
    }
    nested = {part: side for part, side in found.items() if _subfolders(images, part)}
    return found if TRAIN in nested.values() else nested


def _subfolders(images: Sequence[_Parts], parent: _Parts) -> list[str]:
    """Those in a folder that have any image under them."""
    depth = len(parent)
    return sorted({x[depth] for x in images if x[:depth] == parent and len(x) > depth + 1})


def _skip_wrappers(images: Sequence[_Parts], folder: _Parts) -> _Parts:
    """Unpacking an archive often leaves the classes a folder or two further down."""
    while len(inside := _subfolders(images, folder)) == 1 and _subfolders(
        images, (*folder, inside[0])
    ):
        folder = (*folder, inside[0])
    return folder


def _label_files(names: Sequence[str], sides: dict[_Parts, int]) -> FolderScan:
    """Each of `sides` is a folder that has a folder for each class."""
    found = FolderScan({}, [])
    for name in names:
        parts = tuple(name.split("/"))
        part = next((x for x in sides if parts[: len(x)] == x and len(parts) > len(x) + 1), None)
        if part is None:
            found.skipped.append((name, "in no class's folder"))
        else:
            label = unicodedata.normalize("NFC", display_name(parts[len(part)]))
            found.labels[name] = ImageLabel(label, sides[part])
    return found


_TRAIN_1 = ("train", "training", "seg_train", "training_set", "train_set")
_TEST_1 = ("test", "testing", "seg_test", "test_set", "val", "valid", "validation")
_SUFFIXES_1 = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def scan_folders_version_1(names: Sequence[str], root: Path) -> FolderScan:
    """The images that a project of format 1 was trained and tested on."""
    files = [tuple(name.split("/")) for name in names]
    inside = {name.lower(): (name,) for name in _subfolders(files, ())}
    train, test = (next((inside[x] for x in xs if x in inside), None) for xs in (_TRAIN_1, _TEST_1))
    sides: dict[_Parts, int] = {(): TRAIN}
    if train and _subfolders(files, train):
        sides = {train: TRAIN} | ({test: TEST} if test else {})
    for part in list(sides):
        entries = {x[len(part)] for x in files if x[: len(part)] == part}
        if len(entries) == 1 and _subfolders(files, wrapped := (*part, *entries)):
            sides[wrapped] = sides.pop(part)

    def was_read(parts: _Parts) -> bool:
        depth = next((len(x) for x in sides if parts[: len(x)] == x), len(parts))
        below_class = (root.joinpath(*parts[:end]) for end in range(depth + 2, len(parts)))
        return parts[-1].lower().endswith(_SUFFIXES_1) and not any(
            map(Path.is_symlink, below_class)
        )

    return _label_files(["/".join(each) for each in files if was_read(each)], sides)
