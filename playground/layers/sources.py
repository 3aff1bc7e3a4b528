"""Layers with no input port, which make values of their own."""

from dataclasses import dataclass
from typing import Any

from playground.layers.base import (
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
from playground.layers.shapes import Shape, ValueType, format_shape, parse_ints
from playground.schema import setting

NO_INPUT = TensorSpec((1,))
"""What the planning methods of a `SourceLayer` are given in place of an input."""

_SHAPE = r"[1-9]\d{0,5}(\s*[ ,x×]\s*[1-9]\d{0,5}){0,2}", "up to 3 sizes, such as 8, 16"


def _shape_setting(default: str) -> Any:
    return setting(default, "Shape", "The sizes of one sample's values.", pattern=_SHAPE)


class SourceLayer(Layer, abstract=True):
    """The base of layers that need no input. Their `forward` is given the batch size."""

    family = Family.CUSTOM
    inputs = ()
    memory = Footprint(0)  # Every sample is a view of the same values.
    shape: str

    def caption(self) -> str:
        return f"{self.kind} {format_shape(parse_ints(self.shape))}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return parse_ints(self.shape)

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return 0


@dataclass(frozen=True)
class Constant(SourceLayer):
    """The same number for every sample.

    Formula: y = value
    Shapes: nothing → the shape given
    Use: As the target of a loss: in a GAN, 1 for real and 0 for generated.
    """

    aliases = ("ones", "zeros")

    value: float = setting(1.0, "Value", "The number.", limits=(-(10**9), 10**9))
    shape: str = _shape_setting("1")

    def caption(self) -> str:
        return f"Constant {self.value:g}"

    def output_specs(self, x: TensorSpec, *others: TensorSpec) -> tuple[TensorSpec, ...]:
        value_type = ValueType.PROBABILITIES if 0 <= self.value <= 1 else ValueType.NUMBERS
        return (TensorSpec(self.output_shape(x), value_type),)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("FixedValue", (float(self.value), *self.output_shape(x)))


@dataclass(frozen=True)
class Parameter(TrainableLayer, SourceLayer):
    """A learned tensor, which is the same for every sample.

    Formula: y = W
    Shapes: nothing → the shape given
    Use: For weights of your own, in a Formula or a MatMul.
    """

    stem = "param"
    fixed_formulas = Formulas(parameters="∂L/∂W = Σ ∂L/∂y")

    shape: str = _shape_setting("1")
    init: str = init_setting("normal", "ones", "zeros")

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": self.output_shape(x)}

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("LearnedValue", self.output_shape(x))


@dataclass(frozen=True)
class Noise(SourceLayer):
    """New random numbers for every sample, in testing too.

    Formula: each value is drawn on its own, from the seed and the step
    Shapes: nothing → the shape given
    Use: As the start of a GAN's generator, or as ε in a VAE.
    """

    family = Family.GENERATIVE
    aliases = ("random", "randn", "eps", "latent")
    is_random = True
    memory = Footprint(1)

    shape: str = _shape_setting("2")
    distribution: str = setting(
        "normal", "Distribution", "Standard normal, or uniform from 0 to 1.",
        choices=("normal", "uniform"),
    )  # fmt: skip

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        is_uniform = self.distribution == "uniform"
        return ConstructorCall.of("NoiseSource", *self.output_shape(x), uniform=is_uniform)
