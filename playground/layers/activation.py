"""Nonlinear functions. Without them, any number of layers can do no more than one Linear."""

from dataclasses import dataclass
from typing import ClassVar

from playground.layers.base import (
    ChannelsFirst,
    Family,
    Layer,
    Shapes,
    TensorSpec,
    TrainableLayer,
    init_setting,
)
from playground.layers.calls import ConstructorCall
from playground.layers.footprints import Footprint
from playground.layers.formulas import Formulas
from playground.layers.shapes import Shape, ValueType
from playground.layers.shaping import AXIS_HELP, require_axis
from playground.schema import setting


class Activation(Layer, abstract=True):
    """An elementwise function. Its formula is one equation, "y = …", in x and its settings.

    Explanations fill numbers into the formula, and take the value and the derivative from the
    engine. In the formula, `a` stands for the layer's weight, if it has one.
    """

    family = Family.ACTIVATION
    keeps_units = True
    is_elementwise = True
    derivative: ClassVar[str] = ""
    """The formula of ∂y/∂x, written to be a factor of a product. It may be left out."""

    def expressions(self) -> tuple[str, str]:
        """The formulas of y and of ∂y/∂x, without their left sides."""
        return self.help().formula.removeprefix("y = "), self.derivative

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        value, derivative = self.expressions()
        backward = f"∂L/∂x = ∂L/∂y · {self.fill_in(derivative)}" if derivative else ""
        return self.fixed_formulas._replace(forward=f"y = {value}", backward=backward)


class ReLU(Activation):
    """Keeps positive values and sets the rest to zero.

    Formula: y = max(x, 0)
    Shapes: any → the same
    Use: The first choice between layers. It is cheap, and does not shrink gradients.
    """

    can_die = True
    derivative = "(1 if x > 0, else 0)"
    memory = Footprint(1, 0, 0, 1, 0, keeps_inputs=False, keeps_output=True)


class ReLU6(Activation):
    """A ReLU whose output stops at 6.

    Formula: y = min(max(x, 0), 6)
    Shapes: any → the same
    Use: In networks for phones, such as MobileNet, where a bounded output suits low precision.
    """

    memory = Footprint(1, 0, 1.25, 4, 1.25)

    stem = "relu6_"
    can_die = True


@dataclass(frozen=True)
class LeakyReLU(Activation):
    """A ReLU that lets a little of each negative value through.

    Formula: y = x if x > 0, else negative_slope · x
    Shapes: any → the same
    Use: When ReLUs die: a neuron that is always negative can still learn.
    """

    stem = "leaky"
    derivative = "(1 if x > 0, else negative_slope)"

    negative_slope: float = setting(
        0.01, "Negative slope", "The slope below zero.", limits=(-10, 10)
    )


@dataclass(frozen=True)
class PReLU(Activation, ChannelsFirst, TrainableLayer):
    """A leaky ReLU that learns its slope.

    Formula: y = x if x > 0, else a · x
    Shapes: any → the same
    Use: In place of LeakyReLU, to let training choose the slope.
    """

    derivative = "(1 if x > 0, else a)"
    fixed_formulas = Formulas(parameters="∂L/∂a = Σ ∂L/∂y · min(x, 0)")
    memory = Footprint(1, 0, 1.25, 3.25, 1.25)

    initial_slope: float = setting(
        0.25, "Initial slope", "The slope before training.", limits=(-10, 10)
    )
    shared: bool = setting(True, "Shared", "Learn one slope, not one for each feature.")
    init: str = init_setting("normal", "ones", "zeros")

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": (1 if self.shared else x.features,)}

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        (count,) = self.parameter_shapes(x)["weight"]
        return self._call(num_parameters=count, init=self.initial_slope)


@dataclass(frozen=True)
class ELU(Activation):
    """Keeps positive values, and bends negative ones smoothly towards −α.

    Formula: y = x if x > 0, else α · (exp(x) − 1)
    Shapes: any → the same
    Use: In place of ReLU, for outputs whose mean is nearer zero.
    """

    derivative = "(1 if x > 0, else α · exp(x))"

    alpha: float = setting(1.0, "Alpha", "How far below zero the output can go.", limits=(0, 100))


@dataclass(frozen=True)
class GELU(Activation):
    """A smooth ReLU: each value is weighted by the fraction of a normal distribution below it.

    Formula: y = x · Φ(x)
    Shapes: any → the same
    Use: The usual choice in transformers.
    """

    memory = Footprint(1, 0, 2, 5, 2)

    approximate: str = setting(
        "none", "Approximation", "With tanh it is a little quicker.", choices=("none", "tanh")
    )

    def expressions(self) -> tuple[str, str]:
        cdf, density = "Φ(x)", "Φ′(x)"
        if self.approximate == "tanh":
            inner = "(√(2 / π) · (x + 0.044715 · x³))"
            cdf = f"(1 + tanh{inner}) / 2"
            density = f"(1 − tanh²{inner}) · (1 + 0.134145 · x²) / √(2 · π)"
        return f"x · {cdf}", f"({cdf} + x · {density})"


class SiLU(Activation):
    """A smooth ReLU, also called swish.

    Formula: y = x / (1 + exp(−x))
    Shapes: any → the same
    Use: In place of ReLU in deep networks, where it often does slightly better.
    """

    aliases = ("swish",)
    derivative = "σ(x) · (1 + x · (1 − σ(x)))"
    memory = Footprint(1, 0, 1, 4, 1)


class Hardswish(Activation):
    """A cheaper SiLU, with straight lines in place of its sigmoid. It is 0 below −3.

    Formula: y = x · min(max(x + 3, 0), 6) / 6
    Shapes: any → the same
    Use: In place of SiLU where exp is slow, as in MobileNetV3.
    """

    memory = Footprint(1, 3, 1.25, 3.25, 3)

    can_die = True


class Mish(Activation):
    """A smooth ReLU that dips a little below zero, much as SiLU does.

    Formula: y = x · tanh(ln(1 + exp(x)))
    Shapes: any → the same
    Use: In place of ReLU in deep convolutional networks, such as YOLOv4.
    """

    memory = Footprint(1, 2, 2.25, 5.25, 3.25)


@dataclass(frozen=True)
class Softplus(Activation):
    """A smooth ReLU that is always positive.

    Formula: y = ln(1 + exp(β · x)) / β
    Shapes: any → the same
    Use: For an output that must be above zero, such as a variance.
    """

    derivative = "σ(β · x)"
    memory = Footprint(1, 0, 2.25, 3.25, 2.25)

    beta: float = setting(1.0, "Beta", "The larger, the more like ReLU.", limits=(0.001, 1000))


class Tanh(Activation):
    """Squeezes each value into (−1, 1).

    Formula: y = tanh(x)
    Shapes: any → the same
    Use: In small networks that should give smooth curves.
    """

    saturation = (0.0, 0.98)
    derivative = "(1 − tanh²(x))"
    memory = Footprint(1, 0, 0, 2, 0, keeps_inputs=False, keeps_output=True)


class Sigmoid(Activation):
    """Squeezes each value into (0, 1).

    Formula: y = 1 / (1 + exp(−x))
    Shapes: any → the same
    Use: For a probability or a gate. Between many layers it makes gradients vanish.
    """

    output_type = ValueType.PROBABILITIES
    saturation = (0.5, 0.49)
    derivative = "σ(x) · (1 − σ(x))"
    memory = Footprint(1, 0, 1, 1, 1, keeps_inputs=False, keeps_output=True)


@dataclass(frozen=True)
class Softmax(Layer):
    """Turns logits into probabilities that add up to 1.

    Formula: y = exp(x) / Σ exp(x); Σ is over the features
    Shapes: any → the same
    Use: Where weights must add up to 1. Not before CrossEntropyLoss, which has its own.
    """

    family = Family.ACTIVATION
    output_type = ValueType.PROBABILITIES
    keeps_units = True
    fixed_formulas = Formulas(backward="∂L/∂x = y · (∂L/∂y − Σ y · ∂L/∂y)")
    memory = Footprint(1, 0, 1, 2, 1, keeps_inputs=False, keeps_output=True)

    dim: int | None = setting(None, "Axis", AXIS_HELP, limits=(1, 3), automatic="features")

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_axis(self, self.dim, x)
        return x.shape

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(dim=require_axis(self, self.dim, x))

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        forward, over_features = self.help().formula.split("; ")
        notes = f"Σ is over axis {self.dim}" if self.dim else over_features
        return self.fixed_formulas._replace(forward=forward, notes=notes)


class LogSoftmax(Softmax):
    """Turns logits into the logarithms of probabilities.

    Formula: y = x − ln(Σ exp(x)); Σ is over the features
    Shapes: any → the same
    Use: Before NLLLoss or KLDivLoss.
    """

    stem = "log_softmax"
    output_type = ValueType.LOG_PROBABILITIES
    fixed_formulas = Formulas(backward="∂L/∂x = ∂L/∂y − exp(y) · Σ ∂L/∂y")
