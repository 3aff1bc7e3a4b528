"""The version of PyTorch that the engine follows, for scripts that print or compare it."""

import operator
import re
from collections.abc import Callable
from typing import Any

__all__ = ["cuda", "hip"]


def _numbers(version: object) -> tuple[int, ...]:
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    return (*map(int, re.findall(r"\d+", text.partition("+")[0])), 0, 0, 0)[:3]


def _by_numbers(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda self, other: compare(_numbers(self), _numbers(other))


class Version(str):
    """Text that is ordered as a version is, so that "2.13" comes after "2.4" and after (2, 4)."""

    __lt__, __le__ = _by_numbers(operator.lt), _by_numbers(operator.le)
    __gt__, __ge__ = _by_numbers(operator.gt), _by_numbers(operator.ge)


__version__ = Version("2.13.0+engine")
cuda = hip = None
"""The toolkits that it was compiled against: none."""
