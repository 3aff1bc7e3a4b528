"""What the views agree to look at."""

from playground.api.project import Project
from playground.api.results import ProjectInfo
from playground.app.events import Signal
from playground.debugging.breakpoints import Breakpoint
from playground.explain.subjects import Subject, Weight
from playground.model.plan import Plan
from playground.probes.base import Pick
from playground.probes.plane import Axes
from playground.training.history import MOST_PINS, Pin
from playground.training.views import Query
from playground.training.weights import WEIGHT
from playground.ui.editor import Editor
from playground.ui.run import Run


class Focus:
    def __init__(self, editor: Editor, run: Run) -> None:
        self.changed = Signal[()]()
        self.pins_changed = Signal[()]()
        self.breakpoints_changed = Signal[()]()
        self.asked = Signal[Subject]()
        """For the explanation of a `Subject`."""
        self._run = run
        self.sample = 0
        """The test sample that is followed through the network."""
        self.query: Query | None = None
        """A sample of the user's own, which is followed in its place."""
        self.gradients = False
        """Whether nodes and feature maps show gradients, and not activations."""
        self.axes: Axes = None
        self.parameter: str | None = None
        """The `ParameterSpec.key` that is looked at closely."""
        self.part = WEIGHT
        """Of that parameter."""
        self.element: Pin | None = None
        """The weight that was last clicked."""
        self.pins: tuple[Pin, ...] = ()
        self.breakpoints: tuple[Breakpoint, ...] = ()
        editor.changed.connect(lambda: self._drop_strays(editor.plan))
        run.worker_lost.connect(lambda _: self._start_afresh())
        editor.loaded.connect(self._start_afresh)
        run.project_loaded.connect(lambda project: self._restore(project, editor.plan))

    @property
    def pick(self) -> Pick:
        return self.sample if self.query is None else self.query

    def set(self, **values: object) -> None:
        """Change any of the attributes above but `pins` and `breakpoints`."""
        if any(getattr(self, name) != value for name, value in values.items()):
            vars(self).update(values)
            self.changed.emit()

    def follow(self, sample: int) -> None:
        self.set(sample=sample, query=None)

    def choose(self, element: Pin, part: str, *, pin: bool = False) -> None:
        self.set(parameter=element.key, element=element, part=part)
        if pin:
            self.toggle_pin(element)
        else:
            self.explain(Weight(element, part))

    def explain(self, subject: Subject) -> None:
        self.asked.emit(subject)

    def toggle_breakpoint(self, point: Breakpoint) -> None:
        others = tuple(each for each in self.breakpoints if each != point)
        self.breakpoints = others if point in self.breakpoints else (*others, point)
        self._run.change(Project.set_breakpoints, self.breakpoints)
        self.breakpoints_changed.emit()

    def _restore(self, project: ProjectInfo, plan: Plan) -> None:
        """Take up the pins and breakpoints that were saved with a project."""
        self.pins = project.pins
        self.pins_changed.emit()
        self._break_at(project.breakpoints)
        self._drop_strays(plan)

    def _drop_strays(self, plan: Plan) -> None:
        """Those at layers that have gone."""
        kept = tuple(x for x in self.breakpoints if getattr(x, "path", None) in (None, *plan.steps))
        if kept != self.breakpoints:
            self._break_at(kept)

    def _break_at(self, points: tuple[Breakpoint, ...]) -> None:
        self.breakpoints = points
        self._run.request(Project.set_breakpoints, points)
        self.breakpoints_changed.emit()

    def toggle_pin(self, pin: Pin) -> None:
        """One too many pushes out the oldest."""
        others = [each for each in self.pins if each != pin]
        self._pin(tuple(others if pin in self.pins else [*others, pin][-MOST_PINS:]))

    def unpin_all(self) -> None:
        self._pin(())

    def _pin(self, pins: tuple[Pin, ...]) -> None:
        self.pins = pins
        self._run.change(Project.set_pins, pins)
        self.pins_changed.emit()

    def _start_afresh(self) -> None:
        self.pins, self.breakpoints = (), ()
        self.pins_changed.emit()
        self.breakpoints_changed.emit()
        self.set(sample=0, axes=None, element=None)
