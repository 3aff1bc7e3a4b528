"""Weights that outlive edits. They belong to a node's id, not to any one build of the network."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from numpy.typing import NDArray

import engine
from engine import Tensor, nn
from playground.model.layers import Shape
from playground.model.plan import ParameterSpec, Plan
from playground.training.readings import Readings
from playground.training.state import Arrays, RunState

# Trained weights that an edit has displaced are kept up to this size, so that undo restores them.
_SHELF_BYTES = 256 * 2**20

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
    _before: Tensor | None = None
    _update: Tensor | None = None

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

    def find(self, spec: ParameterSpec) -> Slot | None:
        return self._slots.get((spec.key, spec.shape))

    def attach(self, net: nn.Module, specs: Iterable[ParameterSpec]) -> dict[ParameterSpec, Slot]:
        """Give a new network the weights that fit it, and adopt its own for the rest."""
        used = {}
        for spec in specs:
            layer, name = net.get_submodule(spec.layer), spec.name.rpartition(".")[2]
            slot = self._slots.pop((spec.key, spec.shape), None) or Slot(getattr(layer, name))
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

        def table(tensors: Iterable[tuple[str, Tensor | None]]) -> Arrays:
            return {key: host(tensor) for key, tensor in tensors if tensor is not None}

        return RunState(
            weights=table((key, slot.parameter) for key, slot in slots.items()),
            gradients=table((key, slot.parameter.grad) for key, slot in slots.items()),
            updates=table((key, slot.update_on_host()) for key, slot in slots.items()),
            optimizer=table(
                (f"{key}/{name}", value)
                for key, slot in slots.items()
                for name, value in slot.optimizer_state.items()
            ),
        )
