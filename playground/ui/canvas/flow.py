"""Plays the phases of a step on the canvas, and lights the chain rule."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from time import monotonic

from PySide6.QtCore import QObject, QTimer

from playground.app.controller import RunController
from playground.app.focus import Focus
from playground.model.document import Wire
from playground.probes.flow import ManualPhase, ManualPhaseProbe
from playground.training.records import Phase
from playground.training.replay.recorded_step import NodeStop
from playground.ui.canvas import pulses
from playground.ui.canvas.card import FADED
from playground.ui.canvas.glow import GlowItem, LitCard, Spark
from playground.ui.canvas.pulses import Pulse
from playground.ui.canvas.scene import GraphScene
from playground.ui.theme.colours import phase_colour

_FRAME_MS = 25
_PHASE_SECONDS, _STOP_SECONDS = 1.3, 0.7
_MIN_STEP_SECONDS, _MAX_STEP_SECONDS = 0.28, 2.0
"""Steps that follow each other faster than the first are not played, and none takes longer."""
_CHAIN_BRIGHTNESS = 0.6


class FlowPlayer(QObject):
    """Sends a pulse through the scene for each phase, and leaves behind what the phase did.

    Its timer runs only while a pulse is on its way.
    """

    def __init__(self, scene: GraphScene, run: RunController, focus: Focus) -> None:
        super().__init__(scene)
        self._scene, self._editor, self._run, self._focus = scene, scene.editor, run, focus
        self.glow = GlowItem()
        self._cause: NodeStop | ManualPhase | None = None
        self._pulses: Sequence[Pulse] = ()
        self._started, self._seconds = 0.0, 1.0
        self._last_step: tuple[int, float] | None = None
        """While training: the latest step, and when it was first seen."""
        self._highlight = focus.highlight
        self._timer = QTimer(self, interval=_FRAME_MS)
        self._timer.timeout.connect(self._advance)
        scene.addItem(self.glow)
        scene.rearranged.connect(self._rest)
        focus.changed.connect(self._follow_highlight)

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def follow_run(self) -> None:
        """Play whatever the run has done since the last snapshot."""
        snapshot = self._run.snapshot
        manual = snapshot.result_of(ManualPhaseProbe)
        is_current = manual and manual.position == snapshot.location.position
        cause = snapshot.location.stop or (manual if is_current else None)
        if cause != self._cause:
            self._cause = cause
            seconds = _STOP_SECONDS if isinstance(cause, NodeStop) else _PHASE_SECONDS
            self._play(self._pulses_of_cause(), seconds)
        if not self._run.is_training or self._editor.is_read_only:
            self._last_step = None
        elif self._last_step is None or self._last_step[0] != snapshot.step:
            last, self._last_step = self._last_step, (snapshot.step, monotonic())
            seconds = self._last_step[1] - last[1] if last else 0
            # A costly network is slow because it is busy, and has no time to spare for this.
            is_slow = seconds >= _MIN_STEP_SECONDS and not self._editor.plan.is_costly
            if last and last[0] + 1 == snapshot.step and is_slow:
                self._play(self._pulses_of_step(), min(seconds, _MAX_STEP_SECONDS))

    def show_at(self, fraction: float) -> None:
        """Draw the pulses as they are after a fraction of their time."""
        time = fraction * sum(pulse.timetable.end for pulse in self._pulses)
        for pulse in self._pulses:
            if time < pulse.timetable.end:
                self._draw(pulse, time)
                return
            time -= pulse.timetable.end
        self._rest()

    def _pulses_of_cause(self) -> list[Pulse]:
        cause, program = self._cause, self._editor.plan.program
        if program and isinstance(cause, NodeStop) and cause.objective < len(program.objectives):
            return [pulses.stop_pulse(self._editor, cause)]
        if program and isinstance(cause, ManualPhase) and cause.phase is not Phase.ZERO_GRAD:
            return [pulses.phase_pulse(self._editor, cause.phase, cause.weights)]
        return []

    def _pulses_of_step(self) -> list[Pulse]:
        return [
            replace(pulses.phase_pulse(self._editor, phase, x.trains, x.index), marked=frozenset())
            for x in self._editor.plan.require_program().objectives
            for phase in (Phase.FORWARD, Phase.BACKWARD, Phase.UPDATE)
        ]

    def _play(self, played: Sequence[Pulse], seconds: float) -> None:
        self._pulses, self._started, self._seconds = played, monotonic(), seconds
        self._timer.start()
        self.show_at(0)

    def _advance(self) -> None:
        self.show_at((monotonic() - self._started) / self._seconds)

    def _follow_highlight(self) -> None:
        if self._focus.highlight != self._highlight:
            self._highlight = self._focus.highlight
            self._rest()

    def _rest(self) -> None:
        """End any pulse, and show what remains: the last phase's traces, and the chain rule."""
        self._timer.stop()
        self._pulses, scene = (), self._scene
        self._draw(next(iter(self._pulses_of_cause()), None), inf)
        if self._highlight is None:
            return
        ids, wires = pulses.highlighted(self._editor, self._highlight)
        for id, card in scene.nodes.items():
            card.setOpacity(1 if id in ids else FADED)
        for wire, item in scene.wires.items():
            item.set_phase(Phase.BACKWARD if wire in wires else None, is_faded=wire not in wires)
        lit = [LitCard(scene.nodes[id].scene_rect(), _CHAIN_BRIGHTNESS) for id in ids]
        self.glow.show_light(phase_colour(scene.theme, Phase.BACKWARD), lit, ())

    def _draw(self, pulse: Pulse | None, time: float) -> None:
        scene, lit, sparks, ahead = self._scene, [], [], set()
        for id, card in scene.nodes.items():
            mark = None
            if pulse and id in pulse.timetable.cards and time >= pulse.timetable.cards[id]:
                mark = pulse.phase if id in pulse.marked else None
                if brightness := pulse.timetable.brightness(id, time):
                    lit.append(LitCard(card.scene_rect(), brightness))
            card.show_mark(mark)
            card.setOpacity(1)
        for wire, item in scene.wires.items():
            is_on_way = pulse is not None and wire in pulse.timetable.wires
            progress = pulse.timetable.progress(wire, time) if pulse and is_on_way else 0
            item.set_phase(pulse.phase if pulse and progress == 1 else None)
            if pulse and 0 < progress < 1:
                sparks.append(self._spark(pulse, wire, progress))
            if is_on_way and progress < 0.5:
                ahead.add(wire.source)
        is_backward = pulse is not None and pulse.phase is Phase.BACKWARD
        # At a stop, the values that arrive were computed earlier. In training, they only change.
        is_new = isinstance(self._cause, ManualPhase) or (self._cause and is_backward)
        scene.numbers.hold_back(ahead if is_new else (), gradients=is_backward)
        self.glow.show_light(phase_colour(scene.theme, pulse.phase) if pulse else "", lit, sparks)

    def _spark(self, pulse: Pulse, wire: Wire, progress: float) -> Spark:
        path = self._scene.wires[wire].path()
        return Spark(path.toReversed() if pulse.timetable.is_backward else path, progress)
