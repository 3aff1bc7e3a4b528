"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import engine
from engine.autograd.fused import Fused
from engine.autograd.graph import Gradients
from engine.autograd.op import Op
from engine.backend import Array, ArrayModule
from engine.kernels import choice
from engine.kernels.primitives import as_matrix
from engine.ops.elementwise import write_out

if TYPE_CHECKING:
    from engine import Tensor


def check_same_dtype(*arrays: Array) -> None:
    """Raise unless the dtypes match, since products do not promote. `Op` adds the op's name."""
    found_dtypes = [array.dtype for array in arrays if array is not None]
    if len(set(found_dtypes)) > 1:
        raise ValueError(
            f"they must have the same dtype but are {' and '.join(map(str, found_dtypes))}. "
            "Convert them with .float() or .double()."
        )


class Matmul(Op):
    """The product of two matrices, or of two stacks of them that broadcast."""

    keeps_inputs = owns_gradients = True

    def forward(self, xp: ArrayModule, a: Array, b: Array) -> Array:
        if a.dtype != b.dtype:
            check_same_dtype(a, b)
        return choice.products(a, b).product(a, b)

    def backward(self, grad: Tensor) -> Gradients:
        return (
            grad @ self.input(1).mT if self.needs(0) else None,
            self.input(0).mT @ grad if self.needs(1) else None,
        )


class Linear(Fused):
    """y = x Wᵀ + b."""

    def definition(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        y: Tensor = x @ weight.T
        return y if bias is None else y + bias

    def forward(self, xp: ArrayModule, x: Array, weight: Array, bias: Array) -> Array:
        if weight.ndim != 2 or not x.ndim or x.shape[-1] != weight.shape[1]:
            raise ValueError("the input's last size must be the weight's in_features, its second.")
        if x.dtype is not weight.dtype or (bias is not None and bias.dtype is not x.dtype):
            check_same_dtype(x, weight, bias)
        if x.ndim != 2:
            return self.forward(xp, as_matrix(x), weight, bias).reshape(*x.shape[:-1], len(weight))
        self.kernels = choice.linear(x, weight)
        return self.kernels.affine(x, weight.T, bias)

    def gradients(self, dy: Array) -> Sequence[Array]:
        """dx = dy W, dW = dyᵀ x, and db = dy summed over all samples."""
        dx = dweight = None
        flat, (x_edge, weight_edge, bias_edge), kernels = as_matrix(dy), self.edges, self.kernels
        if x_edge:
            dx = kernels.product(flat, self.array(1))
            dx = dx if flat is dy else dx.reshape(x_edge.shape)
        if weight_edge:
            x = self.array(0)
            dweight = kernels.product(flat.T, x if flat is dy else as_matrix(x))
        return dx, dweight, kernels.column_sums(flat) if bias_edge else None

    def reads(self, index: int) -> bool:
        return index < 2 and self.needs(1 - index)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A fully connected layer with given weights: input weightᵀ + bias.

    Shape:
        Input: (*, in). Weight: (out, in). Bias: (out,) or None. Output: (*, out).
    """
    return Linear()(input, weight, bias)


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, input @ other.

    Shape:
        (*, n, k) and (*, k, m) give (*, n, m). The leading dimensions broadcast.
        A vector acts as a row on the left or a column on the right, and that dimension is dropped.
    """
    a, b = engine.as_tensor(input), engine.as_tensor(other)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-2 if b.ndim > 1 else 0]:
        raise RuntimeError(
            f"matmul: shapes {tuple(a.shape)} and {tuple(b.shape)} cannot be multiplied. The "
            "first must have as many columns as the second has rows."
        )
    result = Matmul()(a if a.ndim > 1 else a.unsqueeze(0), b if b.ndim > 1 else b.unsqueeze(1))
    if a.ndim == 1:
        result = result.squeeze(-2)
    return write_out(result.squeeze(-1) if b.ndim == 1 else result, out)


def require_ndim(op: str, ndims: tuple[int, ...], *tensors: Tensor) -> None:
    if tuple(tensor.ndim for tensor in tensors) != ndims:
        expected = " and ".join(f"{count}-D" for count in ndims)
        got = " and ".join(str(tuple(tensor.shape)) for tensor in tensors)
        raise RuntimeError(f"{op} needs {expected} tensors but got {got}.")


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices: (n, k) and (k, m) give (n, m)."""
    require_ndim("mm", (2, 2), input, mat2)
    return matmul(input, mat2, out=out)


def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The products of two batches of matrices: (B, n, k) and (B, k, m) give (B, n, m)."""
    require_ndim("bmm", (3, 3), input, mat2)
    if len(input) != len(mat2):
        raise RuntimeError(
            f"bmm needs stacks of one length but got {tuple(input.shape)} and {tuple(mat2.shape)}."
        )
    return matmul(input, mat2, out=out)


def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix and a vector: (n, k) and (k,) give (n,)."""
    require_ndim("mv", (2, 1), input, vec)
    return matmul(input, vec, out=out)


def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The dot product of two vectors, Σ input[i] · tensor[i]."""
    require_ndim("dot", (1, 1), input, tensor)
    return matmul(input, tensor, out=out)


def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The outer product of two vectors: result[i, j] = input[i] · vec2[j]."""
    require_ndim("outer", (1, 1), input, vec2)
    return write_out(input[:, None] * vec2, out)
