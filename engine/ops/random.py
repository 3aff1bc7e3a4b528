"""Random tensors. Each takes the same numbers from its generator, in order, as PyTorch's does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

import engine
from engine import backend, dtypes, layout, shapes
from engine.autograd.tracing import traceable
from engine.backend import Array
from engine.ops.creation import CreationOptions, empty_like, from_new_array, parse_size
from engine.random import Generator, stream_of
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


def _floating(op: str, dtype: dtypes.dtype | None) -> Any:
    dtype = dtype or dtypes.get_default_dtype()
    if dtypes.to_numpy(dtype).kind != "f":
        raise RuntimeError(f"{op} makes floating-point tensors, not {dtype}.")
    return dtype._numpy


def _dtype(options: CreationOptions) -> dtypes.dtype | None:
    return options.get("dtype") or getattr(options.get("out"), "dtype", None)


def draw_like(input: Tensor, generator: Generator | None, draw: Callable[[Shape], Array]) -> Array:
    """Draw an array of the tensor's shape. PyTorch fills a tensor in the order of its memory."""
    if input._contiguous or not stream_of(generator).follows_memory_order:
        return np.asarray(draw(input._array.shape))
    order = layout.memory_order(input)
    return draw(tuple(input.shape[dim] for dim in order)).transpose(np.argsort(order))


def _fill(input: Tensor, generator: Generator | None, draw: Callable[[Shape], Array]) -> Tensor:
    values = draw_like(input, generator, draw)
    return input.copy_(from_new_array(values, input.dtype, device=backend.CPU))


def rand(
    *sizes: Any,
    size: Any = None,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """Return a tensor of the given sizes, drawn uniformly from [0, 1)."""
    shape, dtype = parse_size("rand", sizes, size), _floating("rand", _dtype(options))
    return from_new_array(stream_of(generator).uniform(shape, dtype), **options)


def randn(
    *sizes: Any,
    size: Any = None,
    generator: Generator | None = None,
    **options: Unpack[CreationOptions],
) -> Tensor:
    """Return a tensor of the given sizes, drawn from the standard normal distribution."""
    shape, dtype = parse_size("randn", sizes, size), _floating("randn", _dtype(options))
    return from_new_array(stream_of(generator).normal(shape, dtype), **options)


def randperm(
    n: int, *, generator: Generator | None = None, **options: Unpack[CreationOptions]
) -> Tensor:
    """Return the integers from 0 to n − 1 in a random order."""
    (count,) = parse_size("randperm", (n,))
    dtypes.check_fits("randperm", options.get("dtype") or dtypes.int64, count - 1)
    return from_new_array(stream_of(generator).permutation(count), dtypes.int64, **options)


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
    low, high = _integer_range("randint", low, high, options.get("dtype") or dtypes.int64)
    values = stream_of(generator).integers(parse_size("randint", (size,)), low, high)
    return from_new_array(values, dtypes.int64, **options)


def _integer_range(op: str, low: Any, high: Any, dtype: dtypes.dtype) -> tuple[int, int]:
    low, high = shapes.as_ints(op, (low, high))
    if low >= high:
        raise RuntimeError(f"{op} needs low to be less than high but got {low} and {high}.")
    if (low < 0 and dtype in (dtypes.uint8, dtypes.bool)) or (high > 2 and dtype is dtypes.bool):
        raise RuntimeError(f"{op}: values from {low} to {high - 1} would overflow {dtype}.")
    dtypes.check_fits(op, dtype, low, high - 1)
    return low, high


def _filled_like(
    fill: Callable[..., Tensor],
    input: Tensor,
    *settings: Any,
    generator: Generator | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor:
    result = fill(empty_like(input, **options), *settings, generator=generator)
    return result.requires_grad_(requires_grad)


def rand_like(input: Tensor, *, memory_format: Any = None, **options: Any) -> Tensor:
    """`rand` with the shape of `input`, and by default its dtype and device."""
    return _filled_like(uniform_, input, memory_format=memory_format, **options)


def randn_like(input: Tensor, *, memory_format: Any = None, **options: Any) -> Tensor:
    """`randn` with the shape of `input`, and by default its dtype and device."""
    return _filled_like(normal_, input, memory_format=memory_format, **options)


def randint_like(input: Tensor, low: int = 0, high: int | None = None, **options: Any) -> Tensor:
    """`randint` with the shape of `input`, and by default its dtype and device."""
    return _filled_like(random_, input, *((0, low) if high is None else (low, high)), **options)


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
    if not (std.ge(0).all() if isinstance(std, engine.Tensor) else std >= 0):
        raise RuntimeError("normal needs a standard deviation of at least 0.")
    if tensors:
        size = shapes.broadcast("normal", *(x.shape for x in tensors))
        if unknown := options.keys() - {"out"}:
            raise TypeError(f"normal follows its tensors, so it takes no {', '.join(unknown)}.")
        options = {"dtype": engine.result_type(mean, std), "device": tensors[0].device, **options}
    noise = randn(size, generator=generator, **options)
    with engine.no_grad():
        return noise.mul_(std).add_(mean)


def bernoulli(
    input: Tensor, p: float | Tensor | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Draw 1 with probability `p`, and otherwise 0. By default, `input` holds the probabilities."""
    return bernoulli_(input.new_empty(input.shape), input if p is None else p, generator=generator)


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
    weights = np.atleast_2d(backend.to_host(input._array))
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(1).all()):
        raise RuntimeError("multinomial needs finite weights of at least 0, and no row of zeros.")
    if replacement and num_samples > 1:
        # Each index owns a stretch of [0, 1), and the draws land on them.
        totals = weights.cumsum(1)
        draws = stream_of(generator).uniform((len(weights), num_samples), np.float64)
        drawn = np.array(list(map(np.searchsorted, totals / totals[:, -1:], draws)))
    elif num_samples > weights.shape[1]:
        raise RuntimeError(
            f"multinomial cannot draw {num_samples} of {weights.shape[1]} without replacement."
        )
    else:
        # A race: each index arrives after an exponential wait, with its weight as the rate.
        waits = exponential_(empty_like(input, device=backend.CPU), generator=generator)
        with np.errstate(all="ignore"):
            speeds = weights / waits._array
        drawn = speeds.argmax(1) if num_samples == 1 else (-speeds).argsort(1)[:, :num_samples]
    drawn = drawn.reshape(*input.shape[:-1], num_samples).copy()
    return from_new_array(drawn, dtypes.int64, device=input.device)


@traceable
def uniform_(
    input: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, from the uniform distribution on [a, b)."""
    dtype, stream, a, b = (
        _floating("uniform_", input.dtype),
        stream_of(generator),
        float(a),
        float(b),
    )
    dtypes.check_fits("uniform_", input.dtype, a, b, b - a)
    if a > b:
        raise RuntimeError(f"uniform_ needs a range that runs upward but got [{a}, {b}).")
    return _fill(input, generator, lambda shape: stream.uniform(shape, dtype, a, b))


@traceable
def normal_(
    input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, from the normal distribution with the given `mean` and `std`."""
    dtype, stream = _floating("normal_", input.dtype), stream_of(generator)
    if std < 0:
        raise RuntimeError(f"normal_ needs a standard deviation of at least 0 but got {std}.")

    def draw(shape: Shape) -> Array:
        return stream.normal(shape, dtype, input._contiguous) * float(std) + float(mean)

    return _fill(input, generator, draw)


def _fill_by_quantile(
    input: Tensor, generator: Generator | None, quantile: Callable[[Array], Array]
) -> Tensor:
    """Inverse transform sampling: a distribution's quantile function, of uniform draws."""
    stream = stream_of(generator)
    return _fill(input, generator, lambda shape: quantile(stream.uniform(shape, np.float64)))


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor, in place, from the exponential distribution with the rate `lambd`."""
    _floating("exponential_", input.dtype)
    if not lambd > 0:
        raise RuntimeError(f"exponential_ needs a rate above 0 but got {lambd}.")
    return _fill_by_quantile(input, generator, lambda u: -1 / float(lambd) * np.log1p(-u))


def cauchy_(
    input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, from the Cauchy distribution with the half-width `sigma`."""
    _floating("cauchy_", input.dtype)
    if not sigma > 0:
        raise RuntimeError(f"cauchy_ needs a sigma above 0 but got {sigma}.")
    return _fill_by_quantile(input, generator, lambda u: median + sigma * np.tan(np.pi * (u - 0.5)))


def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor, in place, with the numbers of trials until a success of probability `p`."""
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_ needs a probability between 0 and 1 but got {p}.")
    return _fill_by_quantile(input, generator, lambda u: np.ceil(np.log(u) / np.log1p(-p)))


def log_normal_(
    input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, with numbers whose logarithms have this `mean` and `std`."""
    dtype, stream = _floating("log_normal_", input.dtype), stream_of(generator)
    if not std > 0:
        raise RuntimeError(f"log_normal_ needs a standard deviation above 0 but got {std}.")
    return _fill(
        input, generator, lambda shape: np.exp(stream.normal(shape, dtype, False) * std + mean)
    )


def bernoulli_(
    input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, with 1 with probability `p`, and otherwise 0."""
    chance = p.numpy(force=True) if isinstance(p, engine.Tensor) else np.float64(p)
    if chance.dtype.kind != "f" or not ((chance >= 0) & (chance <= 1)).all():
        raise RuntimeError("bernoulli needs floating-point probabilities between 0 and 1.")
    shapes.broadcast("bernoulli", input.shape, chance.shape)
    stream = stream_of(generator)
    draws = draw_like(input, generator, lambda shape: stream.uniform(shape, chance.dtype))
    return input.copy_(from_new_array(np.asarray(draws < chance), input.dtype, device=backend.CPU))


def random_(
    input: Tensor, low: int | None = None, to: Any = ..., *, generator: Generator | None = None
) -> Tensor:
    """Fill the tensor, in place, with random integers from [low, to). `random_(n)` uses [0, n).

    With `to=None`, or with no limits at all, they run as far as the dtype is exact.
    """
    stream, dtype = stream_of(generator), input._array.dtype
    if dtype.kind == "f":
        end = 2 ** (np.finfo(dtype).nmant + 1) + 1
    else:
        end = 2 if dtype.kind == "b" else np.iinfo(dtype).max + 1
    if low is None and to is ...:
        return _fill(input, generator, lambda s: stream.integers(s, 0, end, dtype.itemsize < 8))
    start, stop = (0, low) if to is ... else (low or 0, end if to is None else to)
    bounds = _integer_range("random_", start, stop, input.dtype)
    return _fill(input, generator, lambda shape: stream.integers(shape, *bounds))
