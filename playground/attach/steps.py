"""Following a script's training from step to step, and deciding how much of each to measure."""

import traceback
from collections.abc import Callable, Sequence
from math import isfinite
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from playground.attach.hooks import Hooks
from playground.attach.inventory import WatchedParameter
from playground.attach.library import Library
from playground.attach.pacing import Pacer
from playground.attach.passes import Pass, PassRecorder
from playground.attach.scene import Scene
from playground.attach.slips import Slip
from playground.attach.updates import UpdateTracker
from playground.training.diagnostics.health import MILESTONES, Diagnosis
from playground.training.metrics import history as keys
from playground.training.metrics import measurements
from playground.training.metrics.history import History

_SURVEY_FRACTION, _NORM_FRACTION = 0.015, 0.003
"""The parts of a script's time that go to surveys, and to checking all gradients for NaN."""
_UNSEEN_SURVEY_COST = 3
"""Without a window, only the health checks need surveys, so each counts as this many."""
FIRST_SURVEYS = 2
"""A new model's first steps are always surveyed, so that even a short script's slips are found."""


class Audience(Protocol):
    """What is told of the steps."""

    between_steps: Callable[[], None] | None

    def before_new_scene(self) -> None: ...
    def on_divergence(self, passes: Sequence[Pass]) -> None: ...


class StepTracker:
    """Makes steps of what the hooks report.

    A step is an update of the weights. Optimizers that take turns, as a GAN's do, share a step,
    and its loss is the sum of all that were backpropagated for it. Most steps are only counted. In
    a survey, every module's call is recorded, and the gradients and updates are measured.
    """

    def __init__(self, audience: Audience) -> None:
        self._audience, self._recorder = audience, PassRecorder()
        self.hooks = Hooks(self, self._recorder)
        self.step, self.surveyed_step, self.history = 0, 0, History({}, {})
        self.loss: float | None = None
        self.scene: Scene | None = None
        self.divergence: Slip | None = None
        self.fault = ""
        self.turns: list[UpdateTracker] = []
        """The updaters that have had their turn in the present step."""
        self._last_turn: UpdateTracker | None = None
        self._in_closure: UpdateTracker | None = None
        self._stepping: UpdateTracker | None = None
        self._survey_pacer, self._norm_pacer = Pacer(_SURVEY_FRACTION), Pacer(_NORM_FRACTION)
        self._measures_norms, self._wants_updates, self._is_wanted = True, False, False
        self._survey_until = FIRST_SURVEYS

    def want(self, updates: bool, activations: bool, *, now: bool) -> None:
        self._wants_updates, self._recorder.keeps_gradients = updates, activations
        self._is_wanted = updates or activations
        if now:
            self._survey_until = max(self._survey_until, self.step + 1)

    def finish(self) -> None:
        self.hooks.tell(self._count_step_by_hand)
        self.hooks.tell(lambda: self._find_abandoned_failure(is_last=True))
        self.hooks.remove()

    @property
    def last_passes(self) -> Sequence[Pass]:
        """The backward passes of the last update or, before any, those so far."""
        if self.turns:
            return self.turns[-1].applied
        return tuple(self.scene.by_hand.passes) if self.scene and self.scene.by_hand else ()

    # What the hooks report

    def on_fault(self, error: Exception) -> None:
        self.fault = self.fault or "".join(traceback.format_exception(error))

    def before_model(self, library: Library) -> None:
        self._count_step_by_hand()
        self._find_abandoned_failure(is_last=False)

    def before_backward(self, library: Library, tensors: object) -> None:
        self._count_step_by_hand()
        start = perf_counter()
        if survey := self._recorder.begin_backward(library, tensors, is_first=not self.scene):
            scene = self.scene
            if scene is None or (self.step > 1 and not scene.is_part_of(survey)):
                scene = self._begin_scene(library)
            scene.add(survey, self._recorder.backward_line, self.step + 1)
            self._recorder.seconds += perf_counter() - start
        for updater in self.scene.all_updaters if self.scene else ():
            updater.before_backward()

    def after_backward(self, library: Library) -> None:
        done = self._recorder.end_backward(library)
        if not (scene := self.scene):
            return
        # A closure's later passes only probe, as in a line search.
        if not (self._in_closure and self._in_closure.has_run_closure):
            for updater in scene.all_updaters:
                updater.passes.append(done)
        if self._in_closure:
            self._in_closure.has_run_closure = True
        scene.note_pass(done)
        self._check_loss(scene, done)
        if scene.by_hand:
            self._read_gradients(scene, scene.by_hand)
            self._remember_weights(scene.by_hand)
            scene.by_hand.remember_witness()

    def before_step(self, library: Library, optimizer: Any, has_closure: bool) -> None:
        scene = self.scene or self._begin_scene(library)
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
        if (scene := self.scene) and (updater := self._stepping):
            if self._in_closure:
                self._read_gradients(scene, updater)
            self._stepping = self._in_closure = None
            self._end_turn(scene, updater)

    # Steps

    def _count_step_by_hand(self) -> None:
        """Without an optimizer, a step shows only afterwards, in weights that have changed."""
        if self.scene and (updater := self.scene.by_hand) and updater.has_moved:
            updater.forget_witness()
            self.scene.check.check_step(updater, self.step + 1)
            self._end_turn(self.scene, updater)

    def _find_abandoned_failure(self, *, is_last: bool) -> None:
        if self.scene and (failed := self._recorder.abandoned_failure(is_last=is_last)):
            self._check_loss(self.scene, failed)

    def _check_loss(self, scene: Scene, done: Pass) -> None:
        if done.loss is not None and not isfinite(done.loss):
            self._diverge(scene, [done], f"The loss is {done.loss} in step {self.step + 1:,}.")

    def _begin_scene(self, library: Library) -> Scene:
        """Turn to a model that has nothing to do with the last, and let that one be freed."""
        self._audience.before_new_scene()
        self.divergence = None
        self.history = History({keys.TRAIN_LOSS: self.history[keys.TRAIN_LOSS].table}, {})
        self.turns, self._last_turn, self._survey_until = [], None, self.step + FIRST_SURVEYS
        self.scene = Scene(library, self.history, is_shown=bool(self._audience.between_steps))
        return self.scene

    def _step_of(self, updater: UpdateTracker) -> int:
        """The step that an updater's turn belongs to: a new one if its weights have had theirs."""
        has_had_turn = any(x is updater or x.overlaps(updater) for x in self.turns)
        return self.step + 1 if has_had_turn or not self.turns else self.step

    def _read_gradients(self, scene: Scene, updater: UpdateTracker) -> None:
        start, is_surveyed = perf_counter(), self._recorder.is_surveying
        scale = getattr(updater.optimizer, "grad_scale", None)
        measure = is_surveyed or self._measures_norms
        is_finite = updater.read_gradients(
            measure=measure, scale=1 if scale is None else float(scale)
        )
        if measure and not is_surveyed:
            self._norm_pacer.charge(perf_counter() - start)
        step, updater.clipping = self._step_of(updater), self._recorder.clipping
        scene.check.note_modes(updater, is_surveyed=is_surveyed)
        if updater.optimizer is not None:
            scene.check.check_step(updater, step)
        # Until a step has been taken by hand, a GradScaler may be about to skip this one.
        if not is_finite and updater.passes and (updater.optimizer is not None or self.step):
            pairs = zip(updater.parameters, updater.norms(), strict=True)
            last = [each for each, norm in pairs if norm is not None and not isfinite(norm)][-1]
            evidence = f"The gradient of {last.name} is not finite in step {step:,}."
            self._diverge(scene, list(updater.passes), evidence, last)
        updater.keep_gradients(for_window=scene.is_shown, is_surveyed=is_surveyed)

    def _remember_weights(self, updater: UpdateTracker) -> None:
        # No diagnosis looks at the first updates, but they give away a hand-written rule.
        first = 1 if updater.optimizer is None else FIRST_SURVEYS
        is_needed = self.step >= first or self._audience.between_steps
        if self._recorder.is_surveying and is_needed:
            start = perf_counter()
            updater.remember_weights(whole=self._keeps_updates)
            self._recorder.seconds += perf_counter() - start

    @property
    def _keeps_updates(self) -> bool:
        return self._wants_updates or bool(self._audience.between_steps and not self.step)

    def _diverge(
        self,
        scene: Scene,
        passes: Sequence[Pass],
        evidence: str,
        parameter: WatchedParameter | None = None,
    ) -> None:
        if not self.divergence:
            failed = passes[-1]
            card = scene.flow.card_of(parameter) if parameter else scene.loss_card(failed.line)
            line = card.line or failed.line
            self.divergence = Slip(Diagnosis.NOT_FINITE, card, evidence, line, self.step + 1)
            self._audience.on_divergence(passes)

    def _end_turn(self, scene: Scene, updater: UpdateTracker) -> None:
        if self._step_of(updater) > self.step:
            self._last_turn = self.turns[-1] if self.turns else None
            self.step, self.turns = self.step + 1, []
        self.turns.append(updater)
        updater.end_step()
        self._record_loss(scene)
        if updater.has_old_weights:
            start = perf_counter()
            measured = updater.measure_updates(keep=scene.is_shown)
            scene.record_norms(measured, self.step)
            self._recorder.seconds += perf_counter() - start
        if self._last_turn not in scene.all_updaters or self._last_turn in self.turns:
            self._end_step(scene)

    def _record_loss(self, scene: Scene) -> None:
        by_line: dict[Any, float] = {}
        for each in dict.fromkeys(x for turn in self.turns for x in turn.applied):
            if each.loss is not None:
                by_line[each.line] = by_line.get(each.line, 0.0) + each.loss
        if not by_line:
            return
        self.loss = sum(by_line.values())
        values = {keys.TRAIN_LOSS: self.loss}
        for line, value in by_line.items() if len(by_line) > 1 else ():
            values[keys.layer_key(keys.TRAIN_LOSS, (scene.loss_card(line).id,))] = value
        for key, value in values.items():
            self.history[key].put(self.step, value)

    def _end_step(self, scene: Scene) -> None:
        recorder, step = self._recorder, self.step
        if recorder.is_surveying and step > self.surveyed_step:
            start = perf_counter()
            if step <= self._survey_until:
                self._survey_pacer.forgive()
            self._end_survey(scene)
            seconds = recorder.seconds + perf_counter() - start
            self._survey_pacer.charge(seconds * (1 if scene.is_shown else _UNSEEN_SURVEY_COST))
        recorder.seconds = 0.0
        if between_steps := self._audience.between_steps:
            between_steps()
        is_due = self._is_wanted or measurements.norms_are_due(step + 1)
        is_milestone = step + 1 in MILESTONES and self._survey_pacer.can_borrow()
        is_forced = step < self._survey_until or is_milestone
        recorder.is_surveying = (self._survey_pacer.is_ready() and is_due) or is_forced
        self._measures_norms = self._norm_pacer.is_ready()

    def _end_survey(self, scene: Scene) -> None:
        last_check = measurements.last_health_check(self.step)
        is_check_due = last_check > self.surveyed_step or self.step in MILESTONES
        self.surveyed_step, self._is_wanted = self.step, False
        scene.record_neglected(self.step)
        if is_check_due:
            with np.errstate(all="ignore"):
                scene.check_health(self.step)
                if scene.is_shown:
                    scene.record_quantiles(self.step)
