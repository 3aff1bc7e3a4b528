"""Kernels that Numba compiles for float32 on the CPU. `kernels/choice.py` says when they are used.

Each has the name and the meaning of a NumPy kernel in the folder above, which is the one to read
first, and the one that it is tested against. Importing any module here imports Numba.

They are built on three files: `vectors.py` gives SIMD arithmetic, `kernel.py` compiles and caches
a loop, and `pool.py` shares its iterations among threads.
"""
