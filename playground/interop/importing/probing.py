"""What a model and its import are both given for the check, and what is kept of their results."""

import zlib
from collections.abc import Collection, Sequence
from math import ceil
from typing import Any

import numpy as np

RUNNING_STATISTICS = "running_mean", "running_var", "num_batches_tracked"
_SKETCH_SIZE = 512


def stored(values: np.ndarray) -> np.ndarray:
    """A copy of an entry of a `state_dict`, in a type that a project can hold."""
    return values.astype({"f": np.float32, "b": np.bool_}.get(values.dtype.kind, np.int64), "C")


def probed(name: str, values: np.ndarray, parameters: Collection[str]) -> np.ndarray | None:
    """Varied values for a parameter or a running statistic that is still all one number.

    A head of zeros would pass no gradient back, and a scale of ones would hide its own absence.
    """
    is_learned = name in parameters or name.endswith(RUNNING_STATISTICS)
    if not (is_learned and values.dtype.kind == "f" and values.size) or np.ptp(values):
        return None
    rng = np.random.default_rng(zlib.crc32(repr((values.shape, values.flat[0])).encode()))
    return np.asarray(values + rng.uniform(-0.1, 0.1, values.shape) * (abs(values.flat[0]) or 1))


def objective(outputs: Sequence[Any]) -> Any:
    """A number whose gradient differs for each value of the outputs, whatever their layout."""
    return sum((output + 0.5).sin().sum() for output in outputs)


def sketch(gradient: np.ndarray) -> np.ndarray:
    """A few hundred of a gradient's values, and then the root mean square of them all."""
    flat = gradient.reshape(-1)
    picked = flat[:: ceil(flat.size / _SKETCH_SIZE) | 1]
    return np.append(picked, np.sqrt(flat @ flat / max(1, flat.size)))
