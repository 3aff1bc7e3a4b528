"""Layers that prepare a sequence for attention: positions, and a class token."""

from dataclasses import dataclass
from typing import Any

from playground.layers.base import (
    Family,
    ForwardContext,
    Layer,
    ShapeError,
    Shapes,
    TensorSpec,
    TrainableLayer,
)
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import change_setting
from playground.layers.footprints import Footprint
from playground.layers.formulas import Formulas
from playground.layers.shapes import Shape
from playground.layers.shaping import require_sequence
from playground.schema import setting


class PositionalEncoding(Layer, abstract=True):
    """The base of layers that add a different vector to each step of a sequence."""

    family = Family.ATTENTION
    stem = "positions"
    memory = Footprint(1, keeps_inputs=False)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return 0


@dataclass(frozen=True)
class LearnedPositions(TrainableLayer, PositionalEncoding):
    """Adds a learned vector for each step.

    Formula: y[t, c] = x[t, c] + W[t, c]
    Shapes: steps×features → the same
    Use: Before attention, which otherwise cannot tell one order of steps from another.
    """

    aliases = ("positional embedding",)

    max_length: int | None = setting(
        None, "Rows", "The number of vectors, if that is more than there are steps.",
        limits=(1, 10**7), automatic="as steps", rare=True,
    )  # fmt: skip

    def _table(self, x: TensorSpec) -> Shape:
        return self.max_length or x.shape[0], x.features

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        steps, _ = super().output_shape(x)
        if steps > (rows := self._table(x)[0]):
            message = f"has vectors for {rows:,} steps but gets {x}."
            raise ShapeError(message, change_setting(self, "max_length", steps))
        return x.shape

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": self._table(x)}

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("Embedding", self._table(x))

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        (spec,), weight = ctx.inputs, ctx.module.weight
        return x + (weight if self._table(spec) == spec.shape else weight[: spec.shape[0]])

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        uses_all = self._table(x) == x.shape
        weight = "∂L/∂W = Σ ∂L/∂y" if uses_all else "∂L/∂W[t, c] = Σ ∂L/∂y[n, t, c]"
        return Formulas(backward="∂L/∂x = ∂L/∂y", parameters=weight)


class SinusoidalPositions(PositionalEncoding):
    """Adds a fixed pattern of sines and cosines for each step.

    Formula: y[t, c] = x[t, c] + (sin(t / 10000^(c / C)) if c is even,
        else cos(t / 10000^((c − 1) / C)))
    Shapes: steps×features → the same
    Use: In place of learned positions. It has no parameters.
    """

    aliases = ("positional encoding",)
    has_module = False
    fixed_formulas = Formulas(backward="∂L/∂x = ∂L/∂y")

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x + ctx.lib.sinusoids(x)


class ClassToken(TrainableLayer):
    """Puts a learned vector before the first step, to gather what the sequence says.

    Formula: the first step of the output is the learned vector, and the input's steps follow
    Shapes: steps×features → one step more
    Use: Before a transformer that classifies, as in ViT. Take it back out with Slice.
    """

    family = Family.ATTENTION
    stem = "token"
    aliases = ("cls",)
    memory = Footprint(1, backward=1, keeps_inputs=False)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape[0] + 1, x.features

    def parameter_shapes(self, x: TensorSpec, *others: TensorSpec) -> Shapes:
        return {"weight": (1, x.features)}

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return 0

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall("LearnedValue", (1, x.features))

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.lib.engine.cat([ctx.module(x.size(0)), x], dim=1)
