"""Random tensors. Numbers are drawn on the host, so a seed gives the same ones on every device."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

import engine
from engine import backend, dtypes, shapes
from engine.autograd.tracing import traceable
from engine.backend import DeviceLike
from engine.ops.creation import CreationOptions, from_new_array, like_variant, parse_size

if TYPE_CHECKING:
    from engine import Tensor


class Generator:
    """A stream of random numbers. It is NumPy's PCG64, so its numbers are not PyTorch's.

    A new one has the seed 0. `device` is ignored: numbers are always drawn on the CPU.
    """

    def __init__(self, device: DeviceLike = None) -> None:
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> Self:
        """Restart the random numbers from `seed`, and return the generator."""
        self._seed = int(seed) % 2**64
        self._rng = np.random.default_rng(self._seed)
        return self

    def seed(self) -> int:
        """Restart the random numbers from a seed that the operating system picks, and return it."""
        return self.manual_seed(int(np.random.default_rng().integers(2**63))).initial_seed()

    def initial_seed(self) -> int:
        """Return the seed that the random numbers last started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """Return the generator's state, as a tensor of bytes that `set_state` takes."""
        text = json.dumps([self._seed, self._rng.bit_generator.state])
        return engine.tensor(np.frombuffer(text.encode(), np.uint8))

    def set_state(self, new_state: Tensor) -> Self:
        """Restore a state from `get_state`, and return the generator."""
        self._seed, self._rng.bit_generator.state = json.loads(new_state.numpy().tobytes())
        return self


default_generator = Generator()
default_generator.seed()


manual_seed = default_generator.manual_seed
seed = default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state = default_generator.get_state
set_rng_state = default_generator.set_state


def numpy_generator(generator: Generator | None) -> np.random.Generator:
    """The NumPy generator behind `generator`, or behind the default one."""
    return (generator or default_generator)._rng


def _floating_dtype(op: str, options: CreationOptions) -> Any:
    dtype = options.get("dtype") or dtypes.get_default_dtype()
    if dtypes.to_numpy(dtype).kind != "f":
        raise RuntimeError(f"{op} makes floating-point tensors, not {dtype}.")
    return dtype._numpy


def rand(
    *sizes: Any,
    size: Any = None,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """Return a tensor of the given sizes, drawn uniformly from [0, 1)."""
    shape, dtype = parse_size("rand", sizes, size), _floating_dtype("rand", options)
    return from_new_array(numpy_generator(generator).random(shape, dtype), **options)


def randn(
    *sizes: Any,
    size: Any = None,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """Return a tensor of the given sizes, drawn from the standard normal distribution."""
    shape, dtype = parse_size("randn", sizes, size), _floating_dtype("randn", options)
    return from_new_array(numpy_generator(generator).standard_normal(shape, dtype), **options)


def randperm(
    n: int, *, generator: Generator | None = None, **options: Unpack[CreationOptions]
) -> Tensor:
    """Return the integers from 0 to n − 1 in a random order."""
    (count,) = parse_size("randperm", (n,))
    dtypes.check_fits("randperm", options.get("dtype") or dtypes.int64, count - 1)
    return from_new_array(numpy_generator(generator).permutation(count), dtypes.int64, **options)


def randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """Return a tensor of shape `size`, of integers drawn uniformly from [low, high).

    In `randint(high, size)`, low is 0.
    """
    if size is None or high is None:
        low, high, size = 0, low, high if size is None else size
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint needs its size as a tuple, such as (3,), but got {size!r}.")
    low, high = shapes.as_ints("randint", (low, high))
    if low >= high:
        raise RuntimeError(f"randint needs low to be less than high but got {low} and {high}.")
    dtype = options.get("dtype") or dtypes.int64
    if (low < 0 and dtype in (dtypes.uint8, dtypes.bool)) or (high > 2 and dtype is dtypes.bool):
        raise RuntimeError(f"randint: values from {low} to {high - 1} would overflow {dtype}.")
    dtypes.check_fits("randint", dtype, low, high - 1)
    values = numpy_generator(generator).integers(low, high, parse_size("randint", (size,)))
    return from_new_array(np.asarray(values), dtypes.int64, **options)


def randint_like(input: Tensor, low: int = 0, high: int | None = None, **options: Any) -> Tensor:
    """`randint` with the shape of `input`, and by default its dtype and device."""
    low, high = (0, low) if high is None else (low, high)
    return like_variant(partial(randint, low, high), "randint")(input, **options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """Draw from normal distributions. No gradient flows back to `mean` or `std`.

    Args:
        mean, std: Numbers, or tensors that broadcast together and give the result its shape.
        size: The shape, if both are numbers.
    """
    tensors = [x for x in (mean, std) if isinstance(x, engine.Tensor)]
    if (size is None) == (not tensors):
        raise TypeError("normal needs either a size, or a tensor for mean or std.")
    if not (engine.as_tensor(std) >= 0).all():
        raise RuntimeError("normal needs a standard deviation of at least 0.")
    if tensors:
        size = shapes.broadcast("normal", *(x.shape for x in tensors))
        options = {"dtype": engine.result_type(mean, std), "device": tensors[0].device}
    noise = randn(size, generator=generator, **options)
    with engine.no_grad():
        return noise.mul_(std).add_(mean)


def bernoulli(
    input: Tensor, p: float | Tensor | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Draw 1 with probability `p`, and otherwise 0. By default, `input` holds the probabilities."""
    probability = engine.as_tensor(input if p is None else p).detach()
    if not ((probability >= 0) & (probability <= 1)).all():
        raise RuntimeError("bernoulli needs probabilities between 0 and 1.")
    draws = rand(input.shape, dtype=dtypes.float64, device=input.device, generator=generator)
    return (draws < probability).to(input.dtype)


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw indices from each row, with probabilities in proportion to its values.

    Args:
        num_samples: How many indices to draw from each row.
        replacement: Whether an index may be drawn more than once.

    Shape:
        Input: (C,) or (N, C). Output: (num_samples,) or (N, num_samples).
    """
    if input.ndim not in (1, 2) or not input.is_floating_point() or num_samples < 1:
        raise RuntimeError(
            "multinomial needs a floating-point vector or matrix and at least 1 sample, but got "
            f"{input.dtype} of shape {tuple(input.shape)} and {num_samples}."
        )
    weights = np.atleast_2d(backend.to_host(input._array)).astype(np.float64)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(1).all()):
        raise RuntimeError("multinomial needs finite weights of at least 0, and no row of zeros.")
    rng = numpy_generator(generator)
    if replacement:
        rows = [rng.choice(len(row), num_samples, p=row / row.sum()) for row in weights]
    elif num_samples > weights.shape[1]:
        raise RuntimeError(
            f"multinomial cannot draw {num_samples} of {weights.shape[1]} without replacement."
        )
    else:
        # A race: each index arrives after an exponential wait, with its weight as the rate.
        speeds = weights / rng.exponential(size=weights.shape)
        rows = list(np.argsort(-speeds, 1)[:, :num_samples])
    drawn = np.array(rows).reshape(*input.shape[:-1], num_samples)
    return from_new_array(drawn, dtypes.int64, device=input.device)


rand_like = like_variant(rand)
randn_like = like_variant(randn)


@traceable
def uniform_(
    input: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, from the uniform distribution on [a, b)."""
    dtypes.check_fits("uniform_", input.dtype, a, b, b - a)
    if a > b:
        raise RuntimeError(f"uniform_ needs a range that runs upward but got [{a}, {b}).")
    return input.copy_(rand(input.shape, dtype=input.dtype, generator=generator) * (b - a) + a)


@traceable
def normal_(
    input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, from the normal distribution with the given `mean` and `std`."""
    if std < 0:
        raise RuntimeError(f"normal_ needs a standard deviation of at least 0 but got {std}.")
    return input.copy_(randn(input.shape, dtype=input.dtype, generator=generator) * std + mean)


def bernoulli_(
    input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, with 1 with probability `p`, and otherwise 0."""
    return input.copy_(bernoulli(input, p, generator=generator))


def random_(
    input: Tensor, low: int, to: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, with random integers from [low, to). `random_(n)` uses [0, n)."""
    return input.copy_(randint_like(input, low, to, generator=generator))
