"""From ids to vectors: rows of a learned table, or of the identity matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING

import engine
from engine import dtypes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.ops.indexing import Index, IndexPut
from engine.ranges import check_range

if TYPE_CHECKING:
    from engine import Tensor


@with_settings
class Embedding(Op):
    """y = weight[ids]. Both settings change only the gradient."""

    padding_idx: int | None
    scale_grad_by_freq: bool
    keeps_inputs = owns_gradients = True

    def forward(self, xp: ArrayModule, weight: Array, ids: Array) -> Array:
        self.input_shape = weight.shape
        return xp.take(weight, ids, 0)

    def backward(self, grad: Tensor) -> Tensor:
        ids = self.input(1)
        if self.padding_idx is not None:
            grad = grad.masked_fill((ids == self.padding_idx).unsqueeze(-1), 0)
        if self.scale_grad_by_freq:
            counts = _add_rows(grad.new_zeros(self.input_shape[0], 1), grad.new_ones(()), ids)
            grad = grad / Index((0,))(counts, ids)
        return _add_rows(grad.new_zeros(self.input_shape), grad, ids)


def _add_rows(table: Tensor, rows: Tensor, ids: Tensor) -> Tensor:
    return IndexPut((0,), accumulate=True)(table, rows, ids)


def padding_row(op: str, padding_idx: int | None, rows: int) -> int | None:
    """Check `padding_idx`, and make a negative one count from the front."""
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise IndexError(f"{op} got padding_idx {padding_idx} for a table of {rows} rows.")
    return None if padding_idx is None else padding_idx % rows


def check_not_sparse(op: str, sparse: bool) -> None:
    if sparse:
        raise NotImplementedError(f"{op} has no sparse gradients. Leave sparse=False.")


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Look up the rows of a table by integer ids: weight[input].

    Args:
        padding_idx: A row that gets no gradient.
        max_norm: Rows that are looked up are first scaled down to this norm, in the table itself.
        norm_type: The p of the p-norm for `max_norm`.
        scale_grad_by_freq: Whether a row gets the mean of its gradients instead of their sum.
        sparse: Must be False.

    Shape:
        Input: (*), of integers. Weight: (rows, D). Output: (*, D).
    """
    check_not_sparse("embedding", sparse)
    if not isinstance(input, engine.Tensor):
        raise TypeError(f"embedding needs a tensor of ids but got {type(input).__name__}.")
    if input.dtype not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(f"embedding needs integer ids but got {input.dtype}. Use .long().")
    if weight.ndim != 2:
        raise RuntimeError(f"embedding needs a 2-D weight but got {tuple(weight.shape)}.")
    padding_idx = padding_row("embedding", padding_idx, len(weight))
    check_range("embedding", input, 0, len(weight))
    if max_norm is not None:
        _renorm_rows_(weight.detach(), input, max_norm, norm_type)
    return Embedding(padding_idx, scale_grad_by_freq)(weight, input)


def _renorm_rows_(table: Tensor, ids: Tensor, max_norm: float, norm_type: float) -> None:
    rows = Index((0,))(table, ids)
    length = rows.norm(norm_type, -1, keepdim=True)
    renormed = engine.where(length > max_norm, rows * (max_norm / (length + 1e-7)), rows)
    table.copy_(IndexPut((0,))(table, renormed, ids))


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Turn each label into a row of zeros with a 1 at that label's position.

    Args:
        num_classes: The length of a row. −1 means the largest label plus 1.

    Shape:
        Input: (*), of int64. Output: (*, num_classes), of int64.
    """
    if tensor.dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot needs int64 classes but got {tensor.dtype}. Use .long().")
    if num_classes == -1:
        if not tensor.numel():
            raise RuntimeError("one_hot cannot count an empty tensor's classes. Give num_classes.")
        num_classes = int(tensor.max()) + 1
    check_range("one_hot", tensor, 0, num_classes)
    classes = engine.arange(num_classes, device=tensor.device)
    return (tensor.contiguous().unsqueeze(-1) == classes).long()
