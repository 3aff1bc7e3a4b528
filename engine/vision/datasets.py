"""MNIST, Fashion-MNIST and CIFAR-10.

Files that are already in place are read by their format. Only downloads are checked by hash,
because copies from elsewhere may hold the same images compressed differently.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.utils.data import Dataset
from engine.vision import formats, transforms
from engine.vision.download import Progress, download

__all__ = ["CIFAR10", "MNIST", "FashionMNIST"]


class _LabelledImages(Dataset[tuple[Any, Any]]):
    """The base of the image datasets: sample i is (transform(image), target_transform(label)).

    Before any transform, the image is a NumPy array of bytes and the label is an int.
    """

    classes: list[str]
    mirrors: ClassVar[Sequence[str]]
    resources: ClassVar[Sequence[tuple[str, str]]]
    """The name and SHA-256 of each file to download."""
    data: Any
    targets: Any

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        download: bool = False,
    ) -> None:
        self.root = str(Path(root).expanduser())
        self.train, self.transform, self.target_transform = train, transform, target_transform
        self.classes = list(self.classes)
        if download:
            self.download()
        self.data, self.targets = self._read()

    def download(self) -> None:
        """Fetch whatever is missing, of both the training and the test set."""
        self._download(Path(self.root))

    @classmethod
    def _download(cls, root: Path, progress: Progress | None = None) -> None:
        raise NotImplementedError

    def _read(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def _not_found_error(self, what: str) -> RuntimeError:
        return RuntimeError(
            f"{type(self).__name__} not found: there is no {what}. Pass download=True to get it."
        )

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class name."""
        return {name: label for label, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        # A copy, so that a transform that works in place cannot affect the next epoch.
        image, label = _pick(self.data, int(index)).copy(), int(_pick(self.targets, int(index)))
        if self.transform is not None:
            image = self.transform(image)
        return image, label if self.target_transform is None else self.target_transform(label)

    def _whole_batch(self, keys: list[int]) -> list[Tensor] | None:
        """Fetch and transform a batch at once, or return None. See Note [Whole batches]."""
        transform = transforms.for_batches(self.transform)
        stacked = isinstance(self.data, Tensor | np.ndarray) and self.data.ndim in (3, 4)
        if transform is None or self.target_transform is not None or not stacked:
            return None
        labels = np.array([int(_pick(self.targets, key)) for key in keys], np.int64)
        return [transform(_pick(self.data, keys)), wrap(labels)]

    def __repr__(self) -> str:
        lines = [
            f"Dataset {type(self).__name__}",
            f"Number of datapoints: {len(self)}",
            f"Root location: {self.root}",
            f"Split: {'Train' if self.train else 'Test'}",
        ]
        if self.transform is not None:
            lines += f"Transform: {self.transform}".splitlines()
        return "\n    ".join(lines)


def _pick(values: Any, index: Any) -> Any:
    """Index `data` or `targets`, which users may replace with a tensor, an array or a list."""
    return (values.numpy() if isinstance(values, Tensor) else values)[index]


class MNIST(_LabelledImages):
    """Handwritten digits (LeCun and Cortes): 60,000 to train on and 10,000 to test.

    `data` is a tensor of bytes (N, 28, 28), and `targets` is a tensor (N,).

    Args:
        root: The files lie in `root`/MNIST/raw, gzipped or not.
        train: Whether to load the training set instead of the test set.
        transform: A function of each image, which starts as a NumPy array of bytes.
        target_transform: A function of each label, which starts as an int.
        download: Whether to fetch missing files first.
    """

    classes = [  # noqa: RUF012
        "0 - zero", "1 - one", "2 - two", "3 - three", "4 - four",
        "5 - five", "6 - six", "7 - seven", "8 - eight", "9 - nine",
    ]  # fmt: skip
    mirrors: ClassVar[Sequence[str]] = (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    )
    resources: ClassVar[Sequence[tuple[str, str]]] = (
        (
            "train-images-idx3-ubyte.gz",
            "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        ),
        (
            "train-labels-idx1-ubyte.gz",
            "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        ),
        (
            "t10k-images-idx3-ubyte.gz",
            "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        ),
        (
            "t10k-labels-idx1-ubyte.gz",
            "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        ),
    )

    @property
    def raw_folder(self) -> str:
        """The folder that holds the dataset's files."""
        return str(Path(self.root, type(self).__name__, "raw"))

    @classmethod
    def _download(cls, root: Path, progress: Progress | None = None) -> None:
        for name, sha256 in cls.resources:
            path = root / cls.__name__ / "raw" / name
            if not _plain_or_gzipped(path):
                download(path, cls.mirrors, sha256, progress)

    def _read(self) -> tuple[Tensor, Tensor]:
        split, arrays = "train" if self.train else "t10k", []
        for part, ndim in (("images", 3), ("labels", 1)):
            path = Path(self.raw_folder, f"{split}-{part}-idx{ndim}-ubyte.gz")
            if not (existing := _plain_or_gzipped(path)):
                raise self._not_found_error(str(path))
            arrays.append(formats.read_idx(existing, ndim))
        images, labels = arrays
        if len(images) != len(labels):
            raise RuntimeError(
                f"{self.raw_folder} has {len(images)} images but {len(labels)} labels. Delete its "
                "files and get them again."
            )
        return wrap(images), wrap(labels.astype(np.int64))


def _plain_or_gzipped(path: Path) -> Path | None:
    return next(
        (candidate for candidate in (path.with_suffix(""), path) if candidate.is_file()), None
    )


class FashionMNIST(MNIST):
    """Photographs of clothes (Xiao, Rasul and Vollgraf), with MNIST's sizes and format.

    Args:
        root: The files lie in `root`/FashionMNIST/raw, gzipped or not.
        train: Whether to load the training set instead of the test set.
        transform: A function of each image, which starts as a NumPy array of bytes.
        target_transform: A function of each label, which starts as an int.
        download: Whether to fetch missing files first.
    """

    classes = [  # noqa: RUF012
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
        "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
    ]  # fmt: skip
    mirrors = ("https://storage.googleapis.com/tensorflow/tf-keras-datasets/",)
    resources = (
        (
            "train-images-idx3-ubyte.gz",
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        ),
        (
            "train-labels-idx1-ubyte.gz",
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        ),
        (
            "t10k-images-idx3-ubyte.gz",
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        ),
        (
            "t10k-labels-idx1-ubyte.gz",
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        ),
    )


class CIFAR10(_LabelledImages):
    """Small colour photographs (Krizhevsky): 50,000 to train on and 10,000 to test.

    `data` is a NumPy array of bytes (N, 32, 32, 3), and `targets` is a list. They are read from the
    binary edition. The one that torchvision keeps is made of pickles, which can run code.

    Args:
        root: The folder that holds cifar-10-batches-bin, or its archive.
        train: Whether to load the training set instead of the test set.
        transform: A function of each image, which starts as a NumPy array of bytes.
        target_transform: A function of each label, which starts as an int.
        download: Whether to fetch missing files first.
    """

    classes = [  # noqa: RUF012
        "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
    ]  # fmt: skip
    mirrors = ("https://www.cs.toronto.edu/~kriz/",)
    resources = (
        (
            "cifar-10-binary.tar.gz",
            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        ),
    )
    _TRAIN = tuple(f"data_batch_{number}.bin" for number in range(1, 6))
    _TEST = ("test_batch.bin",)

    @classmethod
    def _source(cls, root: Path, names: Sequence[str]) -> Path:
        """The unpacked folder if it has these files, and otherwise the archive."""
        folder = root / formats.CIFAR_FOLDER
        unpacked = all((folder / name).is_file() for name in names)
        return folder if unpacked else root / cls.resources[0][0]

    @classmethod
    def _download(cls, root: Path, progress: Progress | None = None) -> None:
        if not (path := cls._source(root, cls._TRAIN + cls._TEST)).exists():
            download(path, cls.mirrors, cls.resources[0][1], progress)

    def _read(self) -> tuple[Any, list[int]]:
        names = self._TRAIN if self.train else self._TEST
        if not (path := self._source(Path(self.root), names)).exists():
            raise self._not_found_error(
                f"{path.name} or whole {formats.CIFAR_FOLDER} in {self.root}"
            )
        images, labels = formats.read_cifar(path, names)
        return images, labels.tolist()
