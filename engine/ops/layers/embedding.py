"""From ids to vectors: rows of a learned table, or of the identity matrix."""

from __future__ import annotations

from itertools import pairwise
from math import inf
from typing import TYPE_CHECKING

import numpy as np

import engine
from engine import dtypes
from engine.autograd.op import Op, with_settings
from engine.backend import Array, ArrayModule
from engine.naming import type_name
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
        raise TypeError(f"embedding needs a tensor of ids but got {type_name(input)}.")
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


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Look up bags of ids in a table, and reduce each bag's rows to one. An empty bag gives zeros.

    Args:
        offsets: For a 1-D input, the position at which each bag starts. The first is 0.
        max_norm, norm_type, scale_grad_by_freq, sparse: As in `embedding`.
        mode: "sum", "mean" or "max".
        per_sample_weights: With "sum", a factor for each id.
        include_last_offset: Whether `offsets` also has the position at which the last bag ends.
        padding_idx: An id that is left out of every bag.

    Shape:
        Input: (bags, length), or 1-D with `offsets`. Weight: (rows, D). Output: (bags, D).
    """
    _check_bag_settings(input, mode, per_sample_weights)
    lengths = _bag_lengths(input, offsets, include_last_offset)
    ids = input.reshape(-1)[: sum(lengths)]
    rows = embedding(ids, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)[: len(ids)]
    bags = engine.from_numpy(np.repeat(np.arange(len(lengths)), lengths)).to(input.device)
    counted = ids != (-1 if padding_idx is None else padding_idx % len(weight))
    counts = _add_rows(rows.new_zeros(len(lengths)), counted.to(rows), bags)[:, None]
    if mode == "max" and len(ids):
        parts = rows.where(counted[:, None], -inf).split(lengths)
        largest = [part.max(0).values if len(part) else rows[0] for part in parts]
        return engine.stack(largest).where(counts > 0, 0)
    totals = rows.new_zeros(len(lengths), rows.shape[1])
    totals = _add_rows(totals, rows.where(counted[:, None], 0), bags)
    return totals / counts.clamp(min=1) if mode == "mean" else totals


def _check_bag_settings(input: Tensor, mode: str, factors: Tensor | None) -> None:
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"embedding_bag needs mode 'sum', 'mean' or 'max', not {mode!r}.")
    if factors is not None and (mode != "sum" or factors.shape != input.shape):
        raise ValueError(
            "embedding_bag takes per_sample_weights only with mode 'sum', and in the input's "
            f"shape, {tuple(input.shape)}, but got {mode!r} and {tuple(factors.shape)}."
        )


def _bag_lengths(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> list[int]:
    if input.ndim == 2 and offsets is None:
        return [input.shape[1]] * len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError("embedding_bag needs a 2-D input, or a 1-D input with 1-D offsets.")
    bounds = [*offsets.tolist(), len(input)]
    lengths = [stop - start for start, stop in pairwise(bounds)]
    if bounds[0] != 0 or min(lengths, default=0) < 0:
        raise RuntimeError(
            f"embedding_bag needs offsets that rise from 0 to at most {len(input)}, but got "
            f"{bounds[:-1]}."
        )
    return lengths[:-1] if include_last_offset else lengths
