"""Data sets of a single sample, which is used for both training and testing."""

from dataclasses import dataclass

import numpy as np

from playground.data.source import DataArrays, DataDescription, Source
from playground.schema import ROW_PATTERN, parse_matrix, setting


@dataclass(frozen=True)
class RandomImage(Source):
    """The set-up of PyTorch's LeNet tutorial: one image of noise, to be mapped to 0, 1, …, 9."""

    kind = "random-image"

    def describe(self) -> DataDescription:
        credit = "One generated image, which is both the training set and the test set."
        return DataDescription("One random image", credit, (1, 32, 32), (10,), (), 1, 1)

    def load(self) -> DataArrays:
        x = np.random.default_rng(0).standard_normal((1, 1, 32, 32), dtype=np.float32)
        y = np.arange(10, dtype=np.float32)[None]
        return DataArrays(x, y, x, y)

    def reader(self) -> None:
        """Return no reader: the input is noise, so an image file cannot be scaled to match it."""


@dataclass(frozen=True)
class OneExample(Source):
    """A single typed sample, for arithmetic that can be checked on paper."""

    kind = "one-example"

    inputs: str = setting("1, 2", "Inputs", "The numbers that go in.", pattern=ROW_PATTERN)
    targets: str = setting("1", "Targets", "The numbers that should come out.", pattern=ROW_PATTERN)

    def describe(self) -> DataDescription:
        credit = "One typed sample, which is both the training set and the test set."
        data = self.load()
        return DataDescription(
            "One example", credit, data.x_test[0].shape, data.y_test[0].shape, (), 1, 1
        )

    def load(self) -> DataArrays:
        x, y = (np.array(parse_matrix(text), np.float32) for text in (self.inputs, self.targets))
        return DataArrays(x, y, x, y)
