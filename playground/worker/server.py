"""What the training process does with each command. It has no streams or threads of its own."""

from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from playground.errors import UserError
from playground.export import export_project
from playground.export.predictions import predict_file
from playground.model.document import Document
from playground.probes.base import Probe
from playground.probes.snapshot import Pacer, Snapshot
from playground.project import open_project, save_project
from playground.training import devices, prediction
from playground.training.run import Run
from playground.training.trainer import Trainer
from playground.worker import messages as m

R = TypeVar("R")


class Server:
    def __init__(self) -> None:
        self._current: Run | None = None
        self._number = 0
        self._running = False
        self._pacer = Pacer()
        self._period = self._last_step_at = 0.0
        """In seconds: the least time from one step to the next."""

    @property
    def run(self) -> Run:
        if self._current is None:
            self._current = Run(Document())
        return self._current

    @property
    def trainer(self) -> Trainer:
        return self.run.trainer

    @property
    def _device(self) -> str:
        return devices.CPU if self._current is None else self.trainer.device

    @property
    def has_work(self) -> bool:
        return self._running and self.trainer.plan.program is not None

    @property
    def rest(self) -> float | None:
        """Seconds until there is `work` to do, if there will be any."""
        return max(0, self._last_step_at + self._period - monotonic()) if self.has_work else None

    def work(self) -> m.Failed | None:
        """Train for one step."""
        # Counted from when it was due, so that late waking does not add up to a lower speed.
        self._last_step_at = max(self._last_step_at + self._period, monotonic() - self._period / 2)
        failure = self._attempt(None, self.run.step)
        if isinstance(failure, m.Failed):
            self._running = False
            self._pacer.forget()
            return failure
        return None

    def handle(self, command: m.Command) -> m.Reply | None:
        if not isinstance(command, m.Look):
            self._pacer.forget()
        return self._attempt(type(command), lambda: self._obey(command))

    def _obey(self, command: m.Command) -> m.Reply | None:
        match command:
            case m.Start(document):
                self._begin(Run(document, device=self._device))
            case m.Open(name):
                project = open_project(name)
                self._begin(Run(project.document, project.state, self._device))
                return m.Opened(project.document, project.path)
            case m.Reset():
                pins = self.trainer.history.pinned
                self._begin(Run(self.trainer.plan.document, device=self._device))
                self.trainer.history.pin(pins)
            case m.Edit(document):
                self.run.edit(document)
            case m.SetDevice(device):
                self.trainer.set_device(device)
            case m.SetRunning(running):
                self._running = running
            case m.RunPhase(phase):
                self._running = False
                self.run.run_phase(phase)
            case m.SetSpeed(speed):
                self._period = 1 / speed if speed else 0.0
            case m.SetPins(pins):
                self.trainer.history.pin(pins)
            case m.Look(probes):
                return self._frame(probes)
            case m.Save(path):
                document = self.trainer.plan.document
                save_project(path, document, self.trainer.state())
                return m.Saved(path, document, self.trainer.position.step)
            case m.Export(folder):
                export_project(folder, self.trainer.plan, self.trainer.weights())
                return m.Exported(folder)
            case m.Predict(source, output):
                return predict_file(self.trainer, source, output)
            case m.WriteOn(prompt):
                return m.Written(
                    prediction.write_on(self.trainer, prompt), self.trainer.position.step
                )
        return None

    def _begin(self, run: Run) -> None:
        self._current, self._number, self._running = run, self._number + 1, False

    def _frame(self, probes: tuple[Probe[Any], ...]) -> m.Frame:
        trainer, problem = self.trainer, None
        try:
            if trainer.plan.program is not None and trainer.data and not self._running:
                # A batch that is too large for the memory must not hide the run that it has paused.
                with suppress(MemoryError), devices.memory_errors():
                    trainer.evaluate()
        except UserError as error:
            problem = str(error)
        trainer.settle()
        if problem:
            probes = tuple(probe for probe in probes if not probe.runs_network)
        position = trainer.position
        snapshot = Snapshot(
            position.step, position.epoch + position.offset / trainer.plan.data.train_size,
            trainer.phase, trainer.loss, trainer.scores, trainer.device, self.run.findings, problem,
            self._pacer.answers(trainer, probes, training=self.has_work),
        )  # fmt: skip
        return m.Frame(self._number, self._running, snapshot)

    def _attempt(self, command: type | None, action: Callable[[], R]) -> R | m.Failed:
        try:
            with devices.memory_errors():
                return action()
        except UserError as error:
            return m.Failed(command, str(error))
        except MemoryError:
            return m.Failed(command, devices.out_of_memory(self._device))
