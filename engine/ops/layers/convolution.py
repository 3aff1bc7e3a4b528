"""Convolution. It and its two gradients are each other's derivatives, to any order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from engine import shapes
from engine.autograd.graph import Gradients, wrap
from engine.autograd.mode import mode
from engine.autograd.op import Op, with_settings
from engine.autograd.tracing import traceable
from engine.backend import Array, ArrayModule
from engine.kernels import choice
from engine.kernels.primitives import as_matrix, sum_over
from engine.kernels.windows import Window
from engine.ops.layers.images import (
    Sizes,
    as_images,
    check_fit,
    check_input,
    make_window,
    pair,
    squeeze_like,
)
from engine.ops.layers.padding import pad
from engine.ops.products import check_same_dtype
from engine.shapes import Shape

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class _ConvolutionOp(Op):
    """The settings that a convolution and its two gradients share, and calls of all three."""

    window: Window
    groups: int
    size: Shape
    """The height and width of the convolution's input."""
    keeps_inputs = owns_gradients = True

    def kernels(self, operand: Array, inputs: int, outputs: int) -> Any:
        images = (len(operand), inputs, *self.size)
        return choice.convolution(operand, images, outputs, self.window, self.groups)

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        return Convolution(self.window, self.groups, self.size)(x, weight, None)

    def input_grad(self, dy: Tensor, weight: Tensor) -> Tensor:
        return ConvolutionInputGrad(self.window, self.groups, self.size)(dy, weight)

    def weight_grad(self, dy: Tensor, x: Tensor) -> Tensor:
        return ConvolutionWeightGrad(self.window, self.groups, self.size)(dy, x)


class Convolution(_ConvolutionOp):
    """y[n, o, i, j] = b[o] + Σ w[o, c, p, q] · x[n, c, i·stride + p, j·stride + q]."""

    def forward(self, xp: ArrayModule, x: Array, weight: Array, bias: Array) -> Array:
        self._channels = x.shape[1], len(weight)
        return self.kernels(x, *self._channels).convolve(x, weight, bias, self.window, self.groups)

    def backward(self, grad: Tensor) -> Gradients:
        if not mode.recording:
            return mode.run_without_warnings(self._plain_gradients, grad._array)
        return (
            self.input_grad(grad, self.input(1)) if self.needs(0) else None,
            self.weight_grad(grad, self.input(0)) if self.needs(1) else None,
            grad.sum((0, 2, 3)) if self.needs(2) else None,
        )

    def _plain_gradients(self, dy: Array) -> Gradients:
        """The same, without the ops that would let them be differentiated again."""
        (x_edge, weight_edge, bias_edge), settings = self.edges, (self.window, self.groups)
        kernels = self.kernels(dy, *self._channels)
        dx = x_edge and kernels.input_gradient(dy, self.array(1), *settings, self.size)
        dweight = weight_edge and kernels.weight_gradient(dy, self.array(0), *settings)
        grads = dx, dweight, bias_edge and _channel_sums(dy)
        return tuple([None if array is None else wrap(array) for array in grads])


def _channel_sums(images: Array) -> Array:
    if not (pixels := images.transpose(0, 2, 3, 1)).flags.c_contiguous:
        return sum_over((0, 2, 3), images).reshape(-1)
    return choice.sums(pixels).column_sums(as_matrix(pixels))


class ConvolutionInputGrad(_ConvolutionOp):
    """The gradient of a convolution's input, which is also the transposed convolution."""

    def forward(self, xp: ArrayModule, dy: Array, weight: Array) -> Array:
        kernels = self.kernels(dy, weight.shape[1] * self.groups, len(weight))
        return kernels.input_gradient(dy, weight, self.window, self.groups, self.size)

    def backward(self, grad: Tensor) -> Gradients:
        return (
            self.convolve(grad, self.input(1)) if self.needs(0) else None,
            self.weight_grad(self.input(0), grad) if self.needs(1) else None,
        )


class ConvolutionWeightGrad(_ConvolutionOp):
    """The gradient of a convolution's weight."""

    def forward(self, xp: ArrayModule, dy: Array, x: Array) -> Array:
        kernels = self.kernels(x, x.shape[1], dy.shape[1])
        return kernels.weight_gradient(dy, x, self.window, self.groups)

    def backward(self, grad: Tensor) -> Gradients:
        return (
            self.convolve(self.input(1), grad) if self.needs(0) else None,
            self.input_grad(self.input(0), grad) if self.needs(1) else None,
        )


def check_operands(
    op: str, dims: int, x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transpose: bool
) -> None:
    check_input(op, dims, x)
    filters, channels = weight._array.shape, x._array.shape[-dims - 1]
    try:
        if len(filters) != dims + 2 or 0 in filters:
            raise ValueError(f"the weight needs {dims + 2} dimensions, none of them empty.")
        if groups < 1 or filters[0] % groups:
            raise ValueError(f"{filters[0]} filters cannot be split into {groups} groups.")
        channel_counts = filters[0], filters[1] * groups
        in_channels, out_channels = channel_counts if transpose else channel_counts[::-1]
        if channels != in_channels:
            raise ValueError(
                f"with groups={groups}, that weight needs an input of {in_channels} channels, not "
                f"{channels}."
            )
        if bias is not None and bias._array.shape != (out_channels,):
            raise ValueError(f"the bias must be ({out_channels},), not {tuple(bias.shape)}.")
        check_same_dtype(x._array, weight._array, None if bias is None else bias._array)
    except ValueError as error:
        operands = f"input {tuple(x.shape)} and weight {tuple(weight.shape)}"
        raise RuntimeError(f"{op} cannot take {operands}: {error}") from None


def resolve_padding(
    op: str, padding: Sizes | str, kernel: Shape, stride: Sizes, dilation: Sizes
) -> Sequence[tuple[int, int]]:
    """The padding before and after, for each dimension of `kernel`.

    "valid" is none. "same" keeps the input's size; if that takes an odd amount, more goes after.
    """
    dims = len(kernel)
    if not isinstance(padding, str):
        return [(n, n) for n in shapes.ntuple(op, "padding", padding, dims, minimum=0)]
    if padding == "valid":
        return [(0, 0)] * dims
    if padding != "same":
        raise ValueError(f"{op} needs padding to be numbers, 'same' or 'valid', not {padding!r}.")
    window = make_window(op, dims, kernel, stride, 0, dilation)
    if max(window.stride) > 1:
        raise ValueError(f"{op} needs stride 1 for padding='same' but got {stride}. Give numbers.")
    return [((window.span(dim) - 1) // 2, window.span(dim) // 2) for dim in range(-dims, 0)]


def pad_beforehand(
    op: str,
    input: Tensor,
    kernel: Shape,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    mode: str = "zeros",
) -> tuple[Tensor, Sizes]:
    """Apply the padding if a window cannot, and return the input and the padding that is left.

    A window pads by itself only with zeros, and only by as much after as before.
    """
    border = resolve_padding(op, padding, kernel, stride, dilation)
    if mode == "zeros" and all(before == after for before, after in border):
        return input, [before for before, _ in border]
    amounts = [n for ends in reversed(border) for n in ends]
    return pad(input, amounts, "constant" if mode == "zeros" else mode), 0


def transposed_size(
    op: str, dims: int, window: Window, input_size: Shape, output_padding: Sizes
) -> tuple[Shape, Shape]:
    """The size of a transposed convolution's output, and the output padding in each dimension."""
    extra = pair(op, dims, "output_padding", output_padding, minimum=0)
    if any(n >= max(window.stride[dim], window.dilation[dim]) for dim, n in enumerate(extra)):
        raise RuntimeError(
            f"{op} needs output_padding, {output_padding}, to be less than the stride, "
            f"{window.stride[-dims:]}, or the dilation, {window.dilation[-dims:]}."
        )
    size = tuple(window.min_input_size(dim, n) + extra[dim] for dim, n in enumerate(input_size))
    if min(size) < 1:
        raise RuntimeError(f"{op} would give size {size[-dims:]}. Use less padding.")
    return size, extra


@traceable
def convolution(
    dims: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    """Slide each filter along the last `dims` dimensions of the input."""
    op = f"conv{dims}d"
    check_operands(op, dims, input, weight, bias, groups, transpose=False)
    kernel = weight._array.shape[2:]
    if isinstance(padding, str):
        input, padding = pad_beforehand(op, input, kernel, stride, padding, dilation)
    window = make_window(op, dims, kernel, stride, padding, dilation)
    images = as_images(dims, input)
    size = images._array.shape[2:]
    check_fit(op, dims, window, size)
    output = Convolution(window, groups, size)(images, as_images(dims, weight), bias)
    return squeeze_like(dims, input, output)


@traceable
def transposed_convolution(
    dims: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    """A transposed convolution: a convolution's backward pass, run forward."""
    op = f"conv_transpose{dims}d"
    check_operands(op, dims, input, weight, bias, groups, transpose=True)
    window = make_window(op, dims, weight.shape[2:], stride, padding, dilation)
    images = as_images(dims, input)
    size, extra = transposed_size(op, dims, window, images.shape[2:], output_padding)
    # An output_padding of a whole stride makes room for more windows, which have no input to add.
    rows, columns = (extra[dim] // window.stride[dim] for dim in (0, 1))
    if rows or columns:
        images = pad(images, (0, columns, 0, rows))
    output = ConvolutionInputGrad(window, groups, size)(images, as_images(dims, weight))
    return squeeze_like(dims, input, output if bias is None else output + bias[:, None, None])


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """A 1-D convolution with given weights. `nn.Conv1d` has the formula.

    Args:
        weight: The filters, (C_out, C_in / groups, kernel_size).
        bias: (C_out,), or None.
        stride: The step from one window to the next.
        padding: The amount added to each side; or "valid" for none, or "same" to keep the size.
        dilation: The spacing between the elements of a window.
        groups: Splits the channels into this many groups, which are not connected to each other.

    Shape:
        Input: (N, C_in, L). Output: (N, C_out, L_out). N may be left out.
        L_out = ⌊(L + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1.
    """
    return convolution(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """A 2-D convolution with given weights. `nn.Conv2d` has the formula.

    Each size is one number, or a pair for the height and the width.

    Args:
        weight: The filters, (C_out, C_in / groups, kernel height, kernel width).
        bias: (C_out,), or None.
        stride: The step from one window to the next.
        padding: The amount added to each side; or "valid" for none, or "same" to keep the size.
        dilation: The spacing between the elements of a window.
        groups: Splits the channels into this many groups, which are not connected to each other.

    Shape:
        Input: (N, C_in, H, W). Output: (N, C_out, H_out, W_out). N may be left out.
        H_out = ⌊(H + 2·padding − dilation·(kernel_size − 1) − 1) / stride⌋ + 1; W_out likewise.
    """
    return convolution(2, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """A transposed 1-D convolution with given weights. `nn.ConvTranspose1d` has the formula.

    Args:
        weight: The filters, (C_in, C_out / groups, kernel_size).
        bias: (C_out,), or None.
        stride: The step in the output from one input position to the next.
        padding: The amount cropped from each side of the output.
        output_padding: The amount added to the end of each dimension of the output.
        groups: Splits the channels into this many groups, which are not connected to each other.
        dilation: The spacing between the elements of a window.

    Shape:
        Input: (N, C_in, L). Output: (N, C_out, L_out). N may be left out.
        L_out = (L − 1)·stride − 2·padding + dilation·(kernel_size − 1) + output_padding + 1.
    """
    return transposed_convolution(
        1, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """A transposed 2-D convolution with given weights. `nn.ConvTranspose2d` has the formula.

    Each size is one number, or a pair for the height and the width.

    Args:
        weight: The filters, (C_in, C_out / groups, kernel height, kernel width).
        bias: (C_out,), or None.
        stride: The step in the output from one input position to the next.
        padding: The amount cropped from each side of the output.
        output_padding: The amount added to the end of each dimension of the output.
        groups: Splits the channels into this many groups, which are not connected to each other.
        dilation: The spacing between the elements of a window.

    Shape:
        Input: (N, C_in, H, W). Output: (N, C_out, H_out, W_out). N may be left out.
        H_out = (H − 1)·stride − 2·padding + dilation·(kernel_size − 1) + output_padding + 1; W_out
            likewise.
    """
    return transposed_convolution(
        2, input, weight, bias, stride, padding, output_padding, groups, dilation
    )
