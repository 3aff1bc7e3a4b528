"""Takes a student through a lesson: sets each step up, and follows the run until it is done."""

from dataclasses import dataclass, field
from functools import partial
from math import isclose
from pathlib import Path

from playground.app.controller import RunController
from playground.app.dialogs import Dialogs
from playground.app.editor import Editor
from playground.app.events import Signal
from playground.app.files import FileController
from playground.app.focus import Focus
from playground.errors import UserError
from playground.explain.notation import write_number
from playground.explain.subjects import Subject
from playground.lessons import quantities
from playground.lessons.checks import Derivative, read_number
from playground.lessons.format import Lesson, Step, fill_in, read_lesson
from playground.lessons.quantities import OF_THE_WINDOW, QuantitiesProbe, Value, words
from playground.project.examples import Stage

_MEASURES = {
    "step": "Steps", "steps_since_edit": "Steps since the change",
    "train_loss": "Training loss", "test_loss": "Test loss",
    "train_accuracy": "Training accuracy", "test_accuracy": "Test accuracy",
}  # fmt: skip


@dataclass
class Progress:
    """How far the student has come with one step."""

    step: Step
    is_asking: bool
    is_doing: bool
    """Whether the task is still to be done. It is checked only once the question is answered."""
    values: dict[str, Value] = field(default_factory=dict)
    """The step's quantities. They follow the run until the next step begins."""
    posed: dict[str, Value] = field(default_factory=dict)
    """Those that its text and its question show. They stay as they were at the answer."""
    given: str = ""
    """The last answer."""
    feedback: str = ""
    mistakes: int = 0
    is_right: bool = False
    was_skipped: bool = False

    @property
    def is_done(self) -> bool:
        return not (self.is_asking or self.is_doing)

    @property
    def missing(self) -> list[str]:
        """The quantities that an edit has taken out of the network."""
        return [x for x in self.step.quantities if x not in self.values] if self.values else []

    def write(self, name: str, *, as_posed: bool = False) -> str:
        if (value := (self.posed if as_posed else self.values).get(name)) is None:
            return "…"
        if isinstance(value, frozenset):
            return ", ".join(sorted(value)) or "none"
        if name.endswith("_accuracy"):
            return f"{value:.1%}"
        return f"{value:,}" if isinstance(value, int) else write_number(value)

    def describe_wait(self) -> str:
        """Say where training stands, if that is the first thing that the task waits for."""
        unmet = (
            x.quantity for x in self.step.conditions if not x.holds(self.values.get(x.quantity))
        )
        if (name := next(unmet, "")) in _MEASURES:
            return f"{_MEASURES[name]}: {self.write(name)} so far."
        return "Waiting for you…"

    def fill_in(self, text: str, *, as_posed: bool = False) -> str:
        return fill_in(text, partial(self.write, as_posed=as_posed))


class LessonPlayer:
    """The lesson under way, if any. It ends when another project is opened."""

    def __init__(
        self, editor: Editor, run: RunController, files: FileController, focus: Focus,
        dialogs: Dialogs,
    ) -> None:  # fmt: skip
        self.changed = Signal[()]()
        self.started, self.ended = Signal[()](), Signal[()]()
        self.finished = Signal[Lesson]()
        """The last step has been passed."""
        self.staged = Signal[Stage]()
        self.lesson: Lesson | None = None
        self.progress: list[Progress] = []
        """The steps that have been reached."""
        self.index = 0
        """The step that is shown. It is one past the last when the lesson is finished."""
        self._editor, self._run, self._files, self._dialogs = editor, run, files, dialogs
        self._probe: QuantitiesProbe | None = None
        self._page, self._explained = "", words()
        editor.loaded.connect(self.close)
        focus.explanation_requested.connect(self._on_explained)
        self._focus = focus
        for signal in (run.updated, editor.selection_changed, focus.changed):
            signal.connect(self._follow)

    @property
    def shown(self) -> Progress | None:
        return self.progress[self.index] if self.index < len(self.progress) else None

    @property
    def score(self) -> tuple[int, int]:
        """How many questions were answered rightly at the first try, and how many there were."""
        asked = [each for each in self.progress if each.step.question]
        return sum(each.is_right and not each.mistakes for each in asked), len(asked)

    # Starting and ending.

    def open(self, path: Path) -> None:
        try:
            lesson = read_lesson(path)
        except UserError as error:
            self._dialogs.show_message("The lesson could not be opened.", str(error))
        else:
            self.start(lesson)

    def start(self, lesson: Lesson) -> None:
        """Open a lesson's project, once any unsaved work has been seen to."""
        self._files.confirm_discard(partial(self._load, lesson))

    def _load(self, lesson: Lesson) -> None:
        def begin(has_opened: bool) -> None:
            if has_opened:
                self.lesson, self.progress, self.index = lesson, [], 0
                self.started.emit()
                self._begin_step()

        if isinstance(lesson.project, Path):  # A copy, so that Save cannot replace the teacher's.
            self._files.open_copy(lesson.project, lesson.project.stem, begin)
        else:
            self._files.load(lesson.project)
            begin(True)

    def close(self) -> None:
        if self.lesson:
            self.lesson, self.progress, self.index = None, [], 0
            self._watch(None)
            self.ended.emit()
            self.changed.emit()

    # Moving.

    def next(self) -> None:
        """Go on. A step that is not done is skipped."""
        if self.lesson and (progress := self.shown):
            progress.was_skipped |= not progress.is_done
            if progress.is_asking and not progress.step.choices:
                self._reveal(progress)
            progress.is_asking = progress.is_doing = False
            self.index += 1
            if self.index == len(self.lesson.steps):
                self._watch(None)
                self.finished.emit(self.lesson)
            elif self.index == len(self.progress):
                self._begin_step()
            self.changed.emit()

    def back(self) -> None:
        """Read an earlier step again. That changes nothing in the project."""
        self.index = max(0, self.index - 1)
        self.changed.emit()

    def _begin_step(self) -> None:
        assert self.lesson
        step = self.lesson.steps[self.index]
        self.progress.append(Progress(step, bool(step.question), bool(step.do)))
        self._explained = words()
        self._pause()
        # The reset comes first, so that the run that it keeps has not had the new settings.
        if step.reset:
            self._run.reset()
        if step.set:
            self._editor.try_edit(step.apply_settings)
        self.staged.emit(step)
        names = "step", *(x for x in step.quantities if x not in OF_THE_WINDOW)
        self._watch(QuantitiesProbe(names, self.index))
        self.changed.emit()

    def _pause(self) -> None:
        if self._run.is_running:
            self._run.toggle()

    # Answers.

    def answer(self, text: str) -> None:
        """Commit to a choice, for good, or try a number or a formula."""
        if not (progress := self.shown) or not progress.is_asking:
            return
        step, progress.given = progress.step, text
        if step.choices:
            progress.is_right, progress.is_asking = text == step.answer, False
        else:
            try:
                mistake = self._find_mistake(progress, text)
            except UserError as error:  # What cannot be read is not counted as a mistake.
                progress.feedback = str(error)
            else:
                progress.is_right, progress.is_asking = mistake is None, mistake is not None
                progress.mistakes += mistake is not None
                progress.feedback = mistake or self._confirmation(progress)
        self._follow()
        self.changed.emit()

    def reveal_answer(self) -> None:
        if (progress := self.shown) and progress.is_asking:
            self._reveal(progress)
            self._follow()
            self.changed.emit()

    def _reveal(self, progress: Progress) -> None:
        try:
            progress.feedback, progress.is_asking = f"It is {self._solution(progress)}.", False
        except UserError as error:
            progress.feedback = str(error)

    def _find_mistake(self, progress: Progress, text: str) -> str | None:
        step = progress.step
        if step.derivative:
            return Derivative(step.derivative, step.by).find_mistake(text)
        typed, true = read_number(text), step.right_number(progress.values)
        percent = typed / 100 if "_accuracy" in step.arithmetic else typed  # As it is shown.
        for value, verdict in (
            (typed, None),
            (percent, None),
            (-typed, "Not quite: look at the sign."),
        ):
            # A count is exact.
            if isclose(value, true, rel_tol=step.tolerance if true % 1 else 0, abs_tol=1e-9):
                return verdict
        return f"It is not {write_number(typed)}."

    def _solution(self, progress: Progress) -> str:
        step = progress.step
        if not step.arithmetic:
            return str(step.answer)
        value = step.right_number(progress.values)
        return write_number(value) if value % 1 else f"{value:,.0f}".replace("-", "−")

    def _confirmation(self, progress: Progress) -> str:
        if progress.step.derivative:
            return "Right. It agrees with autograd at every point tried."
        return f"Right: {self._solution(progress)}."

    # Following the run.

    def set_page(self, title: str) -> None:
        self._page = title
        self._follow()

    def _on_explained(self, subject: Subject) -> None:
        self._explained |= quantities.names_of(subject, self._editor.plan)
        self._follow()

    def _watch(self, probe: QuantitiesProbe | None) -> None:
        self._probe = probe
        self._run.watch(self, probe)

    def _follow(self) -> None:
        run, editor = self._run, self._editor
        result = run.snapshot.results.get(self._probe) if self._probe else None
        if not (result and result.value):
            return
        progress, node = self.progress[-1], editor.selected_node
        # The first reading must be of the run as the step has set it up.
        if not (progress.values or run.is_up_to_date):
            return
        selected = words(editor.plan.qualified_name((*editor.path, node.id))) if node else words()
        shown = words(self._page), selected, self._explained, self._focus.sample
        window = zip(OF_THE_WINDOW, shown, strict=True)
        before, progress.values = progress.values, result.value | dict(window)
        if progress.is_asking or not progress.posed:
            progress.posed = progress.values
        is_checking = progress.is_doing and not progress.is_asking
        if is_checking and all(
            x.holds(progress.values.get(x.quantity)) for x in progress.step.conditions
        ):
            progress.is_doing = False
            self._pause()
        elif before == progress.values:
            return
        self.changed.emit()
