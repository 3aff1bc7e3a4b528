"""What is measured of a tensor. Each is reduced on the tensor's own device."""

from itertools import count
from math import ceil, gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine import Tensor
from playground.layers import Layer, ReLU, Sigmoid, Tanh
from playground.model.planning.plan import PlannedNode

QUANTILES = (0, 0.067, 0.159, 0.309, 0.5, 0.691, 0.841, 0.933, 1)
"""The quantiles that describe a distribution. For a normal one they are half a deviation apart."""
MAX_SAMPLE_SIZE = 2048
MIN_VALUES_PER_UNIT = 32
"""A unit that is silent for fewer values than this may only have been unlucky."""

_FEW = 10_000
_FLAT: dict[type[Layer], tuple[float, float]] = {Tanh: (0.0, 0.98), Sigmoid: (0.5, 0.49)}
"""A curve's middle, and how far from it the slope has fallen to 4% of what it is there."""


def sum_of_squares(values: Tensor) -> Tensor:
    """The sum of the elements' squares, in float64 so that it cannot overflow."""
    wide = values.detach().double()
    if wide.numel() < _FEW:
        return wide.square().sum()
    return wide.reshape(-1) @ wide.reshape(-1)  # Slower to start, but it makes no second copy.


def subsample(values: Tensor) -> Tensor:
    """At most `SAMPLED` elements, at a stride that favours no row or column."""
    size = values.numel()
    stride = next(each for each in count(ceil(size / MAX_SAMPLE_SIZE)) if gcd(each, size) == 1)
    return values.detach().reshape(-1)[::stride].clone()


def quantiles(values: NDArray[Any]) -> NDArray[Any]:
    """The values nearest to `SHARES` of the way from least to greatest. NaN counts as greatest."""
    ranks = np.rint(np.multiply(QUANTILES, len(values) - 1)).astype(np.intp)
    return np.sort(values)[ranks].astype(np.float64)


def can_die(layer: Layer) -> bool:
    return isinstance(layer, ReLU)


def can_saturate(layer: Layer) -> bool:
    return type(layer) in _FLAT


def dead_fraction(step: PlannedNode, output: Tensor) -> Tensor | None:
    """Of a ReLU's units (features or channels), those that give 0 for the whole batch."""
    if not can_die(step.layer) or output.numel() < MIN_VALUES_PER_UNIT * step.output.features:
        return None
    others = [axis for axis in range(output.ndim) if axis != step.output.feature_axis]
    return (output.amax(others) == 0).double().mean()


def saturated_fraction(step: PlannedNode, output: Tensor) -> Tensor | None:
    """Of a Tanh's or a Sigmoid's values, those that lie where it is nearly flat."""
    if not can_saturate(step.layer):
        return None
    middle, reach = _FLAT[type(step.layer)]
    return ((output - middle).abs() > reach).double().mean()
