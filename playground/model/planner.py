"""Work out a document's plan. An unfinished graph gives problems, never an exception."""

from collections.abc import Collection
from dataclasses import replace
from graphlib import TopologicalSorter
from math import prod

from playground.model.document import Document, Graph, Node, Path
from playground.model.layers import Block, Input, Loss, Misfit, Output, Signal
from playground.model.names import identifier
from playground.model.plan import Network, Plan, Problem, Program, Step

# Training holds each parameter four times (value, gradient, velocity, update), so the first limit
# is 3.2 GB of float32. The second is for one layer's output over one batch: 2 GB.
MAX_PARAMETERS = 200_000_000
MAX_ACTIVATIONS = 500_000_000


def make_plan(document: Document) -> Plan:
    planner = _Planner(document)
    ends = planner.graph(document.graph, (), Signal(planner.data.input_shape), inside=())
    program = Program(*ends) if ends else None
    plan = Plan(document, planner.data, planner.steps, tuple(planner.problems), program)
    if program is None:
        return plan
    if problem := _size_problem(plan):
        return replace(plan, problems=(*plan.problems, problem), program=None)
    return plan


def _size_problem(plan: Plan) -> Problem | None:
    if not plan.parameters:
        return Problem((), "No layer has weights to learn. Add a Linear or Conv2d layer.")
    if plan.parameter_count > MAX_PARAMETERS:
        largest = max(plan.parameters, key=lambda spec: prod(spec.shape))
        return Problem(
            largest.path,
            f"The network has {plan.parameter_count:,} parameters; the limit is "
            f"{MAX_PARAMETERS:,}. Make {largest.layer} smaller, or pool before it.",
        )
    return None


def _attributes(graph: Graph, used: Collection[int]) -> dict[int, str]:
    """Where two names give one identifier, a layer that trains has the first claim to it."""
    claims: dict[str, int] = {}
    for node in sorted(graph.nodes, key=lambda node: node.id not in used):
        claims[identifier(node.name, claims)] = node.id
    return {id: attribute for attribute, id in claims.items()}


class _Planner:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.data = document.data.describe()
        self.steps: dict[Path, Step] = {}
        self.problems: list[Problem] = []

    def graph(
        self, graph: Graph, path: Path, x: Signal, inside: tuple[str, ...]
    ) -> tuple[Network, Step] | None:
        """Plan one graph fed with `x`. `inside` names the blocks around it.

        Returns its network and its last node, unless a problem blocks it.
        """
        start = len(self.problems)
        first = self._only(graph, path, Input, "Input")
        last = self._only(graph, path, *((Output, "Output") if inside else (Loss, "loss")))
        used = graph.upstream(last.id) if last else graph.by_id.keys()
        order = TopologicalSorter({node.id: graph.feeders(node.id) for node in graph.nodes})
        steps: dict[int, Step] = {}
        attributes = _attributes(graph, used)
        feeding = {wire.source.node for wire in graph.wires}
        for id in order.static_order():
            node, before = graph.by_id[id], len(self.problems)
            try:
                if step := self._step(graph, node, (*path, id), attributes[id], steps, x, inside):
                    steps[id] = self.steps[step.path] = step
                    # Of a branch that leads nowhere, only the loose end needs attention.
                    if id not in used and id not in feeding and node.layer.outputs:
                        raise Misfit("leads to no loss, so it is left out. Wire up its output.")
            except Misfit as misfit:
                self.problems.append(Problem((*path, id), f"{node.name} {misfit}"))
            if id not in used:
                # A stray layer on the canvas does not stop the rest from training.
                self.problems[before:] = [
                    replace(problem, blocking=False) for problem in self.problems[before:]
                ]
        if not (first and last) or any(problem.blocking for problem in self.problems[start:]):
            return None
        layers = (s for id, s in steps.items() if id in used and id not in (first.id, last.id))
        return Network(steps[first.id], tuple(layers), steps[last.id].sources[0]), steps[last.id]

    def _only(self, graph: Graph, path: Path, kind: type, word: str) -> Node | None:
        """The graph's one node of a kind. Of several, a wired one counts before a loose one."""
        wired = {port.node for wire in graph.wires for port in (wire.source, wire.target)}
        found = [node for node in graph.nodes if isinstance(node.layer, kind)]
        found = [node for node in found if node.id in wired] or found[:1]
        if not found:
            self.problems.append(Problem(path, f"There is no {word}. Drag one from the palette."))
        for extra in found[1:]:
            message = f"{extra.name} is a second {word}. Delete it or {found[0].name}."
            self.problems.append(Problem((*path, extra.id), message))
        return found[0] if found else None

    def _step(
        self,
        graph: Graph,
        node: Node,
        path: Path,
        attribute: str,
        known: dict[int, Step],
        x: Signal,
        inside: tuple[str, ...],
    ) -> Step | None:
        """Plan one node. None means that the fault lies in another node, which reports it."""
        layer, sources = node.layer, tuple(graph.feeders(node.id))
        if len(sources) < len(layer.inputs):
            raise Misfit("has no input. Drag a wire to the port on its left.")
        if any(source not in known for source in sources):
            return None
        inputs = tuple(known[source].output for source in sources)
        step = Step(node, path, attribute, sources, inputs, inputs[0] if inputs else x)
        if isinstance(layer, Block):
            if layer.definition in inside or layer.definition not in self.document.blocks:
                raise Misfit("stands for a block that is missing or contains itself. Delete it.")
            definition = self.document.blocks[layer.definition]
            ends = self.graph(definition, path, inputs[0], (*inside, layer.definition))
            if ends is None:
                return None
            step = replace(step, body=ends[0], output=ends[1].output)
        elif not isinstance(layer, Input | Output):
            if isinstance(layer, Loss):
                layer.check(inputs[0], self.data)
            output, shapes = layer.output(*inputs), tuple(layer.parameters(*inputs).items())
            step = replace(step, output=output, shapes=shapes, call=layer.call(*inputs))
        self._check_size(step.output)
        return replace(step, output=replace(step.output, origin=node.name))

    def _check_size(self, output: Signal) -> None:
        size = prod(output.shape) * min(self.document.training.batch_size, self.data.train_size)
        if size > MAX_ACTIVATIONS:
            raise Misfit(
                f"gives {size:,} values for one batch; the limit is {MAX_ACTIVATIONS:,}. "
                "Make it smaller, or lower the batch size."
            )
