"""MNIST, and the sets that have its sizes and format."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import ClassVar

import numpy as np

from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.vision import formats
from engine.vision.datasets.standard import LabelledImages
from engine.vision.download import Progress, download


class MNIST(LabelledImages):
    """Handwritten digits (LeCun and Cortes): 60,000 to train on and 10,000 to test.

    `data` is a tensor of bytes (N, 28, 28), and `targets` is a tensor (N,).

    Args:
        root: The files lie in `root`/MNIST/raw, gzipped or not.
        train: Whether to load the training set instead of the test set.
        transform: A function of each image, which starts as a PIL image.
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

    train_data = test_data = property(attrgetter("data"), doc="An older name for `data`.")
    train_labels = test_labels = property(attrgetter("targets"), doc="An older name for `targets`.")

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
        transform: A function of each image, which starts as a PIL image.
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


class KMNIST(MNIST):
    """Cursive Japanese characters (Clanuwat et al.), with MNIST's sizes and format.

    Args:
        root: The files lie in `root`/KMNIST/raw, gzipped or not.
        train, transform, target_transform, download: As for `MNIST`.
    """

    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]  # noqa: RUF012
    mirrors = ("https://codh.rois.ac.jp/kmnist/dataset/kmnist/",)
    resources = (
        (
            "train-images-idx3-ubyte.gz",
            "51467d22d8cc72929e2a028a0428f2086b092bb31cfb79c69cc0a90ce135fde4",
        ),
        (
            "train-labels-idx1-ubyte.gz",
            "e38f9ebcd0f3ebcdec7fc8eabdcdaef93bb0df8ea12bee65224341c8183d8e17",
        ),
        (
            "t10k-images-idx3-ubyte.gz",
            "edd7a857845ad6bb1d0ba43fe7e794d164fe2dce499a1694695a792adfac43c5",
        ),
        (
            "t10k-labels-idx1-ubyte.gz",
            "20bb9a0ef54c7db3efc55a92eef5582c109615df22683c380526788f98e42a1c",
        ),
    )
