"""Work out the class and the subset (train, validation or test) of each image from its folder."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from playground.data.readers.files import display_name
from playground.data.readers.image_files import is_image
from playground.data.splitting import TEST, TRAIN, VALIDATION
from playground.errors import UserError

SUBSET_WORDS = {
    TRAIN: "train|training",
    TEST: "test|testing",
    VALIDATION: "val|valid|validation|dev",
}
NO_TRAIN_FOLDER = "It has folders for validation and the test, but none called train."
_SUBSET_PATTERNS = {
    subset: re.compile(rf"(.*[-_ ])?({words})([-_ ].*|set|data|images?|imgs?)?", re.I)
    for subset, words in SUBSET_WORDS.items()
}
_Parts = tuple[str, ...]


class ImageLabel(NamedTuple):
    """An image's class name or the file name of its mask, and TRAIN, VALIDATION or TEST."""

    label: str
    subset: int


class FolderScan(NamedTuple):
    """The result of scanning a folder of images."""

    labels: dict[str, ImageLabel]
    """The label of each file that is in a class folder, by file name."""
    skipped: list[tuple[str, str]]
    """The name of every other file, and why it is skipped."""


def scan_folders(names: Sequence[str], is_sample: Callable[[str], bool] = is_image) -> FolderScan:
    """Label each of these file names, which are relative paths with forward slashes."""
    images = [tuple(name.split("/")) for name in names if is_sample(name)]
    root = _skip_wrappers(images, ())
    # Beside the data there may be a folder with an image or two, such as its documentation.
    counts = Counter(path[: len(root) + 1] for path in images if len(path) > len(root) + 1)
    main = [_skip_wrappers(images, path) for path, n in counts.items() if n > 0.9 * len(images)]
    for subsets in (_subset_folders(images, parent) for parent in (root, *main)):
        if TRAIN in subsets.values():
            roots = {_skip_wrappers(images, folder): subset for folder, subset in subsets.items()}
            return _label_files(names, roots)
        if len(subsets) > 1:
            raise UserError(NO_TRAIN_FOLDER)
    return _label_files(names, {root: TRAIN})


def _subset_folders(images: Sequence[_Parts], parent: _Parts) -> dict[_Parts, int]:
    """Find the train, validation and test folders in `parent`.

    A class may itself be called "train" or "test", but then it has no subfolders.
    """
    matches = {
        (*parent, folder): subset
        for subset, pattern in _SUBSET_PATTERNS.items()
        for folder in sorted(filter(pattern.fullmatch, _subfolders(images, parent)), key=len)[:1]
    }
    nested = {path: subset for path, subset in matches.items() if _subfolders(images, path)}
    return matches if TRAIN in nested.values() else nested


def _subfolders(images: Sequence[_Parts], parent: _Parts) -> list[str]:
    """Return the names of the subfolders of `parent` that have an image at any depth."""
    depth = len(parent)
    return sorted({p[depth] for p in images if p[:depth] == parent and len(p) > depth + 1})


def _skip_wrappers(images: Sequence[_Parts], folder: _Parts) -> _Parts:
    """Descend through single wrapper folders, which unpacking an archive often adds."""
    while len(names := _subfolders(images, folder)) == 1 and _subfolders(images, (*folder, *names)):
        folder = (*folder, *names)
    return folder


def _label_files(names: Sequence[str], subsets: dict[_Parts, int]) -> FolderScan:
    """Label files by their folders. Each key of `subsets` is a folder of class folders."""
    scan = FolderScan({}, [])
    for name in names:
        parts = tuple(name.split("/"))
        for root, subset in subsets.items():
            if parts[: len(root)] == root and len(parts) > len(root) + 1:
                label = unicodedata.normalize("NFC", display_name(parts[len(root)]))
                scan.labels[name] = ImageLabel(label, subset)
                break
        else:
            scan.skipped.append((name, "in no class's folder"))
    return scan


_V1_TRAIN_NAMES = ("train", "training", "seg_train", "training_set", "train_set")
_V1_TEST_NAMES = ("test", "testing", "seg_test", "test_set", "val", "valid", "validation")
_V1_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def scan_folders_version_1(names: Sequence[str], root: Path) -> FolderScan:
    """Label files by the rules of format 1, so that its projects keep the same images."""
    files = [tuple(name.split("/")) for name in names]
    by_name = {name.lower(): (name,) for name in _subfolders(files, ())}
    train = next((by_name[name] for name in _V1_TRAIN_NAMES if name in by_name), None)
    test = next((by_name[name] for name in _V1_TEST_NAMES if name in by_name), None)
    subsets: dict[_Parts, int] = {(): TRAIN}
    if train and _subfolders(files, train):
        subsets = {train: TRAIN} | ({test: TEST} if test else {})
    for folder in list(subsets):
        entries = {path[len(folder)] for path in files if path[: len(folder)] == folder}
        if len(entries) == 1 and _subfolders(files, wrapped := (*folder, *entries)):
            subsets[wrapped] = subsets.pop(folder)

    def was_read(parts: _Parts) -> bool:
        depth = next((len(p) for p in subsets if parts[: len(p)] == p), len(parts))
        below_class = (root.joinpath(*parts[:end]) for end in range(depth + 2, len(parts)))
        is_linked = any(map(Path.is_symlink, below_class))
        return parts[-1].lower().endswith(_V1_SUFFIXES) and not is_linked

    return _label_files(["/".join(path) for path in files if was_read(path)], subsets)
