"""One training step of a small network, worked out in full: what is given, and every equation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from playground import layers as L
from playground.errors import UserError
from playground.explain.derivation import Derivation, Equation, Factor, equation, product
from playground.explain.queries import chain_rule, explain
from playground.explain.subjects import ParameterSubject, Subject
from playground.explain.traced_pass import TracedPass, subscript
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort
from playground.training.metrics.history import Pin
from playground.training.replay.session import Session
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.training.work import Work

MAX_NUMBERS = 60
"""The most weights that a handout has, and the most values in its forward pass."""


@dataclass(frozen=True)
class Section:
    """One part of a handout, such as the forward pass."""

    title: str
    instruction: str
    equations: Sequence[Equation]


@dataclass(frozen=True)
class Handout:
    """All that is needed to do one step on paper, and its solution."""

    step: int
    layers: str
    optimizer: str
    given: Sequence[Factor]
    sections: Sequence[Section]

    @property
    def known(self) -> set[str]:
        """The labels that are given or worked out. An exercise fills in any other, such as lr."""
        results = (line.name for section in self.sections for line in section.equations)
        return {*(factor.label for factor in self.given), *results}


def _outputs(plan: Plan) -> list[OutputPort]:
    nodes = plan.require_program().objectives[0].graph.walk()
    computed = (x for x in nodes if x.ports and not x.bodies and not isinstance(x.layer, L.Input))
    return [(x.path, index) for x in computed for index in range(x.output_count)]


def require_small(plan: Plan) -> None:
    """Raise a `UserError` unless a step of this network can be done on paper."""
    if len(plan.require_program().objectives) > 1:
        raise UserError("A handout is of one objective, and this project trains several in turn.")
    batch = min(plan.document.training.batch_size, plan.data.train_size)
    values = sum(prod(node.output.shape) for node in plan.nodes.values())
    if max(plan.parameter_count, values) > MAX_NUMBERS:
        raise UserError(
            f"A handout has room for {MAX_NUMBERS} weights and {MAX_NUMBERS} values. This network "
            f"has {plan.parameter_count:,} and {values:,}. The example chain-rule is small enough."
        )
    if batch > 1:
        raise UserError(f"A handout follows one sample. Set the batch size to 1, from {batch:,}.")


def _named(derivation: Derivation, name: str, value: float) -> list[Equation]:
    """A derivation's equations, with the last one named for the number that it gives."""
    if not derivation.equations:  # The layer has no arithmetic to show.
        return [equation(name, "", product(Factor("autograd's result", value)))]
    *others, last = derivation.equations
    # Explain puts the largest terms first. On paper they go by index, with a bias last.
    terms = sorted(last.terms, key=lambda x: (-len(x.factors), x.with_labels))
    return [*others, replace(last, name=name, terms=tuple(terms))]


def make_handout(session: Session, chosen: Pin | None) -> Work[Handout]:
    """Work out the step that comes next, with the chain rule of one weight, or the first."""
    require_small(session.trainer.plan)
    step = yield from session.record_step(position := session.position)
    traced, plan = TracedPass(step.before_update, step.trace, position, None), step.plan
    weights = [(x, index) for x in plan.parameters for index in np.ndindex(x.shape)]
    pins = [Pin(x.key, i) for x, i in weights if x.key in step.trace.gradients.parameters]

    def work_out(subject: Subject, name: str) -> Work[list[Equation]]:
        explanation = yield from explain(session, subject)
        return _named(explanation.derivation, name, explanation.value or 0.0)

    forward, backward, update = list[Equation](), list[Equation](), list[Equation]()
    losses = {loss.path for loss in step.trace.losses}
    for port in (ports := _outputs(plan)):
        for index in np.ndindex(step.trace.outputs[port].shape):
            name = "L" if losses == {port[0]} else traced.value(port, index).label
            forward += yield from work_out(traced.subject(port, index), name)
    for port in reversed(ports):
        if port[0] not in losses and port in step.trace.gradients.outputs:
            for index in np.ndindex(step.trace.outputs[port].shape):
                subject = traced.subject(port, index, gradient=True)
                backward += yield from work_out(subject, traced.gradient(port, index).label)
        for pin in (
            x for x in pins if not port[1] and plan.parameters_by_key[x.key].path == port[0]
        ):
            name = plan.parameters_by_key[pin.key].element_name(pin.index)
            backward += yield from work_out(
                ParameterSubject(pin, GRADIENT, position), f"∂L/∂{name}"
            )
    for pin in pins:
        explanation = yield from explain(session, ParameterSubject(pin, UPDATE, position))
        name = plan.parameters_by_key[pin.key].element_name(pin.index)
        update += (_of_weight(x, name) for x in explanation.derivation.equations)

    sections = [
        Section("Forward", "Find each layer's output, and then the loss L.", forward),
        Section("Backward", "Go back from the loss, one layer at a time.", backward),
    ]
    if pins:
        gradient = ParameterSubject(chosen if chosen in pins else pins[0], GRADIENT, position)
        if chain := (yield from chain_rule(session, gradient)):
            sections.append(Section("The chain rule", chain.equation.caption, [chain.equation]))
        sections.append(Section("Update", "Move each weight against its gradient.", update))
    given = [*_data(traced), *(traced.weight(*weight) for weight in weights)]
    layers = (f"{x.node.name} ({x.caption})" for x in step.objective.graph.nodes if x.ports)
    optimizer = step.objective.optimizer
    rule = f"{optimizer.kind}, with a learning rate lr of {plan.lr_at(position.step, optimizer):g}"
    return Handout(position.step + 1, ", ".join(layers), rule, given, sections)


def _data(traced: TracedPass) -> Iterator[Factor]:
    """The values that no layer computes: the inputs, any noise, and the targets."""
    for node in traced.trace.graph.nodes:
        if not node.ports and not node.parameter_shapes:
            shape = traced.trace.outputs[node.path, 0].shape
            yield from (traced.value((node.path, 0), index) for index in np.ndindex(shape))
        for port, source in enumerate(node.sources if node.ports else ()):
            if isinstance(source, str):
                for index, value in np.ndenumerate(traced.inputs(node, port)):
                    yield Factor(node.ports[port] + subscript(index[1:]), value)


def _of_weight(line: Equation, name: str) -> Equation:
    """Put a weight's name into a line of its update, which calls it just "weight"."""
    names = {WEIGHT: name, GRADIENT: f"∂L/∂{name}", UPDATE: f"Δ{name}"}
    terms = (
        replace(x, factors=tuple(replace(f, label=names.get(f.label, f.label)) for f in x.factors))
        for x in line.terms
    )
    title = f"new {name}" if line.name == WEIGHT else names.get(line.name, line.name)
    return replace(line, name=title, terms=tuple(terms))
