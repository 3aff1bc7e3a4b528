"""Activation functions. At a kink, the derivative is the one that PyTorch chooses."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from engine import backend, dtypes
from engine.autograd.graph import unpack_array, wrap
from engine.autograd.mode import mode
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.kernels import activation as kernels
from engine.kernels.fusion import one_kernel
from engine.kernels.primitives import branchless_where
from engine.ops.elementwise import Binary, Function, Unary, unary
from engine.ops.reduction import require_floating
from engine.ops.selection import where
from engine.ops.writes import in_place

if TYPE_CHECKING:
    from engine import Tensor


class Relu(Unary):
    """y = max(x, 0)."""

    keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.relu(x)

    def backward(self, grad: Tensor) -> Tensor:
        return ReluGrad()(grad, self.y)


class ReluGrad(Binary):
    """The gradient `a` where the output `b` was not cut off, and zero where it was."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, dy: Array, y: Array) -> Array:
        return kernels.relu_gradient(dy, y)

    def grad_a(self, grad: Tensor) -> Tensor:
        return ReluGrad()(grad, self.b)

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad.new_zeros(grad.shape)


@with_settings
class LeakyRelu(Unary):
    """y = x if x > 0, else slope · x."""

    slope: float
    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return branchless_where(xp, x > 0, x, x * self.slope)

    def backward(self, grad: Tensor) -> Tensor:
        return where(self.x > 0, grad, grad * self.slope)


class Prelu(Binary):
    """A leaky ReLU of `a` whose slope, `b`, is learned."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array, slope: Array) -> Array:
        return branchless_where(xp, x > 0, x, x * slope)

    def grad_a(self, grad: Tensor) -> Tensor:
        return where(self.a > 0, grad, grad * self.b)

    def grad_b(self, grad: Tensor) -> Tensor:
        return where(self.a > 0, 0, grad * self.a)


@with_settings
class Elu(Unary):
    """y = x if x > 0, else alpha · (exp(x) − 1)."""

    alpha: float
    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return branchless_where(xp, x > 0, x, self.alpha * xp.expm1(x))

    def backward(self, grad: Tensor) -> Tensor:
        x = self.x
        # An overflow on the side that is not chosen would make the second derivative NaN.
        return grad * where(x > 0, 1, self.alpha * x.clamp(max=0).exp())


class _SaturatingActivation(Unary):
    """An activation whose derivative is arithmetic on its output."""

    floating = keeps_output = True

    input_gradient: Callable[..., Array]
    """Computes dx from dy and y. It is given tensors if it is being recorded, or else arrays."""

    def backward(self, grad: Tensor) -> Tensor:
        if mode.recording or not self.shape or self._output is None:
            return self.input_gradient(grad, self.y)  # type: ignore[no-any-return]
        return wrap(
            mode.run_without_warnings(
                self.input_gradient, grad._array, unpack_array(self._output, self)
            )
        )


class Tanh(_SaturatingActivation):
    """The hyperbolic tangent of each element, which lies between −1 and 1."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.tanh(x)

    @staticmethod
    @one_kernel
    def input_gradient(xp: ArrayModule, grad: Array, y: Array) -> Array:
        return grad * (1 - y * y)


class Sigmoid(_SaturatingActivation):
    """The logistic function of each element, 1 / (1 + exp(−x))."""

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return 1 / (1 + xp.exp(-x))

    @staticmethod
    @one_kernel
    def input_gradient(xp: ArrayModule, grad: Array, y: Array) -> Array:
        return grad * (1 - y) * y


class LogSigmoid(Unary):
    """y = log σ(x), computed as min(x, 0) − log(1 + exp(−|x|)), which cannot overflow."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.minimum(x, 0) - xp.log1p(xp.exp(-xp.abs(x)))

    def backward(self, grad: Tensor) -> Tensor:
        return grad * sigmoid(-self.x)


class Silu(Unary):
    """y = x · σ(x)."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return x / (1 + xp.exp(-x))

    def backward(self, grad: Tensor) -> Tensor:
        x = self.x
        sigmoid_x = sigmoid(x)
        return grad * sigmoid_x * (1 + x * (1 - sigmoid_x))


class Gelu(Unary):
    """y = x · Φ(x), where Φ is the standard normal CDF."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return 0.5 * x * (1 + backend.special(xp).erf(x * math.sqrt(0.5)))

    def backward(self, grad: Tensor) -> Tensor:
        x = self.x
        cdf = 0.5 * (1 + (x * math.sqrt(0.5)).erf())
        pdf = (-0.5 * x * x).exp() / math.sqrt(2 * math.pi)
        return grad * (cdf + x * pdf)


class GeluTanh(Unary):
    """The tanh approximation of GELU: y = ½ x (1 + tanh(SCALE · (x + CUBIC · x³)))."""

    SCALE, CUBIC = math.sqrt(2 / math.pi), 0.044715
    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return 0.5 * x * (1 + xp.tanh(self.SCALE * (x + self.CUBIC * x * x * x)))

    def backward(self, grad: Tensor) -> Tensor:
        x = self.x
        tanh_inner = tanh(self.SCALE * (x + self.CUBIC * x * x * x))
        tanh_derivative = (1 - tanh_inner * tanh_inner) * self.SCALE * (1 + 3 * self.CUBIC * x * x)
        return grad * 0.5 * (1 + tanh_inner + x * tanh_derivative)


@with_settings
class Softplus(Unary):
    """y = log(1 + exp(beta · x)) / beta, or x itself where beta · x > threshold."""

    beta: float
    threshold: float
    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        scaled = x * self.beta
        return xp.where(scaled > self.threshold, x, xp.log1p(xp.exp(scaled)) / self.beta)

    def backward(self, grad: Tensor) -> Tensor:
        scaled = self.x * self.beta
        return where(scaled > self.threshold, grad, grad * sigmoid(scaled))


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """The rectified linear unit, max(x, 0)."""
    return relu_(input) if inplace else _relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """The leaky ReLU: x if x > 0, else negative_slope · x."""
    if inplace:
        return leaky_relu_(input, negative_slope)
    return LeakyRelu(float(negative_slope))(require_floating("leaky_relu", input))


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """The parametric ReLU: x if x > 0, else weight · x.

    Shape:
        Input: (N, C, *), or any shape for a single weight. Weight: (C,), (1,) or ().
    """
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.shape not in ((), (1,), (channels,)) or weight.dtype is not input.dtype:
        raise RuntimeError(
            f"prelu needs one {input.dtype} weight, or one for each of the {channels} channels "
            f"of {tuple(input.shape)}, but got {weight.dtype} of shape {tuple(weight.shape)}."
        )
    slope = weight.reshape([-1 if dim == 1 else 1 for dim in range(input.ndim)])
    return Prelu()(require_floating("prelu", input), slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The exponential linear unit: x if x > 0, else alpha · (exp(x) − 1)."""
    return elu_(input, alpha) if inplace else Elu(float(alpha))(require_floating("elu", input))


def logsigmoid(input: Tensor) -> Tensor:
    """The logarithm of the sigmoid, −log(1 + exp(−x)), which stays finite for very negative x."""
    return LogSigmoid()(require_floating("logsigmoid", input)).contiguous()


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """The sigmoid linear unit, x · sigmoid(x)."""
    return silu_(input) if inplace else Silu()(require_floating("silu", input))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """The Gaussian error linear unit, x · Φ(x), where Φ is the standard normal CDF.

    Args:
        approximate: "none", or "tanh" for Φ(x) ≈ ½ (1 + tanh(√(2/π) · (x + 0.044715 x³))).
    """
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"gelu needs approximate to be 'none' or 'tanh', not {approximate!r}.")
    op = GeluTanh() if approximate == "tanh" else Gelu()
    return op(require_floating("gelu", input))


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """A smooth ReLU, log(1 + exp(beta · x)) / beta; or x itself where beta · x > threshold."""
    return Softplus(float(beta), float(threshold))(require_floating("softplus", input))


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """The Mish activation, x · tanh(softplus(x))."""
    return mish_(input) if inplace else input * tanh(softplus(require_floating("mish", input)))


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """The hard swish activation, x · min(max(x + 3, 0), 6) / 6."""
    if inplace:
        return hardswish_(input)
    return input * (_hardtanh(require_floating("hardswish", input), -3, 3) + 3) / 6


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """The ReLU capped at 6, min(max(x, 0), 6)."""
    if input.dtype is dtypes.bool:
        raise RuntimeError("relu6 needs numbers but got a boolean tensor. Use .float().")
    return relu6_(input) if inplace else _hardtanh(input, 0, 6)


def _hardtanh(x: Tensor, low: int, high: int) -> Tensor:
    """Clamp x. Unlike `clamp`, it has a derivative of zero on the bounds themselves."""
    return where(x <= low, low, where(x >= high, high, x))


_relu = unary(Relu)
relu_ = in_place(relu)
leaky_relu_ = in_place(leaky_relu)
elu_ = in_place(elu)
silu_ = in_place(silu)
mish_ = in_place(mish)
hardswish_ = in_place(hardswish)
relu6_ = in_place(relu6)
tanh: Function = unary(Tanh)
sigmoid: Function = unary(Sigmoid)
