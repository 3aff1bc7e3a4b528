"""Answers the window between a script's steps, and holds the script while it is paused."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any, TypeVar, cast

import numpy as np

from playground.attach.recording import Capture, record
from playground.attach.watcher import Watcher
from playground.errors import UserError
from playground.model.document import NodePath
from playground.model.planning.plan import Plan
from playground.probes.base import Probe, ProbeSource
from playground.probes.snapshot import ProbeScheduler, Snapshot
from playground.training.metrics.history import TRAIN_LOSS, layer_key
from playground.worker.protocol import Failure, Frame, Reply, Request

R = TypeVar("R")

_STEP_SECONDS, _PROBE_FRACTIONS = (0.015, 0.05), (0.008, 0.03)
"""The part of a running script's time that goes to probes, for a quick step and for a slow one.
The hooks' fixed cost leaves little of a quick one."""
_RECORDING_FRACTION = 0.003
_MIN_RECORDING_SECONDS = 0.5
_UNASKED_SECONDS = 5
"""For so long after the first step, frames go unasked to a window that is still starting. By the
time that it asks, a quick script may be showing a plot, and take no more steps."""
_NO_CAPTURE = "The script ended with no model that could be captured."
_WAKE_SECONDS = 0.1
"""On Windows, Ctrl+C cannot interrupt a wait, so a paused script wakes this often."""


@dataclass(frozen=True)
class ScriptFrame(Frame):
    """The result of polling a script. The last three fields are sent only when they are new."""

    library: str
    refusal: str
    """Why the plan is only an outline, or "" if it is the imported model."""
    may_capture: bool
    why_not_captured: str
    """Why the first NaN has no capture, if there has been one."""
    samples: int
    """How many samples of the batch have their activations kept, in every layer."""
    activation_step: int
    """The step that the activations and the updates are of."""
    plan: Plan | None
    captured: Capture | None
    recording: bytes | None
    """What the window will browse if the script dies without an `Ending`."""


@dataclass(frozen=True)
class Ending:
    """All that a script leaves to the window. It does not rely on any earlier frame."""

    outcome: str
    """How the script ended, if that was not in the usual way."""
    frame: ScriptFrame | None
    """None if it took no step."""
    capture: Capture | Failure


class ScriptServer:
    """Serves the window's requests on the script's own thread. No error gets out to the script.

    `inbox` gets None when the window has gone. `send` must not block.
    """

    def __init__(
        self,
        watcher: Watcher,
        inbox: SimpleQueue[Request | None],
        send: Callable[[Reply | ScriptFrame], object],
    ) -> None:
        self._watcher, self._inbox, self._send = watcher, inbox, send
        self._scheduler = ProbeScheduler()
        self._last_poll = 0, perf_counter()
        """Its step and its time."""
        self._probes: tuple[Probe[Any], ...] = ()
        self._is_connected = True
        self._hold_at: int | None = None
        """The step after which the script waits, or None if it runs freely."""
        self._sent_plan: Plan | None = None
        self._has_sent_capture, self._capture_error, self._samples = False, "", 0
        self._recorded_step, self._recording_due = -1, 0.0
        self._unasked_until: float | None = None

    def between_steps(self) -> None:
        """Serve whatever has been asked. While paused, go on doing so."""
        if self._unasked_until is None:
            self._unasked_until = perf_counter() + _UNASKED_SECONDS
        if self._recording_due <= perf_counter() < self._unasked_until and self._inbox.empty():
            _attempt(lambda: self._send(self.poll(())))
        while self._is_connected and (self._is_held or self._may_serve):
            with suppress(Empty):
                if request := self._inbox.get(timeout=_WAKE_SECONDS):
                    self._serve(request)
                else:
                    self._disconnect()

    def end(self, error: BaseException | None) -> Ending:
        self._hold_at, self._sent_plan = self._watcher.step, None
        self._has_sent_capture, self._recorded_step = False, -1
        self._scheduler.clear()
        frame = _attempt(lambda: self.poll(self._probes)) if self._watcher.step else None
        outcome = _describe_outcome(error)
        if fault := self._watcher.fault:
            outcome += f" Watching stopped early, at an error of its own: {fault.splitlines()[-1]}"
        if isinstance(frame, Failure):
            return Ending(f"{outcome} Its last state could not be read.".strip(), None, frame)
        capture = _attempt(self.capture) if frame and frame.may_capture else Failure(_NO_CAPTURE)
        return Ending(outcome.strip(), frame, capture)

    # Methods that the window can request

    def set_running(self, is_running: bool) -> None:
        """Run, or pause at the first step that has all of its values kept: this or the next."""
        watcher = self._watcher
        if is_running:
            self._hold_at = None
        elif watcher.activation_step == watcher.step:
            self._hold_at = watcher.step
        else:
            self.step()

    def step(self) -> None:
        self._hold_at = self._watcher.step + 1
        self._watcher.want(updates=True, activations=True, now=True)

    def capture(self) -> Capture:
        return Capture.of(self._watcher.capture())

    def poll(self, probes: tuple[Probe[Any], ...]) -> ScriptFrame:
        """Report the script's state, with results for the probes that have something new."""
        watcher, self._probes = self._watcher, probes
        plan, source = watcher.plan, cast(ProbeSource, watcher)
        assert plan is not None
        self._budget_probes()
        results = self._scheduler.poll(source, probes, throttle=not self._is_held)
        watcher.want(updates=True, activations=True)
        snapshot = Snapshot(
            watcher.step, loss=watcher.loss, findings=watcher.findings, results=results,
            losses=_each_loss(source, watcher.loss),
        )  # fmt: skip
        notices = tuple(Failure("", traceback=text) for text in self._scheduler.errors)
        new_plan, self._sent_plan = None if plan is self._sent_plan else plan, plan
        captured = self._new_capture()
        if recording := self._new_recording(source):
            self._samples = min(map(len, watcher.activations.values()), default=0)
        return ScriptFrame(
            snapshot, self._hold_at is None, False, None, notices, watcher.library, watcher.refusal,
            watcher.may_capture, self._capture_error or watcher.why_not_captured, self._samples,
            watcher.activation_step, new_plan, captured, recording,
        )  # fmt: skip

    # Scheduling

    @property
    def _is_held(self) -> bool:
        return self._hold_at is not None and self._watcher.step >= self._hold_at

    @property
    def _may_serve(self) -> bool:
        """On the way to a pause, requests wait, because they are meant for the step it is at."""
        return self._hold_at is None and not self._inbox.empty()

    def _budget_probes(self) -> None:
        (step, time), self._last_poll = self._last_poll, (self._watcher.step, perf_counter())
        seconds = (perf_counter() - time) / max(1, self._watcher.step - step)
        self._scheduler.time_fraction = float(np.interp(seconds, _STEP_SECONDS, _PROBE_FRACTIONS))

    def _disconnect(self) -> None:
        self._is_connected, self._unasked_until = False, 0.0
        self._watcher.want(updates=False, activations=False)

    def _serve(self, request: Request) -> None:
        self._unasked_until = 0.0
        reply = Reply(request.id, _attempt(lambda: request.method(self, *request.args)))
        if isinstance(failure := _attempt(lambda: self._send(reply)), Failure):
            self._send(Reply(request.id, failure))

    def _new_capture(self) -> Capture | None:
        if self._has_sent_capture or (file := self._watcher.captured) is None:
            return None
        result, self._has_sent_capture = _attempt(lambda: Capture.of(file)), True
        if isinstance(result, Failure):
            self._capture_error = result.message
            return None
        return result

    def _new_recording(self, source: ProbeSource) -> bytes | None:
        started = perf_counter()
        is_due = self._is_held or started >= self._recording_due
        if source.step == self._recorded_step or not is_due:
            return None
        recording, self._recorded_step = record(source), source.step
        cost = 2 * (perf_counter() - started)  # Sending copies it once more.
        self._recording_due = started + max(_MIN_RECORDING_SECONDS, cost / _RECORDING_FRACTION)
        return recording


def _each_loss(source: ProbeSource, total: float | None) -> dict[NodePath, float]:
    """The last value of each loss card. Only the parts of a sum have curves of their own."""
    paths = [loss.path for loss in source.plan.program.losses] if source.plan.program else []
    if len(paths) == 1 and total is not None:
        return {paths[0]: total}
    keys = {path: layer_key(TRAIN_LOSS, path) for path in paths}
    history = source.history
    return {
        x: history.latest(key, source.step) for x, key in keys.items() if len(history[key].table)
    }


def _attempt(action: Callable[[], R]) -> R | Failure:
    try:
        with np.errstate(all="ignore"):  # A warning would appear in the script's output.
            return action()
    except UserError as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"An unexpected {type(error).__name__}.", traceback=traceback.format_exc())


def _describe_outcome(error: BaseException | None) -> str:
    match error:
        case None | SystemExit(code=None | 0):
            return ""
        case SystemExit(code=int(status)):
            return f"The script exited with status {status}."
        case KeyboardInterrupt():
            return "The script was interrupted."
    return f"The script failed. {traceback.format_exception_only(error)[-1].strip()}"
