"""The runs of a project, and the moment of one of them that is being looked at."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from playground.data.source import private_parts
from playground.errors import UserError
from playground.model.document import Document
from playground.model.planning.limits import require_room_for_run
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import changes, live_edits
from playground.training.devices import CPU
from playground.training.diagnostics.leakage import NEW_SPLIT_MESSAGE
from playground.training.network import OutputRecorder
from playground.training.records import Phase
from playground.training.replay import checkpoints
from playground.training.replay.log import (
    MAX_RUNS,
    START,
    LoadedWeights,
    LogPosition,
    SavedRun,
    WeightEdit,
)
from playground.training.replay.recorded_step import NodeStop, RecordedStep, StepCursor, list_stops
from playground.training.replay.run import Run, apply_action
from playground.training.trainer import Trainer
from playground.training.work import Work, run_to_end

SHORT_RUN_SECONDS = 30.0
MAX_SHORT_RUNS, SHORT_RUNS_BYTES = 5, 256 * 2**20
"""How many brief runs Reset keeps, and the most that they take, apart from the latest."""


def _is_brief(run: Run) -> bool:
    """Whether it would be quick to train again."""
    return run.seconds < SHORT_RUN_SECONDS and not run.has_user_weights


def _uses_more(run: Run, document: Document) -> bool:
    return bool(private_parts(run.trainer.plan.document.data) - private_parts(document.data))


def _require_room(plan: Plan, others: Sequence[Run]) -> None:
    if len(others) >= MAX_RUNS:
        raise UserError(f"A project holds {MAX_RUNS} runs at most. Delete one in Runs.")
    require_room_for_run(plan, [each.trainer.plan for each in others])


class Session:
    """Looking at the past changes nothing. Doing anything there starts a branch."""

    def __init__(self, stored: Sequence[SavedRun], device: str = CPU) -> None:
        """The first is the current one."""
        self.run = Run(stored[0], device)
        self.cursor: StepCursor | None = None
        self.budget = checkpoints.DEFAULT_BUDGET
        self._runs, self._unbuilt = [self.run], list(stored[1:])
        self._past: tuple[LogPosition, Trainer] | None = None
        self._passing = False
        """Whether `_past` was only on the way somewhere. If so, its history stops short."""
        self._record: RecordedStep | None = None

    @property
    def runs(self) -> list[Run]:
        """Every run, by number. The others are built on first use, which a command may not need."""
        if self._unbuilt:
            self._runs += [Run(each, self.run.trainer.device) for each in self._unbuilt]
            self._runs.sort(key=lambda run: run.number)
            self._unbuilt = []
            self._share_budget()
        return self._runs

    @property
    def run_numbers(self) -> set[int]:
        return {run.number for run in self._runs} | {run.number for run in self._unbuilt}

    def to_saved(self) -> list[SavedRun]:
        """The runs as a file holds them, with the open one first."""
        built = sorted(self._runs, key=lambda run: run is not self.run)
        return [*(run.to_saved() for run in built), *self._unbuilt]

    @property
    def is_rewound(self) -> bool:
        return self._past is not None

    @property
    def position(self) -> LogPosition:
        return self._past[0] if self._past else self.run.end

    @property
    def trainer(self) -> Trainer:
        """At `moment`."""
        return self._past[1] if self._past else self.run.trainer

    @property
    def shown_trainer(self) -> Trainer:
        """In the middle of a walk, as it is in that phase."""
        return self.cursor.recorded.during(self.cursor.stop.phase) if self.cursor else self.trainer

    # Doing.

    def step(self, recorder: OutputRecorder | None = None) -> None:
        self.branch_if_rewound()
        self.run.step(recorder)

    def perform(self, action: Phase | WeightEdit | LoadedWeights) -> None:
        if self.is_rewound:  # What is refused should not leave a branch behind.
            apply_action(self.trainer.copy(), action)
        self.branch_if_rewound()
        self.run.perform(action)

    def edit(self, document: Document) -> str | None:
        """One that only moves or names things is no change to the run.

        One that would score the weights on samples that they were trained on begins a new run, and
        returns the reason.
        """
        if document == self.trainer.plan.document:
            return None
        plan, old = make_plan(document), self.run
        changed = document.data.identity() != self.trainer.plan.document.data.identity()
        if changed and old.trained_samples(self.position).leaks_into(document.data):
            self._begin_beside(plan)
            # If it has data that the new run lacks, saving has to ask before it shares that.
            old.hidden, old.ended = False, old.ended and _uses_more(old, document)
            return f"{NEW_SPLIT_MESSAGE}, and {old.name} is kept in Runs."
        if self._past and not changes.affects_training(self.trainer.plan, plan):
            self.run.amend(self.position, plan)
            live_edits.set_plan(self.trainer, plan)
        else:
            if changes.affects_training(self.trainer.plan, plan):
                self.branch_if_rewound()
            self.run.edit(plan)
        self._record = None
        if self.cursor:
            self.cursor = StepCursor(run_to_end(self.record_step(self.position)), self.cursor.index)
        return None

    def branch_if_rewound(self) -> Run:
        """Make the step that is shown the end of the open run, ready for a change to that run."""
        if self._past:
            self.branch()
        self.cursor = self._record = None
        return self.run

    # Runs.

    def branch(self) -> None:
        """Go on from `moment` in a new run, and leave the old one as it is."""
        trainer = self._past[1] if self._past else self.run.trainer_at(self.position)
        self.add(self.run.fork(self.position, trainer))

    def add(self, run: Run, name: str | None = None) -> None:
        _require_room(run.trainer.plan, self.runs)
        run.number = max(each.number for each in self.runs) + 1
        run.name = name or f"Run {run.number}"
        self.runs.append(run)
        self._turn_to(run)

    @property
    def should_stop_early(self) -> bool:
        """Whether it has just done the epochs after which it should end at its best step."""
        run, plan = self.run, self.run.trainer.plan
        wanted = plan.document.training.early_stopping and plan.data.validation_size > 0
        return wanted and not run.is_fork and run.end.step == plan.total_steps

    def end_at_best(self) -> Work[str]:
        """Go on from the best step in a new run, unless that is the last. Says what it did."""
        whole, end = self.run, self.run.end.step
        whole.trainer.monitor.flush()
        if (best := whole.trainer.monitor.history.best_step) is None or best == end:
            return f"Paused after its epochs, at step {end:,}. Press Train to go on."
        yield from self.seek(best)
        self.branch()
        self.rename(self.run.number, f"{whole.name[:70]}, best")
        return (
            f"Back at step {best:,}, where the validation loss was least. {whole.name} has all "
            f"{end:,} steps."
        )

    def find(self, number: int) -> Run:
        if (run := next((each for each in self.runs if each.number == number), None)) is None:
            raise UserError("That run has been deleted.")
        return run

    def switch(self, number: int) -> None:
        """Going straight back to a run that Reset has hidden leaves no empty run behind."""
        left, run = self.run, self.find(number)
        same = left.trainer.plan.document == run.trainer.plan.document
        undoes = run.hidden and left.end == START and not left.has_user_weights and same
        self._turn_to(run)
        if undoes:
            self.remove(left.number)

    def rename(self, number: int, name: str) -> None:
        run = self.find(number)
        run.name, run.ended = name, False

    def set_hidden(self, number: int, hidden: bool) -> None:
        run = self.find(number)
        run.hidden, run.ended = hidden, False

    def remove(self, number: int) -> None:
        """The only run gives way to one that has not begun."""
        if self.runs == [run := self.find(number)]:
            self._start_again()
            return
        self.runs.remove(run)
        if run is self.run:
            self._turn_to(self.runs[-1])

    def reset(self) -> None:
        """Start again, with the document that is shown. A run that has any work in it is kept."""
        if self.run.end.step or self.run.has_user_weights:
            self._begin_beside(self.trainer.plan)
        else:
            self._start_again()

    def _begin_beside(self, plan: Plan) -> None:
        old = self.run
        dropped = self._surplus(MAX_SHORT_RUNS - _is_brief(old))
        _require_room(plan, kept := [each for each in self.runs if each not in dropped])
        fresh, self._runs = Run(SavedRun(plan.document), old.trainer.device), kept
        self.add(fresh)
        old.hidden, old.ended = True, old.name == f"Run {old.number}"
        if old.trainer.device != CPU:  # The new run needs the room.
            live_edits.set_device(old.trainer, CPU)

    def _surplus(self, places: int) -> list[Run]:
        """The shortest of the brief runs that Reset has ended: those for which there is no room."""
        brief = [each for each in self.runs if each.ended and _is_brief(each)]
        brief.sort(key=lambda run: (run.end.step, run.number), reverse=True)
        sizes = accumulate(each.trainer.plan.memory.parameters for each in brief[:places])
        return brief[sum(size <= SHORT_RUNS_BYTES for size in sizes) :]

    def _start_again(self) -> None:
        old, document = self.run, self.trainer.plan.document
        fresh = Run(SavedRun(document, name=old.name, number=old.number), old.trainer.device)
        self.runs[self.runs.index(old)] = fresh
        self._turn_to(fresh)

    def _turn_to(self, run: Run) -> None:
        run.trainer.monitor.history.set_pins(self.trainer.monitor.history.pinned)
        if run.trainer.device != self.trainer.device:
            live_edits.set_device(run.trainer, self.trainer.device)
        self.run, self._past, self.cursor, self._record = run, None, None, None
        run.hidden = run.ended = False
        self._share_budget()

    def set_device(self, device: str) -> None:
        self.cursor = self._record = None
        for trainer in {self.run.trainer, self.trainer}:
            live_edits.set_device(trainer, device)

    def set_budget(self, size: int) -> None:
        self.budget = size
        self._share_budget()

    def _share_budget(self) -> None:
        """Half is for the current run, or all of it if there is no other."""
        others = len(self.runs) - 1
        for run in self.runs:
            parts = 1 if not others else 2 if run is self.run else 2 * others
            run.checkpoints.budget = self.budget // parts
            run.checkpoints.thin()

    # Going back.

    def seek(self, step: int) -> Work[None]:
        """On the way, `trainer` is at the nearest checkpoint, and then at the steps after it."""
        run, self.cursor = self.run, None
        if step >= run.end.step:
            self._past = None
            return
        yield from self._go_to(max(run.log.after_update(step), run.start))

    def _go_to(self, goal: LogPosition) -> Work[None]:
        if goal == self.run.end:
            self._past = None
        elif goal != self.position or self._passing:
            for share, reached in self._nearing(goal):
                self._past, self._passing = reached, reached[0] != goal
                yield share

    def _nearing(self, goal: LogPosition) -> Iterator[tuple[float, tuple[LogPosition, Trainer]]]:
        first = None
        for moment, trainer in self.run.replay(goal):
            first = moment.step if first is None else first
            yield (moment.step - first) / max(1, goal.step - first), (moment, trainer)

    def record_step(self, moment: LogPosition) -> Work[RecordedStep]:
        """Of the step that starts at a moment of the current run."""
        if not self.run.start <= moment <= self.run.end:
            raise UserError("That step is no part of this run.")
        if self._record is None or self._record.position != moment:
            if moment == self.position:
                start = self.trainer.copy()
            else:
                for share, (_, start) in self._nearing(moment):  # noqa: B007
                    yield share
            following = self.run.log.next_action(moment)
            taken = moment.step < self.run.end.step and following in (None, Phase.UPDATE)
            by_hand = following is Phase.UPDATE if taken else start.phase is Phase.BACKWARD
            self._record = RecordedStep(start, moment, is_manual=by_hand)
        return self._record

    def previous_step(self, moment: LogPosition) -> LogPosition | None:
        """Where the step before a moment began."""
        return (
            self.run.log.before_update(moment.step) if moment.step > self.run.start.step else None
        )

    # Node by node.

    def stop_at(self, stop: NodeStop) -> None:
        """Within the coming step."""
        self.cursor = StepCursor(
            run_to_end(self.record_step(self.position)), list_stops(self.trainer.plan).index(stop)
        )

    def next_stop(self) -> Work[None]:
        """To the next stop. Past the last, the step is taken, or in the past gone over."""
        if (walk := self.cursor) is None:
            if self.is_rewound:  # Edits that were made at this step come first.
                yield from self._go_to(
                    min(self.run.log.before_update(self.position.step + 1), self.run.end)
                )
            self.cursor = StepCursor((yield from self.record_step(self.position)), 0)
        elif walk.index + 1 < len(walk.stops):
            walk.index += 1
        elif self.is_rewound:
            yield from self.seek(self.position.step + 1)
        elif walk.recorded.is_manual:
            self.perform(Phase.UPDATE)
        else:
            self.step()

    def previous_stop(self) -> Work[None]:
        """To the stop before, which may be the last of the step before."""
        if self.cursor is None and (earlier := self.previous_step(self.position)) is not None:
            yield from self._go_to(earlier)
            self.cursor = StepCursor((yield from self.record_step(earlier)), -1)
        elif self.cursor and self.cursor.index:
            self.cursor.index -= 1
        else:
            self.cursor = None
