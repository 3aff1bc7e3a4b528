"""The order in which a dataset's samples are visited. Each pass over a sampler is one epoch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from numbers import Integral
from typing import Any, Generic, TypeVar

from engine import dtypes
from engine._tensor import Tensor
from engine.ops.creation import as_tensor
from engine.ops.random import multinomial
from engine.random import Generator, stream_of

T = TypeVar("T", covariant=True)


class Sampler(Generic[T]):
    """The base class of samplers. A subclass defines `__iter__`, to yield keys into a dataset."""

    def __iter__(self) -> Iterator[T]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")


class SequentialSampler(Sampler[int]):
    """Yields the indices of `data_source` in order: 0, 1, 2, …"""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Yields the indices of `data_source` in a new random order each epoch.

    Args:
        replacement: Whether draws are independent. If not, no index repeats until all have come up.
        num_samples: The number of indices in an epoch. By default, the dataset's length.
        generator: The source of random numbers. By default, one seeded from the global one.
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        self._size()
        check_count("num_samples", self.num_samples)

    def _size(self) -> int:
        if not (size := len(self.data_source)):
            raise ValueError("Cannot shuffle a dataset that has no samples.")
        return size

    @property
    def num_samples(self) -> int:
        """The number of indices in an epoch."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, count = self._size(), self.num_samples
        stream = stream_of(self.generator or Generator().manual_seed(draw_seed()))
        # PyTorch draws this much at a time, and once more even if nothing is left to draw.
        chunk = 32 if self.replacement else size
        for done in range(0, count + 1, chunk):
            wanted = min(chunk, count - done)
            if self.replacement:
                yield from stream.integers((wanted,), 0, size).tolist()
            else:
                yield from stream.permutation(size)[:wanted].tolist()

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """Yields the given `indices` in a new random order each epoch."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for position in stream_of(self.generator).permutation(len(self)).tolist():
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Yields random indices, each i with a probability in proportion to `weights[i]`.

    Args:
        weights: A number of 0 or more for each sample. They need not add up to 1.
        num_samples: The number of indices in an epoch.
        replacement: Whether an index may be drawn more than once in an epoch.
        generator: The source of random numbers. By default, the global one.
    """

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        check_count("num_samples", num_samples)
        self.weights = as_tensor(weights, dtypes.float64, "cpu")
        if self.weights.ndim != 1:
            raise ValueError(
                "WeightedRandomSampler needs one weight for each sample but got shape "
                f"{tuple(self.weights.shape)}."
            )
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        drawn = multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[Any]]):
    """Groups another sampler's keys into lists.

    Args:
        sampler: Any iterable of keys.
        batch_size: The length of a list.
        drop_last: Whether to leave out a last list that is shorter.
    """

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        check_count("batch_size", batch_size)
        self.sampler: Any = sampler
        self.batch_size, self.drop_last = batch_size, drop_last

    def __iter__(self) -> Iterator[list[Any]]:
        keys = iter(self.sampler)
        while batch := list(islice(keys, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        full, rest = divmod(len(self.sampler), self.batch_size)
        return full + 1 if rest and not self.drop_last else full


def draw_seed(generator: Generator | None = None) -> int:
    """Draw the seed of another generator."""
    return int(stream_of(generator).integers((), 0, 2**63))


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive whole number, not {value!r}.")
