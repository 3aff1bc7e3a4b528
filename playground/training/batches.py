"""Loading a data set, and choosing the samples of each step's batch."""

from weakref import WeakValueDictionary

import numpy as np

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
    """A data set, prepared one batch at a time because as floats it may not fit in memory."""

    def __init__(self, source: Source) -> None:
        self.description, self.dataset = validation.describe(source), validation.load(source)
        data, dataset = self.description, self.dataset
        inputs = dataset.x_train, dataset.x_validation, dataset.x_test
        sizes = data.train_size, data.validation_size, data.test_size
        for x, size in zip(inputs, sizes, strict=True):
            if len(x) != size or (size and x.shape[1:] != data.input_shape):
                raise UserError(f"{data.title} is not as the project says. Load it again.")
        self._order: tuple[tuple[int, int], np.ndarray] | None = None
        self._baselines: dict[tuple[bool, int], np.ndarray] = {}

    def train(self, rows: slice | np.ndarray = _ALL) -> tuple[Tensor, Tensor]:
        return self._to_tensors(self.dataset.x_train[rows], self.dataset.y_train[rows])

    def test(self, rows: slice | list[int] | np.ndarray = _ALL) -> tuple[Tensor, Tensor]:
        return self._to_tensors(self.dataset.x_test[rows], self.dataset.y_test[rows])

    def validation(self, rows: slice | np.ndarray = _ALL) -> tuple[Tensor, Tensor]:
        return self._to_tensors(self.dataset.x_validation[rows], self.dataset.y_validation[rows])

    def validation_rows(self, count: int) -> np.ndarray:
        return _fixed_sample(self.description.validation_size, count)

    def train_sample(self, count: int) -> tuple[Tensor, Tensor]:
        """Return `count` training samples, drawn at random but the same on every call."""
        return self.train(_fixed_sample(self.description.train_size, count))

    def test_rows(self, count: int) -> np.ndarray:
        """Return the indices of `count` random test samples, the same on every call."""
        size = self.description.test_size
        return _fixed_sample(size, count) if count < size else np.arange(size)

    def _to_tensors(self, x: np.ndarray, y: np.ndarray) -> tuple[Tensor, Tensor]:
        x = np.ascontiguousarray(self.description.prepare(x))
        return engine.from_numpy(x), engine.from_numpy(np.ascontiguousarray(y))

    def batch_rows(self, position: Position, training: TrainingSettings) -> np.ndarray:
        """Return the indices, in the training set, of a step's samples."""
        key, size = (training.seed, position.epoch), self.description.train_size
        if self._order is None or self._order[0] != key:
            self._order = key, batch_order(*key, size)
        return self._order[1][position.offset : _batch_end(position.offset, training, size)]

    def batch_at(self, position: Position, training: TrainingSettings) -> tuple[Tensor, Tensor]:
        """Return a step's batch. Its augmentation uses the engine's random numbers."""
        x, y = self.train(self.batch_rows(position, training))
        return helpers.augment(x, self.description.flip, self.description.shift), y

    def baseline(self, reconstructs: bool, is_classification: bool, count: int) -> np.ndarray:
        """Score a baseline that ignores the input on `test_rows`.

        The score is the accuracy of the majority class, or the squared error of the mean target.
        """
        if (reconstructs, count) not in self._baselines:
            data = self.dataset
            if reconstructs:
                train, test, std = data.x_train, data.x_test, self.description.std
            else:
                train, test, std = data.y_train, data.y_test, 1
            rows = self.test_rows(count)
            chunks = (test[rows[start : start + 1024]] for start in range(0, count, 1024))
            if is_classification:
                majority = np.bincount(train.reshape(-1)).argmax()
                score = sum(np.sum(y == majority) for y in chunks) / (count * test[0].size)
            else:
                mean = train.mean(0, np.float64)
                score = sum(((y - mean) ** 2).sum(0) for y in chunks) / count / std**2
            self._baselines[reconstructs, count] = np.asarray(score)
        return self._baselines[reconstructs, count]


def _fixed_sample(size: int, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(size, min(count, size), False))


_loaders: WeakValueDictionary[Source, BatchLoader] = WeakValueDictionary()


def load(source: Source) -> BatchLoader:
    """Load a data set. Trainers of the same data share one copy."""
    return _loaders.get(source) or _loaders.setdefault(source, BatchLoader(source))


def _batch_end(offset: int, training: TrainingSettings, count: int) -> int:
    """Find where a batch ends. A lone last sample joins it, as it has no batch statistics."""
    end = offset + training.batch_size
    leaves_one_sample = end == count - 1 and training.batch_size > 1
    return count if end >= count or leaves_one_sample else end


def next_position(position: Position, training: TrainingSettings, count: int) -> Position:
    """Return the position after one more step, in a training set of `count` samples."""
    end = _batch_end(position.offset, training, count)
    if end == count:
        return Position(position.step + 1, position.epoch + 1, 0)
    return Position(position.step + 1, position.epoch, end)
