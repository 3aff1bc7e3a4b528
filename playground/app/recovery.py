"""Autosaves unsaved work, and recovers it after the window or the worker has died."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from playground.api.project import Project
from playground.api.results import ProjectInfo
from playground.app.autosave_store import AutosaveStore, LockedAutosave
from playground.app.controller import RunController
from playground.app.dialogs import Dialogs, Question
from playground.app.events import Signal, TimerFactory
from playground.app.files import FileController
from playground.app.state import WorkerExit
from playground.errors import UserError
from playground.project.autosave import Autosave, AutosaveManifest

EDITS_MS, TRAINING_MS = 1000, 20_000
"""How long an edit, and how long training, waits to be autosaved."""
_OFFER_MS = 50
_WORKER_ENDED = "The training process has ended."


class Recovery:
    """Times the autosaves into this window's own folder, and restores from any folder.

    An autosave that is being recovered is only read. It is removed once this window's own folder
    has a copy of all of it. A generation numbers the runs files: it goes up when older ones stop
    matching the document, as after a save.
    """

    def __init__(
        self,
        store: AutosaveStore,
        own: LockedAutosave,
        run: RunController,
        files: FileController,
        dialogs: Dialogs,
        make_timer: TimerFactory,
    ) -> None:
        self.announced = Signal[str]()
        self.autosave = own.autosave
        self._store, self._own = store, own
        self._run, self._files, self._dialogs = run, files, dialogs
        self._recovering: tuple[LockedAutosave, AutosaveManifest] | None = None
        """The autosave whose runs the worker is reading."""
        self._generation, self._written_revision = 0, run.revision
        self._written_manifest: AutosaveManifest | None = None
        self._has_warned = self._is_stopped = False
        self._edit_timer = make_timer(EDITS_MS, self.write)
        self._training_timer = make_timer(TRAINING_MS, self._write_runs)
        self._offer_timer = make_timer(_OFFER_MS, self.offer)
        files.changed.connect(self._schedule)
        files.file_changed.connect(self._start_generation)
        files.about_to_save.connect(self._write_before_save)
        run.worker_lost.connect(self._on_worker_lost)

    def close(self) -> None:
        """Stop autosaving, and delete this window's autosave."""
        for timer in (self._edit_timer, self._training_timer, self._offer_timer):
            timer.stop()
        self._is_stopped = True
        self._own.remove()
        if self._recovering:
            self._recovering[0].release()

    # Writing

    def write(self) -> None:
        """Bring the autosave up to date now."""
        if self._run.is_opening or self._is_stopped or self._recovering:
            return
        if not self._files.is_modified:
            self.autosave.clear()
            self._written_manifest = None
            return
        try:
            if (manifest := self._manifest()) != self._written_manifest:
                self.autosave.write(manifest)
                self._written_manifest = manifest
        except OSError as error:
            self._warn(f"Cannot write in {self.autosave.folder}. {error.strerror}.")
        if self._run.revision != self._written_revision:
            self._write_runs()
        elif self._run.is_running and not self._training_timer.isActive():
            self._training_timer.start()

    def _manifest(self) -> AutosaveManifest:
        files, generation = self._files, self._generation
        return AutosaveManifest(files.name, files.document, files.path, files.stamp, generation)

    def _schedule(self) -> None:
        if not self._edit_timer.isActive():
            self._edit_timer.start()

    def _start_generation(self) -> None:
        self._generation, self._written_revision = self._generation + 1, self._files.saved_revision
        self.write()

    def _write_before_save(self) -> None:
        """If the window dies before it hears that a save is done, it cannot trust the file."""
        self._written_revision = -1
        self.write()

    def _write_runs(self) -> None:
        run, path = self._run, self.autosave.runs_file(self._generation)
        is_loading = run.is_opening or self._recovering
        if run.connection.transport.is_alive and not is_loading and self._files.is_modified:
            self._written_revision = run.revision
            run.request(Project.autosave, path, on_failure=lambda error: self._warn(error.message))
            if run.is_running:
                self._training_timer.start()

    def _warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            self._dialogs.show_message("Your work is not being autosaved.", reason)

    # Recovering

    def offer(self) -> None:
        """Offer to recover the latest work that another window left behind, if there is any."""
        if self._run.is_opening:  # The project would arrive on top of what was recovered.
            self._offer_timer.start()
            return
        for other in self._store.abandoned():
            if other.autosave == self.autosave:  # Its lock could not be taken at the start.
                continue
            if (written_at := other.autosave.written_at) is None:
                other.remove()
                continue
            with suppress(UserError):  # It may be from a later release.
                self._ask_to_recover(other, other.autosave.read(), written_at)
                return

    def _ask_to_recover(self, other: LockedAutosave, manifest: AutosaveManifest, at: float) -> None:
        def discard() -> None:
            other.remove()
            self._offer_timer.start()

        time = datetime.fromtimestamp(at).astimezone()
        detail = f"A window closed unexpectedly, with unsaved work from {time:%Y-%m-%d, %H:%M}."
        answers = {"Recover": lambda: self._recover(other, manifest), "Discard": discard}
        text = f"Recover {manifest.name}?"
        self._dialogs.ask(Question(text, detail, answers, "Not Now", on_cancel=other.release))

    def take_over(self, autosave: Autosave) -> None:
        """Recover an autosave without asking."""
        if other := self._store.claim(autosave):  # Another window may have taken it meanwhile.
            with suppress(UserError):
                self._recover(other, autosave.read())

    def _recover(self, other: LockedAutosave, manifest: AutosaveManifest) -> None:
        self._recovering = other, manifest
        try:
            self.autosave.copy_data(other.autosave)
        except OSError as error:
            reason = f"Cannot write in {self.autosave.folder}. {error.strerror}."
            text = f"{manifest.name} was not recovered."
            self._dialogs.show_message(text, reason + self._set_aside()[1])
            return
        self._files.take_over(manifest.document, manifest.name, manifest.path, manifest.stamp)
        if not self._read_runs(other, manifest):
            self._finish_recovery()
            if manifest.path:
                self._report_untrained(f"{manifest.path} has changed or gone since it was saved.")

    def _on_worker_lost(self, exit: WorkerExit) -> None:
        # A worker that died while it read an autosave would die of it again.
        may_read = self._recovering is None and exit.restarts
        if self._recovering is None and self.autosave.latest_runs(manifest := self._manifest()):
            self._recovering = self._own, manifest
        kept = "Your network and settings are kept, and training"
        unfinished = self._files.abandon_writes()
        if self._recovering and may_read and self._read_runs(*self._recovering):
            detail = f"{exit.reason} {kept} goes back to where it was last saved or autosaved."
            self._dialogs.show_message(_WORKER_ENDED, detail + unfinished)
            return
        self._run.show_document(self._files.document)
        autosave, whereabouts = self._set_aside()
        detail = f"{exit.reason}{whereabouts} {kept} starts again from step 0.{unfinished}"
        if self._files.path:
            detail += f" To get the saved weights back, open {self._files.path.name}."
        self._files.forget_path()
        retry = {"Try the Last Save Again": partial(self.take_over, autosave)} if autosave else {}
        self._dialogs.ask(Question(_WORKER_ENDED, detail, retry, "OK", defaults_to_cancel=True))

    def _read_runs(self, source: LockedAutosave, manifest: AutosaveManifest) -> bool:
        """Have the worker read an autosave's runs. Returns whether there are any."""

        def done(info: ProjectInfo) -> None:
            self._finish_recovery()
            self.announced.emit(f"The run is back at step {info.step:,}.")

        if path := source.autosave.latest_runs(manifest):
            self._run.recover(
                path, manifest.document, done,
                lambda failure: self._report_untrained(failure.message + self._set_aside()[1]),
            )  # fmt: skip
        return path is not None

    def _report_untrained(self, reason: str) -> None:
        self._files.forget_path()
        self._dialogs.show_message("Training starts again from step 0.", reason)

    def _set_aside(self) -> tuple[Autosave | None, str]:
        """Keep an autosave that could not be read for later. Returns it, and a sentence on it."""
        if self._recovering is None:
            return None, ""
        (source, manifest), self._recovering = self._recovering, None
        self._schedule()
        if source is self._own:  # This window goes on writing there, so the autosave is copied.
            try:
                source = self._store.create()
                source.autosave.copy_data(self.autosave)
                source.autosave.copy_work(self.autosave, manifest, manifest.generation)
            except (OSError, UserError):
                self._is_stopped, folder = True, self.autosave.folder
                return None, f" The autosave is in {folder}, and autosaving has stopped."
            self._generation += 1
        source.release()
        folder = source.autosave.folder
        return source.autosave, f" The autosave is kept in {folder}, and will be offered again."

    def _finish_recovery(self) -> None:
        if self._recovering is None:
            return
        (source, manifest), self._recovering = self._recovering, None
        if source is not self._own:
            self._generation, self._written_revision = self._generation + 1, self._run.revision
            self._written_manifest = copy = replace(manifest, generation=self._generation)
            try:
                self.autosave.copy_work(source.autosave, copy, manifest.generation)
            except OSError:
                source.release()
                self._written_manifest, self._written_revision = None, -1
            else:
                source.remove()
        self._schedule()
