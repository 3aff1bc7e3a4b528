"""Functions of one number, applied to each number."""

from dataclasses import dataclass

from playground.model.layers.base import Family, Layer


@dataclass(frozen=True)
class ReLU(Layer):
    """Keeps positive values and sets the rest to zero: y = max(x, 0)."""

    family = Family.ACTIVATION
    stem = "relu"


@dataclass(frozen=True)
class Tanh(Layer):
    """Squeezes each value into (−1, 1): y = tanh x."""

    family = Family.ACTIVATION
    stem = "tanh"


@dataclass(frozen=True)
class Sigmoid(Layer):
    """Squeezes each value into (0, 1): y = 1 / (1 + exp(−x))."""

    family = Family.ACTIVATION
    stem = "sigmoid"
