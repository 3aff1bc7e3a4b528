"""A watched script, as the window knows it. The script's process takes the worker's place."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from typing import Any, Protocol

from playground.app.connection import Transport
from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.events import Signal, TimerFactory
from playground.app.state import WorkerEvent
from playground.attach.recording import Capture, Recording
from playground.attach.server import Ending, ScriptFrame, ScriptServer
from playground.model.document import Document
from playground.model.editing.selection import Selection
from playground.model.editing.undo import RunChange
from playground.model.planning.plan import Plan
from playground.probes.base import Probe
from playground.probes.snapshot import ProbeResult, ProbeScheduler
from playground.worker.protocol import Failure, Frame

_KILLED = "The script was killed before it could make a capture."
_OVERDUE_MS = 1000


class ScriptTransport(Transport, Protocol):
    """The way to a script, and to what it leaves behind."""

    pushed: Signal[ScriptFrame]
    """A frame that nothing asked for."""

    def read_ending(self) -> Ending | None: ...


class ScriptState(Enum):
    """What a watched script is doing, in a word."""

    STARTING = "Starting"
    RUNNING = "Running"
    PAUSING = "Pausing"
    PAUSED = "Paused"
    ENDED = "Ended"


class ReadOnlyEditor(Editor):
    """Holds a script's plan and the selection in it. It takes no edit."""

    is_read_only = True
    _given: Plan | None = None

    def load_plan(self, plan: Plan) -> None:
        # Its problems are those of the project that a capture would be, and none can be repaired.
        self._given = replace(plan, problems=())
        # A model that has only frozen a layer, say, keeps its selection and its place on screen.
        is_same = self.document.graph.names == plan.document.graph.names
        (self.show if is_same else self.load)(plan.document)

    def commit(
        self,
        document: Document,
        selection: Selection | None = None,
        run_change: RunChange | None = None,
    ) -> None:
        pass

    def _make_plan(self) -> Plan:
        return self._given or super()._make_plan()


class ScriptController(RunController):
    """Polls a script between its steps. When it takes none, answers the views from a recording."""

    # Painting takes cores from the script, so there are few frames.
    _poll_ms = 300
    _poll_method = staticmethod(ScriptServer.poll)

    def __init__(
        self,
        title: str,
        editor: ReadOnlyEditor,
        transport: ScriptTransport,
        make_timer: TimerFactory,
    ) -> None:
        super().__init__(editor, transport, make_timer)
        self.captured = Signal[Capture]()
        """The script has made a capture by itself, at its first NaN."""
        self.title = title
        self.frame: ScriptFrame | None = None
        """The script's last frame. There is none before its first step."""
        self.ending: Ending | None = None
        """None while the script lives, and if it was killed."""
        self.has_ended = self._has_captured = False
        self._load_plan, self._read_ending = editor.load_plan, transport.read_ending
        self._on_capture: Callable[[Capture | Failure], object] | None = None
        self._pause_id = 0
        """The id of the last request that moved the step at which the script is held."""
        self._recording: Recording | bytes | None = None
        self._last_results: dict[Probe[Any], ProbeResult] = {}
        self._overdue_timer = make_timer(_OVERDUE_MS, self._poll)
        transport.pushed.connect(self._on_push)
        self._transition(WorkerEvent.TRAIN)
        self._poll_soon.start()

    @property
    def script_state(self) -> ScriptState:
        if self.has_ended:
            return ScriptState.ENDED
        if self.is_running:
            return ScriptState.RUNNING if self.frame else ScriptState.STARTING
        is_held = self._shown_request_id >= self._pause_id
        return ScriptState.PAUSED if is_held else ScriptState.PAUSING

    @property
    def is_training(self) -> bool:
        return self.is_running

    @property
    def sample_count(self) -> int:
        return self.frame.samples if self.frame else 0

    @property
    def recording(self) -> Recording | None:
        """The last that the script has sent. It is unpickled on first use."""
        # Pickle is safe here: only the script's process wrote this.
        kept = self._recording
        recording: Recording | None = pickle.loads(kept) if isinstance(kept, bytes) else kept
        self._recording = recording
        return recording

    @property
    def may_capture(self) -> bool:
        if self.has_ended:
            return self.ending is not None and isinstance(self.ending.capture, Capture)
        return self.frame is not None and self.frame.may_capture

    # Commands

    def toggle(self) -> None:
        """Hold the script after a step, or let it go on."""
        if not self.has_ended:
            self.request(ScriptServer.set_running, not self.is_running)
            self._pause_id = self._last_request_id
            self._transition(WorkerEvent.PAUSE if self.is_running else WorkerEvent.TRAIN)

    def step(self) -> None:
        """Let the script take one step, and hold it again."""
        if not self.has_ended:
            self.request(ScriptServer.step)
            self._pause_id = self._last_request_id
            self._transition(WorkerEvent.PAUSE)
            self.state_changed.emit()

    def capture(self, then: Callable[[Capture | Failure], object]) -> None:
        def done(result: Capture | Failure) -> None:
            self._on_capture = None
            then(result)

        if self.has_ended:
            then(self.ending.capture if self.ending else Failure(_KILLED))
        else:
            self._on_capture = done
            self.request(ScriptServer.capture, on_result=done, on_failure=done)

    def close(self) -> None:
        super().close()
        self._overdue_timer.stop()

    # Keeping the window and the script in step

    def _send_edit(self) -> None:
        pass

    def _on_frame(self, frame: Frame) -> None:
        assert isinstance(frame, ScriptFrame)
        self._take(frame)
        super()._on_frame(frame)

    def _take(self, frame: ScriptFrame) -> None:
        """Keep what a frame carries only once, even if its snapshot is out of date."""
        self.frame = replace(frame, plan=None, recording=None, captured=None)
        self._recording = frame.recording or self._recording
        if frame.plan:
            self._load_plan(frame.plan)
        if frame.captured and not self._has_captured:
            self._has_captured = True
            self.captured.emit(frame.captured)

    def _on_push(self, frame: ScriptFrame) -> None:
        self._take(frame)
        self.snapshot = frame.snapshot
        self._answer_from_recording()

    def _on_worker_exit(self, reason: str) -> None:
        self.has_ended, self.ending = True, self._read_ending()
        if self.ending and (frame := self.ending.frame):
            self._take(frame)
            self.snapshot = frame.snapshot
        # These may be newer than the recording, or of parameters that it has no room for.
        self._last_results = dict(self.snapshot.results)
        self._transition(WorkerEvent.PAUSE)
        self._answer_from_recording()
        self.state_changed.emit()
        if self._on_capture:
            self.capture(self._on_capture)

    def _poll(self) -> None:
        if self.has_ended or self._is_overdue:
            self._answer_from_recording()
            return
        before = self._poll_id
        super()._poll()
        if self._poll_id != before:
            self._overdue_timer.start()

    @property
    def _is_overdue(self) -> bool:
        """Whether the script is doing something other than quick steps, such as evaluating."""
        return self.connection.is_pending(self._poll_id) and not self._overdue_timer.isActive()

    def _answer_from_recording(self) -> None:
        """Give a result to each probe that has none."""
        results = {**self.snapshot.results, **self._last_results}
        missing = [probe for probe in self.probes if probe not in results]
        if missing and (recording := self.recording):
            results |= (scheduler := ProbeScheduler()).poll(recording, missing, throttle=False)
            for details in scheduler.errors:
                self.connection.crashed.emit(details)
        watched = {probe: results[probe] for probe in self.probes if probe in results}
        self.snapshot = replace(self.snapshot, results=watched)
        self.updated.emit()
