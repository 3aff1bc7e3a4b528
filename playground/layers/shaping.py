"""Layers that rearrange values, or take some of them."""

import re
from dataclasses import dataclass, replace
from math import isqrt, prod
from typing import Any

from playground.layers.base import Family, ForwardContext, Layer
from playground.layers.calls import ConstructorCall
from playground.layers.fixes import InsertLayers, ReplaceLayer, ShapeError
from playground.layers.tensor_spec import Shape, TensorSpec, format_shape
from playground.schema import setting

_SIZES = r"(-1|[1-9]\d{0,8})(\s*[ ,x×]\s*(-1|[1-9]\d{0,8})){0,2}", "up to 3 sizes, such as 8, -1"
AXES = "The first of a sample's sizes is axis 1."


def parse_ints(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"-?\d+", text)))


def require_image(x: TensorSpec) -> None:
    if len(x.shape) != 3:
        # Only a flat square or a single map says what picture it should be.
        side = isqrt(x.shape[0])
        sides = x.shape if len(x.shape) == 2 else (side, side) if side**2 == x.shape[0] else None
        raise ShapeError(
            f"needs an image (channels×height×width) but gets {x}. "
            "Move it before Flatten and Linear, or insert Reshape.",
            InsertLayers((Reshape(format_shape((1, *sides))),)) if sides else None,
        )


def require_sequence(x: TensorSpec, port: int = 0) -> None:
    if len(x.shape) != 2:
        steps = (prod(x.shape[:-1]), x.shape[-1]) if len(x.shape) > 2 else (*x.shape, 1)
        raise ShapeError(
            f"needs a sequence (steps×features) but gets {x}. Insert Reshape.",
            InsertLayers((Reshape(format_shape(steps)),), port),
        )


def require_flat(x: TensorSpec, port: int = 0) -> None:
    if len(x.shape) != 1:
        raise ShapeError(
            f"needs a flat input but gets {x}. Insert Flatten.", InsertLayers((Flatten(),), port)
        )


def require_axis(layer: Any, x: TensorSpec) -> int:
    """A layer's `axis` setting, where None means the features."""
    axis: int = layer.dim or x.feature_axis
    if axis > len(x.shape):
        last = len(x.shape)
        raise ShapeError(
            f"works along axis {axis} but gets only {x}. Choose an axis up to {last}.",
            ReplaceLayer(replace(layer, dim=last), f"Use axis {last}"),
        )
    return axis


def _resolved(sizes: Shape, count: int, x: TensorSpec) -> Shape:
    """The sizes, with a −1 worked out so that they hold `count` values."""
    known = abs(prod(sizes))
    shape = tuple(count // known if size == -1 else size for size in sizes)
    if sizes.count(-1) > 1 or prod(shape) != count:
        raise ShapeError(
            f"cannot lay out {count:,} values of {x} as {format_shape(sizes)}. "
            "Make one of its sizes -1, and the rest divide that number."
        )
    return shape


class _Rearranging(Layer):
    family = Family.SHAPE
    output_type = None


class _Expression(_Rearranging):
    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> None:
        return None


class Identity(_Rearranging):
    """Passes its input on unchanged.

    Formula: y = x
    Shapes: any → the same
    Use: To hold a layer's place, or to gather wires.
    """

    stem = "identity"
    keeps_units = True


class Flatten(_Rearranging):
    """Lays each sample out as one long vector.

    Formula: flatten(y) = flatten(x)
    Shapes: any → the product of its sizes
    Use: Between convolutions and a Linear layer.
    """

    stem = "flatten"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        return (prod(x.shape),)


@dataclass(frozen=True)
class Unflatten(_Rearranging):
    """Splits the last axis into several.

    Formula: flatten(y) = flatten(x)
    Shapes: …×n → …×sizes, whose product is n
    Use: To turn a Linear layer's output into an image, in a decoder.
    """

    stem = "unflatten"

    unflattened_size: str = setting(
        "1, -1", "Sizes", "One may be -1, for whatever fits.", pattern=_SIZES
    )

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        shape = x.shape[:-1] + _resolved(parse_ints(self.unflattened_size), x.shape[-1], x)
        if len(shape) > 3:
            raise ShapeError(f"would give {format_shape(shape)}, but a sample has at most 3 axes.")
        return shape

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> ConstructorCall:
        return ConstructorCall(
            "Unflatten", (len(x.shape), self.output_shape(x)[len(x.shape) - 1 :])
        )


@dataclass(frozen=True)
class Reshape(_Expression):
    """Gives the same values, in the same order, another shape.

    Formula: flatten(y) = flatten(x)
    Shapes: any → the sizes given
    Use: To read a vector as an image, or an image's rows as a sequence.
    """

    stem = "reshape"

    shape: str = setting("-1", "Sizes", "One may be -1, for whatever fits.", pattern=_SIZES)

    def caption(self) -> str:
        return f"Reshape {format_shape(parse_ints(self.shape))}"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        return _resolved(parse_ints(self.shape), prod(x.shape), x)

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x.reshape(-1, *self.output_shape(use.inputs[0]))


@dataclass(frozen=True)
class Permute(_Expression):
    """Puts the axes in another order.

    Formula: y[c, t] = x[t, c]
    Shapes: any → the same sizes, reordered
    Use: To swap steps and features, or to move an image's channels last.
    """

    stem = "permute"

    dims: str | None = setting(
        None,
        "Order",
        AXES,
        pattern=(r"\d(\s*[ ,]\s*\d)*", "axes, such as 2, 1"),
        automatic="reversed",
    )

    def _axes(self, x: TensorSpec) -> tuple[int, ...]:
        every = range(1, len(x.shape) + 1)
        axes = parse_ints(self.dims) if self.dims else tuple(reversed(every))
        if sorted(axes) != list(every):
            raise ShapeError(
                f"gets {x}, so its order must name each axis from 1 to {len(every)} once.",
                ReplaceLayer(Permute(), "Reverse the axes"),
            )
        return axes

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        return tuple(x.shape[axis - 1] for axis in self._axes(x))

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x.permute(0, *self._axes(use.inputs[0]))


class LastStep(_Expression):
    """Keeps only the last step of a sequence.

    Formula: y[c] = x[T − 1, c]
    Shapes: steps×features → features
    Use: After a recurrent layer, whose last state has seen the whole sequence.
    """

    stem = "last"

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape[1:]

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x[:, -1]


@dataclass(frozen=True)
class Mean(Layer):
    """Averages along one axis.

    Formula: y[c] = mean of x[t, c]
    Shapes: any → the same without that axis
    Use: To sum up a sequence after attention, where every step counts alike.
    """

    family = Family.SHAPE
    stem = "mean"

    dim: int = setting(1, "Axis", AXES, limits=(1, 3))

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        axis = require_axis(self, x)
        return x.shape[: axis - 1] + x.shape[axis:] or (1,)

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> None:
        return None

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        flat = len(use.inputs[0].shape) == 1
        return x.mean(dim=1, keepdim=True) if flat else x.mean(dim=self.dim)
