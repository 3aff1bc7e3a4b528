"""Where a sweep's results are kept as they come, so that the same command can resume it."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from time import monotonic

from engine.utils.files import same_file, write_file
from playground.api.project import Project
from playground.cli.saving import Saver
from playground.data import cache
from playground.errors import UserError
from playground.experiments.sweeps.sweep import Sweep
from playground.project import ProjectFile, codec, read_project, sweeps
from playground.training.replay.log import arithmetic_id

_MAX_TIME_FRACTION = 0.03


class SweepStore:
    """The project of `--save` or, without one, a file of scores alone in the user's cache folder.

    Making it gives the sweep any results that are there already.
    """

    def __init__(
        self, args: Namespace, stamp: str, file: ProjectFile | None, start: Project, sweep: Sweep
    ) -> None:
        self._sweep, self._due = sweep, 0.0
        self.project = _destination(args, file, sweep) or start
        self.project.sweep = sweep
        self.saver = Saver(args.save, stamp, self.project) if args.save else None
        self._cached = _cache_path(sweep)
        with suppress(OSError, UserError):  # It only saves time.
            sweep.take_results(sweeps.decode(self._cached.read_bytes()))
        self._saved_count = sweep.done_count

    def save_if_due(self) -> None:
        if self._sweep.done_count > self._saved_count and (started := monotonic()) >= self._due:
            self._saved_count = self._sweep.done_count
            self.saver.save() if self.saver else self._write_to_cache()
            self._due = started + (monotonic() - started) / _MAX_TIME_FRACTION

    def save_unfinished(self) -> str:
        """Keep the finished trials. Returns a sentence that says so, if there are any."""
        if not (count := self._sweep.done_count):
            return ""
        self.saver.save_finally() if self.saver else self._write_to_cache()
        total = len(self._sweep.trials)
        return f"{count:,} of the {total:,} trials are kept. Run the same command to go on."

    def finish(self) -> None:
        if self.saver:
            self.saver.save_finally()
        with suppress(OSError):
            self._cached.unlink(missing_ok=True)
            cache.evict_old(self._cached.parent, "*.json")

    def _write_to_cache(self) -> None:
        try:
            self._cached.parent.mkdir(parents=True, exist_ok=True)
            write_file(self._cached, lambda file: file.write(sweeps.encode(self._sweep.record)))
        except OSError as error:
            folder = self._cached.parent
            raise UserError(f"Cannot keep the results in {folder}. {error.strerror}.") from None


def _destination(args: Namespace, file: ProjectFile | None, sweep: Sweep) -> Project | None:
    """Open the project that `--save` adds to: PROJECT itself, or one with a part of this sweep."""
    if not (args.save and args.save.is_file()):
        return None
    existing = file if file and same_file(args.save, file.path) else None
    is_own = existing is not None
    if existing and existing.document.held_parts != sweep.start.document.held_parts:
        raise UserError(
            "A sweep on other data cannot be added to the project. Save it as a new file."
        )
    with suppress(UserError):
        existing = existing or read_project(args.save)
    earlier = existing.sweep if existing else None
    is_resumed = False
    if earlier and sweep.has_same_start(earlier):
        sweep.take_results(earlier.record)
        is_resumed = sweep.includes(earlier.record)
    if existing and (is_resumed or (is_own and (args.force or not earlier))):
        return Project(existing, args.device)
    if not args.force:
        problem = "holds another sweep" if earlier else "already exists"
        raise UserError(
            f"{args.save} {problem}. Choose another file, or add --force to replace it."
        )
    return None


def _cache_path(sweep: Sweep) -> Path:
    """A path that depends on all that decides the sweep's results."""
    start = sweep.start
    weights = start.pretrained.weights | start.pretrained.buffers if start.pretrained else {}
    arithmetic = arithmetic_id(start.device, start.kernels)
    settings = repr((sweep.spec, start.threads, start.device, arithmetic))
    content = codec.encode(start.document) + cache.encode(weights) + settings.encode()
    return cache.user_cache_folder() / "sweeps" / f"{cache.content_hash(content)}.json"
