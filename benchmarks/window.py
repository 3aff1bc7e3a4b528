"""Time training in the real window against `playground train`. Exits with 1 on a missed target."""

import argparse
import gc
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import psutil
from PySide6.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer

from benchmarks.driving import pause, print_row
from playground.probes.curves import CurvesProbe
from playground.probes.neurons import NeuronsProbe
from playground.probes.sample import ThumbnailsProbe
from playground.ui.shell.application import create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import Theme

STEPS = {"spiral": 8000, "lenet-fashion": 800}
FRAMES, STALL_MS, MIN_SPEED_FRACTION, IDLE, GROWTH = 25, 100, 0.8, 0.01, 1.25
_ROUNDS, _IDLE_S, _TICK_MS = 3, 3, 5


@dataclass(frozen=True)
class Measurements:
    """The speed of training in the window. The first four fields are counts a second."""

    steps: float
    frames: float
    plots: float
    pictures: float
    stall_ms: float
    frame_ms: float
    """The window's own processor time."""


class WindowBenchmark(QObject):
    """Trains in a window, and counts a frame each time it repaints with a new step."""

    def __init__(self, window: MainWindow, page: str | None) -> None:
        super().__init__(window)
        self.window, self._run, self._page = window, window.run, page
        self._painted: set[int] = set()
        self._probe_steps: dict[type, set[int]] = {}
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.UpdateRequest:
            self._painted.add(self._run.snapshot.step)
            for probe, result in self._run.snapshot.results.items():
                self._probe_steps.setdefault(type(probe), set()).add(result.step)
        return False

    def open(self, example: str) -> None:
        self.window.files.load(example)
        central = self.window.central
        central.speed.select(None)
        central.show_page(central.pages[self._page or central.page_title])
        pause(0.5)
        while self._run.is_opening or not self._run.snapshot.results:
            pause(0.1)

    def train(self, steps: int) -> Measurements:
        run, loop, ticks = self._run, QEventLoop(), list[float]()
        first, timer = run.snapshot.step, QTimer(interval=_TICK_MS)
        timer.setTimerType(Qt.TimerType.PreciseTimer)

        def tick() -> None:
            ticks.append(time.perf_counter())
            if run.snapshot.step >= first + steps or not run.is_running:
                loop.quit()

        timer.timeout.connect(tick)
        self._painted, self._probe_steps, spent = set(), {}, time.process_time()
        run.toggle()
        timer.start()
        loop.exec()
        timer.stop()
        seconds, frames = ticks[-1] - ticks[0], len(self._painted)
        plots, cards, neurons = (
            len(self._probe_steps.get(kind, ()))
            for kind in (CurvesProbe, ThumbnailsProbe, NeuronsProbe)
        )
        pictures = max(cards, neurons)
        measurements = Measurements(
            *(each / seconds for each in (run.snapshot.step - first, frames, plots, pictures)),
            stall_ms=1000 * max(later - earlier for earlier, later in pairwise(ticks)),
            frame_ms=1000 * (time.process_time() - spent) / frames,
        )  # type: ignore[misc]
        run.toggle()
        pause(1)
        return measurements

    def _processes(self) -> tuple[psutil.Process, ...]:
        return psutil.Process(), psutil.Process(self.window.worker.pid)

    def idle_cpu_fraction(self) -> float:
        """The fraction of one core that the window and its worker use while paused."""
        before = sum(sum(each.cpu_times()[:2]) for each in self._processes())
        pause(_IDLE_S)
        return (sum(sum(each.cpu_times()[:2]) for each in self._processes()) - before) / _IDLE_S

    def megabytes(self) -> list[float]:
        return [each.memory_info().rss / 1e6 for each in self._processes()]


def headless_rate(example: str, steps: int) -> float:
    """Steps a second after the first, which loads kernels that an open window already has."""

    def seconds(count: int) -> float:
        command = [
            sys.executable,
            "-m",
            "playground",
            "train",
            example,
            f"--steps={count}",
            "--json",
        ]
        return float(
            json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["seconds"]
        )

    return (steps - 1) / (seconds(steps) - seconds(1))


def compare(bench: WindowBenchmark, example: str) -> bool:
    rounds = []
    for _ in range(_ROUNDS):
        bench.open(example)
        rounds.append((headless_rate(example, STEPS[example]), bench.train(STEPS[example])))
    fraction = median(ours.steps / headless for headless, ours in rounds)
    frames, steps, plots, pictures = (
        median(getattr(ours, name) for _, ours in rounds)
        for name in ("frames", "steps", "plots", "pictures")
    )
    stall, idle = max(ours.stall_ms for _, ours in rounds), bench.idle_cpu_fraction()
    print(f"{example}, on {bench.window.central.page_title}")
    passes = [
        print_row("frames a second", f"{frames:.1f}", f"≥ {FRAMES}", frames >= FRAMES),
        print_row("  with new plots, new pictures", f"{plots:.1f}, {pictures:.1f}"),
        print_row("longest stall", f"{stall:.0f} ms", f"≤ {STALL_MS} ms", stall <= STALL_MS),
        print_row(
            "steps a second, of headless",
            f"{steps:,.0f}, {fraction:.0%}",
            f"≥ {MIN_SPEED_FRACTION:.0%}",
            fraction >= MIN_SPEED_FRACTION,
        ),
        print_row("processor when paused", f"{idle:.1%}", f"≤ {IDLE:.0%}", idle <= IDLE),
    ]
    return all(passes)


def compare_long_run(bench: WindowBenchmark, steps: int) -> bool:
    """Compare frame time and memory early and late in one long run of `spiral`."""
    stretch, results = 5000, []
    bench.open("spiral")
    for end in (10_000, steps):
        bench.train(end - stretch - bench.window.run.snapshot.step)
        results.append([bench.train(stretch).frame_ms, *bench.megabytes()])
    print(f"spiral, after 10,000 steps and after {steps:,}")
    names = "frame time, ms", "window's memory, MB", "training process's memory, MB"
    passes = [
        print_row(name, f"{early:.1f}, {late:.1f}", f"≤ {GROWTH}×", late <= GROWTH * early)
        for name, early, late in zip(names, *results, strict=True)
    ]
    return all(passes)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.window", description=__doc__)
    parser.add_argument(
        "--page", help="a page to show in place of the one that each example opens on"
    )
    parser.add_argument("--endure", type=int, metavar="STEPS", help="compare a long run's two ends")
    options, application = parser.parse_args(), create_application()
    window = MainWindow(Theme())
    window.resize(1600, 1000)
    window.show()
    gc.freeze()  # As the app does once its window is open.
    print(f"A 1600×1000 window on Qt's {application.platformName()} platform\n")
    try:
        bench = WindowBenchmark(window, options.page)
        passed = (
            [compare_long_run(bench, options.endure)]
            if options.endure
            else [compare(bench, x) for x in STEPS]
        )
    finally:
        window.shut_down()
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
