"""Time the engine beside PyTorch. Exits with status 1 if a target is missed."""

import argparse
import platform
import sys

import numpy as np
import threadpoolctl
import torch

from benchmarks import resources, steps
from benchmarks.workloads import WORKLOADS


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", metavar="TEXT", help="time just the workloads with this in their name"
    )
    args = parser.parse_args()
    blas = next(each for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas")
    print(
        f"Python {platform.python_version()}, PyTorch {torch.__version__}, NumPy {np.__version__} "
        f"on {blas['internal_api']} {blas['version']} ({blas.get('architecture')} kernels)\n"
    )
    held = steps.report(each for each in WORKLOADS if (args.only or "") in each.name)
    if not args.only:
        held &= resources.report()
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
