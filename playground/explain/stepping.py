"""What there is to see at the node where a walk stands."""

from dataclasses import dataclass

from engine import Tensor
from engine.autograd.graph import Leaf, Node
from playground.debugging.record import Stop, Walk
from playground.explain.rules import backward_formula, forward_formula
from playground.explain.subjects import Activation, Subject, Weight
from playground.explain.updates import update_formula
from playground.model import layers as L
from playground.model.layers import format_shape
from playground.model.plan import ParameterSpec, Step
from playground.probes import pictures
from playground.probes.base import Probe, Scene
from playground.probes.pictures import Picture
from playground.training.history import Pin
from playground.training.tracing import Trace
from playground.training.views import Phase
from playground.training.weights import GRADIENT, UPDATE, WEIGHT

_MOST_PARAMETERS = 24
_BY_HAND = "the parameters' gradients also hold whatever earlier backward passes left"


@dataclass(frozen=True)
class Shown:
    title: str
    shape: str
    picture: Picture
    whole: Subject
    """Its index is that of the picture's tensor, which a cell's own completes."""


@dataclass(frozen=True)
class AtNode:
    stop: Stop
    place: tuple[int, int]
    """Its number from 1, and how many stops there are."""
    title: str
    rule: str
    """Its formula, with a line for each equation."""
    given: tuple[Shown, ...]
    made: tuple[Shown, ...]
    parts: tuple[Shown, ...]
    """At a fork, the gradients that were summed to the first of `given`."""
    code: tuple[type, ...]
    """The engine's classes that do the work."""


@dataclass(frozen=True)
class Here(Probe[AtNode]):
    sample: int = 0
    """A row of the batch, counted round."""

    def take(self, scene: Scene) -> AtNode | None:
        return _Describer(scene.walk, self.sample).describe() if scene.walk else None


class _Describer:
    def __init__(self, walk: Walk, sample: int) -> None:
        self._walk, self._record, self._plan = walk, walk.record, walk.record.plan
        self._trace, self._step = walk.record.trace, self._plan.steps[walk.stop.path]
        self._row = sample % len(self._trace.x)
        self._specs = [x for x in self._plan.parameters if x.path == walk.stop.path][
            :_MOST_PARAMETERS
        ]

    def describe(self) -> AtNode:
        walk, step, parts = self._walk, self._step, []
        inputs = [self._input(port) for port in range(len(step.sources))]
        inputs += [self._target()] * isinstance(step.layer, L.Loss)
        weights, code = self._parameters(WEIGHT), _ops(self._trace, step)
        if walk.stop.phase is Phase.FORWARD:
            rule, given, made = forward_formula(step), inputs + weights, [self._output()]
        elif walk.stop.phase is Phase.BACKWARD:
            rule, above, parts = self._backward_rule(), self._incoming(), self._fork()
            given, made = above + inputs + weights, self._outgoing() + self._parameters(GRADIENT)
        else:
            optimizer = self._plan.document.optimizer
            rule = update_formula(self._plan, self._record.moment.step)
            given = weights + self._parameters(GRADIENT)
            made = [x for part in (*optimizer.buffers, UPDATE) for x in self._parameters(part)]
            made += self._new_parameters()
            code = [type(self._record.before.ready.optimizer)]
        title = f"{self._plan.name(step.path)} · {step.layer.caption()}"
        place, rule = (walk.at + 1, len(walk.stops)), rule.replace("; ", "\n")
        return AtNode(walk.stop, place, title, rule, *map(tuple, (given, made, parts, code)))  # type: ignore[arg-type]

    def _backward_rule(self) -> str:
        rule = backward_formula(self._step, l1=self._plan.document.training.l1)
        return f"{rule}; {_BY_HAND}" if self._record.by_hand and self._specs else rule

    def _shown(self, title: str, values: Tensor, subject: Activation) -> Shown:
        row = values.detach()[self._row] if values.ndim else values.detach()
        picture = pictures.thumbnail(row.float()) if row.ndim else pictures.scalar(row.float())
        return Shown(title, format_shape(tuple(values.shape)), picture, subject)

    def _subject(
        self, path: tuple[int, ...], *, gradient: bool = False, port: int | None = None
    ) -> Activation:
        index = (self._row,) if port is not None or self._trace.output(path).ndim else ()
        return Activation(path, index, gradient, port, moment=self._record.moment)

    def _port(self, port: int) -> str:
        return "x" if len(self._step.sources) == 1 else self._step.layer.inputs[port]

    def _input(self, port: int) -> Shown:
        source = self._trace.maker(values := self._trace.feeds[self._step.path, port])
        return self._shown(
            f"{self._port(port)}, from {self._plan.name(source)}", values, self._subject(source)
        )

    def _target(self) -> Shown:
        return self._shown("target", self._trace.target, self._subject(self._step.path))

    def _output(self) -> Shown:
        path, title = self._step.path, "L" if isinstance(self._step.layer, L.Loss) else "y"
        return self._shown(title, self._trace.output(path), self._subject(path))

    def _incoming(self) -> list[Shown]:
        path = self._step.path
        values = self._trace.gradients.outputs.get(path)
        return (
            []
            if values is None
            else [self._shown("∂L/∂y", values, self._subject(path, gradient=True))]
        )

    def _wire(self, title: str, path: tuple[int, ...], port: int) -> list[Shown]:
        values, subject = (
            self._trace.gradients.wires.get((path, port)),
            self._subject(path, gradient=True, port=port),
        )
        return [] if values is None else [self._shown(title, values, subject)]

    def _outgoing(self) -> list[Shown]:
        ports = range(len(self._step.sources))
        return [
            x
            for port in ports
            for x in self._wire(f"∂L/∂{self._port(port)}", self._step.path, port)
        ]

    def _fork(self) -> list[Shown]:
        trace = self._trace
        waiting, takers = trace.takers(trace.output(self._step.path)), []
        while waiting:  # A wire into a block may fork just inside it.
            inlet = waiting.pop(0)
            entered = self._plan.steps[inlet[0]].bodies
            waiting += trace.takers(trace.wires[inlet]) if entered else []
            takers += [] if entered else [inlet]
        parts = [
            x
            for path, port in takers
            for x in self._wire(f"from {self._plan.name(path)}", path, port)
        ]
        return parts if len(parts) > 1 else []

    def _parameters(self, part: str) -> list[Shown]:
        trainer = self._record.before if part in (WEIGHT, GRADIENT) else self._record.after

        def shown(spec: ParameterSpec, values: Tensor) -> Shown:
            title = {WEIGHT: "{}", GRADIENT: "∂L/∂{}"}.get(part, f"{{}} {part}").format(spec.member)
            subject = Weight(Pin(spec.key, ()), part, self._record.moment)
            return Shown(title, format_shape(spec.shape), pictures.parameter(values), subject)

        found = ((spec, trainer.ready.slots[spec].parts().get(part)) for spec in self._specs)
        return [shown(spec, values) for spec, values in found if values is not None]

    def _new_parameters(self) -> list[Shown]:
        """Each leads to its update, whose arithmetic ends in it."""
        slots, moment = self._record.after.ready.slots, self._record.moment
        return [
            Shown(
                f"new {spec.member}",
                format_shape(spec.shape),
                pictures.parameter(slots[spec].parts()[WEIGHT]),
                Weight(Pin(spec.key, ()), UPDATE, moment),
            )
            for spec in self._specs
        ]


def _ops(trace: Trace, step: Step) -> list[type]:
    """The kinds of node that autograd recorded between a layer's inputs and its output."""
    done: set[Node | None] = {None, *(each.grad_fn for each in trace.inputs(step))}
    found, waiting = [], [trace.output(step.path).grad_fn] * bool(step.sources)
    while waiting:
        if (node := waiting.pop()) not in done and not isinstance(node, Leaf):
            assert node is not None
            done.add(node)
            found.append(node)
            waiting += node.edges
    return list(dict.fromkeys(type(node) for node in sorted(found, key=lambda node: -node.rank)))
