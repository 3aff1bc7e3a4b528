"""The devices that a run can train on, and running out of their memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import engine
from playground.errors import UserError

CPU, GPU = "cpu", "cuda"


@dataclass(frozen=True)
class GpuReport:
    """The name of the GPU, or the reason why none can be used."""

    name: str | None
    problem: str | None = None


def find_gpu() -> GpuReport:
    """Look for a GPU. This loads CuPy and starts the driver, which can take seconds."""
    if problem := engine.backend.gpu_problem():
        return GpuReport(None, problem)
    return GpuReport(engine.cuda.get_device_name())


def require(device: str) -> str:
    """Return `CPU` or `GPU` for a device's name, or raise a `UserError` if it cannot be used."""
    try:
        engine.backend.module_for(device)
    except RuntimeError as error:
        raise UserError(str(error)) from None
    return engine.device(device).type


@contextmanager
def as_memory_error() -> Iterator[None]:
    """Turn every way of running out of memory into a `MemoryError`."""
    try:
        yield
    except RuntimeError as error:
        if engine.backend.is_out_of_memory(error):
            raise MemoryError from error
        raise


def out_of_memory_message(device: str) -> str:
    problem = "The GPU has run out of memory" if device != CPU else "There is not enough memory"
    return f"{problem}. Use a smaller batch or a smaller network."
