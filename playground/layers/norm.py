"""Layers that steady training: by standardising values, or by dropping some."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from playground.layers.base import (
    ChannelsFirst,
    Family,
    ForwardContext,
    Layer,
    Shapes,
    TrainableLayer,
    init_setting,
    nearest_divisor,
    weight_and_bias,
)
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer, ShapeError
from playground.layers.shaping import parse_ints, require_image
from playground.layers.tensor_spec import Shape, TensorSpec
from playground.schema import setting

_UNITS = r"\d{1,7}(\s*[ ,]\s*\d{1,7})*", "whole numbers, such as 0, 3"


@dataclass(frozen=True)
class _Norm(TrainableLayer):
    family = Family.NORM
    stem = "norm"
    keeps_units = True
    is_normalization = True

    eps: float = setting(1e-5, "Epsilon", "Keeps the divisor above zero.", limits=(1e-12, 1))
    affine: bool = setting(True, "Affine", "Learn to scale and shift the result.")
    init: str = init_setting("normal", "zeros")

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return weight_and_bias((x.features,), x.features) if self.affine else {}

    def multiply_adds(self, x: TensorSpec, /, *others: TensorSpec) -> int:
        return 0


@dataclass(frozen=True)
class BatchNorm2d(_Norm, ChannelsFirst):
    """Standardises each channel over the batch. Tests use running averages instead.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one feature, in the whole batch
    Shapes: C×H×W → the same
    Use: Between a convolution and its activation. It allows deeper networks and higher rates.
    """

    stem = "bn"

    momentum: float = setting(
        0.1, "Momentum", "How far each batch moves the running averages.", limits=(0, 1)
    )

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        fitting = BatchNorm2d if len(x.shape) == 3 else BatchNorm1d
        if type(self) is not fitting:
            fix = ReplaceLayer(fitting.from_values(self.values()), f"Use {fitting.__name__}")
            raise ShapeError(f"gets {x}, which needs {fitting.__name__}.", fix)
        return x.shape

    def min_batch_size(self, x: TensorSpec) -> int:
        return 2 if prod(x.shape) == x.features else 1

    def buffer_shapes(self, x: TensorSpec) -> Shapes:
        size = (x.features,)
        return {"running_mean": size, "running_var": size, "num_batches_tracked": ()}

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind, x.features, eps=self.eps, momentum=self.momentum, affine=self.affine
        )


class BatchNorm1d(BatchNorm2d):
    """Standardises each feature over the batch. Tests use running averages instead.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one feature, in the whole batch
    Shapes: features, or steps×features → the same
    Use: Between a Linear layer and its activation.
    """


class LayerNorm(_Norm):
    """Standardises each sample by itself: each step of a sequence, or the whole of an image.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one sample, or one step of a sequence
    Shapes: any → the same
    Use: In transformers, and wherever batches are small.
    """

    def _over(self, x: TensorSpec) -> Shape:
        return x.shape[x.feature_axis - 1 :]

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return dict.fromkeys(("weight", "bias") if self.affine else (), self._over(x))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        size = self._over(x) if len(x.shape) == 3 else x.features
        return ConstructorCall.of(self.kind, size, eps=self.eps, elementwise_affine=self.affine)


class RMSNorm(LayerNorm):
    """LayerNorm without the centring.

    Formula: y = γ · x / √(mean(x²) + ε); each mean is over one sample, or one step of a sequence
    Shapes: any → the same
    Use: In place of LayerNorm. It is cheaper, and recent language models prefer it.
    """

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return {"weight": self._over(x)} if self.affine else {}


@dataclass(frozen=True)
class GroupNorm(_Norm, ChannelsFirst):
    """Standardises each sample over groups of its channels.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one group of a sample's features
    Shapes: any → the same
    Use: In place of BatchNorm when batches are small.
    """

    num_groups: int = setting(2, "Groups", "It must divide the channels.", limits=(1, 16_384))

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        if x.features % self.num_groups:
            groups = nearest_divisor(x.features, self.num_groups)
            raise ShapeError(
                f"cannot split {x.features} channels from {x.origin} into {self.num_groups} groups.",
                ReplaceLayer(replace(self, num_groups=groups), f"Set Groups to {groups}"),
            )
        return x.shape

    def min_batch_size(self, x: TensorSpec) -> int:
        return 2 if prod(x.shape) == self.num_groups else 1

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(
            self.kind, self.num_groups, x.features, eps=self.eps, affine=self.affine
        )


@dataclass(frozen=True)
class Dropout(Layer):
    """Sets values to zero at random in training, and does nothing in tests.

    Formula: y = x · mask / (1 − p); mask is 0 with probability p, else 1
    Shapes: any → the same
    Use: Against overfitting: no neuron can rely on any other.
    """

    family = Family.NORM
    stem = "drop"
    keeps_units = True
    is_mask = True

    p: float = setting(0.5, "Probability", "The share that is dropped.", limits=(0, 1))

    def caption(self) -> str:
        return f"{self.kind} {self.p:g}"

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, p=self.p)


class Dropout2d(Dropout):
    """Sets whole channels to zero at random in training, and does nothing in tests.

    Formula: y = x · mask / (1 − p); mask is 0 for a whole channel with probability p, else 1
    Shapes: C×H×W → the same
    Use: After convolutions, where neighbouring pixels would stand in for a dropped one.
    """

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        require_image(x)
        return x.shape


@dataclass(frozen=True)
class Silence(Layer):
    """Switches chosen neurons or channels off, in training and in tests.

    Formula: y = x · mask; mask is 0 for each chosen unit, else 1
    Shapes: any → the same
    Use: To see what a neuron does, and whether the others can make up for it.
    """

    family = Family.NORM
    stem = "silence"
    keeps_units = True
    is_mask = True

    units: str = setting("0", "Units", "Counted from 0.", pattern=_UNITS)

    @property
    def unit_indices(self) -> list[int]:
        return sorted(set(parse_ints(self.units)))

    def caption(self) -> str:
        return f"Silence {self.units}"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        if (last := self.unit_indices[-1]) >= x.features:
            units = ", ".join(str(each) for each in self.unit_indices if each < x.features) or "0"
            fix = ReplaceLayer(Silence(units), f"Silence only {units}")
            raise ShapeError(f"names unit {last}, but {x.origin} has only {x.features}.", fix)
        return x.shape

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> None:
        return None

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.lib.silence(x, self.unit_indices, use.inputs[0].feature_axis)
