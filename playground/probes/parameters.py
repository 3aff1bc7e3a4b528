"""Parameters: all of them in a table, and one of them up close."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine import Tensor
from playground.model.planning.plan import ParameterSpec
from playground.probes import tensor_images
from playground.probes.base import Probe, ProbeContext
from playground.probes.tensor_images import TensorSummary
from playground.training.deferred import DeferredScalars
from playground.training.metrics import history, measurements
from playground.training.metrics.measurements import SquaredNorms
from playground.training.weights import GRADIENT, UPDATE, WEIGHT, to_numpy

_TREND_POINTS = 32
_MOST_CELLS = 512


@dataclass(frozen=True)
class ParameterRow:
    """`gradient_norm` is None while there is no gradient; `update_ratio` before any update."""

    spec: ParameterSpec
    gradient_norm: float | None
    update_ratio: float | None
    """‖update‖ / ‖weight before it‖."""
    trend: NDArray[Any]
    """That ratio's latest values, oldest first, if they were asked for."""


@dataclass(frozen=True)
class ParameterRowsProbe(Probe[tuple[ParameterRow, ...]]):
    runs_network = False

    trends: bool = False

    def compute(self, scene: ProbeContext) -> tuple[ParameterRow, ...]:
        trainer, specs = scene.trainer, scene.plan.parameters
        slots = {spec: slot for spec in specs if (slot := scene.slot(spec))}
        found: dict[ParameterSpec, SquaredNorms] = {}
        measurements.measure_norms(slots, readings := DeferredScalars(), found.update)
        readings.flush()

        def row(spec: ParameterSpec) -> ParameterRow:
            norms, trend = found.get(spec, SquaredNorms()), np.empty(0)
            if self.trends:
                recent = trainer.monitor.history[history.update_ratio_key(spec)].tail(
                    4 * _TREND_POINTS
                )
                trend = recent.curve(_TREND_POINTS).mean
            return ParameterRow(spec, norms.gradient_norm, norms.update_ratio, trend)

        return tuple(map(row, specs))


@dataclass(frozen=True)
class _OfParameter:
    key: str
    """A `ParameterSpec.key`."""

    def _find(self, scene: ProbeContext) -> tuple[ParameterSpec, dict[str, Tensor]] | None:
        spec = next((each for each in scene.plan.parameters if each.key == self.key), None)
        return (spec, parts) if spec and (parts := scene.tensors(spec)) else None


@dataclass(frozen=True)
class ParameterDetail:
    spec: ParameterSpec
    views: Mapping[str, TensorSummary]
    """Those of the parts asked for that exist yet. Their pictures share one layout."""


@dataclass(frozen=True)
class ParameterDetailProbe(_OfParameter, Probe[ParameterDetail]):
    runs_network = False

    parts: tuple[str, ...] = (WEIGHT, GRADIENT, UPDATE)

    def compute(self, scene: ProbeContext) -> ParameterDetail | None:
        if (found := self._find(scene)) is None:
            return None
        spec, parts = found
        views = {x: tensor_images.summarize_parameter(parts[x]) for x in self.parts if x in parts}
        return ParameterDetail(spec, views)


def matrix_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """A parameter as a table: a row for each place on its first axis, in C order."""
    return shape[0], prod(shape[1:])


@dataclass(frozen=True)
class NumberBlock:
    spec: ParameterSpec
    rows: range
    columns: range
    values: NDArray[Any]
    limit: float
    """The largest finite magnitude in the whole tensor."""


@dataclass(frozen=True)
class NumberBlockProbe(_OfParameter, Probe[NumberBlock]):
    """Exact values, from some rows and columns of `matrix_shape`. A range may have a stride."""

    runs_network = False

    part: str
    rows: range
    columns: range

    def compute(self, scene: ProbeContext) -> NumberBlock | None:
        if (found := self._find(scene)) is None or self.part not in found[1]:
            return None
        spec, values = found[0], found[1][self.part]
        shape = matrix_shape(spec.shape)
        rows, columns = (
            range(size)[wanted.start : wanted.stop : wanted.step][:_MOST_CELLS]
            for size, wanted in zip(shape, (self.rows, self.columns), strict=True)
        )
        down, across = (slice(each.start, each.stop, each.step) for each in (rows, columns))
        block = to_numpy(values.reshape(shape)[down, across])
        return NumberBlock(spec, rows, columns, block, tensor_images.max_magnitude(values))


@dataclass(frozen=True)
class QuantileBands:
    steps: NDArray[Any]
    quantiles: NDArray[Any]
    """For each step, those at `statistics.SHARES` of up to `statistics.SAMPLED` elements."""


@dataclass(frozen=True)
class QuantileBandsProbe(_OfParameter, Probe[QuantileBands]):
    """How one part of a parameter was distributed at each checkup."""

    runs_network = False

    part: str

    def compute(self, scene: ProbeContext) -> QuantileBands | None:
        table = scene.trainer.monitor.history.quantiles[f"{self.key}/{self.part}"].table
        return QuantileBands(table[:, 0], table[:, 1:]) if len(table) else None
