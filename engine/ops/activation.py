"""Activation functions. At a kink, the derivative is the one that PyTorch chooses."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import engine
from engine.autograd.graph import unpack_array, wrap
from engine.autograd.mode import mode
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.kernels import activation as kernels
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
        if mode.recording or not self.shape or self._output is None:
            return ReluGrad()(grad, self.y)
        return wrap(kernels.relu_gradient(grad._array, unpack_array(self._output, self)))


class ReluGrad(Binary):
    """The gradient `a` where the output `b` was not cut off, and zero where it was."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, dy: Array, y: Array) -> Array:
        return kernels.relu_gradient(dy, y)

    def grad_a(self, grad: Tensor) -> Tensor:
        return ReluGrad()(grad, self.b)

    def grad_b(self, grad: Tensor) -> Tensor:
        return grad.new_zeros(grad.shape)


class _Activation(Unary):
    """An activation whose gradient is one rule of `kernels/activation.py`."""

    def apply_rule(self, rule: Any, grad: Tensor, *settings: float) -> Tensor:
        """Give the rule dy and what was saved: as arrays, or as tensors if it is being recorded."""
        saved = self._output if self.keeps_output else self.saved_input(0)
        if mode.recording or not self.shape or saved is None:
            operand = self.y if self.keeps_output else self.x
            return rule.__wrapped__(engine, grad, operand, *settings)  # type: ignore[no-any-return]
        operand = unpack_array(saved, self)
        return wrap(mode.run_without_warnings(rule, grad._array, operand, *settings))


@with_settings
class LeakyRelu(_Activation):
    """y = x if x > 0, else slope · x."""

    slope: float
    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.leaky_relu(x, self.slope)

    def backward(self, grad: Tensor) -> Tensor:
        return self.apply_rule(kernels.leaky_relu_gradient, grad, self.slope)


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


class Tanh(_Activation):
    """The hyperbolic tangent of each element, which lies between −1 and 1."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.tanh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return self.apply_rule(kernels.tanh_gradient, grad)


class Sigmoid(_Activation):
    """The logistic function of each element, 1 / (1 + exp(−x))."""

    floating = keeps_output = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.sigmoid(x)

    def backward(self, grad: Tensor) -> Tensor:
        return self.apply_rule(kernels.sigmoid_gradient, grad)


class LogSigmoid(Unary):
    """y = log σ(x), computed as min(x, 0) − log(1 + exp(−|x|)), which cannot overflow."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return xp.minimum(x, 0) - xp.log1p(xp.exp(-xp.abs(x)))

    def backward(self, grad: Tensor) -> Tensor:
        return grad * sigmoid(-self.x)


class Silu(_Activation):
    """y = x · σ(x)."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.silu(x)

    def backward(self, grad: Tensor) -> Tensor:
        return self.apply_rule(kernels.silu_gradient, grad)


class Gelu(_Activation):
    """y = x · Φ(x), where Φ is the standard normal CDF."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.gelu(x)

    def backward(self, grad: Tensor) -> Tensor:
        return self.apply_rule(kernels.gelu_gradient, grad)


class GeluTanh(_Activation):
    """The tanh approximation of GELU: y = ½ x (1 + tanh(√(2/π) · (x + 0.044715 x³)))."""

    keeps_inputs = True

    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.gelu_tanh(x)

    def backward(self, grad: Tensor) -> Tensor:
        return self.apply_rule(kernels.gelu_tanh_gradient, grad)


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


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """An ELU with a continuous derivative: x if x > 0, else alpha · (exp(x / alpha) − 1)."""
    if alpha == 0:
        raise RuntimeError("celu cannot divide by an alpha of 0.")
    if inplace:
        return celu_(input, alpha)
    x = require_floating("celu", input)
    return where(x > 0, x, alpha * (x.clamp(max=0) / alpha).expm1())


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The scaled ELU, 1.0507 · elu(x, 1.6733), which keeps a mean of 0 and a variance of 1."""
    if inplace:
        return selu_(input)
    return 1.0507009873554805 * elu(require_floating("selu", input), 1.6732632423543772)


def softsign(input: Tensor) -> Tensor:
    """The function x / (1 + |x|), which is shaped like tanh but levels off more slowly."""
    return input / (input.abs() + 1)


def tanhshrink(input: Tensor) -> Tensor:
    """The function x − tanh(x), which is flat around zero."""
    return input - tanh(input)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The gated linear unit, a · sigmoid(b), where a and b are the input's halves along `dim`."""
    if not input.ndim or input.size(dim) % 2:
        raise RuntimeError(f"glu cannot halve dim {dim} of shape {tuple(input.shape)}.")
    a, b = require_floating("glu", input).split([input.shape[dim] // 2] * 2, dim)
    return a * sigmoid(b)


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


_relu = unary(Relu)
relu_ = in_place(relu)
leaky_relu_ = in_place(leaky_relu)
elu_ = in_place(elu)
celu_ = in_place(celu)
selu_ = in_place(selu)
silu_ = in_place(silu)
mish_ = in_place(mish)
tanh: Function = unary(Tanh)
sigmoid: Function = unary(Sigmoid)
