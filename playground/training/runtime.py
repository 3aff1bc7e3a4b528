"""What is built from a finished plan: the network, its loss and its optimizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from itertools import groupby
from typing import Any

from numpy.typing import NDArray

import engine
from engine import Tensor, nn
from playground.model.planning.plan import Plan
from playground.training.devices import CPU
from playground.training.network import PlannedNetwork, build_layer
from playground.training.state import Arrays
from playground.training.weights import WeightStore, to_numpy


class ForwardMode(Enum):
    """How a network is run to be looked at."""

    EVAL = "as in testing"
    TRAIN_NO_DROPOUT = "as in training, but without dropout"
    TRAIN = "as in training"


class Runtime:
    def __init__(self, plan: Plan, store: WeightStore, device: str) -> None:
        self.program, self.device = plan.require_program(), device
        self.plan, seed = plan, plan.document.training.seed
        self.net = PlannedNetwork(self.program.network, seed)
        self.slots = store.attach(self.net, plan)
        store.move(device)
        self.buffers = list(self.net.buffers())
        self.criterion = build_layer(self.program.loss, seed)
        self.trainable = {spec: slot for spec, slot in self.slots.items() if not spec.frozen}
        self.trainable_layers = {
            path: list(specs) for path, specs in groupby(self.trainable, key=lambda spec: spec.path)
        }
        """The parameters of each layer that learns."""
        self._weights = [slot.parameter for slot in self.trainable.values()]
        self.optimizer = plan.document.optimizer.call().build(self._weights)
        self.optimizer.state.update(
            {x.parameter: x.optimizer_state for x in self.trainable.values()}
        )
        self._modules = list(self.net.modules())
        self._norms = [x for x in self._modules if isinstance(x, nn.BatchNorm1d | nn.BatchNorm2d)]

    @contextmanager
    def inspecting(
        self, mode: ForwardMode = ForwardMode.EVAL, *, gradients: bool = False
    ) -> Iterator[PlannedNetwork]:
        """The network, in a state in which running it leaves its running statistics alone."""
        tracking = [norm.track_running_stats for norm in self._norms]
        for module in self._modules:
            module.training = mode is ForwardMode.TRAIN
        for norm in self._norms:
            norm.training, norm.track_running_stats = mode is not ForwardMode.EVAL, False
        try:
            with engine.set_grad_enabled(gradients):
                yield self.net
        finally:
            for module in self._modules:
                module.training = True
            for norm, tracks in zip(self._norms, tracking, strict=True):
                norm.track_running_stats = tracks

    def predict(self, x: NDArray[Any]) -> NDArray[Any]:
        """Compute the network's outputs for prepared inputs, in evaluation mode."""
        with self.inspecting() as net:
            return to_numpy(net(engine.tensor(x, device=self.device)))

    def weights(self) -> Arrays:
        """Copy the network's `state_dict` into arrays."""
        return {name: to_numpy(tensor) for name, tensor in self.net.state_dict().items()}

    def target(self, x: Tensor, y: Tensor) -> Tensor:
        return x if self.program.reconstructs else y

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return self.program.criterion.forward(self.criterion, output, target)  # type: ignore[no-any-return]

    def predicted_class(self, output: Tensor) -> Tensor:
        """The class that each output stands for."""
        return self.program.criterion.predict_class(self.criterion, output)  # type: ignore[no-any-return]

    def objective(self, loss: Tensor) -> Tensor:
        """What is differentiated. The loss that is shown leaves the penalty out."""
        l1 = self.plan.document.training.l1
        return loss + l1 * sum(weight.abs().sum() for weight in self._weights) if l1 else loss

    def update(self, rate: float) -> None:
        """Apply the gradients. If memory runs out, it does so before anything has changed."""
        befores = [weight.detach().clone() for weight in self._weights]
        with self._clipped_gradients():
            self._reserve_memory()
            for slot, before in zip(self.trainable.values(), befores, strict=True):
                slot.remember_before_update(before)
            self.optimizer.param_groups[0]["lr"] = rate
            self.optimizer.step()

    @contextmanager
    def _clipped_gradients(self) -> Iterator[None]:
        """The true gradients come back afterwards, for they are what there is to see."""
        training, true = self.plan.document.training, [weight.grad for weight in self._weights]
        if training.clip_value is None and training.clip_norm is None:
            yield
            return
        try:
            for weight, grad in zip(self._weights, true, strict=True):
                weight.grad = None if grad is None else grad.clone()
            if training.clip_value is not None:
                nn.utils.clip_grad_value_(self._weights, training.clip_value)
            if training.clip_norm is not None:
                nn.utils.clip_grad_norm_(self._weights, training.clip_norm)
            yield
        finally:
            for weight, grad in zip(self._weights, true, strict=True):
                weight.grad = grad

    def _reserve_memory(self) -> None:
        """Take and give back as much of the GPU as the optimizer's state has yet to take."""
        if self.device != CPU:
            count = len(self.plan.document.optimizer.buffers)
            slots = self.trainable.values()
            missing = ((x, count - len(x.optimizer_state.keys() - {"step"})) for x in slots)
            held = [engine.empty_like(slot.parameter) for slot, n in missing for _ in range(n)]
            del held
