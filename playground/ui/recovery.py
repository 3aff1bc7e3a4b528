"""Keeps unsaved work on disk, and brings it back after the window or the worker has died."""

import shutil
import tempfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import platformdirs
from PySide6.QtCore import QLockFile, QObject, QTimer, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from playground.errors import UserError
from playground.project.autosave import Autosave, Note
from playground.ui import dialogs
from playground.ui.dialogs import Button
from playground.ui.files import Files
from playground.ui.run import Run
from playground.worker import messages as m

EDITS_MS, TRAINING_MS = 1000, 20_000
"""How long a change waits to be written."""
_POLL_MS = 50


def users_folder() -> Path:
    return platformdirs.user_state_path("network-playground", appauthor=False) / "recovery"


def _claim(folder: Path) -> QLockFile | None:
    """A lock lasts as long as its process, so only an abandoned folder can be claimed."""
    lock = QLockFile(f"{folder}.lock")
    lock.setStaleLockTime(0)
    return lock if lock.tryLock(0) else None


class Recovery(QObject):
    """Each window has a folder of its own within `root`, and holds a lock on it."""

    announced = Signal(str)

    def __init__(self, root: Path | None, run: Run, files: Files, window: QWidget) -> None:
        super().__init__(window)
        self._root, self._run, self._files, self._window = root, run, files, window
        self.autosave, self._lock = self._make_folder()
        self._generation, self._revision = 0, run.revision
        self._noted: Note | None = None
        self._complained = self._closed = False
        self._soon = QTimer(self, singleShot=True, interval=EDITS_MS)
        self._later = QTimer(self, singleShot=True, interval=TRAINING_MS)
        self._soon.timeout.connect(self.write)
        self._later.timeout.connect(self._write_runs)
        files.changed.connect(self._schedule)
        files.settled.connect(self._begin_again)
        files.about_to_save.connect(self._cover_save)
        run.lost.connect(self._resume)
        run.replied.connect(self._on_reply)

    def _make_folder(self) -> tuple[Autosave, QLockFile | None]:
        """Where the usual place cannot be written, a worker can still be replaced."""
        for root in (self._root, None):
            with suppress(OSError):
                if root:
                    root.mkdir(parents=True, exist_ok=True)
                folder = Path(tempfile.mkdtemp(prefix="window-", dir=root))
                return Autosave(folder), _claim(folder)
        raise UserError("There is no folder that can be written to, not even a temporary one.")

    def close(self) -> None:
        self._soon.stop()
        self._later.stop()
        self._closed = True
        _remove(self.autosave, self._lock)

    # Writing.

    @property
    def _note(self) -> Note:
        files = self._files
        return Note(files.name, files.document, files.path, files.stamp, self._generation)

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
        if self._run.opening or self._closed:
            return
        if not self._files.modified:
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
        elif self._run.running and not self._later.isActive():
            self._later.start()

    def _write_runs(self) -> None:
        if self._run.client.alive and not self._run.opening and self._files.modified:
            self._revision = self._run.revision
            self._run.send(m.Autosave(self.autosave.runs_file(self._generation)), overtakes=False)
            if self._run.running:
                self._later.start()

    def _on_reply(self, reply: m.Reply) -> None:
        match reply:
            case m.Failed(m.Autosave, message):
                self._complain(message)
            case m.Resumed(step):
                self.announced.emit(f"The run is back at step {step:,}.")

    def _complain(self, why: str) -> None:
        if not self._complained:
            self._complained = True
            dialogs.tell(self._window, "Your work is not being autosaved.", why)

    # Reading.

    def _resume(self, why: str) -> None:
        runs, document = self.autosave.latest_runs(self._note), self._files.document
        resuming = runs is not None and self._run.restarts
        self._run.resume(runs if resuming else None, document)
        box = self._files.report_loss(why, resuming=resuming)
        if runs and not resuming:
            again = box.addButton("Try the Last Save Again", QMessageBox.ButtonRole.ActionRole)
            again.clicked.connect(lambda: self._run.resume(runs, document))

    def offer(self) -> None:
        """Ask about the latest work that another window left behind, if there is any."""
        if self._run.opening:  # The project would arrive on top of what was recovered.
            QTimer.singleShot(_POLL_MS, self, self.offer)
            return
        left = [Autosave(each) for each in self._root.glob("window-*/")] if self._root else []
        for other in sorted(left, key=lambda each: each.written_at or 0, reverse=True):
            if other.folder == self.autosave.folder or (lock := _claim(other.folder)) is None:
                continue
            if (written := other.written_at) is None:
                _remove(other, lock)
                continue
            with suppress(UserError):  # It may be of a later release.
                self._ask(other, other.read(), lock, written)
                return

    def _ask(self, other: Autosave, note: Note, lock: QLockFile, written: float) -> None:
        def discard() -> None:
            _remove(other, lock)
            QTimer.singleShot(0, self, self.offer)

        when = datetime.fromtimestamp(written).astimezone()
        box = dialogs.ask(
            self._window,
            f"Recover {note.name}?",
            f"A window closed unexpectedly, with unsaved work from {when:%Y-%m-%d, %H:%M}.",
            {Button.Yes: lambda: self._recover(other, note, lock), Button.Discard: discard},
        )
        box.button(Button.Yes).setText("Recover")
        box.button(Button.Cancel).setText("Not Now")
        box.rejected.connect(lock.unlock)

    def _recover(self, other: Autosave, note: Note, lock: QLockFile) -> None:
        """The other window's folder becomes this one's, so that a second crash loses nothing."""
        _remove(self.autosave, self._lock)
        self.autosave, self._lock, runs = other, lock, other.latest_runs(note)
        self._generation, self._noted = note.generation, note
        self._files.take_over(note.document, note.name, note.path, note.stamp)
        self._revision = self._run.revision
        if runs:
            self._run.resume(runs, note.document)
        elif note.path:
            self._files.report_untrained(f"{note.path} has changed or gone since it was saved.")


def _remove(autosave: Autosave, lock: QLockFile | None) -> None:
    shutil.rmtree(autosave.folder, ignore_errors=True)
    if lock:
        lock.unlock()
