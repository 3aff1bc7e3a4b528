"""Losses that ask for a margin, as modules."""

from __future__ import annotations

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.distance import PairwiseDistance
from engine.nn.loss import _Loss, _WeightedLoss
from engine.ops.layers.margins import Distance


class _MarginLoss(_Loss):
    """The base of losses whose only setting is a `margin`."""

    def __init__(
        self,
        margin: float = 0.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin


class MarginRankingLoss(_MarginLoss):
    """A loss for ranking pairs: loss = max(0, margin − target · (input1 − input2)).

    The target is 1 where `input1` should be the higher, and −1 where `input2` should.

    Args:
        margin: How far ahead the higher one should be.
        reduction: "mean", "sum", or "none" for the loss of each pair.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Inputs and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.margin_ranking_loss(input1, input2, target, self.margin, reduction=self.reduction)


class HingeEmbeddingLoss(_MarginLoss):
    """A loss on the distances x within pairs, which are alike (target 1) or not (target −1).

        loss = x if target = 1, else max(0, margin − x)

    Args:
        margin: How far apart a pair should be that is not alike.
        reduction: "mean", "sum", or "none" for the loss of each pair.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def __init__(
        self,
        margin: float = 1.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(margin, size_average, reduce, reduction)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


class CosineEmbeddingLoss(_MarginLoss):
    """A loss on the angles between pairs of vectors, which are alike (target 1) or not (−1).

        loss = 1 − cos if target = 1, else max(0, cos − margin)

    Args:
        margin: The largest cosine that a pair may have that is not alike.
        reduction: "mean", "sum", or "none" for the loss of each pair.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Inputs: (N, D). Target: (N,). N may be left out.
        Output: a scalar, or (N,) with reduction="none".
    """

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.cosine_embedding_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


class TripletMarginLoss(_MarginLoss):
    """Draws an anchor nearer to a positive example than to a negative one.

        loss = max(0, ‖anchor − positive‖ₚ − ‖anchor − negative‖ₚ + margin)

    Args:
        margin: How much nearer the positive should be.
        p, eps: The settings of `PairwiseDistance`.
        swap: Whether to measure from the positive to the negative instead, where that is nearer.
        reduction: "mean", "sum", or "none" for the loss of each triplet.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Inputs: (N, D) or (D,). Output: a scalar, or (N,) with reduction="none".
    """

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(margin, size_average, reduce, reduction)
        self.p, self.eps, self.swap = p, eps, swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        settings = self.margin, self.p, self.eps, self.swap
        return F.triplet_margin_loss(
            anchor, positive, negative, *settings, reduction=self.reduction
        )


class TripletMarginWithDistanceLoss(_MarginLoss):
    """The triplet loss for a distance d of your own.

        loss = max(0, d(anchor, positive) − d(anchor, negative) + margin)

    Args:
        distance_function: d. By default, `PairwiseDistance`.
        margin: How much nearer the positive should be.
        swap: Whether to measure from the positive to the negative instead, where that is nearer.
        reduction: "mean", "sum", or "none" for the loss of each triplet.

    Shape:
        Inputs: (N, *). Output: a scalar, or (N,) with reduction="none".
    """

    def __init__(
        self,
        *,
        distance_function: Distance | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        super().__init__(margin, reduction=reduction)
        self.distance_function, self.swap = distance_function or PairwiseDistance(), swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )


class SoftMarginLoss(_Loss):
    """The logistic loss for targets of 1 and −1: loss = log(1 + exp(−target · input)).

    Args:
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.soft_margin_loss(input, target, reduction=self.reduction)


class MultiLabelSoftMarginLoss(_WeightedLoss):
    """The binary cross-entropy of logits and targets of 0 or 1, averaged over a sample's classes.

    Args:
        weight: A factor for each class, (C,).
        reduction: "mean", "sum", or "none" for the loss of each sample.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (N, C). Output: a scalar, or (N,) with reduction="none".
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multilabel_soft_margin_loss(input, target, self.weight, reduction=self.reduction)


class MultiMarginLoss(_WeightedLoss):
    """The multi-class hinge loss of a support vector machine.

        loss = Σ max(0, margin − x[target] + x[i])ᵖ / C, over the classes i ≠ target

    Args:
        p: 1 or 2.
        margin: How far the label's score should be ahead of each other.
        weight: A factor for the samples of each class, (C,).
        reduction: "mean", "sum", or "none" for the loss of each sample.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input: (N, C). Target: (N,), of int64 labels. N may be left out.
        Output: a scalar, or (N,) with reduction="none".
    """

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.p, self.margin = p, margin

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multi_margin_loss(
            input, target, self.p, self.margin, self.weight, reduction=self.reduction
        )


class MultiLabelMarginLoss(_Loss):
    """A hinge loss for samples that have several labels.

        loss = Σ max(0, 1 − x[j] + x[i]) / C, over the labels j and the other classes i

    Args:
        reduction: "mean", "sum", or "none" for the loss of each sample.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input: (N, C) or (C,). Target: the same, with each row's labels first, and then −1.
        Output: a scalar, or (N,) with reduction="none".
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multilabel_margin_loss(input, target, reduction=self.reduction)
