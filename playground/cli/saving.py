"""Saving a run from the command line, periodically, and never over what another program wrote."""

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
    """Saves a project to one path during and after training."""

    def __init__(self, path: Path, stamp: str, project: Project) -> None:
        """`stamp` identifies the file that may be replaced. If it is empty, none may be."""
        self.requested_path = self.path = path
        self._stamp, self._project = stamp, project
        self._saved_at = monotonic()

    @property
    def is_due(self) -> bool:
        return monotonic() >= self._saved_at + INTERVAL_SECONDS

    @property
    def summary(self) -> str:
        """A sentence that says where the project was saved."""
        if self.path == self.requested_path:
            return f"Saved {self.path}"
        reason = f"Something else has written to {self.requested_path}"
        return f"{reason}, so this run is saved as {self.path}"

    def save(self) -> None:
        """Save. If something else has written to the file, this and later saves go beside it."""
        path, stamp = self.path, self._stamp
        others = (
            self.requested_path.with_stem(f"{self.requested_path.stem}-{n}") for n in count(2)
        )
        while True:
            try:
                self.path, self._stamp = path, self._write(path, stamp)
                return
            except FileChangedError:
                path, stamp = next(other for other in others if not other.exists()), ""
            finally:
                self._saved_at = monotonic()

    def save_finally(self) -> None:
        """Save for the last time. On failure, save to a temporary folder before raising."""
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
        assert not isinstance(result, EndedRunData), "ended runs are dealt with before training"
        return result.stamp
