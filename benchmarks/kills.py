"""Kill the app at random moments, and see what the next start recovers. Needs POSIX signals."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.driving import print_row
from playground.project import examples, open_project, save_project
from playground.training.replay.log import SavedRun

EDITS_S, TRAINING_S = 5, 30
_LONG_EVERY = 25
"""One window in so many never saves, and lasts long enough to need autosaves of its training."""


class Event(NamedTuple):
    """One line that `kill_target` printed."""

    time: float
    what: str
    edits: int
    step: int

    @staticmethod
    def parse(text: str) -> "Event":
        when, what, edits, step = text.split()
        return Event(float(when), what, int(edits), int(step))


def run_and_kill(folder: Path, seconds: float, save_chance: float, *, in_save: bool) -> list[Event]:
    """Start a window, kill it and its worker after a time, and return its events."""
    command = [sys.executable, "-m", "benchmarks.kill_target", str(folder), str(save_chance)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as window:
        assert window.stdout
        try:
            events = [Event.parse(window.stdout.readline())]
            while in_save and events[-1].what != "saving":
                events.append(Event.parse(window.stdout.readline()))
            time.sleep(seconds)
        finally:
            os.killpg(window.pid, signal.SIGKILL)
        died = time.time()
        events += map(Event.parse, window.stdout)
    return [*events, events[-1]._replace(time=died)]


def seconds_lost(log: list[Event], recovered: Event, field: str) -> float:
    """The seconds from the first work that was not recovered to the kill.

    It is infinite if even work from before this window is missing.
    """
    kept = getattr(recovered, field)
    if kept < getattr(log[0], field):
        return float("inf")
    return log[-1].time - next((x for x in log if getattr(x, field) > kept), log[-1]).time


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--example", default="lenet-fashion")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, logs = random.Random(options.seed), []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "work.playground"
        save_project(file, SavedRun(examples.load(options.example)))
        for count in range(1, options.kills + 1):
            if count % _LONG_EVERY == 0:
                logs.append(run_and_kill(file.parent, rng.uniform(32, 45), 0, in_save=False))
            elif count % 2:
                logs.append(run_and_kill(file.parent, rng.uniform(0, 3), 0.15, in_save=False))
            else:
                logs.append(run_and_kill(file.parent, rng.uniform(0, 0.3), 0.5, in_save=True))
            open_project(str(file))
        starts = [log[0] for log in [*logs[1:], run_and_kill(file.parent, 0, 0, in_save=False)]]
    edits, training = (
        max(seconds_lost(log, start, field) for log, start in zip(logs, starts, strict=True))
        for field in ("edits", "step")
    )
    in_saves = sum(log[-1].what == "saving" for log in logs)
    passes = [
        print_row("kills, of which during a save", f"{len(logs)}, {in_saves}"),
        print_row("edits and steps at the end", f"{starts[-1].edits:,}, {starts[-1].step:,}"),
        print_row("most edits lost", f"{edits:.1f} s", f"≤ {EDITS_S} s", edits <= EDITS_S),
        print_row(
            "most training lost", f"{training:.1f} s", f"≤ {TRAINING_S} s", training <= TRAINING_S
        ),
    ]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
