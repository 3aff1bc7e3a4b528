"""Layers that steady training: by standardising values, or by dropping some."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from playground.model.calls import Call
from playground.model.layers.base import (
    ChannelsFirst,
    Family,
    Layer,
    Learned,
    Shapes,
    Use,
    biased,
    initialisation,
    nearest_divisor,
)
from playground.model.layers.misfit import Become, Misfit
from playground.model.layers.shaping import numbers, require_image
from playground.model.layers.signal import Shape, Signal
from playground.schema import setting

_UNITS = r"\d{1,7}(\s*[ ,]\s*\d{1,7})*", "whole numbers, such as 0, 3"


@dataclass(frozen=True)
class _Norm(Learned):
    family = Family.NORM
    stem = "norm"

    eps: float = setting(1e-5, "Epsilon", "Keeps the divisor above zero.", limits=(1e-12, 1))
    affine: bool = setting(True, "Affine", "Learn to scale and shift the result.")
    start: str = initialisation("normal", "zeros")

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return biased((x.features,), x.features) if self.affine else {}

    def multiply_adds(self, x: Signal, /, *others: Signal) -> int:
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

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        fitting = BatchNorm2d if len(x.shape) == 3 else BatchNorm1d
        if type(self) is not fitting:
            fix = Become(fitting.from_values(self.values()), f"Use {fitting.__name__}")
            raise Misfit(f"gets {x}, which needs {fitting.__name__}.", fix)
        return x.shape

    def least_batch(self, x: Signal) -> int:
        return 2 if prod(x.shape) == x.features else 1

    def buffers(self, x: Signal) -> Shapes:
        size = (x.features,)
        return {"running_mean": size, "running_var": size, "num_batches_tracked": ()}

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of(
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

    def _over(self, x: Signal) -> Shape:
        return x.shape[x.feature_axis - 1 :]

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return dict.fromkeys(("weight", "bias") if self.affine else (), self._over(x))

    def call(self, x: Signal, /, *others: Signal) -> Call:
        size = self._over(x) if len(x.shape) == 3 else x.features
        return Call.of(self.kind, size, eps=self.eps, elementwise_affine=self.affine)


class RMSNorm(LayerNorm):
    """LayerNorm without the centring.

    Formula: y = γ · x / √(mean(x²) + ε); each mean is over one sample, or one step of a sequence
    Shapes: any → the same
    Use: In place of LayerNorm. It is cheaper, and recent language models prefer it.
    """

    def parameters(self, x: Signal, /, *others: Signal) -> Shapes:
        return {"weight": self._over(x)} if self.affine else {}


@dataclass(frozen=True)
class GroupNorm(_Norm, ChannelsFirst):
    """Standardises each sample over groups of its channels.

    Formula: μ = mean(x); y = γ · (x − μ) / √(mean((x − μ)²) + ε) + β;
        each mean is over one group of a sample's features
    Shapes: any → the same
    Use: In place of BatchNorm when batches are small.
    """

    groups: int = setting(2, "Groups", "It must divide the channels.", limits=(1, 16_384))

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        if x.features % self.groups:
            groups = nearest_divisor(x.features, self.groups)
            raise Misfit(
                f"cannot split {x.features} channels from {x.origin} into {self.groups} groups.",
                Become(replace(self, groups=groups), f"Set Groups to {groups}"),
            )
        return x.shape

    def least_batch(self, x: Signal) -> int:
        return 2 if prod(x.shape) == self.groups else 1

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of(self.kind, self.groups, x.features, eps=self.eps, affine=self.affine)


@dataclass(frozen=True)
class Dropout(Layer):
    """Sets values to zero at random in training, and does nothing in tests.

    Formula: y = x · mask / (1 − p); mask is 0 with probability p, else 1
    Shapes: any → the same
    Use: Against overfitting: no neuron can rely on any other.
    """

    family = Family.NORM
    stem = "drop"

    probability: float = setting(0.5, "Probability", "The share that is dropped.", limits=(0, 1))

    def caption(self) -> str:
        return f"{self.kind} {self.probability:g}"

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call.of(self.kind, p=self.probability)


class Dropout2d(Dropout):
    """Sets whole channels to zero at random in training, and does nothing in tests.

    Formula: y = x · mask / (1 − p); mask is 0 for a whole channel with probability p, else 1
    Shapes: C×H×W → the same
    Use: After convolutions, where neighbouring pixels would stand in for a dropped one.
    """

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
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

    units: str = setting("0", "Units", "Counted from 0.", pattern=_UNITS)

    @property
    def chosen(self) -> list[int]:
        return sorted(set(numbers(self.units)))

    def caption(self) -> str:
        return f"Silence {self.units}"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        if (last := self.chosen[-1]) >= x.features:
            units = ", ".join(str(each) for each in self.chosen if each < x.features) or "0"
            fix = Become(Silence(units), f"Silence only {units}")
            raise Misfit(f"names unit {last}, but {x.origin} has only {x.features}.", fix)
        return x.shape

    def call(self, x: Signal, /, *others: Signal) -> None:
        return None

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        return use.lib.silence(x, self.chosen, use.inputs[0].feature_axis)
