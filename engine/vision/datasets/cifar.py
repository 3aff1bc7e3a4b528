"""CIFAR-10 and CIFAR-100."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from engine.vision import formats
from engine.vision.datasets.standard import LabelledImages
from engine.vision.download import Progress, download


class _Edition(NamedTuple):
    """One of the ways in which a set is published."""

    archive: str
    folder: str
    train: Sequence[str]
    test: Sequence[str]
    meta: tuple[str, str] | None = None
    """If the files are pickles: the one that names the classes, and their key in it."""
    label_key: str = "labels"

    def find(self, root: Path, names: Sequence[str]) -> Path | None:
        """The unpacked folder if it has these files, and otherwise the archive if it is there."""
        needed = [*names, self.meta[0]] if self.meta else names
        if all((root / self.folder / name).is_file() for name in needed):
            return root / self.folder
        return root / self.archive if (root / self.archive).is_file() else None


_BATCHES = [f"data_batch_{number}" for number in range(1, 6)]
_BINARY_10 = _Edition(
    "cifar-10-binary.tar.gz",
    formats.CIFAR_FOLDER,
    [f"{name}.bin" for name in _BATCHES],
    ["test_batch.bin"],
)
_PYTHON_10 = _Edition(
    "cifar-10-python.tar.gz",
    "cifar-10-batches-py",
    _BATCHES,
    ["test_batch"],
    ("batches.meta", "label_names"),
)
_PYTHON_100 = _Edition(
    "cifar-100-python.tar.gz",
    "cifar-100-python",
    ["train"],
    ["test"],
    ("meta", "fine_label_names"),
    "fine_labels",
)


class CIFAR10(LabelledImages):
    """Small colour photographs (Krizhevsky): 50,000 to train on and 10,000 to test.

    `data` is a NumPy array of bytes (N, 32, 32, 3), and `targets` is a list. The binary edition is
    downloaded. The pickles that torchvision keeps are read too, without running any code in them.

    Args:
        root: The folder that holds cifar-10-batches-bin or cifar-10-batches-py, or its archive.
        train: Whether to load the training set instead of the test set.
        transform: A function of each image, which starts as a PIL image.
        target_transform: A function of each label, which starts as an int.
        download: Whether to fetch missing files first.
    """

    classes = [  # noqa: RUF012
        "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
    ]  # fmt: skip
    mirrors: ClassVar[Sequence[str]] = ("https://www.cs.toronto.edu/~kriz/",)
    resources: ClassVar[Sequence[tuple[str, str]]] = (
        (_BINARY_10.archive, "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"),
    )
    _editions: ClassVar[Sequence[_Edition]] = _BINARY_10, _PYTHON_10

    @classmethod
    def _download(cls, root: Path, progress: Progress | None = None) -> None:
        if not any(each.find(root, [*each.train, *each.test]) for each in cls._editions):
            name, sha256 = cls.resources[0]
            download(root / name, cls.mirrors, sha256, progress)

    def _read(self) -> tuple[Any, list[int]]:
        for edition in self._editions:
            names = edition.train if self.train else edition.test
            if not (path := edition.find(Path(self.root), names)):
                continue
            if edition.meta is None:
                images, labels = formats.read_cifar(path, names)
                return images, labels.tolist()
            images, targets, self.classes = formats.read_pickled_cifar(
                path, edition.folder, names, edition.label_key, edition.meta
            )
            return images, targets
        first = self._editions[0]
        raise self._not_found_error(f"{first.archive} or whole {first.folder} in {self.root}")


class CIFAR100(CIFAR10):
    """Small colour photographs in 100 classes (Krizhevsky), with the sizes of `CIFAR10`.

    Its files are pickles, which are read without running any code in them. They name the `classes`.

    Args:
        root: The folder that holds cifar-100-python, or its archive.
        train, transform, target_transform, download: As for `CIFAR10`.
    """

    classes = []  # noqa: RUF012
    resources = (
        (_PYTHON_100.archive, "85cd44d02ba6437773c5bbd22e183051d648de2e7d6b014e1ef29b855ba677a7"),
    )
    _editions = (_PYTHON_100,)
