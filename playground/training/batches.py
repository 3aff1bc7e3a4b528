"""Which samples each step sees."""

from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor
from playground.data import Source, validation
from playground.errors import UserError
from playground.layers import helpers
from playground.model.document import TrainingSettings
from playground.training.network import batch_order
from playground.training.state import Position

_ALL = slice(None)


class BatchLoader:
    """A data set, made ready for the network a batch at a time: as floats it may not fit."""

    def __init__(self, source: Source) -> None:
        self.description, self.dataset = validation.describe(source), validation.load(source)
        data, stored = self.description, self.dataset
        sizes = data.train_size, data.validation_size, data.test_size
        for x, size in zip(
            (stored.x_train, stored.x_validation, stored.x_test), sizes, strict=True
        ):
            if len(x) != size or (size and x.shape[1:] != data.input_shape):
                raise UserError(f"{data.title} is not as the project says. Load it again.")
        self._order: tuple[tuple[int, int], NDArray[Any]] | None = None
        self._baselines: dict[tuple[bool, int], NDArray[Any]] = {}

    def train(self, rows: slice | NDArray[Any] = _ALL) -> tuple[Tensor, Tensor]:
        return self._prepared(self.dataset.x_train[rows], self.dataset.y_train[rows])

    def test(self, rows: slice | list[int] | NDArray[Any] = _ALL) -> tuple[Tensor, Tensor]:
        return self._prepared(self.dataset.x_test[rows], self.dataset.y_test[rows])

    def validation(self, rows: slice | NDArray[Any] = _ALL) -> tuple[Tensor, Tensor]:
        return self._prepared(self.dataset.x_validation[rows], self.dataset.y_validation[rows])

    def validation_rows(self, count: int) -> NDArray[Any]:
        return _fixed_sample(self.description.validation_size, count)

    def train_sample(self, count: int) -> tuple[Tensor, Tensor]:
        """So many training samples, from all over the set, and always the same ones."""
        return self.train(_fixed_sample(self.description.train_size, count))

    def test_rows(self, count: int) -> NDArray[Any]:
        """The places of so many test samples, from all over the set, and always the same ones."""
        size = self.description.test_size
        return _fixed_sample(size, count) if count < size else np.arange(size)

    def _prepared(self, x: NDArray[Any], y: NDArray[Any]) -> tuple[Tensor, Tensor]:
        x = np.ascontiguousarray(self.description.prepare(x))
        return engine.from_numpy(x), engine.from_numpy(np.ascontiguousarray(y))

    def batch_rows(self, position: Position, training: TrainingSettings) -> NDArray[Any]:
        """The places in the training set of a step's samples."""
        key, size = (training.seed, position.epoch), self.description.train_size
        if self._order is None or self._order[0] != key:
            self._order = key, batch_order(*key, size)
        return self._order[1][position.offset : _end(position.offset, training, size)]

    def batch_at(self, position: Position, training: TrainingSettings) -> tuple[Tensor, Tensor]:
        """A step's batch. Flips and shifts draw on the engine's random numbers."""
        x, y = self.train(self.batch_rows(position, training))
        return helpers.augment(x, self.description.flip, self.description.shift), y

    def baseline(self, reconstructs: bool, classifies: bool, count: int) -> NDArray[Any]:
        """How a guess that ignores the input does on `test_rows`.

        That is the accuracy of the commonest class, or the mean target's squared error.
        """
        if (reconstructs, count) not in self._baselines:
            data, unit = self.dataset, self.description.std if reconstructs else 1
            train, test = (
                (data.x_train, data.x_test) if reconstructs else (data.y_train, data.y_test)
            )
            rows = self.test_rows(count)
            parts = (test[rows[at : at + 1024]] for at in range(0, count, 1024))
            if classifies:
                commonest = np.bincount(train.reshape(-1)).argmax()
                found = sum(np.sum(each == commonest) for each in parts) / (count * test[0].size)
            else:
                mean = train.mean(0, np.float64)
                found = sum(((each - mean) ** 2).sum(0) for each in parts) / count / unit**2
            self._baselines[reconstructs, count] = np.asarray(found)
        return self._baselines[reconstructs, count]


def _fixed_sample(size: int, count: int) -> NDArray[Any]:
    return np.sort(np.random.default_rng(0).choice(size, min(count, size), False))


_in_use: WeakValueDictionary[Source, BatchLoader] = WeakValueDictionary()


def load(source: Source) -> BatchLoader:
    """Trainers of the same data share one copy of it."""
    return _in_use.get(source) or _in_use.setdefault(source, BatchLoader(source))


def _end(offset: int, training: TrainingSettings, count: int) -> int:
    """Where a batch ends. A lone last sample joins it, since one sample has no batch statistics."""
    end = offset + training.batch_size
    return count if end + (training.batch_size > 1) >= count else end


def next_position(position: Position, training: TrainingSettings, count: int) -> Position:
    """The position one step on, in a training set of `count` samples."""
    end = _end(position.offset, training, count)
    if end == count:
        return Position(position.step + 1, position.epoch + 1, 0)
    return replace(position, step=position.step + 1, offset=end)
