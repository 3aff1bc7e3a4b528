"""Data that is computed, not stored."""

from dataclasses import dataclass

import numpy as np

from playground.data.source import Dataset, Description, Source


@dataclass(frozen=True)
class RandomImage(Source):
    """The set-up of PyTorch's LeNet tutorial: one image of noise, to be mapped to 0, 1, …, 9."""

    kind = "random-image"

    def describe(self) -> Description:
        credit = "One generated image, which is both the training set and the test set."
        return Description("One random image", credit, (1, 32, 32), (10,), (), 1, 1)

    def load(self) -> Dataset:
        x = np.random.default_rng(0).standard_normal((1, 1, 32, 32), dtype=np.float32)
        y = np.arange(10, dtype=np.float32)[None]
        return Dataset(x, y, x, y)
