"""The folders that windows autosave into. Each window holds a lock on its own."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from playground.errors import UserError
from playground.project.autosave import Autosave

Unlock = Callable[[], object]


class LockedAutosave(NamedTuple):
    """An autosave that no other window will offer to recover until it is released."""

    autosave: Autosave
    release: Unlock

    def remove(self) -> None:
        shutil.rmtree(self.autosave.folder, ignore_errors=True)
        self.release()


class AutosaveStore(NamedTuple):
    """The place where autosaves are kept, and the means of locking them."""

    root: Path | None
    """None for temporary folders, which no later window can find."""
    try_lock: Callable[[Path], Unlock | None]
    """Takes a lock file for as long as this process lives. Returns None if another has it."""

    def create(self) -> LockedAutosave:
        """Make a new folder. A temporary one will do, for the worker can still be replaced."""
        for parent in (self.root, None):
            with suppress(OSError):
                if parent:
                    parent.mkdir(parents=True, exist_ok=True)
                autosave = Autosave(Path(tempfile.mkdtemp(prefix="window-", dir=parent)))
                return self.claim(autosave) or LockedAutosave(autosave, lambda: None)
        raise UserError("There is no folder that can be written to, not even a temporary one.")

    def claim(self, autosave: Autosave) -> LockedAutosave | None:
        """Lock an autosave, unless a window that is still open has it."""
        unlock = self.try_lock(Path(f"{autosave.folder}.lock"))
        return None if unlock is None else LockedAutosave(autosave, unlock)

    def abandoned(self) -> Iterator[LockedAutosave]:
        """Claim the autosaves of windows that have died, one at a time, the latest first."""
        autosaves = map(Autosave, self.root.glob("window-*/") if self.root else ())
        latest_first = sorted(autosaves, key=lambda each: each.written_at or 0, reverse=True)
        return filter(None, map(self.claim, latest_first))
