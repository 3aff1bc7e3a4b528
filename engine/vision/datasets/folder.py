"""Datasets that have a folder of files for each class."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from engine.vision.datasets.vision import VisionDataset

__all__ = [
    "IMG_EXTENSIONS", "DatasetFolder", "ImageFolder", "default_loader", "find_classes",
    "has_file_allowed_extension", "is_image_file", "make_dataset", "pil_loader",
]  # fmt: skip

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")

PathLike: TypeAlias = str | os.PathLike[str]


def has_file_allowed_extension(filename: str, extensions: str | Sequence[str]) -> bool:
    """Return whether a file's name, in lower case, ends with one of the extensions."""
    endings = (extensions,) if isinstance(extensions, str) else tuple(extensions)
    return filename.lower().endswith(endings)


def is_image_file(filename: str) -> bool:
    """Return whether a file's name ends with one of `IMG_EXTENSIONS`."""
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def pil_loader(path: PathLike) -> Any:
    """Read a file as a PIL image with red, green and blue channels."""
    from PIL import Image

    with Image.open(path) as image:
        return image.convert("RGB")


default_loader = pil_loader


def find_classes(directory: PathLike) -> tuple[list[str], dict[str, int]]:
    """Return the names of the folders in `directory`, in sorted order, and the label of each."""
    classes = sorted(entry.name for entry in Path(directory).iterdir() if entry.is_dir())
    if not classes:
        raise FileNotFoundError(f"{directory} needs a folder for each class, but has none.")
    return classes, {name: label for label, name in enumerate(classes)}


def _files_under(folder: str) -> list[str]:
    # They are joined as text, so that they begin with the root just as it was given.
    walk = sorted(os.walk(folder, followlinks=True))
    return [parent + os.sep + name for parent, _, names in walk for name in sorted(names)]


def make_dataset(
    directory: PathLike,
    class_to_idx: dict[str, int] | None = None,
    extensions: str | Sequence[str] | None = None,
    is_valid_file: Callable[[str], bool] | None = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """List (path, label) for the files of each class, in sorted order. See `DatasetFolder`."""
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("Give either extensions or is_valid_file, and not both.")
    directory = os.path.expanduser(directory)  # noqa: PTH111
    labels = find_classes(directory)[1] if class_to_idx is None else class_to_idx
    is_wanted = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions or ()))
    found = {
        name: list(filter(is_wanted, _files_under(os.path.join(directory, name))))  # noqa: PTH118
        for name in sorted(labels)
    }
    if not allow_empty and (empty := [name for name, paths in found.items() if not paths]):
        wanted = f"ends with one of {extensions}" if extensions else "passes is_valid_file"
        raise FileNotFoundError(
            f"In {directory}, the folders {empty} have no file that {wanted}. Remove them, or "
            "pass allow_empty=True."
        )
    return [(path, labels[name]) for name, paths in found.items() for path in paths]


class DatasetFolder(VisionDataset):
    """Files that lie in a folder for each class, at any depth: root/cat/1.npy, root/dog/2.npy.

    `classes` lists the folders' names, `samples` each (path, label), and `targets` each label.

    Args:
        root: The folder that holds those of the classes.
        loader: A function that reads a sample, given its path.
        extensions: The endings of the files to take, in lower case.
        transform, target_transform: Functions of each sample and of each label.
        is_valid_file: Instead of `extensions`, a function that says whether to take a path.
        allow_empty: Whether a class may have no files.
    """

    def __init__(
        self,
        root: PathLike,
        loader: Callable[[str], Any],
        extensions: Sequence[str] | None = None,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root, self.class_to_idx, extensions, is_valid_file, allow_empty=allow_empty
        )
        self.targets = [label for _, label in self.samples]

    # A subclass may replace either, to take only some classes or files.
    find_classes = staticmethod(find_classes)
    make_dataset = staticmethod(make_dataset)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, label = self.samples[index]
        return self._transformed(self.loader(path), label)


class ImageFolder(DatasetFolder):
    """Images that lie in a folder for each class, at any depth: root/cat/1.png, root/dog/2.jpg.

    `classes` lists the folders' names, `samples` each (path, label), and `targets` each label.

    Args:
        root: The folder that holds those of the classes.
        transform, target_transform: Functions of each image and of each label.
        loader: A function that reads an image, given its path. By default, as a PIL image in RGB.
        is_valid_file: A function that says whether to take a path. By default, its ending tells.
        allow_empty: Whether a class may have no images.
    """

    def __init__(
        self,
        root: PathLike,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = None if is_valid_file else IMG_EXTENSIONS
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
