"""Kernels that Numba compiles for float32 on the CPU. `kernels/choice.py` says when they are used.

Each has the name and the meaning of a NumPy kernel in the folder above, which is the one to read
first, and the one that it is tested against. Importing any module here imports Numba.

They are built on `vectors.py`, which gives SIMD arithmetic through `tracing.py`; `kernel.py`, which
compiles and caches a loop; and `pool.py`, which shares its iterations among threads.
"""

import numba

if numba.version_info.short < (0, 63):
    raise ImportError(f"version 0.63 or later is needed, and this is {numba.__version__}.")
if numba.config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set.")
