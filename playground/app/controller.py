"""The run in the worker, as the window knows it: commands go out, and snapshots are polled back."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from playground.api.project import Project
from playground.api.results import ProjectInfo
from playground.app.connection import Connection, Transport
from playground.app.editor import Editor
from playground.app.events import Signal, TimerFactory
from playground.app.state import WorkerEvent, WorkerExit, WorkerState, next_state
from playground.model.document import Document
from playground.probes.base import Probe
from playground.probes.snapshot import Snapshot
from playground.training.records import Phase
from playground.training.work import Work
from playground.worker.methods import KEEPS_FRAMES, PAUSES
from playground.worker.protocol import (
    Cancelled,
    Failure,
    Frame,
    NewRun,
    Notice,
    Paused,
    TrainingFailure,
)
from playground.worker.server import Server

Args = TypeVarTuple("Args")
R = TypeVar("R")
OnFailure = Callable[[Failure], object]

POLL_MS, UNRESPONSIVE_MS = 32, 3000
EMPTY_SNAPSHOT = Snapshot()
_INVISIBLE: set[object] = {Project.autosave}
"""The requests that change nothing on show, and so are no reason to wake a paused window."""


def _ignore(result: object) -> None:
    pass


class RunController:
    """Keeps the worker on the editor's document, and `snapshot` on the worker's latest state.

    `state` changes only through the transitions in `state.py`. All that depends on timing follows
    from the ids of requests:

    - At most one poll is pending, so a slow window or step only lowers the frame rate.
    - A frame is dropped if a change was requested after its poll, so that `snapshot` is never
      replaced by one of an older document.
    - A frame is up to date if every earlier request was answered before it. Only such a frame can
      correct the window's idea of the state and of the document.
    """

    _poll_ms = POLL_MS
    _poll_method: Callable[..., Frame] = staticmethod(Server.poll)

    def __init__(self, editor: Editor, transport: Transport, make_timer: TimerFactory) -> None:
        self.updated = Signal[()]()
        """There is a new `snapshot`."""
        self.state_changed = Signal[()]()
        self.project_loaded = Signal[ProjectInfo]()
        """A project file or an autosave has been opened."""
        self.refused = Signal[str]()
        self.training_started = Signal[()]()
        self.pause_requested = Signal[()]()
        self.paused = Signal[str]()
        """A breakpoint or early stopping has paused training, for this reason."""
        self.training_failed = Signal[str]()
        self.run_added = Signal[NewRun]()
        self.experiment_started = Signal[()]()
        self.stepping_started = Signal[()]()
        self.worker_lost = Signal[WorkerExit]()
        self.state, self.snapshot = WorkerState.PAUSED, EMPTY_SNAPSHOT
        self.revision = 0
        """Goes up whenever what a save would write may have changed, apart from the document."""
        self.connection = Connection(transport)
        self._editor = editor
        self._sent_document = self._end_document = editor.document
        self._worker_document: Document | None = None
        """The document in the worker's frames. None until this worker has sent a frame."""
        self._settings: dict[Callable[..., None], object] = {}
        self._probes: dict[object, Probe[Any]] = {}
        self._polled_probes: tuple[Probe[Any], ...] = ()
        self._seek_target: int | None = None
        self._poll_id = self._last_request_id = self._last_change_id = self._shown_request_id = 0
        self._last_new_id = self._last_open_id = 0
        self._poll_pause = make_timer(self._poll_ms, self._poll)
        self._poll_soon = make_timer(0, self._poll)
        self._unresponsive_timer = make_timer(UNRESPONSIVE_MS, self.state_changed.emit)
        transport.exited.connect(self._on_worker_exit)
        editor.changed.connect(self._send_edit)

    @property
    def is_running(self) -> bool:
        return self.state is WorkerState.RUNNING

    @property
    def is_opening(self) -> bool:
        return self.state is WorkerState.OPENING

    @property
    def is_training(self) -> bool:
        """Whether steps are being taken: the worker is running, and the graph is finished."""
        return self.is_running and self._editor.plan.program is not None

    @property
    def is_unresponsive(self) -> bool:
        """Whether a poll has gone unanswered for some seconds."""
        return self.connection.is_pending(self._poll_id) and not self._unresponsive_timer.isActive()

    @property
    def is_up_to_date(self) -> bool:
        """Whether `snapshot` shows the effect of every request so far."""
        return self._shown_request_id == self._last_request_id

    @property
    def is_settled(self) -> bool:
        """Whether `snapshot` is up to date, and has a result for every view that is watching."""
        snapshot, task = self.snapshot, self.snapshot.task
        has_results = snapshot.data_problem or set(self.probes) <= snapshot.results.keys()
        is_filling_views = task is not None and not task.can_cancel
        return self.is_up_to_date and bool(has_results) and not is_filling_views

    @property
    def latest_document(self) -> Document:
        """The document at the run's end, which a save writes. The editor's may be earlier."""
        return self._end_document if self.snapshot.location.is_rewound else self._editor.document

    @property
    def sample_count(self) -> int:
        """How many samples there are to follow through the network."""
        return self._editor.plan.data.test_size

    @property
    def probes(self) -> tuple[Probe[Any], ...]:
        return tuple(dict.fromkeys(self._probes.values()))

    # Requests

    def request(
        self,
        method: Callable[[Any, *Args], Work[R] | R],
        *args: *Args,
        on_result: Callable[[R], object] = _ignore,
        on_failure: OnFailure | None = None,
    ) -> None:
        """Call a method of `Project` or `Server` in the worker, which is started if need be.

        Without `on_failure`, a failure is reported through `refused`.
        """
        if not self.connection.transport.is_alive:
            self._start_worker()
        id = self.connection.send(method, args, on_result, on_failure or self._report)
        if method not in _INVISIBLE:
            self._last_request_id = id
            if method not in KEEPS_FRAMES:
                self._last_change_id = id
        if method in PAUSES:
            self._seek_target = None
            self._transition(WorkerEvent.PAUSE)
        self._poll()

    def change(self, method: Callable[[Any, *Args], object], *args: *Args) -> None:
        """Request a change to what a save would write."""
        self.request(method, *args)
        self.mark_modified()

    def mark_modified(self) -> None:
        self.revision += 1
        self.state_changed.emit()

    def configure(self, method: Callable[[Server, R], None], value: R) -> None:
        """Request a setting that holds for every project, and for any later worker."""
        self._settings[method] = value
        if self.connection.transport.is_alive:
            self.request(method, value)

    def watch(self, watcher: object, probe: Probe[Any] | None) -> None:
        """Keep this probe's result in `snapshot`, in place of the watcher's last probe."""
        self._probes.pop(watcher, None)
        if probe is not None:
            self._probes[watcher] = probe
            self._poll_soon.start()  # Views that appear together are polled for together.

    # Projects

    def new(self, document: Document) -> None:
        self.request(Server.new, document)
        self._last_new_id, self._last_open_id = self._last_request_id, 0
        self._load(document)

    def open(
        self,
        name: str,
        without_unused_data: bool,
        on_opened: Callable[[ProjectInfo], object],
        on_failure: OnFailure,
    ) -> None:
        def opened(info: ProjectInfo) -> None:
            if open_id > self._last_new_id:  # Otherwise a new project has already replaced it.
                self._load(info.document)
                self.project_loaded.emit(info)
                on_opened(info)

        def failed(failure: Failure) -> None:
            if open_id == self._last_open_id:
                self._transition(WorkerEvent.OPEN_FAILED)
                self._send_edit()
            on_failure(failure)

        self.request(Server.open, name, without_unused_data, on_result=opened, on_failure=failed)
        open_id = self._last_open_id = self._last_request_id
        self._transition(WorkerEvent.OPEN)

    def recover(
        self,
        autosave: Path,
        document: Document,
        on_recovered: Callable[[ProjectInfo], object],
        on_failure: OnFailure,
    ) -> None:
        """Continue with this document, from the runs in an autosave."""

        def recovered(info: ProjectInfo) -> None:
            self.project_loaded.emit(info)
            on_recovered(info)

        self.show_document(document)
        self.request(Server.recover, autosave, document, on_result=recovered, on_failure=on_failure)

    def show_document(self, document: Document) -> None:
        """Put a document in the editor, without an undo step and without sending it as an edit."""
        if document != self._editor.document:
            self._sent_document = document
            self._editor.show(document)

    # Commands

    def require_finished(self) -> bool:
        """Whether the graph can run. If not, `refused` says what stands in the way."""
        plan = self._editor.plan
        if plan.program is None:
            first = next(problem for problem in plan.problems if problem.blocking)
            self.refused.emit(f"The network is not finished. {first.message}")
        return plan.program is not None

    def toggle(self) -> None:
        """Train, or pause."""
        if self.is_running:
            self.request(Server.set_running, False)
            self._transition(WorkerEvent.PAUSE)
            self.pause_requested.emit()
        elif not self.is_opening and self.require_finished():
            self.request(Server.set_running, True)
            self._transition(WorkerEvent.TRAIN)
            self.training_started.emit()

    def run_phase(self, phase: Phase) -> None:
        if self.require_finished():
            (self.change if phase is Phase.UPDATE else self.request)(Project.run_phase, phase)

    def reset(self) -> None:
        (self.change if self.snapshot.location.span[1] else self.request)(Project.reset, False)

    def seek(self, step: int) -> None:
        self.request(Project.seek, step, on_result=_ignore)
        self._seek_target = step

    def skip(self, steps: int) -> None:
        """Seek by a number of steps, from the target of a seek that is still under way if any."""
        location = self.snapshot.location
        start = location.position.step if self._seek_target is None else self._seek_target
        self.seek(min(max(location.span[0], start + steps), location.span[1]))

    def step_node(self, *, forward: bool) -> None:
        if self.require_finished():
            may_train = forward and not self.snapshot.location.is_rewound
            (self.change if may_train else self.request)(Project.step_node, forward)

    def start_experiment(self, method: Callable[[Project, *Args], object], *args: *Args) -> None:
        if self.require_finished():
            self.request(method, *args)
            self.experiment_started.emit()

    def adopt_trial(self, index: int, document: Document) -> None:
        """Make a trial the open run, and its document the editor's, as one undo step."""
        self.change(Project.adopt_trial, index)
        self._sent_document = document
        self._editor.commit(document)

    def close(self) -> None:
        for timer in (self._poll_pause, self._poll_soon, self._unresponsive_timer):
            timer.stop()

    # Keeping the window and the worker in step

    def _transition(self, event: WorkerEvent) -> None:
        was_running, before = self.is_running, self.state
        self.state = next_state(before, event)
        if self.is_running != was_running:
            self.revision += 1
        if self.state is not before:
            self.state_changed.emit()

    def _start_worker(self) -> None:
        self.connection.start()
        for method, value in ({Server.new: self._sent_document} | self._settings).items():
            self.connection.send(method, (value,), _ignore, self._report)

    def _load(self, document: Document) -> None:
        self._sent_document, self.snapshot = document, EMPTY_SNAPSHOT
        self._editor.load(document)
        if not self.connection.is_pending(self._last_open_id):  # Another file may be on its way.
            self._transition(WorkerEvent.LOADED)
        self.updated.emit()

    def _send_edit(self) -> None:
        if not self.is_opening and self._editor.document is not self._sent_document:
            self._sent_document = self._editor.document
            # An edit in the past may leave `latest_document` as it is, and still changes the run.
            is_rewound = self.snapshot.location.is_rewound
            (self.change if is_rewound else self.request)(Project.edit, self._sent_document)

    def _report(self, failure: Failure) -> None:
        if failure.message and not isinstance(failure, Cancelled):
            self.refused.emit(failure.message)

    def _poll(self) -> None:
        is_waiting = self.connection.is_pending(self._poll_id) or self._poll_pause.isActive()
        if is_waiting or not self.connection.transport.is_alive:
            return
        is_changing = self.is_training or self.snapshot.task or not self.is_up_to_date
        if is_changing or not set(self.probes) <= set(self._polled_probes):
            self._polled_probes = self.probes
            self._poll_id = self.connection.send(
                self._poll_method, (self._polled_probes,), self._on_frame, self._on_poll_failure
            )
            self._poll_pause.start()
            self._unresponsive_timer.start()

    def _on_frame(self, frame: Frame) -> None:
        self._end_wait()
        if frame.documents:
            self._worker_document, self._end_document = frame.documents
        if self._poll_id > self._last_change_id:
            self._show(frame)
        if self._poll_id > self._last_new_id:  # Otherwise they are about a project that has gone.
            for notice in frame.notices:
                self._announce(notice)
        self._poll()

    def _on_poll_failure(self, failure: Failure) -> None:
        self._end_wait()
        if self.connection.has_finished_through(self._last_request_id):
            self._shown_request_id = self._last_request_id  # Asking again would only fail again.
        self._report(failure)
        self._poll()

    def _end_wait(self) -> None:
        if not self._unresponsive_timer.isActive():
            self.state_changed.emit()
        self._unresponsive_timer.stop()

    def _show(self, frame: Frame) -> None:
        before, results = self.snapshot, dict(frame.snapshot.results)
        kept = {probe: x for probe, x in before.results.items() if probe in self._polled_probes}
        self.snapshot = replace(frame.snapshot, results=kept | results)
        if not frame.is_working and self.connection.has_finished_through(self._last_request_id):
            self._shown_request_id, self._seek_target = self._last_request_id, None
            self._transition(WorkerEvent.TRAIN if frame.is_running else WorkerEvent.PAUSE)
            # Another step or run is shown, or the worker has refused an edit.
            if self._worker_document and self._worker_document is not self._sent_document:
                self.show_document(self._worker_document)
                self._worker_document = self._sent_document
        if self.snapshot.location.stop and not before.location.stop:
            self.stepping_started.emit()
        if (self.snapshot.finished_trials or 0) > (
            before.finished_trials or 0
        ) and before is not EMPTY_SNAPSHOT:
            self.mark_modified()
        self.updated.emit()

    def _announce(self, notice: Notice) -> None:
        if isinstance(notice, Failure) and notice.traceback:
            self.connection.crashed.emit(notice.traceback)
        match notice:
            case NewRun():
                self.mark_modified()
                self.run_added.emit(notice)
            case Paused(reason):
                self.paused.emit(reason)
            case TrainingFailure(message):
                self.training_failed.emit(message)
            case Failure():
                self._report(notice)

    def _on_worker_exit(self, reason: str) -> None:
        # A worker that never answered would only die again, so it waits for the next request.
        restarts, self._worker_document = self._worker_document is not None, None
        self._sent_document, self.snapshot = self._editor.document, EMPTY_SNAPSHOT
        self._shown_request_id = self._last_request_id
        self._transition(WorkerEvent.WORKER_LOST)
        self._end_wait()
        # This comes first, so that an editor that was rewound gets its latest document back.
        self.worker_lost.emit(WorkerExit(reason, restarts))
        self.updated.emit()
        if restarts:
            self.request(Server.set_running, False)
