"""Random tensors. Numbers are drawn on the host, so a seed gives the same ones on every device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from engine import dtypes
from engine.backend import DeviceLike
from engine.ops.creation import Options, finish, like, size_of

if TYPE_CHECKING:
    from engine import Tensor


class Generator:
    """A stream of random numbers. It is NumPy's PCG64, so its numbers are not PyTorch's."""

    def __init__(self, device: DeviceLike = None) -> None:
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> Self:
        self._seed = int(seed) % 2**64
        self._source = np.random.default_rng(self._seed)
        return self

    def seed(self) -> int:
        """Start from a seed that the operating system picks, and return it."""
        return self.manual_seed(int(np.random.default_rng().integers(2**63))).initial_seed()

    def initial_seed(self) -> int:
        return self._seed


default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    return default_generator.manual_seed(seed)


def source(generator: Generator | None) -> np.random.Generator:
    return (generator or default_generator)._source


def _floating(op: str, options: Options) -> Any:
    kind = options.get("dtype") or dtypes.get_default_dtype()
    if dtypes.to_numpy(kind).kind != "f":
        raise RuntimeError(f"{op} makes floating-point tensors, not {kind}.")
    return kind._numpy


def rand(
    *sizes: Any, size: Any = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Uniform on [0, 1)."""
    shape, kind = size_of("rand", sizes, size), _floating("rand", options)
    return finish(source(generator).random(shape, kind), **options)


def randn(
    *sizes: Any, size: Any = None, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Normal, with mean 0 and variance 1."""
    shape, kind = size_of("randn", sizes, size), _floating("randn", options)
    return finish(source(generator).standard_normal(shape, kind), **options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """0 to n − 1 in a random order."""
    (count,) = size_of("randperm", (n,))
    return finish(source(generator).permutation(count), dtypes.int64, **options)


rand_like = like(rand)
randn_like = like(randn)


def uniform_(
    input: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None
) -> Tensor:
    if a > b:
        raise RuntimeError(f"uniform_ needs a range that runs upward but got [{a}, {b}).")
    return input.copy_(rand(input.shape, dtype=input.dtype, generator=generator) * (b - a) + a)


def normal_(
    input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    if std < 0:
        raise RuntimeError(f"normal_ needs a standard deviation of at least 0 but got {std}.")
    return input.copy_(randn(input.shape, dtype=input.dtype, generator=generator) * std + mean)
