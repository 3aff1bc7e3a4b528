"""Measurements that need a process of their own, with one library in it.

`python -m benchmarks.fresh_process LIBRARY BATCH DEPTH` prints them as JSON.
A depth of 0 means LeNet.
"""

import importlib
import json
import resource
import sys
import time
from typing import Any


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def deep(nn: Any, depth: int) -> Any:
    layers = [each for _ in range(depth) for each in (nn.Conv2d(8, 8, 3, padding=1), nn.Tanh())]
    return nn.Sequential(nn.Conv2d(1, 8, 1), *layers, nn.Flatten(), nn.Linear(8 * 32 * 32, 10))


def main(library: str, batch: int, depth: int) -> None:
    start = time.perf_counter()
    t = importlib.import_module(library)
    importing = time.perf_counter() - start
    from benchmarks import timing, workloads

    step = timing.make_step(
        t, deep(t.nn, depth) if depth else workloads.lenet(t.nn), (batch, 1, 32, 32)
    )
    before = peak_bytes()
    seconds = min(timing.seconds(step) for _ in range(5))
    peak = peak_bytes()
    print(
        json.dumps({"importing": importing, "step": seconds, "peak": peak, "growth": peak - before})
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
