"""Seeds and generators. All but dropout's numbers are drawn on the host, whatever the device."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from engine import backend, streams
from engine.autograd.graph import wrap
from engine.backend import DeviceLike
from engine.streams import FastStream, Stream, TorchStream

if TYPE_CHECKING:
    from engine import Tensor

__all__ = [
    "Generator", "default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed",
    "seed", "set_rng_state",
]  # fmt: skip


class Generator:
    """A source of random numbers. From the same seed, it gives those of PyTorch on the CPU.

    A new one has PyTorch's fixed default seed. `device` is only recorded.
    """

    _stream: Stream

    def __init__(self, device: DeviceLike = None) -> None:
        self.device = backend.device("cpu" if device is None else device)
        self.manual_seed(67280421310721)

    def manual_seed(self, seed: int) -> Self:
        """Restart the random numbers from `seed`, and return the generator."""
        self._stream = TorchStream(int(seed) % 2**64)
        return self

    def seed(self) -> int:
        """Restart the random numbers from a seed that the operating system picks, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed that the random numbers last started from."""
        return self._stream.seed

    def get_state(self) -> Tensor:
        """Return the generator's state, as a tensor of bytes that `set_state` takes."""
        return wrap(np.frombuffer(self._stream.state(), np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Self:
        """Restore a state from `get_state`, the engine's or PyTorch's, and return the generator."""
        try:
            self._stream = streams.from_state(new_state.numpy(force=True).tobytes())
        except (ValueError, TypeError, KeyError):
            raise RuntimeError("set_state needs a state that get_state returned.") from None
        return self


default_generator = Generator()
default_generator.seed()

manual_seed = default_generator.manual_seed
seed = default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state = default_generator.get_state
set_rng_state = default_generator.set_state


@contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, device_type: str = "") -> Iterator[None]:
    """Put the default generator back as it was when the block ends. It serves all `devices`."""
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)


def stream_of(generator: Generator | None) -> Stream:
    """The stream of `generator`, or of the default one."""
    return (generator or default_generator)._stream


def fast_generator(seed: int) -> Generator:
    """A generator whose numbers are quicker than PyTorch's to seed and to draw."""
    generator = object.__new__(Generator)
    generator.device, generator._stream = backend.CPU, FastStream(seed)
    return generator


def fast_seed(seed: int) -> None:
    """Make the default generator a `fast_generator`, until the next `manual_seed`."""
    default_generator._stream = FastStream(seed)
