"""One objective's part of a step: its gradients, their clipping, and its optimizer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import engine
from engine import Tensor, foreach, nn
from playground.model.planning.plan import Plan
from playground.model.planning.planned import ParameterSpec
from playground.model.planning.program import PlannedObjective, weighted_sum
from playground.training.devices import CPU
from playground.training.weights import ParameterSlot


class Updater:
    """Trains the parameters of one objective, and leaves every other's gradient as it is."""

    def __init__(
        self,
        plan: Plan,
        objective: PlannedObjective,
        trainable: Mapping[ParameterSpec, ParameterSlot],
        device: str,
    ) -> None:
        self.objective, self._training, self._device = objective, plan.document.training, device
        self.slots = {
            x: slot for x, slot in trainable.items() if x.weights_path in objective.trains
        }
        self._weights = [slot.parameter for slot in self.slots.values()]
        self._others = [slot.parameter for x, slot in trainable.items() if x not in self.slots]
        self.optimizer = objective.optimizer.call().build(self._weights)
        for slot in self.slots.values():
            self.optimizer.state[slot.parameter] = slot.optimizer_state

    @contextmanager
    def others_frozen(self) -> Iterator[None]:
        """Keep the other objectives' parameters out of a forward pass's graph."""
        for parameter in self._others:
            parameter.requires_grad = False
        try:
            yield
        finally:
            for parameter in self._others:
                parameter.requires_grad = True

    def total(self, losses: Sequence[Tensor]) -> Tensor:
        return weighted_sum(self.objective.losses, losses)  # type: ignore[no-any-return]

    def with_penalty(self, loss: Tensor) -> Tensor:
        """Add the L1 penalty to the loss. This is differentiated, but the loss alone is shown."""
        l1 = self._training.l1
        return loss + l1 * sum(weight.abs().sum() for weight in self._weights) if l1 else loss

    @property
    def has_gradients(self) -> bool:
        return any(weight.grad is not None for weight in self._weights)

    def update(self, lr: float) -> None:
        """Apply the gradients. If memory runs out, it does so before anything has changed."""
        old_weights = foreach.clone(self._weights)
        with self._clipped_gradients():
            self._reserve_memory()
            for slot, old in zip(self.slots.values(), old_weights, strict=True):
                slot.remember_before_update(old)
            self.optimizer.param_groups[0]["lr"] = lr
            self.optimizer.step()

    def prepare_undo(self) -> list[Callable[[], None]]:
        """Return the calls that take the next update back, should a later objective fail."""
        return [slot.prepare_undo() for slot in self.slots.values()]

    @contextmanager
    def _clipped_gradients(self) -> Iterator[None]:
        """Clip the gradients for an update, then restore the originals, which the views show."""
        training, unclipped = self._training, [weight.grad for weight in self._weights]
        if training.clip_value is None and training.clip_norm is None:
            yield
            return
        try:
            copies = iter(foreach.clone([grad for grad in unclipped if grad is not None]))
            for weight, grad in zip(self._weights, unclipped, strict=True):
                weight.grad = None if grad is None else next(copies)
            if training.clip_value is not None:
                nn.utils.clip_grad_value_(self._weights, training.clip_value)
            if training.clip_norm is not None:
                nn.utils.clip_grad_norm_(self._weights, training.clip_norm)
            yield
        finally:
            for weight, grad in zip(self._weights, unclipped, strict=True):
                weight.grad = grad

    def _reserve_memory(self) -> None:
        """Allocate and free as much GPU memory as the optimizer's state is about to need."""
        if self._device != CPU:
            count, slots = len(self.objective.optimizer.buffers), self.slots.values()
            missing = ((x, count - len(x.optimizer_state.keys() - {"step"})) for x in slots)
            reserved = [engine.empty_like(slot.parameter) for slot, n in missing for _ in range(n)]
            del reserved
