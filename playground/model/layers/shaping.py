"""Layers that rearrange values, or take some of them."""

import re
from dataclasses import dataclass, replace
from math import isqrt, prod
from typing import Any

from playground.model.calls import Call
from playground.model.layers.base import Family, Layer, Use
from playground.model.layers.misfit import Become, Insert, Misfit
from playground.model.layers.signal import Shape, Signal, format_shape
from playground.schema import setting

_SIZES = r"(-1|[1-9]\d{0,8})(\s*[ ,x×]\s*(-1|[1-9]\d{0,8})){0,2}", "up to 3 sizes, such as 8, -1"
AXES = "The first of a sample's sizes is axis 1."


def numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"-?\d+", text)))


def require_image(x: Signal) -> None:
    if len(x.shape) != 3:
        # Only a flat square or a single map says what picture it should be.
        side = isqrt(x.shape[0])
        sides = x.shape if len(x.shape) == 2 else (side, side) if side**2 == x.shape[0] else None
        raise Misfit(
            f"needs an image (channels×height×width) but gets {x}. "
            "Move it before Flatten and Linear, or insert Reshape.",
            Insert((Reshape(format_shape((1, *sides))),)) if sides else None,
        )


def require_sequence(x: Signal, port: int = 0) -> None:
    if len(x.shape) != 2:
        steps = (prod(x.shape[:-1]), x.shape[-1]) if len(x.shape) > 2 else (*x.shape, 1)
        raise Misfit(
            f"needs a sequence (steps×features) but gets {x}. Insert Reshape.",
            Insert((Reshape(format_shape(steps)),), port),
        )


def require_flat(x: Signal, port: int = 0) -> None:
    if len(x.shape) != 1:
        raise Misfit(
            f"needs a flat input but gets {x}. Insert Flatten.", Insert((Flatten(),), port)
        )


def require_axis(layer: Any, x: Signal) -> int:
    """A layer's `axis` setting, where None means the features."""
    axis: int = layer.axis or x.feature_axis
    if axis > len(x.shape):
        last = len(x.shape)
        raise Misfit(
            f"works along axis {axis} but gets only {x}. Choose an axis up to {last}.",
            Become(replace(layer, axis=last), f"Use axis {last}"),
        )
    return axis


def _resolved(sizes: Shape, count: int, x: Signal) -> Shape:
    """The sizes, with a −1 worked out so that they hold `count` values."""
    known = abs(prod(sizes))
    shape = tuple(count // known if size == -1 else size for size in sizes)
    if sizes.count(-1) > 1 or prod(shape) != count:
        raise Misfit(
            f"cannot lay out {count:,} values of {x} as {format_shape(sizes)}. "
            "Make one of its sizes -1, and the rest divide that number."
        )
    return shape


class _Rearranging(Layer):
    family = Family.SHAPE
    gives = None


class _Expression(_Rearranging):
    def call(self, x: Signal, /, *others: Signal) -> None:
        return None


class Identity(_Rearranging):
    """Passes its input on unchanged.

    Formula: y = x
    Shapes: any → the same
    Use: To hold a layer's place, or to gather wires.
    """

    stem = "identity"


class Flatten(_Rearranging):
    """Lays each sample out as one long vector.

    Formula: flatten(y) = flatten(x)
    Shapes: any → the product of its sizes
    Use: Between convolutions and a Linear layer.
    """

    stem = "flatten"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        return (prod(x.shape),)


@dataclass(frozen=True)
class Unflatten(_Rearranging):
    """Splits the last axis into several.

    Formula: flatten(y) = flatten(x)
    Shapes: …×n → …×sizes, whose product is n
    Use: To turn a Linear layer's output into an image, in a decoder.
    """

    stem = "unflatten"

    sizes: str = setting("1, -1", "Sizes", "One may be -1, for whatever fits.", pattern=_SIZES)

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        shape = x.shape[:-1] + _resolved(numbers(self.sizes), x.shape[-1], x)
        if len(shape) > 3:
            raise Misfit(f"would give {format_shape(shape)}, but a sample has at most 3 axes.")
        return shape

    def call(self, x: Signal, /, *others: Signal) -> Call:
        return Call("Unflatten", (len(x.shape), self.shape(x)[len(x.shape) - 1 :]))


@dataclass(frozen=True)
class Reshape(_Expression):
    """Gives the same values, in the same order, another shape.

    Formula: flatten(y) = flatten(x)
    Shapes: any → the sizes given
    Use: To read a vector as an image, or an image's rows as a sequence.
    """

    stem = "reshape"

    sizes: str = setting("-1", "Sizes", "One may be -1, for whatever fits.", pattern=_SIZES)

    def caption(self) -> str:
        return f"Reshape {format_shape(numbers(self.sizes))}"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        return _resolved(numbers(self.sizes), prod(x.shape), x)

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        return x.reshape(-1, *self.shape(use.inputs[0]))


@dataclass(frozen=True)
class Permute(_Expression):
    """Puts the axes in another order.

    Formula: y[c, t] = x[t, c]
    Shapes: any → the same sizes, reordered
    Use: To swap steps and features, or to move an image's channels last.
    """

    stem = "permute"

    order: str | None = setting(
        None,
        "Order",
        AXES,
        pattern=(r"\d(\s*[ ,]\s*\d)*", "axes, such as 2, 1"),
        automatic="reversed",
    )

    def _axes(self, x: Signal) -> tuple[int, ...]:
        every = range(1, len(x.shape) + 1)
        axes = numbers(self.order) if self.order else tuple(reversed(every))
        if sorted(axes) != list(every):
            raise Misfit(
                f"gets {x}, so its order must name each axis from 1 to {len(every)} once.",
                Become(Permute(), "Reverse the axes"),
            )
        return axes

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        return tuple(x.shape[axis - 1] for axis in self._axes(x))

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        return x.permute(0, *self._axes(use.inputs[0]))


class LastStep(_Expression):
    """Keeps only the last step of a sequence.

    Formula: y[c] = x[T − 1, c]
    Shapes: steps×features → features
    Use: After a recurrent layer, whose last state has seen the whole sequence.
    """

    stem = "last"

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        require_sequence(x)
        return x.shape[1:]

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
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

    axis: int = setting(1, "Axis", AXES, limits=(1, 3))

    def shape(self, x: Signal, /, *others: Signal) -> Shape:
        axis = require_axis(self, x)
        return x.shape[: axis - 1] + x.shape[axis:] or (1,)

    def call(self, x: Signal, /, *others: Signal) -> None:
        return None

    def apply(self, use: Use, x: Any, /, *others: Any) -> Any:
        flat = len(use.inputs[0].shape) == 1
        return x.mean(dim=1, keepdim=True) if flat else x.mean(dim=self.axis)
