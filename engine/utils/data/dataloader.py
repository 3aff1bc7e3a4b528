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
        self._queued: deque[tuple[Worker, Any]] = deque()

    def __iter__(self) -> _Epoch:
        """Start an epoch. Seeds and keys are drawn at the moments when PyTorch draws them."""
        sampler = self.sampler if self.batch_sampler is None else self.batch_sampler
        if self.persistent_workers and self._workers:
            while self._queued:  # The workers had gone on with an epoch that was left unfinished.
                worker, keys = self._queued.popleft()
                worker.run(self._fetch, keys)
        else:
            keys, seed = iter(sampler), draw_seed(self.generator)
            if not self.num_workers or isinstance(self.dataset, IterableDataset):
                return _Epoch(self, map(self._fetch, keys))
            settings = self.num_workers, seed, self.dataset, self.worker_init_fn
            self._workers = [Worker(number, *settings) for number in range(self.num_workers)]
        tasks = zip(cycle(self._workers), sampler)
        self._queued = deque(islice(tasks, self.prefetch_factor * self.num_workers))
        return _Epoch(self, self._take_turns(self._queued, tasks))

    def _take_turns(
        self, queued: deque[tuple[Worker, Any]], tasks: Iterator[tuple[Worker, Any]]
    ) -> Iterator[Any]:
        while queued:
            queued.extend(islice(tasks, 1))
            worker, keys = queued.popleft()
            yield worker.run(self._fetch, keys)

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


class _Epoch(Iterator[Any]):
    """The batches of one pass over a loader, which know how many they are."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


def _check_exclusive(reason: str, **given: Any) -> None:
    if names := [name for name, value in given.items() if value]:
        raise ValueError(f"With {reason}, DataLoader cannot also take {' or '.join(names)}.")
