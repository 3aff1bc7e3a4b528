"""Numbers that a step measures. Reading one from a GPU would stall it, so they are read later."""

from collections.abc import Callable
from itertools import islice

import engine
from engine import Tensor

_MOST_WAITING = 512


class Readings:
    """Hands the values of scalar tensors to a function: from the CPU at once, else on `settle`."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Callable[..., object], list[Tensor]]] = []

    def take(self, then: Callable[..., object], *scalars: Tensor) -> None:
        if any(each.is_cuda for each in scalars):
            self._waiting.append((then, [each.detach() for each in scalars]))
        else:
            then(*[each.item() for each in scalars])

    def after(self, then: Callable[[], object]) -> None:
        """Call `then` once everything taken so far has been handed over."""
        if self._waiting:
            self._waiting.append((then, []))
        else:
            then()

    @property
    def full(self) -> bool:
        return len(self._waiting) >= _MOST_WAITING

    def settle(self) -> None:
        """Fetch all that is waiting, in one copy, and hand it over in order."""
        if self._waiting:
            scalars = [each for _, taken in self._waiting for each in taken]
            try:
                values = iter(engine.stack([each.double() for each in scalars]).tolist())
            except MemoryError:  # One at a time takes no memory, and a full GPU must still let go.
                values = iter([each.item() for each in scalars])
            waiting, self._waiting = self._waiting, []
            for then, taken in waiting:
                then(*islice(values, len(taken)))
