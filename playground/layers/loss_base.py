"""What all losses share: the target, the weight, and what the scored output stands for.

A loss's last input is the target. Unless a wire gives it, the planner takes it from the data.
"""

from copy import copy
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar, cast

from playground.layers.base import CATALOGUE, Family, ForwardContext, Layer, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import MatchOutputShape, ReplaceLayer
from playground.layers.footprints import BatchBytes, Footprint, batch_bytes
from playground.layers.formulas import Formulas
from playground.layers.shapes import Shape, ValueType, format_shape
from playground.schema import setting

TARGET_PORT = "target"
ONE_HOT_NOTE = "target is 1 at the label and 0 elsewhere"


def target_setting(*, last: bool = False) -> Any:
    help = "What the output should match, unless the target port is wired."
    return setting("labels", "Target", help, choices=("labels", "input"), last=last)


@dataclass(frozen=True)
class Loss(Layer, abstract=True):
    """The base of losses. By default a loss compares value with value, and one-hot encodes labels.

    Its `memory` is in multiples of its input's size.
    """

    family = Family.LOSS
    stem = "loss"
    outputs = ()
    memory = Footprint(0, 1, 3, 3, 4)
    target_types: ClassVar[tuple[ValueType, ...]] = tuple(ValueType)
    mean_over: ClassVar[str] = "values of x"
    """The sum of the terms is divided by the number of these: values of x, labels or samples."""
    initials: ClassVar[str] = ""
    """A short name for a loss that takes class weights, so that its caption fits on a card."""
    term: ClassVar[str] = ""
    """The formula of one element's term of the sum, in x and target. It may be left out."""
    derivative: ClassVar[str] = ""
    """The formula of that term's derivative with respect to x. It may be left out."""

    target: str = target_setting()
    coefficient: float = setting(
        1.0, "Weight", "Multiplies this loss where several are added up.",
        limits=(-(10**6), 10**6), last=True,
    )  # fmt: skip
    summed: bool = setting(
        False, "Sum per sample", "Add up each sample's terms, and average only over the batch.",
        last=True,
    )  # fmt: skip

    @property
    def inputs(self) -> tuple[str, ...]:
        return "input", TARGET_PORT

    @property
    def rare_ports(self) -> tuple[str, ...]:
        return (TARGET_PORT,) if TARGET_PORT in self.inputs else ()

    @property
    def optional_inputs(self) -> int:
        return len(self.rare_ports)

    @property
    def reconstructs(self) -> bool:
        return self.target == "input"

    @property
    def count_note(self) -> str:
        return f"N counts the {'samples' if self.summed else self.mean_over} in the batch"

    @property
    def has_class_weights(self) -> bool:
        return False

    def caption(self) -> str:
        kind = f"weighted {self.initials}" if self.has_class_weights else self.kind
        return kind if self.coefficient == 1 else f"{self.coefficient:g} × {kind}"

    def as_kind(self, kind: type["Loss"]) -> "Loss":
        """Another kind of loss, with the settings that all losses have."""
        return kind(target=self.target, coefficient=self.coefficient, summed=self.summed)

    def predicts_target(self, *inputs: TensorSpec) -> bool:
        """Whether the first input is a prediction of the target, and so can be scored."""
        return True

    def expected_shape(self, x: TensorSpec, target: TensorSpec) -> Shape:
        """The shape that the network's output must have."""
        return scores_shape(target, target.vocab_size) if target.vocab_size else target.shape

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        (target,) = others
        if target.value_type not in self.target_types:
            alternative = " or values from 0 to 1" if len(self.target_types) > 1 else ""
            mse = cast(type[Loss], CATALOGUE["MSELoss"])
            is_image = bool(alternative) and self.reconstructs and len(target.shape) == 3
            advice = ", or set Pixels in the Data panel, if it has that" if is_image else ""
            raise ShapeError(
                f"needs class labels{alternative}, but {target.origin} has numbers. "
                f"Use MSELoss{advice}.",
                ReplaceLayer(self.as_kind(mse), "Use MSELoss"),
            )
        if x.shape != (shape := self.expected_shape(x, target)):
            needs = f"has a target of {format_shape(shape)}"
            if target.vocab_size:
                where = ("", " at each step", " at each pixel")[min(2, len(target.shape))]
                needs = f"needs {format_shape(shape)} scores, one for each class{where},"
            advice = _advice(x, shape, is_mask(target))
            raise ShapeError(f"{needs} but gets {x}. {advice}", MatchOutputShape(shape))
        return ()

    def terms_per_sample(self, *inputs: TensorSpec) -> int:
        """How many of the terms that are averaged belong to one sample."""
        shapes = {"values of x": inputs[0].shape, "labels": inputs[1].shape, "samples": ()}
        return prod(shapes[self.mean_over])

    def class_weights(self, *inputs: TensorSpec) -> tuple[float, ...]:
        """The factor that the loss's settings give each of its scores. It is empty by default."""
        return ()

    def balanced(self, counts: tuple[int, ...], *inputs: TensorSpec) -> "Loss | None":
        """This loss with weights that make classes of these sizes count alike, if it takes any."""
        return None

    def label_weights(self, *inputs: TensorSpec) -> tuple[float, ...]:
        """Each class's weight, if the mean is over the weights of the labels, not their number."""
        return ()

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall | None:
        if not (weights := self.class_weights(x, *others)):
            return super().constructor(x, *others)
        # PyTorch's modules would put their weights in the state_dict. Those of helpers.py do not.
        smoothing = self.values().get("label_smoothing")
        options = {"label_smoothing": smoothing} if smoothing else {}
        return ConstructorCall(f"Weighted{self.kind}", weights, options)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        # The target is counted as the loss's output. Labels are int64.
        target = batch_bytes(size.samples, others[0].shape) * (2 if others[0].vocab_size else 1)
        return self.memory.scaled(size.input)._replace(output=target)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        count = self.terms_per_sample(*ctx.inputs) if self.summed else 1
        mean = self.mean(ctx, x, *others)
        return mean if count == 1 else count * mean

    def mean(self, ctx: ForwardContext, *inputs: Any) -> Any:
        """The mean of the terms, as an expression."""
        (x, y), target = inputs, ctx.inputs[1]
        if target.vocab_size == score_count(*ctx.inputs):
            y = ctx.lib.nn.functional.one_hot(y, target.vocab_size).to(x.dtype)
        elif target.vocab_size:
            y = y.unsqueeze(-1).to(x.dtype)
        return ctx.module(self.classes_last(ctx, x), y)

    # What the network's output stands for. Each method gives an expression.

    def classes_last(self, ctx: ForwardContext, x: Any) -> Any:
        """The output with any classes along its last axis, as the other methods take it."""
        return x.movedim(1, -1) if is_mask(ctx.inputs[1]) else x

    def predict_class(self, ctx: ForwardContext, x: Any) -> Any:
        return x.argmax(dim=-1)

    def probabilities(self, ctx: ForwardContext, x: Any) -> Any:
        """Each class's probability. A single output gives that of the second class."""
        return x if ctx.inputs[0].value_type is ValueType.PROBABILITIES else x.softmax(dim=-1)

    def predict_values(self, ctx: ForwardContext, x: Any) -> Any:
        """The output in the terms of a target that holds numbers."""
        return x

    # Explaining.

    def terms(self, ctx: ForwardContext, x: Any, target: Any) -> Any:
        """Each element's term, if the loss is elementwise. The target has the shape of `x`."""
        module = copy(ctx.module)
        module.reduction = "none"
        return module(x, target)

    def expressions(self) -> tuple[str, str]:
        """The formulas of one element's term and of its derivative, for these settings."""
        return self.term, self.derivative

    def weighted(self, derivative: str) -> str:
        return derivative if self.coefficient == 1 else f"{self.coefficient:g} · {derivative}"

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        term, derivative = map(self.fill_in, self.expressions())
        backward = f"∂L/∂x = {self.weighted(derivative)} / N; {self.count_note}"
        notes = ONE_HOT_NOTE if others[0].vocab_size == score_count(x, *others) else ""
        is_unusual = self.summed or self.has_class_weights
        forward = f"L = Σ {term} / N; {self.count_note}" if is_unusual else ""
        return Formulas(forward, backward if derivative else "", notes=notes)


def is_mask(target: TensorSpec) -> bool:
    """Whether a target has a label for each pixel. Its scores then have the classes first."""
    return bool(target.vocab_size) and len(target.shape) == 2


def score_count(x: TensorSpec, target: TensorSpec) -> int:
    """How many scores the output has for each label."""
    return x.shape[0 if is_mask(target) else -1]


def scores_shape(target: TensorSpec, count: int) -> Shape:
    return (count, *target.shape) if is_mask(target) else (*target.shape, count)


def needs_only_reshape(x: TensorSpec, shape: Shape) -> bool:
    """Whether reshaping gives `shape`. A sequence's steps are not scores, even if counts agree."""
    one_is_flat = 1 in (len(x.shape), len(shape))
    return one_is_flat and len(x.shape) != 2 and prod(x.shape) == prod(shape)


def _advice(x: TensorSpec, shape: Shape, for_masks: bool) -> str:
    """A sentence on how to make the network's output have a shape."""
    if for_masks and x.shape[1:] == shape[1:]:
        return f"End the network with a Conv2d layer of {shape[0]} channels."
    if needs_only_reshape(x, shape):
        return "Insert Reshape." if len(shape) > 1 else "Insert Flatten."
    if len(shape) > 1 and x.shape[:-1] != shape[:-1]:
        return "Make the two shapes equal."
    flatten = ""
    if len(x.shape) > len(shape):
        flatten = "LastStep or Flatten, and " if len(x.shape) == 2 else "Flatten and "
    outputs = "1 output" if shape[-1] == 1 else f"{shape[-1]} outputs"
    return f"End the network with {flatten}a Linear layer of {outputs}."
