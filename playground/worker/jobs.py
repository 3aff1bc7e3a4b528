"""Slow errands, each run in a child process of its own, which is started as the trainer is.

The child answers a job with its result or with `Failed`. Ending the child cancels the job.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from playground.errors import UserError
from playground.training import devices
from playground.worker.messages import Failed


class Job(ABC):
    @abstractmethod
    def run(self) -> object: ...

    def attempt(self) -> object:
        try:
            return self.run()
        except UserError as error:
            return Failed(type(self), str(error))


@dataclass(frozen=True)
class FindGpu(Job):
    def run(self) -> devices.GpuReport:
        return devices.find_gpu()
