"""The captures of one script, which import each of its models only once."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from playground.attach.capture import project
from playground.attach.capture.drawing import match_import
from playground.attach.capture.snapshot import ModelCopy, scored_batch, take_snapshot
from playground.attach.outline import ScriptPlan
from playground.attach.passes import Pass
from playground.attach.scene import Scene
from playground.errors import UserError
from playground.interop.importing.records import ImportedModel
from playground.interop.importing.user_code import describe_error
from playground.model.planning.plan import Plan
from playground.model.planning.planner import make_plan
from playground.project import ProjectFile
from playground.training.metrics.history import TRAIN_LOSS

T = TypeVar("T")


def _attempt(action: Callable[[], T]) -> T | str:
    """The result of an action that runs the user's model, or else why there is none."""
    try:
        with project.isolated():
            return action()
    except UserError as error:
        return str(error)
    except Exception as error:
        return f"Its import failed unexpectedly. {describe_error(error)}"


class Capturer:
    """Makes projects and drawings of a scene's model."""

    def __init__(self, scene: Scene, title: str) -> None:
        self._scene, self._title = scene, title
        self._imported: tuple[object, ImportedModel | str] | None = None
        self._shown: tuple[Plan, ImportedModel, dict[str, int]] | str | None = None
        self._drawing: tuple[ScriptPlan, ScriptPlan] | None = None
        """An outline, and the drawing that was matched with it."""
        self.refusal, self._models, self._retries = "", set[int](), 1

    @property
    def has_failed(self) -> bool:
        """Whether the drawing has shown that there can be no capture."""
        return isinstance(self._shown, str) and not self._scene.is_contest

    def prepare(self, passes: Sequence[Pass], step: int) -> Callable[[], ProjectFile | str]:
        """Copy what a capture needs now. The result makes the project, or says why it cannot."""
        scene = self._scene
        snapshot = _attempt(lambda: take_snapshot(scene, passes))
        history = {TRAIN_LOSS: scene.history[TRAIN_LOSS].table.copy()}
        first = scene.first_passes.get(passes[-1].line)

        def make(snapshot: ModelCopy) -> ProjectFile:
            earlier = scored_batch(first) if first else None
            imported = self._import(snapshot)
            document = project.make_document(snapshot, imported, earlier, self._title, step)
            return project.make_project(snapshot, document, step, history)

        return lambda: snapshot if isinstance(snapshot, str) else _attempt(lambda: make(snapshot))

    def _import(self, snapshot: ModelCopy) -> ImportedModel:
        if not self._imported or self._imported[0] != snapshot.key:
            self._imported = snapshot.key, _attempt(lambda: project.import_model(snapshot))
        if isinstance(result := self._imported[1], str):
            raise UserError(result)
        return result

    def drawing(self, passes: Sequence[Pass]) -> ScriptPlan:
        """The imported model if that is all that the script trains, or else the outline."""
        scene, outline = self._scene, self._scene.outline
        models = {id(call.module) for each in passes for call in each.calls}
        if self.refusal and models != self._models and self._retries:
            # A model whose `forward` is called by name is seen whole only from the second step.
            self._shown, self._drawing, self._retries = None, None, self._retries - 1
        self._models = models
        if self._drawing and self._drawing[0] is outline:
            return self._drawing[1]
        if scene.is_contest:
            self._shown = "Its optimizers take turns, each with a loss of its own."
        elif self._shown is None:
            self._shown = _attempt(lambda: self._plan(passes))
        drawing, self.refusal = outline, self._shown if isinstance(self._shown, str) else ""
        if not isinstance(self._shown, str):
            drawing = match_import(outline, *self._shown, scene.inventory)
            trained = {x for x in scene.inventory.parameters.values() if x.had_gradient}
            if missing := trained - set(drawing.parameters.values()):
                name = min(x.name for x in missing)
                drawing, self.refusal = outline, f"It also trains {name}, outside the model's call."
        self._drawing = outline, drawing
        return drawing

    def _plan(self, passes: Sequence[Pass]) -> tuple[Plan, ImportedModel, dict[str, int]]:
        if not passes:
            raise UserError("The script does not call backward().")
        snapshot = take_snapshot(self._scene, passes, to_train=False)
        imported = self._import(snapshot)
        document = project.make_document(snapshot, imported, None, self._title, 0)
        return make_plan(document), imported, dict(snapshot.originals)
