"""The image sets that ship in `assets/data`."""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from playground.data.source import Dataset, Description, Source

_CLOTHES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
)  # fmt: skip


@dataclass(frozen=True)
class _BundledImages(Source):
    def load(self) -> Dataset:
        path = files("playground.assets") / "data" / f"{self.kind}.npz"
        with path.open("rb") as file, np.load(file) as stored:
            x_train, x_test = stored["x_train"], stored["x_test"]
            y_train, y_test = (stored[name].astype(np.int64) for name in ("y_train", "y_test"))
        # Rounded, so that an exported script can state the very same numbers legibly.
        mean, std = round(float(x_train.mean()), 2), round(float(x_train.std()), 2)
        return Dataset(x_train, y_train, x_test, y_test, mean, std)


@dataclass(frozen=True)
class FashionMnist(_BundledImages):
    kind = "fashion-mnist"

    def describe(self) -> Description:
        credit = "Fashion-MNIST by Xiao, Rasul and Vollgraf. © 2017 Zalando SE, MIT licence."
        return Description("Fashion-MNIST", credit, (1, 28, 28), (), _CLOTHES, 6000, 1000)


@dataclass(frozen=True)
class Mnist(_BundledImages):
    kind = "mnist"

    def describe(self) -> Description:
        credit = (
            "MNIST by LeCun and Cortes, CC BY-SA 3.0. "
            "Both parts here are shuffled from MNIST's training split."
        )
        return Description("MNIST", credit, (1, 28, 28), (), tuple("0123456789"), 4000, 1000)
