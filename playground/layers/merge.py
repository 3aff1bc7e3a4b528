"""Layers where two branches meet."""

from dataclasses import dataclass
from typing import Any, ClassVar

from playground.layers.base import Family, ForwardContext, Layer, ShapeError, TensorSpec
from playground.layers.fixes import InsertLayers, MatchBranches
from playground.layers.footprints import Footprint
from playground.layers.formulas import Formulas, axis_letters, brackets, join_lines
from playground.layers.shapes import Shape
from playground.layers.shaping import AXIS_HELP, Flatten, require_axis
from playground.schema import setting


class _Merge(Layer, abstract=True):
    family = Family.SHAPE
    inputs = ("first", "second")
    has_module = False


class _Broadcasting(_Merge, abstract=True):
    """A merge of two inputs of one shape, where a size of 1 is broadcast to the other's size."""

    gradient: ClassVar[str]
    """The formula of one input's gradient. `y` is the output, and `other` the other input."""

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        (y,) = others
        pairs = list(zip(x.shape, y.shape, strict=False))
        if len(x.shape) != len(y.shape) or any(a != b and 1 not in (a, b) for a, b in pairs):
            message = f"needs two inputs of one shape but gets {x} and {y}."
            raise ShapeError(message, MatchBranches())
        return tuple(map(max, pairs))

    def formulas(self, x: TensorSpec, /, *others: TensorSpec) -> Formulas:
        shapes, output = (x.shape, others[0].shape), self.output_shape(x, *others)

        def element(name: str, shape: Shape) -> str:
            axes = zip(axis_letters(output), shape, output, strict=True)
            subscripts = (letter if size == full else "0" for letter, size, full in axes)
            return name if shapes[0] == shapes[1] else name + brackets(*subscripts)

        inputs, y = list(map(element, self.inputs, shapes)), element("y", output)
        lines = (
            f"∂L/∂{own} = {'' if shape == output else 'Σ '}{self.gradient.format(y=y, other=other)}"
            for own, other, shape in zip(inputs, inputs[::-1], shapes, strict=True)
        )
        return Formulas(backward=join_lines(*lines))


class Add(_Broadcasting):
    """Adds two inputs. A size of 1 is broadcast to the other's size.

    Formula: y = first + second
    Shapes: two of one shape → the same
    Use: For a skip connection, which gives gradients a short way back through a deep network.
    """

    stem = "add"
    aliases = ("sum", "plus", "skip")
    is_weighted_sum = True
    gradient = "∂L/∂{y}"
    memory = Footprint(1, keeps_inputs=False)

    def forward(self, ctx: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x + others[0]


class Multiply(_Broadcasting):
    """Multiplies two inputs, value by value. A size of 1 is broadcast to the other's size.

    Formula: y = first · second
    Shapes: two of one shape → the same
    Use: For a gate: one branch, through a Sigmoid, decides how much of the other passes.
    """

    stem = "multiply"
    gradient = "∂L/∂{y} · {other}"
    memory = Footprint(1, backward=2)

    def forward(self, ctx: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x * others[0]


@dataclass(frozen=True)
class Concat(_Merge):
    """Joins two inputs end to end.

    Formula: y[c] = first[c]; y[c + C] = second[c]; first has C features
    Shapes: two that differ only along the axis → the two sizes added
    Use: To keep both branches whole, as in a U-Net.
    """

    stem = "concat"
    aliases = ("concatenate",)
    is_weighted_sum = True
    memory = Footprint(1, backward=1, keeps_inputs=False)

    dim: int | None = setting(None, "Axis", AXIS_HELP, limits=(1, 3), automatic="features")

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        (y,), axis = others, require_axis(self, self.dim, x)
        if len(x.shape) != len(y.shape):
            one_is_flat, other_port = 1 in (len(x.shape), len(y.shape)), int(len(x.shape) == 1)
            fix = InsertLayers((Flatten(),), other_port) if one_is_flat else None
            raise ShapeError(f"needs inputs with as many axes but gets {x} and {y}.", fix)
        before, after = x.shape[: axis - 1], x.shape[axis:]
        if (before, after) != (y.shape[: axis - 1], y.shape[axis:]):
            message = f"needs inputs that differ only along axis {axis} but gets {x} and {y}."
            raise ShapeError(message, MatchBranches())
        return (*before, x.shape[axis - 1] + y.shape[axis - 1], *after)

    def forward(self, ctx: ForwardContext, x: Any, /, *others: Any) -> Any:
        return ctx.lib.engine.cat([x, *others], dim=require_axis(self, self.dim, ctx.inputs[0]))

    def formulas(self, x: TensorSpec, /, *others: TensorSpec) -> Formulas:
        letters, axis = axis_letters(x.shape), require_axis(self, self.dim, x)
        plain = brackets(*letters)
        letters[axis - 1] += f" + {x.shape[axis - 1]}"
        shifted = brackets(*letters)
        return Formulas(
            f"y{plain} = first{plain}; y{shifted} = second{plain}",
            f"∂L/∂first{plain} = ∂L/∂y{plain}; ∂L/∂second{plain} = ∂L/∂y{shifted}",
        )
