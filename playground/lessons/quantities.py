"""The numbers and words of a run that a lesson can name, such as "fc1.weight.grad[0, 1]"."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from math import prod
from operator import attrgetter

from engine import Tensor
from playground.errors import UserError
from playground.explain.subjects import ParameterSubject, Subject
from playground.explain.traced_pass import subscript
from playground.layers import CATALOGUE, Activation, format_shape
from playground.model.named_settings import named_settings
from playground.model.planning.plan import Plan
from playground.probes.base import Probe, ProbeContext
from playground.project.examples import PAGES
from playground.schema import format_value
from playground.training.diagnostics.health import Diagnosis
from playground.training.records import Phase
from playground.training.weights import GRADIENT

Value = float | frozenset[str] | None
"""A number; or words, any of which it is equal to; or None for one that there is not just now."""
_Reader = Callable[[ProbeContext], Value]

OF_THE_WINDOW = "page", "selected", "explained", "sample"
"""The quantities that the window knows, and the run does not."""
_TENSOR = re.compile(r"(.+?)(\.grad)?(?:\[ *(\d{1,9}(?: *, *\d{1,9})*) *\]|\.(norm|size))")


def words(*texts: str) -> frozenset[str]:
    """Words in the form in which they are compared: without regard to case or spaces."""
    return frozenset("".join(text.casefold().split()) for text in texts)


def _score(name: str, context: ProbeContext) -> Value:
    scores = context.trainer.evaluator.scores
    return attrgetter(name)(scores) if scores else None


def _phase(context: ProbeContext) -> Value:
    phase = context.cursor.stop.phase if context.cursor else context.trainer.phase
    return words(phase.value) if phase else words("none")


def _findings(context: ProbeContext) -> Value:
    findings = context.session.run.findings if context.session else ()
    return words(*(finding.diagnosis.name for finding in findings))


def _steps_since_edit(context: ProbeContext) -> Value:
    session = context.session
    events = session.run.log.events[: session.position.events] if session else ()
    return context.step - max(
        (x.step for x in events if not isinstance(x.action, Phase)), default=0
    )


_OF_THE_RUN: dict[str, _Reader] = {
    "step": lambda context: context.step,
    "steps_since_edit": _steps_since_edit,
    "parameters": lambda context: context.plan.parameter_count,
    "train_loss": lambda context: context.batch_trace.loss.item(),
    "test_loss": partial(_score, "loss"),
    "train_accuracy": partial(_score, "train_accuracy"),
    "test_accuracy": partial(_score, "accuracy"),
    "phase": _phase,
    "finding": _findings,
}


def _of_the_plan(plan: Plan) -> dict[str, Value]:
    """The quantities that need no run: settings, and counts of layers and parameters."""
    found: dict[str, Value] = {}
    for name, setting in named_settings(plan.document).items():
        value = setting.value
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        found[name] = value if is_number else words(format_value(value))  # type: ignore[assignment]
    kinds = [node.layer.kind for node in plan.nodes.values()]
    found |= {f"count.{kind}": kinds.count(kind) for kind in CATALOGUE}
    found["count.activations"] = sum(isinstance(x.layer, Activation) for x in plan.nodes.values())
    for path, node in plan.nodes.items():
        found[f"{plan.qualified_name(path)}.parameters"] = node.cost.parameters
    return found


def _tensors(plan: Plan) -> dict[str, tuple[tuple[int, ...], Callable[..., Tensor | None]]]:
    """Each tensor's shape, and a function of a context and of whether its gradient is meant."""

    def parameter(key: str, context: ProbeContext, gradient: bool) -> Tensor | None:
        if gradient:
            return context.batch_trace.gradients.parameters.get(key)
        return context.trainer.runtime.slots[plan.parameters_by_key[key]].parameter

    def output(path: tuple[int, ...], context: ProbeContext, gradient: bool) -> Tensor | None:
        trace = context.trace_sample(0).trace
        values = (trace.gradients.outputs if gradient else trace.outputs).get((path, 0))
        return values[0] if values is not None and values.ndim else values

    found = {spec.name: (spec.shape, partial(parameter, spec.key)) for spec in plan.parameters}
    for path, node in plan.nodes.items():
        found[f"{plan.qualified_name(path)}.output"] = node.output.shape, partial(output, path)
    return dict(found)


def _tensor_reader(plan: Plan, name: str) -> _Reader | None:
    if not (match := _TENSOR.fullmatch(name)) or match[1] not in (tensors := _tensors(plan)):
        return None
    (shape, find), summary = tensors[match[1]], match[4]
    index = tuple(map(int, match[3].split(","))) if match[3] else ()
    if not summary and (len(index) != len(shape) or any(map(int.__ge__, index, shape))):
        raise UserError(f"There is no {name}: {match[1]} has the shape {format_shape(shape)}.")

    def read(context: ProbeContext) -> Value:
        if summary == "size":
            return prod(shape)
        if (values := find(context, bool(match[2]))) is None:
            return None
        values = values.detach().double()
        return float((values.norm() if summary else values[index]).item())

    return read


def find_reader(plan: Plan, name: str) -> _Reader:
    """Look up how a quantity is read. The error for one that there is not lists the near ones."""
    if reader := _OF_THE_RUN.get(name) or _tensor_reader(plan, name):
        return reader
    if name in (known := _of_the_plan(plan)):
        return lambda _: known[name]
    tensors = (f"{tensor}.norm" for tensor in _tensors(plan))
    near = get_close_matches(name, [*_OF_THE_RUN, *OF_THE_WINDOW, *known, *tensors], 4, 0.5)
    hint = f" Did you mean {', '.join(near)}?" if near else ""
    raise UserError(f"The project has no quantity called {name!r:.80}.{hint}")


def is_number(plan: Plan, name: str) -> bool:
    """Whether a quantity is a number, or may become one, and is not a word."""
    if name in (*OF_THE_WINDOW, "phase", "finding"):
        return name == "sample"
    find_reader(plan, name)
    setting = named_settings(plan.document).get(name)
    return setting is None or setting.setting.type in (int, float)


def check_word(plan: Plan, name: str, word: str) -> None:
    """Raise a `UserError` if a quantity that is one of a few words can never be this one."""
    known = {
        "page": PAGES,
        "phase": [*(phase.value for phase in Phase), "none"],
        "finding": [diagnosis.name.lower() for diagnosis in Diagnosis],
    }.get(name)
    if setting := named_settings(plan.document).get(name):
        known = ("true", "false") if setting.setting.type is bool else setting.setting.choices
    if known and not words(word) <= words(*known):
        raise UserError(f"{name} is one of {', '.join(known)}, and never {word!r:.40}.")


def names_of(subject: Subject, plan: Plan) -> frozenset[str]:
    """The names that an explained number answers to: its own, its tensor's and its layer's."""
    if isinstance(subject, ParameterSubject):
        if (spec := subject.element.find(plan.parameters)) is None:
            return words()
        path, tensor, index = spec.path, spec.name, subject.element.index
        is_gradient = subject.part == GRADIENT
    elif (path := subject.path) in plan.nodes:
        tensor, index = f"{plan.qualified_name(path)}.output", subject.index[1:]
        is_gradient = subject.gradient
    else:
        return words()
    tensors = [tensor, f"{tensor}.grad"] if is_gradient else [tensor]
    return words(plan.qualified_name(path), *tensors, *(x + subscript(index) for x in tensors))


@dataclass(frozen=True)
class QuantitiesProbe(Probe[dict[str, Value]]):
    """Reads quantities by name, all at one moment. One that an edit has removed is left out."""

    names: tuple[str, ...]
    step_index: int = 0
    """Makes each step's probe a new one, so that it is never given the step before's result."""

    def compute(self, context: ProbeContext) -> dict[str, Value]:
        values = {}
        for name in self.names:
            with suppress(UserError):
                values[name] = find_reader(context.plan, name)(context)
        return values
