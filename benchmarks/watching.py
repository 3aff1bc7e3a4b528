"""Time a script's step with and without being watched. Exits with 1 if that adds over 10%.

It counts the processor's time, so other programs on the machine matter little. Run it with
OMP_NUM_THREADS=1. "In place" is `zero_grad(set_to_none=False)`.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

import engine
from benchmarks.driving import print_row
from playground.attach.steps import FIRST_SURVEYS
from playground.attach.watcher import Watcher

MAX_RATIO = 1.1
_STEP_SECONDS, _ROUNDS, _STEPS = 0.0105, 5, 200

Builder = Callable[[Any, int], tuple[Any, tuple[int, ...]]]
"""Makes a network of some size in a library, and gives the shape of its batch."""


def _many_small(t: Any, size: int) -> tuple[Any, tuple[int, ...]]:
    layers = [x for _ in range(size) for x in (t.nn.Linear(16, 16), t.nn.Tanh())]
    for linear in layers[::2]:  # Otherwise the gradient fades into slow, subnormal numbers.
        t.nn.init.orthogonal_(linear.weight)
    return t.nn.Sequential(*layers), (8, 16)


def _few_large(t: Any, size: int) -> tuple[Any, tuple[int, ...]]:
    width = 8 * size
    layers = t.nn.Linear(width, width), t.nn.ReLU(), t.nn.Linear(width, width)
    return t.nn.Sequential(*layers), (8, width)


def _convolutions(t: Any, size: int) -> tuple[Any, tuple[int, ...]]:
    nn = t.nn
    layers = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3), nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), (size, 3, 16, 16)


NETWORKS: dict[str, Builder] = {
    "many small": _many_small,
    "few large": _few_large,
    "convolutions": _convolutions,
}


def _make_step(t: Any, build: Builder, size: int, *, set_to_none: bool) -> Callable[[], None]:
    """A step with plain SGD, which does the least work for each parameter."""
    t.manual_seed(0)
    net, shape = build(t, size)
    x, y = t.randn(shape), t.randint(2, shape[:1])
    optimizer = t.optim.SGD(net.parameters(), 1e-3)

    def step() -> None:
        optimizer.zero_grad(set_to_none)
        t.nn.functional.cross_entropy(net(x), y).backward()
        optimizer.step()

    return step


def _seconds(step: Callable[[], None], count: int) -> float:
    """The mean time of a step, so that those in which more is measured count in full."""
    start = time.process_time()
    for _ in range(count):
        step()
    return (time.process_time() - start) / count


def _watched_seconds(step: Callable[[], None]) -> float:
    (watcher := Watcher("benchmark")).start()
    try:
        _seconds(step, FIRST_SURVEYS)
        seconds = _seconds(step, _STEPS)
    finally:
        watcher.finish()
    assert watcher.step == FIRST_SURVEYS + _STEPS, watcher.fault
    return seconds


def _shortest_step(t: Any, build: Builder, *, set_to_none: bool) -> Callable[[], None]:
    """Grow a network until its step is just long enough for the limit to apply."""
    size = 16
    while True:
        step = _make_step(t, build, size, set_to_none=set_to_none)
        if min(_seconds(step, 2) for _ in range(3)) >= _STEP_SECONDS:
            return step
        size = round(size * 1.12)


def main() -> int:
    passed = True
    for library, t in (("PyTorch", torch), ("engine", engine)):
        for name, build in NETWORKS.items():
            for set_to_none in (True, False):
                step = _shortest_step(t, build, set_to_none=set_to_none)
                # A full collection of all PyTorch takes 15 steps, and falls on either side.
                gc.collect()
                gc.freeze()
                turns = [(_watched_seconds(step), _seconds(step, _STEPS)) for _ in range(_ROUNDS)]
                ratio = statistics.median(ours / plain for ours, plain in turns)
                plain = statistics.median(plain for _, plain in turns)
                label = f"{library}, {name}{'' if set_to_none else ', in place'}"
                result = f"{ratio:.3f} × {1000 * plain:.0f} ms"
                passed &= print_row(label, result, f"≤ {MAX_RATIO}", ratio <= MAX_RATIO)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
