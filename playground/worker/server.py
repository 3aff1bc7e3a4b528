"""What the training process does with each command. It has no streams or threads of its own."""

import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TypeVar

import engine
from engine.utils.files import FileChangedError
from playground.debugging.breakpoints import Tripwires
from playground.debugging.experiments import RangeTest, Trials
from playground.debugging.session import Session
from playground.errors import UserError
from playground.explain.answers import check_gradient, explain
from playground.export.folder import exporting
from playground.export.options import Options
from playground.export.predictions import predicting
from playground.export.weights import read_weights
from playground.model.document import Document
from playground.probes.base import Scene
from playground.probes.snapshot import Pacer, Snapshot, Task
from playground.project import (
    OnlyGraphLeft,
    Project,
    contents,
    open_project,
    read_project,
    save_project,
)
from playground.training import checkpoints, devices, prediction
from playground.training.log import Stored
from playground.training.trainer import Trainer
from playground.training.views import Scores
from playground.training.work import Work
from playground.worker import messages as m

R = TypeVar("R")

_TASKS = m.Seek, m.StepNode, m.Explain, m.CheckGradient
_TAKES_OVER_FROM: dict[type, tuple[type, ...]] = {
    m.Seek: (m.Seek,),
    m.Start: _TASKS,
    m.Open: _TASKS,
}
"""The tasks that a command makes pointless, unless another command is waiting for them."""


@dataclass
class _Task:
    command: type
    title: str
    work: Work[m.Reply | None]
    share: float = 0.0


def _exporting(trainer: Trainer, folder: Path, options: Options) -> Work[m.Exported]:
    plan, weights = trainer.plan, trainer.weights()
    cleanup = yield from exporting(folder, plan, weights, options)
    return m.Exported(folder, options, plan.document, weights, trainer.position.step, cleanup)


class Server:
    """It does one thing at a time: a task, or else a training step, or else an experiment,
    or else scoring the whole of a large test set.

    Commands that come during a task wait for it, since they are meant for where it leads.
    """

    def __init__(self) -> None:
        self.session = Session([Stored(Document())])
        self._threads, self._budget = engine.get_num_threads(), checkpoints.BUDGET
        self._running = False
        self._pacer, self._tripwires = Pacer(), Tripwires()
        self._period = self._last_step_at = 0.0
        """In seconds: the least time from one step to the next."""
        self._task: _Task | None = None
        self._experiment: _Task | None = None
        self._scoring: _Task | None = None
        self._estimate: Scores | None = None
        """The scores on a sample that `_scoring` is to replace, or was until it was cancelled."""
        self._waiting: deque[m.Command] = deque()
        self._document, self._edition = self.trainer.plan.document, 0

    @property
    def trainer(self) -> Trainer:
        return self.session.trainer

    @property
    def has_work(self) -> bool:
        return self._running and self.trainer.plan.program is not None

    @property
    def rest(self) -> float | None:
        """Seconds until there is `work` to do, if there will be any."""
        if (
            self._task
            or self._waiting
            or ((self._experiment or self._scoring) and not self.has_work)
        ):
            return 0
        return max(0, self._last_step_at + self._period - monotonic()) if self.has_work else None

    def work(self) -> m.Reply | None:
        if self._task:
            return self._continue(self._task)
        if self._waiting:
            return self._handle(self._waiting.popleft())
        if (background := self._experiment or self._scoring) and not self.has_work:
            return self._continue(background)
        # Counted from when it was due, so that late waking does not add up to a lower speed.
        self._last_step_at = max(self._last_step_at + self._period, monotonic() - self._period / 2)
        reason = self._attempt(None, lambda: self._tripwires.step(self.session))
        if reason is None and self.session.has_run_its_course:
            self._running = False
            self._task = _Task(m.Seek, "Going back to the best step", self._end_at_best())
        if reason is not None:
            self._running = False
            self._pacer.forget()
        return m.Paused(reason) if isinstance(reason, str) else reason

    def _end_at_best(self) -> Work[m.Paused]:
        whole = self.session.run
        reason = yield from self.session.end_at_best()
        return m.Paused(reason, self.session.run is not whole)

    def _continue(self, task: _Task) -> m.Reply | None:
        try:
            outcome = self._attempt(task.command, lambda: next(task.work))
        except StopIteration as end:
            outcome = end.value
        if isinstance(outcome, float | int):
            task.share = outcome
            return None
        self._drop(task)
        return outcome

    def _drop(self, task: _Task | None) -> None:
        self._task, self._experiment, self._scoring = (
            None if x is task else x for x in (self._task, self._experiment, self._scoring)
        )
        self._pacer.forget()

    def handle(self, command: m.Command) -> m.Reply | None:
        needless = _TAKES_OVER_FROM.get(type(command), ())
        while self._waiting and type(self._waiting[-1]) in needless:
            self._waiting.pop()
        if self._task and not self._waiting and self._task.command in needless:
            self._task = None
        if (self._task or self._waiting) and not isinstance(command, m.Look | m.Cancel):
            self._waiting.append(command)
            return None
        return self._handle(command)

    def _handle(self, command: m.Command) -> m.Reply | None:
        if not isinstance(command, m.Look | m.Autosave):
            self._pacer.forget()
        reply = self._attempt(type(command), lambda: self._obey(command))
        if isinstance(command, m.Seek) and self._task:
            return self._continue(self._task)  # The very next frame shows the nearest checkpoint.
        return reply

    def _obey(self, command: m.Command) -> m.Reply | None:
        session, trainer = self.session, self.trainer
        match command:
            case m.Start(document):
                self._begin(Project([Stored(document)]))
            case m.Open(name, remove_unused_data):
                return self._open(name, remove_unused_data)
            case m.Edit(document):
                self._document = document
                if reason := session.edit(document):
                    return m.Restarted(reason)
            case m.SetDevice(device):
                session.set_device(device)
            case m.SetRunning(running):
                self._running = running
            case m.SetSpeed(speed):
                self._period = 1 / speed if speed else 0.0
            case m.SetPins(pins):
                for each in {session.run.trainer, trainer}:
                    each.history.pin(pins)
            case m.Look():
                return self._frame(command)
            case m.Save(path, stamp):
                return self._save(path, stamp)
            case m.Autosave(path):
                points = self._tripwires.points
                save_project(path, *session.stored(), breakpoints=points, autosave=True)
            case m.Resume(path, document):
                self._begin(project := read_project(path, autosave=True))
                self.session.edit(document)
                self._document = document
                pins, count = tuple(project.runs[0].pins), len(project.runs)
                return m.Resumed(self.session.moment.step, pins, project.breakpoints, count)
            case m.Export(folder, options):
                self._start(command, "Exporting", _exporting(trainer, folder, options))
            case m.LoadWeights(path):
                session.act(read_weights(path))
                return m.WeightsLoaded(path)
            case m.Predict(source, output):
                self._start(command, "Predicting", predicting(trainer, source, output))
            case m.WriteOn(prompt):
                return m.Written(prediction.write_on(trainer, prompt), trainer.position.step)
            case m.Cancel():
                return self._cancel()
            case _:
                self._debug(command)
        return None

    def _open(self, name: str, remove_unused_data: bool) -> m.Opened:
        project = open_project(name)
        if remove_unused_data and project.path:
            runs = contents.without_keep_all(project.runs)
            save_project(project.path, *runs, breakpoints=project.breakpoints, stamp=project.stamp)
            project = open_project(name)
        self._begin(project)
        return m.Opened(
            project.document, project.path, project.stamp, tuple(project.runs[0].pins),
            project.breakpoints, project.unused_data, len(project.runs),
        )  # fmt: skip

    def _save(self, path: Path, stamp: str | None) -> m.Saved | m.SaveWithheld:
        runs, points = self.session.stored(), self._tripwires.points
        if leftovers := contents.left_by_ended_runs(runs):
            return m.SaveWithheld(path, leftovers)
        stamp = save_project(path, *runs, breakpoints=points, stamp=stamp)
        return m.Saved(path, runs[0].document, self.session.run.end.step, stamp)

    def _cancel(self) -> m.Cancelled | None:
        task = self._task or self._experiment or self._scoring
        if task and task is self._experiment:
            self.session.experiment = None
        self._drop(task)
        return m.Cancelled(task.command) if task else None

    def _debug(self, command: m.Command) -> None:
        session = self.session
        if isinstance(command, m.PAUSING):
            self._running = False
            self._tripwires.rearm()
        match command:
            case m.Reset():
                session.reset()
            case m.RunPhase(action) | m.SetWeight(action):
                session.act(action)
            case m.SetBreakpoints(points):
                self._tripwires.set(points)
            case m.SetBudget(size):
                self._budget = size
                session.set_budget(size)
            case m.Seek(step):
                self._start(command, "Rewinding", session.seek(step))
            case m.StepNode(forward):
                self._start(
                    command, "Stepping", session.advance() if forward else session.retreat()
                )
            case m.Explain(subject):
                self._start(command, "Explaining", explain(session, subject))
            case m.CheckGradient(subject):
                self._start(command, "Checking", check_gradient(session, subject))
            case m.Branch():
                session.branch()
            case m.SwitchRun(number):
                session.switch(number)
            case m.RenameRun(number, name):
                session.rename(number, name)
            case m.HideRun(number, hidden):
                session.set_hidden(number, hidden)
            case m.DeleteRun(number):
                session.remove(number)
            case m.TryFixes(ailment):
                session.experiment = Trials(self.trainer, ailment)
                self._experiment = _Task(m.TryFixes, "Trying fixes", session.experiment.work())
            case m.SweepRates():
                session.experiment = RangeTest(self.trainer)
                self._experiment = _Task(m.SweepRates, "Testing rates", session.experiment.work())
            case m.Adopt(place):
                self._edition += 1  # If it is refused, the window needs its old document back.
                session.adopt(place)

    def _start(self, command: m.Command, title: str, work: Work[m.Reply | None]) -> None:
        self._task = _Task(type(command), title, work)

    def _begin(self, project: Project) -> None:
        engine.set_num_threads(self._threads)
        self.session = Session(project.runs, self.trainer.device)
        self.session.set_budget(self._budget)
        self._running, self._task, self._experiment = False, None, None
        self._document = self.trainer.plan.document
        self._tripwires.set(project.breakpoints)

    def _score(self, trainer: Trainer) -> None:
        """At once if that is quick. Otherwise on a sample, with the rest left to `work`."""
        if self.session.walk:  # Part of the way through a step, no weights are all on show.
            return
        scores = trainer.estimate()

        def work() -> Work[None]:
            batches = trainer.evaluating()
            # Whatever changes the weights that are shown also replaces their scores.
            while self.session.shown.scores is scores and scores.step == trainer.position.step:
                if (share := next(batches, None)) is None:
                    return
                yield share

        if scores.sampled and scores is not self._estimate:
            self._estimate, self._scoring = scores, _Task(Scores, "Scoring the test set", work())

    def _frame(self, look: m.Look) -> m.Frame:
        session, problem = self.session, None
        trainer, moving = session.shown, self.has_work or self._task is not None
        try:
            if trainer.plan.program is not None and trainer.data and not moving:
                # A batch that is too large for the memory must not hide the run that it has paused.
                with suppress(MemoryError), devices.memory_errors():
                    self._score(trainer)
        except UserError as error:
            problem = str(error)
        trainer.settle()
        task = self._task or self._experiment
        probes = [probe for probe in look.probes if not (problem and probe.runs_network)]
        seen = self._pacer.answers(Scene(trainer, session), probes, sparingly=moving or bool(task))
        task = task or (None if moving else self._scoring)
        snapshot = Snapshot.of(
            session, problem, Task(task.title, task.share) if task else None, seen
        )
        document = trainer.plan.document
        if document is not self._document and document != self._document:
            self._edition += 1
        self._document = document
        news = None if look.edition == self._edition else (self._edition, document)
        return m.Frame(
            self._running,
            snapshot,
            bool(self._waiting or self._task),
            news,
            tuple(self._pacer.faults),
        )

    def _attempt(self, command: type | None, action: Callable[[], R]) -> R | m.Failed:
        try:
            with devices.memory_errors():
                return action()
        except OnlyGraphLeft as error:
            return m.Failed(command, str(error), error.document)
        except UserError as error:
            return m.Failed(command, str(error))
        except FileChangedError as error:
            return m.Failed(command, f"Something else has just written to {error}.")
        except MemoryError:
            return m.Failed(command, devices.out_of_memory(self.trainer.device))
        except StopIteration:
            raise
        except Exception as error:  # To die would be to lose the weights as well.
            return m.Failed(
                command, f"An unexpected {type(error).__name__}.", fault=traceback.format_exc()
            )
