"""Keeping the time that watching takes to a small part of a script's own."""

from math import inf
from time import perf_counter

_MIN_STEP_SECONDS = 0.01
"""A quicker step counts as this long, or a small script would hardly be measured at all."""


class Pacer:
    """Allows a piece of work to be repeated as often as a fraction of the time pays for."""

    def __init__(self, fraction: float) -> None:
        self._fraction, self._debt, self._time = fraction, 0.0, perf_counter()
        self._earned, self._least_cost = 0.0, inf

    def charge(self, seconds: float) -> None:
        self._debt += seconds
        self._least_cost = min(self._least_cost, seconds)

    def can_borrow(self) -> bool:
        """Whether the work is cheap beside all the time so far, so that it may be done early."""
        return self._least_cost <= self._earned

    def forgive(self) -> None:
        self._debt = 0.0

    def is_ready(self) -> bool:
        """Whether the next step can afford the work. Call this once in each step."""
        now, before = perf_counter(), self._time
        earned = self._fraction * max(now - before, _MIN_STEP_SECONDS)
        self._time, self._debt = now, max(0.0, self._debt - earned)
        self._earned += earned
        return not self._debt
