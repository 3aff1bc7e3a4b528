"""Losses that ask for a margin: between two scores, two classes or two distances.

`reduction` is "mean", "sum" or "none". `size_average` and `reduce` are older ways to choose it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import engine
from engine import dtypes
from engine.ops.activation import logsigmoid, relu
from engine.ops.layers.distances import pairwise_distance
from engine.ops.layers.losses import apply_reduction, resolve_reduction
from engine.ops.selection import where
from engine.ranges import check_range

if TYPE_CHECKING:
    from engine import Tensor

Distance: TypeAlias = "Callable[[Tensor, Tensor], Tensor]"


def _check_same_ndim(op: str, *tensors: Tensor) -> None:
    if len({tensor.ndim for tensor in tensors}) > 1:
        listed = ", ".join(str(tuple(tensor.shape)) for tensor in tensors)
        raise RuntimeError(f"{op} needs inputs with equally many dimensions but got {listed}.")


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A loss for ranking: max(0, margin − target · (input1 − input2)).

    The target is 1 where `input1` should be the higher, and −1 where `input2` should.
    `nn.MarginRankingLoss` describes the arguments.
    """
    _check_same_ndim("margin_ranking_loss", input1, input2, target)
    losses = (float(margin) - target * (input1 - input2)).clamp(min=0)
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A loss on distances x: x where the target is 1, and max(0, margin − x) where it is −1.

    `nn.HingeEmbeddingLoss` describes the arguments.
    """
    losses = where(target != -1, input, 0) + where(target != 1, (margin - input).clamp(min=0), 0)
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A loss on angles: 1 − cos where the target is 1, and max(0, cos − margin) where it is −1.

    `nn.CosineEmbeddingLoss` describes the arguments.
    """
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError(
            "cosine_embedding_loss needs two inputs (N, D) and a target (N,), or all without N, "
            f"but got {tuple(input1.shape)}, {tuple(input2.shape)} and {tuple(target.shape)}."
        )
    squared1, squared2 = ((x * x).sum(-1) + 1e-12 for x in (input1, input2))
    cos = (input1 * input2).sum(-1) / (squared1 * squared2).sqrt()
    losses = where(target == 1, 1 - cos, where(target == -1, (cos - margin).clamp(min=0), 0))
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Distance | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """The triplet loss, max(0, d(anchor, positive) − d(anchor, negative) + margin), for any d.

    `nn.TripletMarginWithDistanceLoss` describes the arguments.
    """
    if margin <= 0:
        raise ValueError(f"A triplet loss needs a margin above 0 but got {margin}.")
    _check_same_ndim("A triplet loss", anchor, positive, negative)
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return apply_reduction((margin + near - far).clamp(min=0), reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The triplet loss, max(0, ‖anchor − positive‖ₚ − ‖anchor − negative‖ₚ + margin).

    `nn.TripletMarginLoss` describes the arguments.
    """
    return triplet_margin_with_distance_loss(
        anchor,
        positive,
        negative,
        distance_function=partial(pairwise_distance, p=p, eps=eps),
        margin=margin,
        swap=swap,
        reduction=resolve_reduction(size_average, reduce, reduction),
    )


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The logistic loss for targets of 1 and −1: log(1 + exp(−target · input)).

    `nn.SoftMarginLoss` describes the arguments.
    """
    losses = -logsigmoid(input * target.to(input.dtype).expand_as(input))
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The binary cross-entropy of logits (N, C), averaged over each sample's classes.

    `nn.MultiLabelSoftMarginLoss` describes the arguments.
    """
    losses = -(target * logsigmoid(input) + (1 - target) * logsigmoid(-input))
    losses = (losses if weight is None else losses * weight).mean(-1)
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def _as_rows(op: str, input: Tensor, target: Tensor, fits: bool) -> Tensor:
    """Check scores of (N, C), (C,) or () and their labels, and return the scores as (N, C)."""
    if input.ndim > 2 or 0 in input.shape[-1:] or not fits or target.dtype is not dtypes.int64:
        raise RuntimeError(
            f"{op} needs scores of (N, C) or (C,) and int64 labels to match, but got "
            f"{tuple(input.shape)} and {target.dtype} of shape {tuple(target.shape)}."
        )
    return input if input.ndim == 2 else input.reshape(1, -1)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The multi-class hinge loss: Σ max(0, margin − x[target] + x[i])ᵖ / C, over i ≠ target.

    `nn.MultiMarginLoss` describes the arguments.
    """
    op = "multi_margin_loss"
    fits = target.ndim <= 1 and target.numel() == input.shape[:-1].numel()
    x, labels = _as_rows(op, input, target, fits), target.reshape(-1, 1)
    if p not in (1, 2) or (weight is not None and weight.shape != x.shape[1:]):
        raise ValueError(f"{op} needs a p of 1 or 2, and a weight, if any, for each class.")
    check_range(f"{op}'s label", labels, 0, x.shape[1])
    is_other = engine.arange(x.shape[1], device=x.device) != labels
    losses = where(is_other, relu(margin - x.gather(1, labels) + x) ** p, 0).mean(1)
    if weight is not None:
        losses = losses * weight[labels[:, 0]]
    losses = losses if target.ndim else losses[0]
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """A hinge loss for several labels: Σ max(0, 1 − x[j] + x[i]) / C, over labels j and others i.

    `nn.MultiLabelMarginLoss` describes the arguments.
    """
    op = "multilabel_margin_loss"
    fits = target.shape == input.shape or (input.ndim < 2 and target.numel() == input.numel())
    x = _as_rows(op, input, target, fits)
    labels, classes = target.reshape(x.shape), engine.arange(x.shape[1], device=x.device)
    check_range(f"{op}'s label", labels, -1, len(classes))
    is_listed = ((labels < 0).cumsum(1) == 0)[:, :, None]
    is_other = ~((labels[:, :, None] == classes) & is_listed).any(1, keepdim=True)
    hinges = relu(1 - x.gather(1, labels.clamp(0, len(classes) - 1))[:, :, None] + x[:, None])
    losses = where(is_listed & is_other, hinges, 0).sum(1).mean(1).reshape(input.shape[:-1])
    return apply_reduction(losses, resolve_reduction(size_average, reduce, reduction))
