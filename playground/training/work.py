"""Long work that is done a little at a time, so that it can be watched and dropped."""

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Work = Generator[float, None, T]
"""It yields the share that is done."""


def run_to_end(work: Work[T], progress: Callable[[float], object] | None = None) -> T:
    while True:
        try:
            share = next(work)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        if progress:
            progress(share)
