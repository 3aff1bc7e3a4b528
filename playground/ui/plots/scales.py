"""Axis ranges and ticks on round numbers.

The ranges change in jumps, which keeps a live plot steady and lets pyqtgraph reuse its axes.
"""

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any

import numpy as np

from playground.data.readers.times import to_datetimes
from playground.ui.widgets.formatting import format_number, format_tick

_TINY = 1e-300
_MAX_DIGITS = 6
"""With more digits than this, float32 numbers differ only by rounding."""


@dataclass(frozen=True)
class AxisScale:
    """The range of an axis, and its ticks as (value, label)."""

    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    @property
    def length(self) -> float:
        return self.high - self.low

    def fraction(self, value: Any) -> Any:
        """Return the position of a value, or of each in an array: 0 at `low` and 1 at `high`."""
        return (np.asarray(value, float) - self.low) / self.length

    def value(self, fraction: float) -> float:
        return self.low + fraction * self.length


def finite_range(values: np.ndarray) -> tuple[float, float]:
    """Return the minimum and maximum of the finite values, or zeros if there are none."""
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def format_bounds(
    low: float, high: float, digits: int = 3, *, signed: bool = False
) -> tuple[str, str]:
    """Format both ends of a range, with more digits if needed to tell them apart."""
    for precision in range(digits, _MAX_DIGITS + 1):
        first, last = (format_number(end, precision, signed=signed) for end in (low, high))
        if first != last:
            return first, last
    return format_number(low, digits, signed=signed), format_number(low, digits, signed=signed)


def format_range(low: float, high: float, digits: int = 3, *, signed: bool = False) -> str:
    """Describe a range in words, as "from 1.0 to 2.0" or as "all 1.0" if its ends are equal."""
    first, last = format_bounds(low, high, digits, signed=signed)
    return f"all {first}" if first == last else f"from {first} to {last}"


def format_value(value: float | None) -> str:
    """Format the value under the pointer: five significant digits, with a sign."""
    return format_number(value, 5, signed=True)


def max_abs(values: np.ndarray) -> float:
    """Return the largest finite absolute value."""
    return max(map(abs, finite_range(values)))


def exact(low: float, high: float, intervals: int) -> AxisScale:
    """Return a scale from exactly `low` to `high`, with ticks on round numbers."""
    stride = _round_up((high - low) / (intervals + 1), (1, 2, 5))
    indices = range(ceil(low / stride - 1e-9), floor(high / stride + 1e-9) + 1)
    return AxisScale(low, high, tuple((i * stride, format_tick(i * stride)) for i in indices))


def plain_numbers(low: float, high: float, intervals: int) -> AxisScale:
    """Return `exact`, with labels that are written out, as years must be."""
    ticks = exact(low, high, intervals).ticks
    return AxisScale(low, high, tuple((value, f"{value:.12g}") for value, _ in ticks))


def dates(low: float, high: float, intervals: int) -> AxisScale:
    """Return a scale of days since 1970, with ticks on whole years, months, days or less."""
    ends = to_datetimes(np.array([low, high]))
    for unit in ("Y", "M", "D", "h", "m", "s", "ms"):
        first, last = ends.astype(f"datetime64[{unit}]")
        if (count := int((last - first).astype(int))) >= 2:
            break
    moments = np.arange(first + 1, last + 1, max(1, ceil(count / intervals)))
    days = (moments - np.datetime64(0, "ms")) / np.timedelta64(1, "D")
    texts = map(str, moments.astype("datetime64[m]") if unit == "h" else moments)
    labels = (text.rpartition("T")[2] for text in texts)
    return AxisScale(low, high, tuple(zip(days.tolist(), labels, strict=True)))


def padded(low: float, high: float, intervals: int) -> AxisScale:
    """Return a scale from a little below `low` to a little above `high`, which may be equal."""
    min_range = 1e-3 * max(abs(low), abs(high)) or 1
    if high == low:  # Fine ticks would suggest differences where there are none.
        min_range = abs(low) / 2 or 1
    if high - low < min_range:
        low, high = low - min_range, high + min_range
    unit = _round_up((high - low) / 12, (1, 2, 5))
    return exact(floor(low / unit) * unit, ceil(high / unit) * unit, intervals)


def covering(values: np.ndarray) -> AxisScale:
    """Return a padded scale that covers all the finite `values`."""
    return padded(*finite_range(values), 4)


def from_zero(maximum: float, intervals: int) -> AxisScale:
    """Return a scale from zero to a little past `maximum`, in at most `intervals` intervals."""
    high = _round_up(maximum if maximum > _TINY else 1, (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    return exact(0, high, intervals - 1)


def logarithmic(minimum: float, maximum: float, intervals: int) -> AxisScale:
    """Return a scale between whole powers of ten. The arguments and the result are exponents."""
    low = floor(minimum)
    high = max(ceil(maximum), low + 1)
    powers = range(high, low - 1, -ceil((high - low) / intervals))
    return AxisScale(low, high, tuple((power, format_tick(10.0**power)) for power in powers))


def symlog(values: Any, linear_exponent: int) -> np.ndarray:
    """Apply the symmetric log transform: nearly linear within ±10^linear_exponent."""
    return np.asarray(np.sign(values) * np.log10(1 + np.abs(values) / 10.0**linear_exponent))


def symmetric_logarithmic(maximum: float, linear_exponent: int) -> AxisScale:
    """Return a scale for values up to ±`maximum` that were transformed by `symlog`."""
    top = max(linear_exponent + 1, ceil(log10(maximum or _TINY)))
    stride = ceil((top - linear_exponent) / 3)
    powers = [10.0**exponent for exponent in range(top, linear_exponent, -stride)]
    values = 0, *powers, *(-power for power in powers)
    ticks = tuple((float(symlog(value, linear_exponent)), format_tick(value)) for value in values)
    return AxisScale(-ticks[1][0], ticks[1][0], ticks)


def _round_up(value: float, mantissas: tuple[float, ...]) -> float:
    """Return the smallest number ≥ `value` that is one of `mantissas` times a power of ten."""
    power = 10.0 ** floor(log10(value))
    return next((m * power for m in mantissas if m * power >= value), 10 * power)
