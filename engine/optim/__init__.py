"""Optimizers: rules that turn gradients into changes of the weights."""

from engine.optim.optimizer import Optimizer
from engine.optim.sgd import SGD

__all__ = ["SGD", "Optimizer"]
