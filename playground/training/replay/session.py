"""The runs of a project, and the position in one of them that is being shown."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from playground.data import Source
from playground.data.features import renumbers_inputs
from playground.errors import UserError
from playground.model import freezing
from playground.model.document import Document
from playground.model.planning.limits import require_room_for_run
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.training import changes, live_edits
from playground.training.devices import CPU
from playground.training.diagnostics.leakage import NEW_SPLIT_MESSAGE
from playground.training.network import OutputRecorder
from playground.training.pretrained import fixed_part, is_part_of
from playground.training.records import Phase
from playground.training.replay import checkpoints
from playground.training.replay.log import (
    MAX_RUNS,
    START,
    LoadedWeights,
    LogPosition,
    SavedRun,
    UserWeights,
)
from playground.training.replay.recorded_step import NodeStop, RecordedStep, StepCursor, list_stops
from playground.training.replay.run import Run, apply_action
from playground.training.state import RunState
from playground.training.trainer import Trainer
from playground.training.work import Work, run_to_end

SHORT_RUN_SECONDS = 30.0
MAX_SHORT_RUNS, SHORT_RUNS_BYTES = 5, 256 * 2**20
"""How many short runs Reset keeps, and the most memory they may take, apart from the latest."""


def _is_short(run: Run) -> bool:
    """Whether a run would be quick to train again."""
    return run.seconds < SHORT_RUN_SECONDS and not run.has_user_weights


def _has_other_data(run: Run, document: Document) -> bool:
    """Whether a run has some of the user's data that a document does not use."""
    return bool(run.trainer.plan.document.held_parts - document.held_parts)


def _require_room(plan: Plan, others: Sequence[Run]) -> None:
    if len(others) >= MAX_RUNS:
        raise UserError(f"A project holds {MAX_RUNS} runs at most. Delete one in Runs.")
    require_room_for_run(plan, [run.trainer.plan for run in others])


class Session:
    """A project's runs, of which one is open and may be rewound.

    Inspecting an earlier step changes nothing. Training or editing there starts a branch.
    """

    def __init__(self, saved_runs: Sequence[SavedRun], device: str = CPU) -> None:
        """Open the first of the runs."""
        self.run = Run(saved_runs[0], device)
        self.cursor: StepCursor | None = None
        self.budget = checkpoints.DEFAULT_BUDGET
        self._runs, self._unbuilt = [self.run], list(saved_runs[1:])
        self._rewound: tuple[LogPosition, Trainer] | None = None
        self._is_mid_replay = False
        """Whether `_rewound` is only on the way to its goal. If so, its history is incomplete."""
        self._recorded: RecordedStep | None = None

    @property
    def runs(self) -> list[Run]:
        """Every run, by number. The others are built on first use, which a command may not need."""
        if self._unbuilt:
            self._runs += [Run(saved, self.run.trainer.device) for saved in self._unbuilt]
            self._runs.sort(key=lambda run: run.number)
            self._unbuilt = []
            self._divide_budget()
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
        return self._rewound is not None

    @property
    def position(self) -> LogPosition:
        return self._rewound[0] if self._rewound else self.run.end

    @property
    def trainer(self) -> Trainer:
        """The trainer at `position`."""
        return self._rewound[1] if self._rewound else self.run.trainer

    @property
    def shown_trainer(self) -> Trainer:
        """`trainer`, or while stepping node by node, its copy in the current phase."""
        return self.cursor.recorded.during(self.cursor.stop.phase) if self.cursor else self.trainer

    @property
    def pretrained(self) -> RunState | None:
        """The imported or loaded weights that a new run of the shown document begins with."""
        return self.run.pretrained_for(self.position, self.trainer.plan.document)

    # Training and editing

    def step(self, recorder: OutputRecorder | None = None) -> None:
        self.branch_if_rewound()
        self.run.step(recorder)

    def perform(self, action: Phase | UserWeights) -> None:
        if self.is_rewound:  # Try it on a copy first, so that a refusal leaves no branch behind.
            apply_action(self.trainer.copy(), action)
        is_load = isinstance(action, LoadedWeights)
        if is_load and self.position.step and self.trainer.plan.document.data.is_placeholder:
            self.reset()  # Those steps were worth nothing, and new data should find these weights.
        self.branch_if_rewound()
        self.run.perform(action)

    def edit(self, document: Document) -> str | None:
        """Apply an edited document. Moving or renaming things does not change the run.

        An edit that would score the weights on samples that they were trained on starts a new run,
        and returns a message that says so.
        """
        if document == self.trainer.plan.document:
            return None
        plan, old = make_plan(document), self.run
        has_new_data = document.data.identity() != self.trainer.plan.document.data.identity()
        if has_new_data and (reason := self._reason_to_start_anew(document.data)):
            self._start_new_run(plan, old.pretrained_for(self.position, document))
            # If the old run has data that the new one lacks, saving must ask before including it.
            old.hidden, old.ended = False, old.ended and _has_other_data(old, document)
            return f"{reason}, and {old.name} is kept in Runs."
        affects_training = changes.affects_training(self.trainer.plan, plan)
        if self._rewound and not affects_training:
            self.run.amend(self.position, plan)
            live_edits.set_plan(self.trainer, plan)
        else:
            if affects_training:
                self.branch_if_rewound()
            self.run.edit(plan)
        self._recorded = None
        if self.cursor:
            self.cursor = StepCursor(run_to_end(self.record_step(self.position)), self.cursor.index)
        return None

    def _reason_to_start_anew(self, data: Source) -> str | None:
        """Say why the weights that are shown must not go on with other data, if they must not."""
        run, was = self.run, self.trainer.plan.document.data
        if self.position.step and was.is_placeholder and not data.is_placeholder:
            reason = "These weights have been trained on random samples. So a new run starts"
        elif run.trained_samples(self.position).leaks_into(data):
            reason = NEW_SPLIT_MESSAGE
        elif self.position.step and renumbers_inputs(was, data):
            changed = "vocabulary has" if data.describe().has_texts else "categories have"
            reason = f"The {changed} changed, so the weights no longer fit. A new run starts"
        else:
            return None
        has_weights = run.pretrained and run.pretrained.weights
        return f"{reason} from the pretrained weights" if has_weights else reason

    def branch_if_rewound(self) -> Run:
        """Make the step that is shown the end of the open run, ready for a change to that run."""
        if self._rewound:
            self.branch()
        self.cursor = self._recorded = None
        return self.run

    # Managing runs

    def branch(self) -> None:
        """Continue from `position` in a new run, and leave the old run as it is."""
        trainer = self._rewound[1] if self._rewound else self.run.trainer_at(self.position)
        self.add(self.run.fork(self.position, trainer))

    def add(self, run: Run, name: str | None = None) -> None:
        _require_room(run.trainer.plan, self.runs)
        run.number = max(self.run_numbers) + 1
        run.name = name or f"Run {run.number}"
        self.runs.append(run)
        self._open(run)

    @property
    def should_stop_early(self) -> bool:
        """Whether the open run has just finished its epochs, and should end at its best step."""
        run, plan = self.run, self.run.trainer.plan
        return plan.stops_early and not run.is_fork and run.end.step == plan.total_steps

    def end_at_best(self) -> Work[str]:
        """Branch at the best step, unless that is the last. Return a message that says which."""
        full_run, end = self.run, self.run.end.step
        full_run.trainer.monitor.flush()
        if (best := full_run.trainer.monitor.history.best_step) is None or best == end:
            return f"Paused after its epochs, at step {end:,}. Press Train to go on."
        yield from self.seek(best)
        self.branch()
        self.rename(self.run.number, f"{full_run.name[:70]}, best")
        return (
            f"Back at step {best:,}, where the validation loss was lowest. {full_run.name} has all "
            f"{end:,} steps."
        )

    def find(self, number: int) -> Run:
        if (run := next((x for x in self.runs if x.number == number), None)) is None:
            raise UserError("That run has been deleted.")
        return run

    def switch(self, number: int) -> None:
        """Open another run.

        Going straight back to a run that Reset has hidden undoes the Reset, removing the new run.
        """
        previous, run = self.run, self.find(number)
        same_document = previous.trainer.plan.document == run.trainer.plan.document
        is_unused = previous.end == START and not previous.has_user_weights
        same_start = is_part_of(previous.pretrained, run.pretrained)
        undoes_reset = run.hidden and is_unused and same_document and same_start
        self._open(run)
        if undoes_reset:
            self.remove(previous.number)

    def rename(self, number: int, name: str) -> None:
        run = self.find(number)
        run.name, run.ended = name, False

    def set_hidden(self, number: int, hidden: bool) -> None:
        run = self.find(number)
        run.hidden, run.ended = hidden, False

    def remove(self, number: int) -> None:
        """Delete a run. The only run is replaced by an untrained one."""
        if self.runs == [run := self.find(number)]:
            self._replace_run()
            return
        self.runs.remove(run)
        if run is self.run:
            self._open(self.runs[-1])

    def reset(self) -> None:
        """Start again with the document that is shown. A run with any work in it is kept."""
        if self.run.end.step or self.run.has_user_weights:
            count = MAX_SHORT_RUNS - 1 if _is_short(self.run) else MAX_SHORT_RUNS
            self._start_new_run(self.trainer.plan, self.pretrained, self._surplus_runs(count))
        else:
            self._replace_run()

    def reset_from_scratch(self) -> None:
        """Start again with the seed's weights, none frozen. The pretrained run is always kept."""
        old, document = self.run, self.trainer.plan.document
        plan = make_plan(freezing.set_frozen(document, [()], False))
        self._start_new_run(plan, fixed_part(self.pretrained, plan))
        old.ended = False

    def _start_new_run(
        self, plan: Plan, pretrained: RunState | None, dropped: Sequence[Run] = ()
    ) -> None:
        old = self.run
        _require_room(plan, kept := [run for run in self.runs if run not in dropped])
        saved = SavedRun(plan.document, pretrained=pretrained)
        fresh, self._runs = Run(saved, old.trainer.device), kept
        self.add(fresh)
        old.hidden, old.ended = True, old.name == f"Run {old.number}"
        if old.trainer.device != CPU:  # The new run needs the GPU's memory.
            live_edits.set_device(old.trainer, CPU)

    def _surplus_runs(self, count: int) -> list[Run]:
        """List the short runs ended by Reset for which there is no room. The longest ones stay."""
        short = [run for run in self.runs if run.ended and _is_short(run)]
        short.sort(key=lambda run: (run.end.step, run.number), reverse=True)
        sizes = accumulate(run.trainer.plan.memory.parameters for run in short[:count])
        return short[sum(size <= SHORT_RUNS_BYTES for size in sizes) :]

    def _replace_run(self) -> None:
        old, document = self.run, self.trainer.plan.document
        saved = SavedRun(document, name=old.name, number=old.number, pretrained=self.pretrained)
        fresh = Run(saved, old.trainer.device)
        self.runs[self.runs.index(old)] = fresh
        self._open(fresh)

    def _open(self, run: Run) -> None:
        run.trainer.monitor.history.set_pins(self.trainer.monitor.history.pinned)
        if run.trainer.device != self.trainer.device:
            live_edits.set_device(run.trainer, self.trainer.device)
        self.run, self._rewound, self.cursor, self._recorded = run, None, None, None
        run.hidden = run.ended = False
        self._divide_budget()

    def set_device(self, device: str) -> None:
        self.cursor = self._recorded = None
        for trainer in {self.run.trainer, self.trainer}:
            live_edits.set_device(trainer, device)

    def set_budget(self, size: int) -> None:
        self.budget = size
        self._divide_budget()

    def _divide_budget(self) -> None:
        """Give half of the checkpoint budget to the open run, or all of it if there is no other."""
        others = len(self.runs) - 1
        for run in self.runs:
            divisor = 1 if not others else 2 if run is self.run else 2 * others
            run.checkpoints.budget = self.budget // divisor
            run.checkpoints.thin()

    # Rewinding

    def seek(self, step: int) -> Work[None]:
        """Rewind to a step.

        On the way, `trainer` is at the nearest checkpoint, and then later steps.
        """
        run, self.cursor = self.run, None
        if step >= run.end.step:
            self._rewound = None
            return
        yield from self._go_to(max(run.log.after_update(step), run.start))

    def _go_to(self, goal: LogPosition) -> Work[None]:
        if goal == self.run.end:
            self._rewound = None
        elif goal != self.position or self._is_mid_replay:
            for fraction, reached in self._replay_to(goal):
                self._rewound, self._is_mid_replay = reached, reached[0] != goal
                yield fraction

    def _replay_to(self, goal: LogPosition) -> Iterator[tuple[float, tuple[LogPosition, Trainer]]]:
        """Replay to a position, yielding the fraction done and each position with its trainer."""
        first_step = None
        for position, trainer in self.run.replay(goal):
            first_step = position.step if first_step is None else first_step
            yield (position.step - first_step) / max(1, goal.step - first_step), (position, trainer)

    def record_step(self, position: LogPosition) -> Work[RecordedStep]:
        """Record the step that starts at a position of the open run."""
        if not self.run.start <= position <= self.run.end:
            raise UserError("That step is no part of this run.")
        if self._recorded is None or self._recorded.position != position:
            if position == self.position:
                start = self.trainer.copy()
            else:
                for fraction, (_, start) in self._replay_to(position):  # noqa: B007
                    yield fraction
            action = self.run.log.next_action(position)
            was_taken = position.step < self.run.end.step and action in (None, Phase.UPDATE)
            is_manual = action is Phase.UPDATE if was_taken else start.phase is Phase.BACKWARD
            self._recorded = RecordedStep(start, position, is_manual=is_manual)
        return self._recorded

    def previous_step(self, position: LogPosition) -> LogPosition | None:
        """Return where the step before a position began, or None at the start of the run."""
        run = self.run
        return run.log.before_update(position.step) if position.step > run.start.step else None

    # Stepping node by node

    def stop_at(self, stop: NodeStop) -> None:
        """Put the cursor at a stop within the next step."""
        index = list_stops(self.trainer.plan).index(stop)
        self.cursor = StepCursor(run_to_end(self.record_step(self.position)), index)

    def next_stop(self) -> Work[None]:
        """Move to the next stop. After the last one, take the step, or if rewound, replay it."""
        if (cursor := self.cursor) is None:
            if self.is_rewound:  # Edits that were made at this step come first.
                after_edits = self.run.log.before_update(self.position.step + 1)
                yield from self._go_to(min(after_edits, self.run.end))
            self.cursor = StepCursor((yield from self.record_step(self.position)), 0)
        elif cursor.index + 1 < len(cursor.stops):
            cursor.index += 1
        elif self.is_rewound:
            yield from self.seek(self.position.step + 1)
        elif cursor.step.is_manual:
            self.perform(Phase.UPDATE)
        else:
            self.step()

    def previous_stop(self) -> Work[None]:
        """Move to the previous stop, which may be the last one of the previous step."""
        if self.cursor is None and (earlier := self.previous_step(self.position)) is not None:
            yield from self._go_to(earlier)
            self.cursor = StepCursor((yield from self.record_step(earlier)), -1)
        elif self.cursor and self.cursor.index:
            self.cursor.index -= 1
        else:
            self.cursor = None
