"""Pooling. Given its winners it is linear, so an op and its transpose are each other's backward."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from engine import shapes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.kernels import pooling as kernels
from engine.kernels.windows import Window
from engine.ops.convolution import Sizes, check_images
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class _Pool(Op):
    window: Window
    size: Shape
    """The height and width of the images before pooling."""
    memo: Array = None
    """For max pooling, which cell of each window won."""


class MaxPool(_Pool):
    def forward(self, xp: ArrayModule, x: Array) -> Array:
        if self.memo is not None:
            return kernels.pick(x, self.memo, self.window)
        y, self.memo = kernels.maximum(x, self.window)
        return y

    def backward(self, grad: Tensor) -> Tensor:
        return MaxPoolGrad(self.window, self.size, self.recall())(grad)


class MaxPoolGrad(_Pool):
    def forward(self, xp: ArrayModule, dy: Array) -> Array:
        return kernels.route(dy, self.memo, self.window, self.size)

    def backward(self, grad: Tensor) -> Tensor:
        return MaxPool(self.window, self.size, self.recall())(grad)


class SumPool(_Pool):
    def forward(self, xp: ArrayModule, x: Array) -> Array:
        return kernels.total(x, self.window)

    def backward(self, grad: Tensor) -> Tensor:
        return SumPoolGrad(self.window, self.size)(grad)


class SumPoolGrad(_Pool):
    def forward(self, xp: ArrayModule, dy: Array) -> Array:
        return kernels.spread(dy, self.window, self.size)

    def backward(self, grad: Tensor) -> Tensor:
        return SumPool(self.window, self.size)(grad)


def _window(op: str, kernel_size: Sizes, stride: Sizes | None, padding: Sizes) -> Window:
    kernel = shapes.repeated(op, "kernel_size", kernel_size, 2, least=1)
    pads = shapes.repeated(op, "padding", padding, 2, least=0)
    if any(pad > size // 2 for pad, size in zip(pads, kernel, strict=True)):
        raise RuntimeError(f"{op} can pad by at most half of its kernel {kernel}, not by {pads}.")
    steps = kernel if stride is None else shapes.repeated(op, "stride", stride, 2, least=1)
    return Window(kernel, steps, pads)


def max_pool2d(
    input: Tensor, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0
) -> Tensor:
    """The largest value in each window. The stride is the kernel's size unless it is given."""
    check_images("max_pool2d", input)
    if input.ndim == 3:
        return max_pool2d(input[None], kernel_size, stride, padding)[0]
    window = _window("max_pool2d", kernel_size, stride, padding)
    return MaxPool(window, input._array.shape[2:])(input)


def avg_pool2d(
    input: Tensor, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0
) -> Tensor:
    """The mean of each window. The stride is the kernel's size unless it is given."""
    check_images("avg_pool2d", input)
    if input.ndim == 3:
        return avg_pool2d(input[None], kernel_size, stride, padding)[0]
    window = _window("avg_pool2d", kernel_size, stride, padding)
    return SumPool(window, input._array.shape[2:])(input) / prod(window.kernel)
