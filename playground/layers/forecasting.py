"""A pair of layers that hide a series' level and spread from a network, and then put them back."""

from dataclasses import dataclass
from typing import Any

from playground.layers.base import Family, ForwardContext, Layer, TensorSpec
from playground.layers.footprints import BatchBytes, Footprint, batch_bytes
from playground.layers.shapes import Shape
from playground.layers.shaping import require_flat, require_sequence
from playground.schema import setting


@dataclass(frozen=True)
class _WindowLayer(Layer, abstract=True):
    family = Family.NORM
    aliases = ("RevIN", "forecast", "time series", "trend")
    has_module = False

    eps: float = setting(
        1e-5, "Epsilon", "Added to the variance, for a window that is flat.", limits=(1e-12, 1)
    )

    def multiply_adds(self, x: TensorSpec, *others: TensorSpec) -> int:
        return 0


class WindowNorm(_WindowLayer):
    """Measures each feature of a window from its last value, in its own standard deviations.

    Formula: y = (x − last(x)) / √(var(x) + ε); last and var are over the steps of each feature
    Shapes: steps×features → the same
    Use: First in a forecaster, so that a pattern looks the same wherever a trend has taken it.
    """

    stem = "norm"
    memory = Footprint(2, 1, 3, 4, 3)

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_sequence(x)
        return x.shape

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.lib.window_norm(x, self.eps)


class WindowDenorm(_WindowLayer):
    """Undoes WindowNorm for a forecast of the window's first feature. 0 becomes its last value.

    Formula: y = last(window) + input · √(var(window) + ε);
        last and var are over the steps of the first feature
    Shapes: horizon, and steps×features → horizon
    Use: Last in a forecaster. Wire in the same window that WindowNorm gets.
    """

    stem = "denorm"
    inputs = ("input", "window")

    def output_shape(self, x: TensorSpec, *others: TensorSpec) -> Shape:
        require_flat(x)
        require_sequence(others[0], port=1)
        return x.shape

    def footprint(self, size: BatchBytes, x: TensorSpec, *others: TensorSpec) -> Footprint:
        window = batch_bytes(size.samples, others[0].shape)
        steps = window / others[0].features
        return Footprint(size.output, size.output, steps, 3 * window + steps, steps)

    def forward(self, ctx: ForwardContext, x: Any, *others: Any) -> Any:
        return ctx.lib.window_denorm(x, others[0], self.eps)
