"""Checks an import against its original, in float64: outputs and gradients, in both modes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import engine
from engine import Tensor
from playground.data.source import INPUT_FIELD
from playground.interop.importing import probing
from playground.interop.importing.cards import Card
from playground.interop.importing.observation import Observation, OriginalResults
from playground.interop.importing.records import ImportRefused
from playground.interop.importing.rules.randomness import Draw
from playground.interop.importing.task import Result, Task
from playground.interop.importing.trace import Call, CallTrace, Site, fixed_noise, leaves
from playground.interop.importing.translation import Translation, first_difference, refusal
from playground.interop.importing.views import View
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.model.planning.planned import PlannedNode
from playground.training.devices import CPU
from playground.training.network import OutputRecorder
from playground.training.runtime import ForwardMode, Runtime
from playground.training.state import RunState
from playground.training.weights import WeightStore

TOLERANCE = 1e-6
"""The difference allowed, as a fraction of the largest value in an output or a gradient."""
_FLOOR = 1e-4
"""A gradient counts as at least this fraction of the largest one, as some are only rounding."""
_PIECEWISE = frozenset({
    "clamp", "clamp_min", "clamp_max", "clip", "hardtanh", "relu", "relu6", "leaky_relu", "elu",
    "celu", "prelu", "abs", "threshold", "where", "masked_fill", "max", "min", "maximum",
    "minimum", "nan_to_num",
})  # fmt: skip
"""The functions that leave some values as they are, and change others."""


class _Recorder(OutputRecorder):
    """Gives each Noise card what the original drew."""

    def __init__(self, draws: Mapping[NodePath, Draw]) -> None:
        super().__init__()
        self._draws = draws

    def on_output(self, planned: PlannedNode, index: int, output: Tensor) -> Tensor:
        if draw := self._draws.get(planned.path):
            output = engine.tensor(fixed_noise(draw.number, tuple(output.shape), draw.is_uniform))
        return super().on_output(planned, index, output)


@dataclass
class Check:
    """Raises `ImportRefused`, with the place in the original, unless a plan agrees with it."""

    observation: Observation
    translation: Translation
    task: Task
    plan: Plan
    paths: Mapping[Card | str, NodePath]

    def run(self) -> None:
        self._check_names()
        runtime = Runtime(self.plan, WeightStore(RunState()), CPU)
        state, parameters = self.observation.state, self.observation.parameters
        tensors = runtime.net.double().requires_grad_().state_dict(keep_vars=True)
        for name, tensor in tensors.items():
            probed = probing.probed(name, state[name], parameters)
            tensor.data.copy_(engine.from_numpy(state[name] if probed is None else probed))
        self._compare(runtime, ForwardMode.TRAIN_NO_DROPOUT, self.observation.training)
        self._compare(runtime, ForwardMode.EVAL, self.observation.evaluation)
        self._check_dropout()
        self._check_piecewise_calls()

    def _check_names(self) -> None:
        ours = dict(self.plan.state_shapes).items()
        theirs = {name: values.shape for name, values in self.observation.state.items()}.items()
        if changed := sorted(theirs - ours) or sorted(ours - theirs):
            raise ImportRefused(
                f"{changed[0][0]} cannot keep its name and shape in a project. Rename the module."
            )

    def _check_dropout(self) -> None:
        """Both passes run without dropout, so they cannot show one that never stops."""
        trace = self.observation.evaluation.trace
        for call in (trace.calls[index] for index in trace.needed_calls()):
            given = dict(enumerate(call.args)) | dict(call.kwargs)
            if call.name.startswith("dropout"):
                is_on = given.get("training", given.get("train", given.get(2, True)))
                drops = is_on and given.get("p", given.get(1, 0.5))
            else:
                is_attention = call.name == "scaled_dot_product_attention"
                drops = is_attention and given.get("dropout_p", given.get(4))
            if drops or call.name.startswith("bernoulli"):
                raise refusal(
                    call.site,
                    f"{call.name} drops values in evaluation mode too, which its card does not. "
                    "Make it depend on self.training",
                )

    def _check_piecewise_calls(self) -> None:
        """A clamp in only one mode may change none of the values that were compared."""
        traces = self.observation.training.trace, self.observation.evaluation.trace
        first, second = (_piecewise_calls(x, len(traces[1].outputs)) for x in traces)
        for mode, own, other in (("training", first, second), ("evaluation", second, first)):
            for key, calls in own.items():
                if len(calls) > len(other.get(key, ())):
                    shared = {call.site.location for call in other.get(key, ())}
                    call = min(calls, key=lambda call: call.site.location in shared)
                    problem = f"{call.name} is applied like this only in {mode} mode"
                    raise refusal(call.site, f"{problem}, but a card applies it in both")

    def _compare(self, runtime: Runtime, mode: ForwardMode, reference: OriginalResults) -> None:
        origins = self.translation.builder.origins
        draws = {
            path: x for card, path in self.paths.items() if isinstance(x := origins.get(card), Draw)
        }
        batch, recorder = self._batch(reference), _Recorder(draws)
        ports = [(self.paths[x.value.card], x.value.port) for x in self.task.results]
        losses = {self.paths[x.value.card] for x in self.task.results}
        ends = [
            (loss.node.id, 0) if loss.path in losses else loss.wired[0]
            for loss in runtime.program.losses
        ]
        with runtime.inspecting(mode, gradients=True):
            runtime.run(runtime.program.network.part(ends), batch, None, recorder)
            # An auxiliary head, as GoogLeNet has, gives its output only in training.
            outputs = [recorder.outputs[port] for port in ports[: len(reference.outputs)]]
            objective = probing.objective(outputs)
        if len(outputs) != len(reference.outputs):
            raise self._disagreement(reference, recorder, "its number of outputs")
        for result, ours, theirs in zip(
            self.task.results, outputs, reference.outputs, strict=False
        ):
            if not np.isfinite(theirs).all():
                raise ImportRefused(
                    f"{self.observation.title} gives NaN or infinity for random inputs, so its "
                    "import cannot be checked."
                )
            if not _agree(ours.detach().numpy().ravel(), _by_sample(theirs, result, reference)):
                raise self._disagreement(reference, recorder, "its output")
        wanted: dict[int | str, Tensor] = dict(runtime.net.named_parameters())
        wanted |= {i: batch[x] for i, x in enumerate(self.task.fields) if batch[x].requires_grad}
        grads = engine.autograd.grad(objective, list(wanted.values()), materialize_grads=True)
        floor = _FLOOR * max(np.nanmax(np.abs(x), initial=0) for x in reference.gradients.values())
        for key, grad in reversed(list(zip(wanted, grads, strict=True))):
            if not _agree(probing.sketch(grad.numpy()), reference.gradients[key], floor):
                what = key if isinstance(key, str) else "its input"
                raise self._disagreement(reference, recorder, f"the gradient of {what}", key)

    def _batch(self, reference: OriginalResults) -> dict[str, Tensor]:
        fields = self.plan.data.fields
        # A generator has no input, and takes only the batch's size from this.
        return {INPUT_FIELD: engine.zeros(reference.trace.batch_size)} | {
            name: engine.tensor(
                x.reshape(len(x), *fields[name].shape), requires_grad=x.dtype.kind == "f"
            )
            for name, x in zip(self.task.fields, reference.inputs, strict=True)
        }

    def _disagreement(
        self, reference: OriginalResults, recorder: _Recorder, what: str, key: int | str = ""
    ) -> ImportRefused:
        """Name the likeliest cause of a difference, and its place."""
        trace, first = reference.trace, self.observation.traces[0]
        is_training = reference is self.observation.training
        mode = "training" if is_training else "evaluation"
        outcome = f"In {mode} mode the import differs from the original in {what}"
        if call := first_difference(trace, first):
            when = "for another batch size" if is_training else "in evaluation mode"
            return refusal(call.site, f"forward takes another path from here {when}. {outcome}")
        if site := self._first_wrong_value(reference, recorder):
            return refusal(site, f"from here on the cards compute something else. {outcome}")
        if trace.doubts:
            site, doubt = trace.doubts[0]
            return refusal(site, f"this {doubt}. {outcome}")
        cards = (x for x in self.translation.builder.cards if f"{key}.".startswith(f"{x.owner}."))
        site = next((card.site for card in cards), first.calls[-1].site)
        return refusal(site, f"a hook or a write in place may have changed a result. {outcome}")

    def _first_wrong_value(self, reference: OriginalResults, recorder: _Recorder) -> Site | None:
        trace, first = reference.trace, self.observation.traces[0]
        for ours, theirs in zip(first.needed_calls(), trace.needed_calls(), strict=True):
            call = trace.calls[theirs]
            view: Any = self.translation.results.get(first.calls[ours].outputs[0])
            if isinstance(view, View) and view.batch and view.value.card in self.paths:
                value = recorder.outputs.get((self.paths[view.value.card], view.value.port))
                info = trace.tensors[call.outputs[0]]
                if value is not None and value.numel() == np.prod(info.shape):
                    magnitude = value.detach().double().abs().sum().numpy()
                    if info.magnitude < 1e20 and not _agree(magnitude, np.array(info.magnitude)):
                        return call.site
        return None


def _piecewise_calls(trace: CallTrace, output_count: int) -> dict[object, list[Call]]:
    """The needed calls of `_PIECEWISE` functions, by their name and the numbers they are given."""
    found: dict[object, list[Call]] = {}
    for call in (trace.calls[index] for index in trace.needed_calls(output_count)):
        if (name := call.name.strip("_")) in _PIECEWISE:
            numbers = (x for x in leaves((call.args, call.kwargs)) if type(x) in (int, float))
            found.setdefault((name, *numbers), []).append(call)
    return found


def _by_sample(output: np.ndarray, result: Result, reference: OriginalResults) -> np.ndarray:
    """An output's values, sample by sample."""
    size = reference.trace.batch_size
    if result.batch is None or output.size % size:
        return output.ravel()
    outer = np.prod(output.shape[: result.batch.axis], dtype=int) * result.batch.outer
    return output.reshape(outer, size, -1).swapaxes(0, 1).ravel()


def _agree(ours: np.ndarray, theirs: np.ndarray, floor: float = 0) -> bool:
    scale = max(floor, np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 0, TOLERANCE * scale, True)
