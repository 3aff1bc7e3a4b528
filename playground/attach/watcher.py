"""What can be seen of a script that is being watched: its plan, numbers, findings and captures."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from engine import Tensor
from playground.attach.capture.capturer import Capturer
from playground.attach.capture.drawing import rekey_history
from playground.attach.capture.project import isolated
from playground.attach.flow import LOSS, OutlineCard
from playground.attach.inventory import WatchedParameter
from playground.attach.library import ENGINE
from playground.attach.outline import ScriptPlan
from playground.attach.passes import Pass
from playground.attach.scene import Scene
from playground.attach.slips import ScriptFinding
from playground.attach.steps import FIRST_SURVEYS, StepTracker
from playground.errors import UserError
from playground.model.planning.plan import Plan
from playground.model.planning.planned import OutputPort, ParameterSpec
from playground.project import ProjectFile
from playground.training.diagnostics.health import Diagnosis
from playground.training.metrics.history import History
from playground.training.weights import ParameterSlot


@dataclass(frozen=True)
class ParameterReport:
    """One of a script's parameters. `grad_norm` is None if its last step had no gradient for it."""

    name: str
    shape: tuple[int, ...]
    grad_norm: float | None


class Watcher:
    """Watches whatever this process trains, from `start` until `finish`."""

    _active: ClassVar[tuple[int, "Watcher"] | None] = None

    @staticmethod
    def active() -> "Watcher | None":
        """The watcher that has been started in this very process, and has not finished."""
        pid, watcher = Watcher._active or (0, None)
        return watcher if pid == os.getpid() else None

    def __init__(self, title: str) -> None:
        self.title, self.is_finished = title, False
        self.between_steps: Callable[[], None] | None = None
        """Called on the script's thread after each step. Without it, nothing is kept to show."""
        self._steps = StepTracker(self)
        self._capturer: Capturer | None = None
        self._at_divergence: Callable[[], ProjectFile | str] | None = None
        self._earlier_findings: tuple[ScriptFinding, ...] = ()
        self._findings: tuple[object, tuple[ScriptFinding, ...]] = None, ()
        self._history: tuple[object, History] = None, self._steps.history

    def start(self) -> None:
        self._steps.hooks.install()
        Watcher._active = os.getpid(), self

    def finish(self) -> None:
        if not self.is_finished:
            self.between_steps, between_steps = None, self.between_steps
            self._steps.finish()
            self.is_finished, self.between_steps = True, between_steps
            Watcher._active = None

    @contextmanager
    def unseen(self) -> Iterator[None]:
        """Use the engine without being watched, or disturbing the script's random numbers."""
        with self._steps.hooks.suspended(), isolated():
            yield

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Keep an error of our own in `fault`, and from the script."""
        try:
            yield
        except Exception as error:
            self._steps.on_fault(error)

    def want(self, updates: bool, activations: bool, *, now: bool = False) -> None:
        """Say what the next survey should keep. With `now`, that is the next step, at any cost."""
        self._steps.want(updates, activations, now=now)

    def before_new_scene(self) -> None:
        self._earlier_findings, self._capturer = self.findings, None

    def on_divergence(self, passes: Sequence[Pass]) -> None:
        # Only the copy is made now. Importing it runs the model, and can wait.
        if not self._at_divergence and (scene := self._steps.scene):
            self._at_divergence = cache(self._capturer_of(scene).prepare(passes, self.step))

    @property
    def step(self) -> int:
        return self._steps.step

    @property
    def activation_step(self) -> int:
        """The step that the activations and the updates are of."""
        return self._steps.surveyed_step

    @property
    def loss(self) -> float | None:
        return self._steps.loss

    @property
    def library(self) -> str:
        return self._steps.scene.library.name if self._steps.scene else ENGINE

    @property
    def fault(self) -> str:
        """The traceback of an error of our own that ended the watching, if there was one."""
        return self._steps.fault

    # The graph

    def _capturer_of(self, scene: Scene) -> Capturer:
        self._capturer = self._capturer or Capturer(scene, self.title)
        return self._capturer

    @property
    def _drawing(self) -> ScriptPlan | None:
        if not ((scene := self._steps.scene) and self.step):
            return None
        if not scene.is_shown:
            return scene.outline
        with self._steps.hooks.suspended():
            return self._capturer_of(scene).drawing(self._steps.last_passes)

    @property
    def plan(self) -> Plan | None:
        """The plan of the imported model, or else of its outline. None before the first step."""
        return drawing.plan if (drawing := self._drawing) else None

    @property
    def refusal(self) -> str:
        """Why the plan is only an outline."""
        return self._capturer.refusal if self._drawing and self._capturer else ""

    # Numbers

    @property
    def history(self) -> History:
        own, scene, drawing = self._steps.history, self._steps.scene, self._drawing
        if not (scene and drawing) or drawing is scene.outline:
            return own
        if (key := (drawing, len(own), len(own.quantiles))) != self._history[0]:
            self._history = key, rekey_history(own, scene.outline, drawing)
        return self._history[1]

    @property
    def parameters(self) -> tuple[ParameterReport, ...]:
        if not (scene := self._steps.scene):
            return ()
        norms: dict[WatchedParameter, float | None] = {}
        with self.guarded():
            norms |= scene.neglected_norms()
            for updater in scene.all_updaters:
                norms |= zip(updater.parameters, updater.norms(), strict=True)
        everything = scene.inventory.parameters.values()
        return tuple(
            ParameterReport(x.name, tuple(x.tensor.shape), norms.get(x)) for x in everything
        )

    def slot(self, spec: ParameterSpec) -> ParameterSlot | None:
        """A parameter with its gradient and its last kept update. They must not be written to."""
        scene, drawing = self._steps.scene, self._drawing
        parameter = drawing and drawing.parameters.get(spec)
        return scene.slot(parameter) if scene and parameter else None

    @property
    def activations(self) -> Mapping[OutputPort, Tensor]:
        """The script's own values, for the first samples of the last survey's batch."""
        return self._by_port(Scene.activation)

    @property
    def activation_gradients(self) -> Mapping[OutputPort, Tensor]:
        return self._by_port(Scene.activation_gradient)

    def _by_port(
        self, read: Callable[[Scene, OutlineCard], Tensor | None]
    ) -> dict[OutputPort, Tensor]:
        if not ((scene := self._steps.scene) and (drawing := self._drawing)):
            return {}
        return drawing.by_port({card: read(scene, card) for card in drawing.paths})

    # Findings

    @property
    def findings(self) -> tuple[ScriptFinding, ...]:
        steps = self._steps
        if not (scene := steps.scene):
            return ()
        key = steps.step, len(steps.turns), self.is_finished, steps.divergence, scene.flow.version
        if key != self._findings[0]:
            with self.guarded():
                self._findings = key, self._list_findings(scene)
        return self._findings[1]

    def _list_findings(self, scene: Scene) -> tuple[ScriptFinding, ...]:
        slips = scene.check.slips(self.step, is_sure=self.is_finished or self.step > FIRST_SURVEYS)
        outline, findings = scene.outline, {}
        drawing = self._drawing or outline
        paths = drawing.paths
        anywhere = next((path for card, path in paths.items() if card.kind == LOSS), ())
        for earlier in self._earlier_findings:
            findings[earlier.diagnosis, earlier.layer] = earlier.moved_to(anywhere)
        for slip in filter(None, (self._steps.divergence, *slips, *scene.health)):
            layer = outline.plan.qualified_name(outline.paths[slip.card])
            evidence, path = slip.evidence, paths.get(slip.card, anywhere)
            if slip.card.is_function and slip.card in paths:  # An import numbers them by block.
                own, layer = layer, drawing.plan.qualified_name(path)
                evidence = evidence.replace(own, layer)
            evidence = f"{evidence} See {slip.line}." if slip.line else evidence
            finding = ScriptFinding(slip.diagnosis, path, evidence, slip.step, layer, slip.line)
            findings[slip.diagnosis, layer] = finding
        return tuple(sorted(findings.values(), key=lambda x: list(Diagnosis).index(x.diagnosis)))

    # Captures

    @property
    def may_capture(self) -> bool:
        """Whether a capture is worth trying. One of an outline's models may be imported alone."""
        return not (self._drawing and self._capturer and self._capturer.has_failed)

    def capture(self) -> ProjectFile:
        """A project of the present weights, optimizer and batch. Raises `UserError` if none."""
        scene, passes = self._steps.scene, self._steps.last_passes
        if not (scene and passes):
            raise UserError(
                "There is nothing to capture, since the script has not called backward."
            )
        with self._steps.hooks.suspended():
            result = self._capturer_of(scene).prepare(passes, self.step)()
        if isinstance(result, str):
            raise UserError(f"The model cannot be captured. {result}")
        return result

    def _capture_at_divergence(self) -> ProjectFile | str:
        with self._steps.hooks.suspended():
            return self._at_divergence() if self._at_divergence else ""

    @property
    def captured(self) -> ProjectFile | None:
        """The weights and the batch that gave the first NaN."""
        return None if isinstance(result := self._capture_at_divergence(), str) else result

    @property
    def why_not_captured(self) -> str:
        """Why the first NaN has no capture, if there was one."""
        return result if isinstance(result := self._capture_at_divergence(), str) else ""
