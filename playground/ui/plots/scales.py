"""Axis ranges that end on round numbers.

They move in jumps, which keeps a live plot steady and lets pyqtgraph reuse the axes it has drawn.
"""

from dataclasses import dataclass
from math import ceil, floor, log10

from playground.ui.text import round_number

_TINY = 1e-300


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]


def linear(largest: float, intervals: int) -> Scale:
    """From zero to a little past `largest`, in at most so many intervals."""
    high = _round_up(largest if largest > _TINY else 1, (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    stride = _round_up(high / intervals, (1, 2, 5))
    ticks = (stride * index for index in range(floor(high / stride + 1e-9) + 1))
    return Scale(0, high, tuple((tick, round_number(tick)) for tick in ticks))


def logarithmic(least: float, greatest: float, intervals: int) -> Scale:
    """Whole powers of ten. The arguments and the result are exponents."""
    low = floor(least)
    high = max(ceil(greatest), low + 1)
    powers = range(high, low - 1, -ceil((high - low) / intervals))
    return Scale(low, high, tuple((power, round_number(10.0**power)) for power in powers))


def _round_up(value: float, mantissas: tuple[float, ...]) -> float:
    power = 10.0 ** floor(log10(value))
    return next((m * power for m in mantissas if m * power >= value), 10 * power)
