"""`playground watch`: running a training script unchanged, and reporting on its training."""

import atexit
import json
import os
import sys
import threading
from argparse import Namespace
from concurrent.futures import thread as thread_pools
from contextlib import suppress
from pathlib import Path

from engine.utils.files import file_stamp
from playground.attach import window
from playground.attach.ending import SavedCapture, explain_no_steps, save_at_end, summarize
from playground.attach.script import Script
from playground.attach.watcher import Watcher
from playground.cli.outputs import check_output
from playground.cli.report import Report, print_notice
from playground.errors import UserError
from playground.project import check_savable
from playground.training.records import finite_or_none


class WatchCommand:
    """All that can be refused is checked at once, before the script starts."""

    def __init__(self, args: Namespace) -> None:
        arguments = args.script[1:] if args.script[:1] == ["--"] else args.script
        if not arguments:
            raise UserError("Name the script to watch: playground watch train.py")
        self._args, self._script = args, Script(arguments)
        # The script may change its folder.
        self._save, self._folder = args.save and args.save.absolute(), Path.cwd()
        self._stamp = file_stamp(args.save) if args.save and args.force else ""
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
        with self._watcher.guarded():
            window.finish(self._watcher, error)
        with suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
        saved = save_at_end(self._watcher, self._save, self._stamp, self._folder)
        report = _report(self._watcher, saved)
        sys.stderr = sys.__stderr__ or sys.stderr  # The script may have sent it to a log.
        print_notice(*(report.lines if output is None else saved.messages))
        if output is not None:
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


def _report(watcher: Watcher, saved: SavedCapture) -> Report:
    loss, findings = finite_or_none(watcher.loss), watcher.findings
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
        "saved": saved.path and str(saved.path),
        "notes": [*explain_no_steps(watcher), *saved.messages],
        "fault": watcher.fault or None,
    }
    return Report([*summarize(watcher), *saved.messages], content)
