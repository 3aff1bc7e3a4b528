"""Time edits and dragging in the real window. Exits with status 1 if a target is missed."""

import argparse
import gc
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from playground import layers as L
from playground.data import RandomImage
from playground.model.document import Document, Graph, Node, Port, Wire
from playground.model.editing.selection import Selection
from playground.model.fragments import Fragment
from playground.model.layout import placement
from playground.ui.shell.application import create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import Theme

SMALL, LARGE = 200, 2000
EDIT_MS, FRAME_MS = 50.0, 1000 / 30
GROWTH = 12.0
"""Ten times the nodes may cost about ten times as much."""

_ROUNDS, _FRAMES = 7, 40
_PATIENCE_S = 60
_LEFT, _PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier

Clock = Callable[[], float]


def network(size: int) -> Document:
    """A residual multilayer perceptron of so many nodes, with a skip around every four."""
    unit = L.Linear(16), L.ReLU(), L.LayerNorm(), L.Add()
    head, tail = (L.Input(), L.Flatten(), L.Linear(16)), (L.Linear(10), L.MSELoss())
    layers = [*head, *(unit[index % 4] for index in range(size - 5)), *tail]
    nodes = [Node(id, f"{layer.stem}{id}", layer) for id, layer in enumerate(layers, 1)]
    wires = [
        Wire(Port(node.id - back, "output"), Port(node.id, port))
        for node in nodes
        for port, back in zip(node.layer.inputs, (1, 4), strict=False)
    ]
    graph = placement.tidy(Graph(tuple(nodes), tuple(wires), size + 1))
    # One sample, so that the wait for the training process between edits is short.
    return Document(graph, data=RandomImage())


class EditorBenchmark(QObject):
    """Times edits and drags, each from the action until the canvas has repainted."""

    def __init__(self, window: MainWindow, clock: Clock) -> None:
        super().__init__(window)
        self._window, self._clock = window, clock
        self._editor, self._canvas = window.editor, window.canvas
        self._painted = False
        self._canvas.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        self._painted |= event.type() == QEvent.Type.Paint
        return False

    def measure(self, size: int, *, whole: bool) -> dict[str, float]:
        """Time each action. With `whole`, every node is in view, and otherwise a screenful."""
        editor, tanh = self._editor, Fragment.from_layer(L.Tanh())
        self._window.run.new(network(size))
        if whole:
            self._canvas.fit()
        # Near the start, so that nearly every other node has to move or be planned afresh.
        editor.select(Selection(frozenset({5})))
        self._wait_for_frame()
        times = {
            "change a setting": self._edit(lambda: editor.configure(4, L.Linear(16, bias=False))),
            "insert a layer": self._edit(lambda: editor.append(tanh)),
            "delete a layer": self._edit(editor.delete_selection),
        }
        card = self._canvas.graph.nodes[5]
        port = card.port_position(Port(5, "output"))
        times["drag a node"] = self._drag(self._canvas.mapFromScene(card.scene_rect().center()))
        times["drag a wire"] = self._drag(self._canvas.mapFromScene(port))
        return times

    def _wait_for_frame(self) -> None:
        """Wait for the training process's thumbnails, as they come between a person's edits."""
        run, deadline = self._window.run, time.monotonic() + _PATIENCE_S
        old = run.snapshot
        while run.snapshot is old:
            if time.monotonic() > deadline:
                sys.exit("The training process did not answer.")
            QTest.qWait(5)
        QTest.qWait(20)

    def _time(self, action: Callable[[], object]) -> float:
        self._painted, deadline = False, time.monotonic() + _PATIENCE_S
        start = self._clock()
        action()
        while not self._painted:
            QApplication.processEvents()
            if time.monotonic() > deadline:
                sys.exit("The canvas did not repaint.")
        return 1000 * (self._clock() - start)

    def _edit(self, action: Callable[[], object]) -> float:
        selection, times = self._editor.selection, []
        for _ in range(_ROUNDS):
            times.append(self._time(action))
            assert self._editor.history.can_undo
            self._editor.undo()
            self._editor.select(selection)
            self._wait_for_frame()
        return median(times)

    def _drag(self, start: QPoint) -> float:
        handle = self._window.windowHandle()
        start = self._canvas.viewport().mapTo(self._window, start)
        QTest.mousePress(handle, _LEFT, _PLAIN, start)
        QTest.qWait(20)
        points = (start + QPoint(8, 5) * frame for frame in range(1, _FRAMES + 1))
        times = [self._time(partial(self._move, point)) for point in points]
        QTest.keyClick(self._canvas, Qt.Key.Key_Escape)
        QTest.mouseRelease(handle, _LEFT, _PLAIN, start)
        return median(times)

    def _move(self, point: QPoint) -> None:
        QTest.mouseMove(self._window.windowHandle(), point)
        # A wire that has jumped to a port stays put for some frames. Each is charged in full.
        self._canvas.viewport().update()


def report(title: str, small: dict[str, float], large: dict[str, float]) -> bool:
    print(f"{title:<26}{SMALL} nodes   target   {LARGE:,} nodes   ratio   target")
    passed = True
    for name, ms in small.items():
        target, ratio = FRAME_MS if name.startswith("drag") else EDIT_MS, large[name] / ms
        verdict = "" if ms <= target and ratio <= GROWTH else "   MISSED"
        passed &= not verdict
        figures = f"{ms:6.1f} ms{target:6.0f} ms{large[name]:11.1f} ms{ratio:7.1f}×{GROWTH:8.0f}×"
        print(f"  {name:<24}{figures}{verdict}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.editor", description=__doc__)
    parser.add_argument(
        "--cpu", action="store_true", help="count only this process's time, for a busy machine"
    )
    clock = time.process_time if parser.parse_args().cpu else time.perf_counter
    application = create_application()
    window = MainWindow(Theme())
    window.resize(1600, 1000)
    window.show()
    gc.freeze()  # As the app does once its window is open.
    print(f"Medians in a 1600×1000 window on Qt's {application.platformName()} platform\n")
    bench, passed = EditorBenchmark(window, clock), True
    try:
        for title, whole in (("As it opens", False), ("With every node in view", True)):
            passed &= report(title, *(bench.measure(size, whole=whole) for size in (SMALL, LARGE)))
    finally:
        window.shut_down()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
