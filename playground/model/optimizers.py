"""The optimizers that a project can choose. The class's name identifies it in project files."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from playground.model.layers.base import Call, changed
from playground.schema import Record, setting


@dataclass(frozen=True)
class Optimizer(Record, ABC):
    rate: float = setting(0.02, "Rate", "The learning rate: the size of a step.", limits=(0, 10**6))

    @property
    @abstractmethod
    def buffer_count(self) -> int:
        """How many numbers it keeps for each weight."""

    @abstractmethod
    def call(self) -> Call:
        """The constructor in `engine.optim`, less its first argument, the parameters."""


@dataclass(frozen=True)
class SGD(Optimizer):
    """velocity ← momentum · velocity + gradient, then weight ← weight − rate · velocity."""

    momentum: float = setting(
        0.9, "Momentum", "The share of the last step that carries into the next.", limits=(0, 1)
    )

    @property
    def buffer_count(self) -> int:
        return int(self.momentum > 0)

    def call(self) -> Call:
        return Call("SGD", (), {"lr": self.rate} | changed(momentum=(self.momentum, 0)))


OPTIMIZERS: dict[str, type[Optimizer]] = {kind.__name__: kind for kind in (SGD,)}
