"""Loading a data set, and choosing the samples of each step's batch."""

from collections.abc import Mapping
from weakref import WeakValueDictionary

import numpy as np

import engine
from engine import Tensor
from playground.data import DataDescription, Source, validation
from playground.data.source import INPUT_FIELD, SUBSETS, broadcastable
from playground.data.split_source import count_labels
from playground.errors import UserError
from playground.layers import helpers
from playground.model.document import TrainingSettings
from playground.model.planning.program import Head
from playground.training.network import batch_order
from playground.training.state import Position

Batch = Mapping[str, Tensor]
"""Some samples, prepared for the network: a tensor for each field."""
_Rows = slice | list[int] | np.ndarray
_ALL = slice(None)


def batch_size(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def prepare(data: DataDescription, stored: Mapping[str, np.ndarray]) -> Batch:
    """Make a batch of some fields' arrays, which are in their stored form."""
    arrays = ((name, data.fields[name].prepare(x)) for name, x in stored.items())
    return {name: engine.from_numpy(np.ascontiguousarray(x)) for name, x in arrays}


class BatchLoader:
    """A data set, prepared one batch at a time because as floats it may not fit in memory."""

    def __init__(self, source: Source) -> None:
        self.description, self.dataset = validation.describe(source), validation.load(source)
        data = self.description
        self._subsets = {name: self.dataset.subset(name) for name in SUBSETS}
        for arrays, size in zip(self._subsets.values(), data.sizes, strict=True):
            shapes = {name: x.shape for name, x in arrays.items() if len(x)}
            if shapes != {name: (size, *x.shape) for name, x in data.fields.items() if size}:
                raise UserError(f"{data.title} is not as the project says. Load it again.")
        self._order: tuple[tuple[int, int], np.ndarray] | None = None
        self._baselines: dict[tuple[str, int], np.ndarray] = {}
        self._label_counts: dict[str, np.ndarray] = {}

    def train(self, rows: _Rows = _ALL) -> Batch:
        return self._fetch("train", rows)

    def test(self, rows: _Rows = _ALL) -> Batch:
        return self._fetch("test", rows)

    def validation(self, rows: _Rows = _ALL) -> Batch:
        return self._fetch("validation", rows)

    def validation_rows(self, count: int) -> np.ndarray:
        return _fixed_sample(self.description.validation_size, count)

    def train_rows(self, count: int) -> np.ndarray:
        """Return the indices of `count` random training samples, the same on every call."""
        return _fixed_sample(self.description.train_size, count)

    def train_sample(self, count: int) -> Batch:
        return self.train(self.train_rows(count))

    def test_rows(self, count: int) -> np.ndarray:
        """Return the indices of `count` random test samples, the same on every call."""
        size = self.description.test_size
        return _fixed_sample(size, count) if count < size else np.arange(size)

    def _fetch(self, subset: str, rows: _Rows) -> Batch:
        return prepare(self.description, {k: x[rows] for k, x in self._subsets[subset].items()})

    def batch_rows(self, position: Position, training: TrainingSettings) -> np.ndarray:
        """Return the indices, in the training set, of a step's samples."""
        key, size = (training.seed, position.epoch), self.description.train_size
        if self._order is None or self._order[0] != key:
            self._order = key, batch_order(*key, size)
        return self._order[1][position.offset : _batch_end(position.offset, training, size)]

    def batch_at(self, position: Position, training: TrainingSettings) -> Batch:
        """Return a step's batch. Its augmentation uses the engine's random numbers."""
        batch, data = self.train(self.batch_rows(position, training)), self.description
        return {**batch, INPUT_FIELD: helpers.augment(batch[INPUT_FIELD], data.flip, data.shift)}

    def label_counts(self, head: Head) -> np.ndarray:
        """Count the training labels of each of a head's classes."""
        if head.field not in self._label_counts:
            counts = count_labels(self._subsets["train"][head.field], len(head.classes))
            self._label_counts[head.field] = np.array(counts)
        return self._label_counts[head.field]

    def test_variance(self, head: Head, count: int) -> np.ndarray:
        """Return the variance, over `test_rows`, of each prepared value of a head's target."""
        targets = self._subsets["test"][head.field][self.test_rows(count)]
        std = broadcastable(self.description.fields[head.field].std)
        return np.asarray(targets.var(0, np.float64) / std**2)

    def baseline(self, head: Head, count: int) -> np.ndarray:
        """Score a baseline that ignores the input on `test_rows`.

        The score is the accuracy of the majority class, or the squared error of the mean target.
        """
        if (key := (head.field, count)) not in self._baselines:
            train, test = (self._subsets[subset][head.field] for subset in ("train", "test"))
            rows = self.test_rows(count)
            std = broadcastable(self.description.fields[head.field].std)
            chunks = (test[rows[start : start + 1024]] for start in range(0, count, 1024))
            if head.is_classification:
                majority = self.label_counts(head).argmax()
                score = sum(np.sum(y == majority) for y in chunks) / (count * test[0].size)
            else:
                mean = train.mean(0, np.float64)
                score = sum(((y - mean) ** 2).sum(0) for y in chunks) / count / std**2
            self._baselines[key] = np.asarray(score)
        return self._baselines[key]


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
