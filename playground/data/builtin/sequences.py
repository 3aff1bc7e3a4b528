"""Generated sequences, for recurrent layers and attention."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from playground.data.source import DataArrays, DataDescription, Source
from playground.schema import setting

_TEST_SIZE = 1000
_DIGITS = tuple("0123456789")


@dataclass(frozen=True)
class AddingTask(Source):
    """The adding problem: sum the two marked numbers in a sequence.

    Each step has a number from 0 to 1, and a mark that is 0 or 1.
    """

    kind = "adding"
    can_generate = True

    length: int = setting(20, "Length", "The steps in each sequence.", limits=(2, 500))
    size: int = setting(4000, "Size", "The sequences to train on.", limits=(1, 100_000))

    def describe(self) -> DataDescription:
        credit = "Generated: add the two marked numbers. Always predicting 1 scores 0.17."
        return DataDescription("Adding", credit, (self.length, 2), (1,), (), self.size, _TEST_SIZE)

    def load(self) -> DataArrays:
        return _split(*self.generate(_TEST_SIZE + self.size, seed=0))

    def generate(self, count: int, seed: int = 1) -> tuple[np.ndarray, np.ndarray]:
        rng, half = np.random.default_rng(seed), self.length // 2
        x = np.zeros((count, self.length, 2), np.float32)
        x[:, :, 0] = rng.random((count, self.length), np.float32)
        for low, high in ((0, half), (half, self.length)):
            x[np.arange(count), rng.integers(low, high, count), 1] = 1
        return x, x.prod(2).sum(1, keepdims=True)


@dataclass(frozen=True)
class ReversingTask(Source):
    """The input is a sequence of digits, and the target is the same sequence reversed."""

    kind = "reversing"
    can_generate = True
    title: ClassVar[str] = "Reversing"
    credit: ClassVar[str] = "Generated: write a row of digits backwards."

    length: int = setting(8, "Length", "The digits in each sequence.", limits=(2, 500))
    size: int = setting(4000, "Size", "The sequences to train on.", limits=(1, 100_000))

    def describe(self) -> DataDescription:
        shape = (self.length,)
        return DataDescription(
            self.title, self.credit, shape, shape, _DIGITS, self.size, _TEST_SIZE, tokens=_DIGITS
        )

    def load(self) -> DataArrays:
        return _split(*self.generate(_TEST_SIZE + self.size, seed=0))

    def generate(self, count: int, seed: int = 1) -> tuple[np.ndarray, np.ndarray]:
        x = np.random.default_rng(seed).integers(0, 10, (count, self.length))
        return x, x[:, ::-1].copy()


class SortingTask(ReversingTask):
    """The input is a sequence of digits, and the target is the same digits in rising order."""

    kind = "sorting"
    title = "Sorting"
    credit = "Generated: sort a row of digits."

    def generate(self, count: int, seed: int = 1) -> tuple[np.ndarray, np.ndarray]:
        x, _ = super().generate(count, seed)
        return x, np.sort(x)


def _split(x: np.ndarray, y: np.ndarray) -> DataArrays:
    return DataArrays(x[_TEST_SIZE:], y[_TEST_SIZE:], x[:_TEST_SIZE], y[:_TEST_SIZE])
