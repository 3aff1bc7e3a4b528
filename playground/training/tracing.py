"""A forward and a backward pass that keep what every node and wire carried, and leave no trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import engine
from engine import Tensor
from playground.model.document import Path
from playground.model.plan import Step
from playground.training.machinery import Machinery, Mode
from playground.training.network import Recorder

Key = TypeVar("Key")
Inlet = tuple[Path, int]
"""A wire, by the node that it leads to and the number of the port."""


class Tracer(Recorder):
    """Gives each wire a copy of its own, so that the gradients at a fork can be told apart."""

    def __init__(self) -> None:
        super().__init__()
        self.wires: dict[Inlet, Tensor] = {}
        self.feeds: dict[Inlet, Tensor] = {}
        """What each wire is a copy of."""

    def entering(self, step: Step, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        copies = [each.clone() for each in inputs]
        self.wires |= {(step.path, port): each for port, each in enumerate(copies)}
        self.feeds |= {(step.path, port): each for port, each in enumerate(inputs)}
        return copies

    def leaving(self, step: Step, output: Tensor) -> Tensor:
        # Inputs and frozen layers have gradients too, though training never needs them.
        if output.is_floating_point() and not output.requires_grad:
            output = output.detach().requires_grad_()
        return super().leaving(step, output)


@dataclass(frozen=True)
class Gradients:
    """Token ids have none, and nor have frozen parameters."""

    outputs: Mapping[Path, Tensor]
    wires: Mapping[Inlet, Tensor]
    parameters: Mapping[str, Tensor]
    """By `ParameterSpec.key`."""


class Trace:
    """The backward pass is run only if `gradients` are asked for."""

    def __init__(self, ready: Machinery, x: Tensor, y: Tensor, mode: Mode) -> None:
        self.ready, self.mode = ready, mode
        self.x, tracer = x.to(ready.device), Tracer()
        self.target = ready.target(self.x, y.to(ready.device))
        with ready.looking(mode, gradients=True) as net:
            (self.result,) = tracer.entering(ready.program.loss, [net(self.x, tracer)])
            self.loss = ready.loss(self.result, self.target)
        self.outputs, self.wires, self.feeds = tracer.outputs, tracer.wires, tracer.feeds

    def output(self, path: Path) -> Tensor:
        """The loss's too."""
        return self.loss if path == self.ready.program.loss.path else self.outputs[path]

    def maker(self, output: Tensor) -> Path:
        """The node that computed it. A block only hands on what its last layer has."""
        return next(path for path, each in self.outputs.items() if each is output)

    def takers(self, output: Tensor) -> list[Inlet]:
        return [inlet for inlet, each in self.feeds.items() if each is output]

    def inputs(self, step: Step) -> list[Tensor]:
        return [self.wires[step.path, port] for port in range(len(step.sources))]

    @cached_property
    def gradients(self) -> Gradients:
        """Those of the loss, without any penalty."""
        return self.gradients_of(self.loss)

    def gradients_of(self, scalar: Tensor) -> Gradients:
        weights = {spec.key: slot.parameter for spec, slot in self.ready.learning.items()}
        tables = self.outputs, self.wires, weights
        wanted = [each for table in tables for each in table.values() if each.requires_grad]
        found = engine.autograd.grad(scalar, wanted, retain_graph=True, materialize_grads=True)
        by_tensor = dict(zip(wanted, found, strict=True))

        def matching(table: Mapping[Key, Tensor]) -> dict[Key, Tensor]:
            return {key: by_tensor[each] for key, each in table.items() if each.requires_grad}

        return Gradients(matching(self.outputs), matching(self.wires), matching(weights))
