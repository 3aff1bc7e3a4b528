"""The objects that are built from a finished plan: the network, its loss and its optimizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from itertools import groupby

import numpy as np

import engine
from engine import Tensor, nn
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.training.devices import CPU
from playground.training.network import OutputRecorder, PlannedNetwork, build_layer
from playground.training.state import Arrays
from playground.training.weights import WeightStore, to_numpy


class ForwardMode(Enum):
    """How dropout and batch normalization behave in a pass that only inspects the network."""

    EVAL = "as in testing"
    TRAIN_NO_DROPOUT = "as in training, but without dropout"
    TRAIN = "as in training"


class Runtime:
    """A plan's network, loss and optimizer, attached to a run's weights on one device."""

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
        """The parameters of each layer that is not frozen."""
        self._weights = [slot.parameter for slot in self.trainable.values()]
        self.optimizer = plan.document.optimizer.call().build(self._weights)
        for slot in self.trainable.values():
            self.optimizer.state[slot.parameter] = slot.optimizer_state
        self._modules = list(self.net.modules())
        self._norms = [x for x in self._modules if isinstance(x, nn.BatchNorm1d | nn.BatchNorm2d)]

    @contextmanager
    def inspecting(
        self, mode: ForwardMode = ForwardMode.EVAL, *, gradients: bool = False
    ) -> Iterator[PlannedNetwork]:
        """Put the network in a mode in which a pass leaves its running statistics unchanged."""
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

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Compute the network's outputs for prepared inputs, in evaluation mode."""
        with self.inspecting() as net:
            return to_numpy(net(engine.tensor(x, device=self.device)))

    def predict_batch(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return a batch's output in evaluation mode, and its target, both on the device."""
        x = x.to(self.device)
        with self.inspecting() as net:
            return net(x), self.target(x, y.to(self.device))

    def node_outputs(
        self, x: Tensor, mode: ForwardMode = ForwardMode.EVAL
    ) -> dict[NodePath, Tensor]:
        """Run a batch, and return the output of every node."""
        with self.inspecting(mode) as net:
            net(x.to(self.device), recorder := OutputRecorder())
        return recorder.outputs

    def weights(self) -> Arrays:
        """Copy the network's `state_dict` into arrays."""
        return {name: to_numpy(tensor) for name, tensor in self.net.state_dict().items()}

    def target(self, x: Tensor, y: Tensor) -> Tensor:
        """Return what the loss compares the output with. For an autoencoder, that is the input."""
        return x if self.program.reconstructs else y

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return self.program.criterion.forward(self.criterion, output, target)  # type: ignore[no-any-return]

    def predicted_class(self, output: Tensor) -> Tensor:
        """Return the class that each output predicts."""
        return self.program.criterion.predict_class(self.criterion, output)  # type: ignore[no-any-return]

    def objective(self, loss: Tensor) -> Tensor:
        """Add the L1 penalty to the loss. This is differentiated, but the loss alone is shown."""
        l1 = self.plan.document.training.l1
        return loss + l1 * sum(weight.abs().sum() for weight in self._weights) if l1 else loss

    def update(self, lr: float) -> None:
        """Apply the gradients. If memory runs out, it does so before anything has changed."""
        old_weights = [weight.detach().clone() for weight in self._weights]
        with self._clipped_gradients():
            self._reserve_memory()
            for slot, old in zip(self.trainable.values(), old_weights, strict=True):
                slot.remember_before_update(old)
            self.optimizer.param_groups[0]["lr"] = lr
            self.optimizer.step()

    @contextmanager
    def _clipped_gradients(self) -> Iterator[None]:
        """Clip the gradients for an update, then restore the originals, which the views show."""
        training, unclipped = self.plan.document.training, [weight.grad for weight in self._weights]
        if training.clip_value is None and training.clip_norm is None:
            yield
            return
        try:
            for weight, grad in zip(self._weights, unclipped, strict=True):
                weight.grad = None if grad is None else grad.clone()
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
        if self.device != CPU:
            count = len(self.plan.document.optimizer.buffers)
            slots = self.trainable.values()
            missing = ((x, count - len(x.optimizer_state.keys() - {"step"})) for x in slots)
            reserved = [engine.empty_like(slot.parameter) for slot, n in missing for _ in range(n)]
            del reserved
