"""A sweep on two jobs, beside the same on one. Exits with status 1 if the target is missed."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

_TARGET, _TURNS = 1.7, 3
_RATES = "--vary optimizer.lr=0.001,0.003,0.01,0.03"
_SWEEPS = (
    f"spiral {_RATES} --seeds 3",
    f"lenet-mnist {_RATES} --steps 500",
    "lenet-mnist --vary optimizer.lr=0.003,0.01,0.03 --steps 1000",
)


def seconds(sweep: str, jobs: int) -> float:
    """The time of the whole command, with the start of its processes."""
    command = [sys.executable, "-m", "playground", "sweep", *sweep.split(), "--jobs", str(jobs)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NETWORK_PLAYGROUND_CACHE": cache, "OMP_NUM_THREADS": "1"}
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=environment)
        return time.perf_counter() - started


def main() -> int:
    print("| Sweep | One job | Speed-up on two |\n|---|---|---|")
    is_met = True
    for sweep in _SWEEPS:
        turns = [(seconds(sweep, 1), seconds(sweep, 2)) for _ in range(_TURNS)]
        ratios = sorted(one / two for one, two in turns)
        is_met &= median(ratios) >= _TARGET
        speed_up = f"{median(ratios):.2f} ({ratios[0]:.2f}–{ratios[-1]:.2f})"
        print(f"| `{sweep}` | {median(one for one, _ in turns):.1f} s | {speed_up} |", flush=True)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
