"""Keeps unsaved work on disk, and brings it back after the window or the worker has died."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import platformdirs
from PySide6.QtCore import QLockFile, QObject, QTimer, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from playground.api.project import Project
from playground.api.results import ProjectInfo
from playground.app.controller import RunController, WorkerExit
from playground.app.files import FileController
from playground.errors import UserError
from playground.project.autosave import Autosave, AutosaveManifest
from playground.ui.widgets import dialogs
from playground.ui.widgets.dialogs import Button

EDITS_MS, TRAINING_MS = 1000, 20_000
"""How long a change waits to be written."""
_POLL_MS = 50


class LockedAutosave(NamedTuple):
    autosave: Autosave
    lock: QLockFile | None

    def release(self) -> None:
        """Leave it for a later window to offer."""
        if self.lock:
            self.lock.unlock()

    def remove(self) -> None:
        shutil.rmtree(self.autosave.folder, ignore_errors=True)
        self.release()


def users_folder() -> Path:
    return platformdirs.user_state_path("network-playground", appauthor=False) / "recovery"


def _claim(folder: Path) -> QLockFile | None:
    """A lock lasts as long as its process, so only an abandoned folder can be claimed."""
    lock = QLockFile(f"{folder}.lock")
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None


def make_folder(root: Path | None) -> LockedAutosave:
    """Where the usual place cannot be written, a worker can still be replaced."""
    for parent in (root, None):
        with suppress(OSError):
            if parent:
                parent.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix="window-", dir=parent))
            return LockedAutosave(Autosave(folder), _claim(folder))
    raise UserError("There is no folder that can be written to, not even a temporary one.")


class Recovery(QObject):
    """Each window has a folder of its own within `root`, and holds a lock on it.

    An autosave that is being recovered is only read. It goes once this window's own has all of it.
    """

    announced = Signal(str)

    def __init__(
        self,
        root: Path | None,
        own: LockedAutosave,
        run: RunController,
        files: FileController,
        window: QWidget,
    ) -> None:
        super().__init__(window)
        self._root, self._run, self._files, self._window = root, run, files, window
        self._own, self.autosave = own, own.autosave
        self._source: tuple[LockedAutosave, AutosaveManifest] | None = None
        """The autosave whose runs the worker is reading, and its note."""
        self._generation, self._revision = 0, run.revision
        self._left: Autosave | None = None
        """The last that could not be read."""
        self._noted: AutosaveManifest | None = None
        self._complained = self._closed = False
        self._soon = QTimer(self, singleShot=True, interval=EDITS_MS)
        self._later = QTimer(self, singleShot=True, interval=TRAINING_MS)
        self._soon.timeout.connect(self.write)
        self._later.timeout.connect(self._write_runs)
        files.changed.connect(self._schedule)
        files.file_changed.connect(self._begin_again)
        files.about_to_save.connect(self._cover_save)
        run.worker_lost.connect(self._resume)

    def close(self) -> None:
        self._soon.stop()
        self._later.stop()
        self._closed = True
        self._own.remove()
        if self._source:
            self._source[0].release()

    # Writing.

    @property
    def _note(self) -> AutosaveManifest:
        files = self._files
        return AutosaveManifest(
            files.name, files.document, files.path, files.stamp, self._generation
        )

    def _schedule(self) -> None:
        if not self._soon.isActive():
            self._soon.start()

    def _begin_again(self) -> None:
        """Runs that were kept before a save, or for another project, are out of date."""
        self._generation, self._revision = self._generation + 1, self._files.saved_revision
        self.write()

    def _cover_save(self) -> None:
        """Should the window die before it hears that the save is done, it cannot trust the file."""
        self._revision = -1
        self.write()

    def write(self) -> None:
        if self._run.is_opening or self._closed or self._source:
            return
        if not self._files.is_modified:
            self.autosave.clear()
            self._noted = None
            return
        try:
            if (note := self._note) != self._noted:
                self.autosave.write(note)
                self._noted = note
        except OSError as error:
            self._complain(f"Cannot write in {self.autosave.folder}. {error.strerror}.")
        if self._run.revision != self._revision:
            self._write_runs()
        elif self._run.is_running and not self._later.isActive():
            self._later.start()

    def _write_runs(self) -> None:
        busy = self._run.is_opening or self._source
        if self._run.connection.transport.is_alive and not busy and self._files.is_modified:
            self._revision = self._run.revision
            self._run.request(
                Project.autosave,
                self.autosave.runs_file(self._generation),
                on_failure=lambda failure: self._complain(failure.message),
            )
            if self._run.is_running:
                self._later.start()

    def _complain(self, why: str) -> None:
        if not self._complained:
            self._complained = True
            dialogs.show_message(self._window, "Your work is not being autosaved.", why)

    # Reading.

    def _resume(self, exit: WorkerExit) -> None:
        """The worker has died, perhaps in the middle of reading an autosave."""
        why, again = exit.reason, self._source is not None or not exit.restarts
        if self._source is None and self.autosave.latest_runs(note := self._note):
            self._source = self._own, note
        if self._source and not again:
            self._read_runs()
            self._files.report_loss(why, resuming=True)
            return
        source = self._source
        self._run.show_document(self._files.document)
        box = self._files.report_loss(why + self._give_up(), resuming=False)
        if source and (left := self._left):
            retry = box.addButton("Try the Last Save Again", QMessageBox.ButtonRole.ActionRole)
            retry.clicked.connect(lambda: self._take(left))

    def _read_runs(self) -> None:
        assert self._source
        (claimed, note) = self._source
        runs_file = claimed.autosave.latest_runs(note)
        assert runs_file
        self._run.recover(
            runs_file,
            note.document,
            self._on_recovered,
            lambda failure: self._files.report_untrained(failure.message + self._give_up()),
        )

    def _on_recovered(self, project: ProjectInfo) -> None:
        self._finish_recovery()
        self.announced.emit(f"The run is back at step {project.step:,}.")

    def _give_up(self) -> str:
        """Keep the autosave that could not be read out of harm's way. Returns words that say so."""
        if self._source is None:
            return ""
        (claimed, note), self._source, self._left = self._source, None, None
        self._schedule()
        if claimed is self._own:  # This window goes on writing there.
            try:
                claimed = make_folder(self._root)
                claimed.autosave.copy_data(self.autosave)
                claimed.autosave.copy_work(self.autosave, note, note.generation)
            except (OSError, UserError):
                self._closed = True
                return f" The autosave is in {self.autosave.folder}, and autosaving has stopped."
            self._generation += 1
        claimed.release()
        self._left = claimed.autosave
        return f" The autosave is kept in {claimed.autosave.folder}, and will be offered again."

    def _finish_recovery(self) -> None:
        if self._source is None:
            return
        (claimed, note), self._source = self._source, None
        if claimed is not self._own:
            self._generation, self._revision = self._generation + 1, self._run.revision
            self._noted = replace(note, generation=self._generation)
            try:
                self.autosave.copy_work(claimed.autosave, self._noted, note.generation)
            except OSError:
                claimed.release()
                self._noted, self._revision = None, -1
            else:
                claimed.remove()
        self._schedule()

    def offer(self) -> None:
        """Ask about the latest work that another window left behind, if there is any."""
        if self._run.is_opening:  # The project would arrive on top of what was recovered.
            QTimer.singleShot(_POLL_MS, self, self.offer)
            return
        left = [Autosave(each) for each in self._root.glob("window-*/")] if self._root else []
        for other in sorted(left, key=lambda each: each.written_at or 0, reverse=True):
            if other.folder == self.autosave.folder or (lock := _claim(other.folder)) is None:
                continue
            if (written := other.written_at) is None:
                LockedAutosave(other, lock).remove()
                continue
            with suppress(UserError):  # It may be of a later release.
                self._ask(LockedAutosave(other, lock), other.read(), written)
                return

    def _ask(self, other: LockedAutosave, note: AutosaveManifest, written: float) -> None:
        def discard() -> None:
            other.remove()
            QTimer.singleShot(0, self, self.offer)

        when = datetime.fromtimestamp(written).astimezone()
        box = dialogs.ask_question(
            self._window,
            f"Recover {note.name}?",
            f"A window closed unexpectedly, with unsaved work from {when:%Y-%m-%d, %H:%M}.",
            {Button.Yes: lambda: self._recover(other, note), Button.Discard: discard},
        )
        box.button(Button.Yes).setText("Recover")
        box.button(Button.Cancel).setText("Not Now")
        box.rejected.connect(lambda: other.release())

    def _take(self, left: Autosave) -> None:
        """Unless another window has."""
        if lock := _claim(left.folder):
            with suppress(UserError):
                self._recover(LockedAutosave(left, lock), left.read())

    def _recover(self, other: LockedAutosave, note: AutosaveManifest) -> None:
        self._source = other, note
        try:
            self.autosave.copy_data(other.autosave)
        except OSError as error:
            why = f"Cannot write in {self.autosave.folder}. {error.strerror}."
            dialogs.show_message(
                self._window, f"{note.name} was not recovered.", why + self._give_up()
            )
            return
        self._files.take_over(note.document, note.name, note.path, note.stamp)
        if other.autosave.latest_runs(note):
            self._read_runs()
            return
        self._finish_recovery()
        if note.path:
            self._files.report_untrained(f"{note.path} has changed or gone since it was saved.")
