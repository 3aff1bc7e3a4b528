"""A run as a log, from which any of its positions can be rebuilt.

Note [Replay]. The state of a run follows from the document that it began with and from its events,
which are all actions but plain steps. So rewinding restores the nearest checkpoint and replays the
rest. With the same arithmetic, kernel set and number of threads, that gives the same bits.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from textwrap import shorten
from time import perf_counter

import engine
from engine.kernels import sets
from playground.data import ImageSource
from playground.errors import DivergenceError, UserError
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
from playground.training.pretrained import follow_edits, given_part
from playground.training.records import Phase
from playground.training.replay.checkpoints import CheckpointStore
from playground.training.replay.log import (
    START,
    Action,
    Checkpoint,
    LoadedWeights,
    LogEvent,
    LogPosition,
    NeuronMove,
    RunLog,
    SavedRun,
    UserWeights,
    WeightEdit,
    arithmetic_id,
    is_pretrained,
)
from playground.training.state import RunState
from playground.training.tracing import Trace
from playground.training.trainer import Trainer

_MAX_NOTE_LENGTH = 400
_SECONDS_APART, _MAX_TIME_FRACTION = 0.25, 0.03
"""The minimum work between checkpoints, and the maximum fraction of time that they may take."""


def apply_action(trainer: Trainer, action: Action) -> None:
    match action:
        case Document():
            live_edits.set_document(trainer, action)
        case WeightEdit(element, value):
            live_edits.set_weight(trainer, element, value)
        case NeuronMove(node, source, target):
            live_edits.move_neuron(trainer, node, source, target)
        case LoadedWeights(weights):
            live_edits.load_weights(trainer, weights)
        case Phase():
            trainer.run_phase(action)


def _trace_turns(trainer: Trainer) -> list[Trace]:
    return [trainer.trace_step(x.index) for x in trainer.runtime.program.objectives]


def _with_images_moved(old: str, new: str, document: Document) -> Document:
    if isinstance(document.data, ImageSource) and document.data.path == old:
        return replace(document, data=replace(document.data, path=new))
    return document


class Run:
    """A trainer with its log and checkpoints, so that it can be rewound and branched."""

    def __init__(self, saved: SavedRun, device: str = CPU) -> None:
        self.pending_edit: Document | None = None
        """A document whose data was edited by hand in a file, and is not yet applied as an edit."""
        logged = saved.log.document_at(len(saved.log.events)) if saved.log else saved.document
        if saved.state.position.step and logged.data.identity() != saved.document.data.identity():
            self.pending_edit = saved.document
            saved = replace(saved, document=replace(saved.document, data=logged.data))
        self.name, self.number = saved.name, saved.number
        self.is_fork = False
        self.hidden, self.ended, self.seconds = saved.hidden, saved.ended, saved.seconds
        self.trainer = Trainer(saved.document, saved.latest_state, device)
        """The trainer at the end of the run."""
        self.trainer.monitor.history.restore_pinned(saved.pins)
        self.log = saved.log or RunLog(saved.document)
        if saved.log is None:
            self._adopt_kernel_set()
        self.checkpoints = CheckpointStore()
        self.failure: Finding | None = None
        """Why the run last rolled back from a NaN. The next step or edit clears it."""
        self._overdue = -_SECONDS_APART
        """Seconds of work by which the next checkpoint is overdue. Negative until it is due."""
        self._trained_samples = TrainedSamples(saved.trained_keys)
        """The samples trained on up to the last change of data."""
        self.pretrained = saved.pretrained
        """The imported or loaded weights of step 0, keyed for the log's first document."""
        current = Checkpoint(self.end, saved.latest_state.without_history())
        self._origin = current if saved.log is None and saved.state.size else None
        """Where the log begins, unless that is with `pretrained` and the seed."""
        if saved.origin is not None:
            self._origin = Checkpoint(LogPosition(saved.origin.position.step, 0), saved.origin)
        if saved.log is not None:
            for checkpoint in (*saved.checkpoints, *saved.rewind_points):
                self.checkpoints.add(checkpoint)
            if self.end != self.start:
                self.checkpoints.add(current)
            # A file's document may have been edited by hand.
            if logged != saved.document:
                self._log_edit(logged, saved.document)

    def to_saved(self) -> SavedRun:
        trainer = self.trainer
        is_unchanged = self.pretrained and self.end == START and not self._origin
        return SavedRun(
            trainer.plan.document, RunState() if is_unchanged else trainer.state(), self.log,
            self.name, self.number, origin=self._origin.state if self._origin else None,
            hidden=self.hidden, ended=self.ended, seconds=self.seconds,
            pins=trainer.monitor.history.pinned_tables(), checkpoints=self.checkpoints.permanent,
            trained_keys=self._trained_samples.all_keys, pretrained=self.pretrained,
            rewind_points=self.checkpoints.optional,
        )  # fmt: skip

    def pretrained_for(self, position: LogPosition, document: Document) -> RunState | None:
        """The pretrained weights, keyed for the document at a position or for an edit of it."""
        return follow_edits(self.pretrained, [*self.log.documents(position.events), document])

    @property
    def _first(self) -> Checkpoint:
        return self._origin or Checkpoint(START, self.pretrained or RunState())

    @property
    def start(self) -> LogPosition:
        return self._first.position

    @property
    def end(self) -> LogPosition:
        return LogPosition(self.trainer.position.step, len(self.log.events))

    @property
    def is_exact(self) -> bool:
        """Whether replay reproduces the run bit for bit."""
        return self.log.arithmetic == arithmetic_id(self.trainer.device, self.log.kernels) != ""

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The failure and the health findings, apart from those made before weights were loaded."""
        # This is read at every step and a log can be long, so search it only if need be.
        if current := self.trainer.monitor.findings:
            loads = (x.step for x in self.log.events if isinstance(x.action, LoadedWeights))
            loaded_at = max(loads, default=-1)
            current = tuple(finding for finding in current if finding.step > loaded_at)
        return (self.failure, *current) if self.failure else current

    @property
    def has_user_weights(self) -> bool:
        """Whether some weights came from the user, and a new run would not begin with them."""
        actions = (event.action for event in self.log.events)
        return self._origin is not None or any(isinstance(x, UserWeights) for x in actions)

    @property
    def is_pretrained(self) -> bool:
        return is_pretrained(self.pretrained, self.log)

    def trained_samples(self, position: LogPosition) -> TrainedSamples:
        """Return the samples that the weights had been trained on by a position, or a superset."""
        log, data = self.log, self.log.document_at(position.events).data.identity()
        data_changes = (
            event.step
            for i, event in reversed(list(enumerate(log.events[: position.events])))
            if isinstance(event.action, Document) and log.document_at(i).data.identity() != data
        )
        if position.step > next(data_changes, 0):
            return self._trained_samples.after_training_on(log.document_at(position.events).data)
        return self._trained_samples if position.step else TrainedSamples()

    def last_change(self) -> LogPosition:
        """The position just after the weights, the network or the data were last changed."""
        signature, log = changes.loss_signature(self.trainer.plan), self.log
        for i, event in reversed(list(enumerate(log.events))):
            if isinstance(event.action, UserWeights) or (
                isinstance(event.action, Document)
                and changes.loss_signature(make_plan(log.document_at(i))) != signature
            ):
                return LogPosition(event.step, i + 1)
        return self.start

    def train_loss(self) -> float | None:
        """Average the recent batch losses since the last change."""
        return self.trainer.monitor.train_loss(after=self.last_change().step)

    # Training and editing

    def _prepare_to_train(self) -> None:
        """Clear the failure, restore the run's thread count, and log a change of arithmetic."""
        if not self.end.step:
            self._adopt_kernel_set()
        self.failure = None
        engine.set_num_threads(self.log.threads)
        if self.log.arithmetic not in ("", arithmetic_id(self.trainer.device, self.log.kernels)):
            self.log = replace(self.log, arithmetic="")

    def _adopt_kernel_set(self) -> None:
        kernels = engine.get_kernel_set()
        arithmetic = arithmetic_id(self.trainer.device, kernels)
        self.log = replace(self.log, kernels=kernels, arithmetic=arithmetic)

    def step(self, recorder: OutputRecorder | None = None) -> None:
        """Take one step. If the run has diverged, roll it back and raise `DivergenceError`."""
        started = perf_counter()
        self._prepare_to_train()
        try:
            with sets.using(self.log.kernels):
                self.trainer.step(recorder)
        except DivergenceError as error:
            raise self._roll_back(error.step) from None
        if self.trainer.position.step == 1:  # Only now is it known whether Numba loads.
            self._adopt_kernel_set()
        self.seconds += (seconds := perf_counter() - started)
        self._checkpoint_if_due(seconds, self.trainer, len(self.log.events))

    def require_finite(self) -> None:
        """Raise as `step` would, if the last step or any that a GPU has yet to report diverged."""
        try:
            self.trainer.require_finite()
        except DivergenceError as error:
            raise self._roll_back(error.step) from None

    def edit(self, plan: Plan) -> None:
        """Continue with another plan, and log the edit if it affects training."""
        trainer, document = self.trainer, plan.document
        if not changes.affects_training(trainer.plan, plan):
            self.amend(self.end, plan)
        elif self.end == START:  # Nothing has happened yet, so the run begins with this plan.
            self._begin_with(plan)
        elif not self.end.step and document.training.seed != trainer.plan.document.training.seed:
            user_edits = self._weight_edits_since_seed()
            # Replay could not bring the pretrained weights back after a logged change of seed.
            (self._begin_with if self.pretrained else self._continue_with)(plan)
            for action in user_edits:  # A new seed redraws the initial weights, but not the user's.
                with suppress(UserError):
                    self.perform(action)
        else:
            self._continue_with(plan)

    def _begin_with(self, plan: Plan) -> None:
        """Make a plan the first of a run that is at step 0, and forget any events."""
        if plan.document.training.seed != self.trainer.plan.document.training.seed:
            self._origin = None
        self.pretrained = self.pretrained_for(self.end, plan.document)
        self.log = replace(self.log, document=plan.document, events=())
        self.checkpoints.clear()
        self.trainer.context.set_plan(plan)
        self.trainer.restore(self._first.state)

    def _begin_with_present_weights(self) -> None:
        self.pretrained, self._origin = given_part(self.trainer.state(with_history=False)), None
        self.log = replace(self.log, document=self.trainer.plan.document, events=())
        self._begin_with(self.trainer.plan)

    def _continue_with(self, plan: Plan) -> None:
        before, document = self.trainer.plan.document, plan.document
        if before.data.identity() != document.data.identity():
            self._trained_samples = self.trained_samples(self.end)
        self._log_edit(before, document)
        live_edits.set_plan(self.trainer, plan)
        # A file leaves out data that was replaced, and so cannot replay up to here.
        if before.trained_parts - document.trained_parts:
            state = self.trainer.state(with_history=False)
            self.checkpoints.add(Checkpoint(self.end, state, permanent=True))

    def _weight_edits_since_seed(self) -> list[UserWeights]:
        """List the weights that the user has set or loaded since the seed last changed."""
        seed, events = self.trainer.plan.document.training.seed, self.log.events
        start = len(events)
        while start and self.log.document_at(start - 1).training.seed == seed:
            start -= 1
        return [x.action for x in events[start:] if isinstance(x.action, UserWeights)]

    def amend(self, position: LogPosition, plan: Plan) -> None:
        """Replace the document at a position by one that trains the same."""
        old, new = self.log.document_at(position.events).data, plan.document.data
        if isinstance(old, ImageSource) and isinstance(new, ImageSource) and old.path != new.path:
            self.log = self.log.map_documents(partial(_with_images_moved, old.path, new.path))
        self.log = self.log.with_document(position.events, plan.document)
        if (last := self.log.document_at(self.end.events)) is plan.document:
            live_edits.set_plan(self.trainer, plan)
        elif last != self.trainer.plan.document:
            live_edits.set_plan(self.trainer, make_plan(last))

    def perform(self, action: Phase | UserWeights) -> None:
        """Run a phase, set a weight or load weights, and log that."""
        step = self.trainer.position.step
        self._prepare_to_train()
        with sets.using(self.log.kernels):
            apply_action(self.trainer, action)
        if isinstance(action, LoadedWeights) and not step:
            self._begin_with_present_weights()
            return
        if isinstance(action, Phase):
            note = f"{action.value} by hand"
        elif isinstance(action, LoadedWeights):
            note = "weights loaded from a file"
        elif isinstance(action, NeuronMove):
            name = self.trainer.plan.qualified_name((action.node,))
            note = f"neuron {action.source} of {name} moved to place {action.target}"
        else:
            spec = next(filter(action.element.is_in, self.trainer.plan.parameters))
            note = f"{spec.element_name(action.element.index)} set to {action.value:g}"
        self._log_event(step, action, note)

    def _log_edit(self, before: Document, after: Document) -> None:
        note = ", ".join(describe_differences(before, after)) or "a layer renamed"
        self._log_event(self.end.step, after, shorten(note, _MAX_NOTE_LENGTH, placeholder="…"))

    def _log_event(self, step: int, action: Action, note: str) -> None:
        self.log = replace(self.log, events=(*self.log.events, LogEvent(step, action, note)))
        self.failure = None

    # Rewinding

    def trainer_at(self, position: LogPosition) -> Trainer:
        """Make a new trainer in the state that this run had at a position."""
        *_, (_, trainer) = self.replay(position)
        return trainer

    def replay(
        self, position: LogPosition, since: LogPosition | None = None
    ) -> Iterator[tuple[LogPosition, Trainer]]:
        """Yield a new trainer at each point on the way to `position`, and finally there.

        The way begins at the nearest checkpoint, or at one that is no later than `since`.
        """
        since = position if since is None else since
        log, history = self.log, self.trainer.monitor.history.until(position.step)
        if since == self.end:
            trainer, applied = self.trainer.copy(), position.events
        else:
            start = self.checkpoints.latest_at(since) or self._first
            applied, device = start.position.events, self.trainer.device
            trainer = Trainer(log.document_at(applied), start.state, device, recording=False)
            trainer.monitor.history = history.until(start.position.step)
        while (current := LogPosition(trainer.position.step, applied)) < position:
            yield current, trainer
            started = perf_counter()
            engine.set_num_threads(log.threads)
            with sets.using(log.kernels):
                if (action := log.next_action(current)) is None:
                    trainer.step()
                else:
                    apply_action(trainer, action)
                    applied += 1
            self._checkpoint_if_due(perf_counter() - started, trainer, applied)
        trainer.monitor.resume(history)
        yield position, trainer

    def fork(self, position: LogPosition, trainer: Trainer) -> "Run":
        """Make a run with this one's past up to a position, given a trainer that is there."""
        branch = copy(self)
        branch.truncate(position, trainer)
        branch.hidden, branch.ended, branch.is_fork = False, False, True
        return branch

    def truncate(self, position: LogPosition, trainer: Trainer) -> None:
        """Drop all that came after a position, given a trainer that is there."""
        trainer.monitor.resume(self.trainer.monitor.history.until(position.step))
        self.trainer, self.checkpoints = trainer, self.checkpoints.until(position)
        self.log, self.failure = replace(self.log, events=self.log.events[: position.events]), None

    def _checkpoint_if_due(self, seconds: float, trainer: Trainer, events: int) -> None:
        """Take a checkpoint, if the work since the last would be slow to do again."""
        self._overdue += seconds
        if self._overdue > 0 and trainer.plan.memory.parameters <= self.checkpoints.budget:
            started, position = perf_counter(), LogPosition(trainer.position.step, events)
            self.checkpoints.make_room(trainer.plan.memory.parameters)
            self.checkpoints.add(Checkpoint(position, trainer.state(with_history=False)))
            self._overdue = -max(_SECONDS_APART, (perf_counter() - started) / _MAX_TIME_FRACTION)

    def _roll_back(self, step: int) -> DivergenceError:
        """End the run just before `step`, whose loss is not finite. Return the error to raise."""
        bad, good, events = self.trainer, None, self.log.events
        if bad.position.step != step:  # On a GPU, divergence is noticed late.
            bad = self.trainer_at(LogPosition(step, self.log.after_update(step + 1).events))
        # If an edit came after the update, the edit is the likelier cause, and must not be lost.
        if step > self.start.step and not (events and events[-1].step >= step):
            good = self.trainer_at(position := self.log.before_update(step))
        culprits = map(divergence.locate_in_backward, _trace_turns(good) if good else ())
        culprit = next(filter(None, culprits), None)
        path, where = culprit or divergence.locate_in_forward(_trace_turns(bad))
        evidence = f"The first NaN or infinity was {where} of {bad.plan.qualified_name(path)}."
        failure = Finding(Diagnosis.NOT_FINITE, path, evidence, step)
        message = f"The loss has diverged after step {step:,}. {failure.evidence}"
        if good is not None:
            self.truncate(position, good)
            message += f" The run is back at step {step - 1:,}, the last with a finite loss."
        self.failure = failure
        return DivergenceError(step, f"{message} {failure.advice}")
