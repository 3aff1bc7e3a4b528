"""Finds the step that a number is of, and has it explained or checked."""

from dataclasses import replace

import numpy as np

from engine import Tensor
from playground.errors import UserError
from playground.explain import gradients, values
from playground.explain.derivation import Derivation, Explanation, Factor, Term, product
from playground.explain.gradient_check import GradientCheck, check
from playground.explain.subjects import ActivationSubject, ParameterSubject, Subject
from playground.explain.traced_pass import TracedPass, allow_non_finite, subscript
from playground.explain.updates import UpdateExplainer
from playground.model.document import NodePath
from playground.model.planning.plan import ParameterSpec
from playground.probes.base import ProbeContext, tensors_in_use
from playground.training.records import Phase
from playground.training.replay.log import LogPosition
from playground.training.replay.recorded_step import RecordedStep
from playground.training.replay.session import Session
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.training.work import Work

_GONE = "That number is no part of the network at this step."


def explain(session: Session, subject: Subject) -> Work[Explanation]:
    subject = replace(subject, position=(moment := _moment_of(session, subject)))
    record, earlier = (yield from session.record_step(moment)), session.previous_step(moment)
    if isinstance(subject, ParameterSubject) and subject.part == WEIGHT and earlier is not None:
        made = yield from session.record_step(earlier)
        with allow_non_finite():
            return _of_weight(record, subject, made, session.previous_step(earlier))
    with allow_non_finite():
        if isinstance(subject, ActivationSubject):
            return _of_activation(_pass(record, subject), subject)
        if subject.part == WEIGHT:
            return _of_weight(record, subject, None, None)
        return _of_step(record, subject, earlier)


def check_gradient(session: Session, subject: Subject) -> Work[GradientCheck]:
    subject = replace(subject, position=(moment := _moment_of(session, subject)))
    seen = _pass((yield from session.record_step(moment)), subject)
    with allow_non_finite():
        if isinstance(subject, ActivationSubject):
            _owner(seen, subject)
            every, index, extra = _gradients_around(seen, subject), subject.index, 0.0
        else:
            spec, index = _spec(seen.plan.parameters, subject), subject.element.index
            every = seen.trace.gradients.parameters.get(spec.key)
            extra = sum(term.value for term in _penalty(seen, spec, index))
        if every is None:
            raise UserError("It has no gradient to check.")
        return check(seen, subject, every[index].item() + extra, every.abs().max().item())


def _moment_of(session: Session, subject: Subject) -> LogPosition:
    """The gradient and the update that are shown are those of the last step, as a rule."""
    here, trainer = session.position, session.trainer
    if subject.position is not None:
        return subject.position
    if isinstance(subject, ActivationSubject) or subject.part == WEIGHT:
        return here
    if walk := session.cursor:
        path = _spec(trainer.plan.parameters, subject).path
        coming = subject.part == GRADIENT or walk.has_reached(Phase.UPDATE, path)
    else:
        coming = subject.part == GRADIENT and trainer.phase in (Phase.ZERO_GRAD, Phase.BACKWARD)
    return here if coming else session.previous_step(here) or here


def _pass(record: RecordedStep, subject: Subject) -> TracedPass:
    if isinstance(subject, ParameterSubject) or subject.sample is None:
        return TracedPass(record.before_update, record.trace, record.position, None)
    trace = ProbeContext(record.start).trace_sample(subject.sample).trace
    return TracedPass(record.start, trace, record.position, subject.sample)


def _spec(specs: tuple[ParameterSpec, ...], subject: ParameterSubject) -> ParameterSpec:
    if (spec := next(filter(subject.element.is_in, specs), None)) is None:
        raise UserError(_GONE)
    return spec


def _gradients_around(seen: TracedPass, subject: ActivationSubject) -> Tensor | None:
    found = seen.trace.gradients
    if subject.port is None:
        return found.outputs.get(subject.path)
    return found.wires.get((subject.path, subject.port))


def _owner(seen: TracedPass, subject: ActivationSubject) -> NodePath:
    """The node that made the number. A subject may date from before an edit, or another run."""
    trace, path, index, port = seen.trace, subject.path, subject.index, subject.port
    if path not in (*trace.outputs, trace.runtime.program.loss.path) or (
        port is not None and (path, port) not in trace.wires
    ):
        raise UserError(_GONE)
    owner = path if port is None else seen.source(seen.plan.nodes[path], port)
    shape = trace.output(owner).shape
    if len(index) != len(shape) or not all(0 <= x < y for x, y in zip(index, shape, strict=True)):
        raise UserError(_GONE)
    return owner


def _of_activation(seen: TracedPass, subject: ActivationSubject) -> Explanation:
    trace, path, index, port = seen.trace, subject.path, subject.index, subject.port
    owner, step = _owner(seen, subject), seen.plan.nodes[path]
    own, around = seen.value(owner, index), _gradients_around(seen, subject)
    if subject.sample is None:
        when = ", ".join(
            filter(
                None, [f"in step {seen.moment.step + 1:,}", seen.sample(index[0]) if index else ""]
            )
        )
    else:
        whose = (
            f"test sample {subject.sample}" if isinstance(subject.sample, int) else "your sample"
        )
        when = f"for {whose}, after step {seen.moment.step:,}"
    if subject.gradient and around is not None:
        title = f"∂L/∂{own.label}" + (
            f" by way of {seen.plan.qualified_name(path)}" if port is not None else ""
        )
        account = (
            gradients.account_of_output(seen, path, index)
            if port is None
            else gradients.account_of_wire(seen, step, port, index)
        )
        return Explanation(
            subject,
            title,
            around[index].item(),
            when,
            account,
            [("Its value", seen.subject(owner, index))],
        )
    subject, related = (
        seen.subject(owner, index),
        [("The loss", seen.subject(trace.runtime.program.loss.path, ()))],
    )
    if owner in trace.gradients.outputs:
        related.insert(0, ("Its gradient", replace(subject, gradient=True)))
    step = seen.plan.nodes[owner]
    unit = index[step.output.feature_axis] if owner in trace.gradients.outputs else None
    account = values.account_of_value(seen, step, index)
    return Explanation(subject, own.label, own.value, when, account, related if index else [], unit)


def _penalty(seen: TracedPass, spec: ParameterSpec, index: tuple[int, ...]) -> list[Term]:
    l1, weight = Factor("L1", seen.plan.document.training.l1), seen.weight(spec, index)
    term = Term("{0} × sign({1})", (l1, weight), l1.value * np.sign(weight.value))
    return [term] if l1.value else []


def _related(subject: ParameterSubject) -> list[tuple[str, Subject]]:
    titles = {WEIGHT: "The weight", GRADIENT: "Its gradient", UPDATE: "Its update"}
    return [(title, replace(subject, part=x)) for x, title in titles.items() if x != subject.part]


def _of_step(
    record: RecordedStep, subject: ParameterSubject, earlier: LogPosition | None
) -> Explanation:
    """A gradient, an update, or optimizer state."""
    spec, index, part = _spec(record.plan.parameters, subject), subject.element.index, subject.part
    title, when = f"{spec.name}{subscript(index)} {part}", f"in step {record.position.step + 1:,}"
    gradient, value = record.before_update.runtime.slots[spec].parameter.grad, None
    if gradient is None:
        account = Derivation(
            note="It is frozen." if spec.frozen else "It has no gradient in this step."
        )
    elif part == GRADIENT:
        seen, value = _pass(record, subject), gradient[index].item()
        extra, own = _penalty(seen, spec, index), seen.trace.gradients.parameters[spec.key]
        left = value - own[index].item() - sum(term.value for term in extra)
        if record.is_manual and abs(left) > 1e-4 * own.abs().max().item():
            extra.append(product(Factor("left from other backward passes", left)))
        account = gradients.account_of_parameter(seen, spec, index, *extra)
    elif part not in (
        parts := tensors_in_use(record.after_update.runtime.slots[spec], record.plan)
    ):
        account = Derivation(note=f"The optimizer keeps no {part} in this step.")
    else:
        value, account = (
            parts[part][index].item(),
            Derivation(UpdateExplainer(record, spec, index, earlier).workings, result_name=part),
        )
    return Explanation(subject, title, value, when, account, _related(subject))


def _of_weight(
    record: RecordedStep,
    subject: ParameterSubject,
    made: RecordedStep | None,
    earlier: LogPosition | None,
) -> Explanation:
    """`made` is the step before the record's, and `earlier` where the one before that began."""
    spec, index = _spec(record.plan.parameters, subject), subject.element.index
    value = record.start.runtime.slots[spec].parameter.detach()[index].item()
    start = "at random, from the seed" if spec.init == "default" else f"from {spec.init}"
    account = Derivation(note=f"No step has changed it. Its layer starts {start}.")
    if made and (old := next(filter(subject.element.is_in, made.plan.parameters), None)):
        after = made.after_update.runtime.slots[old]
        if after.parameter.grad is None:
            account = Derivation(note="It is frozen, so the last step left it as it was.")
        elif np.isclose(after.parameter.detach()[index].item(), value, 1e-5, 0, equal_nan=True):
            account = Derivation(UpdateExplainer(made, old, index, earlier).workings)
        else:
            account = Derivation(note="It was set by hand or by an edit, after the last step.")
    title, when = spec.name + subscript(index), f"after step {record.position.step:,}"
    return Explanation(subject, title, value, when, account, _related(subject))
