"""The nodes that end a network by scoring its output."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from playground.layers.activation import LogSoftmax, Sigmoid, Softmax
from playground.layers.base import ForwardContext, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.class_weights import (
    BALANCED,
    balanced_pos_weights,
    balanced_text,
    balanced_weights,
    label_counts,
    parse_weights,
    pos_weight_setting,
    weight_setting,
)
from playground.layers.fixes import InsertLayers, RemoveProducer, ReplaceLayer
from playground.layers.footprints import Footprint
from playground.layers.formulas import Formulas
from playground.layers.loss_base import ONE_HOT_NOTE, Loss, is_mask, score_count, scores_shape
from playground.layers.shapes import Shape, ValueType
from playground.schema import setting


def _warn_unless_logits(x: TensorSpec, built_in: str) -> ShapeError | None:
    """Warn of a Softmax, Sigmoid or ReLU before a loss that has such a function built in."""
    before = x.producer
    if before is None or not (before.can_die or before.output_type is ValueType.PROBABILITIES):
        return None
    message = f"wants logits, since it has its own {built_in}. The {before.kind} before it"
    return ShapeError(f"{message} slows learning. Remove it.", RemoveProducer())


def _with_weight(expression: str) -> str:
    return expression.replace("target", "weight · target")


@dataclass(frozen=True)
class _LabelLoss(Loss, abstract=True):
    """The base of losses whose module takes labels as class indices."""

    target_types = (ValueType.IDS,)
    mean_over = "labels"

    weight: str | None = weight_setting()

    @property
    def has_class_weights(self) -> bool:
        return self.weight is not None

    @property
    def count_note(self) -> str:
        if self.weight is None:
            return super().count_note
        per_sample = ", over the number of labels in a sample" if self.summed else ""
        return f"N adds up the weight of each label in the batch{per_sample}"

    def class_weights(self, *inputs: TensorSpec) -> tuple[float, ...]:
        if self.weight is None:
            return ()
        if self.weight == BALANCED:
            return balanced_weights(label_counts(inputs[1]))
        return parse_weights(self.weight, inputs[1].vocab_size, "class")

    def label_weights(self, *inputs: TensorSpec) -> tuple[float, ...]:
        return self.class_weights(*inputs)

    def balanced(self, counts: tuple[int, ...], *inputs: TensorSpec) -> Loss:
        return replace(self, weight=balanced_text(inputs[1], balanced_weights(counts)))

    def expressions(self) -> tuple[str, str]:
        term, derivative = super().expressions()
        if self.weight is None:
            return term, derivative
        return _with_weight(term), _with_weight(derivative)

    def mean(self, ctx: ForwardContext, *inputs: Any) -> Any:
        # The module wants the classes right after the batch.
        x, y = inputs
        return ctx.module(x.movedim(-1, 1) if len(ctx.inputs[1].shape) in (1, 3) else x, y)


@dataclass(frozen=True)
class CrossEntropyLoss(_LabelLoss):
    """Turns logits into probabilities, and penalizes a low one for the right class.

    Formula: L = −Σ target · ln(softmax(x)) / N; target is 1 at the label and 0 elsewhere;
        N counts the labels in the batch
    Shapes: classes, or steps×classes → one number
    Use: For choosing one class of several.
    """

    initials = "CE"
    term = "target · (logsumexp − x)"
    derivative = "(exp(x − logsumexp) − target)"
    memory = Footprint(0, 1.25, 3.5, 2, 4.75)

    label_smoothing: float = setting(
        0.0, "Label smoothing", "The fraction of each label that is spread over all classes.",
        limits=(0, 1),
    )  # fmt: skip

    def warning(self, x: TensorSpec, *others: TensorSpec) -> ShapeError | None:
        return _warn_unless_logits(x, "Softmax")

    def expressions(self) -> tuple[str, str]:
        term, derivative = super().expressions()
        if self.weight is None:
            return term, derivative
        return term, "(exp(x − logsumexp) · total − weight · target)"

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        target, predicted, notes = "target", "softmax(x)", f"{ONE_HOT_NOTE}; {self.count_note}"
        if smoothing := self.label_smoothing:
            target = f"({1 - smoothing:g} · target + {smoothing:g} / {others[0].vocab_size})"
        if self.weight is not None:
            target = f"weight · {target}"
            predicted, notes = f"{predicted} · sum({target})", f"{notes}; sum is over the classes"
        return Formulas(
            f"L = −Σ {target} · ln(softmax(x)) / N",
            f"∂L/∂x = {self.weighted(f'({predicted} − {target})')} / N",
            notes=notes,
        )


class _RegressionLoss(Loss, abstract=True):
    is_elementwise = True
    memory = Footprint(0, 1, 1, 3, 2, keeps_inputs=False)

    def warning(self, x: TensorSpec, *others: TensorSpec) -> ShapeError | None:
        if not others[0].vocab_size:
            return None
        return ShapeError(
            f"is for numbers, but {others[0].origin} has classes. CrossEntropyLoss learns faster.",
            ReplaceLayer(self.as_kind(CrossEntropyLoss), "Use CrossEntropyLoss"),
        )


class MSELoss(_RegressionLoss):
    """The mean squared error.

    Formula: L = mean((x − target)²)
    Shapes: the target's shape → one number
    Use: For predicting numbers, and for autoencoders with the input as the target.
    """

    term = "(x − target)²"
    derivative = "2 · (x − target)"


class L1Loss(_RegressionLoss):
    """The mean absolute error.

    Formula: L = mean(|x − target|)
    Shapes: the target's shape → one number
    Use: For numbers with outliers, which it does not chase as MSELoss does.
    """

    aliases = ("mae",)
    term = "|x − target|"
    derivative = "sign(x − target)"


def _huber_expressions(threshold: float, scale: float) -> tuple[str, str]:
    """The term and derivative of a loss: quadratic up to `threshold`, then of slope `scale`."""
    times, error = "" if scale == 1 else f"{scale:g} · ", "|x − target|"
    quadratic, linear = f"{error}² / {2 * threshold:g}", f"{error} − {threshold / 2:g}"
    return (
        f"{times}({quadratic} if {error} < {threshold:g}, else {linear})",
        f"{times}clip((x − target) / {threshold:g}, −1, 1)",
    )


@dataclass(frozen=True)
class SmoothL1Loss(_RegressionLoss):
    """The squared error for small errors, and the absolute error for large ones.

    Formula: d = |x − target|; L = mean(d² / (2 · β) if d < β, else d − β / 2)
    Shapes: the target's shape → one number
    Use: In place of L1Loss, for a gradient that fades near the target.
    """

    memory = Footprint(0, 2, 3.25, 2, 5.25, keeps_inputs=False)

    beta: float = setting(1.0, "Beta", "Where squared becomes absolute.", limits=(0, 10**6))

    def expressions(self) -> tuple[str, str]:
        return _huber_expressions(self.beta, 1) if self.beta else L1Loss().expressions()


@dataclass(frozen=True)
class HuberLoss(_RegressionLoss):
    """Half the squared error, continued as a straight line for large errors.

    Formula: d = |x − target|; L = mean(d² / 2 if d < δ, else δ · (d − δ / 2))
    Shapes: the target's shape → one number
    Use: In place of MSELoss, when a few targets are far off.
    """

    memory = Footprint(0, 1, 4.25, 2, 5.25, keeps_inputs=False)

    delta: float = setting(1.0, "Delta", "Where the line begins.", limits=(1e-6, 10**6))

    def expressions(self) -> tuple[str, str]:
        return _huber_expressions(self.delta, self.delta)


@dataclass(frozen=True)
class BCEWithLogitsLoss(Loss):
    """Scores each output, a logit, as a yes or no of its own. It includes the Sigmoid.

    Formula: L = −mean(target · ln(σ(x)) + (1 − target) · ln(1 − σ(x)))
    Shapes: 1 for two classes, or else the target's shape → one number
    Use: For two classes with one output, or for targets from 0 to 1.
    """

    target_types = (ValueType.IDS, ValueType.PROBABILITIES)
    is_elementwise = True
    initials = "BCE"
    term = "(ln(1 + exp(x)) − target · x)"
    derivative = "(σ(x) − target)"
    memory = Footprint(0, 4, 4, 3, 6)
    threshold: ClassVar[float] = 0
    """A single output above this value predicts the second class."""
    weighted_expressions: ClassVar[tuple[str, str]] = (
        "(pos_weight · target · ln(1 + exp(−x)) + (1 − target) · ln(1 + exp(x)))",
        "((1 − target) · σ(x) − pos_weight · target · σ(−x))",
    )

    pos_weight: str | None = pos_weight_setting()

    @property
    def has_class_weights(self) -> bool:
        return self.pos_weight is not None

    def class_weights(self, *inputs: TensorSpec) -> tuple[float, ...]:
        if self.pos_weight is None:
            return ()
        if self.pos_weight == BALANCED:
            return balanced_pos_weights(label_counts(inputs[1]), score_count(*inputs))
        is_shared = len(self.pos_weight.replace(",", " ").split()) == 1
        return parse_weights(self.pos_weight, 1 if is_shared else score_count(*inputs), "output")

    def balanced(self, counts: tuple[int, ...], *inputs: TensorSpec) -> Loss:
        weights = balanced_pos_weights(counts, score_count(*inputs))
        return replace(self, pos_weight=balanced_text(inputs[1], weights))

    def expressions(self) -> tuple[str, str]:
        return self.weighted_expressions if self.has_class_weights else super().expressions()

    def terms(self, ctx: ForwardContext, x: Any, target: Any) -> Any:
        if not (weights := self.class_weights(*ctx.inputs)):
            return super().terms(ctx, x, target)
        shape = (-1, 1, 1) if is_mask(ctx.inputs[1]) else (-1,)
        return self._weighted_terms(ctx, x, target, x.new_tensor(weights).reshape(shape))

    def _weighted_terms(self, ctx: ForwardContext, x: Any, target: Any, pos_weight: Any) -> Any:
        loss = ctx.lib.nn.functional.binary_cross_entropy_with_logits
        return loss(x, target, pos_weight=pos_weight, reduction="none")

    def expected_shape(self, x: TensorSpec, target: TensorSpec) -> Shape:
        has_one_output = target.vocab_size == 2 and score_count(x, target) != 2
        return scores_shape(target, 1) if has_one_output else super().expected_shape(x, target)

    def warning(self, x: TensorSpec, *others: TensorSpec) -> ShapeError | None:
        return _warn_unless_logits(x, "Sigmoid")

    def predict_class(self, ctx: ForwardContext, x: Any) -> Any:
        if score_count(*ctx.inputs) > 1:
            return super().predict_class(ctx, x)
        return x.squeeze(-1).gt(self.threshold).long()

    def probabilities(self, ctx: ForwardContext, x: Any) -> Any:
        return x if ctx.inputs[0].value_type is ValueType.PROBABILITIES else x.sigmoid()

    def predict_values(self, ctx: ForwardContext, x: Any) -> Any:
        return self.probabilities(ctx, x)


class BCELoss(BCEWithLogitsLoss):
    """Scores each output, a probability, as a yes or no of its own.

    Formula: L = −mean(target · ln(x) + (1 − target) · ln(1 − x))
    Shapes: 1 for two classes, or else the target's shape → one number
    Use: After a Sigmoid. BCEWithLogitsLoss is safer for large logits.
    """

    term = "−(target · ln(x) + (1 − target) · ln(1 − x))"
    derivative = "(x − target) / (x · (1 − x))"
    memory = Footprint(0, 0, 4.25, 3, 4.25)
    threshold = 0.5
    weighted_expressions = (
        "−(1 + (pos_weight − 1) · target) · (target · ln(x) + (1 − target) · ln(1 − x))",
        "(1 + (pos_weight − 1) · target) · (x − target) / (x · (1 − x))",
    )

    def _weighted_terms(self, ctx: ForwardContext, x: Any, target: Any, pos_weight: Any) -> Any:
        weight = 1 + (pos_weight - 1) * target
        return ctx.lib.nn.functional.binary_cross_entropy(x, target, weight, reduction="none")

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        super().output_shape(x, *others)
        if x.value_type is not ValueType.PROBABILITIES:
            message = f"needs values from 0 to 1 but gets {x.value_type.value} from {x.origin}."
            raise ShapeError(f"{message} Insert Sigmoid.", InsertLayers((Sigmoid(),)))
        return ()

    def warning(self, x: TensorSpec, *others: TensorSpec) -> ShapeError | None:
        return None


class _LogProbabilityLoss(Loss, abstract=True):
    """The base of losses that take log-probabilities, and class labels as the target."""

    target_types = (ValueType.IDS,)
    term = "−target · x"
    derivative = "−target"

    def warning(self, x: TensorSpec, *others: TensorSpec) -> ShapeError | None:
        if x.value_type is ValueType.LOG_PROBABILITIES:
            return None
        message = f"wants log-probabilities but gets {x.value_type.value} from {x.origin}."
        if isinstance(x.producer, Softmax):
            fix = RemoveProducer(LogSoftmax(x.producer.dim))
            return ShapeError(f"{message} Replace its Softmax with LogSoftmax.", fix)
        return ShapeError(f"{message} Insert LogSoftmax.", InsertLayers((LogSoftmax(),)))


class NLLLoss(_LogProbabilityLoss, _LabelLoss):
    """The negative log-likelihood: CrossEntropyLoss without its Softmax.

    Formula: L = −Σ target · x / N; target is 1 at the label and 0 elsewhere;
        N counts the labels in the batch
    Shapes: classes, or steps×classes → one number
    Use: After LogSoftmax, to see the two halves of cross-entropy apart.
    """

    initials = "NLL"
    memory = Footprint(0, 0.5, 1, 3.5, 1)


class KLDivLoss(_LogProbabilityLoss):
    """How far the predicted distribution is from the target's.

    Formula: L = Σ (target · (ln(target) − x) if target > 0, else 0) / N;
        target is 1 at the label and 0 elsewhere; N counts the samples in the batch
    Shapes: classes, or steps×classes → one number
    Use: After LogSoftmax. With plain labels it equals NLLLoss, summed over steps.
    """

    mean_over = "samples"

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(reduction="batchmean")


@dataclass(frozen=True)
class ContrastiveLoss(Loss):
    """Scores a distance: it should be 0 for a pair that is the same, and else at least a margin.

    Formula: L = mean(target · x² + (1 − target) · max(margin − x, 0)²)
    Shapes: 1, for a target of two classes → one number
    Use: For a Siamese network. A distance under half the margin predicts the second class.
    """

    aliases = ("siamese",)
    target_types = (ValueType.IDS,)
    has_module = False
    is_elementwise = True
    term = "(target · x² + (1 − target) · max(margin − x, 0)²)"
    derivative = "2 · (target · x − (1 − target) · max(margin − x, 0))"

    margin: float = setting(1.0, "Margin", "How far apart is far enough.", limits=(1e-6, 10**6))

    def expected_shape(self, x: TensorSpec, target: TensorSpec) -> Shape:
        if target.vocab_size != 2 or target.shape:
            raise ShapeError(f"needs one label of two classes, which {target.origin} lacks.")
        return (1,)

    def mean(self, ctx: ForwardContext, *inputs: Any) -> Any:
        return self.terms(ctx, *inputs).mean()

    def terms(self, ctx: ForwardContext, x: Any, target: Any) -> Any:
        return ctx.lib.contrastive_terms(x, target, self.margin)

    def predict_class(self, ctx: ForwardContext, x: Any) -> Any:
        return x.squeeze(-1).lt(self.margin / 2).long()

    def probabilities(self, ctx: ForwardContext, x: Any) -> Any:
        return (1 - x / self.margin).clamp(0, 1)
