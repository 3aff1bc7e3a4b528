"""Estimating the peak memory of training on the CPU, by simulating its passes with array sizes.

The peak is that of the whole process, as the operating system reports it for `playground train`.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from engine.kernels import choice, sets
from playground import layers as L
from playground.data import DataDescription, Source, TableSource, cache
from playground.data.text import CharacterSource
from playground.layers.footprints import FLOAT_BYTES, Footprint, batch_bytes
from playground.model.document import Document, NodePath
from playground.model.planning.plan import MemoryEstimate, Plan
from playground.model.planning.planned import PlannedNode, ValueRef

CHECKPOINT_BUDGET = 256 * 2**20
"""The most bytes that a run's checkpoints take, unless the user chooses otherwise."""
RECENT_CHECKPOINTS = 2
"""The recent checkpoints that a run keeps. The latest may be of the step that diverged."""

_RUNTIME_BYTES, _PANDAS_BYTES, _NUMBA_BYTES = 66 * 10**6, 70 * 10**6, 122 * 10**6
_BASELINE_ROWS = 1024
_ID_BYTES = 8


def bytes_per_parameter(document: Document, frozen: bool) -> int:
    """The bytes for one weight and, unless frozen, its gradient, update and optimizer state."""
    buffers = len(document.optimizer.buffers)
    for objective in document.objectives:
        buffers = max(buffers, len((objective.optimizer or document.optimizer).buffers))
    return FLOAT_BYTES * (1 if frozen else 3 + buffers)


def estimate_memory(plan: Plan) -> MemoryEstimate:
    """Estimate the peak for a plan's program or, without one, for the nodes known so far."""
    document, data, nodes = plan.document, plan.data, plan.top_level_nodes
    if program := plan.program:
        nodes = program.network.nodes
    batches = _Batches(
        min(document.training.batch_size, data.train_size),
        min(plan.eval_batch_size, data.test_size),
        min(plan.statistics_batch_size, data.train_size),
    )
    calls: list[_Call] = []
    _flatten(nodes, {}, batches, calls)
    sizes = [(prod(spec.shape), not spec.frozen) for spec in plan.parameters]
    parameters = sum(size * bytes_per_parameter(document, not learns) for size, learns in sizes)
    activations = max(
        _training_peak(calls, batches.training),
        _evaluation_peak(calls, data),
        _health_check_peak(calls),
        _update_peak(document, sizes),
    )
    checkpoints = parameters * min(RECENT_CHECKPOINTS, CHECKPOINT_BUDGET // max(1, parameters))
    training = parameters + round(activations) + checkpoints
    loaded, loading = _data_bytes(document.data, data)
    runtime = _RUNTIME_BYTES + (_PANDAS_BYTES if isinstance(document.data, TableSource) else 0)
    runtime += _NUMBA_BYTES if _loads_numba(calls, max(batches), sizes) else 0
    return MemoryEstimate(
        parameters, round(activations), checkpoints, max(loaded, loading - training), runtime
    )


class _Batches(NamedTuple):
    """The batch size of each kind of pass."""

    training: int
    evaluation: int
    health_check: int


class _Call(NamedTuple):
    """A layer as it runs. A value is named by the path of the layer that made it."""

    node: PlannedNode
    inputs: tuple[NodePath, ...]
    released: list[NodePath]
    """The values that go out of scope after this call, because a block ends there."""
    training: Footprint
    evaluation: Footprint
    health_check: Footprint


@lru_cache(maxsize=4096)
def _footprints(
    kernels: str, batches: _Batches, layer: L.Layer, *inputs: L.TensorSpec
) -> list[Footprint]:
    """A layer's footprint in each kind of pass, by kernel set. An Input is given its own output."""
    if not isinstance(layer, L.Input):
        return [L.estimate_footprint(layer, batch, *inputs) for batch in batches]
    # A batch is picked, converted and standardised, each into a new array.
    sizes = (batch_bytes(batch, inputs[0].shape) for batch in batches)
    return [Footprint(2 * x if inputs[0].vocab_size else x, 0, 2 * x, 0, 2 * x) for x in sizes]


def _flatten(
    nodes: Sequence[PlannedNode],
    given: Mapping[ValueRef, NodePath],
    batches: _Batches,
    calls: list[_Call],
) -> dict[ValueRef, NodePath]:
    """Append a graph's layers to `calls`, with blocks expanded. Returns each output's value.

    All the outputs of one layer count as one value.
    """
    values = dict(given)
    for planned in nodes:
        layer, outputs = planned.layer, [planned.path] * len(planned.outputs)
        inputs = tuple([values[ref] for ref in planned.sources if ref in values])
        if planned.bodies:
            current = list(inputs)
            for body in planned.bodies:
                by_port: dict[ValueRef, NodePath] = dict(zip(planned.ports, current, strict=True))
                inside = _flatten(body.nodes, by_port, batches, calls)
                outputs = [inside[ref] for ref in body.results]
                current = (outputs + current[len(outputs) :])[: len(inputs)]
                calls[-1].released.extend({*inside.values()} - {*inputs, *outputs})
        elif isinstance(layer, L.Input) and inputs:
            outputs = list(inputs)
        else:
            specs = planned.outputs if isinstance(layer, L.Input) else planned.arguments
            footprints = _footprints(sets.get_kernel_set(), batches, layer, *specs)
            calls.append(_Call(planned, inputs, [], *footprints))
        for index, value in enumerate(outputs):
            values[planned.node.id, index] = value
    return values


def _training_peak(calls: Sequence[_Call], batch: int) -> float:
    """The peak of a step. Forward holds every output in scope; backward, only what was saved."""
    sizes: dict[NodePath, float] = {}
    kept: set[NodePath] = set()
    requires_grad: set[NodePath] = set()
    tape: list[tuple[_Call, Footprint, float]] = []
    peak = live = recorded = 0.0
    for call in calls:
        cost, path = call.training, call.node.path
        sizes[path] = cost.output
        live += cost.output
        if call.node.learns or not requires_grad.isdisjoint(call.inputs):
            requires_grad.add(path)
            keeps = call.inputs if cost.keeps_inputs else ()
            recorded += cost.saved
            for value in (*keeps, path) if cost.keeps_output else keeps:
                recorded += 0 if value in kept else sizes[value]
                kept.add(value)
            tape.append((call, cost, recorded))
            live += cost.saved
            peak = max(peak, live + cost.forward)
        else:
            peak = max(peak, live + cost.no_grad_peak)
        for value in call.released:
            live -= 0 if value in kept else sizes[value]
    gradients: dict[NodePath, float] = {}
    for call, cost, recorded in reversed(tape):
        peak = max(peak, recorded + sum(gradients.values()) + cost.backward)
        # A layer that allocates no gradient for its input passes on its output's.
        bound = max(cost.backward, gradients.pop(call.node.path, 0))
        for value, spec in zip(call.inputs, call.node.inputs, strict=False):
            if value in requires_grad:
                full_size = batch_bytes(batch, spec.shape)
                gradients[value] = full_size if value in gradients else min(full_size, bound)
    return peak


def _evaluation_peak(calls: Sequence[_Call], data: DataDescription) -> float:
    """The peak of evaluating one batch of the test set."""
    sizes: dict[NodePath, float] = {}
    peak = live = 0.0
    for call in calls:
        cost = call.evaluation
        sizes[call.node.path] = cost.output
        live += cost.output
        peak = max(peak, live + cost.inference)
        for value in call.released:
            live -= sizes[value]
        if isinstance(call.node.layer, L.Loss) and not (target := call.node.inputs[-1]).vocab_size:
            # The baseline's errors are float64.
            rows = min(_BASELINE_ROWS, data.test_size)
            peak = max(peak, 2 * batch_bytes(rows, target.shape))
    return peak


def _health_check_peak(calls: Sequence[_Call]) -> float:
    """The peak of counting dead and saturated units, which holds every output, in blocks too."""
    if not any(call.node.layer.can_die or call.node.layer.can_saturate for call in calls):
        return 0
    peak = live = workspace = 0.0
    for call in calls:
        cost = call.health_check
        live += cost.output
        peak = max(peak, live + cost.no_grad_peak)
        if call.node.layer.can_saturate:  # A mask, and the same in float64.
            workspace = max(workspace, 2.25 * cost.output)
    return max(peak, live + workspace)


def _update_peak(document: Document, sizes: Sequence[tuple[int, bool]]) -> int:
    """The peak of an update, which copies all weights and any clipped gradients.

    The update rule and the norms handle one parameter at a time.
    """
    learning, training = [size for size, learns in sizes if learns], document.training
    clips = training.clip_value is not None or training.clip_norm is not None
    values = max(sum(learning), 3 * max(learning, default=0)) + (sum(learning) if clips else 0)
    # Initial weights are drawn in float64.
    return FLOAT_BYTES * max(values, 2 * max((size for size, _ in sizes), default=0))


def _loads_numba(calls: Sequence[_Call], batch: int, sizes: Sequence[tuple[int, bool]]) -> bool:
    """Whether any array or product is large enough for a compiled kernel."""
    nodes = [call.node for call in calls if not isinstance(call.node.layer, L.Input)]
    elements = [size for size, _ in sizes] + [batch * prod(x.output.shape) for x in nodes]
    return sets.get_kernel_set() == sets.NUMBA and (
        max(elements, default=0) >= choice.MIN_ELEMENTS
        or any(batch * node.cost.multiply_adds >= choice.MIN_WORK for node in nodes)
    )


def _data_bytes(source: Source, data: DataDescription) -> tuple[int, int]:
    """The bytes that the data takes once loaded, and at the peak of loading it."""
    embedded = cache.size_of(source.embedded_key() or "")  # A command keeps this in memory.
    if isinstance(source, CharacterSource):  # Its samples are views of one array of ids.
        count = source.character_count
        return embedded + _ID_BYTES * count, embedded + 24 * count
    count = data.train_size + data.validation_size + data.test_size
    are_images = len(data.input_shape) == 3
    inputs = count * prod(data.input_shape)
    targets = count * prod(data.target_shape) * (_ID_BYTES if data.classes else FLOAT_BYTES)
    loaded = inputs * (_ID_BYTES if data.tokens else 1 if are_images else FLOAT_BYTES) + targets
    for extra in data.extra_fields:
        loaded += count * prod(extra.shape) * (1 if len(extra.shape) == 3 else FLOAT_BYTES)
    stored = embedded or loaded  # Arrays keep the user's dtype, which only their size tells.
    if are_images:
        return embedded + stored, embedded + 2 * stored
    return embedded + loaded, 2 * stored + 2 * loaded + embedded
