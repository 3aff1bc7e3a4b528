"""Weights that outlive edits. They belong to a node's id, not to any one build of the network."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeVar

from numpy.typing import NDArray

import engine
from engine import Tensor, nn
from playground.model.layers import Shape
from playground.model.plan import ParameterSpec, Plan
from playground.training.readings import Readings
from playground.training.state import Arrays, RunState

# Trained weights that an edit has displaced are kept up to this size, so that undo restores them.
_SHELF_BYTES = 256 * 2**20

T = TypeVar("T")
Reader = Callable[[float], object]


def host(tensor: Tensor) -> NDArray[Any]:
    """A copy of a tensor's values. Taking it changes nothing about the tensor."""
    with engine.no_grad():
        return tensor.to("cpu", copy=True).numpy()  # type: ignore[no-any-return]


def squares(tensors: Iterable[Tensor]) -> Tensor:
    """The sum of all the elements' squares, in float64 so that it cannot overflow."""
    flat = (tensor.detach().reshape(-1).double() for tensor in tensors)
    return reduce(operator.add, (each @ each for each in flat))


@dataclass(eq=False)
class Slot:
    """One parameter, and everything that training has attached to it."""

    parameter: nn.Parameter
    optimizer_state: dict[str, Any] = field(default_factory=dict)
    start: str | None = None
    _before: Tensor | None = None
    _update: Tensor | None = None

    def use_as(self, spec: ParameterSpec) -> None:
        self.start, self.parameter.requires_grad = spec.start, not spec.frozen
        if spec.frozen and self.trained:
            self._before, self._update = None, engine.zeros_like(self.parameter)
        if spec.frozen:
            self.parameter.grad = None

    def about_to_update(self, before: Tensor) -> None:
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

    def update_on_host(self) -> Tensor | None:
        """The same, without taking memory on a GPU."""
        before = self._before
        return self._update if before is None else self.parameter.detach().cpu() - before.cpu()

    @property
    def trained(self) -> bool:
        return self._before is not None or self._update is not None


def measure_gradient(slots: Iterable[Slot], readings: Readings, then: Reader) -> None:
    """Give `then` the norm of the slots' gradients, if they have any."""
    if grads := [slot.parameter.grad for slot in slots if slot.parameter.grad is not None]:
        readings.take(lambda total: then(math.sqrt(total)), squares(grads))


def measure_update(slots: Iterable[Slot], readings: Readings, then: Reader) -> None:
    """Give `then` ‖update‖ / ‖weight before it‖, if there has been an update."""

    def divide(moved: float, before: float) -> None:
        then(math.sqrt(moved / before) if before else math.inf * moved if moved else 0.0)

    if pairs := [(x.parameter.detach(), x.update) for x in slots if x.update is not None]:
        moved, before = squares(step for _, step in pairs), squares(w - step for w, step in pairs)
        readings.take(divide, moved, before)


class Weights:
    """Every slot that the network uses now, and the trained ones that it used lately."""

    def __init__(self, state: RunState) -> None:
        self._slots: dict[tuple[str, Shape], Slot] = {}
        """In order of last use."""
        self._buffers = {(k, v.shape): engine.tensor(v) for k, v in state.buffers.items()}
        for key, values in state.weights.items():
            slot = self._slots[key, values.shape] = Slot(nn.Parameter(engine.tensor(values)))
            if key in state.gradients:
                slot.parameter.grad = engine.tensor(state.gradients[key])
            if key in state.updates:
                slot._update = engine.tensor(state.updates[key])
            for name, stored in state.optimizer.items():
                if name.startswith(f"{key}/"):
                    slot.optimizer_state[name.removeprefix(f"{key}/")] = engine.tensor(stored)

    def move(self, device: str) -> None:
        for slot in self._slots.values():
            slot.move(device)
        for buffer in self._buffers.values():
            buffer.data = buffer.data.to(device)

    def forget_optimizer(self) -> None:
        for slot in self._slots.values():
            slot.optimizer_state.clear()

    def rename(self, keys: Mapping[str, str]) -> None:
        self._slots = _renamed(self._slots, keys)
        self._buffers = _renamed(self._buffers, keys)

    def find(self, spec: ParameterSpec) -> Slot | None:
        return self._slots.get((spec.key, spec.shape))

    def attach(self, net: nn.Module, plan: Plan) -> dict[ParameterSpec, Slot]:
        """Give a new network the weights that fit it, and adopt its own for the rest."""
        used = {}
        for spec in plan.buffers:
            layer, name = _owner(net, spec)
            setattr(
                layer, name, self._buffers.setdefault((spec.key, spec.shape), getattr(layer, name))
            )
        for spec in plan.parameters:
            layer, name = _owner(net, spec)
            slot = self._slots.pop((spec.key, spec.shape), None)
            # Until it has been trained, a parameter follows its layer's choice of how to start.
            if slot is None or (slot.start not in (None, spec.start) and not slot.trained):
                slot = Slot(getattr(layer, name))
            slot.use_as(spec)
            setattr(layer, name, slot.parameter)
            used[spec] = slot
        room = _SHELF_BYTES
        for key, slot in reversed(list(self._slots.items())):
            room -= slot.trained * slot.parameter.numel() * slot.parameter.element_size()
            if room < 0 or not slot.trained:
                del self._slots[key]
        self._slots |= {(spec.key, spec.shape): slot for spec, slot in used.items()}
        return used

    def stored(self, plan: Plan) -> RunState:
        """The weights of the nodes that still exist: those that fit, or else the last used."""
        nodes = {str(node.id) for node in plan.document.graph.nodes}
        slots = {key: slot for (key, _), slot in self._slots.items() if key.split(".")[0] in nodes}
        slots |= {spec.key: slot for spec in plan.parameters if (slot := self.find(spec))}

        buffers = {k: each for (k, _), each in self._buffers.items() if k.split(".")[0] in nodes}
        fitting = ((spec.key, self._buffers.get((spec.key, spec.shape))) for spec in plan.buffers)

        def table(tensors: Iterable[tuple[str, Tensor | None]]) -> Arrays:
            return {key: host(tensor) for key, tensor in tensors if tensor is not None}

        return RunState(
            weights=table((key, slot.parameter) for key, slot in slots.items()),
            gradients=table((key, slot.parameter.grad) for key, slot in slots.items()),
            updates=table((key, slot.update_on_host()) for key, slot in slots.items()),
            buffers=table((*buffers.items(), *fitting)),
            optimizer=table(
                (f"{key}/{name}", value)
                for key, slot in slots.items()
                for name, value in slot.optimizer_state.items()
            ),
        )


def _owner(net: nn.Module, spec: ParameterSpec) -> tuple[nn.Module, str]:
    module, _, name = spec.name.rpartition(".")
    return net.get_submodule(module), name


def _renamed(
    table: Mapping[tuple[str, Shape], T], keys: Mapping[str, str]
) -> dict[tuple[str, Shape], T]:
    moved = {(keys[key], shape): each for (key, shape), each in table.items() if key in keys}
    return {place: each for place, each in table.items() if place[0] not in keys} | moved


def regrouped(before: Plan, after: Plan) -> list[tuple[ParameterSpec, ParameterSpec]]:
    """If an edit only moved layers into a block or out of one: each old spec with its new one."""

    def only_in(plan: Plan, other: Plan) -> list[ParameterSpec]:
        keys = {spec.key for spec in (*other.parameters, *other.buffers)}
        return [spec for spec in (*plan.parameters, *plan.buffers) if spec.key not in keys]

    def same(old: ParameterSpec, new: ParameterSpec) -> bool:
        alike = before.steps[old.path].layer == after.steps[new.path].layer
        moved = len(old.path) != len(new.path)
        return alike and moved and (old.member, old.shape) == (new.member, new.shape)

    gone, come = only_in(before, after), only_in(after, before)
    return (
        list(zip(gone, come, strict=True))
        if len(gone) == len(come) and all(map(same, gone, come))
        else []
    )
