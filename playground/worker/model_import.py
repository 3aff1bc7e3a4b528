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

_TAIL_BYTES, _TAIL_LINES = 4096, 8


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
        faulthandler.enable(all_threads=False)

    def last_output(self) -> str:
        """The last lines that the job has printed."""
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = log.read().decode(errors="replace").splitlines()
            return "\n".join([line for line in lines if line.strip()][-_TAIL_LINES:])
        return ""
