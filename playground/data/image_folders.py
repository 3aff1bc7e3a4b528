"""How a folder of images is laid out: which class and which side each file belongs to."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from playground.data.readers.files import shown_name
from playground.data.readers.pictures import is_image
from playground.data.splitting import TEST, TRAIN, VALIDATION
from playground.errors import UserError

_SIDES = {
    side: re.compile(rf"(.*[-_ ])?({words})([-_ ].*|set|data|images?|imgs?)?", re.I)
    for side, words in (
        (TRAIN, "train|training"),
        (TEST, "test|testing"),
        (VALIDATION, "val|valid|validation|dev"),
    )
}
_Parts = tuple[str, ...]


class Place(NamedTuple):
    label: str
    side: int


class Survey(NamedTuple):
    places: dict[str, Place]
    """By file name."""
    stray: list[tuple[str, str]]
    """The other files, each with the reason."""


def survey(names: Sequence[str]) -> Survey:
    images = [tuple(name.split("/")) for name in names if is_image(name)]
    root = _unwrapped(images, ())
    # Beside the data there may be a folder with a picture or two, as for its documentation.
    inside = Counter(x[: len(root) + 1] for x in images if len(x) > len(root) + 1)
    chief = [_unwrapped(images, x) for x, count in inside.items() if count > 0.9 * len(images)]
    for sides in (_sides(images, each) for each in (root, *chief)):
        if TRAIN in sides.values():
            return _placed(names, {_unwrapped(images, part): side for part, side in sides.items()})
        if len(sides) > 1:
            raise UserError("It has folders for validation and the test, but none called train.")
    return _placed(names, {root: TRAIN})


def _sides(images: Sequence[_Parts], parent: _Parts) -> dict[_Parts, int]:
    """A class may itself be called "train" or "test", but then it has no folders in it."""
    found = {
        (*parent, folder): side
        for side, pattern in _SIDES.items()
        for folder in sorted(filter(pattern.fullmatch, _folders(images, parent)), key=len)[:1]
    }
    nested = {part: side for part, side in found.items() if _folders(images, part)}
    return found if TRAIN in nested.values() else nested


def _folders(images: Sequence[_Parts], parent: _Parts) -> list[str]:
    """Those in a folder that have any image under them."""
    depth = len(parent)
    return sorted({x[depth] for x in images if x[:depth] == parent and len(x) > depth + 1})


def _unwrapped(images: Sequence[_Parts], folder: _Parts) -> _Parts:
    """Unpacking an archive often leaves the classes a folder or two further down."""
    while len(inside := _folders(images, folder)) == 1 and _folders(images, (*folder, inside[0])):
        folder = (*folder, inside[0])
    return folder


def _placed(names: Sequence[str], sides: dict[_Parts, int]) -> Survey:
    """Each of `sides` is a folder that has a folder for each class."""
    found = Survey({}, [])
    for name in names:
        parts = tuple(name.split("/"))
        part = next((x for x in sides if parts[: len(x)] == x and len(parts) > len(x) + 1), None)
        if part is None:
            found.stray.append((name, "in no class's folder"))
        else:
            label = unicodedata.normalize("NFC", shown_name(parts[len(part)]))
            found.places[name] = Place(label, sides[part])
    return found


_TRAIN_1 = ("train", "training", "seg_train", "training_set", "train_set")
_TEST_1 = ("test", "testing", "seg_test", "test_set", "val", "valid", "validation")
_SUFFIXES_1 = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def survey_of_version_1(names: Sequence[str], root: Path) -> Survey:
    """The images that a project of format 1 was trained and tested on."""
    files = [tuple(name.split("/")) for name in names]
    inside = {name.lower(): (name,) for name in _folders(files, ())}
    train, test = (next((inside[x] for x in xs if x in inside), None) for xs in (_TRAIN_1, _TEST_1))
    sides: dict[_Parts, int] = {(): TRAIN}
    if train and _folders(files, train):
        sides = {train: TRAIN} | ({test: TEST} if test else {})
    for part in list(sides):
        entries = {x[len(part)] for x in files if x[: len(part)] == part}
        if len(entries) == 1 and _folders(files, wrapped := (*part, *entries)):
            sides[wrapped] = sides.pop(part)

    def was_read(parts: _Parts) -> bool:
        depth = next((len(x) for x in sides if parts[: len(x)] == x), len(parts))
        below_class = (root.joinpath(*parts[:end]) for end in range(depth + 2, len(parts)))
        return parts[-1].lower().endswith(_SUFFIXES_1) and not any(
            map(Path.is_symlink, below_class)
        )

    return _placed(["/".join(each) for each in files if was_read(each)], sides)
