"""A run as a log, from which any of its moments can be rebuilt.

Note [Replay]. The state of a run follows from the document that it began with and from its events,
which are every act but plain steps. So going back restores the nearest checkpoint and does the
rest again. With the same arithmetic and the same number of threads, that gives the same bits.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import takewhile
from textwrap import shorten
from time import perf_counter

import engine
from playground.data import ImageSource
from playground.data.source import private_parts
from playground.errors import UserError
from playground.model.differences import describe_differences
from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import changes, live_edits
from playground.training.devices import CPU
from playground.training.diagnostics import divergence
from playground.training.diagnostics.health import Diagnosis, Finding
from playground.training.diagnostics.leakage import TrainedSamples
from playground.training.network import OutputRecorder
from playground.training.records import Phase
from playground.training.replay.checkpoints import CheckpointStore
from playground.training.replay.log import (
    START,
    Action,
    Checkpoint,
    LoadedWeights,
    LogEvent,
    LogPosition,
    RunLog,
    SavedRun,
    WeightEdit,
    arithmetic_id,
)
from playground.training.state import RunState
from playground.training.trainer import DivergenceError, Trainer

_LONGEST_NOTE = 400
_SEED = Checkpoint(START, RunState())
_SECONDS_APART, _CHECKPOINT_SHARE = 0.25, 0.03
"""The least work between checkpoints, and the most of the time that they may take."""


def apply_action(trainer: Trainer, action: Action) -> None:
    match action:
        case Document():
            live_edits.set_document(trainer, action)
        case WeightEdit(element, value):
            live_edits.set_weight(trainer, element, value)
        case LoadedWeights(weights):
            live_edits.load_weights(trainer, weights)
        case Phase():
            trainer.run_phase(action)


def _with_images_moved(old: str, new: str, document: Document) -> Document:
    if isinstance(document.data, ImageSource) and document.data.path == old:
        return replace(document, data=replace(document.data, path=new))
    return document


class Run:
    def __init__(self, stored: SavedRun, device: str = CPU) -> None:
        self.pending_edit: Document | None = None
        """One whose data was edited by hand in a file. It has yet to be tried as an edit."""
        if stored.log and stored.state.position.step:
            logged = stored.log.document_at(len(stored.log.events)).data
            if logged.identity() != stored.document.data.identity():
                self.pending_edit = stored.document
                stored = replace(stored, document=replace(stored.document, data=logged))
        self.name, self.number = stored.name, stored.number
        self.is_fork = False
        self.hidden, self.ended, self.seconds = stored.hidden, stored.ended, stored.seconds
        self.trainer = Trainer(stored.document, stored.state, device)
        """At the run's end."""
        self.trainer.monitor.history.restore_pinned(stored.pins)
        self.log = stored.log or RunLog(stored.document, arithmetic=arithmetic_id(device))
        self.checkpoints = CheckpointStore()
        self.failure: Finding | None = None
        """Why it last went back from a NaN. The next step or edit clears it."""
        self._credit = -_SECONDS_APART
        self._exposure = TrainedSamples(stored.trained_keys)
        """Up to the last change of data."""
        present = Checkpoint(self.end, stored.state.without_history())
        self._origin = present if stored.log is None and stored.state.size else _SEED
        if stored.origin is not None:
            self._origin = Checkpoint(LogPosition(stored.origin.position.step, 0), stored.origin)
        if stored.log is not None:
            for each in stored.checkpoints:
                self.checkpoints.add(each)
            if self.end != self.start:
                self.checkpoints.add(present)
            self._reconcile(stored.log.document_at(len(stored.log.events)))

    def _reconcile(self, logged: Document) -> None:
        """A file's document may have been edited by hand."""
        if logged != self.trainer.plan.document:
            self._note_edit(logged, self.trainer.plan.document)

    def to_saved(self) -> SavedRun:
        trainer = self.trainer
        return SavedRun(
            trainer.plan.document, trainer.state(), self.log, self.name, self.number,
            origin=None if self._origin is _SEED else self._origin.state,
            hidden=self.hidden, ended=self.ended, seconds=self.seconds,
            pins=trainer.monitor.history.pinned_tables(), checkpoints=self.checkpoints.permanent,
            trained_keys=self._exposure.all_keys,
        )  # fmt: skip

    @property
    def start(self) -> LogPosition:
        return self._origin.position

    @property
    def end(self) -> LogPosition:
        return LogPosition(self.trainer.position.step, len(self.log.events))

    @property
    def is_exact(self) -> bool:
        """Whether replay gives the very bits that the run had."""
        return self.log.arithmetic == arithmetic_id(self.trainer.device) != ""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Not those of weights that others have been loaded in place of."""
        if (
            current := self.trainer.monitor.findings
        ):  # This is asked at every step, and a log can be long.
            loads = (
                each.step for each in self.log.events if isinstance(each.action, LoadedWeights)
            )
            loaded_at = max(loads, default=-1)
            current = tuple(each for each in current if each.step > loaded_at)
        return (*filter(None, [self.failure]), *current)

    @property
    def has_user_weights(self) -> bool:
        """Whether some came from the user, and not from the seed and from training."""
        given = (isinstance(each.action, WeightEdit | LoadedWeights) for each in self.log.events)
        return self._origin is not _SEED or any(given)

    def trained_samples(self, moment: LogPosition) -> TrainedSamples:
        """What its weights had been trained on by a moment, or perhaps more."""
        log, data = self.log, self.log.document_at(moment.events).data.identity()
        arrivals = (
            event.step
            for at, event in reversed(list(enumerate(log.events[: moment.events])))
            if isinstance(event.action, Document) and log.document_at(at).data.identity() != data
        )
        if moment.step > next(arrivals, 0):
            return self._exposure.after_training_on(log.document_at(moment.events).data)
        return self._exposure if moment.step else TrainedSamples()

    def train_loss(self) -> float | None:
        """As the trainer's, but only of batches since the weights, network or data were changed."""
        present, log = changes.loss_signature(self.trainer.plan), self.log
        for at, event in reversed(list(enumerate(log.events))):
            if isinstance(event.action, WeightEdit | LoadedWeights) or (
                isinstance(event.action, Document)
                and changes.loss_signature(make_plan(log.document_at(at))) != present
            ):
                return self.trainer.monitor.train_loss(after=event.step)
        return self.trainer.monitor.train_loss(after=self.start.step)

    # Going on.

    def _go_on(self) -> None:
        self.failure, here = None, arithmetic_id(self.trainer.device)
        engine.set_num_threads(self.log.threads)
        if self.log.arithmetic != here:
            self.log = replace(self.log, arithmetic="" if self.end.step else here)

    def step(self, recorder: OutputRecorder | None = None) -> None:
        """One whole step. If it finds that the run has diverged, go back and raise `Diverged`."""
        started = perf_counter()
        self._go_on()
        try:
            self.trainer.step(recorder)
        except DivergenceError as error:
            raise self._retreat(error.step) from None
        self.seconds += (seconds := perf_counter() - started)
        self._earn(seconds, self.trainer, self.end)

    def require_finite(self) -> None:
        """Raise as `step` would, if the last step or any that a GPU still holds went wrong."""
        try:
            self.trainer.require_finite()
        except DivergenceError as error:
            raise self._retreat(error.step) from None

    def edit(self, plan: Plan) -> None:
        trainer, document = self.trainer, plan.document
        if not changes.affects_training(trainer.plan, plan):
            self.amend(self.end, plan)
        elif self.end == START:  # Nothing has happened yet, so this is what it begins with.
            if document.training.seed != trainer.plan.document.training.seed:
                self._origin = _SEED
            self.log = replace(self.log, document=document)
            trainer.context.set_plan(plan)
            trainer.restore(self._origin.state)
        else:
            before = trainer.plan.document
            reseeded = not self.end.step and document.training.seed != before.training.seed
            given = self._given_with_this_seed() if reseeded else []
            if before.data.identity() != document.data.identity():
                self._exposure = self.trained_samples(self.end)
            self._note_edit(before, document)
            live_edits.set_plan(trainer, plan)
            for action in given:  # A new seed draws the starting weights again, but not the user's.
                with suppress(UserError):
                    self.perform(action)
            # A file leaves out data that was replaced, and so cannot replay up to here.
            if private_parts(before.data) - private_parts(document.data):
                state = trainer.state(with_history=False)
                self.checkpoints.add(Checkpoint(self.end, state, permanent=True))

    def _given_with_this_seed(self) -> list[WeightEdit | LoadedWeights]:
        seed, events = self.trainer.plan.document.training.seed, self.log.events
        since = takewhile(
            lambda at: self.log.document_at(at).training.seed == seed, reversed(range(len(events)))
        )
        actions = [events[at].action for at in since]
        return [each for each in reversed(actions) if isinstance(each, WeightEdit | LoadedWeights)]

    def amend(self, moment: LogPosition, plan: Plan) -> None:
        """Put a document that trains the same in place of the one at a moment."""
        was, now = self.log.document_at(moment.events).data, plan.document.data
        if isinstance(was, ImageSource) and isinstance(now, ImageSource) and was.path != now.path:
            self.log = self.log.map_documents(partial(_with_images_moved, was.path, now.path))
        self.log = self.log.with_document(moment.events, plan.document)
        if (last := self.log.document_at(self.end.events)) is plan.document:
            live_edits.set_plan(self.trainer, plan)
        elif last != self.trainer.plan.document:
            live_edits.set_plan(self.trainer, make_plan(last))

    def perform(self, action: Phase | WeightEdit | LoadedWeights) -> None:
        step = self.trainer.position.step
        self._go_on()
        apply_action(self.trainer, action)
        if isinstance(action, Phase):
            self._note(LogEvent(step, action, f"{action.value} by hand"))
        elif isinstance(action, LoadedWeights):
            self._note(LogEvent(step, action, "weights loaded from a file"))
        else:
            spec = next(filter(action.element.is_in, self.trainer.plan.parameters))
            words = f"{spec.name}{list(action.element.index)} set to {action.value:g}"
            self._note(LogEvent(step, action, words))

    def _note_edit(self, before: Document, after: Document) -> None:
        words = ", ".join(describe_differences(before, after)) or "a layer renamed"
        self._note(LogEvent(self.end.step, after, shorten(words, _LONGEST_NOTE, placeholder="…")))

    def _note(self, event: LogEvent) -> None:
        self.log = replace(self.log, events=(*self.log.events, event))
        self.failure = None

    # Going back.

    def trainer_at(self, moment: LogPosition) -> Trainer:
        """Another trainer, as this run's was at a moment."""
        *_, (_, trainer) = self.replay(moment)
        return trainer

    def replay(self, moment: LogPosition) -> Iterator[tuple[LogPosition, Trainer]]:
        """One new trainer, again and again as it nears a moment, and lastly there."""
        log, past = self.log, self.trainer.monitor.history.until(moment.step)
        if moment == self.end:
            trainer, done = self.trainer.copy(), moment.events
        else:
            start = self.checkpoints.latest_at(moment) or self._origin
            done, device = start.position.events, self.trainer.device
            trainer = Trainer(log.document_at(done), start.state, device, recording=False)
            trainer.monitor.history = past.until(start.position.step)
        while (here := LogPosition(trainer.position.step, done)) < moment:
            yield here, trainer
            started = perf_counter()
            engine.set_num_threads(log.threads)
            if (action := log.next_action(here)) is None:
                trainer.step()
            else:
                apply_action(trainer, action)
                done += 1
            self._earn(perf_counter() - started, trainer, LogPosition(trainer.position.step, done))
        trainer.monitor.resume(past)
        yield moment, trainer

    def fork(self, moment: LogPosition, trainer: Trainer) -> "Run":
        """A run that has this one's past, and goes on with a trainer that is at a moment of it."""
        branch = copy(self)
        branch.truncate(moment, trainer)
        branch.hidden, branch.ended, branch.is_fork = False, False, True
        return branch

    def truncate(self, moment: LogPosition, trainer: Trainer) -> None:
        """Drop all that came after a moment, given a trainer that is at it."""
        trainer.monitor.resume(self.trainer.monitor.history.until(moment.step))
        self.trainer, self.checkpoints = trainer, self.checkpoints.until(moment)
        self.log, self.failure = replace(self.log, events=self.log.events[: moment.events]), None

    def _earn(self, seconds: float, trainer: Trainer, moment: LogPosition) -> None:
        """Take a checkpoint, if the work since the last would be slow to do again."""
        self._credit += seconds
        if self._credit > 0 and (size := trainer.plan.memory.parameters) <= self.checkpoints.budget:
            started = perf_counter()
            self.checkpoints.make_room(size)
            self.checkpoints.add(Checkpoint(moment, trainer.state(with_history=False)))
            self._credit = -max(_SECONDS_APART, (perf_counter() - started) / _CHECKPOINT_SHARE)

    def _retreat(self, step: int) -> DivergenceError:
        """The weights of `step` have a loss that is not finite. End the run just before them."""
        bad, good, events = self.trainer, None, self.log.events
        if bad.position.step != step:  # A GPU is heard from late.
            bad = self.trainer_at(LogPosition(step, self.log.after_update(step + 1).events))
        # If an edit came after the update, the edit is the likelier cause, and must not be lost.
        if step > self.start.step and not (events and events[-1].step >= step):
            good = self.trainer_at(moment := self.log.before_update(step))
        culprit = divergence.locate_in_backward(good.trace_step()) if good else None
        path, where = culprit or divergence.locate_in_forward(bad.trace_step())
        evidence = f"The first NaN or infinity was {where} of {bad.plan.qualified_name(path)}."
        failure = Finding(Diagnosis.NOT_FINITE, path, evidence, step)
        message = f"The loss has diverged after step {step:,}. {failure.evidence}"
        if good is not None:
            self.truncate(moment, good)
            message += f" The run is back at step {step - 1:,}, the last with a finite loss."
        self.failure = failure
        return DivergenceError(step, f"{message} {failure.advice}")
