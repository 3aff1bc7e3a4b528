"""What one window keeps on disk, for the next to recover if it does not close properly.

The window writes a note with the document, soon after each edit. The training process writes the
runs, less often. Each is replaced whole, and the note names the runs that go with it.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.utils import files
from playground.errors import UserError
from playground.model.document import Document
from playground.project import codec
from playground.project.entry import Entry

_NOTE = "note.json"


def stamp_of(path: Path) -> str:
    """Changes when a file does. Empty if there is none."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_mtime_ns} {status.st_size}"
    return ""


@dataclass(frozen=True)
class Note:
    name: str
    document: Document
    path: Path | None
    stamp: str
    """That of `path` when it was last opened or saved."""
    generation: int


@dataclass(frozen=True)
class Autosave:
    folder: Path

    def runs_file(self, generation: int) -> Path:
        return self.folder / f"runs-{generation}.playground"

    def latest_runs(self, note: Note) -> Path | None:
        """The autosaved ones, or else the project's own file if that is as it was."""
        if (file := self.runs_file(note.generation)).is_file():
            return file
        return note.path if note.path and stamp_of(note.path) == note.stamp != "" else None

    @property
    def written_at(self) -> float | None:
        with suppress(OSError):
            return (self.folder / _NOTE).stat().st_mtime
        return None

    def write(self, note: Note) -> None:
        """Raises `OSError`."""
        document = codec.encode(note.document).decode()
        content = vars(note) | {"document": document, "path": note.path and str(note.path)}
        files.write_files(
            {self.folder / _NOTE: lambda file: file.write(json.dumps(content).encode())}
        )
        self._remove_runs(but=self.runs_file(note.generation))

    def read(self) -> Note:
        try:
            note = Entry.parse((self.folder / _NOTE).read_bytes(), _NOTE)
        except OSError as error:
            raise UserError(f"Cannot read {self.folder / _NOTE}. {error.strerror}.") from None
        path = None if note["path"].value is None else Path(note["path"].text())
        document = codec.decode(note["document"].text().encode())
        generation = note["generation"].integer(0)
        return Note(note["name"].text(), document, path, note["stamp"].text(), generation)

    def clear(self) -> None:
        with suppress(OSError):
            (self.folder / _NOTE).unlink()
        self._remove_runs()

    def _remove_runs(self, but: Path | None = None) -> None:
        for file in set(self.folder.glob("runs-*.playground")) - {but}:
            with suppress(OSError):
                file.unlink()
