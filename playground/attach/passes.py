"""Recording a script's forward and backward passes: briefly in most steps, and fully in a survey.

Note [Nothing is kept alive]. A script may run its model many times without a backward pass, and
holding those graphs would use up its memory. So a record belongs to its own autograd graph, through
a hook or a note on a node, and is handed over only when a backward pass reaches it.
"""

import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from math import isfinite, nan
from time import perf_counter
from typing import Any

from playground.attach import frames
from playground.attach.frames import Line
from playground.attach.library import Library, copy_rows, detached, inputs_of
from playground.attach.losses import LossCall, LossListener

_MAX_SAMPLES, _SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 64, 2**16, 2**21
_CHEAP_COPY_SIZE = 2**17
_MAX_OUTPUTS, _MAX_MODEL_CALLS, _MAX_SURVEY_SECONDS = 4, 4, 2.0
PRODUCER, _LINKS, _MODEL_CALLS = "playground.producer", "playground.links", "playground.models"
_FEEDER = "playground.feeder"
"""The keys of the notes that are left on autograd nodes."""


@dataclass(eq=False)
class KeptOutput:
    """A result of a module: its shape, and the first few samples of it and of its gradient."""

    shape: tuple[int, ...]
    values: Any = None
    gradient: Any = None


@dataclass(eq=False)
class Link:
    """An input that functions have computed. A backward pass fills in its autograd node."""

    value: KeptOutput
    node: Any = None


@dataclass(eq=False)
class ModuleCall:
    """One call of a module. A call that no other module made is that of a model."""

    module: Any
    library: Library
    lists_children: bool
    line: Line | None = None
    is_training: bool = True
    has_parameters: bool = False
    sources: list["ModuleCall | Link | None"] = field(default_factory=list)
    """Where each input came from. None is a tensor without a history, such as the data."""
    outputs: list[KeptOutput] = field(default_factory=list)
    has_children: bool = False
    # Only a model's call has the rest.
    layers: list["ModuleCall"] = field(default_factory=list)
    """In a survey, the innermost calls, in order."""
    arguments: dict[int | str, Any] = field(default_factory=dict)
    """The arguments by position or keyword, with tensors as they were before the call."""
    feeder: "weakref.ref[ModuleCall] | None" = None
    """The model's call whose output is the first argument."""
    loss: LossCall | None = None


@dataclass(eq=False)
class Pass:
    """One backward pass, with the calls of the models that it reached, in the order of calling."""

    loss: float | None
    line: Line | None
    scale: float = 1.0
    """What a `GradScaler` multiplied the loss by."""
    calls: list[ModuleCall] = field(default_factory=list)
    targets: dict[str, Any] = field(default_factory=dict)
    """If no loss function was called, the script's variables that may be the target."""


@dataclass
class Survey:
    """The autograd graph of a backward pass, which is only of use before that pass runs."""

    end: Any
    name: str
    """The script's name for the loss."""
    nodes: list[Any] = field(default_factory=list)
    calls: list[ModuleCall] = field(default_factory=list)
    leaves: list[Any] = field(default_factory=list)
    producers: dict[Any, ModuleCall] = field(default_factory=dict)


def first_samples(tensor: Any, *, in_survey: bool = True) -> Any:
    """Copy the first few samples of a tensor, unless even one is too large."""
    if not tensor.ndim or getattr(tensor, "is_nested", False):
        return None if tensor.ndim else detached(tensor).clone()
    size = tensor.numel() // max(1, tensor.shape[0])
    count = max(2, _SAMPLE_SIZE // max(1, size))
    if in_survey:
        count = min(_MAX_SAMPLES, count)
    is_small = size <= (_MAX_SAMPLE_SIZE if in_survey else _CHEAP_COPY_SIZE)
    return copy_rows(tensor, count) if is_small else None


class PassRecorder:
    """Records module calls, and gives them to the backward pass that depends on them."""

    def __init__(self) -> None:
        self.is_surveying, self.keeps_gradients = True, False
        self.seconds = 0.0
        """The time that surveying has taken, for the caller to reset."""
        self.clipping: dict[str, float] = {}
        """The limits of gradient clipping since the last backward pass, by setting."""
        self.backward_line: Line | None = None
        self.losses = LossListener()
        self._stack: list[ModuleCall] = []
        self._thread = 0
        self._models: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._results: dict[int, tuple[weakref.ref[Any], weakref.ref[ModuleCall]]] = {}
        """In a survey, the call that gave each of a model's tensors, by the tensor's id."""
        self._unreached: ModuleCall | None = None
        """The last model's call, until a backward pass begins."""
        self._scaled: tuple[weakref.ref[Any], Any] | None = None
        self._pass: Pass | None = None
        self._has_many_models = False

    @property
    def is_in_model(self) -> bool:
        return bool(self._stack)

    @property
    def is_idle(self) -> bool:
        """Whether calls go unrecorded, as a loop over a cell makes too many outside a survey."""
        return self._has_many_models and not self.is_surveying and not self._stack

    # Forward

    def enter(self, library: Library, module: Any, args: Any, kwargs: Any) -> ModuleCall | None:
        if self._stack:
            if threading.get_ident() != self._thread:
                return None
            self._stack[-1].has_children = True
        elif not self._admit(library, module):
            return None
        start = perf_counter()
        is_compiled = "_orig_mod" in module._modules or vars(module).get("_compiled_call_impl")
        call = ModuleCall(module, library, self.is_surveying and not is_compiled)
        if not self._stack:
            self._begin_model(call, args, kwargs)
        if self.is_surveying:
            call.line = frames.current_line()
            inputs = islice(library.tensors_in((*args, *kwargs.values())), _MAX_OUTPUTS)
            call.sources = [self._source(library, tensor) for tensor in inputs]
            self.seconds += perf_counter() - start
        self._stack.append(call)
        return call

    def _admit(self, library: Library, module: Any) -> bool:
        """Whether to record the call of a model. One that is new begins a survey."""
        if isinstance(module, library.module.nn.modules.loss._Loss):
            return False
        if self.seconds > _MAX_SURVEY_SECONDS:  # The script may never take a step.
            self.is_surveying = False
        if id(module) not in self._models and next(module.parameters(), None) is not None:
            self._models[id(module)], self.is_surveying, self.seconds = module, True, 0.0
        if id(module) in self._models:
            self.losses.stop()
        return not self.is_idle

    def _begin_model(self, call: ModuleCall, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self._thread, call.is_training = threading.get_ident(), call.module.training
        given: list[tuple[Any, Any]] = [*enumerate(args), *kwargs.items()]
        call.arguments = {
            key: self._keep(value) if isinstance(value, call.library.Tensor) else value
            for key, value in given
        }
        call.has_parameters = id(call.module) in self._models
        if args and (node := getattr(args[0], "grad_fn", None)) is not None:
            call.feeder = call.library.notes_of(node).get(_FEEDER)
        self._results = {}

    def _keep(self, tensor: Any) -> Any:
        """Copy a part of the batch, which the script may write to, unless that takes too long."""
        is_cheap = self.is_surveying or tensor.numel() <= _CHEAP_COPY_SIZE
        return detached(tensor).clone() if is_cheap else detached(tensor)

    def _source(self, library: Library, tensor: Any) -> ModuleCall | Link | None:
        if (node := tensor.grad_fn) is None:
            known = self._results.get(id(tensor))
            return known[1]() if known and known[0]() is tensor else None
        notes = library.notes_of(node)
        if PRODUCER in notes:
            return notes[PRODUCER]  # type: ignore[no-any-return]
        notes.setdefault(_LINKS, []).append(link := Link(self._sample(tensor)))
        return link

    def _sample(self, tensor: Any) -> KeptOutput:
        output = KeptOutput(tuple(tensor.shape), first_samples(tensor))
        if self.keeps_gradients:
            _hook(tensor, partial(self.receive, weakref.ref(output), None))
        return output

    def leave(self, call: ModuleCall, result: object) -> None:
        start, library = perf_counter(), call.library
        del self._stack[self._stack.index(call) :]
        tensors = list(islice(library.tensors_in(result), _MAX_OUTPUTS))
        if self.is_surveying and not call.has_children:
            self._note_layer(call, tensors)
        if not self._stack and tensors:
            self._end_model(call, tensors)
        if self.is_surveying:
            self.seconds += perf_counter() - start

    def _note_layer(self, call: ModuleCall, tensors: Sequence[Any]) -> None:
        for tensor in tensors:
            self._results[id(tensor)] = weakref.ref(tensor), weakref.ref(call)
            if tensor.grad_fn is not None:
                call.library.notes_of(tensor.grad_fn)[PRODUCER] = call
        if self._stack and tensors:
            self._stack[0].layers.append(call)
            call.outputs = [self._sample(tensors[0])]

    def _end_model(self, call: ModuleCall, tensors: Sequence[Any]) -> None:
        if tensors[0].grad_fn is not None:
            call.library.notes_of(tensors[0].grad_fn)[_FEEDER] = weakref.ref(call)
            self._unreached = call if call.has_parameters else self._unreached
        # A model that returns a single number has computed its own loss.
        scores = [x for x in tensors if not x.ndim and x.grad_fn is not None]
        unclaimed = [call]
        for tensor in tensors:
            is_used = any(tensor is x for x in scores) or not scores
            values = first_samples(tensor, in_survey=False) if is_used else None
            call.outputs.append(output := KeptOutput(tuple(tensor.shape), values))
            if is_used and tensor.grad_fn is not None:
                _hook(tensor, partial(self.receive, weakref.ref(output), unclaimed))
                if self.is_surveying:
                    call.library.notes_of(tensor.grad_fn).setdefault(_MODEL_CALLS, []).append(call)
        if not scores and any(x.grad_fn is not None for x in tensors):
            self.losses.start(call.library, partial(self._note_loss, weakref.ref(call)))

    def _note_loss(self, model: "weakref.ref[ModuleCall]", loss: LossCall) -> None:
        if call := model():
            if isinstance(target := loss.arguments.get("target"), call.library.Tensor):
                loss.arguments["target"] = self._keep(target)
            call.loss = loss

    # Backward

    def abandoned_failure(self, *, is_last: bool) -> Pass | None:
        """A forward pass that gave a NaN, which the script noticed and did not go on with."""
        call = self._unreached
        if not (call and call.is_training):
            return None
        results = [call.loss.value] if call.loss else []
        results += [x.values for x in call.outputs if not x.shape]
        losses = [float(x.sum()) for x in results if x is not None]
        if is_last and call.outputs[0].values is not None and call.outputs[0].values.isnan().any():
            losses.append(nan)
        failures = [loss for loss in losses if not isfinite(loss)]
        self._unreached = None if losses else call
        return Pass(failures[0], self.backward_line, calls=[call]) if failures else None

    def receive(
        self, ref: "weakref.ref[KeptOutput]", unclaimed: list[ModuleCall] | None, gradient: Any
    ) -> None:
        if self._pass and gradient is not None and (output := ref()):
            output.gradient = first_samples(gradient, in_survey=unclaimed is None)
            if unclaimed:
                self._pass.calls.insert(0, unclaimed.pop())

    def note_scaling(self, result: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """Remember the loss that a `GradScaler` was given."""
        if args[1:] and result is not args[1] and hasattr(result, "grad_fn"):
            self._scaled = weakref.ref(result), args[1]

    def note_clip_norm(self, result: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.clipping["clip_norm"] = float(args[1] if args[1:] else kwargs["max_norm"])

    def note_clip_value(self, result: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.clipping["clip_value"] = float(args[1] if args[1:] else kwargs["clip_value"])

    def begin_backward(self, library: Library, tensors: Any, *, is_first: bool) -> Survey | None:
        self.losses.stop()
        scaled, self._scaled, self.clipping = self._scaled, None, {}
        is_scaled, self._unreached = scaled and scaled[0]() is tensors, None
        ends = list(library.tensors_in(scaled[1] if scaled and is_scaled else tensors))
        is_loss = bool(ends) and all(x.numel() == 1 for x in ends)
        loss = sum(float(detached(x)) for x in ends) if is_loss else None
        self.backward_line = frames.current_line()
        self._pass = Pass(loss, self.backward_line)
        if is_scaled and loss and isfinite(loss):
            self._pass.scale = float(detached(tensors)) / loss
        if not ((self.is_surveying or is_first) and ends and ends[0].grad_fn is not None):
            return None
        names = [name for name, x in frames.variables(with_globals=False) if x is ends[0]]
        survey = _survey(library, ends[0].grad_fn, names[-1] if names else "loss")
        self._has_many_models = len(survey.calls) > _MAX_MODEL_CALLS
        return survey

    def end_backward(self, library: Library) -> Pass:
        done, self._pass = self._pass or Pass(None, None), None
        if done.calls and not any(x.loss or not x.outputs[-1].shape for x in done.calls):
            size, kind = done.calls[-1].outputs[0].shape[:1], library.Tensor
            done.targets = {
                name: value
                for name, value in frames.variables(with_globals=False)
                if issubclass(type(value), kind) and _may_be_target(value, size)
            }
        return done


def _may_be_target(tensor: Any, size: tuple[int, ...]) -> bool:
    return not tensor.requires_grad and tuple(tensor.shape[:1]) == size


def _hook(tensor: Any, function: Any) -> None:
    if tensor.grad_fn is not None:
        function.__torch_unserializable__ = True  # Or saving the tensor would print a warning.
        tensor.register_hook(function)


def _survey(library: Library, end: Any, name: str) -> Survey:
    """Walk an autograd graph from its end, and collect the notes that were left on it."""
    survey, seen = Survey(end, name, [end]), {end}
    for node in survey.nodes:
        notes = library.notes_of(node)
        if PRODUCER in notes:
            survey.producers[node] = notes.pop(PRODUCER)
        for link in notes.pop(_LINKS, ()):
            link.node = node
        survey.calls += notes.pop(_MODEL_CALLS, ())
        if (leaf := getattr(node, "variable", None)) is not None:
            survey.leaves.append(leaf)
        for source in inputs_of(node):
            if source not in seen:
                seen.add(source)
                survey.nodes.append(source)
    survey.calls = list(dict.fromkeys(reversed(survey.calls)))
    return survey
