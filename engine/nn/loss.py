"""Loss functions as modules."""

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.losses import resolve_reduction


class _Loss(Module):
    """The base of all losses. It stores the `reduction`."""

    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        super().__init__()
        self.reduction = resolve_reduction(size_average, reduce, reduction)


class MSELoss(_Loss):
    """The mean squared error: loss = (input − target)².

    Args:
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """The mean absolute error: loss = |input − target|.

    Args:
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.l1_loss(input, target, reduction=self.reduction)


class SmoothL1Loss(_Loss):
    """The absolute error, rounded into a parabola near zero.

    With e = |input − target|, loss = ½ e² / beta if e < beta, else e − ½ beta.

    Args:
        beta: The error at which the parabola ends. 0 gives the plain absolute error.
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        beta: float = 1.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class HuberLoss(_Loss):
    """A loss that is quadratic for small errors and linear for large ones.

    With e = |input − target|, loss = ½ e² if e < delta, else delta · (e − ½ delta).

    Args:
        delta: The error at which the loss becomes linear.
        reduction: "mean", "sum", or "none" for the loss of each element.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.huber_loss(input, target, self.reduction, self.delta)


class KLDivLoss(_Loss):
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

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_target = log_target

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class _WeightedLoss(_Loss):
    """The base of losses that take a `weight`, which is kept as a buffer."""

    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)


class NLLLoss(_WeightedLoss):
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

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class CrossEntropyLoss(_WeightedLoss):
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

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class BCELoss(_WeightedLoss):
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

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """The binary cross-entropy of logits: `Sigmoid` and `BCELoss` in one, without overflow.

        loss = −(pos_weight · target · log σ(input) + (1 − target) · log σ(−input))

    Args:
        weight: A factor for each element's loss. It broadcasts to the input's shape.
        pos_weight: A factor for the positive term, such as one for each class. It also broadcasts.
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )
