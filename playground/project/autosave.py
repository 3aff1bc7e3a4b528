"""Autosaves: what a window keeps on disk, for the next to recover if it does not close properly.

The window writes a manifest with the document, soon after each edit. The training process writes
the runs, less often. Each file is replaced whole, and the manifest names the runs that go with it.
The user's data lies beside them, so that nothing depends on the user's cache.
"""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from engine.utils import files
from playground.errors import UserError
from playground.model.document import Document
from playground.project import codec, migration, validation
from playground.project.validation import Count, JsonLocation, StrictStruct

_MANIFEST = "note.json"


class _ManifestJson(StrictStruct):
    name: str
    document: str
    path: str | None
    stamp: str
    generation: Count


@dataclass(frozen=True)
class AutosaveManifest:
    """The window's part of an autosave: the project's name, document and file."""

    name: str
    document: Document
    path: Path | None
    stamp: str
    """The modification stamp that `path` had when it was last opened or saved."""
    generation: int
    """The number of the runs file that goes with this manifest."""


@dataclass(frozen=True)
class Autosave:
    """One window's autosave folder."""

    folder: Path

    @property
    def data_folder(self) -> Path:
        return self.folder / "data"

    def runs_file(self, generation: int) -> Path:
        return self.folder / f"runs-{generation}.playground"

    def latest_runs(self, manifest: AutosaveManifest) -> Path | None:
        """The file with the latest runs: the autosaved one, or else the project's if unchanged."""
        if (file := self.runs_file(manifest.generation)).is_file():
            return file
        path, stamp = manifest.path, manifest.stamp
        return path if path and stamp and files.file_stamp(path) == stamp else None

    @property
    def written_at(self) -> float | None:
        """When the manifest or the runs were last written, or None if there is no manifest."""
        with suppress(OSError):
            paths = self.folder / _MANIFEST, *self.folder.glob("runs-*.playground")
            return max(path.stat().st_mtime for path in paths)
        return None

    def write(self, manifest: AutosaveManifest) -> None:
        """Write the manifest, and remove the runs of other generations. Raises `OSError`."""
        document = codec.encode(manifest.document).decode()
        path = str(manifest.path) if manifest.path else None
        stored = _ManifestJson(manifest.name, document, path, manifest.stamp, manifest.generation)
        content = validation.dumps(stored).encode()
        files.write_files({self.folder / _MANIFEST: lambda file: file.write(content)})
        self._remove_runs(keep=self.runs_file(manifest.generation))

    def read(self) -> AutosaveManifest:
        """Read the manifest, of any version so far. Raises `UserError`."""
        try:
            content = (self.folder / _MANIFEST).read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {self.folder / _MANIFEST}. {error.strerror}.") from None
        stored = validation.loads(content, _ManifestJson, JsonLocation(_MANIFEST))
        document = codec.decode(stored.document.encode())
        if codec.read_version(stored.document.encode()) == 1:
            document = replace(document, data=migration.infer_notation(document.data))
        path = None if stored.path is None else Path(stored.path)
        return AutosaveManifest(stored.name, document, path, stored.stamp, stored.generation)

    def copy_data(self, other: "Autosave") -> None:
        """Copy all of the user's data from another autosave. Raises `OSError`."""
        for file in other.data_folder.glob("*.safetensors"):
            _duplicate(file, self.data_folder / file.name)

    def copy_work(self, other: "Autosave", manifest: AutosaveManifest, generation: int) -> None:
        """Write a manifest, with another autosave's runs of a generation. Raises `OSError`."""
        if (file := other.runs_file(generation)).is_file():
            _duplicate(file, self.runs_file(manifest.generation))
        self.write(manifest)

    def clear(self) -> None:
        with suppress(OSError):
            (self.folder / _MANIFEST).unlink()
        self._remove_runs()

    def _remove_runs(self, keep: Path | None = None) -> None:
        for file in set(self.folder.glob("runs-*.playground")) - {keep}:
            with suppress(OSError):
                file.unlink()


def _duplicate(source: Path, target: Path) -> None:
    """Link or copy a file. Autosaved files are never changed in place, so a link is enough."""
    target.parent.mkdir(exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        with source.open("rb") as original:
            files.write_files({target: lambda file: shutil.copyfileobj(original, file)})
