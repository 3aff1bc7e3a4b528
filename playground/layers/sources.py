"""Layers with no input port, which make values of their own."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from playground.layers.base import (
    Family,
    ForwardContext,
    Layer,
    ShapeError,
    Shapes,
    TensorSpec,
    TrainableLayer,
    init_setting,
)
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import ReplaceLayer
from playground.layers.footprints import Footprint
from playground.layers.formulas import Formulas
from playground.layers.shapes import Shape, ValueType, format_shape, parse_ints
from playground.schema import setting

NO_INPUT = TensorSpec((1,))
"""What the planning methods of a `SourceLayer` are given in place of an input."""

_SHAPE = r"[1-9]\d{0,5}(\s*[ ,x×]\s*[1-9]\d{0,5}){0,2}", "up to 3 sizes, such as 8, 16"
_STORED_SHAPE = (
    r"scalar|[1-9]\d{0,8}(\s*[ ,x×]\s*[1-9]\d{0,8}){0,7}",
    "up to 8 sizes, such as 1, 1, 768, or the word scalar",
)


def shape_setting(default: str) -> Any:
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
    shape: str = shape_setting("1")

    def caption(self) -> str:
        return f"Constant {self.value:g}"

    def output_specs(self, x: TensorSpec, *others: TensorSpec) -> tuple[TensorSpec, ...]:
        value_type = ValueType.PROBABILITIES if 0 <= self.value <= 1 else ValueType.NUMBERS
        return (TensorSpec(self.output_shape(x), value_type),)

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("FixedValue", (float(self.value), *self.output_shape(x)))


@dataclass(frozen=True)
class TensorLayer(SourceLayer, abstract=True):
    """The base of layers that are a bare tensor of their graph's module, under the node's name.

    `ForwardContext.module` is that tensor.
    """

    shape: str = shape_setting("1")
    stored_shape: str | None = setting(
        None, "Stored shape", "The sizes in the state dict, such as 1, 1, 768, or scalar.",
        automatic="as Shape", pattern=_STORED_SHAPE,
    )  # fmt: skip

    @property
    def tensor_shape(self) -> Shape:
        return parse_ints(self.stored_shape or self.shape)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        shape = parse_ints(self.shape)
        if prod(shape) != prod(self.tensor_shape):
            raise ShapeError(
                f"cannot give {format_shape(shape)} from {format_shape(self.tensor_shape)}.",
                ReplaceLayer(replace(self, stored_shape=None), "Store it in its Shape"),
            )
        return shape

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> None:
        return None

    def create(self, lib: Any) -> Any:
        """The new tensor, as one expression."""
        raise NotImplementedError

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        shape = parse_ints(self.shape)
        broadcasts = self.tensor_shape in (shape, (1, *shape))
        return (ctx.module if broadcasts else ctx.module.reshape(*shape)).expand(x, *shape)


@dataclass(frozen=True)
class Parameter(TrainableLayer, TensorLayer):
    """A learned tensor, which is the same for every sample.

    Formula: y = W
    Shapes: nothing → the shape given
    Use: For weights of your own, in a Formula or a MatMul.
    """

    stem = "param"
    fixed_formulas = Formulas(parameters="∂L/∂W = Σ ∂L/∂y")

    init: str = init_setting("normal", "ones", "zeros")

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": self.tensor_shape}

    def create(self, lib: Any) -> Any:
        fill = getattr(lib.engine, self.init if self.init in ("ones", "zeros") else "randn")
        values = fill(*self.tensor_shape or [()])
        return lib.nn.Parameter(values, **({"requires_grad": False} if self.frozen else {}))


class Buffer(TensorLayer):
    """A tensor that is saved and loaded with the weights, but not learned. It starts as zeros.

    Formula: the output holds the stored values
    Shapes: nothing → the shape given
    Use: For what an imported model keeps with register_buffer, such as a mask.
    """

    in_palette = False

    def buffer_shapes(self, x: TensorSpec) -> Shapes:
        return {"weight": self.tensor_shape}

    def create(self, lib: Any) -> Any:
        return lib.engine.zeros(*self.tensor_shape or [()])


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

    shape: str = shape_setting("2")
    distribution: str = setting(
        "normal", "Distribution", "Standard normal, or uniform from 0 to 1.",
        choices=("normal", "uniform"),
    )  # fmt: skip

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        is_uniform = self.distribution == "uniform"
        return ConstructorCall.of("NoiseSource", *self.output_shape(x), uniform=is_uniform)
