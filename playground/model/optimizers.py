"""The optimizers that a project can choose. The class's name identifies it in project files."""

from dataclasses import dataclass
from typing import Any

from playground.layers.calls import Argument, ConstructorCall
from playground.schema import Record, setting

_BELOW_ONE = (0, 0.999999)


def _lr(default: float) -> Any:
    return setting(default, "Rate", "The learning rate: the size of a step.", limits=(0, 10**6))


def _momentum(default: float) -> Any:
    help = "The share of the last step that carries into the next."
    return setting(default, "Momentum", help, limits=(0, 1))


def _weight_decay(default: float) -> Any:
    return setting(default, "Weight decay", "Pulls every weight towards zero.", limits=(0, 1000))


def _eps(default: float) -> Any:
    return setting(default, "Epsilon", "Keeps the divisor above zero.", limits=(1e-30, 1))


@dataclass(frozen=True)
class Optimizer(Record):
    """A subclass's docstring is its help."""

    lr: float = _lr(0.02)

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def buffers(self) -> tuple[str, ...]:
        """PyTorch's names for the numbers that it keeps for each weight."""
        raise NotImplementedError

    def _arguments(self) -> dict[str, Argument]:
        """By default, each setting but the rate is the keyword of the same name."""
        return {name: value for name, value in self.values().items() if name != "lr"}

    def call(self) -> ConstructorCall:
        """The constructor in `engine.optim`, less its first argument, the parameters."""
        return ConstructorCall(
            self.kind,
            (),
            {"lr": self.lr, **ConstructorCall.of(self.kind, **self._arguments()).kwargs},
        )


@dataclass(frozen=True)
class SGD(Optimizer):
    """Moves each weight against its gradient. Any momentum carries earlier steps along."""

    momentum: float = _momentum(0.9)
    weight_decay: float = _weight_decay(0.0)
    nesterov: bool = setting(False, "Nesterov", "Look one step ahead. It needs some momentum.")

    @property
    def buffers(self) -> tuple[str, ...]:
        return ("momentum_buffer",) * (self.momentum > 0)

    def _arguments(self) -> dict[str, Argument]:
        ahead = self.nesterov and self.momentum > 0
        return {"momentum": self.momentum, "weight_decay": self.weight_decay, "nesterov": ahead}


@dataclass(frozen=True)
class Adam(Optimizer):
    """Momentum, with each weight's step divided by the recent size of its own gradients."""

    lr: float = _lr(0.001)
    beta1: float = setting(0.9, "Beta 1", "How slowly the mean gradient moves.", limits=_BELOW_ONE)
    beta2: float = setting(0.999, "Beta 2", "How slowly its mean square moves.", limits=_BELOW_ONE)
    eps: float = _eps(1e-8)
    weight_decay: float = _weight_decay(0.0)
    amsgrad: bool = setting(False, "AMSGrad", "Divide by the largest mean square so far.")

    @property
    def buffers(self) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq", *["max_exp_avg_sq"] * self.amsgrad)

    def _arguments(self) -> dict[str, Argument]:
        rest = {name: getattr(self, name) for name in ("eps", "weight_decay", "amsgrad")}
        return {"betas": (float(self.beta1), float(self.beta2)), **rest}


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, with weight decay applied to the weights themselves and not to their gradients."""

    weight_decay: float = _weight_decay(0.01)


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """Divides each weight's step by the recent size of its own gradients."""

    lr: float = _lr(0.001)
    alpha: float = setting(0.99, "Alpha", "How slowly the mean square moves.", limits=_BELOW_ONE)
    eps: float = _eps(1e-8)
    weight_decay: float = _weight_decay(0.0)
    momentum: float = _momentum(0.0)
    centered: bool = setting(False, "Centred", "Divide by the gradients' spread, not their size.")

    @property
    def buffers(self) -> tuple[str, ...]:
        return (
            "square_avg",
            *["grad_avg"] * self.centered,
            *["momentum_buffer"] * (self.momentum > 0),
        )


@dataclass(frozen=True)
class Adagrad(Optimizer):
    """Divides each weight's step by the root of the sum of all its squared gradients so far."""

    lr: float = _lr(0.01)
    lr_decay: float = setting(0.0, "Rate decay", "Shrinks the rate with each step.", limits=(0, 1))
    weight_decay: float = _weight_decay(0.0)
    eps: float = _eps(1e-10)

    @property
    def buffers(self) -> tuple[str, ...]:
        return ("sum",)


OPTIMIZERS: dict[str, type[Optimizer]] = {
    kind.__name__: kind for kind in (SGD, Adam, AdamW, RMSprop, Adagrad)
}


def switch_optimizer(optimizer: Optimizer, kind: type[Optimizer]) -> Optimizer:
    """Another kind, with its own usual rate. Weight decay carries over if it was set."""
    decay = optimizer.values()["weight_decay"]
    chosen = decay != type(optimizer)().values()["weight_decay"]
    return (
        optimizer
        if type(optimizer) is kind
        else kind.from_values({"weight_decay": decay} if chosen else {})
    )
