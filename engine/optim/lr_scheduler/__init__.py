"""Learning rate schedulers, which change an optimizer's learning rate as training goes on.

Call a scheduler's `step()` after the optimizer's, once an epoch or once a batch. In the formulas, t
counts those calls and lr₀ is the initial learning rate.

Note [Chaining]. Most schedulers compute the next learning rate from the current one, not from lr₀.
So several can act on one optimizer, and a value that was set by hand carries on from there.
"""

from engine.optim.lr_scheduler.base import LRScheduler
from engine.optim.lr_scheduler.combining import ChainedScheduler, SequentialLR
from engine.optim.lr_scheduler.cosine import CosineAnnealingLR, CosineAnnealingWarmRestarts
from engine.optim.lr_scheduler.cycles import CyclicLR, OneCycleLR
from engine.optim.lr_scheduler.decay import (
    ConstantLR,
    ExponentialLR,
    LinearLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from engine.optim.lr_scheduler.lambdas import LambdaLR, MultiplicativeLR
from engine.optim.lr_scheduler.plateau import ReduceLROnPlateau

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

_LRScheduler = LRScheduler  # The name that older tutorials subclass.
