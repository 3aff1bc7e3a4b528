"""The image data sets that ship in `assets/data`."""

from dataclasses import dataclass, replace
from importlib.resources import files
from typing import ClassVar

import numpy as np

from playground.data import validation
from playground.data.preparation import PreparedImages, resized
from playground.data.readers.files import ignore_progress
from playground.data.source import (
    INPUT_FIELD,
    SUBSETS,
    TARGET_FIELD,
    DataArrays,
    DataDescription,
    DataField,
    Source,
)
from playground.schema import setting

_FOLDER = files("playground.assets") / "data"
_SHAPE = (1, 28, 28)
_HELD_OUT_PAIRS = 2000
MNIST_CREDIT = "MNIST by LeCun and Cortes, CC BY-SA 3.0."
FASHION_CREDIT = "Fashion-MNIST by Xiao, Rasul and Vollgraf. © 2017 Zalando SE, MIT licence."
DIGIT_CLASSES = tuple("0123456789")
FASHION_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip


@dataclass(frozen=True)
class _BundledImages(PreparedImages):
    """Base class of the image data sets that are stored as `<kind>.npz`."""

    description: ClassVar[DataDescription]
    """The description of the data set with the default settings."""

    def describe(self) -> DataDescription:
        shape = self.prepared_shape(_SHAPE)
        return self.with_pixel_scale(replace(self.description, input_shape=shape))

    def load(self) -> DataArrays:
        with (_FOLDER / f"{self.kind}.npz").open("rb") as file, np.load(file) as stored:
            x_train, x_test = stored["x_train"], stored["x_test"]
            y_train, y_test = (stored[name].astype(np.int64) for name in ("y_train", "y_test"))
        data = DataArrays(x_train, y_train, x_test, y_test)
        return resized(data, self.prepared_shape(_SHAPE), ignore_progress)

    def licence(self) -> str:
        return (_FOLDER / f"{self.kind}.LICENSE.txt").read_text(encoding="utf-8")


class FashionMnist(_BundledImages):
    """A subset of Fashion-MNIST: 28×28 grey images of ten kinds of clothing."""

    kind = "fashion-mnist"

    description = DataDescription(
        "Fashion-MNIST", FASHION_CREDIT, _SHAPE, (), FASHION_CLASSES, 6000, 1000,
        mean=72.85, std=90.19,
    )  # fmt: skip


class Mnist(_BundledImages):
    """A subset of MNIST: 28×28 grey images of handwritten digits."""

    kind = "mnist"

    _credit = f"{MNIST_CREDIT} Both parts here are shuffled from MNIST's training split."
    description = DataDescription(
        "MNIST", _credit, _SHAPE, (), DIGIT_CLASSES, 4000, 1000, mean=33.39, std=78.55
    )


@dataclass(frozen=True)
class DigitPairs(Source):
    """Pairs of MNIST digits, of which half show the same digit. The second is the field `x2`."""

    kind = "digit-pairs"

    size: int = setting(20_000, "Size", "The pairs to train on.", limits=(2, 100_000))

    def describe(self) -> DataDescription:
        digits = Mnist.description
        return replace(
            digits, title="Digit pairs", classes=("different", "same"), train_size=self.size,
            credit=f"Pairs of digits. No test image is in a training pair. {MNIST_CREDIT}",
            test_size=_HELD_OUT_PAIRS, validation_size=_HELD_OUT_PAIRS if self.validating else 0,
            extra_fields=(DataField("x2", _SHAPE, (), digits.mean, digits.std),),
        )  # fmt: skip

    def load(self) -> DataArrays:
        # The images are split before they are paired, so that no two subsets share one.
        digits, data = validation.load(Mnist(validating=self.validating)), self.describe()
        arrays, extra = list[np.ndarray](), {}
        for subset, size in zip(SUBSETS, data.sizes, strict=True):
            if size:
                stored = digits.subset(subset)
                x, x2, y = _pairs(stored[INPUT_FIELD], stored[TARGET_FIELD], size)
                arrays += x, y
                extra[subset] = {"x2": x2}
        return DataArrays(*arrays, extra=extra)

    def licence(self) -> str:
        return Mnist().licence()


def _pairs(images: np.ndarray, digits: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Draw pairs of two distinct images. Returns the first, the second, and 1 where they agree."""
    rng, is_same = np.random.default_rng(0), np.arange(size) % 2
    first = rng.integers(len(images), size=size)
    second, unfit = first.copy(), np.arange(size)
    while len(unfit):
        second[unfit] = rng.integers(len(images), size=len(unfit))
        unfit = np.flatnonzero(((digits[first] == digits[second]) != is_same) | (first == second))
    return images[first], images[second], is_same
