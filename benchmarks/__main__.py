"""Time the engine beside PyTorch. Exits with status 1 if a target is missed."""

import argparse
import os
import platform
import sys
from importlib.metadata import version

# Some machines hold OpenBLAS to an older kernel, which slows our side alone. It reads these once.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np
import torch

import engine
from benchmarks import resources, steps
from benchmarks.workloads import WORKLOADS
from engine import backend
from engine.kernels import sets


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", metavar="TEXT", help="time just the workloads with this in their name"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    chosen = [each for each in WORKLOADS if (args.only or "") in each.name]
    versions = f"Python {platform.python_version()}, PyTorch {torch.__version__}"
    if args.device == "cuda":
        if problem := _gpu_problem():
            parser.error(problem)
        print(f"{versions}, CuPy {backend.cupy.__version__} on {engine.cuda.get_device_name()}\n")
        return 0 if steps.report(steps.on_the_gpu(chosen)) else 1
    print(f"{versions}, NumPy {np.__version__} on {_blas()}")
    print(f"Kernel set: {_kernel_set()}\n")
    passed = steps.report(steps.on_the_cpu(chosen))
    if not args.only:
        passed &= resources.report()
    return 0 if passed else 1


def _gpu_problem() -> str | None:
    if os.environ.get("CUPY_TF32", "0") != "0":
        return "Unset CUPY_TF32: both libraries are timed without TF32."
    if problem := backend.gpu_problem():
        return problem
    return None if torch.cuda.is_available() else "This build of PyTorch cannot use the GPU."


def _kernel_set() -> str:
    if tracing := engine.get_kernel_set() == sets.NUMBA and sets.compiled_module("tracing"):
        return f"numba {version('numba')}, for {tracing.PROCESSOR} with {tracing.LANES} lanes"
    return sets.NUMPY


def _blas() -> str:
    import threadpoolctl  # Here, so that timing a GPU needs nothing but CuPy and PyTorch.

    blas = next(each for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas")
    return f"{blas['internal_api']} {blas['version']} ({blas.get('architecture')} kernels)"


if __name__ == "__main__":
    sys.exit(main())
