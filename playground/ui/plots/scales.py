"""Axis ranges that end on round numbers.

They move in jumps, which keeps a live plot steady and lets pyqtgraph reuse the axes it has drawn.
"""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.ui.widgets.formatting import format_number, format_tick

_TINY = 1e-300
_MAX_DIGITS = 6
"""Beyond these, float32 numbers differ only by rounding."""


@dataclass(frozen=True)
class AxisScale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    @property
    def length(self) -> float:
        return self.high - self.low

    def fraction(self, value: Any) -> Any:
        """How far along it a number is, or each number of an array."""
        return (np.asarray(value, float) - self.low) / self.length

    def value(self, share: float) -> float:
        return self.low + share * self.length


def finite_range(values: NDArray[Any]) -> tuple[float, float]:
    """The least and the greatest of those that are finite, or else zeros."""
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def format_bounds(
    low: float, high: float, digits: int = 3, *, signed: bool = False
) -> tuple[str, str]:
    """Both ends of a range, with more digits if it takes more to tell them apart."""
    for more in range(digits, _MAX_DIGITS + 1):
        if (first := format_number(low, more, signed=signed)) != (
            last := format_number(high, more, signed=signed)
        ):
            return first, last
    return format_number(low, digits, signed=signed), format_number(low, digits, signed=signed)


def format_range(low: float, high: float, digits: int = 3, *, signed: bool = False) -> str:
    """A range in words: "from 1.0 to 2.0", or "all 1.0"."""
    first, last = format_bounds(low, high, digits, signed=signed)
    return f"all {first}" if first == last else f"from {first} to {last}"


def max_abs(values: NDArray[Any]) -> float:
    """The largest finite magnitude."""
    return max(map(abs, finite_range(values)))


def exact(low: float, high: float, intervals: int) -> AxisScale:
    """With ends just where they are asked for."""
    stride = _round_up((high - low) / (intervals + 1), (1, 2, 5))
    places = range(ceil(low / stride - 1e-9), floor(high / stride + 1e-9) + 1)
    return AxisScale(low, high, tuple((at * stride, format_tick(at * stride)) for at in places))


def padded(low: float, high: float, intervals: int) -> AxisScale:
    """From a little under `low` to a little over `high`, which may be equal."""
    least = 1e-3 * max(abs(low), abs(high)) or 1
    if high == low:  # Fine ticks would suggest differences where there are none.
        least = abs(low) / 2 or 1
    if high - low < least:
        low, high = low - least, high + least
    grain = _round_up((high - low) / 12, (1, 2, 5))
    return exact(floor(low / grain) * grain, ceil(high / grain) * grain, intervals)


def from_zero(most: float, intervals: int) -> AxisScale:
    """From zero to a little past `most`, in at most so many intervals."""
    high = _round_up(most if most > _TINY else 1, (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    stride = _round_up(high / intervals, (1, 2, 5))
    ticks = (stride * index for index in range(floor(high / stride + 1e-9) + 1))
    return AxisScale(0, high, tuple((tick, format_tick(tick)) for tick in ticks))


def logarithmic(least: float, greatest: float, intervals: int) -> AxisScale:
    """Whole powers of ten. The arguments and the result are exponents."""
    low = floor(least)
    high = max(ceil(greatest), low + 1)
    powers = range(high, low - 1, -ceil((high - low) / intervals))
    return AxisScale(low, high, tuple((power, format_tick(10.0**power)) for power in powers))


def symlog(values: Any, knee: int) -> NDArray[Any]:
    """Logarithmic each way beyond ±10^knee, and nearly linear within."""
    return np.asarray(np.sign(values) * np.log10(1 + np.abs(values) / 10.0**knee))


def symmetric_logarithmic(most: float, knee: int) -> AxisScale:
    """For what `symlog` gives."""
    top = max(knee + 1, ceil(log10(most or _TINY)))
    powers = [10.0**each for each in range(top, knee, -ceil((top - knee) / 3))]
    values = 0, *powers, *(-each for each in powers)
    ticks = tuple((float(symlog(each, knee)), format_tick(each)) for each in values)
    return AxisScale(-ticks[1][0], ticks[1][0], ticks)


def _round_up(value: float, mantissas: tuple[float, ...]) -> float:
    power = 10.0 ** floor(log10(value))
    return next((m * power for m in mantissas if m * power >= value), 10 * power)
