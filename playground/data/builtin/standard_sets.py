"""Download and read the full MNIST, Fashion-MNIST and CIFAR-10."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.vision import datasets, formats
from playground.data import cache
from playground.data.builtin.images import FASHION_CLASSES, FASHION_CREDIT, MNIST_CREDIT
from playground.data.readers.files import Progress
from playground.data.source import DataArrays
from playground.errors import UserError


class StandardSet(NamedTuple):
    """A data set that can be downloaded. `loader` is its class in `engine.vision.datasets`."""

    title: str
    credit: str
    megabytes: int
    loader: Any


_MNIST = StandardSet("MNIST, full", MNIST_CREDIT, 12, datasets.MNIST)
_FASHION = StandardSet("Fashion-MNIST, full", FASHION_CREDIT, 31, datasets.FashionMNIST)
_CIFAR = StandardSet("CIFAR-10", "CIFAR-10 by Krizhevsky.", 170, datasets.CIFAR10)
STANDARD_SETS = {"mnist-full": _MNIST, "fashion-mnist-full": _FASHION, "cifar-10": _CIFAR}
_DOWNLOADS = "downloads"
_CIFAR_ARCHIVE = datasets.CIFAR10.resources[0][0]
_CIFAR_PARTS = [f"data_batch_{number}.bin" for number in range(1, 6)], ["test_batch.bin"]
_NESTINGS = ("", "raw", "MNIST/raw", "FashionMNIST/raw", formats.CIFAR_FOLDER)


def is_download(folder: Path) -> bool:
    """Return whether `download` made this folder, on this machine or another."""
    return folder.parent.name == _DOWNLOADS and folder.name in STANDARD_SETS


def download(name: str, progress: Progress) -> Path:
    """Download a data set to the user's cache, unless it is there, and return its folder."""
    dataset, folder = STANDARD_SETS[name], cache.user_cache_folder() / _DOWNLOADS / name

    def report(done: int, total: int | None) -> None:
        progress(f"Downloading {dataset.title}", done / (total or dataset.megabytes * 10**6))

    try:
        dataset.loader._download(folder, report)
    except (RuntimeError, OSError) as error:
        raise UserError(" ".join(str(error).split())) from None
    return folder


def _find_idx_file(folder: Path, subset: str, content: str, ndim: int) -> Path | None:
    names = (f"{subset}-{content}{sep}idx{ndim}-ubyte{gz}" for sep in "-." for gz in ("", ".gz"))
    return next((folder / name for name in names if (folder / name).is_file()), None)


def locate(path: Path) -> Path | None:
    """Find the folder or archive, at or under `path`, that holds IDX or CIFAR-10 files."""
    if path.name == _CIFAR_ARCHIVE:
        return path
    for folder in (path / nesting for nesting in _NESTINGS):
        if _find_idx_file(folder, "train", "images", 3) or (folder / _CIFAR_PARTS[1][0]).is_file():
            return folder
    return path / _CIFAR_ARCHIVE if (path / _CIFAR_ARCHIVE).is_file() else None


def read(location: Path) -> tuple[DataArrays, tuple[str, ...], StandardSet | None]:
    """Read what `locate` found. Return the images, the classes and the likely data set."""
    try:
        if location.is_dir() and _find_idx_file(location, "train", "images", 3):
            train, test = (_read_idx(location, subset) for subset in ("train", "t10k"))
            count = 1 + int(max(train[1].max(initial=0), test[1].max(initial=0)))
            # The two sets have the same file names, so only the folder's name can tell.
            is_fashion = "fashion" in "/".join(location.absolute().parts[-3:]).lower()
            if is_fashion and count <= len(FASHION_CLASSES):
                return DataArrays(*train, *test), FASHION_CLASSES, _FASHION
            is_mnist = len(train[0]) == 60_000 and count == 10
            classes = tuple(map(str, range(count)))
            return DataArrays(*train, *test), classes, _MNIST if is_mnist else None
        train, test = (_read_cifar(location, names) for names in _CIFAR_PARTS)
    except RuntimeError as error:
        raise UserError(str(error)) from None
    return DataArrays(*train, *test), tuple(datasets.CIFAR10.classes), _CIFAR


def _read_cifar(location: Path, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    images, labels = formats.read_cifar(location, names)
    return images.transpose(0, 3, 1, 2), labels.astype(np.int64)


def _read_idx(folder: Path, subset: str) -> tuple[np.ndarray, np.ndarray]:
    arrays = []
    for content, ndim in (("images", 3), ("labels", 1)):
        if (path := _find_idx_file(folder, subset, content, ndim)) is None:
            raise UserError(f"It lacks {subset}-{content}-idx{ndim}-ubyte.gz.")
        arrays.append(formats.read_idx(path, ndim))
    if not 0 < len(arrays[0]) == len(arrays[1]):
        raise UserError(f"It has {len(arrays[0]):,} {subset} images and {len(arrays[1]):,} labels.")
    return arrays[0][..., None].transpose(0, 3, 1, 2), arrays[1].astype(np.int64)
