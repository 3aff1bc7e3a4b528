"""Imitations of PyTorch's worker processes, which differ from the main one in their seeds."""

from __future__ import annotations

import random
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from engine.random import default_generator
from engine.streams import Stream, TorchStream

_current: ContextVar[Worker | None] = ContextVar("worker", default=None)


class Worker:
    """A state for each of the engine's, Python's and NumPy's generators, seeded as in PyTorch."""

    def __init__(
        self, id: int, num_workers: int, base_seed: int, dataset: Any, init: Any = None
    ) -> None:
        self.id, self.num_workers, self.dataset = id, num_workers, dataset
        self.seed = base_seed + id
        entropy = np.random.SeedSequence([id, base_seed % 2**32, base_seed >> 32, 0])
        self._stream: Stream = TorchStream(self.seed)
        self._python = random.Random(self.seed).getstate()
        self._numpy: Any = np.random.RandomState(entropy.generate_state(4)).get_state(legacy=False)
        if init is not None:
            self.run(init, id)

    def _swap_generators(self) -> None:
        outer = default_generator._stream, random.getstate(), np.random.get_state(legacy=False)
        default_generator._stream = self._stream
        random.setstate(self._python)
        np.random.set_state(self._numpy)
        self._stream, self._python, self._numpy = outer

    def run(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """Call a function with this worker's generators in place of the global ones."""
        token = _current.set(self)
        self._swap_generators()
        try:
            return function(argument)
        finally:
            self._swap_generators()
            _current.reset(token)


def get_worker_info() -> Worker | None:
    """Return the `id`, `num_workers`, `seed` and `dataset` of the worker that is loading, or None.

    It is None for an `IterableDataset`, which is read once, whole, and without workers.
    """
    return _current.get()
