"""Layers that steady training, by normalizing values or by dropping some of them."""

from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

from playground.layers.base import (
    ChannelsFirst,
    Family,
    ForwardContext,
    Layer,
    ShapeError,
    Shapes,
    TensorSpec,
    TrainableLayer,
    init_setting,
    weight_and_bias,
)
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import Formulas
from playground.layers.shapes import Shape, nearest_divisor, parse_ints
from playground.layers.shaping import require_image
from playground.schema import setting

_UNITS = r"\d{1,7}(\s*[ ,]\s*\d{1,7})*", "whole numbers, such as 0, 3"
_AFFINE_HELP = "Learn to scale and shift the result."

Selection = tuple[int | slice, ...]


@dataclass(frozen=True)
class NormalizationLayer(TrainableLayer, abstract=True):
    """The base of layers that standardize each value by the statistics of a group of values."""

    family = Family.NORM
    stem = "norm"
    keeps_units = True
    is_normalization = True
    subtracts_mean: ClassVar[bool] = True

    eps: float = setting(1e-5, "Epsilon", "Keeps the divisor above zero.", limits=(1e-12, 1))
    init: str = init_setting("normal", "zeros")

    def group(self, x: TensorSpec, index: tuple[int, ...]) -> Selection:
        """The part of a batch whose statistics normalize the element at an index."""
        raise NotImplementedError

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return 0

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        if self.subtracts_mean:
            forward = "μ = mean(x); σ = √(mean((x − μ)²) + ε); x_hat = (x − μ) / σ"
            backward = "(g − mean(g) − x_hat · mean(g · x_hat)) / σ"
        else:
            forward = "σ = √(mean(x²) + ε); x_hat = x / σ"
            backward = "(g − x_hat · mean(g · x_hat)) / σ"
        return self._with_affine(x, forward, backward, self.help().formula.split("; ")[-1])

    def _with_affine(self, x: TensorSpec, forward: str, backward: str, notes: str) -> Formulas:
        """Add any scale and shift to the formula of x_hat, and to ∂L/∂x in terms of g."""
        if not (parameters := self.parameter_shapes(x)):
            backward = backward.replace("g", "∂L/∂y")
            return Formulas(f"{forward}; y = x_hat", f"∂L/∂x = {backward}", notes=notes)
        return Formulas(
            f"{forward}; y = γ · x_hat" + (" + β" if "bias" in parameters else ""),
            f"g = γ · ∂L/∂y; ∂L/∂x = {backward}",
            "∂L/∂γ = Σ ∂L/∂y · x_hat" + ("; ∂L/∂β = Σ ∂L/∂y" if "bias" in parameters else ""),
            notes,
        )


@dataclass(frozen=True)
class _ChannelNorm(NormalizationLayer, ChannelsFirst, abstract=True):
    """A normalization with one scale and one shift for each channel."""

    affine: bool = setting(True, "Affine", _AFFINE_HELP)

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return weight_and_bias((x.features,), has_bias=True) if self.affine else {}


@dataclass(frozen=True)
class BatchNorm2d(_ChannelNorm):
    """Standardizes each channel over the batch. Evaluation uses running averages instead.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one feature, in the whole batch
    Shapes: C×H×W → the same
    Use: Between a convolution and its activation. It allows deeper networks and higher learning
        rates.
    """

    stem = "bn"
    aliases = ("batch normalization", "batch normalisation")
    memory = Footprint(1, 0, 0, 1, 2)

    momentum: float = setting(
        0.1, "Momentum", "How far each batch moves the running averages.", limits=(0, 1)
    )
    update_statistics: str = setting(
        "unless frozen",
        "Update statistics",
        "When training moves the running averages. Otherwise it normalizes by them as they are.",
        choices=("unless frozen", "always", "never"),
        last=True,
    )

    @property
    def uses_batch_statistics(self) -> bool:
        """Whether training normalizes by each batch, and updates the running averages."""
        choice = self.update_statistics
        return choice == "always" or (choice == "unless frozen" and not self.frozen)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        needed = BatchNorm2d if len(x.shape) == 3 else BatchNorm1d
        if type(self) is not needed:
            fix = ReplaceLayer(needed.from_values(self.values()), f"Use {needed.__name__}")
            raise ShapeError(f"gets {x}, which needs {needed.__name__}.", fix)
        return x.shape

    def min_batch_size(self, x: TensorSpec) -> int:
        return 2 if self.uses_batch_statistics and prod(x.shape) == x.features else 1

    def buffer_shapes(self, x: TensorSpec) -> Shapes:
        size = (x.features,)
        return {"running_mean": size, "running_var": size, "num_batches_tracked": ()}

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        if self.uses_batch_statistics:
            return self._call(x.features)
        return ConstructorCall.of("FrozenBatchNorm", x.features, eps=self.eps, affine=self.affine)

    def group(self, x: TensorSpec, index: tuple[int, ...]) -> Selection:
        return (*[slice(None)] * x.feature_axis, index[x.feature_axis])

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return super().formulas(x) if self.uses_batch_statistics else self.eval_formulas(x)

    def eval_formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        forward = "σ = √(running_var + ε); x_hat = (x − running_mean) / σ"
        return self._with_affine(x, forward, "g / σ", notes="")


class BatchNorm1d(BatchNorm2d):
    """Standardizes each feature over the batch. Evaluation uses running averages instead.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one feature, in the whole batch
    Shapes: features, or steps×features → the same
    Use: Between a Linear layer and its activation.
    """

    memory = Footprint(1, 0, 1, 1, 3)


@dataclass(frozen=True)
class _SampleNorm(NormalizationLayer, abstract=True):
    """A normalization over each step of a sequence, or else over a whole sample."""

    elementwise_affine: bool = setting(True, "Affine", _AFFINE_HELP)

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": x.shape[x.feature_axis - 1 :]} if self.elementwise_affine else {}

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(x.shape if len(x.shape) == 3 else x.features)

    def group(self, x: TensorSpec, index: tuple[int, ...]) -> Selection:
        return index[: x.feature_axis]


@dataclass(frozen=True)
class LayerNorm(_SampleNorm):
    """Standardizes each sample by itself: each step of a sequence, or the whole of an image.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one sample, or one step of a sequence
    Shapes: any → the same
    Use: In transformers, and wherever batches are small.
    """

    aliases = ("layer normalization", "layer normalisation")
    memory = Footprint(1, backward=2)

    bias: bool = setting(True, "Bias", "With Affine, learn a shift as well as a scale.", rare=True)

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        shapes = super().parameter_shapes(x)
        return shapes | {"bias": shapes["weight"]} if shapes and self.bias else shapes


class RMSNorm(_SampleNorm):
    """LayerNorm without the centring.

    Formula: y = γ · x / √(mean(x²) + ε); each mean is over one sample, or one step of a sequence
    Shapes: any → the same
    Use: In place of LayerNorm. It is cheaper, and recent language models prefer it.
    """

    subtracts_mean = False
    memory = Footprint(1, 1, 0, 2, 1)


@dataclass(frozen=True)
class GroupNorm(_ChannelNorm):
    """Standardizes each sample over groups of its channels.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one group of a sample's features
    Shapes: any → the same
    Use: In place of BatchNorm when batches are small.
    """

    aliases = ("group normalization", "group normalisation")
    memory = Footprint(1, 1, 0, 2, 1)

    num_groups: int = setting(2, "Groups", "This must divide the channels.", limits=(1, 16_384))

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if x.features % (groups := self.num_groups):
            raise ShapeError(
                f"cannot split {x.features} channels from {x.origin} into {groups} groups.",
                change_setting(self, "num_groups", nearest_divisor(x.features, groups)),
            )
        return x.shape

    def min_batch_size(self, x: TensorSpec) -> int:
        return 2 if prod(x.shape) == self.num_groups else 1

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(self.num_groups, x.features)

    def group(self, x: TensorSpec, index: tuple[int, ...]) -> Selection:
        size = x.features // self.num_groups
        first = index[x.feature_axis] // size * size
        return (index[0], *[slice(None)] * (x.feature_axis - 1), slice(first, first + size))


class _Mask(Layer, abstract=True):
    """A layer that multiplies its input by a mask. Its formula's second line defines the mask."""

    family = Family.NORM
    keeps_units = True
    is_mask = True
    is_weighted_sum = True
    memory = Footprint(1, backward=1)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        forward, mask = self.help().formula.split("; ")
        return Formulas(forward, forward.replace("y = x", "∂L/∂x = ∂L/∂y"), notes=mask)


@dataclass(frozen=True)
class Dropout(_Mask):
    """Sets values to zero at random in training, and does nothing in evaluation.

    Formula: y = x · mask / (1 − p); mask is 0 with probability p, else 1
    Shapes: any → the same
    Use: Against overfitting: no neuron can rely on any other.
    """

    stem = "drop"
    memory = Footprint(1, 1, 0.25, 1, -1)

    p: float = setting(0.5, "Probability", "The fraction that is dropped.", limits=(0, 1))

    def caption(self) -> str:
        return f"{self.kind} {self.p:g}"

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return super().footprint(size, x) if self.p else Footprint(0)

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return Formulas("y = 0", "∂L/∂x = 0") if self.p == 1 else super().formulas(x)

    def eval_formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        return Formulas("y = x", "∂L/∂x = ∂L/∂y", notes="nothing is dropped in evaluation")


class Dropout2d(Dropout):
    """Sets whole channels to zero at random in training, and does nothing in evaluation.

    Formula: y = x · mask / (1 − p); mask is 0 for a whole channel with probability p, else 1
    Shapes: C×H×W → the same
    Use: After convolutions, where neighbouring pixels would stand in for a dropped one.
    """

    memory = Footprint(1, 0, 0, 1, -1)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_image(x)
        return x.shape


class DropPath(Dropout):
    """Sets whole samples to zero at random in training, and does nothing in evaluation.

    Formula: y = x · mask / (1 − p); mask is 0 for a whole sample with probability p, else 1
    Shapes: any → the same
    Use: At the end of a residual branch, so that each sample skips some blocks.
    """

    aliases = ("stochastic depth",)
    is_rare = True
    memory = Footprint(1, 0, 0, 1, -1)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("DropoutPerSample", (self.p,))


@dataclass(frozen=True)
class Silence(_Mask):
    """Switches chosen neurons or channels off, both in training and in evaluation.

    Formula: y = x · mask; mask is 0 for each chosen unit, else 1
    Shapes: any → the same
    Use: To see what a neuron does, and whether the others can make up for it.
    """

    has_module = False

    units: str = setting("0", "Units", "The units to switch off, counted from 0.", pattern=_UNITS)

    @property
    def unit_indices(self) -> list[int]:
        return sorted(set(parse_ints(self.units)))

    def caption(self) -> str:
        return f"Silence {self.units}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        if (last := self.unit_indices[-1]) >= x.features:
            units = ", ".join(str(unit) for unit in self.unit_indices if unit < x.features) or "0"
            fix = ReplaceLayer(Silence(units), f"Silence only {units}")
            raise ShapeError(f"names unit {last}, but {x.origin} has only {x.features}.", fix)
        return x.shape

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.lib.silence(x, self.unit_indices, ctx.inputs[0].feature_axis)
