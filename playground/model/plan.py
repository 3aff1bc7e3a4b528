"""What a document means: order, shapes, parameters and problems. Runner and exports read this."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod

from playground.data import Description
from playground.errors import UserError
from playground.model.document import Document, Node, Path
from playground.model.layers import Call, Loss, Shape, Signal


def key_of(path: Path) -> str:
    """A node's name in stored weights and history. Unlike its shown name, it never changes."""
    return ".".join(map(str, path))


@dataclass(frozen=True)
class Problem:
    """`path` is empty for a problem of the whole graph. One that is not `blocking` is advice."""

    path: Path
    message: str
    blocking: bool = True


@dataclass(frozen=True)
class ParameterSpec:
    name: str
    """As in `named_parameters()`: "conv1.weight"."""
    shape: Shape
    path: Path

    @property
    def layer(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def key(self) -> str:
        """Its name in stored weights and history: "2.weight"."""
        return f"{key_of(self.path)}.{self.name.rpartition('.')[2]}"


@dataclass(frozen=True)
class Step:
    """A node whose shapes are known. A layer has a `call`, a block a `body`, an end neither."""

    node: Node
    path: Path
    attribute: str
    sources: tuple[int, ...]
    """The nodes that feed it, in the order of its input ports."""
    inputs: tuple[Signal, ...]
    output: Signal
    call: Call | None = None
    shapes: tuple[tuple[str, Shape], ...] = ()
    body: "Network | None" = None

    def parameters(self, prefix: str = "") -> Iterator[ParameterSpec]:
        prefix = f"{prefix}{self.attribute}."
        for name, shape in self.shapes:
            yield ParameterSpec(prefix + name, shape, self.path)
        for step in self.body.steps if self.body else ():
            yield from step.parameters(prefix)

    @property
    def parameter_count(self) -> int:
        return sum(prod(spec.shape) for spec in self.parameters())


@dataclass(frozen=True)
class Network:
    """The layers between a graph's input and its result, in an order in which they can run."""

    input: Step
    steps: tuple[Step, ...]
    output: int
    """The node whose output is the result."""


@dataclass(frozen=True)
class Program:
    """A finished graph: a network, and the loss that scores it."""

    network: Network
    loss: Step

    @property
    def reconstructs(self) -> bool:
        layer = self.loss.node.layer
        return isinstance(layer, Loss) and layer.reconstructs


@dataclass(frozen=True)
class Plan:
    document: Document
    data: Description
    steps: Mapping[Path, Step]
    """Every node whose shapes are known, in running order, even in an unfinished graph."""
    problems: tuple[Problem, ...]
    program: Program | None
    """None while any problem is blocking."""

    @property
    def parameters(self) -> tuple[ParameterSpec, ...]:
        """Those that are trained; or while the graph is unfinished, those known so far."""
        outermost = (step for step in self.steps.values() if len(step.path) == 1)
        steps = self.program.network.steps if self.program else outermost
        return tuple(spec for step in steps for spec in step.parameters())

    @property
    def parameter_count(self) -> int:
        return sum(prod(spec.shape) for spec in self.parameters)

    @property
    def classifies(self) -> bool:
        return bool(self.data.classes) and not (self.program and self.program.reconstructs)

    def finished(self) -> Program:
        """The program, or a `UserError` that lists what stands in its way."""
        if self.program is None:
            reasons = " ".join(problem.message for problem in self.problems if problem.blocking)
            raise UserError(f"The network is not finished. {reasons}")
        return self.program
