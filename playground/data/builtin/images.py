"""The image data sets that ship in `assets/data`."""

from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np

from playground.data.source import DataDescription, Dataset, Source
from playground.schema import setting

_FOLDER = files("playground.assets") / "data"
_IMAGE_SHAPE = (1, 28, 28)
DIGIT_CLASSES = tuple("0123456789")
FASHION_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip


@dataclass(frozen=True)
class _BundledImages(Source):
    """Base class of the image data sets that are stored as `<kind>.npz`."""

    pixels: str = setting(
        "standardised",
        "Pixels",
        "Scale pixels to mean 0 and standard deviation 1, or to the range 0 to 1.",
        choices=("standardised", "0 to 1"),
    )

    def _scaled(self, standardised: DataDescription) -> DataDescription:
        if self.pixels == "standardised":
            return standardised
        return replace(standardised, mean=0.0, std=255.0, has_unit_range=True)

    def load(self) -> Dataset:
        with (_FOLDER / f"{self.kind}.npz").open("rb") as file, np.load(file) as stored:
            x_train, x_test = stored["x_train"], stored["x_test"]
            y_train, y_test = (stored[name].astype(np.int64) for name in ("y_train", "y_test"))
        return Dataset(x_train, y_train, x_test, y_test)

    def licence(self) -> str:
        return (_FOLDER / f"{self.kind}.LICENSE.txt").read_text(encoding="utf-8")


@dataclass(frozen=True)
class FashionMnist(_BundledImages):
    """A subset of Fashion-MNIST: 28×28 grey images of ten kinds of clothing."""

    kind = "fashion-mnist"

    def describe(self) -> DataDescription:
        credit = "Fashion-MNIST by Xiao, Rasul and Vollgraf. © 2017 Zalando SE, MIT licence."
        return self._scaled(
            DataDescription(
                "Fashion-MNIST",
                credit,
                _IMAGE_SHAPE,
                (),
                FASHION_CLASSES,
                6000,
                1000,
                mean=72.85,
                std=90.19,
            )
        )


@dataclass(frozen=True)
class Mnist(_BundledImages):
    """A subset of MNIST: 28×28 grey images of handwritten digits."""

    kind = "mnist"

    def describe(self) -> DataDescription:
        credit = (
            "MNIST by LeCun and Cortes, CC BY-SA 3.0. "
            "Both parts here are shuffled from MNIST's training split."
        )
        return self._scaled(
            DataDescription(
                "MNIST", credit, _IMAGE_SHAPE, (), DIGIT_CLASSES, 4000, 1000, mean=33.39, std=78.55
            )
        )
