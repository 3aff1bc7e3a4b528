"""Convolution. It and its two gradients are each other's derivatives, to any order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from engine import shapes
from engine.autograd.graph import Gradients
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.kernels import convolution as kernels
from engine.kernels.windows import Window
from engine.ops.products import same_dtype
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor

Sizes: TypeAlias = int | Sequence[int]


@with_settings
class _Family(Op):
    window: Window
    groups: int
    size: Shape
    """The height and width of the convolution's input."""
    keeps_inputs = owns_gradients = True

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        return Convolution(self.window, self.groups, self.size)(x, weight, None)

    def input_grad(self, dy: Tensor, weight: Tensor) -> Tensor:
        return ConvolutionInputGrad(self.window, self.groups, self.size)(dy, weight)

    def weight_grad(self, dy: Tensor, x: Tensor) -> Tensor:
        return ConvolutionWeightGrad(self.window, self.groups, self.size)(dy, x)


class Convolution(_Family):
    """y[n, o, i, j] = b[o] + Σ w[o, c, p, q] · x[n, c, i·stride + p, j·stride + q]."""

    def forward(self, xp: ArrayModule, x: Array, weight: Array, bias: Array) -> Array:
        if x.shape[1] != weight.shape[1] * self.groups or len(weight) % self.groups:
            raise ValueError(
                f"with groups={self.groups}, that weight needs an input of "
                f"{weight.shape[1] * self.groups} channels, not {x.shape[1]}."
            )
        if bias is not None and bias.shape != weight.shape[:1]:
            raise ValueError("the bias needs one value for each filter.")
        same_dtype(x, weight, bias)
        y = kernels.convolve(x, weight, self.window, self.groups)
        if bias is not None:
            y += bias[:, None, None]
        return y

    def backward(self, grad: Tensor) -> Gradients:
        return (
            self.input_grad(grad, self.input(1)) if self.needs(0) else None,
            self.weight_grad(grad, self.input(0)) if self.needs(1) else None,
            grad.sum((0, 2, 3)) if self.needs(2) else None,
        )


class ConvolutionInputGrad(_Family):
    def forward(self, xp: ArrayModule, dy: Array, weight: Array) -> Array:
        return kernels.input_gradient(dy, weight, self.window, self.groups, self.size)

    def backward(self, grad: Tensor) -> Gradients:
        return (
            self.convolve(grad, self.input(1)) if self.needs(0) else None,
            self.weight_grad(self.input(0), grad) if self.needs(1) else None,
        )


class ConvolutionWeightGrad(_Family):
    def forward(self, xp: ArrayModule, dy: Array, x: Array) -> Array:
        return kernels.weight_gradient(dy, x, self.window, self.groups)

    def backward(self, grad: Tensor) -> Gradients:
        return (
            self.convolve(self.input(1), grad) if self.needs(0) else None,
            self.input_grad(self.input(0), grad) if self.needs(1) else None,
        )


def check_images(op: str, input: Tensor) -> None:
    if input.ndim not in (3, 4):
        raise RuntimeError(
            f"{op} needs an input of (N, C, H, W) or (C, H, W) but got {tuple(input.shape)}."
        )


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """input (N, C, H, W) and weight (O, C / groups, kH, kW) give (N, O, H′, W′)."""
    check_images("conv2d", input)
    if input.ndim == 3:
        return conv2d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    if weight.ndim != 4:
        raise RuntimeError(f"conv2d needs a weight of (O, C, kH, kW), not {tuple(weight.shape)}.")
    window = Window(
        weight._array.shape[2:],
        shapes.repeated("conv2d", "stride", stride, 2, least=1),
        shapes.repeated("conv2d", "padding", padding, 2, least=0),
        shapes.repeated("conv2d", "dilation", dilation, 2, least=1),
    )
    return Convolution(window, groups, input._array.shape[2:])(input, weight, bias)
