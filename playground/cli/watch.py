"""`playground watch`: running a training script unchanged, and reporting on its training."""

import atexit
import json
import os
import sys
import threading
from argparse import Namespace
from concurrent.futures import thread as thread_pools
from contextlib import suppress

from playground.attach import window
from playground.attach.script import Script
from playground.attach.watcher import Watcher
from playground.cli.outputs import check_output
from playground.cli.report import Report, finite_or_none, print_notice
from playground.errors import UserError
from playground.project import check_savable
from playground.text import format_count


class WatchCommand:
    """All that can be refused is checked at once, before the script starts."""

    def __init__(self, args: Namespace) -> None:
        arguments = args.script[1:] if args.script[:1] == ["--"] else args.script
        if not arguments:
            raise UserError("Name the script to watch: playground watch train.py")
        self._args, self._script = args, Script(arguments)
        self._save = args.save and args.save.absolute()
        if self._save:
            check_output(args.save, [self._script.path], replaceable=args.force)
            check_savable(args.save)
        self._watcher = Watcher(self._script.path.name)
        if not args.no_window:
            window.open_window(self._watcher)

    def run(self) -> int:
        """Run the script and report. Whatever ends the script ends this process in the same way."""
        pid, output = os.getpid(), _divert_output() if self._args.json else None
        self._script.set_up(on_engine=self._args.engine)
        self._watcher.start()
        error = self._script.run()
        if os.getpid() == pid:  # A child that the script forked comes back here too.
            if _has_working_threads():
                atexit.register(self._conclude, error, output)
            else:
                self._conclude(error, output)
        if isinstance(error, KeyboardInterrupt):
            sys.excepthook = lambda *_: None  # The traceback has been printed.
        if isinstance(error, SystemExit | KeyboardInterrupt):
            raise error
        return 1 if error else 0

    def _conclude(self, error: BaseException | None, output: int | None) -> None:
        self._watcher.finish()
        window.finish(self._watcher, error)
        with suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
        report = _report(self._watcher)
        if output is None:
            print_notice(*report.lines)
        else:
            with suppress(BrokenPipeError), os.fdopen(output, "w", encoding="ascii") as stream:
                print(json.dumps(report.content, allow_nan=False), file=stream)


def _divert_output() -> int:
    """Send standard output to standard error for good. Returns a descriptor of the original."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    return original


def _has_working_threads() -> bool:
    """Whether Python will wait for a thread that may still train. A pool's only wait for work."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    return any(not x.daemon and x not in thread_pools._threads_queues for x in others)


def _report(watcher: Watcher) -> Report:
    loss, findings = finite_or_none(watcher.loss), watcher.findings
    lines = [f"Watched {format_count(watcher.step, 'step')} of {watcher.title}."]
    if watcher.loss is not None:
        lines[0] += f" The last loss was {watcher.loss:.4g}."
    lines += [f"{x.title} ({x.layer}). {x.evidence} {x.advice}" for x in findings]
    if watcher.fault:
        lines += ["Watching stopped early, because of an error of its own:"]
        lines += watcher.fault.splitlines()
    content = {
        "steps": watcher.step,
        "loss": loss,
        "library": watcher.library,
        "parameters": [
            {"name": x.name, "shape": x.shape, "grad_norm": finite_or_none(x.grad_norm)}
            for x in watcher.parameters
        ],
        "findings": [
            {"title": x.title, "layer": x.layer, "kind": x.diagnosis.name.lower(), "step": x.step}
            | {"evidence": x.evidence, "advice": x.advice}
            | {"file": x.line and x.line.file, "line": x.line and x.line.number}
            for x in findings
        ],
        "fault": watcher.fault or None,
    }
    return Report(lines, content)
