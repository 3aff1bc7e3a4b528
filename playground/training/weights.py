"""Weights that survive edits. They belong to a node's id, not to one build of the network."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

import engine
from engine import Tensor, foreach, nn
from playground.layers import Shape
from playground.layers.helpers import WithExtraState
from playground.model.document import ExtraEntry
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec
from playground.training.state import Arrays, RunState

# Trained weights that an edit has displaced are kept up to this size, so that undo restores them.
_MAX_DISPLACED_BYTES = 256 * 2**20

MAX_WEIGHT = 3.4e38
"""The largest magnitude that a weight may be set to, which is about that of a float32."""

T = TypeVar("T")
_SizedKey = tuple[str, Shape]
"""A parameter's key and its shape. Each size that a parameter has had is kept apart."""
WEIGHT, GRADIENT, UPDATE = "weight", "gradient", "update"


def to_numpy(tensor: Tensor) -> np.ndarray:
    """Copy a tensor's values into an array, leaving the tensor unchanged."""
    with engine.no_grad():
        return tensor.to("cpu", copy=True).numpy()  # type: ignore[no-any-return]


@dataclass(eq=False)
class ParameterSlot:
    """One parameter, with its optimizer state and its last update."""

    parameter: nn.Parameter
    optimizer_state: dict[str, Any] = field(default_factory=dict)
    init: str | None = None
    _before: Tensor | None = None
    _update: Tensor | None = None

    def configure(self, spec: ParameterSpec) -> None:
        """Apply a layer's settings: how the parameter is initialized, and whether it is frozen."""
        self.init, self.parameter.requires_grad = spec.init, not spec.frozen
        if spec.frozen and self.is_trained:
            self._before, self._update = None, engine.zeros_like(self.parameter)
        if spec.frozen:
            self.parameter.grad = None

    def set(self, index: tuple[int, ...], value: float) -> None:
        self.mark_trained()
        self.parameter.data[index] = value

    def inherit(self, other: "ParameterSlot", num_chunks: int) -> None:
        """Copy the overlapping values and optimizer state from this parameter at another size."""
        self.mark_trained()
        _copy_overlap(self.parameter, other.parameter, num_chunks)
        state, self.optimizer_state = self.optimizer_state, {}
        for name, values in other.optimizer_state.items():
            if name == "step":
                self.optimizer_state[name] = values.clone()
            else:
                self.optimizer_state[name] = state.get(name, engine.zeros_like(self.parameter))
                _copy_overlap(self.optimizer_state[name], values, num_chunks)

    def reorder(self, axis: int, order: Sequence[int]) -> None:
        """Permute the leading slices along an axis, in the value and in all that goes with it."""
        self.mark_trained()
        for tensor in self.tensors().values():
            _reorder(tensor, axis, order)

    def mark_trained(self) -> None:
        """Count the parameter as trained, because the seed no longer determines its values."""
        if self.update is None:
            self._update = engine.zeros_like(self.parameter)

    def remember_before_update(self, before: Tensor) -> None:
        self._before, self._update = before, None

    def prepare_undo(self) -> Callable[[], None]:
        """Return a function that takes back the next update, if made, allocating nothing."""
        state = {name: value.clone() for name, value in self.optimizer_state.items()}
        before, update = self._before, self._update

        def undo() -> None:
            if self._before is not before:
                self.parameter.data.copy_(self._before)  # type: ignore[arg-type]
                self._before, self._update = before, update
                self.optimizer_state.clear()
                self.optimizer_state.update(state)

        return undo

    def move(self, device: str) -> None:
        state = (tensor for name, tensor in self.optimizer_state.items() if name != "step")
        for tensor in (self.parameter, self.parameter.grad, self._before, self._update, *state):
            if tensor is not None:
                tensor.data = tensor.data.to(device)

    @property
    def update(self) -> Tensor | None:
        """What the last update added, rounding included. It is computed on first use."""
        if self._before is not None:
            self.compute_updates([self])
        return self._update

    @staticmethod
    def compute_updates(slots: Iterable["ParameterSlot"]) -> None:
        """Compute the `update` of several slots, which a GPU does in one launch."""
        due = {slot: slot._before for slot in slots if slot._before is not None}
        updates = foreach.sub([slot.parameter for slot in due], list(due.values()))
        for slot, update in zip(due, updates, strict=True):
            slot._before, slot._update = None, update

    def tensors(self) -> dict[str, Tensor]:
        """Return whichever exist of the value, gradient, update and optimizer buffers."""
        own = {WEIGHT: self.parameter.detach(), GRADIENT: self.parameter.grad, UPDATE: self.update}
        items = (own | self.optimizer_state).items()
        return {name: tensor for name, tensor in items if tensor is not None and name != "step"}

    def element(self, index: tuple[int, ...]) -> list[Tensor]:
        """Copy one element's value and, if it is being trained, its gradient and update."""
        value, grad = self.parameter.detach()[index].clone(), self.parameter.grad
        if grad is None or not self.is_trained:
            return [value]
        before, update = self._before, self._update
        change = value - before[index] if before is not None else update[index].clone()  # type: ignore[index]
        return [value, grad[index].clone(), change]

    def update_on_host(self) -> Tensor | None:
        """Compute `update` on the CPU, so that it takes no GPU memory."""
        before = self._before
        return self._update if before is None else self.parameter.detach().cpu() - before.cpu()

    @property
    def is_trained(self) -> bool:
        return self._before is not None or self._update is not None


class WeightStore:
    """The slots that the network uses, and the trained ones that recent edits have displaced."""

    def __init__(self, state: RunState) -> None:
        self._slots: dict[_SizedKey, ParameterSlot] = {}
        """The slots, in order of last use."""
        buffers = ((key, state.buffers[key]) for key in _oldest_first(state.buffers))
        self._buffers = {_parse_key(key, tensor): engine.tensor(tensor) for key, tensor in buffers}
        slots = {}
        for key in _oldest_first(state.weights):
            slot = slots[key] = ParameterSlot(nn.Parameter(engine.tensor(state.weights[key])))
            self._slots[_parse_key(key, state.weights[key])] = slot
            if key in state.gradients:
                slot.parameter.grad = engine.tensor(state.gradients[key])
            if key in state.updates:
                slot._update = engine.tensor(state.updates[key])
        for name, stored in state.optimizer.items():
            key, _, part = name.partition("/")
            if key in slots:
                slots[key].optimizer_state[part] = engine.tensor(stored)

    def move(self, device: str) -> None:
        for slot in self._slots.values():
            slot.move(device)
        for buffer in self._buffers.values():
            buffer.data = buffer.data.to(device)

    def clear_optimizer_state(self, is_affected: Callable[[str], bool] = bool) -> None:
        """Clear the state of every parameter, or of those whose key passes a test."""
        for (key, _), slot in self._slots.items():
            if is_affected(key):
                slot.optimizer_state.clear()

    def drop_untrained(self) -> None:
        """Drop untrained slots. The seed recreates them, with the settings that apply by then."""
        self._slots = {key: slot for key, slot in self._slots.items() if slot.is_trained}

    def rename(self, keys: Mapping[str, str]) -> None:
        self._slots = _rename_keys(self._slots, keys)
        self._buffers = _rename_keys(self._buffers, keys)

    def copy(self, sources: Mapping[str, str]) -> None:
        """Give each key a copy of another's trained values, unless it has some of its own."""
        trained = {key: slot for (key, _), slot in self._slots.items() if slot.is_trained}
        buffers = {key: tensor for (key, _), tensor in self._buffers.items()}
        for key, source in sources.items():
            if source in trained and key not in trained:
                slot = ParameterSlot(nn.Parameter(trained[source].parameter.detach().clone()))
                slot.inherit(trained[source], 1)
                self._slots[key, tuple(slot.parameter.shape)] = slot
            if source in buffers and key not in buffers:
                self._buffers[key, tuple(buffers[source].shape)] = buffers[source].clone()

    def reorder(self, key: str, axis: int, order: Sequence[int]) -> None:
        """Permute a parameter or a buffer, and its larger sizes that an undo may bring back."""
        for (each, shape), slot in self._slots.items():
            if each == key and shape[axis] >= len(order):
                slot.reorder(axis, order)
        for (each, shape), buffer in self._buffers.items():
            if each == key and shape[axis] >= len(order):
                _reorder(buffer, axis, order)

    def find(self, spec: ParameterSpec) -> ParameterSlot | None:
        return self._slots.get((spec.key, spec.shape))

    def attach(self, net: WithExtraState, plan: Plan) -> dict[ParameterSpec, ParameterSlot]:
        """Give a new network the stored weights that fit it, and store its own for the rest."""
        used = {}
        net.extra_state = {x.name: x.alias_of or self._unused_tensor(x) for x in plan.extra_state}
        latest_buffers = {key: tensor for (key, _), tensor in self._buffers.items()}
        latest = {key: slot for (key, _), slot in self._slots.items() if slot.is_trained}
        for spec in plan.buffers:
            layer, name = _find_module(net, spec)
            buffer = self._buffers.pop((spec.key, spec.shape), getattr(layer, name))
            if (other := latest_buffers.get(spec.key, buffer)) is not buffer:
                _copy_overlap(buffer, other, 1)
            self._buffers[spec.key, spec.shape] = buffer
            setattr(layer, name, buffer)
        for spec in plan.parameters:
            layer, name = _find_module(net, spec)
            slot = self._slots.pop((spec.key, spec.shape), None)
            # Until it has been trained, a parameter follows its layer's choice of initialization.
            if slot is None or (slot.init not in (None, spec.init) and not slot.is_trained):
                slot = ParameterSlot(getattr(layer, name))
            if (resized := latest.get(spec.key, slot)) is not slot:
                slot.inherit(resized, spec.num_chunks)
            slot.configure(spec)
            setattr(layer, name, slot.parameter)
            used[spec] = slot
        room = _MAX_DISPLACED_BYTES
        for key, slot in reversed(list(self._slots.items())):
            if slot.is_trained:
                room -= slot.parameter.numel() * slot.parameter.element_size()
            if room < 0 or not slot.is_trained:
                del self._slots[key]
        self._slots |= {(spec.key, spec.shape): slot for spec, slot in used.items()}
        return used

    def _unused_tensor(self, entry: ExtraEntry) -> Tensor:
        if (key := (entry.key, entry.shape)) not in self._buffers:
            self._buffers[key] = engine.from_numpy(np.zeros(entry.shape, entry.dtype))
        return self._buffers[key]

    def to_state(self, plan: Plan) -> RunState:
        """Copy every array, displaced ones too, so that a restored run handles any edit alike."""
        used = plan.stored_tensors if plan.program else []
        slots, buffers = _by_stored_name(self._slots, used), _by_stored_name(self._buffers, used)

        def table(tensors: Iterable[tuple[str, Tensor | None]]) -> Arrays:
            return {key: to_numpy(tensor) for key, tensor in tensors if tensor is not None}

        return RunState(
            weights=table((key, slot.parameter) for key, slot in slots.items()),
            gradients=table((key, slot.parameter.grad) for key, slot in slots.items()),
            updates=table((key, slot.update_on_host()) for key, slot in slots.items()),
            buffers=table(buffers.items()),
            optimizer=table(
                (f"{key}/{name}", value)
                for key, slot in slots.items()
                for name, value in slot.optimizer_state.items()
            ),
        )


def _oldest_first(names: Iterable[str]) -> list[str]:
    """Sort stored names: displaced arrays by their age prefix, and then those in use."""
    return sorted(names, key=lambda name: ("@" not in name, len(name.split("@")[0]), name))


def _copy_overlap(target: Tensor, source: Tensor, num_chunks: int) -> None:
    """Copy what two sizes of a tensor have in common.

    Leading rows and columns correspond, within each of `num_chunks` stacked matrices. Kernels are
    aligned by their centres.
    """
    if target.ndim != source.ndim or not target.ndim or len(source) % num_chunks:
        return
    parts = [x.detach().unflatten(0, (num_chunks, -1)) for x in (target, source.to(target.device))]
    for axis in range(1, parts[0].ndim):
        size = min(tensor.size(axis) for tensor in parts)
        parts = [x.narrow(axis, (x.size(axis) - size) // 2 if axis > 2 else 0, size) for x in parts]
    parts[0].copy_(parts[1])


def _reorder(tensor: Tensor, axis: int, order: Sequence[int]) -> None:
    leading = tensor.detach().narrow(axis, 0, len(order))
    leading.copy_(leading.index_select(axis, engine.tensor(order, device=tensor.device)))


def _parse_key(name: str, array: np.ndarray) -> _SizedKey:
    return name.rpartition("@")[2], array.shape


def _by_stored_name(
    table: Mapping[_SizedKey, T], specs: Iterable[ParameterSpec | ExtraEntry]
) -> dict[str, T]:
    """Key a table as a file does: a displaced entry gets its age as a prefix."""
    used = {(spec.key, spec.shape) for spec in specs}
    return {
        sized_key[0] if sized_key in used else f"{age}@{sized_key[0]}": value
        for age, (sized_key, value) in enumerate(table.items())
    }


def _find_module(net: nn.Module, spec: ParameterSpec) -> tuple[nn.Module, str]:
    module, _, name = spec.name.rpartition(".")
    return net.get_submodule(module), name


def _rename_keys(table: Mapping[_SizedKey, T], new_keys: Mapping[str, str]) -> dict[_SizedKey, T]:
    kept = {(key, shape): x for (key, shape), x in table.items() if key not in new_keys}
    moved = {(new_keys[key], shape): x for (key, shape), x in table.items() if key in new_keys}
    return kept | moved
