"""Probes of parameters: all of them as a table, or one of them in detail."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from engine import Tensor
from playground.model.planning.planned import ParameterSpec
from playground.probes import tensor_images
from playground.probes.base import ProbeContext, ProbeSource, R_co, SourceProbe, parameter_tensors
from playground.probes.tensor_images import TensorSummary
from playground.training.deferred import DeferredScalars
from playground.training.metrics import history, measurements, statistics
from playground.training.metrics.measurements import SquaredNorms
from playground.training.weights import GRADIENT, UPDATE, WEIGHT, ParameterSlot, to_numpy

_TREND_POINTS = 32
_MAX_CELLS = 512


@dataclass(frozen=True)
class ParameterRow:
    """One parameter's norms. They are None until it has a gradient, or an update."""

    spec: ParameterSpec
    gradient_norm: float | None
    update_ratio: float | None
    """The norm of the update, divided by the norm of the weight before it."""
    trend: np.ndarray
    """The latest update ratios, oldest first, if they were asked for."""


@dataclass(frozen=True)
class ParameterRowsProbe(SourceProbe[tuple[ParameterRow, ...]]):
    """Measures the gradient norm and the update ratio of every parameter."""

    runs_network = False

    trends: bool = False

    def compute(self, context: ProbeSource) -> tuple[ParameterRow, ...]:
        specs = context.plan.parameters
        slots = {spec: slot for spec in specs if (slot := context.slot(spec))}
        by_parameter: dict[ParameterSpec, SquaredNorms] = {}
        if isinstance(context, ProbeContext):
            measurements.measure_norms(slots, deferred := DeferredScalars(), by_parameter.update)
            deferred.flush()
        else:
            by_parameter = {spec: _script_norms(context, spec, x) for spec, x in slots.items()}

        def row(spec: ParameterSpec) -> ParameterRow:
            norms, trend = by_parameter.get(spec, SquaredNorms()), np.empty(0)
            if self.trends:
                ratios = context.history[history.update_ratio_key(spec)]
                trend = history.Series(ratios.table[-4 * _TREND_POINTS :]).curve(_TREND_POINTS).mean
            return ParameterRow(spec, norms.gradient_norm, norms.update_ratio, trend)

        return tuple(map(row, specs))


def _script_norms(source: ProbeSource, spec: ParameterSpec, slot: ParameterSlot) -> SquaredNorms:
    """A script's update may be older than its weight, so its ratio is the one that was recorded."""
    gradient, step = slot.parameter.grad, source.activation_step
    squares = None if gradient is None else statistics.sum_of_squares(gradient).item()
    key = history.update_ratio_key(spec)
    if not len(source.history[key].between(step - 1, source.step)):
        return SquaredNorms(squares)
    ratio = source.history.latest(key, source.step)
    return SquaredNorms(squares, ratio * ratio, 1.0)


@dataclass(frozen=True)
class _ParameterProbe(SourceProbe[R_co]):
    """A probe of one parameter."""

    runs_network = False

    key: str
    """The parameter's `ParameterSpec.key`."""

    def _find(self, context: ProbeSource) -> tuple[ParameterSpec, dict[str, Tensor]] | None:
        spec = next((x for x in context.plan.parameters if x.key == self.key), None)
        if spec is None or 0 in spec.shape:  # A script's parameter may be empty.
            return None
        return (spec, parts) if (parts := parameter_tensors(context, spec)) else None


@dataclass(frozen=True)
class ParameterDetail:
    """Images and histograms of one parameter's weight, gradient, update or optimizer state."""

    spec: ParameterSpec
    views: Mapping[str, TensorSummary]
    """The requested tensors that exist so far, by name. Their images share one layout."""
    parts: tuple[str, ...]
    """The names of all that exist."""


@dataclass(frozen=True)
class ParameterDetailProbe(_ParameterProbe[ParameterDetail]):
    """Summarizes the named tensors of one parameter."""

    parts: tuple[str, ...] = (WEIGHT, GRADIENT, UPDATE)

    def compute(self, context: ProbeSource) -> ParameterDetail | None:
        if (match := self._find(context)) is None:
            return None
        spec, parts = match
        views = {x: tensor_images.summarize_parameter(parts[x]) for x in self.parts if x in parts}
        return ParameterDetail(spec, views, tuple(parts))


def matrix_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """Return a parameter's shape as a table: one row per index of its first axis, in C order."""
    return prod(shape[:1]), prod(shape[1:])


@dataclass(frozen=True)
class NumberBlock:
    """The exact values in some rows and columns of one of a parameter's tensors."""

    spec: ParameterSpec
    rows: range
    columns: range
    values: np.ndarray
    limit: float
    """The largest finite magnitude in the whole tensor."""


@dataclass(frozen=True)
class NumberBlockProbe(_ParameterProbe[NumberBlock]):
    """Fetches exact values from rows and columns of `matrix_shape`, which may have a stride."""

    part: str
    rows: range
    columns: range

    def compute(self, context: ProbeSource) -> NumberBlock | None:
        if (match := self._find(context)) is None or self.part not in match[1]:
            return None
        spec, values = match[0], match[1][self.part]
        shape = matrix_shape(spec.shape)
        rows, columns = (
            range(size)[wanted.start : wanted.stop : wanted.step][:_MAX_CELLS]
            for size, wanted in zip(shape, (self.rows, self.columns), strict=True)
        )
        row_slice, column_slice = (slice(x.start, x.stop, x.step) for x in (rows, columns))
        block = to_numpy(values.reshape(shape)[row_slice, column_slice])
        return NumberBlock(spec, rows, columns, block, tensor_images.max_magnitude(values))


@dataclass(frozen=True)
class QuantileBands:
    """The distribution of a tensor's values over steps."""

    steps: np.ndarray
    quantiles: np.ndarray
    """For each step, the `statistics.QUANTILES` of up to `statistics.MAX_SAMPLE_SIZE` values."""


@dataclass(frozen=True)
class QuantileBandsProbe(_ParameterProbe[QuantileBands]):
    """Fetches how one of a parameter's tensors was distributed at each health check."""

    part: str

    def compute(self, context: ProbeSource) -> QuantileBands | None:
        table = context.history.quantiles[f"{self.key}/{self.part}"].table
        return QuantileBands(table[:, 0], table[:, 1:]) if len(table) else None
