"""Loss functions as modules."""

from collections.abc import Sequence

from engine._tensor import Tensor
from engine.nn import functional as F
from engine.nn.module import Module
from engine.ops.layers.losses import resolve_reduction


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


class PoissonNLLLoss(_Loss):
    """The negative log-likelihood of counts under a Poisson rate: loss = rate − target · log rate.

    Args:
        log_input: Whether the input is the logarithm of the rate, rather than the rate.
        full: Whether to add the constant term, Stirling's approximation of log(target!).
        eps: Added to a rate before its logarithm is taken.
        reduction: "mean", "sum", or "none" for the loss of each element.
        size_average, reduce: Older ways to choose `reduction`. If given, they override it.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
    """

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: bool | None = None,
        eps: float = 1e-8,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_input, self.full, self.eps = log_input, full, eps

    def forward(self, log_input: Tensor, target: Tensor) -> Tensor:
        return F.poisson_nll_loss(
            log_input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction
        )


class GaussianNLLLoss(_Loss):
    """The negative log-likelihood under a predicted mean and variance of a normal distribution.

        loss = ½ (log var + (input − target)² / var)

    Args:
        full: Whether to add the constant term, ½ log 2π.
        eps: The variance counts as at least this.
        reduction: "mean", "sum", or "none" for the loss of each element.

    Shape:
        Input and target: (*). Output: a scalar, or (*) with reduction="none".
        Variance: (*); or that with a size of 1, or without the last dimension; or a number.
    """

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.full, self.eps = full, eps

    def forward(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:
        return F.gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)


class CTCLoss(_Loss):
    """Connectionist temporal classification, for labels that are not aligned with the steps.

    The loss is −log of the total probability of all paths that spell the labels, once repeats are
    merged and blanks dropped. The input must come from `log_softmax`.

    Args:
        blank: The class that stands for no label.
        reduction: "none", "sum", or "mean", which first divides each loss by its number of labels.
        zero_infinity: Whether labels that no path can spell give a loss of 0 instead of inf.

    Shape:
        Log-probabilities: (T, N, C) or (T, C). Targets: (N, S), or all labels in one vector.
        Both lengths: (N,). Output: a scalar, or (N,) with reduction="none".
    """

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction=reduction)
        self.blank, self.zero_infinity = blank, zero_infinity

    def forward(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Tensor | Sequence[int],
        target_lengths: Tensor | Sequence[int],
    ) -> Tensor:
        settings = self.blank, self.reduction, self.zero_infinity
        return F.ctc_loss(log_probs, targets, input_lengths, target_lengths, *settings)
