"""The job that imports a model. It runs the user's Python, which may do anything at all."""

import faulthandler
import os
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from playground.api.project import Project
from playground.data.readers.files import Progress
from playground.errors import UserError
from playground.interop.importing.records import ImportRequest

_TAIL_BYTES, _MAX_LINES, _MAX_LENGTH = 4096, 6, 180


@dataclass(frozen=True)
class ImportJob:
    """Imports a model, and leaves the project and what was printed in a temporary folder.

    A file takes the weights to the training process, so that the window never holds them.
    """

    request: ImportRequest
    working_folder: Path
    """Where the user's relative paths lead from."""
    scratch: Path

    @property
    def project_file(self) -> Path:
        return self.scratch / "imported.playground"

    @property
    def _log(self) -> Path:
        return self.scratch / "output.txt"

    @property
    def _crash_log(self) -> Path:
        return self.scratch / "crash.txt"

    def __call__(self, progress: Progress) -> tuple[str, ...]:
        """Do the import in this process, which is of no use afterwards. Returns its notes."""
        from playground.interop.importing.sources import import_source

        self._capture_output()
        try:
            os.chdir(self.working_folder)
            imported = import_source(self.request, progress)
            progress("Making the project", 0)
            Project.from_import(imported).save_copy(self.project_file)
        except (UserError, MemoryError):
            raise
        except BaseException as error:  # The user's code may even raise KeyboardInterrupt.
            traceback.print_exc()
            raise UserError(f"The import ended with {type(error).__name__}.") from None
        return imported.notes

    def _capture_output(self) -> None:
        with self._log.open("ab") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
                stream.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)  # type: ignore[union-attr]
        # After a crash in a library, this is all that says which line called it.
        faulthandler.enable(self._crash_log.open("wb"), all_threads=False)

    def last_output(self) -> list[str]:
        """The last lines that the job has printed, or after a crash, the innermost calls."""
        lines = []
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = _lines(self._crash_log.read_bytes())[:_MAX_LINES] or _lines(log.read())
        return lines[-_MAX_LINES:]


def _lines(output: bytes) -> list[str]:
    lines = (line for line in output.decode(errors="replace").splitlines() if line.strip())
    return [line if len(line) <= _MAX_LENGTH else f"{line[:_MAX_LENGTH]}…" for line in lines]
