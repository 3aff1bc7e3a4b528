"""Running the engine's CUDA source on the CPU, one thread after another, for the stand-in."""

import ctypes
import hashlib
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

COMPILER = shutil.which("c++")
_BUILT = Path(__file__).parent / "__pycache__" / "kernels"

_CUDA = """
#define __device__
#define __global__
static struct { unsigned x, y; } gridDim, blockDim, blockIdx, threadIdx;
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float fabs(float x) { return __builtin_fabsf(x); }
extern "C" double sqrt(double), fabs(double);
"""

# Backwards, so that a kernel that counts on the order of its threads gives wrong results.
_LAUNCHER = """
extern "C" int argument_size() { return sizeof(Table); }
extern "C" void launch(unsigned columns, unsigned rows, unsigned threads, const Table* table) {
    gridDim = {columns, rows}, blockDim = {threads, 1};
    for (blockIdx.y = rows; blockIdx.y--;)
        for (blockIdx.x = columns; blockIdx.x--;)
            for (threadIdx.x = threads; threadIdx.x--;) KERNEL(*table);
}
"""


@cache
def _library(code, name):
    if not COMPILER:
        pytest.skip("The stand-in needs a C++ compiler, c++, to run CUDA source.")
    by_reference = code.replace("const Table table", "const Table& table")  # Not a copy a thread.
    source = _CUDA + by_reference + _LAUNCHER.replace("KERNEL", name)
    path = _BUILT / f"{hashlib.sha256(source.encode()).hexdigest()[:20]}.so"
    if not path.exists():
        _BUILT.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        options = "-std=c++17 -O2 -shared -fPIC -xc++ -"
        command = [COMPILER, *options.split(), "-o", unfinished]
        subprocess.run(command, input=source, text=True, check=True)
        unfinished.replace(path)
    return ctypes.PyDLL(str(path))


def launch(code, name, grid, block, argument):
    """Run a kernel from `engine/kernels/gpu/launch.py`, within the limits of CUDA."""
    library, (columns, rows), (threads,) = _library(code, name), grid, block
    assert 0 < columns < 2**31 and 0 < rows < 2**16 and 0 < threads <= 1024
    assert argument.size == 1 and library.argument_size() == argument.nbytes <= 4096
    library.launch(columns, rows, threads, ctypes.c_void_p(argument.ctypes.data))
