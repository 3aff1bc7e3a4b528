"""The loop that draws keys from a sampler, fetches their samples and collates them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from typing import Any, Generic, TypeVar

from engine.random import Generator
from engine.utils.data.collate import default_collate, default_convert
from engine.utils.data.dataset import IterableDataset, fetch_samples, whole_batch
from engine.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, draw_seed
from engine.utils.data.worker import Worker

T = TypeVar("T", covariant=True)

_READ_ONLY = ("dataset", "batch_size", "drop_last", "sampler", "batch_sampler")


class DataLoader(Generic[T]):
    """Iterates over a dataset in batches. Each `for` loop over it is one epoch.

    Everything is loaded in the calling process, when it is asked for. Workers are only imitated,
    so that random transforms draw the numbers that they would draw in PyTorch's.

    Args:
        dataset: A `Dataset`, an `IterableDataset`, or any sequence of samples.
        batch_size: The number of samples in a batch. None gives single samples.
        shuffle: Whether each epoch has a new random order.
        sampler: Instead of `shuffle`, an iterable of keys into the dataset.
        batch_sampler: Instead of the three above, an iterable of lists of keys.
        collate_fn: Turns a list of samples into a batch. By default, `default_collate`.
        drop_last: Whether to leave out a last batch that is not full.
        generator: The source of random numbers for `shuffle`.
        num_workers: How many workers take turns at the batches, each with its own random numbers.
        worker_init_fn: Called with each worker's number, before its first batch.
        prefetch_factor: How many batches of keys are drawn ahead for each worker. By default, 2.
        persistent_workers: Whether the workers' random numbers carry on from epoch to epoch.
        pin_memory, timeout, multiprocessing_context, pin_memory_device, in_order: Ignored.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        ordering = {"shuffle": shuffle, "sampler": sampler is not None}
        if isinstance(dataset, IterableDataset):
            _check_exclusive(
                "an IterableDataset", **ordering, batch_sampler=batch_sampler is not None
            )
            sampler = dataset  # It gives the samples themselves, where a sampler gives their keys.
        elif sampler is not None:
            _check_exclusive("a sampler", shuffle=shuffle)
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        else:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            _check_exclusive(
                "a batch_sampler", **ordering, batch_size=batch_size != 1, drop_last=drop_last
            )
            batch_size = None
        elif batch_size is None:
            _check_exclusive("batch_size=None", drop_last=drop_last)
        else:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn, self.generator = collate_fn, generator
        self.num_workers, self.pin_memory = num_workers, pin_memory
        self.worker_init_fn, self.persistent_workers = worker_init_fn, persistent_workers
        self.prefetch_factor = prefetch_factor or 2
        self._workers: list[Worker] = []

    def __iter__(self) -> Iterator[Any]:
        keys = iter(self.sampler if self.batch_sampler is None else self.batch_sampler)
        if not (self.persistent_workers and self._workers):
            seed = draw_seed(self.generator)  # Even without workers, as PyTorch does.
            count = 0 if isinstance(self.dataset, IterableDataset) else self.num_workers
            self._workers = [
                Worker(number, count, seed, self.dataset, self.worker_init_fn)
                for number in range(count)
            ]
        if not self._workers:
            return map(self._fetch, keys)
        ahead = deque(islice(keys, self.prefetch_factor * len(self._workers)))
        return self._take_turns(self._workers, ahead, keys)

    def _take_turns(
        self, workers: list[Worker], ahead: deque[Any], keys: Iterator[Any]
    ) -> Iterator[Any]:
        for worker in cycle(workers):
            if not ahead:
                return
            ahead.extend(islice(keys, 1))
            yield worker.run(self._fetch, ahead.popleft())

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def _fetch(self, keys: Any) -> Any:
        if isinstance(self.dataset, IterableDataset):
            return self.collate_fn(keys)
        if self.batch_sampler is None:
            return self.collate_fn(self.dataset[keys])
        batch = whole_batch(self.dataset, keys) if self.collate_fn is default_collate else None
        return self.collate_fn(fetch_samples(self.dataset, keys)) if batch is None else batch

    def __setattr__(self, name: str, value: Any) -> None:
        # The samplers were built from these, and would silently carry on as before.
        if name in _READ_ONLY and name in vars(self):
            raise ValueError(f"A DataLoader's {name} cannot be changed. Make a new DataLoader.")
        super().__setattr__(name, value)


def _check_exclusive(reason: str, **given: Any) -> None:
    if names := [name for name, value in given.items() if value]:
        raise ValueError(f"With {reason}, DataLoader cannot also take {' or '.join(names)}.")
