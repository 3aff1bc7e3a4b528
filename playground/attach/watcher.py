"""Following a script's training from step to step: its loss, gradients, updates and health."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import isfinite
from time import perf_counter
from typing import Any

import numpy as np

import engine
from engine import Tensor, nn
from playground.attach.hooks import Hooks
from playground.attach.inventory import Parameter
from playground.attach.library import ENGINE, Library, to_engine
from playground.attach.outline import Drawing
from playground.attach.pacing import Pacer
from playground.attach.passes import Pass, PassRecorder
from playground.attach.scene import Scene
from playground.attach.slips import ScriptFinding, Slip
from playground.attach.updates import Updater
from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, ParameterSpec
from playground.project import ProjectFile
from playground.training.diagnostics.health import MIN_STEPS, Diagnosis
from playground.training.metrics import history as keys
from playground.training.metrics import measurements
from playground.training.metrics.history import History
from playground.training.weights import ParameterSlot

_SURVEY_FRACTION, _NORM_FRACTION = 0.02, 0.01
"""The parts of a script's time that go to surveys, and to checking all gradients for NaN."""
_FIRST_SURVEYS = 2


@dataclass(frozen=True)
class ParameterReport:
    """One of a script's parameters. `grad_norm` is None if its last step had no gradient for it."""

    name: str
    shape: tuple[int, ...]
    grad_norm: float | None


class Watcher:
    """Watches whatever this process trains, from `start` until `finish`.

    A step is an update of the weights. Optimizers that take turns, as a GAN's do, share a step,
    and its loss is the sum of all that were backpropagated for it.
    """

    def __init__(self, title: str) -> None:
        self.title, self.library = title, ENGINE
        self.step, self.is_finished = 0, False
        self.loss: float | None = None
        self.between_steps: Callable[[], None] | None = None
        """Called on the script's thread after each step."""
        self.fault = ""
        """The traceback of an error of our own that ended the watching."""
        self.refusal = "It has not been imported."
        self.captured: ProjectFile | None = None
        self._recorder = PassRecorder()
        self._hooks = Hooks(self, self._recorder)
        self._history = History({}, {})
        self._scene: Scene | None = None
        self._earlier_findings: tuple[ScriptFinding, ...] = ()
        self._divergence: Slip | None = None
        self._turns: list[Updater] = []
        """The updaters that have had their turn in the present step."""
        self._last_turn: Updater | None = None
        self._in_closure: Updater | None = None
        self._stepping: Updater | None = None
        self._survey_pacer, self._norm_pacer = Pacer(_SURVEY_FRACTION), Pacer(_NORM_FRACTION)
        self._measures_norms, self._wants_updates, self._is_wanted = True, False, False
        self._survey_until, self._surveyed_step = _FIRST_SURVEYS, 0
        self._findings: tuple[object, tuple[ScriptFinding, ...]] = None, ()

    def start(self) -> None:
        self._hooks.install()

    def finish(self) -> None:
        if not self.is_finished:
            self.between_steps, between_steps = None, self.between_steps
            if self._scene:
                self._hooks.tell(self.before_model, self._scene.library)
            self._hooks.remove()
            self.is_finished, self.between_steps = True, between_steps

    def want(self, updates: bool, activations: bool, *, now: bool = False) -> None:
        """Say what the next survey should keep. With `now`, that is the next step, at any cost."""
        self._wants_updates, self._recorder.keeps_gradients = updates, activations
        self._is_wanted = updates or activations
        if now:
            self._survey_until = max(self._survey_until, self.step + 1)

    # What the hooks report

    def on_fault(self, error: Exception) -> None:
        self.fault = "".join(traceback.format_exception(error))

    def before_model(self, library: Library) -> None:
        """Without an optimizer, a step shows only afterwards, in weights that have changed."""
        if self._scene and (updater := self._scene.by_hand) and updater.has_moved:
            updater.forget_witness()
            self._scene.check.check_step(updater, self.step + 1, is_surveyed=False)
            self._end_turn(self._scene, updater)

    def before_backward(self, library: Library, tensors: object) -> None:
        self.before_model(library)
        start = perf_counter()
        if survey := self._recorder.begin_backward(library, tensors):
            scene = self._scene
            if scene is None or (self.step > 1 and not scene.is_part_of(survey)):
                scene = self._begin_scene(library)
            scene.add(survey, self._recorder.backward_line, self.step + 1)
            self._recorder.seconds += perf_counter() - start
        for updater in self._scene.all_updaters if self._scene else ():
            updater.before_backward()

    def after_backward(self, library: Library) -> None:
        done = self._recorder.end_backward(library)
        if not (scene := self._scene):
            return
        # A closure's later passes only probe, as in a line search.
        if not (self._in_closure and self._in_closure.has_run_closure):
            for updater in scene.all_updaters:
                updater.passes.append(done)
        if self._in_closure:
            self._in_closure.has_run_closure = True
        if done.loss is not None and not isfinite(done.loss):
            self._diverge(scene, done, f"The loss is {done.loss} in step {self.step + 1:,}.")
        if updater := scene.by_hand:
            self._read_gradients(scene, updater)
            self._remember_weights(updater)
            updater.remember_witness()

    def before_step(self, library: Library, optimizer: Any, has_closure: bool) -> None:
        scene = self._scene or self._begin_scene(library)
        self._stepping = self._in_closure = None
        # A fused optimizer is left to unscale the gradients, and to skip a step that overflowed.
        if (overflow := getattr(optimizer, "found_inf", None)) is not None and overflow:
            return
        updater = scene.updater_for(optimizer, is_surveyed=self._recorder.is_surveying)
        self._stepping, updater.has_run_closure = updater, False
        if has_closure:
            self._in_closure = updater
        else:
            self._read_gradients(scene, updater)
        self._remember_weights(updater)

    def after_step(self, library: Library, optimizer: Any) -> None:
        if (scene := self._scene) and (updater := self._stepping):
            if self._in_closure:
                self._read_gradients(scene, updater)
            self._stepping = self._in_closure = None
            self._end_turn(scene, updater)

    # Steps

    def _begin_scene(self, library: Library) -> Scene:
        """Turn to a model that has nothing to do with the last, and let that one be freed."""
        self._earlier_findings, self._divergence = self.findings, None
        self._history = History({keys.TRAIN_LOSS: self._history[keys.TRAIN_LOSS].table}, {})
        self._turns, self._last_turn, self._survey_until = [], None, self.step + _FIRST_SURVEYS
        self._scene = Scene(library, self._history, is_shown=self.between_steps is not None)
        self.library = library.name
        return self._scene

    def _step_of(self, updater: Updater) -> int:
        """The step that an updater's turn belongs to: a new one if its weights have had theirs."""
        ours = updater.parameters[:1]
        has_had_turn = any(x is updater or x.parameters[:1] == ours for x in self._turns)
        return self.step + 1 if has_had_turn or not self._turns else self.step

    def _read_gradients(self, scene: Scene, updater: Updater) -> None:
        start, is_surveyed = perf_counter(), self._recorder.is_surveying
        scale = getattr(updater.optimizer, "grad_scale", None)
        measure = is_surveyed or self._measures_norms
        is_finite = updater.read_gradients(
            measure=measure, scale=1 if scale is None else float(scale)
        )
        if measure:
            self._norm_pacer.charge(perf_counter() - start)
        step, updater.clipping = self._step_of(updater), self._recorder.clipping
        if updater.optimizer is not None:
            scene.check.check_step(updater, step, is_surveyed=is_surveyed)
        elif is_surveyed:
            scene.check.list_parameters(updater)
        # Until a step has been taken by hand, a GradScaler may be about to skip this one.
        if not is_finite and updater.passes and (updater.optimizer is not None or self.step):
            pairs = zip(updater.parameters, updater.norms(), strict=True)
            last = [each for each, norm in pairs if norm is not None and not isfinite(norm)][-1]
            evidence = f"The gradient of {last.name} is not finite in step {step:,}."
            self._diverge(scene, updater.passes[-1], evidence, last)
        updater.keep_gradients(for_window=scene.is_shown, is_surveyed=is_surveyed)

    def _remember_weights(self, updater: Updater) -> None:
        if self._recorder.is_surveying:
            start = perf_counter()
            updater.remember_weights(whole=self._keeps_updates)
            self._recorder.seconds += perf_counter() - start

    @property
    def _keeps_updates(self) -> bool:
        return self._wants_updates or (self.between_steps is not None and not self.step)

    def _diverge(
        self, scene: Scene, failed: Pass, evidence: str, parameter: Parameter | None = None
    ) -> None:
        if not self._divergence:
            card = scene.flow.card_of(parameter) if parameter else scene.loss_card(failed.line)
            line = card.line or failed.line
            self._divergence = Slip(Diagnosis.NOT_FINITE, card, evidence, line, self.step + 1)

    def _end_turn(self, scene: Scene, updater: Updater) -> None:
        if self._step_of(updater) > self.step:
            self._last_turn = self._turns[-1] if self._turns else None
            self.step, self._turns = self.step + 1, []
        self._turns.append(updater)
        updater.end_step()
        self._record_loss(scene)
        if updater.has_old_weights:
            start = perf_counter()
            measured = updater.measure_updates(keep=scene.is_shown)
            scene.record_norms(measured, self.step)
            self._recorder.seconds += perf_counter() - start
        if self._last_turn not in scene.all_updaters or self._last_turn in self._turns:
            self._end_step(scene)

    def _record_loss(self, scene: Scene) -> None:
        by_line: dict[Any, float] = {}
        for each in dict.fromkeys(x for turn in self._turns for x in turn.applied):
            if each.loss is not None:
                by_line[each.line] = by_line.get(each.line, 0.0) + each.loss
        if not by_line:
            return
        self.loss = sum(by_line.values())
        values = {keys.TRAIN_LOSS: self.loss}
        for line, value in by_line.items() if len(by_line) > 1 else ():
            values[keys.layer_key(keys.TRAIN_LOSS, (scene.loss_card(line).id,))] = value
        for key, value in values.items():
            self._history[key].put(self.step, value)

    def _end_step(self, scene: Scene) -> None:
        recorder, step = self._recorder, self.step
        if recorder.is_surveying and step > self._surveyed_step:
            start = perf_counter()
            self._end_survey(scene)
            self._survey_pacer.charge(recorder.seconds + perf_counter() - start)
        recorder.seconds = 0.0
        if self.between_steps:
            self.between_steps()
        if step <= self._survey_until:
            self._survey_pacer.forgive()
        is_due = self._is_wanted or measurements.norms_are_due(step + 1)
        is_forced = step < self._survey_until or step + 1 == MIN_STEPS
        recorder.is_surveying = (self._survey_pacer.is_ready() and is_due) or is_forced
        self._measures_norms = self._norm_pacer.is_ready()

    def _end_survey(self, scene: Scene) -> None:
        last_check = measurements.last_health_check(self.step)
        is_check_due = last_check > self._surveyed_step or self.step == MIN_STEPS
        self._surveyed_step, self._is_wanted = self.step, False
        if is_check_due:
            with np.errstate(all="ignore"):
                scene.check_health(self.step)
                for spec, parameter in scene.outline.parameters.items() if scene.is_shown else ():
                    if not spec.frozen:
                        tensors = self._slot_of(scene, parameter).tensors()
                        scene.record_quantiles(spec.key, tensors, self.step)

    # What there is to see

    @property
    def _drawing(self) -> Drawing | None:
        return self._scene.outline if self._scene and self.step else None

    @property
    def plan(self) -> Plan | None:
        """The plan of the imported model, or else of its outline. None before the first step."""
        return self._drawing.plan if self._drawing else None

    @property
    def activation_step(self) -> int:
        """The step that the activations and the updates are of."""
        return self._surveyed_step

    @property
    def history(self) -> History:
        return self._history

    @property
    def findings(self) -> tuple[ScriptFinding, ...]:
        if not (scene := self._scene):
            return ()
        key = self.step, len(self._turns), self.is_finished, self._divergence, scene.flow.version
        if key != self._findings[0]:
            self._findings = key, self._list_findings(scene)
        return self._findings[1]

    def _list_findings(self, scene: Scene) -> tuple[ScriptFinding, ...]:
        is_sure = self.is_finished or self.step > _FIRST_SURVEYS
        slips = [*filter(None, [self._divergence]), *scene.check.slips(self.step, is_sure=is_sure)]
        outline, findings = scene.outline, {}
        paths = (self._drawing or outline).paths
        anywhere = next(reversed(paths.values()), ())
        for earlier in self._earlier_findings:
            findings[earlier.diagnosis, earlier.layer] = earlier.moved_to(anywhere)
        for slip in (*slips, *scene.health):
            layer = outline.plan.qualified_name(outline.paths[slip.card])
            evidence = f"{slip.evidence} See {slip.line}." if slip.line else slip.evidence
            findings[slip.diagnosis, layer] = ScriptFinding(
                slip.diagnosis,
                paths.get(slip.card, anywhere),
                evidence,
                slip.step,
                layer,
                slip.line,
            )
        return tuple(sorted(findings.values(), key=lambda x: list(Diagnosis).index(x.diagnosis)))

    @property
    def parameters(self) -> tuple[ParameterReport, ...]:
        if not (scene := self._scene):
            return ()
        norms: dict[Parameter, float | None] = {}
        for updater in scene.all_updaters:
            norms |= zip(updater.parameters, updater.norms(), strict=True)
        everything = scene.inventory.parameters.values()
        others = [x for x in everything if x not in norms and x.tensor.grad is not None]
        norms |= zip(others, scene.library.norms([x.tensor.grad for x in others]), strict=True)
        return tuple(
            ParameterReport(x.name, tuple(x.tensor.shape), norms.get(x)) for x in everything
        )

    def slot(self, spec: ParameterSpec) -> ParameterSlot | None:
        """A parameter with its gradient and its last kept update. They must not be written to."""
        parameter = self._drawing and self._drawing.parameters.get(spec)
        return self._slot_of(self._scene, parameter) if parameter and self._scene else None

    def _slot_of(self, scene: Scene, parameter: Parameter) -> ParameterSlot:
        weight = nn.Parameter(to_engine(parameter.tensor), requires_grad=False)
        gradient, update, state = parameter.tensor.grad, None, {}
        for updater in scene.all_updaters:
            gradient = updater.gradients.get(parameter, gradient)
            update = updater.updates.get(parameter, update)
            state |= getattr(updater.optimizer, "state", {}).get(parameter.tensor, {})
        if gradient is not None:
            weight.grad = to_engine(gradient)
        tensors = {
            name: to_engine(x)
            for name, x in state.items()
            if isinstance(x, scene.library.Tensor) and tuple(x.shape) == weight.shape
        }
        update_tensor = None if update is None else engine.from_numpy(update)
        return ParameterSlot(weight, tensors, _update=update_tensor)

    @property
    def activations(self) -> Mapping[OutputPort, Tensor]:
        """The script's own values, for the first samples of the last survey's batch."""
        return self._by_port(lambda scene, card: scene.activation(card))

    @property
    def activation_gradients(self) -> Mapping[OutputPort, Tensor]:
        return self._by_port(lambda scene, card: scene.activation_gradient(card))

    def _by_port(self, read: Callable[..., Tensor | None]) -> dict[OutputPort, Tensor]:
        if not (drawing := self._drawing):
            return {}
        found = {}
        for card, path in drawing.paths.items():
            tensor, shape = read(self._scene, card), drawing.plan.nodes[path].output.shape
            if tensor is not None and tensor.ndim and tensor.shape[1:] == shape:
                found[path, 0] = tensor
        return found

    def capture(self) -> ProjectFile:
        raise UserError("The model has not been imported.")
