"""Finds the step that a number is of, and has it explained or checked."""

from dataclasses import replace

import numpy as np

from engine import Tensor
from playground.debugging.record import Record
from playground.debugging.session import Session
from playground.errors import UserError
from playground.explain import gradients, values
from playground.explain.checking import Check, check
from playground.explain.passes import Pass, carelessly, subscript
from playground.explain.subjects import Activation, Subject, Weight
from playground.explain.updates import Update
from playground.explain.workings import Account, Explanation, Factor, Term, product
from playground.model.document import Path
from playground.model.plan import ParameterSpec
from playground.probes.base import Scene, parts_in_use
from playground.training.log import Moment
from playground.training.views import Phase
from playground.training.weights import GRADIENT, UPDATE, WEIGHT
from playground.training.work import Work

_GONE = "That number is no part of the network at this step."


def explain(session: Session, subject: Subject) -> Work[Explanation]:
    subject = replace(subject, moment=(moment := _moment_of(session, subject)))
    record, earlier = (yield from session.record(moment)), session.last_step(moment)
    if isinstance(subject, Weight) and subject.part == WEIGHT and earlier is not None:
        made = yield from session.record(earlier)
        with carelessly():
            return _of_weight(record, subject, made, session.last_step(earlier))
    with carelessly():
        if isinstance(subject, Activation):
            return _of_activation(_pass(record, subject), subject)
        if subject.part == WEIGHT:
            return _of_weight(record, subject, None, None)
        return _of_step(record, subject, earlier)


def check_gradient(session: Session, subject: Subject) -> Work[Check]:
    subject = replace(subject, moment=(moment := _moment_of(session, subject)))
    seen = _pass((yield from session.record(moment)), subject)
    with carelessly():
        if isinstance(subject, Activation):
            _owner(seen, subject)
            every, index, extra = _gradients_around(seen, subject), subject.index, 0.0
        else:
            spec, index = _spec(seen.plan.parameters, subject), subject.element.index
            every = seen.trace.gradients.parameters.get(spec.key)
            extra = sum(term.value for term in _penalty(seen, spec, index))
        if every is None:
            raise UserError("It has no gradient to check.")
        return check(seen, subject, every[index].item() + extra, every.abs().max().item())


def _moment_of(session: Session, subject: Subject) -> Moment:
    """The gradient and the update that are shown are those of the last step, as a rule."""
    here, trainer = session.moment, session.trainer
    if subject.moment is not None:
        return subject.moment
    if isinstance(subject, Activation) or subject.part == WEIGHT:
        return here
    if walk := session.walk:
        path = _spec(trainer.plan.parameters, subject).path
        coming = subject.part == GRADIENT or walk.reached(Phase.UPDATE, path)
    else:
        coming = subject.part == GRADIENT and trainer.phase in (Phase.ZERO_GRAD, Phase.BACKWARD)
    return here if coming else session.last_step(here) or here


def _pass(record: Record, subject: Subject) -> Pass:
    if isinstance(subject, Weight) or subject.pick is None:
        return Pass(record.before, record.trace, record.moment, None)
    trace = Scene(record.start).follow(subject.pick).trace
    return Pass(record.start, trace, record.moment, subject.pick)


def _spec(specs: tuple[ParameterSpec, ...], subject: Weight) -> ParameterSpec:
    if (spec := next(filter(subject.element.lies_in, specs), None)) is None:
        raise UserError(_GONE)
    return spec


def _gradients_around(seen: Pass, subject: Activation) -> Tensor | None:
    found = seen.trace.gradients
    if subject.port is None:
        return found.outputs.get(subject.path)
    return found.wires.get((subject.path, subject.port))


def _owner(seen: Pass, subject: Activation) -> Path:
    """The node that made the number. A subject may date from before an edit, or another run."""
    trace, path, index, port = seen.trace, subject.path, subject.index, subject.port
    if path not in (*trace.outputs, trace.ready.program.loss.path) or (
        port is not None and (path, port) not in trace.wires
    ):
        raise UserError(_GONE)
    owner = path if port is None else seen.source(seen.plan.steps[path], port)
    shape = trace.output(owner).shape
    if len(index) != len(shape) or not all(0 <= x < y for x, y in zip(index, shape, strict=True)):
        raise UserError(_GONE)
    return owner


def _of_activation(seen: Pass, subject: Activation) -> Explanation:
    trace, path, index, port = seen.trace, subject.path, subject.index, subject.port
    owner, step = _owner(seen, subject), seen.plan.steps[path]
    own, around = seen.value(owner, index), _gradients_around(seen, subject)
    if subject.pick is None:
        when = ", ".join(
            filter(
                None, [f"in step {seen.moment.step + 1:,}", seen.sample(index[0]) if index else ""]
            )
        )
    else:
        whose = f"test sample {subject.pick}" if isinstance(subject.pick, int) else "your sample"
        when = f"for {whose}, after step {seen.moment.step:,}"
    if subject.gradient and around is not None:
        title = f"∂L/∂{own.label}" + (
            f" by way of {seen.plan.name(path)}" if port is not None else ""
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
        [("The loss", seen.subject(trace.ready.program.loss.path, ()))],
    )
    if owner in trace.gradients.outputs:
        related.insert(0, ("Its gradient", replace(subject, gradient=True)))
    step = seen.plan.steps[owner]
    unit = index[step.output.feature_axis] if owner in trace.gradients.outputs else None
    account = values.account_of_value(seen, step, index)
    return Explanation(subject, own.label, own.value, when, account, related if index else [], unit)


def _penalty(seen: Pass, spec: ParameterSpec, index: tuple[int, ...]) -> list[Term]:
    l1, weight = Factor("L1", seen.plan.document.training.l1), seen.weight(spec, index)
    term = Term("{0} × sign({1})", (l1, weight), l1.value * np.sign(weight.value))
    return [term] if l1.value else []


def _related(subject: Weight) -> list[tuple[str, Subject]]:
    titles = {WEIGHT: "The weight", GRADIENT: "Its gradient", UPDATE: "Its update"}
    return [(title, replace(subject, part=x)) for x, title in titles.items() if x != subject.part]


def _of_step(record: Record, subject: Weight, earlier: Moment | None) -> Explanation:
    """A gradient, an update, or optimizer state."""
    spec, index, part = _spec(record.plan.parameters, subject), subject.element.index, subject.part
    title, when = f"{spec.name}{subscript(index)} {part}", f"in step {record.moment.step + 1:,}"
    gradient, value = record.before.ready.slots[spec].parameter.grad, None
    if gradient is None:
        account = Account(
            note="It is frozen." if spec.frozen else "It has no gradient in this step."
        )
    elif part == GRADIENT:
        seen, value = _pass(record, subject), gradient[index].item()
        extra, own = _penalty(seen, spec, index), seen.trace.gradients.parameters[spec.key]
        left = value - own[index].item() - sum(term.value for term in extra)
        if record.by_hand and abs(left) > 1e-4 * own.abs().max().item():
            extra.append(product(Factor("left from other backward passes", left)))
        account = gradients.account_of_parameter(seen, spec, index, *extra)
    elif part not in (parts := parts_in_use(record.after.ready.slots[spec], record.plan)):
        account = Account(note=f"The optimizer keeps no {part} in this step.")
    else:
        value, account = (
            parts[part][index].item(),
            Account(Update(record, spec, index, earlier).workings, answer=part),
        )
    return Explanation(subject, title, value, when, account, _related(subject))


def _of_weight(
    record: Record, subject: Weight, made: Record | None, earlier: Moment | None
) -> Explanation:
    """`made` is the step before the record's, and `earlier` where the one before that began."""
    spec, index = _spec(record.plan.parameters, subject), subject.element.index
    value = record.start.ready.slots[spec].parameter.detach()[index].item()
    start = "at random, from the seed" if spec.start == "default" else f"from {spec.start}"
    account = Account(note=f"No step has changed it. Its layer starts {start}.")
    if made and (old := next(filter(subject.element.lies_in, made.plan.parameters), None)):
        after = made.after.ready.slots[old]
        if after.parameter.grad is None:
            account = Account(note="It is frozen, so the last step left it as it was.")
        elif np.isclose(after.parameter.detach()[index].item(), value, 1e-5, 0, equal_nan=True):
            account = Account(Update(made, old, index, earlier).workings)
        else:
            account = Account(note="It was set by hand or by an edit, after the last step.")
    title, when = spec.name + subscript(index), f"after step {record.moment.step:,}"
    return Explanation(subject, title, value, when, account, _related(subject))
