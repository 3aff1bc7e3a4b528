"""The optimizers that a project can choose. The class's name identifies it in project files."""

from dataclasses import dataclass
from typing import Any

from playground.layers.calls import Argument, ConstructorCall
from playground.schema import Record, setting


def _lr(default: float) -> Any:
    return setting(default, "Learning rate", "Scales the size of each step.", limits=(0, 10**6))


def _momentum(default: float) -> Any:
    help = "The fraction of the last step that carries into the next."
    return setting(default, "Momentum", help, limits=(0, 1))


def _weight_decay(default: float) -> Any:
    return setting(default, "Weight decay", "Pulls every weight towards zero.", limits=(0, 1000))


def _decay(default: float, label: str, averaged: str) -> Any:
    help = f"Decay of the running mean of {averaged}."
    return setting(default, label, help, limits=(0, 0.999999))


def _eps(default: float) -> Any:
    return setting(default, "Epsilon", "Keeps the divisor above zero.", limits=(1e-30, 1))


@dataclass(frozen=True)
class Optimizer(Record):
    """The settings of an optimizer. The window shows a subclass's docstring as its help."""

    lr: float = _lr(0.02)

    @property
    def buffers(self) -> tuple[str, ...]:
        """PyTorch's names for the state that the optimizer keeps for each weight."""
        raise NotImplementedError

    def _arguments(self) -> dict[str, Argument]:
        """The constructor's keyword arguments except `lr`. By default, they are the settings."""
        return {name: value for name, value in self.values().items() if name != "lr"}

    def call(self) -> ConstructorCall:
        """The constructor call in `engine.optim`, without its first argument, the parameters."""
        non_defaults = ConstructorCall.of(self.kind, **self._arguments()).kwargs
        return ConstructorCall(self.kind, (), {"lr": self.lr, **non_defaults})


@dataclass(frozen=True)
class SGD(Optimizer):
    """Moves each weight against its gradient. Any momentum carries earlier steps along."""

    momentum: float = _momentum(0.9)
    weight_decay: float = _weight_decay(0.0)
    nesterov: bool = setting(False, "Nesterov", "Look one step ahead. It needs some momentum.")

    @property
    def buffers(self) -> tuple[str, ...]:
        return ("momentum_buffer",) if self.momentum > 0 else ()

    def _arguments(self) -> dict[str, Argument]:
        return super()._arguments() | {"nesterov": self.nesterov and self.momentum > 0}


@dataclass(frozen=True)
class Adam(Optimizer):
    """Momentum, with each weight's step divided by the recent size of its own gradients."""

    lr: float = _lr(0.001)
    beta1: float = _decay(0.9, "Beta 1", "gradients")
    beta2: float = _decay(0.999, "Beta 2", "squared gradients")
    eps: float = _eps(1e-8)
    weight_decay: float = _weight_decay(0.0)
    amsgrad: bool = setting(False, "AMSGrad", "Divide by the largest mean square so far.")

    @property
    def buffers(self) -> tuple[str, ...]:
        averages = "exp_avg", "exp_avg_sq"
        return (*averages, "max_exp_avg_sq") if self.amsgrad else averages

    def _arguments(self) -> dict[str, Argument]:
        rest = {"eps": self.eps, "weight_decay": self.weight_decay, "amsgrad": self.amsgrad}
        return {"betas": (float(self.beta1), float(self.beta2)), **rest}


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, with weight decay applied to the weights themselves and not to their gradients."""

    weight_decay: float = _weight_decay(0.01)


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """Divides each weight's step by the recent size of its own gradients."""

    lr: float = _lr(0.001)
    alpha: float = _decay(0.99, "Alpha", "squared gradients")
    eps: float = _eps(1e-8)
    weight_decay: float = _weight_decay(0.0)
    momentum: float = _momentum(0.0)
    centered: bool = setting(
        False, "Centred", "Divide by the gradients' standard deviation, not their root mean square."
    )

    @property
    def buffers(self) -> tuple[str, ...]:
        optional = {"grad_avg": self.centered, "momentum_buffer": self.momentum > 0}
        return ("square_avg", *(name for name, is_used in optional.items() if is_used))


@dataclass(frozen=True)
class Adagrad(Optimizer):
    """Divides each weight's step by the root of the sum of all its squared gradients so far."""

    lr: float = _lr(0.01)
    lr_decay: float = setting(
        0.0, "Learning rate decay", "Shrinks the learning rate with each step.", limits=(0, 1)
    )
    weight_decay: float = _weight_decay(0.0)
    eps: float = _eps(1e-10)

    @property
    def buffers(self) -> tuple[str, ...]:
        return ("sum",)


OPTIMIZERS: dict[str, type[Optimizer]] = {
    kind.__name__: kind for kind in (SGD, Adam, AdamW, RMSprop, Adagrad)
}


def switch_optimizer(optimizer: Optimizer, kind: type[Optimizer]) -> Optimizer:
    """Change to another kind, with its defaults. Weight decay carries over if it was set."""
    if type(optimizer) is kind:
        return optimizer
    decay = optimizer.values()["weight_decay"]
    is_default = decay == type(optimizer)().values()["weight_decay"]
    return kind.from_values({} if is_default else {"weight_decay": decay})
