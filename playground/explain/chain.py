"""The whole chain rule: a weight's gradient as a sum, over paths to the loss, of local derivatives.

A path runs through single elements of the nodes' outputs. A small network has few, and all are
written out. A large one has billions, so a few strong ones are, beside the sum of all the others.
Autograd's gradient at an element says what all paths onward from it add up to, which tells the
search where to turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from engine import Tensor
from playground import layers as L
from playground.explain.connections import connections_of
from playground.explain.derivation import Equation, Factor, Term, magnitude_order, product
from playground.explain.elementwise import ActivationExplainer
from playground.explain.losses import LossExplainer
from playground.explain.subjects import ActivationSubject, Highlight, ParameterSubject
from playground.explain.traced_pass import Index, TracedPass, allow_non_finite, unravel
from playground.model.planning.planned import OutputPort, ParameterSpec, PlannedNode
from playground.training.metrics.history import Pin
from playground.training.work import Work

MAX_PATHS = 8
"""Up to this many paths are all written out."""
_STRONG_PATHS = 3
"""How many are written out if there are more."""
_MAX_DEAD_ENDS = 32
OTHER_PATHS = "all other paths"


@dataclass(frozen=True)
class ChainRule:
    """One weight's gradient of one batch's loss, without any penalty."""

    subject: ParameterSubject
    when: str
    equation: Equation
    """A term for each path, whose factors run from the loss to the weight."""
    highlight: Highlight


@dataclass(frozen=True)
class _Link:
    """One step towards the loss: to an element of a node's output, from an input or a weight."""

    node: PlannedNode
    input: int | None
    """The port that the step enters by, or None if it starts from a weight."""
    output: OutputPort | None
    """None for the last step, which ends at the loss."""
    index: Index
    derivative: float
    onward: float = 1.0
    """What all paths from its end to the loss add up to."""


_Path = tuple[_Link, ...]


def _strength(path: _Path) -> float:
    total = prod(link.derivative for link in path) * path[-1].onward
    return np.inf if np.isnan(total) else abs(total)


@dataclass
class ChainFinder:
    """Finds the paths from one weight to the loss, in one traced pass."""

    traced: TracedPass
    spec: ParameterSpec
    index: Index
    _known: dict[tuple[OutputPort, Index], list[_Link]] = field(default_factory=dict)

    def derive(self, subject: ParameterSubject, when: str, besides: str) -> Work[ChainRule]:
        """`besides` says what else the weight's gradient holds."""
        traced, weight = self.traced, self.traced.weight(self.spec, self.index)
        paths, has_more = yield from self._search()
        with allow_non_finite():
            terms = [self._term(path) for path in paths]
            total = traced.trace.gradients.parameters[self.spec.key][self.index].item()
            if has_more:
                terms.append(product(Factor(OTHER_PATHS, total - sum(x.value for x in terms))))
        caption = _caption(len(paths), has_more) + besides
        equation = Equation(f"∂L/∂{weight.label}", caption, tuple(terms))
        return ChainRule(subject, when, equation, self._highlight(paths))

    def _search(self) -> Work[tuple[list[_Path], bool]]:
        """Finish the strongest unfinished path, again and again. Also says whether any are left."""
        with allow_non_finite():
            unfinished: list[_Path] = [(link,) for link in self._first_links()]
        paths: list[_Path] = []
        wanted, dead_ends = 1 if self.traced.plan.is_costly else _STRONG_PATHS, 0
        while unfinished and dead_ends < _MAX_DEAD_ENDS:
            if len(paths) + len(unfinished) > MAX_PATHS and len(paths) >= wanted:
                return paths[:wanted], True
            unfinished.remove(path := max(unfinished, key=_strength))
            while path[-1].output and (links := self._links_from(path[-1].output, path[-1].index)):
                path, *others = sorted(((*path, x) for x in links), key=_strength, reverse=True)
                unfinished += others
                yield min(1, len(paths) / wanted)
            if path[-1].output:
                dead_ends += 1
            else:
                paths.append(path)
        return paths, bool(unfinished)

    # The steps that a path can take.

    def _first_links(self) -> Iterator[_Link]:
        traced = self.traced
        for node in traced.plan.uses_of(self.spec):
            if (node.path, 0) in traced.trace.gradients.outputs:
                columns = traced.jacobian_columns(node, traced.parameter(self.spec), self.index)
                joined = None
                if self.spec.member == "weight" and (connections := connections_of(node)):
                    joined = np.broadcast_to(
                        connections.of_weight(self.index) >= 0, columns[node.path, 0].shape
                    )
                yield from self._strongest(node, None, columns, joined)

    def _links_from(self, output: OutputPort, index: Index) -> list[_Link]:
        if (output, index) not in self._known:
            with allow_non_finite():
                self._known[output, index] = list(self._find_links(output, index))
        return self._known[output, index]

    def _find_links(self, output: OutputPort, index: Index) -> Iterator[_Link]:
        traced, trace = self.traced, self.traced.trace
        if isinstance((owner := traced.plan.nodes[output[0]]).layer, L.Loss):
            yield _Link(owner, None, None, index, traced.gradients(output)[index])
        for node, port in self._consumers(trace.outputs[output]):
            if isinstance(node.layer, L.Loss):
                slope = trace.gradients.wires[node.path, port][index].item()
                yield _Link(node, port, None, index, slope)
            elif node.layer.passes_gradient and (node.path, 0) in trace.gradients.outputs:
                columns = traced.jacobian_columns(node, trace.wires[node.path, port], index)
                # A zero weight or a closed ReLU is a factor of 0, and worth seeing as one.
                joined = np.zeros(columns[node.path, 0].shape, bool)
                if isinstance(node.layer, L.Activation):
                    joined[index] = True
                elif connections := connections_of(node):
                    joined[index[0]] = connections.of_input(index[1:]) >= 0
                yield from self._strongest(node, port, columns, joined)

    def _consumers(self, tensor: Tensor) -> Iterator[tuple[PlannedNode, int]]:
        """The layers that a tensor is wired to, looking into blocks."""
        trace = self.traced.trace
        for path, port in trace.consumers(tensor):
            if (node := self.traced.plan.nodes[path]).bodies:
                yield from self._consumers(trace.wires[path, port])
            else:
                yield node, port

    def _strongest(
        self, node: PlannedNode, input: int | None, columns: dict[OutputPort, np.ndarray],
        joined: np.ndarray | None,
    ) -> Iterator[_Link]:  # fmt: skip
        """The links to the elements that are affected or `joined`: enough to exceed `MAX_PATHS`."""
        for output, column in columns.items():
            is_linked = (column != 0) | (False if joined is None or output[1] else joined)
            flat, onward = np.flatnonzero(is_linked), self.traced.gradients(output)
            for chosen in flat[magnitude_order((column * onward).ravel()[flat])[: MAX_PATHS + 1]]:
                index = unravel(chosen, column.shape)
                yield _Link(node, input, output, index, column[index], onward[index])

    # Writing a path out.

    def _term(self, path: _Path) -> Term:
        traced, factors = self.traced, []
        below, start = traced.weight(self.spec, self.index), self.index
        for link in path:
            rule = self._rule(link, start)
            above = traced.value(link.output, link.index) if link.output else Factor("L", 0)
            factor = Factor(f"∂{above.label}/∂{below.label}", float(link.derivative), below.link)
            if rule:  # Its numbers are where to look next.
                links = (each.link for each in rule.factors if each.link)
                factor = replace(factor, rule=rule.with_labels, link=next(links, below.link))
            factors.append(factor)
            below, start = above, link.index
        return product(*reversed(factors), note=traced.sample_label(path[0].index))

    def _rule(self, link: _Link, start: Index) -> Term | None:
        """What a link's derivative is in symbols, if its layer says. It begins at index `start`."""
        traced, node, layer = self.traced, link.node, link.node.layer
        connections = connections_of(node)
        if link.input is None:
            if not connections or self.spec.member != "weight":
                return None
            flat = connections.of_weight(start)[link.index[1:]]
            return product(
                traced.input(node, (link.index[0], *unravel(flat, node.inputs[0].shape)))
            )
        if isinstance(layer, L.Loss) and not link.input and layer.expressions()[1]:
            return LossExplainer(traced, node).gradient(start).equations[0].terms[0]
        if isinstance(layer, L.Activation):
            return ActivationExplainer(traced, node, start).slope()
        if isinstance(layer, L.Multiply):
            return product(traced.broadcast_input(node, link.index, 1 - link.input))
        if connections and (spec := traced.spec(node, "weight")):
            flat = connections.of_input(start[1:])[link.index[1:]]
            return None if flat < 0 else product(traced.weight(spec, unravel(flat, spec.shape)))
        return None

    def _highlight(self, paths: list[_Path]) -> Highlight:
        links, outputs = [link for path in paths for link in path], self.traced.trace.outputs
        rules = (self._rule(path[0], self.index) for path in paths)
        inputs = (x.link for rule in rules if rule for x in rule.factors)
        ends = [(x.output, x.index) for x in links if x.output]
        ends += [((x.path, x.output), x.index) for x in inputs if isinstance(x, ActivationSubject)]
        units = (
            (port[0], int(np.ravel_multi_index(index[1:], outputs[port].shape[1:])))
            for port, index in ends
            if not port[1] and index[1:]
        )
        nodes = {self.spec.path, *(link.node.path for link in links)}
        return Highlight(Pin(self.spec.key, self.index), frozenset(nodes), frozenset(units))


def _caption(count: int, has_more: bool) -> str:
    if not count:
        return (
            "No path that was tried leads to the loss."
            if has_more
            else "No path leads to the loss."
        )
    if has_more:
        strong = "a strong one" if count == 1 else f"{count} strong ones"
        return f"Of the many paths from the loss, here {'is' if count == 1 else 'are'} {strong}."
    if count == 1:
        return "One path leads from the loss to this weight. Multiply along it."
    return f"{count} paths lead from the loss to this weight. Multiply along each, and add."
