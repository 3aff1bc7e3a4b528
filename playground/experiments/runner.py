"""Training trials on a `concurrent.futures.Executor`, a slice at a time. See Note [Slices]."""

import threading
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from itertools import count, islice
from typing import Any, TypeVar

import engine
from engine.kernels import sets
from engine.threads import blas_threads, core_count
from playground.data import cache, validation
from playground.errors import UserError
from playground.experiments.executors import LocalProcesses
from playground.experiments.trials import Trial
from playground.model.planning.limits import machine_memory
from playground.model.planning.plan import Plan
from playground.training import batches, devices

T = TypeVar("T", bound=Trial)

MAX_JOBS = 1024
_POLL_SECONDS = 0.01
_LIVE_SECONDS, _BATCH_SECONDS = 0.25, 1.5
"""How long a slice trains if someone watches the curves, and if not."""
_BYTES_PER_SECOND = 8 * 2**20
"""A slice lasts a second for so much state, so that sending it there and back costs little."""
_LIVE_TRIALS, _LIVE_BYTES = 12, 256 * 2**20
"""How many trials may take turns so that their curves grow together, and the room they get."""
_MAX_DEATHS = 2
_MEMORY_FRACTION = 0.6


def default_jobs(plans: Sequence[Plan], threads: int, device: str) -> int:
    """As many processes as the cores and the memory have room for. A GPU gets one."""
    size = max(plan.memory.while_saving + plan.memory.activations for plan in plans)
    room = int(_MEMORY_FRACTION * machine_memory() // max(1, size))
    return max(1, min(core_count() // threads, room)) if device == devices.CPU else 1


@dataclass(frozen=True)
class Runner:
    """How many trials train at once, and where."""

    jobs: int = 1
    executor: Executor | None = None
    """None stands for local processes, which last as long as one call of `run`."""
    is_live: bool = False
    """Whether someone watches the curves, so that slices are short and more trials take turns."""

    def run(self, trials: list[T]) -> Generator[int | None, None, None]:
        """Advance the trials to their ends, replacing each in the list as it moves.

        Yields the index of each that has moved, or None after a short wait. It may be closed at
        any time, and the list be run again later.
        """
        executor = self.executor or LocalProcesses(self.jobs)
        running: dict[Future[T | None], int] = {}
        needs_data, deaths, last_moves, clock = set[int](), Counter[int](), Counter[int](), count(1)

        def turn(index: int) -> tuple[bool, float]:
            """Watched curves grow in rotation. Otherwise trials keep level, to end together."""
            place = last_moves[index] if self.is_live else trials[index].fraction
            return index not in needs_data, place

        try:
            while True:
                waiting = set(self._taking_turns(trials)) - set(running.values())
                for index in sorted(sorted(waiting), key=turn)[: self.jobs - len(running)]:
                    running[self._submit(executor, trials[index], index in needs_data)] = index
                    needs_data.discard(index)
                if not running:
                    return
                while not (done := wait(running, _POLL_SECONDS, FIRST_COMPLETED).done):
                    yield None
                for future in done:
                    index = running.pop(future)
                    last_moves[index] = next(clock)
                    if future.cancelled():
                        raise _lost_cluster_error()
                    if error := future.exception():
                        # A process may be killed for another's greed, so it gets a second chance.
                        deaths[index] += 1
                        if deaths[index] >= _MAX_DEATHS:
                            trials[index] = trials[index].failed(_describe_death(error))
                    elif (later := future.result()) is None:
                        needs_data.add(index)
                    else:
                        trials[index] = replace(trials[index], **_progress_of(later))
                    yield index
        finally:
            for future in running:
                future.cancel()
            if self.executor is None:
                executor.shutdown(cancel_futures=True)

    def _submit(self, executor: Executor, trial: T, with_data: bool) -> Future[T | None]:
        data = None
        if with_data:
            data = cache.get_bytes(key) if cache.exists(key := _data_key(trial)) else b""
        seconds = _LIVE_SECONDS if self.is_live else _BATCH_SECONDS
        seconds = max(seconds, trial.size / _BYTES_PER_SECOND)
        try:
            return executor.submit(_advance, trial, seconds, data, _release())
        except Exception as error:
            raise _lost_cluster_error() from error

    def _taking_turns(self, trials: Sequence[Trial]) -> list[int]:
        """The trials that may train now. The last few all take turns, so that no job is idle."""
        unfinished = (index for index, trial in enumerate(trials) if not trial.is_done)
        first = list(islice(unfinished, max(2 * self.jobs, _LIVE_TRIALS)))
        size = len(first) if len(first) < 2 * self.jobs else self.jobs
        if self.is_live:
            largest = max((trials[index].size for index in first), default=0)
            size = max(size, min(_LIVE_TRIALS, _LIVE_BYTES // max(1, largest)))
        return first[:size]


def _progress_of(trial: Trial) -> dict[str, Any]:
    """What a slice changes. The rest stays our own, so that trials go on sharing it."""
    return {name: getattr(trial, name) for name in ("result", "fraction", "run", "early_stopping")}


def _describe_death(error: BaseException) -> str:
    is_ours = isinstance(error, BrokenExecutor)
    return str(error) if is_ours else f"Its worker failed with {type(error).__name__}: {error}"


def _lost_cluster_error() -> UserError:
    return UserError("The connection to the scheduler was lost.")


@lru_cache(1)
def _release() -> str:
    return version("network-playground")


def _data_key(trial: Trial) -> str:
    return getattr(trial.document.data, "cache_key", "")


# What follows runs in a worker.

_one_at_a_time = threading.Lock()
"""The engine's generator and thread count belong to the process, and a worker may have threads."""
_keep_loaded = lru_cache(2)(batches.load)


def _advance(trial: T, seconds: float, data: bytes | None, release: str) -> T | None:
    """Train one slice. Returns None to ask for the user's data, which a worker gets only once."""
    if release != _release():
        return trial.failed(f"Its worker has release {_release()}, and not {release}.")
    with _one_at_a_time:
        if data:
            cache.put_bytes(data)
        elif data is None and (key := _data_key(trial)) and not cache.exists(key):
            return None
        engine.set_num_threads(trial.threads)
        try:
            with devices.as_memory_error(), blas_threads(trial.threads), sets.using(trial.kernels):
                _keep_loaded(validation.with_validation(trial.document.data))
                return trial.advance(seconds)
        except UserError as error:
            return trial.failed(str(error))
        except MemoryError:
            return trial.failed(devices.out_of_memory_message(trial.device))
