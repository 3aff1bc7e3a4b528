"""The objects that are built from a finished plan: the network, and each objective's optimizer."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

import engine
from engine import Tensor, nn
from playground.data.source import INPUT_FIELD
from playground.errors import UserError
from playground.layers import ForwardContext, helpers
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, PlannedGraph
from playground.model.planning.program import Head
from playground.training.batches import Batch, batch_size
from playground.training.devices import CPU
from playground.training.network import NoiseKey, OutputRecorder, PlannedNetwork, inspection_noise
from playground.training.state import Arrays
from playground.training.updater import Updater
from playground.training.weights import WeightStore, to_numpy


class ForwardMode(Enum):
    """How dropout and batch normalization behave in a pass that only inspects the network."""

    EVAL = "as in testing"
    TRAIN_NO_DROPOUT = "as in training, but without dropout"
    TRAIN = "as in training"


class Runtime:
    """A plan's network and optimizers, attached to a run's weights on one device."""

    def __init__(self, plan: Plan, store: WeightStore, device: str) -> None:
        self.program, self.device = plan.require_program(), device
        self.plan, self._seed = plan, plan.document.training.seed
        self.net = PlannedNetwork(self.program.network, self._seed)
        self.slots = store.attach(self.net, plan)
        store.move(device)
        if device != CPU:
            self.net.to(device)  # For the buffers that are no part of a run's state.
        self.buffers = [attrgetter(x.name)(self.net) for x in plan.buffers if not x.is_bare]
        """The running statistics."""
        self.trainable = {spec: slot for spec, slot in self.slots.items() if not spec.frozen}
        self.trainable_layers = {
            path: list(specs) for path, specs in groupby(self.trainable, key=lambda spec: spec.path)
        }
        """The parameters of each layer that is not frozen."""
        self.updaters = [Updater(plan, x, self.trainable, device) for x in self.program.objectives]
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

    def run(
        self,
        graph: PlannedGraph,
        values: Mapping[Any, Tensor],
        key: NoiseKey | None = None,
        recorder: OutputRecorder | None = None,
    ) -> list[Tensor]:
        """Compute a graph's results from a batch, or from whatever else are its `arguments`."""
        given = {ref: values[ref].to(self.device) for ref in graph.arguments}
        key = key or inspection_noise(self._seed)
        return self.net.forward(graph, given, batch_size(values), key, recorder)

    def node_outputs(
        self, batch: Batch, mode: ForwardMode = ForwardMode.EVAL, graph: PlannedGraph | None = None
    ) -> dict[OutputPort, Tensor]:
        """Run a batch, and return every output of a graph: by default, all but the losses."""
        with self.inspecting(mode):
            self.run(graph or self.program.activations, batch, None, recorder := OutputRecorder())
        return recorder.outputs

    def weights(self) -> Arrays:
        """Copy the network's `state_dict` into arrays."""
        return {name: to_numpy(tensor) for name, tensor in self.net.state_dict().items()}

    # Predictions. Any classes lie along the last axis.

    @property
    def head(self) -> Head:
        if self.program.head is None:
            advice = "Use sample to see what it generates." if self.program.sampler else ""
            raise UserError(
                f"No loss compares an output with the data, so none predicts. {advice}".strip()
            )
        return self.program.head

    def head_output(
        self, batch: Batch, key: NoiseKey | None = None, head: Head | None = None
    ) -> Tensor:
        """Compute a head's output in evaluation mode. A decoder is given only its own tokens."""
        head = head or self.head
        with self.inspecting():
            if not head.decodes:
                return self.as_prediction(self.run(head.graph, batch, key)[0], head)
            ids = engine.zeros(
                batch_size(batch), *head.target.shape, dtype=engine.int64, device=self.device
            )
            batch = {name: x.to(self.device) for name, x in batch.items()}
            return helpers.decode_greedily(
                lambda y: self.run(head.graph, {**batch, head.field: y}, key)[0], ids
            )

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Compute `head_output` for prepared inputs, if it needs no other field."""
        return to_numpy(self.head_output({INPUT_FIELD: engine.tensor(x)}))

    def as_prediction(self, output: Tensor, head: Head) -> Tensor:
        """Convert what a head's loss gets: to scores with the classes last, or to values."""
        criterion = head.criterion
        convert = criterion.classes_last if head.is_classification else criterion.predict_values
        return convert(loss_context(head), output)  # type: ignore[no-any-return]

    def predicted_class(self, output: Tensor, head: Head | None = None) -> Tensor:
        head = head or self.head
        return head.criterion.predict_class(loss_context(head), output)  # type: ignore[no-any-return]


def loss_context(head: Head) -> ForwardContext:
    """The context for a loss's methods that interpret an output, which use no module."""
    return head.loss.context(None, helpers)
