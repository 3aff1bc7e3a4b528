"""The arrays that the op table's expressions may name."""

import numpy as np

_random = np.random.default_rng(0)
NAN, INF = float("nan"), float("inf")


def _normal(*shape):
    return np.asarray(_random.standard_normal(shape))


def _uniform(low, high, *shape):
    return np.asarray(_random.uniform(low, high, shape))


# Ordinary values: no ties, and nothing near a kink, so finite differences are fair.
SMOOTH = {
    "s": _normal(),
    "v": _normal(4),
    "v2": _normal(4),
    "u": _normal(3),
    "col": _normal(3, 1),
    "m": _normal(3, 4),
    "m2": _normal(3, 4),
    "w": _normal(4, 5),
    "sq": _normal(4, 4),
    "cube": _normal(2, 3, 4),
    "stack": _normal(2, 4, 5),
    "pos": _uniform(0.5, 2, 3, 4),
    "unit": _uniform(0.1, 0.9, 3, 4),
    "unit2": _uniform(0.1, 0.9, 3, 4),
    "none": _normal(0, 4),
    "image": _normal(2, 4, 7, 6),
    "filters": _normal(6, 4, 3, 2),
    "halves": _normal(6, 2, 3, 3),
    "b6": _normal(6),
    "signal": _normal(2, 4, 9),
    "taps": _normal(6, 4, 3),
}

AWKWARD = {
    "ties": np.array([[4.0, 1, 4, 0], [0, 0, -2, -2], [1, 1, 1, 1]]),
    "edge": np.array([0.0, -0.0, 1, -1, 0.5, -0.5, 2.5, -3.5]),
    "huge": np.array([-3e8, -1000, -200, -30, 1e-20, 30, 200, 1000, 3e8]),
    "wild": np.array([[NAN, 1, -2, NAN], [INF, -INF, 0, 3], [-INF, -INF, -INF, -INF]]),
    "flat": np.array([[[[1.0, 1, -7, -7], [1, 0, -7, -7], [NAN, 2, INF, -INF], [3, NAN, 0, 0]]]]),
    "single": _normal(3, 4).astype("float32"),
    "double": _normal(3, 4),
    "double0": _normal(),
    # For embeddings whose gradient is, on purpose, not their derivative.
    "tokens": np.array([[1, 0, 3, 1], [3, 1, 0, 0]]),
}
KEEP_THEIR_DTYPE = {"single", "double", "double0"}

DISCRETE = {
    "ints": np.array([[3, -7, 0, 2], [5, 5, -1, 9], [1, 4, -4, 6]]),
    "divisors": np.array([2, -3, 1, 4]),
    "int0": np.array(3),
    "small": np.array([[3, -7, 0, 2]], "int32"),
    "bytes": np.array([0, 7, 200, 255], "uint8"),
    "mask": np.array([[True, False, True, False], [False, False, True, True], [True] * 4]),
    "flags": np.array([True, False, True, True]),
    "rows": np.array([2, 0, 2, 2]),
    "labels": np.array([3, 0, 3]),
    "grid": np.array([[0, 2, 1, 1], [2, 2, 0, 1]]),
    "hidden": np.array([[0, 1, 0, 1, 1], [0, 0, 1, 0, 1], [0, 1, 1, 0, 0]], bool),
    "padding": np.array([[0, 0, 0, 1, 1], [0, 0, 0, 0, 1]], bool),
}

SMOOTH |= {
    "memory": _normal(2, 5, 4),
    "queries": _normal(2, 4, 3, 4),
    "keys": _normal(2, 4, 5, 4),
    "values": _normal(2, 4, 5, 3),
    "volume": _normal(2, 2, 4, 5, 6),
    "blocks": _normal(4, 2, 2, 3, 2),
}

INPUTS = SMOOTH | AWKWARD | DISCRETE
