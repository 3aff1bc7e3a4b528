"""Statistics of a tensor. Each is reduced on the tensor's own device."""

from collections.abc import Sequence
from itertools import count
from math import ceil, gcd

import numpy as np

from engine import Tensor, foreach, from_numpy
from playground.model.planning.planned import PlannedNode

QUANTILES = (0, 0.067, 0.159, 0.309, 0.5, 0.691, 0.841, 0.933, 1)
"""The quantiles that describe a distribution. For a normal one they are half a deviation apart."""
MAX_SAMPLE_SIZE = 2048
MIN_VALUES_PER_UNIT = 32
"""With fewer values than this, a unit may give only zeros by chance, without being dead."""


def sum_of_squares(values: Tensor) -> Tensor:
    """The sum of the elements' squares, in float64 so that it cannot overflow."""
    if values.is_cuda:
        return foreach.squared_distances([(values, None)])[0]
    with np.errstate(all="ignore"):
        return from_numpy(np.asarray(_squared_distance(values, None)))


def squared_distances(pairs: Sequence[tuple[Tensor, Tensor | None]]) -> Tensor:
    """The `sum_of_squares` of a − b for each pair (a, b), as a vector. None stands for zero."""
    if foreach.are_on_gpu([a for a, _ in pairs]):
        return foreach.squared_distances(pairs)
    with np.errstate(all="ignore"):
        return from_numpy(np.array([_squared_distance(a, b) for a, b in pairs]))


def _squared_distance(a: Tensor, b: Tensor | None) -> float:
    # Most parameters are so small that tensor ops would cost four times as much as NumPy.
    array = a.detach().numpy() if b is None else a.detach().numpy() - b.detach().numpy()
    flat = array.ravel("K").astype(np.float64)
    return float(flat @ flat)


def subsample(values: Tensor) -> Tensor:
    """At most `MAX_SAMPLE_SIZE` elements, at a stride that favours no row or column."""
    return subsamples([values])[0]


def subsamples(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The `subsample` of each tensor, which a GPU copies in one launch."""
    return foreach.clone([_evenly_spaced(values) for values in tensors])


def _evenly_spaced(values: Tensor) -> Tensor:
    size = values.numel()
    stride = next(n for n in count(ceil(size / MAX_SAMPLE_SIZE)) if gcd(n, size) == 1)
    return values.detach().reshape(-1)[::stride]


def quantiles(values: np.ndarray) -> np.ndarray:
    """The values whose ranks are nearest to `QUANTILES`. NaN counts as the greatest."""
    ranks = np.rint(np.multiply(QUANTILES, len(values) - 1)).astype(np.intp)
    return np.sort(values)[ranks].astype(np.float64)


def dead_fraction(node: PlannedNode, output: Tensor) -> Tensor | None:
    """The fraction of units (features or channels) that give 0 for the whole batch.

    It is None if the layer cannot die, or if the batch is too small to tell.
    """
    if not node.layer.can_die or output.numel() < MIN_VALUES_PER_UNIT * node.output.features:
        return None
    axes = [axis for axis in range(output.ndim) if axis != node.output.feature_axis]
    return ((output.amax(axes) == 0) & (output.amin(axes) == 0)).double().mean()


def saturated_fraction(node: PlannedNode, output: Tensor) -> Tensor | None:
    """The fraction of outputs that lie where the layer's curve is nearly flat, if it saturates."""
    if node.layer.saturation is None:
        return None
    middle, distance = node.layer.saturation
    return ((output - middle).abs() > distance).double().mean()
