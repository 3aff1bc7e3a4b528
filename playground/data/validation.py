"""A validation set for any data, so that the app never chooses anything on the test set.

Users' data has its own. Other data gets one while `Source.validating` is set: generated data draws
new samples, and the rest holds out some of its training samples.
"""

from dataclasses import replace

import numpy as np

from playground.data.source import DataArrays, DataDescription, Source
from playground.data.splitting import VALIDATION_FRACTION


def with_validation(source: Source) -> Source:
    """Return the source, marked to get a validation set if it has none."""
    return source if describe(source).validation_size else replace(source, validating=True)


def describe(source: Source) -> DataDescription:
    """Describe a source, including any validation set that is added to it."""
    data = source.describe()
    if data.validation_size or not source.validating:
        return data
    if source.can_generate or data.train_size < 2:
        return replace(data, validation_size=data.test_size)
    count = max(1, round(data.train_size * VALIDATION_FRACTION))
    return replace(data, train_size=data.train_size - count, validation_size=count)


def load(source: Source) -> DataArrays:
    """Load a source, including any validation set that is added to it."""
    whole, wanted, data = source.describe(), describe(source), source.load()
    if whole == wanted:
        return data
    if whole.train_size == wanted.train_size:  # A single sample has to serve as every subset.
        x, y = data.x_test, data.y_test
        if source.can_generate:
            x, y = source.generate(wanted.validation_size)
        return DataArrays(data.x_train, data.y_train, data.x_test, data.y_test, x, y)
    order = np.random.default_rng(0).permutation(len(data.x_train))
    held_out, kept = map(np.sort, np.split(order, [wanted.validation_size]))
    x, y = data.x_train, data.y_train
    extra = dict(data.extra)
    for subset, rows in (("train", kept), ("validation", held_out)):
        extra[subset] = {name: array[rows] for name, array in data.extra.get("train", {}).items()}
    arrays = x[kept], y[kept], data.x_test, data.y_test, x[held_out], y[held_out]
    return DataArrays(*arrays, extra=extra)
