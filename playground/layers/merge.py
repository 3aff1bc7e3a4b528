"""Layers where two branches meet."""

from dataclasses import dataclass
from typing import Any

from playground.layers.base import Family, ForwardContext, Layer
from playground.layers.fixes import InsertLayers, MatchBranches, ShapeError
from playground.layers.shaping import AXES, Flatten, require_axis
from playground.layers.tensor_spec import Shape, TensorSpec
from playground.schema import setting


class _Merge(Layer):
    family = Family.SHAPE
    inputs = ("first", "second")

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        (y,) = others
        pairs = list(zip(x.shape, y.shape, strict=False))
        if len(x.shape) != len(y.shape) or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ShapeError(
                f"needs two inputs of one shape but gets {x} and {y}.", MatchBranches()
            )
        return tuple(map(max, pairs))

    def constructor(self, x: TensorSpec, /, *others: TensorSpec) -> None:
        return None


class Add(_Merge):
    """Adds two inputs. A size of 1 is stretched to fit the other's.

    Formula: y = first + second
    Shapes: two of one shape → the same
    Use: For a skip connection, which gives gradients a short way back through a deep network.
    """

    stem = "add"

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x + others[0]


class Multiply(_Merge):
    """Multiplies two inputs, value by value. A size of 1 is stretched to fit the other's.

    Formula: y = first · second
    Shapes: two of one shape → the same
    Use: For a gate: one branch, through a Sigmoid, decides how much of the other passes.
    """

    stem = "multiply"

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return x * others[0]


@dataclass(frozen=True)
class Concat(_Merge):
    """Joins two inputs end to end.

    Formula: y[c] = first[c]; y[c + C] = second[c]; first has C features
    Shapes: two that differ only along the axis → the two sizes added
    Use: To keep both branches whole, as in a U-Net.
    """

    stem = "concat"

    dim: int | None = setting(None, "Axis", AXES, limits=(1, 3), automatic="features")

    def output_shape(self, x: TensorSpec, /, *others: TensorSpec) -> Shape:
        (y,), at = others, require_axis(self, x) - 1
        if len(x.shape) != len(y.shape):
            flattenable = 1 in (len(x.shape), len(y.shape))
            fix = InsertLayers((Flatten(),), int(len(x.shape) == 1)) if flattenable else None
            raise ShapeError(f"needs inputs with as many axes but gets {x} and {y}.", fix)
        if x.shape[:at] + x.shape[at + 1 :] != y.shape[:at] + y.shape[at + 1 :]:
            raise ShapeError(
                f"needs inputs that differ only along axis {at + 1} but gets {x} and {y}.",
                MatchBranches(),
            )
        return (*x.shape[:at], x.shape[at] + y.shape[at], *x.shape[at + 1 :])

    def forward(self, use: ForwardContext, x: Any, /, *others: Any) -> Any:
        return use.lib.engine.cat([x, *others], dim=require_axis(self, use.inputs[0]))
