"""An open project, and everything that can be done with it.

Methods that may take long return `Work`: a generator that yields the fraction done. Run one to its
end with `completed`, or advance it between other things, as the worker does.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Self

from playground.api.results import ExportResult, GeneratedText, ProjectInfo
from playground.data.readers.files import Progress, quietly
from playground.data.readers.grid import Options as ReadOptions
from playground.debugging.breakpoints import Breakpoint, Tripwires
from playground.debugging.experiments import RangeTest, Trials
from playground.debugging.session import Session
from playground.errors import UserError
from playground.explain.answers import check_gradient, explain
from playground.explain.checking import Check
from playground.explain.subjects import Subject
from playground.explain.workings import Explanation
from playground.export.folder import exporting
from playground.export.options import Options
from playground.export.predictions import Predicted, predicting
from playground.export.weights import read_weights
from playground.model.document import Document
from playground.model.plan import Plan
from playground.model.planner import make_plan
from playground.project import Project as ProjectFile
from playground.project import contents, open_project, save_project
from playground.project.contents import Leftovers
from playground.training import prediction
from playground.training.best_step import BestStep
from playground.training.devices import CPU
from playground.training.health import Ailment
from playground.training.history import Pin
from playground.training.log import Stored, Typed
from playground.training.views import Phase, Prompt, Scores
from playground.training.work import Work


class Project:
    """A project's runs, breakpoints and file. It is synchronous, and needs no Qt.

    Commands act on the open run at the step that is shown. If that step is in the past, a command
    that changes the run starts a branch. `session` is there to be read.
    """

    def __init__(self, file: ProjectFile, device: str = CPU) -> None:
        self.session = Session(file.runs, device)
        self.path, self.stamp, self.unused_data = file.path, file.stamp, file.unused_data
        self.breakpoints = Tripwires()
        self.breakpoints.set(file.breakpoints)
        self.experiment: Trials | RangeTest | None = None

    @classmethod
    def new(cls, document: Document, device: str = CPU) -> Self:
        """An untrained project that has no file."""
        return cls(ProjectFile([Stored(document)]), device)

    @classmethod
    def open(cls, name: str, device: str = CPU) -> Self:
        """Open a project file by its path, or an example by its name."""
        project = cls(open_project(name), device)
        if edited := project.session.run.pending:  # The file's data settings were edited by hand.
            with suppress(UserError):  # The project still opens, with the data that it had.
                project.edit(replace(edited, data=edited.data.fitted()))
        return project

    @classmethod
    def open_model(cls, name: str) -> Self:
        """Open only the document and the latest weights, which is enough to predict or export."""
        file = open_project(name)
        return cls(replace(file, runs=[Stored(file.document, file.state)]))

    @property
    def plan(self) -> Plan:
        return self.session.trainer.plan

    def info(self) -> ProjectInfo:
        run = self.session.run
        return ProjectInfo(
            run.trainer.plan.document, run.end.step, self.path, self.stamp,
            tuple(run.trainer.history.pinned), self.breakpoints.points,
            len(self.session.run_numbers), self.unused_data,
        )  # fmt: skip

    # Editing

    def edit(self, document: Document) -> str | None:
        """Continue with a changed document. If that has to start a new run, returns the reason."""
        return self.session.edit(document)

    def set_weight(self, element: Pin, value: float) -> None:
        self.session.act(Typed(element, value))

    def load_weights(self, path: Path) -> None:
        """Replace every weight with those of a safetensors file."""
        self.session.act(read_weights(path))

    def set_device(self, device: str) -> None:
        self.session.set_device(device)

    def set_pins(self, pins: tuple[Pin, ...]) -> None:
        """Record these weights at every step from now on."""
        for trainer in {self.session.run.trainer, self.session.trainer}:
            trainer.history.pin(pins)

    def set_breakpoints(self, breakpoints: tuple[Breakpoint, ...]) -> None:
        self.breakpoints.set(breakpoints)

    # Training

    def step(self) -> str | None:
        """Train on one batch. If a breakpoint is hit, returns the reason to pause."""
        return self.breakpoints.step(self.session)

    def train(
        self,
        steps: int,
        *,
        restore_best: bool = False,
        after_step: Callable[[], object] | None = None,
        stop: Event | None = None,
    ) -> bool:
        """Train for a number of steps, or until `stop` is set. Breakpoints are ignored.

        With `restore_best`, the run then ends at the step with the lowest validation loss. Returns
        whether that meant going back. Raises `Diverged` if the loss stops being finite.
        """
        stop = stop or Event()
        run = self.session.branch_if_rewound()
        best = BestStep(run) if restore_best else None
        for _ in range(steps):
            if stop.is_set():
                break
            self.session.step()
            if best:
                best.consider()
            if after_step:
                after_step()
        run.finish()
        return best is not None and not stop.is_set() and best.go_back()

    def run_phase(self, phase: Phase) -> None:
        """Run one phase of a training step on its own."""
        self.session.act(phase)

    def evaluate(self) -> Work[Scores]:
        """Score the weights that are shown on the whole test set."""
        return self.session.trainer.evaluating()

    # Debugging

    def seek(self, step: int) -> Work[None]:
        """Show the run as it was at a step."""
        return self.session.seek(step)

    def step_node(self, forward: bool) -> Work[None]:
        """Move one node forward or back within a training step."""
        return self.session.advance() if forward else self.session.retreat()

    def explain(self, subject: Subject) -> Work[Explanation]:
        """Work out the arithmetic behind one number."""
        return explain(self.session, subject)

    def check_gradient(self, subject: Subject) -> Work[Check]:
        """Compare one gradient with a finite difference."""
        return check_gradient(self.session, subject)

    # Runs, each known by its number

    def reset(self) -> None:
        """Start a run from the initial weights. The old run is kept, hidden."""
        self.session.reset()

    def branch(self) -> None:
        """Continue from the step that is shown, in a new run."""
        self.session.branch()

    def switch_run(self, number: int) -> None:
        self.session.switch(number)

    def rename_run(self, number: int, name: str) -> None:
        self.session.rename(number, name)

    def hide_run(self, number: int, hidden: bool) -> None:
        """Leave a run out of the plots, or put it back."""
        self.session.set_hidden(number, hidden)

    def delete_run(self, number: int) -> None:
        self.session.remove(number)

    # Experiments

    def try_fixes(self, diagnosis: Ailment) -> Work[None]:
        """Train a short trial of each likely fix. `experiment` holds the results as they come."""
        self.experiment = Trials(self.session.trainer, diagnosis)
        return self.experiment.work()

    def test_learning_rates(self) -> Work[None]:
        """Run a learning-rate range test. `experiment` holds the results as they come."""
        self.experiment = RangeTest(self.session.trainer)
        return self.experiment.work()

    def adopt_trial(self, index: int) -> None:
        """Continue one of the trials as a run of the project."""
        if not isinstance(self.experiment, Trials):
            raise UserError("There is no trial to adopt.")
        trial = self.experiment.runs[index]
        self.session.add(trial.fork(trial.end, trial.at(trial.end)), trial.name)
        self.session.run.edit(make_plan(self.experiment.documents[index]))

    # Using the network

    def predict(
        self,
        source: Path,
        output: Path,
        options: ReadOptions | None = None,
        progress: Progress = quietly,
    ) -> Work[Predicted]:
        """Write a CSV file of predictions for a table, an image or a folder.

        `progress` is told how far the reading of `source` has come.
        """
        return predicting(self.session.trainer, source, output, options, progress)

    def generate_text(self, prompt: Prompt) -> GeneratedText:
        trainer = self.session.trainer
        return GeneratedText(prediction.write_on(trainer, prompt), trainer.position.step)

    def export(self, folder: Path, options: Options) -> Work[ExportResult]:
        plan, step = self.plan, self.session.moment.step
        weights = self.session.trainer.weights()
        cleanup = yield from exporting(folder, plan, weights, options)
        return ExportResult(folder, options, plan.document, weights, step, cleanup)

    # Saving

    def leftovers(self) -> Leftovers | None:
        """The ended runs that would put data into the file which no other run uses."""
        return contents.left_by_ended_runs(self.session.stored())

    def save(self, path: Path, stamp: str | None = None) -> ProjectInfo | Leftovers:
        """Write the project file. Given a `stamp`, raises `FileChangedError` if the file differs.

        If there are `leftovers`, returns them and writes nothing. Delete those runs, or keep them
        with `hide_run`, and save again.
        """
        runs = self.session.stored()
        if leftovers := contents.left_by_ended_runs(runs):
            return leftovers
        self.stamp = save_project(path, *runs, breakpoints=self.breakpoints.points, stamp=stamp)
        self.path = path
        return self.info()

    def autosave(self, path: Path) -> None:
        """Write every run without its data, which the window keeps."""
        runs = self.session.stored()
        save_project(path, *runs, breakpoints=self.breakpoints.points, autosave=True)


def remove_unused_data(path: Path) -> None:
    """Rewrite a project file without the data that no run uses."""
    file = open_project(str(path))
    runs = contents.without_keep_all(file.runs)
    save_project(path, *runs, breakpoints=file.breakpoints, stamp=file.stamp)
