"""A run as a log, from which any of its moments can be rebuilt.

Note [Replay]. The state of a run follows from the document that it began with and from its events,
which are every act but plain steps. So going back restores the nearest checkpoint and does the
rest again. On the CPU, with the same number of threads, that gives the same bits.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter

from playground.model.document import Document
from playground.model.planner import make_plan
from playground.training import divergence
from playground.training.checkpoints import Checkpoint, Checkpoints, Moment
from playground.training.devices import CPU
from playground.training.health import Finding
from playground.training.state import RunState
from playground.training.trainer import Diverged, Trainer
from playground.training.views import Phase

Action = Document | Phase
"""An edit that bears on training, or a phase run by hand."""

_NEW = RunState()
_SECONDS_APART, _CHECKPOINT_SHARE = 0.25, 0.03
"""The least work between checkpoints, and the most of the time that they may take."""


@dataclass(frozen=True)
class Event:
    step: int
    action: Action


def _apply(trainer: Trainer, action: Action) -> None:
    if isinstance(action, Document):
        trainer.set_document(action)
    else:
        trainer.run(action)


class Run:
    def __init__(self, document: Document, state: RunState = _NEW, device: str = CPU) -> None:
        self.trainer = Trainer(document, state, device)
        """At the run's end."""
        self.events: list[Event] = []
        self.checkpoints = Checkpoints()
        self.failure: Finding | None = None
        """Why it last went back from a NaN. The next step or edit clears it."""
        self._origin = Checkpoint(self.end, document, state.without_history())
        self._credit = -_SECONDS_APART

    @property
    def end(self) -> Moment:
        return Moment(self.trainer.position.step, len(self.events))

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*filter(None, [self.failure]), *self.trainer.findings)

    def step(self) -> None:
        """One whole step. If it finds that the run has diverged, go back and raise `Diverged`."""
        started, self.failure = perf_counter(), None
        try:
            self.trainer.step()
        except Diverged as error:
            raise self._retreat(error.step) from None
        self._earn(perf_counter() - started, self.trainer, self.end)

    def finish(self) -> None:
        """Raise as `step` would, if the last step or any that a GPU still holds went wrong."""
        try:
            self.trainer.require_finite()
        except Diverged as error:
            raise self._retreat(error.step) from None

    def edit(self, document: Document) -> None:
        trainer, plan = self.trainer, make_plan(document)
        if not trainer.is_changed_by(plan):
            trainer.set_plan(plan)
        elif self.end == (0, 0):  # Nothing has happened yet, so this is what it begins with.
            reseeded = document.training.seed != trainer.plan.document.training.seed
            self._origin = Checkpoint(self.end, document, _NEW if reseeded else self._origin.state)
            trainer.begin(plan, self._origin.state)
        else:
            self._log(trainer.position.step, document)
            trainer.set_plan(plan)

    def run_phase(self, phase: Phase) -> None:
        step = self.trainer.position.step
        self.trainer.run(phase)
        self._log(step, phase)

    def _log(self, step: int, action: Action) -> None:
        self.events.append(Event(step, action))
        self.failure = None

    def before_update(self, step: int) -> Moment:
        """Just before the update, or the whole step, that reached `step`."""
        count = bisect_left(self.events, step, key=lambda event: event.step)
        by_hand = count > 0 and self.events[count - 1] == Event(step - 1, Phase.UPDATE)
        return Moment(step - 1, count - by_hand)

    def at(self, moment: Moment) -> Trainer:
        """Another trainer, as this run's was at a moment."""
        *_, trainer = self.replay(moment)
        return trainer

    def replay(self, moment: Moment) -> Iterator[Trainer]:
        """One new trainer, again and again as it nears a moment, and lastly there."""
        start = self.checkpoints.before(moment) or self._origin
        trainer = Trainer(start.document, start.state, self.trainer.device, recording=False)
        done = start.moment.events
        while (trainer.position.step, done) < moment:
            yield trainer
            started = perf_counter()
            if done < moment.events and self.events[done].step == trainer.position.step:
                _apply(trainer, self.events[done].action)
                done += 1
            else:
                trainer.step()
            self._earn(perf_counter() - started, trainer, Moment(trainer.position.step, done))
        trainer.adopt(self.trainer.history.until(moment.step))
        yield trainer

    def _earn(self, seconds: float, trainer: Trainer, moment: Moment) -> None:
        """Take a checkpoint, if the work since the last would be slow to do again."""
        self._credit += seconds
        if self._credit > 0 and trainer.plan.cost.parameters * 4 < self.checkpoints.budget:
            started = perf_counter()
            state = trainer.state(with_history=False)
            self.checkpoints.add(Checkpoint(moment, trainer.plan.document, state))
            self._credit = -max(_SECONDS_APART, (perf_counter() - started) / _CHECKPOINT_SHARE)

    def _retreat(self, step: int) -> Diverged:
        """The weights of `step` have a loss that is not finite. End the run just before them."""
        bad, good, trainer = self.trainer, None, self.trainer
        if bad.position.step != step:  # A GPU is heard from late.
            bad = self.at(Moment(step, bisect_left(self.events, step + 1, key=lambda x: x.step)))
        # If an edit came after the update, the edit is the likelier cause, and must not be lost.
        if step > self._origin.moment.step and not (self.events and self.events[-1].step >= step):
            good = self.at(moment := self.before_update(step))
        self.failure = divergence.locate(good, bad)
        if good is None:
            return Diverged(step, f"Training has diverged. {self.failure.evidence}")
        good.set_document(trainer.plan.document)  # Only names and places can differ.
        self.trainer, self.checkpoints = good, self.checkpoints.until(moment)
        del self.events[moment.events :]
        return Diverged(
            step,
            f"Training has diverged. {self.failure.evidence} The run is back at step "
            f"{step - 1:,}, the last with a finite loss. {self.failure.advice}",
        )
