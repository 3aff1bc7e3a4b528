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

from benchmarks.driving import line
from playground.project import examples, open_project, save_project
from playground.training.replay.log import SavedRun

EDITS_S, TRAINING_S = 5, 30
_LONG_EVERY = 25
"""One life in so many never saves, and lasts long enough to need the autosaves of its training."""


class Event(NamedTuple):
    time: float
    what: str
    edits: int
    step: int

    @staticmethod
    def parse(text: str) -> "Event":
        when, what, edits, step = text.split()
        return Event(float(when), what, int(edits), int(step))


def live(folder: Path, seconds: float, save_chance: float, *, in_save: bool) -> list[Event]:
    """What one window did, ending with its death and that of its training process."""
    command = [sys.executable, "-m", "benchmarks.victim", str(folder), str(save_chance)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as victim:
        assert victim.stdout
        try:
            events = [Event.parse(victim.stdout.readline())]
            while in_save and events[-1].what != "saving":
                events.append(Event.parse(victim.stdout.readline()))
            time.sleep(seconds)
        finally:
            os.killpg(victim.pid, signal.SIGKILL)
        died = time.time()
        events += map(Event.parse, victim.stdout)
    return [*events, events[-1]._replace(time=died)]


def seconds_lost(life: list[Event], recovered: Event, field: str) -> float:
    """From the first thing that was done and not recovered. Earlier lives' work is all due."""
    kept = getattr(recovered, field)
    if kept < getattr(life[0], field):
        return float("inf")
    return life[-1].time - next((x for x in life if getattr(x, field) > kept), life[-1]).time


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--example", default="lenet-fashion")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance, lives = random.Random(options.seed), []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "work.playground"
        save_project(file, SavedRun(examples.load(options.example)))
        for count in range(1, options.kills + 1):
            if count % _LONG_EVERY == 0:
                lives.append(live(file.parent, chance.uniform(32, 45), 0, in_save=False))
            elif count % 2:
                lives.append(live(file.parent, chance.uniform(0, 3), 0.15, in_save=False))
            else:
                lives.append(live(file.parent, chance.uniform(0, 0.3), 0.5, in_save=True))
            open_project(str(file))
        starts = [life[0] for life in [*lives[1:], live(file.parent, 0, 0, in_save=False)]]
    edits, training = (
        max(seconds_lost(life, start, field) for life, start in zip(lives, starts, strict=True))
        for field in ("edits", "step")
    )
    in_saves = sum(life[-1].what == "saving" for life in lives)
    verdicts = [
        line("kills, of which during a save", f"{len(lives)}, {in_saves}"),
        line("edits and steps at the end", f"{starts[-1].edits:,}, {starts[-1].step:,}"),
        line("most edits lost", f"{edits:.1f} s", f"≤ {EDITS_S} s", edits <= EDITS_S),
        line(
            "most training lost", f"{training:.1f} s", f"≤ {TRAINING_S} s", training <= TRAINING_S
        ),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
