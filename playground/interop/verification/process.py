"""Running `examiner.py` in a process of its own, which may crash or hang."""

import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from playground.interop.verification import verify_runner
from playground.interop.verification.verify_runner import INCONCLUSIVE, NamedValues

TIMEOUT = 600
"""Seconds, after which the checking process is taken to have hung."""


def run_in_subprocess(target: str, folder: Path, asked: NamedValues) -> NamedValues:
    with tempfile.TemporaryDirectory() as scratch:
        question, answer, stage, log = (
            Path(scratch, name) for name in ("question.npz", "answer.npz", "stage.txt", "log")
        )
        np.savez(question, **asked)
        stage.write_text("starting")
        paths = map(str, (folder.resolve(), question, answer, stage))
        status = _run([sys.executable, "-P", verify_runner.__file__, target, *paths], log)
        if status == 0 and answer.exists():
            with np.load(answer) as found:
                return dict(found)
        last_words = " ".join(log.read_text(errors="replace").split())[-300:]
        ending = f"the checking process {_describe_exit(status)} while {stage.read_text()}."
        return {INCONCLUSIVE: f"{ending} {last_words}"}


def _run(command: list[str], log: Path) -> int | None:
    """Its exit status, or None if it timed out."""
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output) as child,
    ):
        try:
            return child.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            return None
        finally:
            child.kill()


def _describe_exit(status: int | None) -> str:
    if status is None:
        return f"was stopped after {TIMEOUT} seconds"
    with suppress(ValueError):
        name = signal.Signals(-status).name
        if name == "SIGKILL":
            return "was killed, perhaps for lack of memory,"
        return f"was ended by {name}"
    return f"exited with status {status}"
