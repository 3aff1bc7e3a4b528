"""Data leakage: detecting that a run's weights were trained on samples that would score them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np

from playground.data import Source
from playground.data.splitting import Keys, is_in, unique_keys
from playground.errors import UserError
from playground.training import batches
from playground.training.batches import BatchLoader

NEW_SPLIT_MESSAGE = (
    "The data is split anew, and these weights may have been trained on samples that would now "
    "score them. So a new run starts"
)

_MAX_QUERIES = 128
"""How many held-out samples are compared with the training set."""
_MAX_DISTANCE_RATIO = 0.6
"""A sample counts as an altered copy of its nearest neighbour if the distance to that, over the
distance to the second nearest, is below this."""


@dataclass(frozen=True)
class TrainedSamples:
    """The samples that a run's weights have been trained on."""

    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint64))
    """The hashes of the training samples of all data before `source`. A project file keeps them."""
    source: Source | None = None
    """The data of the latest steps."""

    def _is_latest(self, source: Source) -> bool:
        return self.source is not None and self.source.identity() == source.identity()

    def after_training_on(self, source: Source) -> "TrainedSamples":
        return TrainedSamples(self.keys if self._is_latest(source) else self.all_keys, source)

    @cached_property
    def all_keys(self) -> Keys:
        """`keys` together with the training samples of `source`, if that can still be loaded."""
        keys = [self.keys]
        with suppress(UserError):
            if self.source:
                keys.append(self.source.sample_keys(batches.load(self.source).dataset)[0])
        return unique_keys(np.concatenate(keys))

    def leaks_into(self, source: Source) -> bool:
        """Whether validation or test samples of `source` were trained on, or may have been."""
        if self._is_latest(source) or (self.source is None and not self.keys.size):
            return False
        new = batches.load(source)
        train, held_out = new_keys = source.sample_keys(new.dataset)
        # A sample that is in two splits of the same data is reported by that data itself.
        held_out = held_out[~is_in(held_out, train)]
        if is_in(held_out, self.keys).any():
            return True
        if self.source is None:
            return False
        try:
            old = batches.load(self.source)
        except UserError:  # Its images have gone or changed, so nothing can be ruled out.
            return type(source) is type(self.source)
        old_keys = self.source.sample_keys(old.dataset)
        if is_in(held_out, old_keys[0]).any() or source.may_leak_from(self.source):
            return True
        return _has_altered_copies(old, old_keys, new, new_keys)


class _ScaledData(NamedTuple):
    """A data set, with a scaling under which its samples are compared as rows of numbers."""

    data: BatchLoader
    scaled: Callable[[np.ndarray], np.ndarray]

    def flat(self, x: np.ndarray) -> np.ndarray:
        return self.scaled(x).reshape(len(x), -1).astype(np.float64, copy=False)


def _as_prepared(data: BatchLoader) -> _ScaledData:
    return _ScaledData(data, data.description.prepare)


def _as_standardized(data: BatchLoader) -> _ScaledData:
    """Standardize by all of the data's own samples, so that a change of units has no effect."""
    dataset = data.dataset
    splits = dataset.x_train, dataset.x_validation, dataset.x_test
    chunks = [x[start : start + 1024] for x in splits for start in range(0, len(x), 1024)]
    count = sum(map(len, chunks))
    mean = sum(x.sum(0, np.float64) for x in chunks) / count
    variance = sum(((x - mean) ** 2).sum(0) for x in chunks) / count
    std = np.where(variance > 1e-12, np.sqrt(variance), 1)
    return _ScaledData(data, lambda x: (x - mean) / std)


def _has_altered_copies(
    old: BatchLoader, old_keys: tuple[Keys, Keys], new: BatchLoader, new_keys: tuple[Keys, Keys]
) -> bool:
    """Detect old training samples that are held out in the new data, in a slightly altered form.

    Numbers that were rounded or converted, and images that were saved again, have new keys and so
    may change splits. They show as new held-out samples that lie next to a training sample that has
    gone. How often that happens by chance is measured on the samples that were held out before.
    """
    was, now = old.description, new.description
    counts = was.train_size, now.validation_size + now.test_size
    is_comparable = was.input_shape == now.input_shape and not (was.tokens or now.tokens)
    if not is_comparable or (len(old_keys[0]), len(new_keys[1])) != counts:
        return False
    keys, rows = np.unique(old_keys[0], return_index=True)
    is_removed = ~is_in(keys, np.concatenate(new_keys))
    unknown = np.flatnonzero(~is_in(new_keys[1], np.concatenate(old_keys)))[:_MAX_QUERIES]
    if not (is_removed.any() and unknown.size and len(rows) > 1):
        return False
    controls = np.arange(min(_MAX_QUERIES, was.validation_size + was.test_size))
    for scale in (_as_prepared, _as_standardized):
        before, after = scale(old), scale(new)
        queries = np.vstack([_held_out(after, unknown), _held_out(before, controls)])
        nearest, is_close = _nearest(before, rows, queries)
        matches = np.sum((is_close & is_removed[nearest])[: len(unknown)])
        chance = (is_close[len(unknown) :].sum() + 1) / (len(controls) + 2) * is_removed.mean()
        std = sqrt(chance * (1 - chance) * len(unknown) * (1 + len(unknown) / len(controls)))
        if matches > chance * len(unknown) + 3 * std:
            return True
    return False


def _held_out(view: _ScaledData, indices: np.ndarray) -> np.ndarray:
    """Fetch held-out samples, counting validation before test as `Source.sample_keys` does."""
    validation, test = view.data.dataset.x_validation, view.data.dataset.x_test
    samples = [validation[i] if i < len(validation) else test[i - len(validation)] for i in indices]
    return view.flat(np.array(samples))


def _nearest(
    view: _ScaledData, rows: np.ndarray, queries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find each query's nearest training sample among `rows`, and whether no other comes close."""
    best, nearest = np.full((len(queries), 2), np.inf), np.zeros(len(queries), np.intp)
    size = max(2, min(8192, 2**22 // queries.shape[1]))
    for start in range(0, len(rows), size):
        x = view.flat(view.data.dataset.x_train[rows[start : start + size]])
        distances = (queries**2).sum(1)[:, None] - 2 * queries @ x.T + (x**2).sum(1)
        nearest = np.where(distances.min(1) < best[:, 0], start + distances.argmin(1), nearest)
        best = np.partition(np.hstack([best, distances]), 1, axis=1)[:, :2]
    return nearest, best[:, 0] < _MAX_DISTANCE_RATIO**2 * best[:, 1]
