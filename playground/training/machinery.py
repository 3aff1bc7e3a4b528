"""What is built from a finished plan: the network, its loss and its optimizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from itertools import groupby

import engine
from engine import Tensor, nn
from playground.model.plan import Plan
from playground.training.devices import CPU
from playground.training.network import PlannedNetwork, build
from playground.training.weights import Weights


class Mode(Enum):
    """How a network is run to be looked at."""

    TESTING = "as in testing"
    STEADY = "as in training, but without dropout"
    TRAINING = "as in training"


class Machinery:
    def __init__(self, plan: Plan, store: Weights, device: str) -> None:
        self.program, self.device = plan.finished(), device
        self.plan, seed = plan, plan.document.training.seed
        self.net = PlannedNetwork(self.program.network, seed)
        self.slots = store.attach(self.net, plan)
        store.move(device)
        self.buffers = list(self.net.buffers())
        self.criterion = build(self.program.loss, seed)
        self.learning = {spec: slot for spec, slot in self.slots.items() if not spec.frozen}
        self.layers = {
            path: list(specs) for path, specs in groupby(self.learning, key=lambda spec: spec.path)
        }
        """The parameters of each layer that learns."""
        self._weights = [slot.parameter for slot in self.learning.values()]
        self.optimizer = plan.document.optimizer.call().make(self._weights)
        self.optimizer.state.update(
            {x.parameter: x.optimizer_state for x in self.learning.values()}
        )
        self._modules = list(self.net.modules())
        self._norms = [x for x in self._modules if isinstance(x, nn.BatchNorm1d | nn.BatchNorm2d)]

    @contextmanager
    def looking(
        self, mode: Mode = Mode.TESTING, *, gradients: bool = False
    ) -> Iterator[PlannedNetwork]:
        """The network, in a state in which running it leaves its running statistics alone."""
        tracking = [norm.track_running_stats for norm in self._norms]
        for module in self._modules:
            module.training = mode is Mode.TRAINING
        for norm in self._norms:
            norm.training, norm.track_running_stats = mode is not Mode.TESTING, False
        try:
            with engine.set_grad_enabled(gradients):
                yield self.net
        finally:
            for module in self._modules:
                module.training = True
            for norm, tracks in zip(self._norms, tracking, strict=True):
                norm.track_running_stats = tracks

    def target(self, x: Tensor, y: Tensor) -> Tensor:
        return x if self.program.reconstructs else y

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return self.program.criterion.apply(self.criterion, output, target)  # type: ignore[no-any-return]

    def choose(self, output: Tensor) -> Tensor:
        """The class that each output stands for."""
        return self.program.criterion.choose(self.criterion, output)  # type: ignore[no-any-return]

    def objective(self, loss: Tensor) -> Tensor:
        """What is differentiated. The loss that is shown leaves the penalty out."""
        l1 = self.plan.document.training.l1
        return loss + l1 * sum(weight.abs().sum() for weight in self._weights) if l1 else loss

    def update(self, rate: float) -> None:
        """Apply the gradients. If memory runs out, it does so before anything has changed."""
        befores = [weight.detach().clone() for weight in self._weights]
        with self._clipped_gradients():
            self._reserve_memory()
            for slot, before in zip(self.learning.values(), befores, strict=True):
                slot.about_to_update(before)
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
            slots = self.learning.values()
            missing = ((x, count - len(x.optimizer_state.keys() - {"step"})) for x in slots)
            held = [engine.empty_like(slot.parameter) for slot, n in missing for _ in range(n)]
            del held
