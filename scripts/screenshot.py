"""Remake `docs/screenshot.png` from the real window, after some training.

It needs a display of at least 1600×1000: `xvfb-run -s "-screen 0 1600x1000x24"` provides one.
"""

from pathlib import Path

from PySide6.QtTest import QTest
from waiting import wait_until

from playground.model.selection import Selection
from playground.ui.app import FIRST_EXAMPLE, create_application
from playground.ui.theme import DARK, Theme
from playground.ui.window import MainWindow

TARGET = Path(__file__).parents[1] / "docs" / "screenshot.png"
STEPS = 540
LAYER = "conv2"


def main() -> None:
    application = create_application()
    # One font wherever it is installed, so that the picture does not change with the desktop.
    font = application.font()
    font.setFamilies(["Inter", font.family()])
    application.setFont(font)
    window = MainWindow(Theme())
    window.theme.use(DARK)
    window.files.load(FIRST_EXAMPLE)
    window.resize(1600, 1000)
    window.show()
    node = next(node for node in window.editor.graph.nodes if node.name == LAYER)
    window.editor.select(Selection(frozenset({node.id})))

    window.run.toggle()
    wait_until(lambda: window.run.snapshot.step >= STEPS, f"reach step {STEPS}")
    window.run.toggle()
    last = window.run.snapshot
    wait_until(lambda: window.run.snapshot is not last, "pause")

    heat_map = window.inspector.detail.gradient.map
    assert heat_map.cells is not None
    pointer = heat_map.cells.rectangle((20, 14)).center().toPoint()
    QTest.mouseMove(window.windowHandle(), heat_map.mapTo(window, pointer))
    window.grab().save(str(TARGET))
    window.shut_down()


if __name__ == "__main__":
    main()
