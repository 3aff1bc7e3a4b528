"""The nodes that end a network by scoring its output. Their second signal is the target."""

from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

from playground.layers.activation import LogSoftmax, ReLU, Sigmoid, Softmax
from playground.layers.base import Family, ForwardContext, Layer
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import (
    InsertLayers,
    MatchOutputShape,
    RemoveProducer,
    ReplaceLayer,
    ShapeError,
)
from playground.layers.tensor_spec import Shape, TensorSpec, ValueType, format_shape
from playground.schema import setting


@dataclass(frozen=True)
class Loss(Layer):
    """By default it compares value with value, and takes a class as 1 among zeros."""

    family = Family.LOSS
    stem = "loss"
    outputs = ()
    target_types: ClassVar[tuple[ValueType, ...]] = tuple(ValueType)
    """The targets that it can work with."""

    target: str = setting(
        "labels", "Target", "What the output should match.", choices=("labels", "input")
    )

    @property
    def reconstructs(self) -> bool:
        return self.target == "input"

    def expected_shape(self, x: TensorSpec, target: TensorSpec) -> Shape:
        return (*target.shape, target.vocab_size) if target.vocab_size else target.shape

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        (target,) = others
        if target.value_type not in self.target_types:
            wanted = "class labels" + " or values from 0 to 1" * (len(self.target_types) > 1)
            raise ShapeError(
                f"needs {wanted}, but {target.origin} has numbers. Use MSELoss.",
                ReplaceLayer(MSELoss(self.target), "Use MSELoss"),
            )
        if x.shape != (shape := self.expected_shape(x, target)):
            if target.vocab_size:
                each = " at each step" * bool(target.shape)
                wanted = f"needs {format_shape(shape)} scores, one for each class{each},"
            else:
                wanted = f"has a target of {format_shape(shape)}"
            raise ShapeError(f"{wanted} but gets {x}. {_remedy(x, shape)}", MatchOutputShape(shape))
        return ()

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        (y,), (given, target) = others, use.inputs
        if target.vocab_size == given.shape[-1]:
            y = use.lib.nn.functional.one_hot(y, target.vocab_size).to(x.dtype)
        elif target.vocab_size:
            y = y.unsqueeze(-1).to(x.dtype)
        return use.module(x, y)

    def predict_class(self, use: ForwardContext, x: Any) -> Any:
        """The class that an output stands for, as an expression."""
        return x.argmax(dim=-1)


def needs_only_reshape(x: TensorSpec, shape: Shape) -> bool:
    """A sequence's steps are no list of scores, even where the counts agree."""
    one_is_flat = 1 in (len(x.shape), len(shape))
    return one_is_flat and len(x.shape) != 2 and prod(x.shape) == prod(shape)


def _remedy(x: TensorSpec, shape: Shape) -> str:
    if needs_only_reshape(x, shape):
        return "Insert Reshape." if len(shape) > 1 else "Insert Flatten."
    if len(shape) > 1 and x.shape[:-1] != shape[:-1]:
        return "Make the two shapes equal."
    flatten = ""
    if len(x.shape) > len(shape):
        flatten = "LastStep or Flatten, and " if len(x.shape) == 2 else "Flatten and "
    outputs = f"{shape[-1]} output{'s' * (shape[-1] > 1)}"
    return f"End the network with {flatten}a Linear layer of {outputs}."


def _squashed_twice(x: TensorSpec, own: str) -> ShapeError | None:
    if x.producer is None or type(x.producer) not in (Softmax, Sigmoid, ReLU):
        return None
    message = f"wants raw scores, since it has its own {own}. The {x.producer.kind} before it"
    return ShapeError(f"{message} slows learning. Remove it.", RemoveProducer())


@dataclass(frozen=True)
class CrossEntropyLoss(Loss):
    """Turns scores into probabilities, and punishes a low one for the right class.

    Formula: L = −Σ target · ln(softmax(x)) / N; target is 1 at the label and 0 elsewhere;
        N counts the labels in the batch
    Shapes: classes, or steps×classes → one number
    Use: For choosing one class of several.
    """

    target_types = (ValueType.IDS,)

    label_smoothing: float = setting(
        0.0, "Smoothing", "The share of each label that is spread over all classes.", limits=(0, 1)
    )

    def warning(self, x: TensorSpec, /, *others: TensorSpec) -> ShapeError | None:
        return _squashed_twice(x, "Softmax")

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, label_smoothing=self.label_smoothing)

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return _by_label(use, x, *others)


def _by_label(use: ForwardContext, x: Any, y: Any) -> Any:
    """These losses want the classes right after the batch."""
    return use.module(x.movedim(-1, 1) if use.inputs[1].shape else x, y)


class _OfLogProbabilities(Loss):
    target_types = (ValueType.IDS,)

    def warning(self, x: TensorSpec, /, *others: TensorSpec) -> ShapeError | None:
        if x.value_type is ValueType.LOG_PROBABILITIES:
            return None
        message = f"wants log-probabilities but gets {x.value_type.value} from {x.origin}."
        if isinstance(x.producer, Softmax):
            fix = RemoveProducer(LogSoftmax.from_values(x.producer.values()))
            return ShapeError(f"{message} Replace its Softmax with LogSoftmax.", fix)
        return ShapeError(f"{message} Insert LogSoftmax.", InsertLayers((LogSoftmax(),)))


class NLLLoss(_OfLogProbabilities):
    """CrossEntropyLoss without its Softmax.

    Formula: L = −Σ target · x / N; target is 1 at the label and 0 elsewhere;
        N counts the labels in the batch
    Shapes: classes, or steps×classes → one number
    Use: After LogSoftmax, to see the two halves of cross-entropy apart.
    """

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return _by_label(use, x, *others)


class KLDivLoss(_OfLogProbabilities):
    """How far the predicted distribution is from the target's.

    Formula: L = Σ (target · (ln(target) − x) if target > 0, else 0) / N;
        target is 1 at the label and 0 elsewhere; N counts the samples in the batch
    Shapes: classes, or steps×classes → one number
    Use: After LogSoftmax. With plain labels it equals NLLLoss, summed over steps.
    """

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, reduction="batchmean")


class BCEWithLogitsLoss(Loss):
    """Scores each output as a yes or no of its own. It includes the Sigmoid.

    Formula: L = −mean(target · ln(σ(x)) + (1 − target) · ln(1 − σ(x)))
    Shapes: 1 for two classes, or else the target's shape → one number
    Use: For two classes with one output, or for targets from 0 to 1.
    """

    target_types = (ValueType.IDS, ValueType.PROBABILITIES)
    threshold: ClassVar[float] = 0

    def expected_shape(self, x: TensorSpec, target: TensorSpec) -> Shape:
        single = target.vocab_size == 2 and x.shape[-1] != 2
        return (*target.shape, 1) if single else super().expected_shape(x, target)

    def warning(self, x: TensorSpec, /, *others: TensorSpec) -> ShapeError | None:
        return _squashed_twice(x, "Sigmoid")

    def predict_class(self, use: ForwardContext, x: Any) -> Any:
        if use.inputs[0].shape[-1] > 1:
            return super().predict_class(use, x)
        return x.squeeze(-1).gt(self.threshold).long()


class BCELoss(BCEWithLogitsLoss):
    """Scores each output, a probability, as a yes or no of its own.

    Formula: L = −mean(target · ln(x) + (1 − target) · ln(1 − x))
    Shapes: 1 for two classes, or else the target's shape → one number
    Use: After a Sigmoid. BCEWithLogitsLoss is safer for large scores.
    """

    threshold = 0.5

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        super().output_shape(x, *others)
        if x.value_type is not ValueType.PROBABILITIES:
            message = f"needs values from 0 to 1 but gets {x.value_type.value} from {x.origin}."
            raise ShapeError(f"{message} Insert Sigmoid.", InsertLayers((Sigmoid(),)))
        return ()

    def warning(self, x: TensorSpec, /, *others: TensorSpec) -> ShapeError | None:
        return None


class MSELoss(Loss):
    """The mean squared error.

    Formula: L = mean((x − target)²)
    Shapes: the target's shape → one number
    Use: For predicting numbers, and for autoencoders with the input as the target.
    """

    def warning(self, x: TensorSpec, /, *others: TensorSpec) -> ShapeError | None:
        if not others[0].vocab_size:
            return None
        return ShapeError(
            f"is for numbers, but {others[0].origin} has classes. CrossEntropyLoss learns faster.",
            ReplaceLayer(CrossEntropyLoss(self.target), "Use CrossEntropyLoss"),
        )


class L1Loss(MSELoss):
    """The mean absolute error.

    Formula: L = mean(|x − target|)
    Shapes: the target's shape → one number
    Use: For numbers with outliers, which it does not chase as MSELoss does.
    """


@dataclass(frozen=True)
class SmoothL1Loss(MSELoss):
    """Squared for small errors, and absolute for large ones.

    Formula: d = |x − target|; L = mean(d² / (2 · β) if d < β, else d − β / 2)
    Shapes: the target's shape → one number
    Use: In place of L1Loss, for a gradient that fades near the target.
    """

    beta: float = setting(1.0, "Beta", "Where squared becomes absolute.", limits=(0, 10**6))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, beta=self.beta)


@dataclass(frozen=True)
class HuberLoss(MSELoss):
    """Half the squared error, continued as a straight line for large errors.

    Formula: d = |x − target|; L = mean(d² / 2 if d < δ, else δ · (d − δ / 2))
    Shapes: the target's shape → one number
    Use: In place of MSELoss, when a few targets are far off.
    """

    delta: float = setting(1.0, "Delta", "Where the line begins.", limits=(1e-6, 10**6))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, delta=self.delta)
