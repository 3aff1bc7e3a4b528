"""Room for results. A vector that straddles two cache lines takes twice as long to move."""

from ctypes import addressof, c_char
from math import prod

import numpy as np

from engine.backend import Array
from engine.shapes import Shape

_MIN_ALIGNED_SIZE = 2**13  # Below this, finding the address costs more than it saves.


def empty(shape: Shape) -> Array:
    """A new float32 array, which starts on a cache line unless it is small."""
    if (size := prod(shape)) < _MIN_ALIGNED_SIZE:
        return np.empty(shape, np.float32)
    memory = np.empty(size + 16, np.float32)
    return np.ndarray(shape, np.float32, memory, -addressof(c_char.from_buffer(memory.data)) % 64)
