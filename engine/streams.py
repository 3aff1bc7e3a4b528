"""Streams of random numbers, as NumPy arrays but for a GPU's dropout. A `Generator` holds one."""

from __future__ import annotations

import json
import math
import struct
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from engine.backend import Array
from engine.kernels.gpu import dropout
from engine.shapes import Shape


class Stream(ABC):
    """The draws from which every random function is made. A `dtype` here is NumPy's."""

    follows_memory_order: ClassVar[bool]
    """Whether a tensor is filled in the order of its memory, and not that of its indices."""

    seed: int

    @abstractmethod
    def uniform(self, shape: Shape, dtype: Any, low: float = 0, high: float = 1) -> Array:
        """Numbers from [low, high)."""

    @abstractmethod
    def normal(self, shape: Shape, dtype: Any, contiguous: bool = True) -> Array:
        """Standard normal numbers, for a tensor that is `contiguous` or not."""

    @abstractmethod
    def integers(self, shape: Shape, low: int, high: int, narrow: bool = False) -> Array:
        """Integers from [low, high), as int64. With `narrow`, 32 bits for each are enough."""

    @abstractmethod
    def permutation(self, count: int) -> Array:
        """The integers below `count`, shuffled."""

    @abstractmethod
    def keep_mask(self, shape: Shape, p: float) -> Array:
        """Dropout's booleans, each false with probability `p`."""

    @abstractmethod
    def keep_mask_on_gpu(self, shape: Shape, p: float) -> Array:
        """Dropout's booleans, drawn on the GPU. This stream's state alone decides them."""

    @abstractmethod
    def tall_normal(self, rows: int, columns: int, dtype: Any) -> Array:
        """A standard normal matrix for `orthogonal_`, transposed if it would be wider than tall."""

    @abstractmethod
    def state(self) -> bytes:
        """All that `from_state` needs to continue from here."""


class TorchStream(Stream):
    """The very numbers that PyTorch draws on the CPU, from a Mersenne Twister's 32-bit words."""

    follows_memory_order = True
    STATE: ClassVar = struct.Struct("<QiiQ4992s8xd8xi12x")
    """PyTorch's layout: seed, words left + 1, 1, words used, the words, and the spare normal."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._twister = np.random.MT19937(0)
        np.random.RandomState(self._twister).seed(seed % 2**32)  # The original way of seeding.
        self._draw = np.random.Generator(self._twister).integers
        self._spare_normal: float | None = None

    def _words(self, shape: Shape, wide: bool) -> Array:
        """Raw output. A wide word is two, the first in its high half."""
        bits = 64 if wide else 32
        return self._draw(2**bits, size=math.prod(shape), dtype=f"uint{bits}")

    def _unit(self, shape: Shape, dtype: Any) -> Array:
        """A vector of numbers from [0, 1): the low bits of each word become the digits."""
        digits = np.finfo(dtype).nmant + 1
        words = self._words(shape, wide=digits > 32)
        words &= 2**digits - 1
        return np.multiply(words, 2.0**-digits, dtype=dtype)

    def uniform(self, shape: Shape, dtype: Any, low: float = 0, high: float = 1) -> Array:
        values = self._unit(shape, dtype)
        if (low, high) != (0, 1):
            start, end = np.array([low, high], dtype)
            # Through float64, to round once as PyTorch's fused multiply-add does.
            values = (values * np.float64(end - start) + start).astype(dtype)
            values[values == end] = start
        return values.reshape(shape)

    def normal(self, shape: Shape, dtype: Any, contiguous: bool = True) -> Array:
        count = math.prod(shape)
        if count < 16 or not contiguous:
            return self._normal_pairs(count).reshape(shape)
        values, whole = self._unit(shape, dtype), count - count % 16
        values[:whole] = _box_muller_blocks(values[:whole])
        if whole < count:
            values[-16:] = _box_muller_blocks(self._unit((16,), dtype))
        return values.reshape(shape)

    def _normal_pairs(self, count: int) -> Array:
        """Box–Muller gives two numbers at a time. One left over waits for the next call."""
        spare = [] if self._spare_normal is None else [self._spare_normal]
        turn, u = self._unit(((count - len(spare) + 1) // 2, 2), np.float64).reshape(-1, 2).T
        radius, angle = np.sqrt(-2 * np.log1p(-u)), 2 * np.pi * turn
        pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1)
        values = np.concatenate([spare, pairs.ravel()])
        self._spare_normal = float(values[-1]) if len(values) > count else None
        return values[:count]

    def integers(self, shape: Shape, low: int, high: int, narrow: bool = False) -> Array:
        span = high - low
        offsets = self._words(shape, wide=span >= 2**28 and not narrow)
        if span < 2**64:
            offsets %= span
        return (offsets.astype("int64") + low).reshape(shape)

    def permutation(self, count: int) -> Array:
        """Fisher–Yates: each position in turn swaps with itself or a later one."""
        order, swaps = list(range(count)), max(count - 1, 0)
        here = np.arange(swaps)
        there = here + self._words((swaps,), wide=False) % (count - here)
        for i, j in enumerate(there.tolist()):
            order[i], order[j] = order[j], order[i]
        return np.array(order, "int64")

    def keep_mask(self, shape: Shape, p: float) -> Array:
        return self.uniform(shape, np.float64) < 1 - p if p < 1 else np.zeros(shape, bool)

    def keep_mask_on_gpu(self, shape: Shape, p: float) -> Array:
        # A Mersenne Twister cannot be split among threads, so it only seeds a stream that can.
        return FastStream(self._words((), wide=True).item()).keep_mask_on_gpu(shape, p)

    def tall_normal(self, rows: int, columns: int, dtype: Any) -> Array:
        matrix = self.normal((rows, columns), dtype)
        return matrix.T if rows < columns else matrix

    def state(self) -> bytes:
        twister: Any = self._twister.state["state"]
        used, words, spare = twister["pos"], twister["key"].astype("<u8"), self._spare_normal
        fields = self.seed, 625 - used, 1, used, words.tobytes(), spare or 0, spare is not None
        return self.STATE.pack(*fields)

    @classmethod
    def from_state(cls, state: bytes) -> TorchStream:
        seed, left, _, _, words, spare, has_spare = cls.STATE.unpack(state)
        if not 1 <= left <= 625:
            raise ValueError("its position is out of range")
        stream, key = cls(seed), np.frombuffer(words, "<u8").astype("uint32")
        twister: Any = {"bit_generator": "MT19937", "state": {"key": key, "pos": 625 - left}}
        stream._twister.state, stream._spare_normal = twister, spare if has_spare else None
        return stream


def _box_muller_blocks(uniform: Array) -> Array:
    """In each block of 16, the first 8 numbers give radii and the last 8 give angles."""
    u, turn = uniform.reshape(-1, 2, 8).swapaxes(0, 1)
    radius, angle = np.sqrt(-2 * np.log(1 - u)), 2 * math.pi * turn
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).ravel()


class FastStream(Stream):
    """NumPy's PCG64: quicker to seed and to draw from. Saved runs depend on these numbers."""

    follows_memory_order = False

    def __init__(self, seed: int) -> None:
        self.seed, self._rng = seed, np.random.default_rng(seed)

    def uniform(self, shape: Shape, dtype: Any, low: float = 0, high: float = 1) -> Array:
        values = self._rng.random(shape, dtype)
        return values if (low, high) == (0, 1) else values * float(high - low) + float(low)

    def normal(self, shape: Shape, dtype: Any, contiguous: bool = True) -> Array:
        return self._rng.standard_normal(shape, dtype)

    def integers(self, shape: Shape, low: int, high: int, narrow: bool = False) -> Array:
        return self._rng.integers(low, high, shape)

    def permutation(self, count: int) -> Array:
        return self._rng.permutation(count)

    def keep_mask(self, shape: Shape, p: float) -> Array:
        return self._rng.random(shape, np.float32) >= float(p)

    def keep_mask_on_gpu(self, shape: Shape, p: float) -> Array:
        return dropout.keep_mask(self._rng, shape, p)

    def tall_normal(self, rows: int, columns: int, dtype: Any) -> Array:
        return self._rng.standard_normal((max(rows, columns), min(rows, columns)))

    def state(self) -> bytes:
        return json.dumps([self.seed, self._rng.bit_generator.state]).encode()

    @classmethod
    def from_state(cls, state: bytes) -> FastStream:
        stream = cls(0)
        stream.seed, stream._rng.bit_generator.state = json.loads(state)
        return stream


def from_state(state: bytes) -> Stream:
    """The stream, of either kind, that continues from a `state()`."""
    return (TorchStream if len(state) == TorchStream.STATE.size else FastStream).from_state(state)
