"""An open project, and everything that can be done with it.

Methods that may take long return `Work`: a generator that yields the fraction done. Run one to its
end with `run_to_end`, or advance it between other things, as the worker does.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, Self

import engine
from playground.api.results import ExportResult, GeneratedText, ProjectInfo
from playground.data.readers.files import Progress, ignore_progress
from playground.data.readers.grid import ReadOptions
from playground.errors import UserError
from playground.experiments.fix_trials import FixTrials
from playground.experiments.landscape import Landscape
from playground.experiments.lr_range import LRRangeTest
from playground.experiments.runner import Runner, default_jobs
from playground.experiments.sweeps.spec import SweepSpec
from playground.experiments.sweeps.sweep import Sweep
from playground.experiments.trials import Trial
from playground.explain.chain import ChainRule
from playground.explain.derivation import Explanation
from playground.explain.gradient_check import GradientCheck
from playground.explain.handout import Handout, make_handout
from playground.explain.queries import chain_rule, check_gradient, explain
from playground.explain.subjects import ParameterSubject, Subject
from playground.interop.export.folder import export_in_steps
from playground.interop.export.options import ExportOptions
from playground.interop.importing.records import ImportedModel
from playground.interop.predictions import PredictionReport, predict_in_steps
from playground.interop.samples import SamplingReport, sample_in_steps
from playground.interop.weights import read_weights
from playground.model.document import Document
from playground.model.planning.plan import Plan
from playground.project import ProjectFile, embedded_data, open_project, save_project
from playground.project.embedded_data import EndedRunData
from playground.training import live_edits, prediction
from playground.training.devices import CPU
from playground.training.diagnostics.health import Diagnosis
from playground.training.matching import WeightsMatch, match_weights
from playground.training.metrics.history import Pin
from playground.training.records import Phase, Scores, TextPrompt
from playground.training.replay.breakpoints import Breakpoint, BreakpointSet
from playground.training.replay.early_stopping import EarlyStopping
from playground.training.replay.log import LoadedWeights, NeuronMove, SavedRun, WeightEdit
from playground.training.replay.session import Session
from playground.training.work import Work, run_to_end


class Project:
    """A project's runs, breakpoints and file. It is synchronous, and needs no Qt.

    Commands act on the open run at the step that is shown. If that step is in the past, a command
    that changes the run starts a branch. `session` is there to be read.
    """

    def __init__(self, file: ProjectFile, device: str = CPU) -> None:
        self.session = Session(file.runs, device)
        self.path, self.stamp, self.unused_data = file.path, file.stamp, file.unused_data
        self.breakpoints = BreakpointSet()
        self.breakpoints.set(file.breakpoints)
        self.experiment: FixTrials | LRRangeTest | None = None
        self.sweep = Sweep.from_saved(file.sweep, device) if file.sweep else None
        self.landscape: Landscape | None = None

    @classmethod
    def new(cls, document: Document, device: str = CPU) -> Self:
        """An untrained project that has no file."""
        return cls(ProjectFile([SavedRun(document)]), device)

    @classmethod
    def from_import(cls, imported: ImportedModel, device: str = CPU) -> Self:
        """A project that has no file, and whose runs begin with the imported weights.

        A layer that has none among them, such as a new head, is initialized from the seed.
        """
        pretrained = live_edits.as_pretrained(imported.document, imported.weights)
        return cls(ProjectFile([SavedRun(imported.document, pretrained=pretrained)]), device)

    @classmethod
    def open(cls, name: str, device: str = CPU) -> Self:
        """Open a project file by its path, or an example by its name."""
        project = cls(open_project(name), device)
        # The file's data settings were edited by hand.
        if edited := project.session.run.pending_edit:
            with suppress(UserError):  # The project still opens, with the data that it had.
                project.edit(replace(edited, data=edited.data.fit()))
        return project

    @classmethod
    def open_model(cls, name: str) -> Self:
        """Open only the document and the latest weights, which is enough to predict or export."""
        file = open_project(name)
        return cls(replace(file, runs=[SavedRun(file.document, file.state)], sweep=None))

    @property
    def plan(self) -> Plan:
        return self.session.trainer.plan

    def info(self) -> ProjectInfo:
        run = self.session.run
        return ProjectInfo(
            run.trainer.plan.document, run.end.step, self.path, self.stamp,
            tuple(run.trainer.monitor.history.pinned), self.breakpoints.points,
            len(self.session.run_numbers), self.unused_data, run.is_pretrained,
        )  # fmt: skip

    # Editing

    def edit(self, document: Document) -> str | None:
        """Continue with a changed document. If that has to start a new run, returns the reason."""
        return self.session.edit(document)

    def set_weight(self, element: Pin, value: float) -> None:
        self.session.perform(WeightEdit(element, value))

    def move_neuron(self, node: int, source: int, target: int) -> None:
        """Move a hidden neuron within its layer. An edit that narrows a layer drops the last."""
        self.session.perform(NeuronMove(node, source, target))

    def load_weights(self, path: Path, partial: bool = False) -> WeightsMatch:
        """Replace the weights with those of a safetensors file or a PyTorch checkpoint.

        The file must fit exactly, unless `partial` allows taking only what does. Weights that are
        loaded at step 0 are those that later runs begin with.
        """
        self.plan.require_program()
        weights = read_weights(path, self.plan.state_shapes).weights
        match = match_weights(self.plan, weights)
        if match.problems and not (partial and match.fitting):
            raise match.error()
        self.session.perform(LoadedWeights({name: weights[name] for name in match.fitting}))
        return match

    def match_weights(self, path: Path) -> WeightsMatch:
        """Find what `load_weights` could take from a file, and change nothing."""
        return match_weights(self.plan, read_weights(path, self.plan.state_shapes).weights)

    def set_device(self, device: str) -> None:
        self.session.set_device(device)

    def set_pins(self, pins: tuple[Pin, ...]) -> None:
        """Record these weights at every step from now on."""
        for trainer in {self.session.run.trainer, self.session.trainer}:
            trainer.monitor.history.set_pins(pins)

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
        whether that meant going back. Raises `DivergenceError` if the loss stops being finite.
        """
        stop = stop or Event()
        run = self.session.branch_if_rewound()
        best = EarlyStopping(run) if restore_best else None
        for _ in range(steps):
            if stop.is_set():
                break
            self.session.step()
            if best:
                best.after_step(run)
            if after_step:
                after_step()
        run.require_finite()
        return best is not None and not stop.is_set() and best.restore_best(run)

    def run_phase(self, phase: Phase) -> None:
        """Run one phase of a training step on its own."""
        self.session.perform(phase)

    def evaluate(self) -> Work[Scores]:
        """Score the weights that are shown on the whole test set."""
        return self.session.trainer.evaluator.evaluate_in_batches()

    # Debugging

    def seek(self, step: int) -> Work[None]:
        """Show the run as it was at a step."""
        return self.session.seek(step)

    def step_node(self, forward: bool) -> Work[None]:
        """Move one node forward or back within a training step."""
        return self.session.next_stop() if forward else self.session.previous_stop()

    def explain(self, subject: Subject) -> Work[Explanation]:
        """Work out the arithmetic behind one number."""
        return explain(self.session, subject)

    def chain_rule(self, subject: ParameterSubject) -> Work[ChainRule | None]:
        """Write one weight's gradient as a sum over the paths from the loss."""
        return chain_rule(self.session, subject)

    def make_handout(self, chosen: Pin | None = None) -> Work[Handout]:
        """Work out the next step of a small network in full."""
        return make_handout(self.session, chosen)

    def check_gradient(self, subject: Subject) -> Work[GradientCheck]:
        """Compare one gradient with a finite difference."""
        return check_gradient(self.session, subject)

    # Runs, each known by its number

    def reset(self, from_scratch: bool = False) -> None:
        """Start a run from the initial weights. The old run is kept, hidden.

        Those are any pretrained weights, unless the run is to learn `from_scratch`.
        """
        (self.session.reset_from_scratch if from_scratch else self.session.reset)()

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

    def _trial_of_shown_document(self) -> Trial:
        """Small networks gain more from another process than from another thread."""
        self.plan.require_program()
        threads = engine.get_num_threads() if self.plan.is_costly else 1
        session = self.session
        return Trial(self.plan.document, session.pretrained, None, threads, session.trainer.device)

    def _local_runner(self, trial: Trial, plans: Sequence[Plan] = ()) -> Runner:
        return Runner(default_jobs([self.plan, *plans], trial.threads, trial.device), is_live=True)

    def try_fixes(self, diagnosis: Diagnosis) -> Work[None]:
        """Train a short trial of each likely fix. `experiment` holds the results as they come."""
        control = self._trial_of_shown_document()
        self.experiment = FixTrials(control, diagnosis, self.session.position.step)
        return self.experiment.work(self._local_runner(control))

    def test_learning_rates(self) -> Work[None]:
        """Run a learning-rate range test. `experiment` holds the results as they come."""
        self.experiment = LRRangeTest(self._trial_of_shown_document())
        return self.experiment.work(Runner(is_live=True))

    def adopt_trial(self, index: int) -> None:
        """Continue one of the fixes as a run of the project."""
        if not isinstance(self.experiment, FixTrials):
            raise UserError("There is no trial to adopt.")
        run = run_to_end(self.experiment.trials[index].to_run())
        self.session.add(run, self.experiment.title_of(index))

    def new_sweep(self, spec: SweepSpec, threads: int | None = None) -> Sweep:
        """Set up a sweep of the shown document, with the last one's results where they apply."""
        start = self._trial_of_shown_document()
        sweep = Sweep(replace(start, threads=threads or start.threads), spec)
        if self.sweep and sweep.has_same_start(earlier := self.sweep.to_saved()):
            sweep.take_results(earlier.record)
        return sweep

    def start_sweep(self, spec: SweepSpec) -> Work[None]:
        """Replace `sweep` with a new one, and train its trials."""
        self.sweep = self.new_sweep(spec)
        return self.resume_sweep()

    def resume_sweep(self) -> Work[None]:
        """Train the trials of `sweep` that have not finished, or have failed."""
        sweep = self._require_sweep()
        sweep.retry_failed()
        sweep.is_running = True
        try:
            yield from sweep.prepare()
            yield from sweep.work(self._local_runner(sweep.start, sweep.plans))
        finally:
            sweep.is_running = False

    def open_trial(self, index: int) -> Work[None]:
        """Make one of the sweep's trials the open run, unless it is among the runs already."""
        sweep = self._require_sweep()
        yield from sweep.prepare()
        if refusal := sweep.refusals.get(sweep.choice_of(index)):
            raise UserError(refusal)
        if run := next((x for x in self.session.runs if sweep.is_trial(x, index)), None):
            self.session.switch(run.number)
        else:
            self.session.add((yield from sweep.trials[index].to_run()), sweep.title_of(index))

    def _require_sweep(self) -> Sweep:
        if self.sweep is None:
            raise UserError("There is no sweep.")
        return self.sweep

    def map_landscape(self, *, race: bool = False) -> Work[None]:
        """Measure the open run's loss landscape. `landscape` holds it as it comes."""
        self.landscape = Landscape(self.session.run, race=race)
        return self.landscape.work(self.session.run)

    # Using the network

    def predict(
        self,
        source: Path,
        output: Path,
        options: ReadOptions | None = None,
        progress: Progress = ignore_progress,
    ) -> Work[PredictionReport]:
        """Write a CSV file of predictions for a table, an image or a folder.

        `progress` is told how far the reading of `source` has come.
        """
        return predict_in_steps(self.session.trainer, source, output, options, progress)

    def sample(self, count: int, output: Path, seed: int = 0) -> Work[SamplingReport]:
        """Write new samples as a .png, .csv or .npz file."""
        return sample_in_steps(self.session.trainer, count, seed, output)

    def generate_text(self, prompt: TextPrompt) -> GeneratedText:
        trainer = self.session.trainer
        return GeneratedText(prediction.generate_text(trainer, prompt), trainer.position.step)

    def export(self, folder: Path, options: ExportOptions) -> Work[ExportResult]:
        plan, step = self.plan, self.session.position.step
        weights = self.session.trainer.runtime.weights()
        cleanup = yield from export_in_steps(folder, plan, weights, options)
        return ExportResult(folder, options, plan.document, weights, step, cleanup)

    # Saving

    def ended_run_data(self) -> EndedRunData | None:
        """The ended runs that would put data into the file which no other run uses."""
        return embedded_data.find_ended_run_data(self.session.to_saved())

    def save(self, path: Path, stamp: str | None = None) -> ProjectInfo | EndedRunData:
        """Write the project file. Given a `stamp`, raises `FileChangedError` if the file differs.

        If there is `ended_run_data`, returns it and writes nothing. Delete those runs, or keep
        them with `hide_run`, and save again.
        """
        runs = self.session.to_saved()
        if ended := embedded_data.find_ended_run_data(runs):
            return ended
        self.stamp = self._write(path, runs, stamp=stamp)
        self.path = path
        return self.info()

    def save_copy(self, path: Path) -> None:
        """Write a file for another process to take the project over from."""
        self._write(path, self.session.to_saved())

    def autosave(self, path: Path) -> None:
        """Write every run without its data, which the window keeps."""
        self._write(path, self.session.to_saved(), autosave=True)

    def _write(self, path: Path, runs: Sequence[SavedRun], **options: Any) -> str:
        points, sweep = self.breakpoints.points, self.sweep.to_saved() if self.sweep else None
        return save_project(path, *runs, breakpoints=points, sweep=sweep, **options)


def remove_unused_data(path: Path) -> None:
    """Rewrite a project file without the data that no run uses."""
    file = open_project(str(path))
    runs = embedded_data.without_keep_all(file.runs)
    save_project(path, *runs, breakpoints=file.breakpoints, sweep=file.sweep, stamp=file.stamp)
