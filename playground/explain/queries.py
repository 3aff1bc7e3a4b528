"""The entry points: find the step that a number belongs to, and explain or check the number."""

from dataclasses import replace

import numpy as np

from playground.errors import UserError
from playground.explain.chain import ChainFinder, ChainRule
from playground.explain.derivation import Derivation, Explanation, Factor, Term, product
from playground.explain.gradient_check import GradientCheck, compare_with_finite_difference
from playground.explain.gradients import (
    derive_input_gradient,
    derive_output_gradient,
    derive_parameter_gradient,
)
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.explain.traced_pass import Index, TracedPass, allow_non_finite, subscript
from playground.explain.updates import UpdateExplainer
from playground.explain.values import derive_value
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, ParameterSpec
from playground.probes.base import ProbeContext, tensors_in_use
from playground.training.records import Phase
from playground.training.replay.log import LogPosition
from playground.training.replay.recorded_step import RecordedStep
from playground.training.replay.session import Session
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.training.work import Work

_LEFT_OVER = "left from other backward passes"
_NOT_FOUND_MESSAGE = "That number is no part of the network at this step."


def explain(session: Session, subject: Subject) -> Work[Explanation]:
    """The arithmetic behind one number. This may replay the run to reach the number's step."""
    subject, position = _locate(session, subject)
    step, previous = (yield from session.record_step(position)), session.previous_step(position)
    if isinstance(subject, ParameterSubject) and subject.part == WEIGHT:
        trained = step.turn_for(_find_spec(step.plan, subject))
        if trained.objective.index < subject.objective:  # It has been updated within this step.
            last: RecordedStep | None = step
            before_last = previous
        else:
            last = None if previous is None else (yield from session.record_step(previous))
            before_last = previous and session.previous_step(previous)
        with allow_non_finite():
            return _explain_weight(step, subject, last, before_last)
    with allow_non_finite():
        if isinstance(subject, ActivationSubject):
            return _explain_activation(_traced_pass(step, subject), subject)
        return _explain_change(step, subject, previous)


def chain_rule(session: Session, subject: ParameterSubject) -> Work[ChainRule | None]:
    """A weight's gradient by paths, if it has one. For a weight itself, it is the next step's."""
    located, position = _locate(session, subject)
    assert isinstance(located, ParameterSubject)
    step = yield from session.record_step(position)
    with allow_non_finite():
        traced, spec = _traced_pass(step, located), _find_spec(step.plan, located)
        if spec.key not in traced.trace.gradients.parameters:
            return None
        index, besides = subject.element.index, ""
        if _l1_terms(traced, spec, index):
            besides += " The L1 penalty comes on top."
        if left := _left_over(step.turn_for(spec), traced, spec, index):
            besides += f" The gradient also holds {left:.4g}, {_LEFT_OVER}."
    finder = ChainFinder(traced, spec, index)
    return (yield from finder.derive(located, _describe_when(traced, ()), besides))


def check_gradient(session: Session, subject: Subject) -> Work[GradientCheck]:
    """Compare the gradient of one number with a finite difference of the loss."""
    subject, position = _locate(session, subject)
    traced = _traced_pass((yield from session.record_step(position)), subject)
    with allow_non_finite():
        if isinstance(subject, ActivationSubject):
            _find_producer(traced, subject)  # This raises if the number does not exist.
            gradients = traced.trace.gradients.at(subject.path, subject.port, subject.output)
            index, penalty = subject.index, 0.0
        else:
            spec, index = _find_spec(traced.plan, subject), subject.element.index
            gradients = traced.trace.gradients.parameters.get(spec.key)
            penalty = sum(term.value for term in _l1_terms(traced, spec, index))
        if gradients is None:
            raise UserError("It has no gradient to check.")
        gradient, scale = gradients[index].item() + penalty, gradients.abs().max().item()
        return compare_with_finite_difference(traced, subject, gradient, scale)


def _locate(session: Session, subject: Subject) -> tuple[Subject, LogPosition]:
    """Fill in where a number that the window shows lies in the run."""
    position, cursor = _position_of(session, subject), session.cursor
    if cursor and subject.position is None and not subject.objective:
        subject = replace(subject, objective=cursor.stop.objective)
    return replace(subject, position=position), position


def _position_of(session: Session, subject: Subject) -> LogPosition:
    """Where the number's step begins. Between steps, gradients and updates are the last step's."""
    current, trainer = session.position, session.trainer
    if subject.position is not None:
        return subject.position
    if isinstance(subject, ActivationSubject) or subject.part == WEIGHT:
        return current
    is_gradient = subject.part == GRADIENT
    if cursor := session.cursor:
        spec = _find_spec(trainer.plan, subject)
        turn = cursor.step.plan.require_program().objective_for(spec.weights_path).index
        has_begun = is_gradient and turn <= cursor.stop.objective
        is_current = has_begun or cursor.has_reached(Phase.UPDATE, spec.path, turn)
    else:
        found, program = subject.element.find(trainer.plan.parameters), trainer.plan.program
        is_later = found and program and program.objective_for(found.weights_path).index
        is_current = (
            is_gradient and trainer.phase in (Phase.ZERO_GRAD, Phase.BACKWARD) and not is_later
        )
    return current if is_current else session.previous_step(current) or current


def _traced_pass(step: RecordedStep, subject: Subject) -> TracedPass:
    if isinstance(subject, ParameterSubject):
        step = step.turn_for(_find_spec(step.plan, subject))
    elif subject.sample is not None:
        trace = ProbeContext(step.start).trace_sample(subject.sample).trace
        return TracedPass(step.start, trace, step.position, subject.sample)
    else:
        objectives = step.plan.require_program().objectives
        turns = [x.index for x in objectives if subject.path[0] in x.graph.by_id]
        step = step.turn(min(turns, key=lambda turn: turn != subject.objective, default=0))
    return TracedPass(step.before_update, step.trace, step.position, None)


def _find_spec(plan: Plan, subject: ParameterSubject) -> ParameterSpec:
    if (spec := subject.element.find(plan.parameters)) is None:
        raise UserError(_NOT_FOUND_MESSAGE)
    return spec


def _find_producer(traced: TracedPass, subject: ActivationSubject) -> OutputPort:
    """The output that holds the number. A subject may date from before an edit, or another run."""
    trace, path, index, port = traced.trace, subject.path, subject.index, subject.port
    producer: OutputPort | None = path, subject.output
    if port is not None:
        is_wired = (path, port) in trace.wires
        producer = traced.source(traced.plan.nodes[path], port) if is_wired else None
    if producer is None or producer not in trace.outputs:
        raise UserError(_NOT_FOUND_MESSAGE)
    shape = trace.outputs[producer].shape
    if len(index) != len(shape) or not all(0 <= i < n for i, n in zip(index, shape, strict=True)):
        raise UserError(_NOT_FOUND_MESSAGE)
    return producer


def _describe_when(traced: TracedPass, index: Index) -> str:
    if objective := traced.trace.objective:
        parts = f"in step {traced.position.step + 1:,}", objective.name, traced.sample_label(index)
        return ", ".join(filter(None, parts))
    sample = f"test sample {traced.sample}" if isinstance(traced.sample, int) else "your sample"
    return f"for {sample}, after step {traced.position.step:,}"


def _explain_activation(traced: TracedPass, subject: ActivationSubject) -> Explanation:
    trace, path, index, port = traced.trace, subject.path, subject.index, subject.port
    producer, when = _find_producer(traced, subject), _describe_when(traced, index)
    value, value_subject = traced.value(producer, index), traced.subject(producer, index)
    related: list[tuple[str, Subject]] = []
    gradients = trace.gradients.at(path, port, subject.output) if subject.gradient else None
    if gradients is not None:
        title, related = f"∂L/∂{value.label}", [("Its value", value_subject)]
        if port is None:
            derivation = derive_output_gradient(traced, producer, index)
        else:
            title += f" by way of {traced.plan.qualified_name(path)}"
            derivation = derive_input_gradient(traced, traced.plan.nodes[path], port, index)
        return Explanation(subject, title, gradients[index].item(), when, derivation, related)
    node, unit = traced.plan.nodes[producer[0]], None
    if index and producer in trace.gradients.outputs:
        related.append(("Its gradient", replace(value_subject, gradient=True)))
        can_silence = node.layer.outputs and not producer[1]
        unit = index[node.output.feature_axis] if can_silence else None
    for loss in trace.losses if index else ():
        title = loss.node.name if trace.losses[1:] else "The loss"
        related.append((title, traced.subject((loss.path, 0), ())))
    derivation = derive_value(traced, producer, index)
    return Explanation(value_subject, value.label, value.value, when, derivation, related, unit)


def _l1_terms(traced: TracedPass, spec: ParameterSpec, index: Index) -> list[Term]:
    """The L1 penalty's term of a weight's gradient, in a list that is empty without a penalty."""
    l1, weight = Factor("L1", traced.plan.document.training.l1), traced.weight(spec, index)
    term = Term("{0} × sign({1})", (l1, weight), l1.value * np.sign(weight.value))
    return [term] if l1.value else []


def _left_over(step: RecordedStep, traced: TracedPass, spec: ParameterSpec, index: Index) -> float:
    """What a gradient holds from other backward passes, run by hand with no Zero grad between."""
    if not step.is_manual or (gradient := traced.parameter(spec).grad) is None:
        return 0.0
    of_loss, penalty = traced.trace.gradients.parameters[spec.key], _l1_terms(traced, spec, index)
    left = gradient[index].item() - of_loss[index].item() - sum(term.value for term in penalty)
    return float(left) if abs(left) > 1e-4 * of_loss.abs().max().item() else 0.0


def _related_parts(subject: ParameterSubject) -> list[tuple[str, Subject]]:
    titles = {WEIGHT: "The weight", GRADIENT: "Its gradient", UPDATE: "Its update"}
    return [(titles[part], replace(subject, part=part)) for part in titles if part != subject.part]


def _explain_change(
    step: RecordedStep, subject: ParameterSubject, previous: LogPosition | None
) -> Explanation:
    """Explain a weight's gradient, update or optimizer state. `previous` is the step before."""
    spec, index, part = _find_spec(step.plan, subject), subject.element.index, subject.part
    step = step.turn_for(spec)
    gradient, value = step.before_update.runtime.slots[spec].parameter.grad, None
    if gradient is None:
        note = "It is frozen." if spec.frozen else "It has no gradient in this step."
        derivation = Derivation(note=note)
    elif part == GRADIENT:
        traced, value = _traced_pass(step, subject), gradient[index].item()
        extra = _l1_terms(traced, spec, index)
        if left := _left_over(step, traced, spec, index):
            extra.append(product(Factor(_LEFT_OVER, left)))
        derivation = derive_parameter_gradient(traced, spec, index, *extra)
    elif part in (
        tensors := tensors_in_use(step.after_update.runtime.slots[spec], step.objective.optimizer)
    ):
        value = tensors[part][index].item()
        equations = UpdateExplainer(step, spec, index, previous).equations
        derivation = Derivation(equations, result_name=part)
    else:
        derivation = Derivation(note=f"The optimizer keeps no {part} in this step.")
    title, when = f"{spec.name}{subscript(index)} {part}", f"in step {step.position.step + 1:,}"
    return Explanation(subject, title, value, when, derivation, _related_parts(subject))


def _explain_weight(
    step: RecordedStep, subject: ParameterSubject, last: RecordedStep | None,
    before_last: LogPosition | None,
) -> Explanation:  # fmt: skip
    """Explain a weight at the start of `step` by the update of the `last` step, if there is one."""
    spec, index = _find_spec(step.plan, subject), subject.element.index
    value = (
        step.turn(min(subject.objective, len(step.start.runtime.updaters) - 1))
        .start.runtime.slots[spec]
        .parameter.detach()[index]
        .item()
    )
    init = "at random, from the seed" if spec.init == "default" else f"with {spec.init}"
    derivation = Derivation(note=f"No step has changed it. Its layer is initialized {init}.")
    if last and (last_spec := subject.element.find(last.plan.parameters)):
        last = last.turn_for(last_spec)
        updated = last.after_update.runtime.slots[last_spec].parameter
        if updated.grad is None:
            derivation = Derivation(note="It is frozen, so the last step left it as it was.")
        elif np.isclose(updated.detach()[index].item(), value, 1e-5, 0, equal_nan=True):
            derivation = Derivation(UpdateExplainer(last, last_spec, index, before_last).equations)
        else:
            derivation = Derivation(note="It was set by hand or by an edit, after the last step.")
    title, when = spec.name + subscript(index), f"after step {step.position.step:,}"
    if last and last.position == step.position:
        when = f"in step {step.position.step + 1:,}, after the turn of {last.objective.name}"
    return Explanation(subject, title, value, when, derivation, _related_parts(subject))
