"""Losses on predicted probabilities. The less probable the target, the higher the loss."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from engine import dtypes, shapes
from engine.autograd.fused import Fused
from engine.autograd.op import with_settings
from engine.backend import Array, ArrayModule
from engine.kernels import choice
from engine.ops.activation import logsigmoid
from engine.ops.elementwise import Binary
from engine.ops.gather import gather_unchecked
from engine.ops.indexing import Index
from engine.ops.layers.losses import apply_reduction, resolve_reduction
from engine.ops.reduction import require_floating
from engine.ops.selection import where
from engine.ranges import bounds, check_range

if TYPE_CHECKING:
    from engine import Tensor


_LABELS = np.dtype("int64")


def _class_dim(op: str, input: Tensor, weight: Tensor | None) -> int:
    """Which dimension of (C,) or (N, C, *) holds the classes."""
    if not require_floating(op, input).ndim:
        raise RuntimeError(f"{op} needs a score for each class but got a single number.")
    dim = min(1, input.ndim - 1)
    if weight is not None and (weight.shape, weight.dtype) != ((input.shape[dim],), input.dtype):
        raise RuntimeError(
            f"{op} needs a {input.dtype} weight for each of {input.shape[dim]} classes but got "
            f"{weight.dtype} of shape {tuple(weight.shape)}."
        )
    return dim


def _weight_by_class(values: Tensor, dim: int, weight: Tensor | None) -> Tensor:
    """Multiply each class's values by that class's weight."""
    return values if weight is None else values * weight.reshape(-1, *[1] * (values.ndim - dim - 1))


def _check_labels(op: str, input: Tensor, dim: int, target: Tensor) -> Tensor:
    labels = target.squeeze(0) if input.ndim == 1 else target
    if labels.shape != input.shape[:dim] + input.shape[dim + 1 :]:
        raise RuntimeError(
            f"{op} needs an input (N, C, *) and labels (N, *) but got {tuple(input.shape)} and "
            f"{tuple(target.shape)}."
        )
    if labels.dtype not in (dtypes.int64, dtypes.uint8):
        raise RuntimeError(f"{op} needs int64 labels but got {target.dtype}. Use .long().")
    return labels.long()


def _label_loss(
    op: str,
    log_p: Tensor,
    dim: int,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float = 0.0,
) -> Tensor:
    """−log_p[label]. The mean is weighted by each label's class, and leaves ignored ones out."""
    labels = _check_labels(op, log_p, dim, target)
    check_range(f"{op}'s label", labels, 0, log_p.shape[dim], ignoring=ignore_index)
    counted = labels != ignore_index
    labels = where(counted, labels, 0)
    log_p = _weight_by_class(log_p, dim, weight)
    picked = gather_unchecked(log_p, dim, labels.unsqueeze(dim)).squeeze(dim)
    if smoothing:
        picked = (1 - smoothing) * picked + smoothing * log_p.mean(dim)
    sample_weights = counted if weight is None else counted * Index((0,))(weight, labels)
    return apply_reduction(where(counted, -picked, 0).contiguous(), reduction, sample_weights)


@with_settings
class CrossEntropy(Fused):
    """Cross-entropy in the common case: a batch of labels, all of which count equally."""

    divisor: int

    def definition(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -gather_unchecked(logits.log_softmax(1), 1, labels.unsqueeze(1)).sum() / self.divisor

    def forward(self, xp: ArrayModule, logits: Array, labels: Array) -> Array:
        self.kernels = choice.likelihood(logits)
        total, self.memo = self.kernels.cross_entropy(logits, labels)
        return total / self.divisor

    def gradients(self, dy: Array) -> Sequence[Array]:
        return (self.kernels.gradient(*self.saved_memo(), dy, self.divisor).swapaxes(0, 1),)


def _is_common_case(input: Tensor, target: Tensor, ignore_index: int) -> bool:
    logits, labels = input._array, target._array
    if labels.dtype != _LABELS or logits.dtype.kind != "f" or logits.ndim < 2 or not logits.size:
        return False
    if labels.shape != logits.shape[:1] + logits.shape[2:]:
        return False
    smallest, largest = bounds(target)
    return 0 <= smallest <= largest < logits.shape[1] and not smallest <= ignore_index <= largest


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood, loss = −input[target], for an input of log-probabilities.

    Args:
        weight: A factor for each class, (C,). The mean over labels is weighted likewise.
        ignore_index: A label that adds nothing to the loss and does not count in the mean.
        reduction: "mean", "sum", or "none" for the loss of each sample.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input: (N, C, *) or (C,). Target: (N, *) or (), of int64 labels.
        Output: a scalar, or (N, *) with reduction="none".
    """
    dim = _class_dim("nll_loss", input, weight)
    reduction = resolve_reduction(size_average, reduce, reduction)
    return _label_loss("nll_loss", input, dim, target, weight, ignore_index, reduction)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of logits and labels: loss = −log softmax(input)[target].

    For a target of probabilities, loss = −Σ target · log softmax(input) over the classes.

    Args:
        weight: A factor for each class, (C,). The mean over labels is weighted likewise.
        ignore_index: A label that adds nothing to the loss and does not count in the mean.
        reduction: "mean", "sum", or "none" for the loss of each sample.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.
        label_smoothing: The fraction of each target that is spread evenly over all classes.

    Shape:
        Input: (N, C, *) or (C,).
        Target: int64 labels, (N, *) or (); or class probabilities, of the input's shape.
        Output: a scalar, or (N, *) with reduction="none".
    """
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be from 0 to 1 but is {label_smoothing}.")
    reduction = resolve_reduction(size_average, reduce, reduction)
    plain = weight is None and not label_smoothing and reduction in ("mean", "sum")
    if plain and _is_common_case(input, target, ignore_index):
        return CrossEntropy(target.numel() if reduction == "mean" else 1)(input, target)
    dim = _class_dim("cross_entropy", input, weight)
    log_p = input.log_softmax(dim)
    if target.shape != input.shape:
        return _label_loss(
            "cross_entropy", log_p, dim, target, weight, ignore_index, reduction, label_smoothing
        )
    if not target.is_floating_point() or ignore_index >= 0:
        raise RuntimeError(
            f"cross_entropy reads a target of the input's own shape, {tuple(input.shape)}, as "
            "probabilities. They must be floats, and ignore_index does not apply to them."
        )
    if label_smoothing:
        target = (1 - label_smoothing) * target + label_smoothing / input.shape[dim]
    return apply_reduction(-_weight_by_class(log_p * target, dim, weight).sum(dim), reduction)


class BinaryCrossEntropy(Binary):
    """The binary cross-entropy of a probability `a` and a target `b`, bounded as in PyTorch."""

    MIN_LOG, MIN_VARIANCE = -100, float(np.float32(1e-12))
    keeps_inputs = True

    def forward(self, xp: ArrayModule, p: Array, target: Array) -> Array:
        valid = (p >= 0) & (p <= 1) & (target >= 0) & (target <= 1)
        if xp is np and not valid.all():
            raise ValueError(
                "predictions and targets must be from 0 to 1. For logits, use "
                "binary_cross_entropy_with_logits."
            )
        log_p = xp.maximum(xp.log(p), self.MIN_LOG)
        log_not_p = xp.maximum(xp.log1p(-p), self.MIN_LOG)
        loss = (target - 1) * log_not_p - target * log_p
        # A GPU is not made to wait for the check above.
        return loss if xp is np else xp.where(valid, loss, np.nan)

    def grad_a(self, grad: Tensor) -> Tensor:
        p = self.a
        return grad * (p - self.b) / (p * (1 - p)).clamp(min=self.MIN_VARIANCE)

    def grad_b(self, grad: Tensor) -> Tensor:
        p = self.a
        return grad * ((1 - p) / p).log()


def _check_input_and_target(op: str, input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ValueError(
            f"{op} got predictions of shape {tuple(input.shape)} and targets of shape "
            f"{tuple(target.shape)}. Give them one shape, with squeeze() or unsqueeze()."
        )
    require_floating(op, input)
    require_floating(f"{op}'s target", target)


def _apply_weight(op: str, values: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return values
    if not shapes.broadcasts_to(weight.shape, values.shape):
        raise RuntimeError(
            f"{op} needs weights that broadcast to {tuple(values.shape)} but got "
            f"{tuple(weight.shape)}."
        )
    return (values * weight).to(values.dtype)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The binary cross-entropy of predicted probabilities and targets from 0 to 1.

        loss = −(target · log input + (1 − target) · log(1 − input))

    Each logarithm is limited to −100 or more, which keeps the loss finite.

    Args:
        weight: A factor for each element's loss. It broadcasts to the input's shape.
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """
    op = "binary_cross_entropy"
    _check_input_and_target(op, input, target)
    if target.dtype is not input.dtype:
        raise RuntimeError(
            f"{op} got {input.dtype} predictions and {target.dtype} targets. Convert them with "
            ".float() or .double()."
        )
    losses = _apply_weight(op, BinaryCrossEntropy()(input, target), weight)
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """The binary cross-entropy of sigmoid(input), without overflow, in the target's dtype.

        loss = −(pos_weight · target · log σ(input) + (1 − target) · log σ(−input))

    Args:
        weight: A factor for each element's loss. It broadcasts to the input's shape.
        pos_weight: A factor for the positive term, such as one for each class. It also broadcasts.
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """
    op = "binary_cross_entropy_with_logits"
    _check_input_and_target(op, input, target)
    positive, negative = target * logsigmoid(input), (1 - target) * logsigmoid(-input)
    losses = _apply_weight(op, -(_apply_weight(op, positive, pos_weight) + negative), weight).to(
        target.dtype
    )
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The Kullback–Leibler divergence: loss = target · (log target − input).

    The input holds log-probabilities, and the target probabilities.

    Args:
        reduction: "batchmean", the sum divided by N, gives the divergence itself. "mean", "sum" and
            "none" act on the elements.
        log_target: Whether the target holds log-probabilities too.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (N, *). Output: a scalar, or (N, *) with reduction="none".
    """
    shapes.broadcast("kl_div", input.shape, target.shape)
    input, target = require_floating("kl_div", input), require_floating("kl_div's target", target)
    if log_target:
        losses = target.exp() * (target - input)
    else:
        # 0 · log 0 counts as 0, which is its limit.
        losses = target * where(target == 0, 1, target).log() - target * input
    reduction = resolve_reduction(size_average, reduce, reduction)
    if reduction == "batchmean":
        return losses.sum() / (len(input) if input.ndim else 1)
    return apply_reduction(losses, reduction)
