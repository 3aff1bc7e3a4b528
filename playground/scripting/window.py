"""A window on a copy of a project, in a process of its own.

Qt in the script's own process would need its main thread, which a notebook cannot give up, and
would end with the script.
"""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from playground.api.project import Project
from playground.errors import UserError, require_display

_OPENED = b"The project is open."


def show_copy(project: Project, name: str, *, wait: bool) -> None:
    """Return when the window has read the project, or with `wait`, when it has been closed."""
    require_display()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        project.save_copy(path := Path(folder, "copy.playground"))
        # Its own session keeps an interrupt or a restart of a notebook from reaching it. And with
        # none of our streams, it keeps nothing waiting that reads the script's output.
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(path), name],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )  # fmt: skip
        threading.Thread(target=child.wait, daemon=True).start()
        assert child.stdout is not None
        with child.stdout:
            has_opened = any(line.strip() == _OPENED for line in child.stdout)
        if not has_opened:
            log.seek(0)
            last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise UserError(
                last.removeprefix("playground: ") or "The window could not open the project."
            )
    if wait:
        child.wait()


def _main(path: str, name: str) -> int:
    from playground.ui.shell import application

    def report(has_opened: bool) -> None:
        if has_opened:
            os.write(sys.stdout.fileno(), b"\n" + _OPENED + b"\n")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nothing reads the pipe any more.

    window = application.open_window(lambda files: files.open_copy(Path(path), name, report))
    return application.run(window, offers_recovery=False)


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
