"""Functions that bend a network's values. Without them, any number of layers is one Linear."""

from dataclasses import dataclass

from playground.layers.base import (
    ChannelsFirst,
    Family,
    Layer,
    Shapes,
    TrainableLayer,
    init_setting,
)
from playground.layers.calls import ConstructorCall
from playground.layers.shaping import AXES, require_axis
from playground.layers.tensor_spec import Shape, TensorSpec, ValueType
from playground.schema import setting


class _Activation(Layer):
    family = Family.ACTIVATION
    keeps_units = True


class ReLU(_Activation):
    """Keeps positive values and sets the rest to zero.

    Formula: y = max(x, 0)
    Shapes: any → the same
    Use: The first choice between layers. It is cheap, and passes gradients on unshrunk.
    """

    stem = "relu"
    can_die = True


@dataclass(frozen=True)
class LeakyReLU(_Activation):
    """A ReLU that lets a little of each negative value through.

    Formula: y = x if x > 0, else slope · x
    Shapes: any → the same
    Use: When ReLUs die: a neuron that is always negative can still learn.
    """

    stem = "leaky"

    negative_slope: float = setting(0.01, "Slope", "The slope below zero.", limits=(-10, 10))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, negative_slope=self.negative_slope)


@dataclass(frozen=True)
class PReLU(_Activation, ChannelsFirst, TrainableLayer):
    """A leaky ReLU that learns its slope.

    Formula: y = x if x > 0, else a · x
    Shapes: any → the same
    Use: In place of LeakyReLU, to let training choose the slope.
    """

    stem = "prelu"

    initial_slope: float = setting(
        0.25, "Slope", "The slope that it starts with.", limits=(-10, 10)
    )
    shared: bool = setting(True, "Shared", "Learn one slope, not one for each feature.")
    init: str = init_setting("normal", "ones", "zeros")

    def parameter_shapes(self, x: TensorSpec, /, *others: TensorSpec) -> Shapes:
        return {"weight": (1 if self.shared else x.features,)}

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        count = self.parameter_shapes(x)["weight"][0]
        return ConstructorCall.of(self.kind, num_parameters=count, init=self.initial_slope)


@dataclass(frozen=True)
class ELU(_Activation):
    """Keeps positive values, and bends negative ones smoothly towards −α.

    Formula: y = x if x > 0, else α · (exp(x) − 1)
    Shapes: any → the same
    Use: In place of ReLU, for outputs whose mean is nearer zero.
    """

    stem = "elu"

    alpha: float = setting(1.0, "Alpha", "How far below zero it can go.", limits=(0, 100))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, alpha=self.alpha)


@dataclass(frozen=True)
class GELU(_Activation):
    """A smooth ReLU: each value is weighted by the share of a normal distribution below it.

    Formula: y = x · Φ(x)
    Shapes: any → the same
    Use: The usual choice in transformers.
    """

    stem = "gelu"

    approximate: str = setting(
        "none", "Approximate", "With tanh it is a little quicker.", choices=("none", "tanh")
    )

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, approximate=self.approximate)


class SiLU(_Activation):
    """A smooth ReLU, also called swish.

    Formula: y = x / (1 + exp(−x))
    Shapes: any → the same
    Use: In place of ReLU in deep networks, where it often does slightly better.
    """

    stem = "silu"


@dataclass(frozen=True)
class Softplus(_Activation):
    """A smooth ReLU that is always positive.

    Formula: y = ln(1 + exp(β · x)) / β
    Shapes: any → the same
    Use: For an output that must be above zero, such as a variance.
    """

    stem = "softplus"

    beta: float = setting(1.0, "Beta", "The larger, the more like ReLU.", limits=(0.001, 1000))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, beta=self.beta)


class Tanh(_Activation):
    """Squeezes each value into (−1, 1).

    Formula: y = tanh(x)
    Shapes: any → the same
    Use: In small networks that should give smooth curves.
    """

    stem = "tanh"
    saturation = (0.0, 0.98)


class Sigmoid(_Activation):
    """Squeezes each value into (0, 1).

    Formula: y = 1 / (1 + exp(−x))
    Shapes: any → the same
    Use: For a probability or a gate. Between many layers it makes gradients vanish.
    """

    stem = "sigmoid"
    saturation = (0.5, 0.49)
    output_type = ValueType.PROBABILITIES


@dataclass(frozen=True)
class Softmax(_Activation):
    """Turns scores into probabilities that add up to 1.

    Formula: y = exp(x) / Σ exp(x); Σ is over the features
    Shapes: any → the same
    Use: Where weights must add up to 1. Not before CrossEntropyLoss, which has its own.
    """

    stem = "softmax"
    output_type = ValueType.PROBABILITIES

    dim: int | None = setting(None, "Axis", AXES, limits=(1, 3), automatic="features")

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        require_axis(self, x)
        return x.shape

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall.of(self.kind, dim=require_axis(self, x))


class LogSoftmax(Softmax):
    """Turns scores into the logarithms of probabilities.

    Formula: y = x − ln(Σ exp(x)); Σ is over the features
    Shapes: any → the same
    Use: Before NLLLoss or KLDivLoss.
    """

    stem = "log_softmax"
    output_type = ValueType.LOG_PROBABILITIES
