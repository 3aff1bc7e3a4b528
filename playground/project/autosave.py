"""What one window keeps on disk, for the next to recover if it does not close properly.

The window writes a note with the document, soon after each edit. The training process writes the
runs, less often. Each is replaced whole, and the note names the runs that go with it. The
user's data lies beside them, so that nothing depends on the cache.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.utils import files
from playground.errors import UserError
from playground.model.document import Document
from playground.project import codec
from playground.project.entry import Entry

_MANIFEST = "note.json"


@dataclass(frozen=True)
class AutosaveManifest:
    name: str
    document: Document
    path: Path | None
    stamp: str
    """That of `path` when it was last opened or saved."""
    generation: int


@dataclass(frozen=True)
class Autosave:
    folder: Path

    @property
    def data_folder(self) -> Path:
        return self.folder / "data"

    def runs_file(self, generation: int) -> Path:
        return self.folder / f"runs-{generation}.playground"

    def latest_runs(self, note: AutosaveManifest) -> Path | None:
        """The autosaved ones, or else the project's own file if that is as it was."""
        if (file := self.runs_file(note.generation)).is_file():
            return file
        return note.path if note.path and files.stamp_of(note.path) == note.stamp != "" else None

    @property
    def written_at(self) -> float | None:
        """Of the note or the runs, whichever is later. None without a note."""
        with suppress(OSError):
            parts = self.folder / _MANIFEST, *self.folder.glob("runs-*.playground")
            return max(each.stat().st_mtime for each in parts)
        return None

    def write(self, note: AutosaveManifest) -> None:
        """Raises `OSError`."""
        document = codec.encode(note.document).decode()
        content = vars(note) | {"document": document, "path": note.path and str(note.path)}
        files.write_files(
            {self.folder / _MANIFEST: lambda file: file.write(json.dumps(content).encode())}
        )
        self._remove_runs(but=self.runs_file(note.generation))

    def read(self) -> AutosaveManifest:
        try:
            note = Entry.parse((self.folder / _MANIFEST).read_bytes(), _MANIFEST)
        except OSError as error:
            raise UserError(f"Cannot read {self.folder / _MANIFEST}. {error.strerror}.") from None
        path = None if note["path"].value is None else Path(note["path"].text())
        document = codec.decode(note["document"].text().encode())
        generation = note["generation"].integer(0)
        return AutosaveManifest(
            note["name"].text(), document, path, note["stamp"].text(), generation
        )

    def copy_data(self, other: "Autosave") -> None:
        """Take all of another's. Raises `OSError`."""
        for file in other.data_folder.glob("*.safetensors"):
            _duplicate(file, self.data_folder / file.name)

    def copy_work(self, other: "Autosave", note: AutosaveManifest, runs: int) -> None:
        """Take another's runs of a generation, as those of this note. Raises `OSError`."""
        if (file := other.runs_file(runs)).is_file():
            _duplicate(file, self.runs_file(note.generation))
        self.write(note)

    def clear(self) -> None:
        with suppress(OSError):
            (self.folder / _MANIFEST).unlink()
        self._remove_runs()

    def _remove_runs(self, but: Path | None = None) -> None:
        for file in set(self.folder.glob("runs-*.playground")) - {but}:
            with suppress(OSError):
                file.unlink()


def _duplicate(source: Path, target: Path) -> None:
    """These files are replaced and never written to, so a link is as good as a copy."""
    target.parent.mkdir(exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        with source.open("rb") as original:
            files.write_files({target: lambda file: shutil.copyfileobj(original, file)})
