"""Reading a step's measurements later, because reading one from a GPU at once would stall it."""

from collections.abc import Callable

import numpy as np

from engine import Tensor, foreach
from playground.training.devices import as_memory_error

_MAX_PENDING = 512


class DeferredScalars:
    """Passes tensors' values to callbacks: at once from the CPU, and on `flush` from a GPU.

    A scalar arrives as a number, and a vector as an array. The tensors must not be modified until
    then.
    """

    def __init__(self) -> None:
        self._pending: list[tuple[Callable[..., object], list[Tensor]]] = []

    def read(self, callback: Callable[..., object], *tensors: Tensor) -> None:
        if any(tensor.is_cuda for tensor in tensors):
            self._pending.append((callback, [tensor.detach() for tensor in tensors]))
        else:
            callback(*[tensor.numpy() if tensor.ndim else tensor.item() for tensor in tensors])

    def call_after(self, callback: Callable[[], object]) -> None:
        """Call `callback` once all earlier reads have been delivered."""
        if self._pending:
            self._pending.append((callback, []))
        else:
            callback()

    @property
    def is_full(self) -> bool:
        return len(self._pending) >= _MAX_PENDING

    def flush(self) -> None:
        """Fetch all pending values in one copy, and call their callbacks in order."""
        if not self._pending:
            return
        flat = [tensor.reshape(-1) for _, tensors in self._pending for tensor in tensors]
        try:
            with as_memory_error():
                values = iter(foreach.join_as_float64(flat).tolist())
        except MemoryError:  # A full GPU must still be readable, and this allocates nothing.
            values = iter([number for tensor in flat for number in tensor.tolist()])
        pending, self._pending = self._pending, []
        for callback, tensors in pending:
            read = [np.fromiter(values, float, len(x)) if x.ndim else next(values) for x in tensors]
            callback(*read)
