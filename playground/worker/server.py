"""The worker's scheduler: it interleaves requests, long tasks and training steps on one thread."""

import traceback
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import is_
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

import engine
from engine.utils.files import FileChangedError
from playground.api.project import Project, remove_unused_data
from playground.api.results import ProjectInfo
from playground.errors import UserError
from playground.model.document import Document
from playground.probes.base import Probe, ProbeContext
from playground.probes.experiments import LandscapeProbe
from playground.probes.snapshot import ProbeScheduler, Snapshot, TaskProgress
from playground.project import PartlyCorruptError, read_project
from playground.training import devices
from playground.training.records import Scores
from playground.training.replay import checkpoints
from playground.training.work import Work
from playground.worker.methods import EXPERIMENTS, INSPECTIONS, PAUSES, TASKS, Method
from playground.worker.protocol import (
    Cancelled,
    Failure,
    Frame,
    NewRun,
    Notice,
    Paused,
    Reply,
    Request,
    TrainingFailure,
)

R = TypeVar("R")


@dataclass
class _Task:
    """Long work in progress. A task that the worker started by itself has no request."""

    title: str
    work: Work[Any]
    request: Request | None = None
    fraction: float = 0.0


class Server:
    """Holds one `Project`, and serves the window's requests on it in order.

    `work` does one small piece of the first of these that there is: the foreground task, a waiting
    request, a training step, an experiment, the landscape, or the scoring of a large test set.
    Requests wait for the foreground task, because they are meant for the step that it leads to.
    """

    def __init__(self, send: Callable[[Reply], object]) -> None:
        self._send = send
        self._threads, self._checkpoint_budget = (
            engine.get_num_threads(),
            checkpoints.DEFAULT_BUDGET,
        )
        self._probe_scheduler = ProbeScheduler()
        self._step_period = self._last_step_time = 0.0
        self._waiting: deque[Request] = deque()
        self._foreground: _Task | None = None
        self._experiment: _Task | None = None
        self._scoring: _Task | None = None
        self._mapping: _Task | None = None
        self._notices: list[Notice] = []
        self._run_numbers: set[int] = set()
        self._estimate: Scores | None = None
        """The sampled scores that `_scoring` was started for, so that it starts only once."""
        self._has_started_estimate = False
        """Whether `_scoring` has been started for a costly network's sampled scores."""
        self._sent_documents: tuple[Document | None, ...] = (None, None)
        self._load(Project.new(Document()))

    # Methods that the window can request, beside those of `Project`

    def new(self, document: Document) -> None:
        """Replace the project with an untrained one."""
        self._load(Project.new(document, self._device))

    def open(self, name: str, without_unused_data: bool = False) -> ProjectInfo:
        """Replace the project with a file or an example. On failure, the old project stays."""
        if without_unused_data:
            remove_unused_data(Path(name))
        return self._load(Project.open(name, self._device))

    def recover(self, autosave: Path, document: Document) -> ProjectInfo:
        """Replace the project with an autosave's runs, and apply a document that may be newer."""
        project = Project(read_project(autosave, autosave=True), self._device)
        self._load(project)
        project.edit(document)
        return self._load(project)

    def set_running(self, is_running: bool) -> None:
        """Train or pause. While the graph is unfinished, a running worker waits for an edit."""
        self._is_running = is_running

    def set_speed(self, steps_per_second: float | None) -> None:
        """Limit the pace of training. None removes the limit."""
        self._step_period = 1 / steps_per_second if steps_per_second else 0.0

    def set_checkpoint_budget(self, size: int) -> None:
        """Set the bytes that checkpoints may take, in this project and in later ones."""
        self._checkpoint_budget = size
        self.project.session.set_budget(size)

    def cancel(self) -> None:
        """Drop the task that frames report."""
        if task := self._foreground or self._experiment or self._mapping or self._scoring:
            if task is self._experiment:
                self.stop_experiment()
            self._end(task, Cancelled())

    def stop_experiment(self) -> None:
        """End the experiment's processes. A sweep keeps its results, and can be resumed."""
        if self._experiment:
            self._experiment.work.close()
        self._experiment = None
        if self.project.experiment and not self.project.experiment.is_finished:
            self.project.experiment = None

    def poll(self, probes: tuple[Probe[Any], ...] = ()) -> Frame:
        """Report the worker's state, with results for the probes that have something new."""
        session, data_problem = self.project.session, None
        trainer, is_moving = session.shown_trainer, self.is_training or self._foreground is not None
        try:
            if trainer.plan.program is not None and trainer.data and not is_moving:
                # A batch that is too large for the memory must not hide the run that it has paused.
                with suppress(MemoryError), devices.as_memory_error():
                    self._update_scores()
                self._update_landscape(probes)
        except UserError as error:
            data_problem = str(error)
            probes = tuple(probe for probe in probes if not probe.runs_network)
        trainer.monitor.flush()
        task, project = self._foreground or self._experiment, self.project
        context = ProbeContext(
            trainer, session, project.experiment, project.sweep, project.landscape
        )
        is_waiting = bool(self.idle_seconds)  # A paced run has time to spare between its steps.
        throttle = (is_moving and not is_waiting) or bool(task)
        results = self._probe_scheduler.poll(context, probes, throttle=throttle)
        task = task or (None if is_moving else self._mapping or self._scoring)
        progress = TaskProgress(task.title, task.fraction) if task else None
        if (left := self._probe_scheduler.postponed) and not (is_moving or self._experiment):
            progress = TaskProgress("Updating the views", 1 - left / len(probes), can_cancel=False)
        snapshot = Snapshot.from_session(session, data_problem, progress, results)
        if project.sweep:
            snapshot = replace(snapshot, finished_trials=project.sweep.done_count)
        documents = trainer.plan.document, session.run.trainer.plan.document
        changed = None if all(map(is_, documents, self._sent_documents)) else documents
        notices = (
            *self._notices,
            *(Failure("", traceback=text) for text in self._probe_scheduler.errors),
        )
        self._sent_documents, self._notices = documents, []
        return Frame(snapshot, self._is_running, self._foreground is not None, changed, notices)

    # Scheduling

    @property
    def is_training(self) -> bool:
        return self._is_running and self.project.plan.program is not None

    @property
    def idle_seconds(self) -> float | None:
        """The time until `work` is due, or None if there is nothing to do until a request comes."""
        if self._foreground or self._waiting:
            return 0
        if self.is_training:
            return max(0, self._last_step_time + self._step_period - monotonic())
        return 0 if self._background else None

    @property
    def _background(self) -> _Task | None:
        """The experiment, or else the landscape or the scoring, once every view is filled."""
        later = None if self._probe_scheduler.postponed else self._mapping or self._scoring
        return self._experiment or later

    def receive(self, request: Request) -> None:
        """Serve a request now, or queue it behind the foreground task."""
        superseded = _SUPERSEDES.get(request.method, ())
        while self._waiting and self._waiting[-1].method in superseded:
            self._send(Reply(self._waiting.pop().id, Cancelled()))
        task = self._foreground
        if task and task.request and task.request.method in superseded and not self._waiting:
            self._end(task, Cancelled())
        if (self._foreground or self._waiting) and request.method not in _NEVER_WAIT:
            self._waiting.append(request)
        else:
            self._serve(request)

    def work(self) -> None:
        """Do one small piece of whatever is most urgent."""
        if self._foreground:
            self._advance(self._foreground)
        elif self._waiting:
            self._serve(self._waiting.popleft())
        elif self.is_training:
            self._train_one_step()
        elif task := self._background:
            self._advance(task)

    def _serve(self, request: Request) -> None:
        method = request.method
        if method not in (Server.poll, Project.autosave):
            self._probe_scheduler.clear()
            if self._has_started_estimate and method is not Server.cancel:
                # The request may change the weights that are being scored.
                self._has_started_estimate, self._scoring, self._estimate = False, None, None
        if method in PAUSES:
            self._is_running = False
            self.project.breakpoints.rearm()
        if method in EXPERIMENTS:
            self.stop_experiment()
        target = self if method in vars(Server).values() else self.project
        result = self._attempt(partial(method, target, *request.args))
        if not isinstance(result, Generator):
            self._reply(request, result)
        elif method in EXPERIMENTS:
            self._experiment = _Task(EXPERIMENTS[method], result)
            self._reply(request, None)
        else:
            self._foreground = _Task(TASKS[method], result, request)
            if method is Project.seek:  # The very next frame shows the nearest checkpoint.
                self._advance(self._foreground)

    def _train_one_step(self) -> None:
        # Counted from when the step was due, so that late waking does not add up to a lower speed.
        period, session = self._step_period, self.project.session
        self._last_step_time = max(self._last_step_time + period, monotonic() - period / 2)
        result = self._attempt(self.project.step)
        self._notice_new_run()
        if isinstance(result, Failure):
            self._notices.append(TrainingFailure(result.message, traceback=result.traceback))
        elif result is not None:
            self._notices.append(Paused(result))
        elif session.should_stop_early:
            self._foreground = _Task("Going back to the best step", self._stop_at_best_step())
        else:
            return
        self._is_running = False
        self._probe_scheduler.clear()

    def _stop_at_best_step(self) -> Work[None]:
        reason = yield from self.project.session.end_at_best()
        self._notices.append(Paused(reason))
        self._notice_new_run(reason)

    def _advance(self, task: _Task) -> None:
        try:
            result = self._attempt(partial(next, task.work))
        except StopIteration as end:
            self._end(task, end.value)
            return
        if isinstance(result, Failure):
            self._end(task, result)
        else:
            task.fraction = result

    def _end(self, task: _Task, result: object) -> None:
        self._probe_scheduler.clear(only_scores=task is self._scoring)
        self._foreground, self._experiment, self._mapping, self._scoring = (
            None if slot is task else slot
            for slot in (self._foreground, self._experiment, self._mapping, self._scoring)
        )
        if task.request:
            self._reply(task.request, result)
        elif isinstance(result, Failure):
            self._notices.append(result)

    def _reply(self, request: Request, result: object) -> None:
        reason = result if isinstance(result, str) else ""
        self._notice_new_run(reason, is_reset=request.method is Project.reset)
        self._send(Reply(request.id, result))

    def _notice_new_run(self, reason: str = "", *, is_reset: bool = False) -> None:
        before, self._run_numbers = self._run_numbers, self.project.session.run_numbers
        if self._run_numbers - before:
            self._notices.append(NewRun(reason, is_reset, len(before - self._run_numbers)))

    @property
    def _device(self) -> str:
        return self.project.session.trainer.device

    def _load(self, project: Project) -> ProjectInfo:
        engine.set_num_threads(self._threads)
        project.session.set_budget(self._checkpoint_budget)
        self.project: Project = project
        self._is_running, self._mapping = False, None
        self._run_numbers, self._experiment, self._notices = project.session.run_numbers, None, []
        return project.info()

    def _update_landscape(self, probes: Sequence[Probe[Any]]) -> None:
        """Map the landscape again if a view shows it, and it is not of the run as it is now."""
        probe = next((x for x in probes if isinstance(x, LandscapeProbe)), None)
        project, run = self.project, self.project.session.run
        old = project.landscape
        if (
            probe
            and run.trainer.plan.program
            and not (old and old.is_of(run) and old.race == probe.race)
        ):
            self._mapping = _Task("Mapping the landscape", project.map_landscape(race=probe.race))

    def _update_scores(self) -> None:
        """Score the test set now if that is quick. Otherwise score a sample, and the rest later."""
        # Part of the way through a step, no set of weights is whole.
        if self.project.session.cursor:
            return
        trainer = self.project.session.trainer
        if trainer.plan.is_costly and not trainer.evaluator.is_up_to_date:
            if not self._has_started_estimate:
                self._has_started_estimate = True
                self._scoring = _Task(_SCORING, trainer.evaluator.refresh_in_batches())
            return
        scores = trainer.evaluator.estimate_at_stop()

        def work() -> Work[None]:
            batches = self.project.evaluate()
            # Whatever changes the weights that are shown also replaces their scores.
            while (
                self.project.session.shown_trainer.evaluator.scores is scores
                and scores.step == trainer.position.step
            ):
                if (fraction := next(batches, None)) is None:
                    return
                yield fraction

        if scores.sample_size and scores is not self._estimate:
            self._estimate, self._scoring = scores, _Task(_SCORING, work())

    def _attempt(self, action: Callable[[], R]) -> R | Failure:
        """Run an action. No error may end the process, because the weights would go with it."""
        try:
            with devices.as_memory_error():
                return action()
        except PartlyCorruptError as error:
            return Failure(str(error), error.document)
        except UserError as error:
            return Failure(str(error))
        except FileChangedError as error:
            return Failure(f"Something else has just written to {error}.")
        except MemoryError:
            return Failure(devices.out_of_memory_message(self._device))
        except StopIteration:
            raise
        except Exception as error:
            message = f"An unexpected {type(error).__name__}."
            return Failure(message, traceback=traceback.format_exc())


_SCORING = "Scoring the test set"

_SUPERSEDES: dict[Method, set[Method]] = {
    Project.seek: {Project.seek},
    Server.new: INSPECTIONS,
    Server.open: INSPECTIONS,
}
"""The earlier requests that a method makes pointless, unless another request waits for them."""

_NEVER_WAIT: set[Method] = {Server.poll, Server.cancel, Server.stop_experiment}
