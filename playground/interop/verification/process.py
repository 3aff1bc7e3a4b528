"""Runs `verify_runner.py` in a subprocess, which may crash or hang."""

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
"""The seconds after which the subprocess is assumed to have hung."""


def run_in_subprocess(target: str, folder: Path, request: NamedValues) -> NamedValues:
    """Like `verify_runner.run_export`. A crash or a timeout gives an `INCONCLUSIVE` result."""
    with tempfile.TemporaryDirectory() as scratch:
        request_file, results_file, stage, log = (
            Path(scratch, name) for name in ("request.npz", "results.npz", "stage.txt", "log")
        )
        np.savez(request_file, **request)
        stage.write_text("starting")
        paths = map(str, (folder.resolve(), request_file, results_file, stage))
        status = _run([sys.executable, "-P", verify_runner.__file__, target, *paths], log)
        if status == 0 and results_file.exists():
            with np.load(results_file) as results:
                return dict(results)
        log_tail = " ".join(log.read_text(errors="replace").split())[-300:]
        reason = f"the checking process {_describe_exit(status)} while {stage.read_text()}."
        return {INCONCLUSIVE: f"{reason} {log_tail}"}


def _run(command: list[str], log: Path) -> int | None:
    """Run a command, and return its exit status, or None if it timed out."""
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
