"""Weights that outlive edits. They belong to a node's id, not to any one build of the network."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import engine
from engine import Tensor, nn
from playground.errors import UserError
from playground.layers import Shape, format_shape
from playground.model.planning.plan import ParameterSpec, Plan
from playground.training.state import Arrays, RunState

# Trained weights that an edit has displaced are kept up to this size, so that undo restores them.
_SHELF_BYTES = 256 * 2**20
_MOST_FAULTS = 20

MAX_WEIGHT = 3.4e38

T = TypeVar("T")
WEIGHT, GRADIENT, UPDATE = "weight", "gradient", "update"


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """A copy of a tensor's values. Taking it changes nothing about the tensor."""
    with engine.no_grad():
        return tensor.to("cpu", copy=True).numpy()  # type: ignore[no-any-return]


@dataclass(eq=False)
class ParameterSlot:
    """One parameter, and everything that training has attached to it."""

    parameter: nn.Parameter
    optimizer_state: dict[str, Any] = field(default_factory=dict)
    init: str | None = None
    _before: Tensor | None = None
    _update: Tensor | None = None

    def configure(self, spec: ParameterSpec) -> None:
        self.init, self.parameter.requires_grad = spec.init, not spec.frozen
        if spec.frozen and self.is_trained:
            self._before, self._update = None, engine.zeros_like(self.parameter)
        if spec.frozen:
            self.parameter.grad = None

    def set(self, index: tuple[int, ...], value: float) -> None:
        self.mark_trained()
        self.parameter.data[index] = value

    def inherit(self, other: "ParameterSlot", stacked: int) -> None:
        """Take over what overlaps from the same parameter at another size."""
        self.mark_trained()
        _copy_overlap(self.parameter, other.parameter, stacked)
        state, self.optimizer_state = self.optimizer_state, {}
        for name, values in other.optimizer_state.items():
            if name == "step":
                self.optimizer_state[name] = values.clone()
            else:
                self.optimizer_state[name] = state.get(name, engine.zeros_like(self.parameter))
                _copy_overlap(self.optimizer_state[name], values, stacked)

    def mark_trained(self) -> None:
        """It no longer follows from the seed, so it counts as trained."""
        if self.update is None:
            self._update = engine.zeros_like(self.parameter)

    def remember_before_update(self, before: Tensor) -> None:
        self._before, self._update = before, None

    def move(self, device: str) -> None:
        state = (each for name, each in self.optimizer_state.items() if name != "step")
        for each in (self.parameter, self.parameter.grad, self._before, self._update, *state):
            if each is not None:
                each.data = each.data.to(device)

    @property
    def update(self) -> Tensor | None:
        """What the last update really added, rounding included. Worked out only if looked at."""
        if self._update is None and self._before is not None:
            self._before, self._update = None, self.parameter.detach() - self._before
        return self._update

    def tensors(self) -> dict[str, Tensor]:
        """Whichever it has of its value, its gradient, its update and the optimizer's buffers."""
        own = {WEIGHT: self.parameter.detach(), GRADIENT: self.parameter.grad, UPDATE: self.update}
        every = (own | self.optimizer_state).items()
        return {name: each for name, each in every if each is not None and name != "step"}

    def element(self, index: tuple[int, ...]) -> list[Tensor]:
        """Copies of one element's value and, if it is learning, of its gradient and update."""
        value, grad = self.parameter.detach()[index].clone(), self.parameter.grad
        if grad is None or not self.is_trained:
            return [value]
        before, update = self._before, self._update
        moved = value - before[index] if before is not None else update[index].clone()  # type: ignore[index]
        return [value, grad[index].clone(), moved]

    def update_on_host(self) -> Tensor | None:
        """`update`, without taking memory on a GPU."""
        before = self._before
        return self._update if before is None else self.parameter.detach().cpu() - before.cpu()

    @property
    def is_trained(self) -> bool:
        return self._before is not None or self._update is not None


class WeightStore:
    """Every slot that the network uses now, and the trained ones that it used lately."""

    def __init__(self, state: RunState) -> None:
        self._slots: dict[tuple[str, Shape], ParameterSlot] = {}
        """In order of last use."""
        buffers = ((key, state.buffers[key]) for key in _by_age(state.buffers))
        self._buffers = {_place(key, each): engine.tensor(each) for key, each in buffers}
        slots = {}
        for key in _by_age(state.weights):
            slot = slots[key] = ParameterSlot(nn.Parameter(engine.tensor(state.weights[key])))
            self._slots[_place(key, state.weights[key])] = slot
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

    def clear_optimizer_state(self) -> None:
        for slot in self._slots.values():
            slot.optimizer_state.clear()

    def drop_untrained(self) -> None:
        """They follow from the seed, and from their layers as those will be when next needed."""
        self._slots = {place: slot for place, slot in self._slots.items() if slot.is_trained}

    def rename(self, keys: Mapping[str, str]) -> None:
        self._slots = _renamed(self._slots, keys)
        self._buffers = _renamed(self._buffers, keys)

    def find(self, spec: ParameterSpec) -> ParameterSlot | None:
        return self._slots.get((spec.key, spec.shape))

    def attach(self, net: nn.Module, plan: Plan) -> dict[ParameterSpec, ParameterSlot]:
        """Give a new network the weights that fit it, and adopt its own for the rest."""
        used = {}
        latest_buffers = {key: each for (key, _), each in self._buffers.items()}
        latest = {key: slot for (key, _), slot in self._slots.items() if slot.is_trained}
        for spec in plan.buffers:
            layer, name = _owner(net, spec)
            buffer = self._buffers.pop((spec.key, spec.shape), getattr(layer, name))
            if (other := latest_buffers.get(spec.key, buffer)) is not buffer:
                _copy_overlap(buffer, other, 1)
            self._buffers[spec.key, spec.shape] = buffer
            setattr(layer, name, buffer)
        for spec in plan.parameters:
            layer, name = _owner(net, spec)
            slot = self._slots.pop((spec.key, spec.shape), None)
            # Until it has been trained, a parameter follows its layer's choice of how to start.
            if slot is None or (slot.init not in (None, spec.init) and not slot.is_trained):
                slot = ParameterSlot(getattr(layer, name))
            if (resized := latest.get(spec.key, slot)) is not slot:
                slot.inherit(resized, spec.num_chunks)
            slot.configure(spec)
            setattr(layer, name, slot.parameter)
            used[spec] = slot
        room = _SHELF_BYTES
        for key, slot in reversed(list(self._slots.items())):
            room -= slot.is_trained * slot.parameter.numel() * slot.parameter.element_size()
            if room < 0 or not slot.is_trained:
                del self._slots[key]
        self._slots |= {(spec.key, spec.shape): slot for spec, slot in used.items()}
        return used

    def to_state(self, plan: Plan) -> RunState:
        """Everything, so that a run that is restored behaves the same under any later edit."""
        used = (*plan.parameters, *plan.buffers) if plan.program else ()
        slots, buffers = _named(self._slots, used), _named(self._buffers, used)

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


def _by_age(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: ("@" not in name, len(name.split("@")[0]), name))


def _copy_overlap(target: Tensor, source: Tensor, stacked: int) -> None:
    """Leading rows and columns go together, within each of a stack; kernels go by their middles."""
    if target.ndim != source.ndim or not target.ndim or len(source) % stacked:
        return
    parts = [
        each.detach().unflatten(0, (stacked, -1)) for each in (target, source.to(target.device))
    ]
    for axis in range(1, parts[0].ndim):
        size = min(each.size(axis) for each in parts)
        parts = [x.narrow(axis, (x.size(axis) - size) // 2 * (axis > 2), size) for x in parts]
    parts[0].copy_(parts[1])


def _place(name: str, array: NDArray[Any]) -> tuple[str, Shape]:
    return name.rpartition("@")[2], array.shape


def _named(table: Mapping[tuple[str, Shape], T], specs: Iterable[ParameterSpec]) -> dict[str, T]:
    used = {(spec.key, spec.shape) for spec in specs}
    return {
        place[0] if place in used else f"{age}@{place[0]}": each
        for age, (place, each) in enumerate(table.items())
    }


def _owner(net: nn.Module, spec: ParameterSpec) -> tuple[nn.Module, str]:
    module, _, name = spec.name.rpartition(".")
    return net.get_submodule(module), name


def _renamed(
    table: Mapping[tuple[str, Shape], T], keys: Mapping[str, str]
) -> dict[tuple[str, Shape], T]:
    moved = {(keys[key], shape): each for (key, shape), each in table.items() if key in keys}
    return {place: each for place, each in table.items() if place[0] not in keys} | moved


def require_matching_weights(plan: Plan, weights: Arrays) -> None:
    wanted = {spec.name: spec.shape for spec in (*plan.parameters, *plan.buffers)}
    faults = [
        f"{name} ({format_shape(x)}) is missing"
        for name, x in wanted.items()
        if name not in weights
    ]
    for name, array in weights.items():
        if name not in wanted:
            faults.append(f"{name:.80} ({format_shape(array.shape)}) is not in the network")
        elif array.shape != wanted[name]:
            faults.append(
                f"{name} is {format_shape(array.shape)}, not {format_shape(wanted[name])}"
            )
        elif not np.isfinite(array).all():
            faults.append(f"{name} is not finite")
    if faults:
        more = f"; and {len(faults) - _MOST_FAULTS:,} more" * (len(faults) > _MOST_FAULTS)
        raise UserError(
            f"The weights do not fit, so none was loaded: {'; '.join(faults[:_MOST_FAULTS])}{more}."
        )
