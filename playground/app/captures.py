"""Keeps the captures of a watched script until a window of their own has them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from playground.app.autosave_store import AutosaveStore, LockedAutosave
from playground.app.dialogs import Action, Dialogs, Question
from playground.app.events import Signal
from playground.app.script import ScriptController
from playground.attach.recording import Capture
from playground.errors import UserError
from playground.project.autosave import AutosaveManifest
from playground.worker.protocol import Failure

Launcher = Callable[[Path, Action], object]
"""Opens a window on the autosave in a folder. It calls back if that window's process fails."""


class Captures:
    """Writes each capture as an autosave, which a new window then recovers as unsaved work.

    So whichever process dies, the next start of the app offers the capture again.
    """

    def __init__(
        self, run: ScriptController, store: AutosaveStore, dialogs: Dialogs, launch: Launcher
    ) -> None:
        self.changed = Signal[()]()
        self.announced = Signal[str]()
        self.is_capturing = False
        self.offered: Capture | None = None
        """The capture that the script made by itself at its first NaN."""
        self._unopened: LockedAutosave | None = None
        self._was_opened = False
        self._run, self._store, self._dialogs, self._launch = run, store, dialogs, launch
        run.captured.connect(self._offer)

    def capture(self) -> None:
        """Open the script's present state. The script answers after its next step."""

        def done(result: Capture | Failure) -> None:
            self.is_capturing = False
            self.changed.emit()
            if isinstance(result, Failure):
                self._dialogs.show_message("Nothing could be captured.", result.message)
            elif kept := self._keep(result):
                self._open(kept, result)

        self.is_capturing = True
        self.changed.emit()
        self._run.capture(done)

    def open_offered(self) -> None:
        if self.offered and (kept := self._unopened or self._keep(self.offered)):
            self._unopened, self._was_opened = None, True
            self._open(kept, self.offered)

    @property
    def has_unseen(self) -> bool:
        return self.is_capturing or (self.offered is not None and not self._was_opened)

    def confirm_close(self, then: Action) -> None:
        """Ask what is to become of the capture that has not been seen, and then call `then`."""

        def discard() -> None:
            if self._unopened:
                self._unopened.remove()
            then()

        def open_it() -> None:
            self.open_offered()
            if self._was_opened:
                then()

        if self.offered and not self._was_opened:
            text = f"Open the capture of step {self.offered.step:,} before you close?"
            detail = "It holds the weights and the batch that gave the first NaN."
            self._dialogs.ask(Question(text, detail, {"Open": open_it, "Discard": discard}))
        else:
            detail = "The script makes it when its present step is done."
            answers = {"Close Anyway": then}
            self._dialogs.ask(Question("A capture is on its way.", detail, answers, "Wait", True))

    def _offer(self, capture: Capture) -> None:
        self.offered, self._unopened = capture, self._keep(capture)
        self.changed.emit()

    def _keep(self, capture: Capture) -> LockedAutosave | None:
        name, kept = f"{Path(self._run.title).stem}, step {capture.step}", None
        try:
            kept = self._store.create()
            kept.autosave.runs_file(0).write_bytes(capture.content)
            kept.autosave.write(AutosaveManifest(name, capture.document, None, "", 0))
        except (OSError, UserError) as error:
            if kept:
                kept.remove()
            self._dialogs.show_message("The capture could not be written.", str(error))
            return None
        return kept

    def _open(self, kept: LockedAutosave, capture: Capture) -> None:
        detail = "Start `playground`, and it will offer to recover the capture."
        report = partial(self._dialogs.show_message, "The capture's window has failed.", detail)
        kept.release()
        self._launch(kept.autosave.folder, report)
        self.announced.emit(f"Opening step {capture.step:,} in a window of its own…")
