"""Saving a run from the command line, again and again, and never over another's work."""

import tempfile
from itertools import count
from pathlib import Path
from time import monotonic

from engine.utils.files import FileChangedError
from playground.api.project import Project
from playground.errors import UserError
from playground.project.embedded_data import EndedRunData

INTERVAL_SECONDS = 30.0


class Saver:
    """Saves a run in its project, as the open one."""

    def __init__(self, path: Path, stamp: str, project: Project) -> None:
        """`stamp` is that of the file which may be replaced, or empty if none may."""
        self.requested_path = self.path = path
        self._stamp, self._project = stamp, project
        self._last = monotonic()

    @property
    def is_due(self) -> bool:
        return monotonic() >= self._last + INTERVAL_SECONDS

    @property
    def summary(self) -> str:
        """Where the project is, in words."""
        if self.path == self.requested_path:
            return f"Saved {self.path}"
        return f"Something else has written to {self.requested_path}, so this run is saved as {self.path}"

    def save(self) -> None:
        """If something else has written to the file, this and later saves go beside it."""
        path, stamp = self.path, self._stamp
        others = (
            self.requested_path.with_stem(f"{self.requested_path.stem}-{n}") for n in count(2)
        )
        while True:
            try:
                self.path, self._stamp = path, self._write(path, stamp)
                return
            except FileChangedError:
                path, stamp = next(each for each in others if not each.exists()), ""
            finally:
                self._last = monotonic()

    def save_finally(self) -> None:
        """There will be no other chance, so a failure raises only after trying elsewhere."""
        try:
            self.save()
        except UserError as error:
            try:
                rescue = Path(tempfile.mkdtemp(prefix="playground-")) / self.requested_path.name
                self._write(rescue, "")
            except (UserError, OSError):
                raise error from None
            raise UserError(f"{error} The project is saved as {rescue} instead.") from None

    def _write(self, path: Path, stamp: str) -> str:
        result = self._project.save(path, stamp)
        assert not isinstance(result, EndedRunData), "leftovers are dealt with before training"
        return result.stamp
