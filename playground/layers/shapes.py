"""The shape of one sample, and what its values stand for."""

import re
from enum import Enum

Shape = tuple[int, ...]
"""The shape of one sample: (features,), (steps, features) or (channels, height, width)."""


class ValueType(Enum):
    """What a tensor's values stand for. Messages quote each member's text."""

    NUMBERS = "numbers"
    PROBABILITIES = "values from 0 to 1"
    LOG_PROBABILITIES = "log-probabilities"
    IDS = "token ids"


def format_shape(shape: Shape) -> str:
    return "×".join(map(str, shape)) or "scalar"


def parse_ints(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"-?\d+", text)))


def nearest_divisor(number: int, limit: int) -> int:
    """The largest divisor of `number` that is at most `limit`."""
    return max(divisor for divisor in range(1, limit + 1) if number % divisor == 0)
