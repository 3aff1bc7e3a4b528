"""Layers that merge branches or rearrange values, and the shape checks that suggest them."""

from dataclasses import dataclass
from math import isqrt, prod
from typing import Any, ClassVar

from playground.layers.base import Family, ForwardContext, Layer, ShapeError, TensorSpec
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import InsertLayers, MatchBranches, ReplaceLayer, change_setting
from playground.layers.footprints import BatchBytes, Footprint
from playground.layers.formulas import Formulas, axis_letters, brackets, gather_formulas, join_lines
from playground.layers.shapes import Shape, format_shape, parse_ints
from playground.schema import setting

AXIS_HELP = "The first of a sample's sizes is axis 1."
SIZES_HELP = "One size may be -1, for whatever fits."
AXES_PATTERN = r"\d(\s*[ ,]\s*\d)*", "axes, such as 2, 1"
_SAME_ORDER = Formulas(backward="flatten(∂L/∂x) = flatten(∂L/∂y)")


def sizes_pattern(count: int = 3) -> tuple[str, str]:
    """The pattern of a setting that holds up to so many sizes, any of which may be -1."""
    size = r"(-1|[1-9]\d{0,8})"
    return rf"{size}(\s*[ ,x×]\s*{size}){{0,{count - 1}}}", f"up to {count} sizes, such as 8, -1"


def require_image(x: TensorSpec) -> None:
    if len(x.shape) != 3:
        # The image's shape can be inferred only from a single map, or a flat square number.
        side = isqrt(x.shape[0])
        sides = x.shape if len(x.shape) == 2 else (side, side) if side**2 == x.shape[0] else None
        raise ShapeError(
            f"needs an image (channels×height×width) but gets {x}. "
            "Move it before Flatten and Linear, or insert Reshape.",
            InsertLayers((Reshape(format_shape((1, *sides))),)) if sides else None,
        )


def require_sequence(x: TensorSpec, port: int = 0) -> None:
    if len(x.shape) != 2:
        shape = (prod(x.shape[:-1]), x.shape[-1]) if len(x.shape) > 2 else (*x.shape, 1)
        raise ShapeError(
            f"needs a sequence (steps×features) but gets {x}. Insert Reshape.",
            InsertLayers((Reshape(format_shape(shape)),), port),
        )


def require_flat(x: TensorSpec, port: int = 0) -> None:
    if len(x.shape) != 1:
        fix = InsertLayers((Flatten(),), port)
        raise ShapeError(f"needs a flat input but gets {x}. Insert Flatten.", fix)


def require_axis(layer: Layer, dim: int | None, x: TensorSpec) -> int:
    """The axis that a layer's `dim` setting names in its input. None names the features."""
    axis, last = dim or x.feature_axis, len(x.shape)
    if axis > last:
        message = f"works along axis {axis} but gets only {x}. Choose an axis up to {last}."
        raise ShapeError(message, change_setting(layer, "dim", last))
    return axis


def infer_shape(sizes: Shape, count: int, x: TensorSpec) -> Shape:
    """The sizes, with any −1 replaced so that they hold `count` values."""
    known = abs(prod(sizes))
    shape = tuple(count // known if size == -1 else size for size in sizes)
    if sizes.count(-1) > 1 or prod(shape) != count:
        raise ShapeError(
            f"cannot lay out {count:,} values of {x} as {format_shape(sizes)}. "
            "Make one of its sizes -1, and the rest divide that number."
        )
    return shape


class MergeLayer(Layer, abstract=True):
    """The base of layers that combine two inputs."""

    family = Family.SHAPE
    inputs = ("first", "second")
    has_module = False


class _Broadcasting(MergeLayer, abstract=True):
    """A merge of two inputs of one shape, where a size of 1 is broadcast to the other's size."""

    gradient: ClassVar[str]
    """The formula of one input's gradient. `y` is the output, and `other` the other input."""

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        (y,) = others
        pairs = list(zip(x.shape, y.shape, strict=False))
        if len(x.shape) != len(y.shape) or any(a != b and 1 not in (a, b) for a, b in pairs):
            message = f"needs two inputs of one shape but gets {x} and {y}."
            raise ShapeError(message, MatchBranches())
        return tuple(map(max, pairs))

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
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

    aliases = ("sum", "plus", "skip")
    is_weighted_sum = True
    gradient = "∂L/∂{y}"
    memory = Footprint(1, keeps_inputs=False)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x + others[0]


class Multiply(_Broadcasting):
    """Multiplies two inputs, value by value. A size of 1 is broadcast to the other's size.

    Formula: y = first · second
    Shapes: two of one shape → the same
    Use: For a gate: one branch, through a Sigmoid, decides how much of the other passes.
    """

    gradient = "∂L/∂{y} · {other}"
    memory = Footprint(1, backward=2)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x * others[0]


@dataclass(frozen=True)
class Concat(MergeLayer):
    """Joins two inputs end to end.

    Formula: y[c] = first[c]; y[c + C] = second[c]; first has C features
    Shapes: two that differ only along the axis → the two sizes added
    Use: To keep both branches whole, as in a U-Net.
    """

    aliases = ("concatenate",)
    is_weighted_sum = True
    memory = Footprint(1, backward=1, keeps_inputs=False)

    dim: int | None = setting(None, "Axis", AXIS_HELP, limits=(1, 3), automatic="features")

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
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

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.lib.engine.cat([x, *others], dim=require_axis(self, self.dim, ctx.inputs[0]))

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        letters, axis = axis_letters(x.shape), require_axis(self, self.dim, x)
        plain = brackets(*letters)
        letters[axis - 1] += f" + {x.shape[axis - 1]}"
        shifted = brackets(*letters)
        return Formulas(
            f"y{plain} = first{plain}; y{shifted} = second{plain}",
            f"∂L/∂first{plain} = ∂L/∂y{plain}; ∂L/∂second{plain} = ∂L/∂y{shifted}",
        )


class RearrangingLayer(Layer, abstract=True):
    """The base of layers whose output holds values of their input, unchanged."""

    family = Family.SHAPE
    output_type = None
    is_weighted_sum = True
    # A view would do, were it not for Note [Private layouts] in `engine/layout.py`.
    memory = Footprint(1, keeps_inputs=False)

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        # Rearranging a flat input gives a view.
        return Footprint(0) if len(x.shape) == 1 else super().footprint(size, x)


class Flatten(RearrangingLayer):
    """Lays each sample out as one long vector.

    Formula: flatten(y) = flatten(x)
    Shapes: any → the product of its sizes
    Use: Between convolutions and a Linear layer.
    """

    fixed_formulas = _SAME_ORDER

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return (prod(x.shape),)


@dataclass(frozen=True)
class Reshape(RearrangingLayer):
    """Gives the same values, in the same order, another shape.

    Formula: flatten(y) = flatten(x)
    Shapes: any → the shape given
    Use: To read a vector as an image, or an image's rows as a sequence.
    """

    aliases = ("view",)
    has_module = False
    fixed_formulas = _SAME_ORDER

    shape: str = setting("-1", "Shape", SIZES_HELP, pattern=sizes_pattern())

    def caption(self) -> str:
        return f"Reshape {format_shape(parse_ints(self.shape))}"

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return infer_shape(parse_ints(self.shape), prod(x.shape), x)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x.reshape(-1, *self.output_shape(ctx.inputs[0]))


@dataclass(frozen=True)
class Unflatten(RearrangingLayer):
    """Splits the last axis into several.

    Formula: flatten(y) = flatten(x)
    Shapes: …×n → …×sizes, whose product is n
    Use: To turn a Linear layer's output into an image, in a decoder.
    """

    fixed_formulas = _SAME_ORDER

    unflattened_size: str = setting("1, -1", "Sizes", SIZES_HELP, pattern=sizes_pattern())

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        shape = x.shape[:-1] + infer_shape(parse_ints(self.unflattened_size), x.shape[-1], x)
        if len(shape) > 3:
            raise ShapeError(f"would give {format_shape(shape)}, but a sample has at most 3 axes.")
        return shape

    def constructor(self, x: TensorSpec, *others: TensorSpec) -> ConstructorCall:
        return self._call(len(x.shape), self.output_shape(x)[len(x.shape) - 1 :])


@dataclass(frozen=True)
class Permute(RearrangingLayer):
    """Puts the axes in another order.

    Formula: y[c, t] = x[t, c]
    Shapes: any → the same sizes, reordered
    Use: To swap steps and features, or to move an image's channels last.
    """

    aliases = ("transpose",)
    has_module = False

    dims: str | None = setting(None, "Order", AXIS_HELP, pattern=AXES_PATTERN, automatic="reversed")

    def _axes(self, x: TensorSpec) -> tuple[int, ...]:
        all_axes = range(1, len(x.shape) + 1)
        axes = parse_ints(self.dims) if self.dims else tuple(reversed(all_axes))
        if sorted(axes) != list(all_axes):
            raise ShapeError(
                f"gets {x}, so its order must name each axis from 1 to {len(all_axes)} once.",
                ReplaceLayer(Permute(), "Reverse the axes"),
            )
        return axes

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        return tuple(x.shape[axis - 1] for axis in self._axes(x))

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x.permute(0, *self._axes(ctx.inputs[0]))

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        letters = axis_letters(x.shape)
        permuted = (letters[axis - 1] for axis in self._axes(x))
        return gather_formulas(brackets(*permuted), brackets(*letters))


@dataclass(frozen=True)
class AxisReduction(Layer, abstract=True):
    """The base of layers that reduce one axis to a single value, and so drop it."""

    family = Family.SHAPE
    has_module = False
    method: ClassVar[str]
    """The tensor method that does it."""

    dim: int = setting(1, "Axis", AXIS_HELP, limits=(1, 3))

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        axis = require_axis(self, self.dim, x)
        return x.shape[: axis - 1] + x.shape[axis:] or (1,)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        reduce, is_flat = getattr(x, self.method), len(ctx.inputs[0].shape) == 1
        return reduce(dim=1, keepdim=True) if is_flat else reduce(dim=self.dim)

    def _subscripts(self, x: TensorSpec) -> tuple[str, str]:
        """The subscripts of the input and of the output."""
        letters = axis_letters(x.shape)
        return brackets(*letters), brackets(*letters[: self.dim - 1] + letters[self.dim :] or "0")


class Mean(AxisReduction):
    """Averages along one axis.

    Formula: y[c] = mean of x[t, c]
    Shapes: any → the same without that axis
    Use: To sum up a sequence after attention, where every step counts alike.
    """

    method = "mean"
    is_weighted_sum = True
    memory = Footprint(1, 0, 1, 1, 1, keeps_inputs=False)  # The gradient is a broadcast view.

    def formulas(self, x: TensorSpec, *others: TensorSpec) -> Formulas:
        (input, output), count = self._subscripts(x), x.shape[self.dim - 1]
        return Formulas(f"y{output} = mean of x{input}", f"∂L/∂x{input} = ∂L/∂y{output} / {count}")


class LastStep(RearrangingLayer):
    """Keeps only the last step of a sequence.

    Formula: y[c] = x[T − 1, c]
    Shapes: steps×features → features
    Use: After a recurrent layer, whose last state has seen the whole sequence.
    """

    stem = "last"
    has_module = False
    fixed_formulas = Formulas(backward="∂L/∂x[t, c] = ∂L/∂y[c] if t = T − 1, else 0")

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape[1:]

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        return Footprint(0, backward=2 * size.input)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return x[:, -1]


class Identity(RearrangingLayer):
    """Passes its input on unchanged.

    Formula: y = x
    Shapes: any → the same
    Use: To hold a layer's place, or to gather wires.
    """

    keeps_units = True
    fixed_formulas = Formulas(backward="∂L/∂x = ∂L/∂y")
    memory = Footprint(0)
