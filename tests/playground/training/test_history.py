"""A series stays small however long a run is."""

import numpy as np
import pytest

from playground.training.metrics.history import Series


def test_a_long_run_stays_small_and_keeps_its_extremes_and_its_mean():
    values, series = np.random.default_rng(0).random(50_000), Series()
    values[123] = 99
    for step, value in enumerate(values, start=1):
        series.append(step, value)
    _, counts, low, mean, high = series.table.T
    assert len(series.table) <= 4096
    assert (counts.sum(), low.min(), high.max()) == (len(values), values.min(), 99)
    assert (mean * counts).sum() == pytest.approx(values.sum())
    assert mean[-1000:].tolist() == values[-1000:].tolist()
    curve = series.curve(300)
    assert 100 < len(curve.steps) <= 300
    assert (np.diff(curve.steps) > 0).all()
    assert curve.high.argmax() == 0


def test_a_short_run_is_drawn_exactly():
    series = Series()
    series.append(1, 0.5)
    series.append(2, float("inf"))
    curve = Series(series.table).curve(300)
    assert (curve.steps.tolist(), curve.mean.tolist()) == ([1, 2], [0.5, float("inf")])
