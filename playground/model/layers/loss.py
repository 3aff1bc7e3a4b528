"""The nodes that end a network by scoring its output."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from playground.data import Description
from playground.model.layers.base import Family, Layer, Misfit, Signal, format_shape
from playground.schema import setting


@dataclass(frozen=True)
class Loss(Layer, ABC):
    family = Family.LOSS
    stem = "loss"
    outputs = ()

    @property
    def reconstructs(self) -> bool:
        """Whether the target is the network's own input instead of the data's labels."""
        return False

    def output(self, x: Signal) -> Signal:
        return Signal(())

    @abstractmethod
    def check(self, x: Signal, data: Description) -> None:
        """Raise `Misfit` unless the prediction `x` can be compared with this data's targets."""


@dataclass(frozen=True)
class CrossEntropyLoss(Loss):
    """For choosing one class. Turns scores into probabilities p, and gives −log p[label]."""

    def check(self, x: Signal, data: Description) -> None:
        count = len(data.classes)
        if not count:
            raise Misfit(f"needs class labels, but {data.title} has numbers. Use MSELoss.")
        if x.shape != (count,):
            remedy = _remedy(x, count)
            raise Misfit(f"needs {count} scores, one for each class, but gets {x}. {remedy}")


@dataclass(frozen=True)
class MSELoss(Loss):
    """For predicting numbers. The mean of (prediction − target)²."""

    target: str = setting(
        "labels", "Target", "What the output should match.", choices=("labels", "input")
    )

    @property
    def reconstructs(self) -> bool:
        return self.target == "input"

    def check(self, x: Signal, data: Description) -> None:
        if data.classes and not self.reconstructs:
            raise Misfit(f"needs numbers, but {data.title} has classes. Use CrossEntropyLoss.")
        shape = data.input_shape if self.reconstructs else data.target_shape
        if x.shape != shape:
            remedy = _remedy(x, shape[0]) if len(shape) == 1 else "Make the two shapes equal."
            raise Misfit(f"has a target of {format_shape(shape)} but gets {x}. {remedy}")


def _remedy(x: Signal, count: int) -> str:
    flatten = "Flatten and " if len(x.shape) > 1 else ""
    return f"End the network with {flatten}a Linear layer of {count} outputs."
