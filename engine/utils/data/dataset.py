"""Collections of samples, and ways to split and join them.

Note [Whole batches]. A batch is defined as `default_collate([dataset[key] for key in keys])`. Many
datasets can give the same result far sooner, by indexing their arrays with all the keys at once,
and offer that as `_whole_batch`. It stands in for one particular `__getitem__`, so it is not
used for a subclass that fetches samples in its own way.
"""

from __future__ import annotations

import itertools
import math
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from engine import dtypes
from engine._tensor import Tensor
from engine.autograd.graph import wrap
from engine.naming import type_name
from engine.ops.random import randperm
from engine.random import Generator

T = TypeVar("T", covariant=True)

_FETCHERS = ("__getitem__", "__getitems__")


class Dataset(Generic[T]):
    """The base class of datasets with indices. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> T:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")

    def __add__(self, other: Dataset[T]) -> Dataset[T]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[T], Iterable[T]):
    """The base class of datasets that can only be read in order. A subclass defines `__iter__`."""

    def __add__(self, other: Dataset[T]) -> Dataset[T]:
        return ChainDataset([self, other])


def fetch_samples(dataset: Any, keys: Iterable[Any]) -> Any:
    """The samples for some keys, from one call if the dataset defines `__getitems__`."""
    if fetch := getattr(dataset, "__getitems__", None):
        return fetch(keys)
    return [dataset[key] for key in keys]


def whole_batch(dataset: Any, keys: Any) -> Any:
    """The collated samples, or None if there is no short cut. See Note [Whole batches]."""
    dataset_class = type(dataset)
    owner = next((base for base in dataset_class.__mro__ if "_whole_batch" in vars(base)), None)
    same = (getattr(dataset_class, name, None) is getattr(owner, name, None) for name in _FETCHERS)
    if owner and all(same) and type(keys) is list and set(map(type, keys)) in ({int}, {np.int64}):
        return dataset._whole_batch(keys)
    return None


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """A dataset whose sample i is the tuple of row i of each tensor.

    Args:
        tensors: Tensors with the same number of rows, such as inputs and labels.
    """

    def __init__(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise TypeError(f"TensorDataset needs tensors but got {type_name(tensor)}.")
        shapes = [tuple(tensor.shape) for tensor in tensors]
        if not all(shapes) or len({shape[0] for shape in shapes}) != 1:
            raise ValueError(
                f"TensorDataset needs tensors with the same number of rows but got shapes {shapes}."
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def _whole_batch(self, keys: list[int]) -> list[Tensor]:
        rows = wrap(np.array(keys, np.int64))
        return [tensor[rows] for tensor in self.tensors]

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[T]):
    """A part of a dataset: its sample i is `dataset[indices[i]]`."""

    def __init__(self, dataset: Dataset[T], indices: Sequence[int] | Tensor) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> T:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __getitems__(self, keys: Iterable[int]) -> Any:
        if type(self).__getitem__ is not Subset.__getitem__:
            return [self[key] for key in keys]
        return fetch_samples(self.dataset, [self.indices[key] for key in keys])

    def _whole_batch(self, keys: list[int]) -> Any:
        if isinstance(self.indices, Tensor) and self.indices.dtype is dtypes.int64:
            return whole_batch(self.dataset, self.indices[keys].tolist())
        return whole_batch(self.dataset, [self.indices[key] for key in keys])

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[T]):
    """Several datasets joined into one, with their samples numbered consecutively."""

    def __init__(self, datasets: Iterable[Dataset[T]]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not self.datasets:
            raise ValueError("ConcatDataset needs at least one dataset.")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise TypeError("ConcatDataset cannot index an IterableDataset. Use ChainDataset.")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, index: int) -> T:
        size = len(self)
        if not -size <= index < size:
            raise IndexError(f"Index {index} is out of bounds for a dataset of {size} samples.")
        index = int(index) % size
        part = bisect_right(self.cumulative_sizes, index)
        sample: T = self.datasets[part][index - (self.cumulative_sizes[part - 1] if part else 0)]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[T]):
    """Several iterable datasets, read one after another."""

    def __init__(self, datasets: Iterable[Dataset[T]]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not all(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise TypeError("ChainDataset joins only IterableDatasets. Use ConcatDataset.")

    def __iter__(self) -> Iterator[T]:
        return itertools.chain.from_iterable(self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Split a dataset at random into subsets that do not overlap.

    Args:
        lengths: The subsets' sizes: counts that add up to the dataset's length, or fractions that
            add up to 1. Samples left over by rounding go to the first subsets, one each.
        generator: The source of random numbers. By default, the global one.
    """
    size, counts = len(dataset), list(lengths)
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(size * fraction) for fraction in lengths]
        for extra in range(size - int(sum(counts))):
            counts[extra % len(counts)] += 1
        if 0 in counts:
            warnings.warn(f"Part {counts.index(0)} of the split is empty.", stacklevel=2)
    if sum(counts) != size or any(count < 0 or count != int(count) for count in counts):
        raise ValueError(
            f"random_split needs counts that add up to the dataset's {size} samples, or fractions "
            f"that add up to 1, but got {list(lengths)}."
        )
    order = iter(randperm(size, generator=generator, device="cpu").tolist())
    return [Subset(dataset, list(itertools.islice(order, int(count)))) for count in counts]
