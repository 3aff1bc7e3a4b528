"""Weight initialization. Each function fills a tensor in place, outside autograd, and returns it.

A weight is (outputs, inputs, *kernel). Its fan_in is inputs × kernel size: how many values feed one
output. Its fan_out is outputs × kernel size. The random functions take an optional `generator`.
"""

import math

import numpy as np

from engine._tensor import Tensor
from engine.backend import Array
from engine.ops.creation import empty_like
from engine.ops.elementwise import Operand
from engine.ops.random import rand_like
from engine.random import Generator, stream_of

__all__ = [
    "calculate_gain", "constant", "constant_", "dirac_", "eye_", "kaiming_normal",
    "kaiming_normal_", "kaiming_uniform", "kaiming_uniform_", "normal", "normal_", "ones_",
    "orthogonal", "orthogonal_", "sparse_", "trunc_normal_", "uniform", "uniform_", "xavier_normal",
    "xavier_normal_", "xavier_uniform", "xavier_uniform_", "zeros_",
]  # fmt: skip

_GAINS = {"linear": 1, "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_GAINS |= {f"{name}{dims}d": 1 for name in ("conv", "conv_transpose") for dims in (1, 2, 3)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor on the weights' standard deviation that suits an activation.

    Args:
        nonlinearity: "relu" gives √2, "leaky_relu" √(2 / (1 + param²)), "tanh" 5/3 and "selu" 3/4.
            "linear", "sigmoid" and convolutions such as "conv2d" give 1.
        param: The negative slope of "leaky_relu". By default, 0.01.
    """
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(
            f"calculate_gain does not know {nonlinearity!r}. Use leaky_relu, {', '.join(_GAINS)}."
        )
    return _GAINS[nonlinearity]


def _fill(tensor: Tensor, values: Operand) -> Tensor:
    tensor.detach().copy_(values)
    return tensor


def _require(op: str, tensor: Tensor, requirement: str, satisfied: bool) -> None:
    if not satisfied:
        raise ValueError(f"{op} needs {requirement} but got shape {tuple(tensor.shape)}.")


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill a tensor with `val`."""
    tensor.detach().fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """Fill a tensor with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill a tensor with ones."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity, so that a linear layer passes its inputs through."""
    _require("eye_", tensor, "a matrix", tensor.ndim == 2)
    return _fill(tensor, np.eye(tensor.shape[0], tensor.shape[1]))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's weight so that it passes its inputs through.

    Within each of the `groups`, output channel i gets a 1 at the centre of its filter for input
    channel i. Everything else is 0.
    """
    _require("dirac_", tensor, "3 to 5 dimensions", 3 <= tensor.ndim <= 5)
    outputs, inputs, *kernel = tensor.shape
    _require("dirac_", tensor, f"outputs that split into {groups} groups", outputs % groups == 0)
    values: Array = np.zeros(tensor.shape)
    centre = [size // 2 for size in kernel]
    values[:, :, *centre] = np.tile(np.eye(outputs // groups, inputs), (groups, 1))
    return _fill(tensor, values)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill a tensor from the uniform distribution on [a, b)."""
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill a tensor from the normal distribution with the given `mean` and `std`."""
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill a tensor from a normal distribution that is cut off below `a` and above `b`.

    `mean` and `std` are those before the cut. Values are drawn again until they are accepted.
    """
    if a > b or std <= 0:
        raise ValueError(f"trunc_normal_ needs a ≤ b and std > 0 but got {a}, {b} and {std}.")
    below_a, below_b = (math.erf((end - mean) / std / math.sqrt(2)) / 2 for end in (a, b))
    peak = (min(max(mean, a), b) - mean) / std

    def propose() -> tuple[Tensor, Tensor]:
        """New values, and which of them are rejected."""
        if below_b - below_a > 0.3:
            x = normal_(empty_like(tensor), mean, std, generator)
            return x, (x < a) | (x > b)
        # Few normal draws would fall in range. Uniform ones are kept in proportion to the density.
        x = uniform_(empty_like(tensor), a, b, generator)
        log_density = (peak**2 - ((x - mean) / std) ** 2) / 2
        return x, rand_like(x, generator=generator).log() > log_density

    values, pending = propose()
    while pending.any():
        again, rejected = propose()
        values, pending = again.where(pending, values), pending & rejected
    return _fill(tensor, values)


def _fans(op: str, tensor: Tensor) -> dict[str, int]:
    _require(op, tensor, "a weight of at least 2 dimensions", tensor.ndim >= 2)
    outputs, inputs, *kernel = tensor.shape
    return {"fan_in": inputs * math.prod(kernel), "fan_out": outputs * math.prod(kernel)}


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, ...]:
    """Private in PyTorch too, but hand-written layers copy its `Linear`, which calls this."""
    return tuple(_fans("_calculate_fan_in_and_fan_out", tensor).values())


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    bound = math.sqrt(3) * std
    return uniform_(tensor, -bound, bound, generator)


def _xavier_std(op: str, tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_fans(op, tensor).values()), 1))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Xavier (Glorot) initialization: uniform on ±gain · √(6 / (fan_in + fan_out))."""
    return _uniform_with_std(tensor, _xavier_std("xavier_uniform_", tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Xavier (Glorot) initialization: normal, with std = gain · √(2 / (fan_in + fan_out))."""
    return normal_(tensor, 0, _xavier_std("xavier_normal_", tensor, gain), generator)


def _kaiming_std(op: str, tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fan = _fans(op, tensor).get(mode.lower())
    if fan is None:
        raise ValueError(f"{op} needs mode to be 'fan_in' or 'fan_out' but got {mode!r}.")
    return calculate_gain(nonlinearity, a) / math.sqrt(max(fan, 1))


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Kaiming (He) initialization: uniform on ±gain · √(3 / fan).

    Args:
        a: The negative slope, if `nonlinearity` is "leaky_relu".
        mode: "fan_in" preserves the variance of activations, and "fan_out" that of gradients.
        nonlinearity: The activation that sets the gain. See `calculate_gain`.
    """
    std = _kaiming_std("kaiming_uniform_", tensor, a, mode, nonlinearity)
    return _uniform_with_std(tensor, std, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Kaiming (He) initialization: normal, with std = gain / √fan.

    Args:
        a: The negative slope, if `nonlinearity` is "leaky_relu".
        mode: "fan_in" preserves the variance of activations, and "fan_out" that of gradients.
        nonlinearity: The activation that sets the gain. See `calculate_gain`.
    """
    std = _kaiming_std("kaiming_normal_", tensor, a, mode, nonlinearity)
    return normal_(tensor, 0, std, generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill a weight with random orthogonal rows of length `gain`; or columns, if those are fewer.

    All dimensions after the first are flattened into the columns.
    """
    rows, columns = len(tensor), _fans("orthogonal_", tensor)["fan_in"]
    q, r = np.linalg.qr(stream_of(generator).tall_normal(rows, columns, tensor._array.dtype))
    q *= np.sign(r.diagonal())  # QR favours some signs. Undoing that makes all rotations as likely.
    return _fill(tensor, gain * (q if rows >= columns else q.T).reshape(tensor.shape))


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Fill a matrix with normal values, and zero the fraction `sparsity` of each column."""
    _require("sparse_", tensor, "a matrix", tensor.ndim == 2)
    values = normal_(empty_like(tensor, device="cpu"), 0, std, generator).numpy()
    for column in values.T:
        column[
            stream_of(generator).permutation(len(column))[: math.ceil(sparsity * len(column))]
        ] = 0
    return _fill(tensor, values)


# PyTorch's older names, which many programs still use.
constant, uniform, normal, orthogonal = constant_, uniform_, normal_, orthogonal_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
