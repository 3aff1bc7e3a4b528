"""Slow jobs, such as reading data. Each runs in a worker process of its own.

A job is any picklable function that takes a progress callback. The worker answers it with
`JobProgress` messages, and then with its result or a `Failure`. Ending the process cancels the job.
"""

from collections.abc import Callable
from dataclasses import dataclass

from playground.api.results import ExportResult
from playground.data import ImageSource, Source
from playground.data.builtin import standard_sets
from playground.data.readers.files import Progress
from playground.errors import UserError
from playground.interop.verification.compare import Verification
from playground.training import devices
from playground.worker.protocol import Failure

Job = Callable[[Progress], object]


@dataclass(frozen=True)
class JobProgress:
    """What a job is doing, and the fraction of it that is done."""

    activity: str
    fraction: float


def run_job(job: Job, send: Callable[[object], object]) -> None:
    try:
        result = job(lambda activity, fraction: send(JobProgress(activity, min(fraction, 1))))
    except UserError as error:
        result = Failure(str(error))
    except MemoryError:
        result = Failure("There is not enough memory for it.")
    send(result)


def find_gpu(progress: Progress) -> devices.GpuReport:
    return devices.find_gpu()


def download(name: str, progress: Progress) -> Source:
    """Download one of the standard image sets, and prepare it for training."""
    return ImageSource(path=str(standard_sets.download(name, progress))).fit(progress)


def verify_export(export: ExportResult, progress: Progress) -> Verification:
    return export.verify()
