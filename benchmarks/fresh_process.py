"""Measurements that need a process of their own, with one library in it.

`python -m benchmarks.fresh_process LIBRARY WORKLOAD FACTOR` prints them as JSON. The workload is an
index into `WORKLOADS`, whose batch is multiplied by the factor; or "deep", whose depth is.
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


def main(library: str, workload: str, factor: int) -> None:
    start = time.perf_counter()
    t = importlib.import_module(library)
    importing = time.perf_counter() - start
    from benchmarks import timing, workloads

    if workload == "deep":
        net, (batch, *shape) = deep(t.nn, 4 * factor), (64, 1, 32, 32)
    else:
        chosen = workloads.WORKLOADS[int(workload)]
        net, batch, shape = chosen.build(t.nn), factor * chosen.shape[0], [*chosen.shape[1:]]
    step = timing.make_step(t, net, (batch, *shape))
    step()  # Loading kernels is no part of a step.
    seconds = min(timing.seconds(step) for _ in range(3))
    print(json.dumps({"importing": importing, "step": seconds, "peak": peak_bytes()}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
