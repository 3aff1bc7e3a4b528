"""One training step, and timing two steps side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

Step = Callable[[], Any]

LR, MOMENTUM = 1e-3, 0.9
_ROUNDS = 11
_TURN_SECONDS = 0.1


def batches(shape: tuple[int, ...]) -> list[tuple[Any, Any]]:
    """Four batches of random inputs and labels."""
    random = np.random.default_rng(0)
    return [
        (random.standard_normal(shape, dtype=np.float32), random.integers(0, 2, shape[0]))
        for _ in range(4)
    ]


def make_step(t: Any, net: Any, shape: tuple[int, ...], device: str = "cpu") -> Step:
    """Zero grad, forward, cross-entropy, backward and SGD with momentum, in the library `t`."""
    data = cycle([[t.from_numpy(each).to(device) for each in pair] for pair in batches(shape)])
    net.to(device)
    criterion, optimizer = t.nn.CrossEntropyLoss(), t.optim.SGD(net.parameters(), LR, MOMENTUM)

    def step() -> Any:
        x, y = next(data)
        optimizer.zero_grad()
        loss = criterion(net(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


@dataclass(frozen=True)
class PairedTiming:
    """Median seconds for each side, and the quartiles of our time over theirs."""

    ours: float
    theirs: float
    ratios: tuple[float, ...]

    @property
    def ratio(self) -> float:
        return self.ratios[1]

    def __str__(self) -> str:
        low, middle, high = self.ratios
        return f"{middle:.2f} ({low:.2f}–{high:.2f})"


def time_against(theirs: Step, *ours: Step, rounds: int = _ROUNDS) -> list[PairedTiming]:
    """Time steps in turns, so that a slow spell of the machine affects them all."""
    turns = [[seconds(step) for step in (theirs, *ours)] for _ in range(rounds)]
    their_side, *our_sides = zip(*turns, strict=True)
    timings = []
    for side in our_sides:
        ratios = [a / b for a, b in zip(side, their_side, strict=True)]
        quartiles = tuple(statistics.quantiles(ratios, method="inclusive"))
        medians = statistics.median(side), statistics.median(their_side)
        timings.append(PairedTiming(*medians, quartiles))
    return timings


def time_pair(ours: Step, theirs: Step, rounds: int = _ROUNDS) -> PairedTiming:
    return time_against(theirs, ours, rounds=rounds)[0]


def seconds(step: Step) -> float:
    """The median time of a step over one turn. A slow first one, with cold caches, is outvoted."""
    times: list[float] = []
    while sum(times) < _TURN_SECONDS or (len(times) < 3 and sum(times) < 5 * _TURN_SECONDS):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def format_target(ratio: float, target: float | None) -> str:
    """The text of a table's Target column, which says if the target was missed."""
    return "" if target is None else f"{target}" if ratio <= target else f"{target} MISSED"
