"""The classic slips of a hand-written training loop."""

import linecache
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from playground.attach import frames
from playground.attach.flow import Flow, OutlineCard
from playground.attach.frames import Line
from playground.attach.inventory import Inventory, Model, WatchedParameter, uncompiled
from playground.attach.library import detached, find_optimizers, inputs_of, operation
from playground.attach.passes import Survey
from playground.attach.updates import UpdateTracker
from playground.model.document import NodePath
from playground.training.diagnostics.health import Diagnosis, Finding

_RESHAPES = re.compile(
    "(Unsafe)?View|Reshape.*|Transpose|Permute|T|Movedim|Slice|Select|Index|Clone|Contiguous"
    "|(Uns|S)queeze|ToCopy|To|Cast|Alias"
)
_CUTS = r"detach\(|no_grad|\.data\b|\.item\(|\.numpy\(|argmax|\.tensor\("
_ADVICE = {
    Diagnosis.NOT_FINITE: "Step through the capture to see where it begins. If the loss grew "
    "first, lower the learning rate or clip the gradients.",
    Diagnosis.DEAD: "No gradient gets through them, so they seldom recover. Lower the learning "
    "rate, or use LeakyReLU.",
}
"""Advice for a script, where the usual advice speaks of the window's controls."""


@dataclass(frozen=True)
class ScriptFinding(Finding):
    """A finding about a watched script."""

    layer: str = ""
    """The name of the module, as in `named_modules()`, or of the script's variable."""
    line: Line | None = None

    @property
    def advice(self) -> str:
        return _ADVICE.get(self.diagnosis) or super().advice

    def moved_to(self, path: NodePath) -> Self:
        return replace(self, path=path)


class Slip(NamedTuple):
    """A finding about a card, before that has a path in any plan."""

    diagnosis: Diagnosis
    card: OutlineCard
    evidence: str
    line: Line | None
    step: int


def _search(near: Line | None, pattern: str) -> Line | None:
    """The line that matches a pattern and is nearest to another, in the same file."""
    if near is None:
        return None
    lines = enumerate(linecache.getlines(near.file), 1)
    found = [number for number, text in lines if re.search(pattern, text.partition("#")[0])]
    return Line(near.file, min(found, key=lambda x: abs(x - near.number))) if found else near


def _list_names(parameters: Sequence[WatchedParameter]) -> str:
    *others, last = names = [x.name for x in parameters]
    if len(names) > 3:
        return f"{names[0]} and {len(others)} more parameters"
    return f"{', '.join(others)} and {last}" if others else last


def _depends_on_mode(module: Any) -> bool:
    code = getattr(type(module).forward, "__code__", None)
    is_idle = getattr(module, "p", None) == 0 or getattr(module, "dropout", None) == 0
    return code is not None and "training" in code.co_names and not is_idle


class SlipCheck:
    """Looks at each step of a script for slips, and remembers those that it has found."""

    def __init__(self, inventory: Inventory, flow: Flow) -> None:
        self._inventory, self._flow = inventory, flow
        self._found: dict[tuple[Diagnosis, object], Slip] = {}
        self._unproven: dict[UpdateTracker, list[int]] = {}
        """The indices of each updater's parameters that have yet to get a gradient."""
        self._models: dict[UpdateTracker, set[Model]] = {}
        self._resting: dict[UpdateTracker, dict[Model, list[WatchedParameter]]] = {}
        self._reached: dict[WatchedParameter, float | None] = {}
        """The parameters that a loss depends on. One without an optimizer has its first sum."""
        self._awaiting: dict[WatchedParameter, bool] = {}
        """Whether each parameter that is not stepped is in an optimizer that has yet to step."""
        self._hidden: dict[WatchedParameter, OutlineCard] = {}
        """The parameters of layers that a model calls but does not hold, with their cards."""
        self._step_line: Line | None = None
        self._optimizer_kind = ""

    def _report(self, key: object, slip: Slip) -> None:
        self._found.setdefault((slip.diagnosis, key), slip)

    def check_graph(self, survey: Survey, step: int) -> None:
        for leaf in survey.leaves:
            if each := self._inventory.parameters.get(id(leaf)):
                self._reached.setdefault(each, None)
        for layer in (x.module for call in survey.calls if call.is_training for x in call.layers):
            if layer.training and not self._inventory.knows(layer):
                for tensor in layer.parameters():
                    if each := self._inventory.parameters.get(id(tensor)):
                        self._hidden.setdefault(each, self._flow.module_card(layer))
        for node in survey.nodes:
            if operation(node) in ("LogSoftmax", "CrossEntropy"):
                source = inputs_of(node)[0]
                while _RESHAPES.fullmatch(operation(source)) and inputs_of(source):
                    source = inputs_of(source)[0]
                if operation(source) == "Softmax" and (card := self._flow.resolve(source)):
                    self._report_softmax(card, survey, step)

    def _report_softmax(self, card: OutlineCard, survey: Survey, step: int) -> None:
        if (Diagnosis.SOFTMAX_BEFORE_LOSS, card) in self._found:
            return
        modules = (x for call in reversed(survey.calls) for x in call.module.modules())
        pattern = r"(?i)(?<!log_)(?<!log)softmax"
        inside = (frames.find_line(x, "forward", pattern) for x in modules)
        line = card.line if card.line and "softmax" in card.line.text.lower() else None
        line = line or next(filter(None, inside), None) or _search(frames.current_line(), pattern)
        evidence = (
            "The loss applies a Softmax of its own, to values that are already probabilities."
        )
        self._report(card, Slip(Diagnosis.SOFTMAX_BEFORE_LOSS, card, evidence, line, step))

    def check_step(self, updater: UpdateTracker, step: int) -> None:
        """Look at an update, whose gradients have been read and whose modes have been noted."""
        unproven = self._unproven[updater]
        # A script that zeroes in place just before its step leaves nothing but zeros.
        if unproven and (updater.has_learned or any(updater.norms())):
            updater.has_learned = True
            for index in unproven:
                updater.parameters[index].had_gradient = updater.has_gradient(index)
            unproven[:] = [i for i in unproven if not updater.parameters[i].had_gradient]
        if not updater.was_cleared and updater.passes:
            self._report_stale_gradients(updater, step)
        for model, parameters in self._resting.pop(updater, {}).items():
            if trained := [x for x in parameters if x.had_gradient]:
                self._report_mode(model, trained[0], updater, step)

    def note_modes(self, updater: UpdateTracker, *, is_surveyed: bool) -> None:
        """Note the models in evaluation mode now. A step by hand is only checked afterwards."""
        if is_surveyed or updater not in self._unproven:
            self._list_parameters(updater)
        resting = self._resting[updater] = {}
        for model in self._models[updater]:
            if not model.module.training and (Diagnosis.EVAL_MODE, model) not in self._found:
                # A script may evaluate between its backward pass and its step.
                calls = (call for each in updater.passes for call in each.calls)
                if any(x.module is model.module and x.is_training for x in calls):
                    continue
                trained = [x for x in updater.parameters if x.model is model]
                trained = [x for x in trained if x.tensor.requires_grad]
                # A script may put a model in evaluation mode, and then only its trained part back.
                if not any(x.owner.training for x in trained):
                    resting[model] = trained

    def _list_parameters(self, updater: UpdateTracker) -> None:
        parameters = updater.parameters
        if updater.optimizer is not None:
            self._step_line = frames.current_line()
            self._optimizer_kind = type(updater.optimizer).__name__
            for each in parameters:
                each.was_offered |= each.tensor.requires_grad
        self._unproven[updater] = [
            i for i, x in enumerate(parameters) if x.tensor.requires_grad and not x.had_gradient
        ]
        self._models[updater] = {x.model for x in parameters if x.model}
        for each, first in self._reached.items():
            if first is None and not each.was_offered:
                self._reached[each] = _sum_of(each)

    def forget(self, updater: UpdateTracker) -> None:
        self._unproven.pop(updater, None)
        self._models.pop(updater, None)

    def _report_stale_gradients(self, updater: UpdateTracker, step: int) -> None:
        if (key := (Diagnosis.NO_ZERO_GRAD, id(updater.optimizer))) not in self._found:
            trained = [x for x in updater.parameters if x.had_gradient] or updater.parameters
            evidence = (
                f"The gradient of {trained[0].name} was not cleared after step {step - 1:,}, so "
                "each update also applies all the earlier gradients."
            )
            card, line = self._flow.card_of(trained[0]), updater.passes[-1].line
            self._found[key] = Slip(Diagnosis.NO_ZERO_GRAD, card, evidence, line, step)

    def _report_mode(
        self, model: Model, first: WatchedParameter, updater: UpdateTracker, step: int
    ) -> None:
        card, effect = (
            self._flow.card_of(first),
            "Any Dropout or BatchNorm would act as in testing.",
        )
        for each in self._flow.cards.values():
            if each.has_run and not each.module.training and _depends_on_mode(each.module):
                name = self._inventory.name_of(each.module)
                card, effect = each, f"So {name}, a {each.kind}, acts as it does in testing."
                break
        evidence = f"{model.name} was in evaluation mode in step {step:,}. {effect}"
        near = updater.passes[-1].line if updater.passes else self._step_line
        line = _search(near, r"\.eval\(\)|\.train\(False")
        self._report(model, Slip(Diagnosis.EVAL_MODE, card, evidence, line, step))

    def slips(self, step: int, *, is_sure: bool) -> list[Slip]:
        """What has been found. Parameters are judged only once every optimizer has had its turn."""
        found = list(self._found.values())
        if is_sure and self._optimizer_kind:
            found += [*self._without_optimizer(step), *self._without_gradient(step)]
        return found

    def _by_card(
        self, parameters: Sequence[WatchedParameter]
    ) -> dict[OutlineCard, list[WatchedParameter]]:
        cards: dict[OutlineCard, list[WatchedParameter]] = {}
        for each in parameters:
            cards.setdefault(self._flow.card_of(each), []).append(each)
        return cards

    def _is_meant_to_learn(self, each: WatchedParameter, trained: set[Model | None]) -> bool:
        # A whole model in evaluation mode is a teacher or a target, and is meant to stay as it is.
        if each.model:
            return each.model in trained or each.model.module.training
        is_parameter = isinstance(each.tensor, self._inventory.library.module.nn.Parameter)
        return each in self._hidden or (is_parameter and each.is_variable)

    def _without_optimizer(self, step: int) -> Iterator[Slip]:
        everything = self._inventory.parameters.values()
        trained = {x.model for x in everything if x.was_offered}
        suspects = [
            x for x in everything
            if x in self._reached and not x.was_offered and x.tensor.requires_grad
            and self._is_meant_to_learn(x, trained)
        ]  # fmt: skip
        if any(x not in self._awaiting for x in suspects):
            waiting = self._in_any_optimizer()
            self._awaiting |= {x: id(x.tensor) in waiting for x in suspects}
        left = [x for x in suspects if not self._awaiting[x] and self._reached[x] == _sum_of(x)]
        for card in dict.fromkeys(self._hidden[x] for x in left if x in self._hidden):
            evidence = (
                f"The loss depends on a {card.kind} that the model does not hold, so no optimizer "
                "updates it. Make it once, in __init__, as an attribute of the model."
            )
            yield Slip(Diagnosis.NOT_IN_OPTIMIZER, card, evidence, card.line, step)
        for card, parameters in self._by_card([x for x in left if x not in self._hidden]).items():
            evidence = f"The loss depends on {_list_names(parameters)}, which no optimizer updates."
            if not parameters[0].is_registered:
                evidence += " It is in a plain list or dict, where parameters() does not look."
            line = _search(self._step_line, rf"\b{re.escape(self._optimizer_kind)}\(")
            yield Slip(Diagnosis.NOT_IN_OPTIMIZER, card, evidence, line, step)

    def _in_any_optimizer(self) -> set[int]:
        """The ids of all optimizers' parameters. A generator's may step only now and then."""
        groups = (g for x in find_optimizers(self._inventory.library) for g in x.param_groups)
        return {id(tensor) for group in groups for tensor in group["params"]}

    def _without_gradient(self, step: int) -> Iterator[Slip]:
        everything = self._inventory.parameters.values()
        left = [x for x in everything if x.was_offered and not x.had_gradient]
        for card, parameters in self._by_card([x for x in left if x.tensor.requires_grad]).items():
            names, first = _list_names(parameters), parameters[0]
            parent, attribute = self._inventory.parents.get(id(first.owner), (None, ""))
            if first in self._reached:
                why = "The gradients are cleared between backward() and step(), or are all zero."
                line = _search(self._step_line, "zero_grad")
            elif card.has_run:
                why = "The layer runs, but its output is detached or does not lead to the loss."
                line = self._find_cut(first) or card.line
            else:
                why = "The loss does not use it."
                owner, name = (first.owner, first.member) if card.parameter else (parent, attribute)
                line = owner and frames.find_line(owner, "__init__", rf"\.{re.escape(name)}\s*=")
            evidence = f"No step has had a gradient for {names}. {why}"
            yield Slip(Diagnosis.NO_GRADIENT, card, evidence, line, step)

    def _find_cut(self, parameter: WatchedParameter) -> Line | None:
        """The line of an enclosing module's `forward` that looks as if it cuts the graph."""
        module = parameter.owner
        while module is not None:
            if line := frames.find_line(uncompiled(module), "forward", _CUTS):
                return line
            module = self._inventory.parents.get(id(module), (None,))[0]
        return None


def _sum_of(parameter: WatchedParameter) -> float:
    return float(detached(parameter.tensor).sum())
