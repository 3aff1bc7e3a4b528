"""A project, as a script or a notebook holds it."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np

import engine
from engine.utils.files import FileChangedError, same_file
from playground.api.curves import CURVES
from playground.api.project import Project
from playground.cli.report import make_bar, print_notice, progress_bar
from playground.cli.sources import refresh_data
from playground.errors import UserError
from playground.interop.export.folder import conflicting_files
from playground.interop.export.options import TARGETS, ExportOptions
from playground.interop.verification.compare import VerificationStatus
from playground.project.embedded_data import EndedRunData
from playground.scripting import arrays, window
from playground.scripting.results import MetricCurve, TrainingResult
from playground.text import format_count
from playground.training import prediction
from playground.training.records import Scores
from playground.training.work import run_to_end

PathText = str | os.PathLike[str]

_KINDS = "outputs", "probabilities", "classes"


class ProjectHandle:
    """A network with its data and its run, from `playground.open` or `playground.from_module`.

    A mistake that you can fix, such as a missing file, raises `playground.UserError`.
    """

    def __init__(self, project: Project, name: str, library: ModuleType | None = None) -> None:
        self._project, self._name, self._library = project, name, library

    @property
    def step(self) -> int:
        """The number of batches that the network has been trained on."""
        return self._project.session.position.step

    @property
    def classes(self) -> tuple[str, ...]:
        """The name of each class, in the order of the outputs. Empty if there are none."""
        return prediction.class_names(self._project.plan)

    def __repr__(self) -> str:
        plan = self._project.plan
        size = format_count(plan.parameter_count, "parameter") if plan.program else "unfinished"
        return f"<Project {self._name!r}: {size}, on {plan.data.title}, at step {self.step:,}>"

    def train(self, steps: int | None = None, *, epochs: int | None = None) -> TrainingResult:
        """Go on training, and score the result on the test set.

        With neither argument, it trains for the project's own number of epochs, and stops early if
        the project does. Ctrl-C lets the step finish, so that the project can still be used.

        Args:
            steps: How many more batches to train on.
            epochs: How many more passes to make over the training set.
        """
        if steps is not None and epochs is not None:
            raise UserError("Give steps or epochs, not both.")
        for count in (steps, epochs):
            if count is not None and not (isinstance(count, Integral) and count >= 0):
                raise UserError(f"Steps and epochs are whole numbers from 0, not {count!r}.")
        project, document = self._project, self._project.plan.document
        if new_run := project.edit(replace(document, data=refresh_data(document.data))):
            print_notice(new_run)
        project.plan.require_program()
        restore_best = steps is None and epochs is None and project.plan.stops_early
        if steps is None:
            epochs = document.training.epochs if epochs is None else epochs
            steps = epochs * project.plan.steps_per_epoch
        bar = make_bar(steps, delay=0.5, desc="Training", unit="step")
        with _deferring_interrupt() as stop, bar:
            project.train(steps, restore_best=restore_best, after_step=bar.update, stop=stop)
        with progress_bar() as progress:
            return self._result(run_to_end(project.evaluate(), partial(progress, "Scoring")))

    def _result(self, scores: Scores) -> TrainingResult:
        run = self._project.session.run
        train_loss, findings = run.train_loss(), tuple(map(str, run.findings))
        headline = f"Step {self.step:,}: {scores.summarize(train_loss)}"
        summary = "\n".join([headline, *self._project.plan.document.data.caveats(), *findings])
        return TrainingResult(
            self.step, train_loss, scores.validation_loss, scores.loss, scores.accuracy,
            scores.all_metrics, findings, summary,
        )  # fmt: skip

    def predict(
        self, *inputs: Any, kind: Literal["outputs", "probabilities", "classes"] = "outputs"
    ) -> np.ndarray:
        """Run the network on new samples, in evaluation mode.

        Args:
            inputs: A batch for each of the network's inputs, as an array, a tensor or a list; or
                the rows of a table, also as a DataFrame; or the path of a table, an image, a folder
                of images or an .npz file. Values are in the data's own units, and are scaled here
                as the training data was.
            kind: "outputs" gives a classifier's logits, or a regression's values in the targets'
                units. "probabilities" has the classes along its last axis, and "classes" gives the
                name of the likeliest.
        """
        trainer, plan = self._project.session.trainer, self._project.plan
        head = trainer.runtime.head
        if kind not in _KINDS:
            raise UserError(f"kind is one of {', '.join(_KINDS)}, not {kind!r}.")
        if kind != "outputs" and not head.is_classification:
            raise UserError(f"This network predicts values, so it has no {kind}.")
        fields = arrays.read_samples(plan.document.data, head.given_fields, inputs)
        with progress_bar() as progress:
            work = prediction.compute_outputs(trainer, fields)
            outputs = run_to_end(work, partial(progress, "Predicting"))
        if trainer.context.is_untrained:
            print_notice(prediction.UNTRAINED_MESSAGE)
        if kind == "outputs":
            return prediction.in_own_units(plan, outputs)
        probabilities = prediction.probabilities(plan, outputs)
        if kind == "probabilities":
            return probabilities
        likeliest = np.array(self.classes)[probabilities.argmax(-1)]
        return np.where(np.isnan(probabilities).any(-1), "", likeliest)

    def history(self) -> dict[str, MetricCurve]:
        """The run's curves so far, each as `(steps, values)`.

        The keys are "train_loss", "test_loss", and where they apply, "train_accuracy",
        "test_accuracy", "test_balanced_accuracy", "validation_loss" and "sharpness". Beyond 4,096
        points, older ones are averaged together.
        """
        monitor = self._project.session.trainer.monitor
        monitor.flush()
        curves = {name: monitor.history[key].curve(sys.maxsize) for name, key in CURVES.items()}
        return {
            name: MetricCurve(curve.steps, curve.mean)
            for name, curve in curves.items()
            if len(curve.steps) or name in ("train_loss", "test_loss")
        }

    def state_dict(self, library: ModuleType | None = None) -> dict[str, Any]:
        """A copy of the weights, for your own model's `load_state_dict`.

        Args:
            library: `torch` or `engine`, whose tensors to give. The default is that of the module
                that was imported; or else PyTorch if you have imported it, and the engine if not.
        """
        maker = library or self._library or sys.modules.get("torch") or engine
        weights = self._project.session.trainer.runtime.weights()
        return {name: maker.from_numpy(array.copy()) for name, array in weights.items()}

    def save(self, path: PathText | None = None, *, force: bool = False) -> Path:
        """Write the project file, whole or not at all, and return its path.

        Args:
            path: By default, the file that the project was opened from or last saved to.
            force: Whether to replace any other file, or one that something else has since changed.
        """
        project = self._project
        if (target := project.path if path is None else Path(path).absolute()) is None:
            raise UserError('This project has no file yet. Give one: save("model.playground").')
        is_own = same_file(target, project.path)
        try:
            saved = project.save(target, None if force else project.stamp if is_own else "")
        except FileChangedError:
            reason = "has been changed by something else" if is_own else "already exists"
            raise UserError(
                f"{target} {reason}. Choose another file, or pass force=True to replace it."
            ) from None
        if isinstance(saved, EndedRunData):
            raise UserError(
                f"Ended runs would keep earlier data in the file: {saved.description}. Call "
                "show(), and save from the window, which asks what to do with them."
            )
        self._name = target.stem
        return target

    def export(
        self,
        folder: PathText,
        to: Literal["engine", "torch", "onnx"] = "engine",
        *,
        verify: bool = False,
        notebook: bool = False,
        force: bool = False,
    ) -> Path:
        """Write a training script with its weights and data, or a model. Returns the main file.

        Args:
            folder: Where to write. It is made if need be.
            to: The library that the script imports, or "onnx".
            verify: Whether to run the files in a fresh process, and raise unless they agree.
            notebook: Whether to write the script as a notebook too.
            force: Whether to replace files that have been edited, or are not from an export.
        """
        if to not in TARGETS:
            raise UserError(f"An export is to one of {', '.join(TARGETS)}, not {to!r}.")
        project, options, folder = self._project, ExportOptions(to, notebook), Path(folder)
        conflicts = conflicting_files(folder, project.plan, options, project.path)
        if conflicts and not force:
            raise UserError(
                f"{conflicts[0]} already exists, and has been edited or is not from an export. "
                "Choose another folder, or pass force=True to replace it."
            )
        result = run_to_end(project.export(folder, options))
        print_notice(*result.cleanup.messages())
        if verify and (check := result.verify()).outcome is not VerificationStatus.VERIFIED:
            raise UserError(f"The files are in {folder}. {check.message}")
        return folder / options.main_file

    def show(self, *, wait: bool = False) -> None:
        """Open a copy of the project, as it is now, in a window.

        The window is a process of its own, which outlives the script. What you do there does not
        change this object: save it in the window, and `playground.open` the file.

        Args:
            wait: Whether to return only when the window is closed, and not as soon as it is open.
        """
        window.show_copy(self._project, self._name, wait=wait)


@contextmanager
def _deferring_interrupt() -> Iterator[threading.Event]:
    """Turn Ctrl-C into an event, and act on it when the block ends. A second one acts at once."""
    interrupted, previous = threading.Event(), signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield interrupted
        return

    def on_signal(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    signal.signal(signal.SIGINT, on_signal)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupted.is_set():
        previous(signal.SIGINT, None)
