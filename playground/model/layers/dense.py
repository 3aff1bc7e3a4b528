"""Layers that work on flat vectors, and the one that makes them."""

from dataclasses import dataclass
from math import prod

from playground.model.layers.base import Call, Family, Layer, Misfit, Shape, Signal, changed
from playground.schema import setting


@dataclass(frozen=True)
class Linear(Layer):
    """Every output is a weighted sum of every input: y = x Wᵀ + b."""

    family = Family.DENSE
    stem = "fc"

    features: int = setting(10, "Outputs", "The number of neurons.", limits=(1, 1_000_000))
    bias: bool = setting(True, "Bias", "Add a learned constant to each output.")

    def caption(self) -> str:
        return f"Linear {self.features}"

    def output(self, x: Signal) -> Signal:
        if len(x.shape) > 2:
            raise Misfit(f"needs a flat input but gets {x}. Insert Flatten.")
        return Signal((*x.shape[:-1], self.features))

    def parameters(self, x: Signal) -> dict[str, Shape]:
        weight: dict[str, Shape] = {"weight": (self.features, x.shape[-1])}
        return weight | {"bias": (self.features,)} if self.bias else weight

    def call(self, x: Signal) -> Call:
        return Call("Linear", (x.shape[-1], self.features), changed(bias=(self.bias, True)))


@dataclass(frozen=True)
class Flatten(Layer):
    """Lays each sample out as one long vector, ready for a Linear layer."""

    family = Family.SHAPE
    stem = "flatten"

    def output(self, x: Signal) -> Signal:
        return Signal((prod(x.shape),), x.dtype)
