"""The lesson file: TOML that names a project and lists steps. It is checked whole as it is read."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from math import isfinite, log
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from playground.data.readers.records import flatten_record
from playground.errors import UserError
from playground.lessons import quantities
from playground.lessons.checks import Condition, Derivative, read_number
from playground.lessons.quantities import Value
from playground.model.document import Document
from playground.model.named_settings import with_settings
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.project import SUFFIX as PROJECT_SUFFIX
from playground.project import examples, open_project
from playground.project.examples import Stage

SUFFIX = ".lesson"
MAX_BYTES, MAX_STEPS, MAX_CHOICES = 2**18, 100, 8
_FOLDER = Path(str(files("playground.assets") / "lessons"))
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")

Line = Annotated[str, Meta(min_length=1, max_length=200)]
Text = Annotated[str, Meta(max_length=4000)]


class Step(Stage, frozen=True, kw_only=True):
    """One screen of a lesson: something to read, then any question, then anything to do."""

    title: Line
    text: Text = ""
    set: dict[str, Any] = msgspec.field(default_factory=dict)
    """Settings to change, by their dotted names."""
    reset: bool = False
    """Whether the run starts again from its initial weights."""
    question: Text = ""
    choices: Annotated[tuple[Line, ...], Meta(max_length=MAX_CHOICES)] = ()
    derivative: Line | None = None
    """A formula, whose derivative `by` one of its names is asked for."""
    by: Line = "x"
    answer: Line | float | None = None
    """One of the `choices`; or the derivative; or else a number, or arithmetic that gives one."""
    tolerance: Annotated[float, Meta(ge=0, le=1)] = 0.02
    hint: Text = ""
    do: Text = ""
    check: Annotated[tuple[Line, ...], Meta(max_length=20)] | Line = ()
    why: Text = ""
    """What is said once the step is done."""

    @property
    def conditions(self) -> list[Condition]:
        return list(
            map(Condition.parse, [self.check] if isinstance(self.check, str) else self.check)
        )

    @property
    def arithmetic(self) -> str:
        """The answer, if it is a number or gives one. It may hold quantities, in braces."""
        return "" if self.answer is None or self.choices or self.derivative else str(self.answer)

    @property
    def quantities(self) -> tuple[str, ...]:
        """Every quantity that the step shows or checks."""
        texts = self.text, self.question, self.hint, self.do, self.why, self.arithmetic
        shown = (x[1].strip() for text in texts for x in _FIELD.finditer(text) if x[1] is not None)
        return tuple(dict.fromkeys((*shown, *(x.quantity for x in self.conditions))))

    def right_number(self, values: Mapping[str, Value]) -> float:
        """Work out a numeric answer, given the step's quantities."""

        def write(name: str) -> str:
            if not isinstance(value := values.get(name), int | float) or not isfinite(value):
                raise UserError(f"The run has no finite {name} just now.")
            return f"({value:.9g})"

        return read_number(fill_in(self.arithmetic, write))

    def apply_settings(self, document: Document) -> Document:
        # TOML reads an unquoted dotted name as nested tables.
        changed = with_settings(document, dict(flatten_record(self.set)))
        if changed.data != document.data and changed.data.needs_fitting:
            raise UserError("A lesson can change the settings of generated data only.")
        return changed


def fill_in(text: str, write: Callable[[str], str]) -> str:
    """Replace each "{quantity}" in a step's text. Doubled braces stand for single ones."""
    return _FIELD.sub(lambda x: x[0][0] if x[1] is None else write(x[1].strip()), text)


class _File(Struct, forbid_unknown_fields=True):
    title: Line
    project: Line
    step: Annotated[list[Any], Meta(min_length=1, max_length=MAX_STEPS)]
    summary: Text = ""
    version: Literal[1] = 1


@dataclass(frozen=True)
class Lesson:
    """A lesson that has been read and checked."""

    path: Path
    title: str
    summary: str
    project: str | Path
    """An example's name, or a project file."""
    steps: tuple[Step, ...]


@cache
def built_in() -> tuple[Lesson, ...]:
    """The lessons that come with the app, in order. Tests check them, so reading them does not."""
    return tuple(map(_parse, sorted(_FOLDER.glob(f"*{SUFFIX}"))))


def is_lesson(name: str) -> bool:
    return name.lower().endswith(SUFFIX)


def read_lesson(path: Path) -> Lesson:
    """Read a lesson, and check each of its steps against its project."""
    try:
        lesson = _parse(path)
        document = open_project(str(lesson.project)).document
        for number, step in enumerate(lesson.steps, 1):
            try:
                document = step.apply_settings(document)
                _check_step(step, make_plan(document))
            except UserError as error:
                raise UserError(f"In step {number}: {error}") from None
    except (UserError, RecursionError) as error:
        cause = error if isinstance(error, UserError) else "It is nested too deeply."
        raise UserError(f"{path.name} cannot be opened as a lesson. {cause}") from None
    return lesson


def _parse(path: Path) -> Lesson:
    try:
        if not path.is_file():
            raise UserError("There is no such file.")
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"It is over {MAX_BYTES // 1024} KB.")
        file = _convert(tomllib.loads(path.read_text("utf-8-sig")), _File, "")
    except OSError as error:
        raise UserError(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError("It is not UTF-8 text. Save it with that encoding.") from None
    except ValueError as error:
        raise UserError(f"It is not valid TOML: {error}.") from None
    steps = (_convert(x, Step, f"In step {n}: ") for n, x in enumerate(file.step, 1))
    return Lesson(path, file.title, file.summary, _find_project(file.project, path), tuple(steps))


def _convert(table: object, kind: type[Any], where: str) -> Any:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"{where}{str(error).replace('$.', ''):.300}.") from None


def _find_project(name: str, lesson: Path) -> str | Path:
    if name in examples.names():
        return name
    # A path could name a share on another machine, which Windows would log in to.
    if re.search(r"[/\\:\0]", name) or not name.endswith(PROJECT_SUFFIX):
        raise UserError(
            f"Its project must be an example, or the name of a {PROJECT_SUFFIX} file in the same "
            f"folder, not {name!r:.80}."
        )
    if not (path := lesson.absolute().with_name(name)).is_file():
        raise UserError(f"Its project, {name}, is not in the same folder.")
    return path


def _check_step(step: Step, plan: Plan) -> None:
    if step.select and step.select not in map(plan.qualified_name, plan.nodes):
        raise UserError(f"The project has no layer called {step.select!r:.80} to select.")
    if bool(step.do) != bool(step.check):
        raise UserError("`do` and `check` go together: what to do, and how to tell it is done.")
    numeric = {name for name in step.quantities if quantities.is_number(plan, name)}
    for each in step.conditions:
        if each.quantity not in numeric and each.comparison not in ("==", "!="):
            raise UserError(f"{each.quantity} is a word, so compare it with == or !=.")
        if each.quantity in numeric and each.number is None and each.wanted.lower() != "none":
            raise UserError(f"{each.quantity} is a number, and {each.wanted!r:.40} is not.")
        if each.quantity.endswith("_accuracy") and (each.number or 0) > 1:
            raise UserError(f"{each.quantity} is from 0 to 1, and never {each.wanted}.")
        quantities.check_word(plan, each.quantity, each.wanted)
    if bool(step.question) != (step.answer is not None):
        raise UserError("`question` and `answer` go together.")
    if (step.choices or step.derivative) and not step.question:
        raise UserError("`choices` and `derivative` need a `question`.")
    if step.choices and (step.derivative or step.answer not in step.choices):
        raise UserError("With `choices`, `answer` is one of them, and there is no `derivative`.")
    if step.derivative and (
        mistake := Derivative(step.derivative, step.by).find_mistake(str(step.answer))
    ):
        raise UserError(f"Its own answer is not the derivative. {mistake}")
    if step.arithmetic:
        try:  # Unequal stand-ins, so that no difference of two is a zero to divide by.
            step.right_number({name: 2 + log(n) for n, name in enumerate(sorted(numeric), 2)})
        except UserError as error:
            raise UserError(
                f"Its answer is no number, with quantities in braces. {error}"
            ) from None
