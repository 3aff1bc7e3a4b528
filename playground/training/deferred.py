"""Numbers that a step measures. Reading one from a GPU would stall it, so they are read later."""

from collections.abc import Callable

import numpy as np

import engine
from engine import Tensor

_MOST_WAITING = 512


class DeferredScalars:
    """Hands tensors' values to a function: from the CPU at once, and else on `settle`.

    A scalar arrives as a number, and a vector as an array. Neither may be written to meanwhile.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[Callable[..., object], list[Tensor]]] = []

    def read(self, then: Callable[..., object], *tensors: Tensor) -> None:
        if any(each.is_cuda for each in tensors):
            self._waiting.append((then, [each.detach() for each in tensors]))
        else:
            then(*[each.numpy() if each.ndim else each.item() for each in tensors])

    def call_after(self, then: Callable[[], object]) -> None:
        """Call `then` once everything taken so far has been handed over."""
        if self._waiting:
            self._waiting.append((then, []))
        else:
            then()

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MOST_WAITING

    def flush(self) -> None:
        """Fetch all that is waiting, in one copy, and hand it over in order."""
        if self._waiting:
            flat = [each.reshape(-1) for _, taken in self._waiting for each in taken]
            try:
                values = iter(engine.cat([each.double() for each in flat]).tolist())
            except MemoryError:  # One at a time takes no memory, and a full GPU must still let go.
                values = iter([number for each in flat for number in each.tolist()])
            waiting, self._waiting = self._waiting, []
            for then, taken in waiting:
                then(
                    *[np.fromiter(values, float, len(x)) if x.ndim else next(values) for x in taken]
                )
