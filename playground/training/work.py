"""Long work as a generator, so that it can report its progress and be cancelled."""

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Work = Generator[float, None, T]
"""A generator that yields the fraction of its work that is done, and returns its result."""


def run_to_end(work: Work[T], progress: Callable[[float], object] | None = None) -> T:
    """Do all of the work and return its result, passing each fraction to `progress`."""
    while True:
        try:
            fraction = next(work)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        if progress:
            progress(fraction)
