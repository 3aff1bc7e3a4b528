"""The samples that a run's weights have been trained on, and on which they may never be scored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.data import Source
from playground.data.splitting import Keys, is_in, unique_keys
from playground.errors import UserError
from playground.training import batches
from playground.training.batches import BatchLoader

NEW_SPLIT_MESSAGE = (
    "The data is split anew, and these weights may have been trained on samples that would now "
    "score them. So a new run starts"
)

_PROBES, _NEAR = 128, 0.6
"""How many samples are compared with the training set; and how many times the distance to the
second nearest that to the nearest must be at most, for a sample to pass for an altered copy."""


@dataclass(frozen=True)
class TrainedSamples:
    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint64))
    """Of the training samples of all the data before `source`. A project file keeps these."""
    source: Source | None = None
    """The data of the latest steps."""

    def after_training_on(self, source: Source) -> "TrainedSamples":
        if self.source is not None and self.source.identity() == source.identity():
            return TrainedSamples(self.keys, source)
        return TrainedSamples(self.all_keys, source)

    @cached_property
    def all_keys(self) -> Keys:
        """Data that can no longer be loaded adds none."""
        try:
            latest = [_keys(self.source, batches.load(self.source))[0]] if self.source else []
        except UserError:
            latest = []
        return unique_keys(np.concatenate([self.keys, *latest]))

    def leaks_into(self, source: Source) -> bool:
        """Whether some of its validation or test samples have been trained on, or may have been."""
        if self.source is None and not self.keys.size:
            return False
        if self.source is not None and self.source.identity() == source.identity():
            return False
        new = batches.load(source)
        train, held = _keys(source, new)
        held = held[~is_in(held, train)]  # Data with a sample on both sides says so itself.
        if is_in(held, self.keys).any():
            return True
        if self.source is None:
            return False
        try:
            old = batches.load(self.source)
        except UserError:  # Its images have gone or changed, so nothing can be ruled out.
            return type(source) is type(self.source)
        known = _keys(self.source, old)
        if is_in(held, known[0]).any() or source.may_leak_from(self.source):
            return True
        return _has_altered_copies(old, known, new, _keys(source, new))


def _keys(source: Source, data: BatchLoader) -> tuple[Keys, Keys]:
    return source.sample_keys(data.dataset)


class _View(NamedTuple):
    """A way to compare samples: as rows of numbers on some scale."""

    data: BatchLoader
    scaled: Callable[[NDArray[Any]], NDArray[Any]]

    def flat(self, x: NDArray[Any]) -> NDArray[Any]:
        return self.scaled(x).reshape(len(x), -1).astype(np.float64, copy=False)


def _as_prepared(data: BatchLoader) -> _View:
    return _View(data, data.description.prepare)


def _as_standardised(data: BatchLoader) -> _View:
    """By all of its own samples, so that a change of units makes no difference."""
    stored = data.dataset
    sides = stored.x_train, stored.x_validation, stored.x_test
    parts = [x[start : start + 1024] for x in sides for start in range(0, len(x), 1024)]
    count = sum(map(len, parts))
    mean = sum(x.sum(0, np.float64) for x in parts) / count
    variance = sum(((x - mean) ** 2).sum(0) for x in parts) / count
    std = np.where(variance > 1e-12, np.sqrt(variance), 1)
    return _View(data, lambda x: (x - mean) / std)


def _has_altered_copies(
    old: BatchLoader, old_keys: tuple[Keys, Keys], new: BatchLoader, new_keys: tuple[Keys, Keys]
) -> bool:
    """Numbers rounded or converted, and images saved again have new keys, and may change sides.

    They show as held-out samples that are new, yet lie next to a training sample that has gone.
    How often that happens by chance is measured on the samples that were held out before.
    """
    ours, theirs = old.description, new.description
    counts = ours.train_size, theirs.validation_size + theirs.test_size
    alike = ours.input_shape == theirs.input_shape and not (ours.tokens or theirs.tokens)
    if not alike or (len(old_keys[0]), len(new_keys[1])) != counts:
        return False
    keys, rows = np.unique(old_keys[0], return_index=True)
    gone = ~is_in(keys, np.concatenate(new_keys))
    unknown = np.flatnonzero(~is_in(new_keys[1], np.concatenate(old_keys)))[:_PROBES]
    if not (gone.any() and unknown.size and len(rows) > 1):
        return False
    controls = np.arange(min(_PROBES, ours.validation_size + ours.test_size))
    for before, after in (map(view, (old, new)) for view in (_as_prepared, _as_standardised)):
        probes = np.vstack([_held_out(after, unknown), _held_out(before, controls)])
        nearest, near = _nearest(before, rows, probes)
        found = np.sum((near & gone[nearest])[: len(unknown)])
        chance = (near[len(unknown) :].sum() + 1) / (len(controls) + 2) * gone.mean()
        spread = sqrt(chance * (1 - chance) * len(unknown) * (1 + len(unknown) / len(controls)))
        if found > chance * len(unknown) + 3 * spread:
            return True
    return False


def _held_out(view: _View, places: NDArray[Any]) -> NDArray[Any]:
    """Validation samples are counted first, and then test samples, as in `Source.keys`."""
    first, second = view.data.dataset.x_validation, view.data.dataset.x_test
    samples = [first[at] if at < len(first) else second[at - len(first)] for at in places]
    return view.flat(np.array(samples))


def _nearest(
    view: _View, rows: NDArray[Any], probes: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each probe: the nearest of these training samples, and whether no other comes close."""
    best, places = np.full((len(probes), 2), np.inf), np.zeros(len(probes), np.intp)
    size = max(2, min(8192, 2**22 // probes.shape[1]))
    for start in range(0, len(rows), size):
        x = view.flat(view.data.dataset.x_train[rows[start : start + size]])
        squares = (probes**2).sum(1)[:, None] - 2 * probes @ x.T + (x**2).sum(1)
        places = np.where(squares.min(1) < best[:, 0], start + squares.argmin(1), places)
        best = np.partition(np.hstack([best, squares]), 1, axis=1)[:, :2]
    return places, best[:, 0] < _NEAR**2 * best[:, 1]
