"""Time the canvas on projects side by side, such as an imported DenseNet beside an example."""

import argparse
import gc
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from PySide6.QtCore import QPoint, QTimer

from benchmarks.driving import pause, wait_until
from benchmarks.editor import EditorBenchmark
from playground.layers import Block, Linear
from playground.model.document import NodePath
from playground.model.editing.selection import Selection
from playground.ui.shell.application import create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import Theme

_ROUNDS, _FRAMES, _TICK_MS = 5, 30, 5
_TRAINING_S, _MIN_STEPS = 15, 5


class CanvasBenchmark(EditorBenchmark):
    """Times gestures in a project's largest graph, each until the canvas has repainted."""

    def measure_project(self, project: str) -> dict[str, float]:
        editor, start = self._editor, time.perf_counter()
        self._window.files.load(project)
        self._settle()
        times = {"open, until thumbnails": 1000 * (time.perf_counter() - start)}
        blocks = [path for path, x in editor.plan.nodes.items() if isinstance(x.layer, Block)]
        largest = max([(), *blocks], key=self._size_of)
        if blocks:
            times["enter a block"] = self._repeat(
                partial(editor.open_path, largest or blocks[0]), partial(editor.open_path, ())
            )
        editor.open_path(largest)
        self._settle()
        times["pan"] = self._pan()
        nodes = editor.graph.nodes[1 : 1 + _ROUNDS]
        selections = (Selection(frozenset({node.id})) for node in nodes)
        times["select a node"] = median(self._time(partial(editor.select, x)) for x in selections)
        card = self._canvas.graph.nodes[nodes[0].id]
        times["drag a node"] = self._drag(self._canvas.mapFromScene(card.scene_rect().center()))
        times["change a setting"] = self._change_setting()
        editor.open_path(largest)
        return times | self._train()

    def _size_of(self, path: NodePath) -> int:
        return sum(inner[:-1] == path for inner in self._editor.plan.nodes)

    def _settle(self) -> None:
        run = self._window.run
        wait_until(
            lambda: not run.is_opening and run.is_up_to_date
            and set(run.probes) <= run.snapshot.results.keys(),
            "show the project",
        )  # fmt: skip
        pause(0.05)

    def _repeat(self, action: Callable[[], object], undo: Callable[[], object]) -> float:
        times = []
        for _ in range(_ROUNDS):
            times.append(self._time(action))
            self._settle()
            undo()
            self._settle()
        return median(times)

    def _pan(self) -> float:
        steps = (QPoint(0, -20 if frame < _FRAMES / 2 else 20) for frame in range(_FRAMES))
        return median(self._time(partial(self._canvas.pan, step)) for step in steps)

    def _change_setting(self) -> float:
        editor = self._editor
        path, layer = next(
            (path, x.node.layer)
            for path, x in editor.plan.nodes.items()
            if isinstance(x.node.layer, Linear)
        )
        editor.reveal(path)
        self._settle()
        change = partial(editor.configure, path[-1], replace(layer, bias=not layer.bias))
        return self._repeat(change, editor.undo)

    def _train(self) -> dict[str, float]:
        """Pan while training, and find the longest time for which the window did not answer."""
        run, pans, ticks = self._window.run, [], list[float]()
        timer = QTimer(interval=_TICK_MS)
        timer.timeout.connect(lambda: ticks.append(self._clock()))
        timer.start()
        run.toggle()
        deadline, last_step = time.monotonic() + _TRAINING_S, run.snapshot.step + _MIN_STEPS
        while time.monotonic() < deadline or (run.is_running and run.snapshot.step < last_step):
            pans.append(self._pan())
            pause(0.2)
        timer.stop()
        run.toggle()
        self._settle()
        stall = 1000 * max(later - earlier for earlier, later in pairwise(ticks))
        return {"pan while training": median(pans), "longest stall in training": stall}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.canvas", description=__doc__)
    parser.add_argument("projects", nargs="+", metavar="PROJECT", help="a file or an example")
    parser.add_argument(
        "--cpu", action="store_true", help="count only this process's time, for a busy machine"
    )
    options, application = parser.parse_args(), create_application()
    window = MainWindow(Theme())
    window.resize(1600, 1000)
    window.show()
    gc.freeze()  # As the app does once its window is open.
    print(f"Medians in ms, in a 1600×1000 window on Qt's {application.platformName()} platform\n")
    bench = CanvasBenchmark(window, time.process_time if options.cpu else time.perf_counter)
    try:
        columns = [bench.measure_project(project) for project in options.projects]
    finally:
        window.shut_down()
    print(" " * 28 + "".join(f"{Path(project).stem:>16}" for project in options.projects))
    for name in max(columns, key=len):
        cells = (f"{times[name]:,.1f}" if name in times else "" for times in columns)
        print(f"{name:<28}" + "".join(f"{cell:>16}" for cell in cells))
    return 0


if __name__ == "__main__":
    sys.exit(main())
