"""The peak memory of training on the CPU, found by following a run's passes with sizes for arrays.

It is that of the whole process, as the operating system reports it for `playground train`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from playground import layers as L
from playground.data import DataDescription, Source, TableSource, TextSource, cache
from playground.layers.footprints import FLOAT_BYTES, Footprint, batch_bytes
from playground.model.document import Document, NodePath

if TYPE_CHECKING:
    from playground.model.planning.plan import Plan, PlannedNode

CHECKPOINT_BUDGET = 256 * 2**20
"""The most bytes that a run's checkpoints take, unless the user chooses otherwise."""
RECENT_CHECKPOINTS = 2
"""Enough to go back from a divergence, even if the latest is of the step that diverged."""
SAVING_COPIES = 2.3
"""Saving a run copies its state, and encodes the copy."""

_RUNTIME_BYTES, _PANDAS_BYTES = 60 * 10**6, 33 * 10**6
_BASELINE_ROWS = 1024
_ID_BYTES = 8


@dataclass(frozen=True)
class MemoryEstimate:
    """The parts of the peak, in bytes."""

    parameters: int
    """With their gradients, their last update and the optimizer's state."""
    activations: int
    """The most that one pass or one update takes: values, gradients and kernels' workspace."""
    checkpoints: int
    data: int
    """With whatever loading it takes beyond all that training does."""
    runtime: int
    """Python and its libraries."""

    @property
    def total(self) -> int:
        return self.parameters + self.activations + self.checkpoints + self.data + self.runtime

    @property
    def while_saving(self) -> int:
        """The peak while the run is being saved."""
        return self.total - self.activations + round(self.parameters * SAVING_COPIES)


def bytes_per_parameter(document: Document, frozen: bool) -> int:
    return FLOAT_BYTES * (1 if frozen else 3 + len(document.optimizer.buffers))


def estimate_memory(plan: Plan, steps: Sequence[PlannedNode]) -> MemoryEstimate:
    """`steps` are those of the main graph that run, in order, with the input and the loss."""
    document, data = plan.document, plan.data
    calls: list[_Call] = []
    _flatten(steps, (), calls)
    sizes = [
        (prod(shape), call.learns) for call in calls for _, shape in call.step.parameter_shapes
    ]
    parameters = sum(size * bytes_per_parameter(document, not learns) for size, learns in sizes)
    activations = max(
        _training_peak(calls, min(document.training.batch_size, data.train_size)),
        _evaluation_peak(plan, calls),
        _health_check_peak(calls, min(plan.statistics_batch_size, data.train_size)),
        _update_peak(document, sizes),
    )
    checkpoints = parameters * min(RECENT_CHECKPOINTS, CHECKPOINT_BUDGET // max(1, parameters))
    training = parameters + round(activations) + checkpoints
    held, loading = _data_bytes(document.data, data)
    runtime = _RUNTIME_BYTES + (_PANDAS_BYTES if isinstance(document.data, TableSource) else 0)
    return MemoryEstimate(
        parameters, round(activations), checkpoints, max(held, loading - training), runtime
    )


class _Call(NamedTuple):
    """A layer as it runs. A value is named by the path of the layer that made it."""

    step: PlannedNode
    inputs: tuple[NodePath, ...]
    learns: bool
    released: list[NodePath]
    """Values that go out of scope after it, because a block ends there."""

    def footprint(self, batch: int) -> Footprint:
        step = self.step
        if not step.inputs:  # A batch is picked, converted and standardised, each into a new array.
            size = batch_bytes(batch, step.output.shape)
            return Footprint(2 * size if step.output.vocab_size else size, 0, size, 0, size)
        return L.estimate_footprint(step.layer, batch, *step.inputs)


def _flatten(
    steps: Sequence[PlannedNode], given: NodePath, calls: list[_Call]
) -> dict[int, NodePath]:
    """Add a graph's layers to `calls`, blocks opened out. Returns each node's value."""
    values: dict[int, NodePath] = {}
    for step in steps:
        layer, value = step.layer, step.path
        inputs = tuple(values[id] for id in step.sources)
        if step.bodies:
            value = inputs[0]
            for body in step.bodies:
                inside = _flatten((body.input, *body.nodes), value, calls)
                value = inside[body.output]
                calls[-1].released.extend({*inside.values()} - {inputs[0], value})
        elif given and not inputs:
            value = given
        else:
            learns = (
                bool(step.parameter_shapes)
                and isinstance(layer, L.TrainableLayer)
                and not layer.frozen
            )
            calls.append(_Call(step, inputs, learns, []))
        values[step.node.id] = value
    return values


def _training_peak(calls: Sequence[_Call], batch: int) -> float:
    """A forward pass holds every output that is in scope. A backward pass, only what was kept."""
    sizes: dict[NodePath, float] = {}
    kept: set[NodePath] = set()
    differentiated: set[NodePath] = set()
    tape: list[tuple[_Call, Footprint, float]] = []
    peak = live = recorded = 0.0
    for call in calls:
        cost, path = call.footprint(batch), call.step.path
        sizes[path] = cost.output
        live += cost.output
        if call.learns or not differentiated.isdisjoint(call.inputs):
            differentiated.add(path)
            keeps = {*(call.inputs if cost.keeps_inputs else ()), *([path] * cost.keeps_output)}
            recorded += cost.saved + sum(sizes[each] for each in keeps - kept)
            kept |= keeps
            tape.append((call, cost, recorded))
            live += cost.saved
            peak = max(peak, live + cost.forward)
        else:
            peak = max(peak, live + cost.no_grad_peak)
        live -= sum(sizes[each] for each in call.released if each not in kept)
    gradients: dict[NodePath, float] = {}
    for call, cost, recorded in reversed(tape):
        peak = max(peak, recorded + sum(gradients.values()) + cost.backward)
        # A gradient that it does not make is one that it passes on.
        most = max(cost.backward, gradients.pop(call.step.path, 0))
        for each, signal in zip(call.inputs, call.step.inputs, strict=False):
            if each in differentiated:
                whole = batch_bytes(batch, signal.shape)
                gradients[each] = whole if each in gradients else min(whole, most)
    return peak


def _evaluation_peak(plan: Plan, calls: Sequence[_Call]) -> float:
    sizes: dict[NodePath, float] = {}
    peak = live = 0.0
    for call in calls:
        cost = call.footprint(min(plan.eval_batch_size, plan.data.test_size))
        sizes[call.step.path] = cost.output
        live += cost.output
        peak = max(peak, live + cost.inference)
        live -= sum(sizes[each] for each in call.released)
        if isinstance(call.step.layer, L.Loss) and not (target := call.step.inputs[1]).vocab_size:
            # The baseline's errors are float64.
            rows = min(_BASELINE_ROWS, plan.data.test_size)
            peak = max(peak, 2 * batch_bytes(rows, target.shape))
    return peak


def _health_check_peak(calls: Sequence[_Call], batch: int) -> float:
    """Looking for dead and saturated units holds every output, inside blocks too."""
    if not any(type(call.step.layer) in (L.ReLU, L.Tanh, L.Sigmoid) for call in calls):
        return 0
    peak = live = counting = 0.0
    for call in calls:
        cost = call.footprint(batch)
        live += cost.output
        peak = max(peak, live + cost.no_grad_peak)
        if type(call.step.layer) in (L.Tanh, L.Sigmoid):  # A mask, and the same in float64.
            counting = max(counting, 2.25 * cost.output)
    return max(peak, live + counting)


def _update_peak(document: Document, sizes: Sequence[tuple[int, bool]]) -> int:
    """It copies all weights, and clipped gradients. Its rule and its norms go one at a time."""
    learning, training = [size for size, learns in sizes if learns], document.training
    clips = training.clip_value is not None or training.clip_norm is not None
    values = max(sum(learning), 3 * max(learning, default=0)) + (sum(learning) if clips else 0)
    # Starting weights are drawn in float64.
    return FLOAT_BYTES * max(values, 2 * max((size for size, _ in sizes), default=0))


def _data_bytes(source: Source, data: DataDescription) -> tuple[int, int]:
    """The bytes that it takes once loaded, and the most while it is being loaded."""
    carried = cache.size_of(source.embedded_key() or "")  # A command keeps this in memory.
    if isinstance(source, TextSource):  # Its samples are views of one array of ids.
        return carried + _ID_BYTES * source.length, carried + 24 * source.length
    count = data.train_size + data.validation_size + data.test_size
    are_images = len(data.input_shape) == 3
    inputs = count * prod(data.input_shape)
    targets = count * prod(data.target_shape) * (_ID_BYTES if data.classes else FLOAT_BYTES)
    held = inputs * (_ID_BYTES if data.tokens else 1 if are_images else FLOAT_BYTES) + targets
    stored = carried or held  # Arrays keep the user's dtype, which only their size tells.
    if are_images:
        return carried + stored, carried + 2 * stored
    return carried + held, 2 * stored + 2 * held + carried
