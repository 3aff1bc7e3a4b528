"""The run in the worker, as the window knows it: commands go out, snapshots are pulled back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from playground.model.document import Document
from playground.probes.base import Probe
from playground.probes.snapshot import Snapshot
from playground.training.views import Phase
from playground.ui.client import WorkerClient
from playground.ui.editor import Editor
from playground.worker import messages
from playground.worker.messages import Command, Failed, Frame, Opened, Reply

FRAME_MS = 32
_BUSY_MS = 3000
BLANK = Snapshot()
_REPORTED_BY_SENDER = (
    messages.Save,
    messages.Export,
    messages.Predict,
    messages.WriteOn,
    messages.Explain,
    messages.LoadWeights,
    messages.Autosave,
    messages.Resume,
)


class Run(QObject):
    """Keeps the worker on the editor's document, and `snapshot` on the worker's latest state.

    At most one `Look` is outstanding, so a slow window or a slow step lowers the frame rate and
    nothing queues up. A frame that a later command has overtaken is dropped, so `snapshot` is
    never replaced by one of an older document.
    """

    updated = Signal()
    """There is a new `snapshot`."""
    state_changed = Signal()
    replied = Signal(object)
    """Any reply but a frame."""
    refused = Signal(str)
    stopped = Signal(str)
    """Training ended by itself, for this reason."""
    paused = Signal(str)
    """By a breakpoint, or by early stopping."""
    experimenting = Signal()
    walk_began = Signal()
    branched = Signal(str)
    """Another run has begun beside the one that was open: for this reason, if the worker chose."""
    was_reset = Signal(int)
    """Likewise, from the starting weights. So many brief runs were dropped to make room."""
    lost = Signal(str)
    """The worker died, in this way, and what it held is gone."""
    faulted = Signal(str)
    """With a traceback from the worker."""
    began = Signal()
    stop_asked = Signal()
    answered = Signal()
    """The worker has caught up with every command."""

    def __init__(self, editor: Editor, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.snapshot = BLANK
        self.running = False
        self.opening = False
        self.revision = 0
        """Goes up whenever the weights may have changed."""
        self.client = WorkerClient(self)
        self._editor = editor
        self._sent = editor.document
        self._settings: dict[type, Command] = {}
        self.busy = False
        """Whether the worker has been silent for some seconds."""
        self.restarts = self._ended = False
        self._silence = QTimer(self, singleShot=True, interval=_BUSY_MS)
        self._silence.timeout.connect(lambda: self._set_busy(True))
        self._edition, self._reason = 0, ""
        self._goal: int | None = None
        self._unanswered = self._behind = self._resetting = False
        self._watched: dict[QObject, Probe[Any]] = {}
        self._asked: tuple[Probe[Any], ...] = ()
        self._looking = self._overtaken = self._outdated = self._has_answered = False
        self._pace = QTimer(self, singleShot=True, interval=FRAME_MS)
        self._pace.setTimerType(Qt.TimerType.PreciseTimer)
        self._pace.timeout.connect(self._look)
        self.client.replied.connect(self._on_reply)
        self.client.died.connect(self._on_death)
        editor.changed.connect(self._follow_editor)

    @property
    def training(self) -> bool:
        """A run that is `running` only waits while the graph is unfinished."""
        return self.running and self._editor.plan.program is not None

    def start(self, document: Document) -> None:
        self.send(messages.Start(document))
        self._begin(document)

    def open(self, project: str, *, remove_unused_data: bool = False) -> None:
        self.send(messages.Open(project, remove_unused_data))
        self.opening = True
        self.state_changed.emit()

    def resume(self, path: Path | None, document: Document) -> None:
        """Go on with this document, from the runs in a file if there is one."""
        self._sent = document
        if path:
            self.send(messages.Resume(path, document))
        if document != self._editor.document:
            self._editor.show(document)

    def end_worker(self) -> None:
        self._ended = True
        self.client.kill()

    def toggle(self) -> None:
        if self.running or self.require_finished():
            self.send(messages.SetRunning(not self.running))
            self._set_running(not self.running)
            (self.began if self.running else self.stop_asked).emit()

    def run_phase(self, phase: Phase) -> None:
        if self.require_finished():
            self.send(messages.RunPhase(phase))
            self.revision += phase is Phase.UPDATE
            self._set_running(False)

    def keep(self, setting: messages.SetSpeed | messages.SetBudget) -> None:
        """A setting that holds for every project, and for a worker that has to be replaced."""
        self._settings[type(setting)] = setting
        if self.client.alive:
            self.send(setting)

    def reset(self) -> None:
        self.send(messages.Reset())
        self._resetting = True
        self.revision += self.snapshot.place.span[1] > 0
        self._set_running(False)

    def ask(self, command: Command) -> None:
        """One that leaves the document alone, so that a frame under way is still good."""
        self._unanswered = True
        self.send(command, overtakes=False)

    def go(self, command: Command) -> None:
        """Pause, and look at another moment."""
        self._goal = command.step if isinstance(command, messages.Seek) else None
        self.ask(command)
        self._set_running(False)

    def skip(self, steps: int) -> None:
        """Counted from where the last rewind leads, even if it is still on its way."""
        place = self.snapshot.place
        here = place.moment.step if self._goal is None else self._goal
        self.go(messages.Seek(min(max(place.span[0], here + steps), place.span[1])))

    def walk(self, *, forward: bool) -> None:
        if self.require_finished():
            self.revision += forward and not self.snapshot.place.rewound
            self.go(messages.StepNode(forward))

    def change(self, command: Command) -> None:
        """One that changes what a save would write."""
        self.send(command)
        self.revision += 1
        self._set_running(self.running and not isinstance(command, messages.PAUSING))

    def experiment(self, command: messages.TryFixes | messages.SweepRates) -> None:
        if self.require_finished():
            self.go(command)
            self.experimenting.emit()

    def adopt(self, place: int, document: Document) -> None:
        """A trial becomes the run, and its document the editor's, as one undo step."""
        self.change(messages.Adopt(place))
        self._sent = document
        self._editor.commit(document)

    @property
    def arrived(self) -> bool:
        """Whether `snapshot` is of the moment that was last asked for."""
        return not (self._unanswered or self._behind)

    def require_finished(self) -> bool:
        """Whether the graph can run. If not, `refused` says what stands in the way."""
        plan = self._editor.plan
        if plan.program is None:
            first = next(problem for problem in plan.problems if problem.blocking)
            self.refused.emit(f"The network is not finished. {first.message}")
        return plan.program is not None

    @property
    def probes(self) -> tuple[Probe[Any], ...]:
        return tuple(dict.fromkeys(self._watched.values()))

    def watch(self, watcher: QObject, probe: Probe[Any] | None) -> None:
        """Keep `snapshot` answering this probe, in place of the watcher's last. See `Watch`."""
        if probe != self._watched.pop(watcher, None) and probe is not None:
            self._outdated = True
            # Deferred, so that views that appear together are asked about together.
            QTimer.singleShot(0, self, self._look)
        if probe is not None:
            self._watched[watcher] = probe

    def send(self, command: Command, *, overtakes: bool = True) -> None:
        if not self.client.alive:
            self.client.start()
            self.client.send(messages.Start(self._sent))
            for setting in self._settings.values():
                self.client.send(setting)
        self.client.send(command)
        self._overtaken |= overtakes
        # An autosave changes nothing that is shown, so it is no reason to wake a paused window.
        self._outdated |= not isinstance(command, messages.Autosave)
        self._look()

    def close(self) -> None:
        self._pace.stop()
        self._silence.stop()
        self.client.stop()

    def _look(self) -> None:
        ready = self.client.alive and not self._looking and not self._pace.isActive()
        if ready and (self._outdated or self.training or self._behind or self.snapshot.task):
            self._looking, self._overtaken, self._outdated = True, False, False
            self._asked = self.probes
            self.client.send(messages.Look(self._asked, self._edition))
            self._pace.start()
            self._silence.start()

    def _follow_editor(self) -> None:
        # An edit sent behind an Open would land on the new project's weights.
        if not self.opening and self._editor.document is not self._sent:
            self._sent = self._editor.document
            self.send(messages.Edit(self._sent))

    def _begin(self, document: Document) -> None:
        self._sent, self.snapshot, self.opening = document, BLANK, False
        self._editor.load(document)
        self._set_running(False)
        self.updated.emit()

    def _set_busy(self, busy: bool) -> None:
        self._silence.stop()
        if busy != self.busy:
            self.busy = busy
            self.state_changed.emit()

    def _set_running(self, running: bool) -> None:
        self.revision += running != self.running
        self.running = running
        self.state_changed.emit()

    def _on_reply(self, reply: Reply) -> None:
        if isinstance(reply, Failed) and reply.fault:
            self.faulted.emit(reply.fault)
        match reply:
            case Frame():
                self._on_frame(reply)
                return
            case Opened(document):
                self._begin(document)
            case messages.Restarted(reason):
                self._reason = reason
            case messages.Paused(reason, branched):
                self._reason = reason if branched else ""
                self._set_running(False)
                self._outdated = True
                self._look()
                self.paused.emit(reason)
            case Failed(messages.Open):
                self.opening = False
                self._follow_editor()
                self.state_changed.emit()
            case Failed(messages.Look, message):
                self._looking = False
                self._set_busy(False)
                self._look()
                self.refused.emit(message)
            case Failed(None, message):
                self._set_running(False)
                self._outdated = True
                self._look()
                self.stopped.emit(message)
            case Failed(command, message) if command not in _REPORTED_BY_SENDER:
                self.refused.emit(message)
        self.replied.emit(reply)

    def _on_frame(self, frame: Frame) -> None:
        self._looking, self._has_answered = False, True
        self._set_busy(False)
        for fault in frame.faults:
            self.faulted.emit(fault)
        if not self._overtaken:
            self.answered.emit()
            before, place = self.snapshot.place, frame.snapshot.place
            kept = {probe: x for probe, x in self.snapshot.seen.items() if probe in self._asked}
            self.snapshot = replace(frame.snapshot, seen=kept | dict(frame.snapshot.seen))
            self._behind = frame.behind
            self._unanswered &= self._outdated
            if self.arrived:
                self._goal = None
            if not frame.behind:
                self._take_up(frame)
            if place.stop and not before.stop:
                self.walk_began.emit()
            if place.newest > before.newest > 0:
                self.revision += 1
                self.state_changed.emit()
                if self._resetting:
                    self.was_reset.emit(before.runs + place.newest - before.newest - place.runs)
                else:
                    self.branched.emit(self._reason)
                self._reason = ""
            self._resetting &= not self.arrived
            self.updated.emit()
        self._look()

    def _take_up(self, frame: Frame) -> None:
        if frame.running != self.running and not self._unanswered:
            self._set_running(frame.running)
        if frame.news and not self.opening:
            self._edition, document = frame.news
            if document != self._sent:
                self._sent = document
                self._editor.show(document)

    def _on_death(self) -> None:
        # A worker that never answered would only die again, so it waits for the next command.
        self.restarts, self._has_answered = self._has_answered, False
        why = (
            "It was killed, perhaps for lack of memory." if self.client.was_killed else "It failed."
        )
        why, self._ended = "It was stopped." if self._ended else why, False
        self._set_busy(False)
        self._sent, self.snapshot = self._editor.document, BLANK
        self._looking = self.opening = self._behind = False
        self._edition = 0
        self._set_running(False)
        # This comes first, so that an editor that was rewound gets its latest document back.
        self.lost.emit(why)
        self.updated.emit()
        if self.restarts:
            self.send(messages.SetRunning(False))
