"""The selection that the live views share: a sample, a parameter, pins and breakpoints."""

from math import nan

from playground.api.project import Project
from playground.api.results import ProjectInfo
from playground.app.controller import RunController
from playground.app.editor import Editor
from playground.app.events import Signal
from playground.explain.subjects import Highlight, ParameterSubject, Subject
from playground.model.editing.undo import RunChange
from playground.model.planning.plan import Plan
from playground.probes.base import SampleChoice
from playground.probes.latent import LatentAxes, latent_size
from playground.probes.plane import AxisPair
from playground.training.metrics.history import MAX_PINS, Pin
from playground.training.records import UserSample
from playground.training.replay.breakpoints import Breakpoint
from playground.training.weights import MAX_WEIGHT, WEIGHT


class Focus:
    """What the user has chosen to inspect. Every view reads it, and any view may change it."""

    def __init__(self, editor: Editor, run: RunController) -> None:
        self.changed = Signal[()]()
        self.pins_changed = Signal[()]()
        self.breakpoints_changed = Signal[()]()
        self.explanation_requested = Signal[Subject]()
        self._editor, self._run, self._can_pin = editor, run, not editor.is_read_only
        self.sample = 0
        """The test sample that is followed through the network."""
        self.query: UserSample | None = None
        """A sample that the user gave. If set, it is followed instead of the test sample."""
        self.gradients = False
        """Whether nodes and feature maps show gradients, and not activations."""
        self.axes: AxisPair = None
        self.latent_axes: LatentAxes = (0, 1)
        self.parameter: str | None = None
        """The `ParameterSpec.key` of the parameter that is shown in detail."""
        self.part = WEIGHT
        """The tensor of that parameter that is shown: its weight, gradient, update or state."""
        self.element: Pin | None = None
        """The weight that was last clicked."""
        self.highlight: Highlight | None = None
        """The paths of the chain rule that Explain shows."""
        self.pins: tuple[Pin, ...] = ()
        self.breakpoints: tuple[Breakpoint, ...] = ()
        editor.changed.connect(lambda: self._drop_stale_breakpoints(editor.plan))
        self._place, self._is_branching = (1, False), False
        """The run and whether it is rewound; and whether a typed weight is about to change both."""
        run.updated.connect(self._follow_run)
        run.worker_lost.connect(lambda _: self._reset())
        editor.loaded.connect(self._reset)
        run.project_loaded.connect(lambda project: self._restore(project, editor.plan))

    @property
    def sample_choice(self) -> SampleChoice:
        return self.sample if self.query is None else self.query

    def latent_axes_in(self, plan: Plan) -> LatentAxes:
        """The chosen values of the latent or, if a plan's latent lacks one, the first two."""
        return self.latent_axes if max(self.latent_axes) < latent_size(plan) else (0, 1)

    def set(self, **values: object) -> None:
        """Change any of the attributes above but `pins` and `breakpoints`."""
        if any(getattr(self, name) != value for name, value in values.items()):
            vars(self).update(values)
            self.changed.emit()

    def follow_sample(self, sample: int) -> None:
        self.set(sample=sample, query=None)

    def select_weight(self, element: Pin, part: str, *, pin: bool = False) -> None:
        self.set(parameter=element.key, element=element, part=part)
        if pin and self._can_pin:
            self.toggle_pin(element)
        else:
            self.explain(ParameterSubject(element, part))

    def type_weight(self, element: Pin, name: str, shown: float, text: str) -> None:
        """Give a weight the value that was typed, as one undo step, or say what is wrong."""
        try:
            value = float(text.replace("−", "-"))
        except ValueError:
            value = nan
        if abs(value) <= MAX_WEIGHT:
            change = RunChange(
                lambda: self._run.change(Project.set_weight, element, value),
                lambda: self._run.change(Project.set_weight, element, shown),
                is_of_one_run=True,
            )
            self._is_branching = self._run.snapshot.location.is_rewound
            self._editor.commit(self._editor.document, run_change=change)
        else:
            self._editor.refused.emit(f"{name} must be a finite number, not {text!r:.40}.")

    def _follow_run(self) -> None:
        location = self._run.snapshot.location
        if (place := (location.run, location.is_rewound)) != self._place:
            if not self._is_branching:
                self._editor.history.forget_run()
            self._place, self._is_branching = place, False

    def explain(self, subject: Subject) -> None:
        self.explanation_requested.emit(subject)

    def toggle_breakpoint(self, point: Breakpoint) -> None:
        others = tuple(each for each in self.breakpoints if each != point)
        self.breakpoints = others if point in self.breakpoints else (*others, point)
        self._run.change(Project.set_breakpoints, self.breakpoints)
        self.breakpoints_changed.emit()

    def _restore(self, project: ProjectInfo, plan: Plan) -> None:
        """Restore the pins and breakpoints that were saved with a project."""
        self.pins = project.pins
        self.pins_changed.emit()
        self._set_breakpoints(project.breakpoints)
        self._drop_stale_breakpoints(plan)

    def _drop_stale_breakpoints(self, plan: Plan) -> None:
        """Remove the breakpoints on layers that have been deleted."""
        kept = tuple(x for x in self.breakpoints if getattr(x, "path", None) in (None, *plan.nodes))
        if kept != self.breakpoints:
            self._set_breakpoints(kept)

    def _set_breakpoints(self, points: tuple[Breakpoint, ...]) -> None:
        self.breakpoints = points
        self._run.request(Project.set_breakpoints, points)
        self.breakpoints_changed.emit()

    def toggle_pin(self, pin: Pin) -> None:
        """Pin or unpin a weight. Past the limit, the oldest pin is dropped."""
        others = [each for each in self.pins if each != pin]
        self._set_pins(tuple(others if pin in self.pins else [*others, pin][-MAX_PINS:]))

    def unpin_all(self) -> None:
        self._set_pins(())

    def _set_pins(self, pins: tuple[Pin, ...]) -> None:
        self.pins = pins
        self._run.change(Project.set_pins, pins)
        self.pins_changed.emit()

    def _reset(self) -> None:
        self.pins, self.breakpoints = (), ()
        self.pins_changed.emit()
        self.breakpoints_changed.emit()
        self.set(sample=0, axes=None, latent_axes=(0, 1), element=None, highlight=None)
