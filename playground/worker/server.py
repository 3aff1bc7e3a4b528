"""What the training process does with each command. It has no streams or threads of its own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from playground.errors import UserError
from playground.export import export_project
from playground.export.predictions import predict_file
from playground.model.document import Document
from playground.project import open_project, save_project
from playground.training import devices, prediction, probes
from playground.training.trainer import Trainer
from playground.training.views import Request
from playground.worker import messages as m

R = TypeVar("R")


class Server:
    def __init__(self) -> None:
        self._trainer: Trainer | None = None
        self._run = 0
        self._running = False

    @property
    def trainer(self) -> Trainer:
        if self._trainer is None:
            self._trainer = Trainer(Document())
        return self._trainer

    @property
    def _device(self) -> str:
        return devices.CPU if self._trainer is None else self._trainer.device

    @property
    def has_work(self) -> bool:
        return self._running and self.trainer.plan.program is not None

    def work(self) -> m.Failed | None:
        """Train for one step."""
        failure = self._attempt(None, self.trainer.step)
        if isinstance(failure, m.Failed):
            self._running = False
            return failure
        return None

    def handle(self, command: m.Command) -> m.Reply | None:
        return self._attempt(type(command), lambda: self._obey(command))

    def _obey(self, command: m.Command) -> m.Reply | None:
        match command:
            case m.Start(document):
                self._begin(Trainer(document, device=self._device))
            case m.Open(name):
                project = open_project(name)
                self._begin(Trainer(project.document, project.state, self._device))
                return m.Opened(project.document, project.path)
            case m.Reset():
                self.trainer.reset()
                self._begin(self.trainer)
            case m.Edit(document):
                self.trainer.set_document(document)
            case m.SetDevice(device):
                self.trainer.set_device(device)
            case m.SetRunning(running):
                self._running = running
            case m.RunPhase(phase):
                self._running = False
                self.trainer.run(phase)
            case m.Look(request):
                return self._frame(request)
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

    def _begin(self, trainer: Trainer) -> None:
        self._trainer, self._run, self._running = trainer, self._run + 1, False

    def _frame(self, request: Request) -> m.Frame:
        trainer, problem = self.trainer, None
        try:
            if trainer.plan.program is not None and trainer.data and not self._running:
                # A batch that is too large for the memory must not hide the run that it has paused.
                with suppress(MemoryError), devices.memory_errors():
                    trainer.evaluate()
        except UserError as error:
            request, problem = replace(request, thumbnails=False, query=None), str(error)
        snapshot = replace(probes.snapshot(trainer, request), data_problem=problem)
        return m.Frame(self._run, self._running, snapshot)

    def _attempt(self, command: type | None, action: Callable[[], R]) -> R | m.Failed:
        try:
            with devices.memory_errors():
                return action()
        except UserError as error:
            return m.Failed(command, str(error))
        except MemoryError:
            return m.Failed(command, devices.out_of_memory(self._device))
