"""Remake the README's screenshots and animation from the real window.

It needs a display of at least 1600×1000: `xvfb-run -s "-screen 0 1600x1000x24"` provides one.
"""

from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtTest import QTest
from waiting import wait_until

from playground.lessons.format import built_in
from playground.model.editing.selection import Selection
from playground.training.metrics.history import Pin
from playground.training.records import Phase
from playground.training.weights import GRADIENT
from playground.ui.shell.application import FIRST_EXAMPLE, create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import DARK, Theme
from playground.ui.widgets.gif import write_gif

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
STEPS = 540
LAYER = "conv2"
LESSON_STEP = 6
FRAMES, FRAME_MS, STEPS_A_SECOND, SIZE = 48, 120, 100, (1000, 625)


def screenshot(window: MainWindow) -> None:
    window.files.load(FIRST_EXAMPLE)
    node = next(node for node in window.editor.graph.nodes if node.name == LAYER)
    window.editor.select(Selection(frozenset({node.id})))

    window.run.toggle()
    wait_until(lambda: window.run.snapshot.step >= STEPS, f"reach step {STEPS}")
    window.run.toggle()
    last = window.run.snapshot
    wait_until(lambda: window.run.snapshot is not last, "pause")

    heat_map = window.inspector.detail.gradient_column.map
    assert heat_map.cells is not None
    pointer = heat_map.cells.cell_rect((20, 14)).center().toPoint()
    QTest.mouseMove(window.windowHandle(), heat_map.mapTo(window, pointer))
    window.grab().save(str(FOLDER / "screenshot.png"))


def animation(window: MainWindow) -> None:
    window.files.load("spiral")
    window.central.speed.select(STEPS_A_SECOND)
    wait_until(lambda: window.run.snapshot.results, "show the spiral")
    window.run.toggle()
    frames = []
    for _ in range(FRAMES):
        QTest.qWait(FRAME_MS)
        frames.append(ImageQt.fromqpixmap(window.grab()).convert("RGB"))
    small = [each.resize(SIZE, Image.Resampling.LANCZOS) for each in frames]
    write_gif(FOLDER / "learning.gif", small, FRAME_MS)


def chain_rule(window: MainWindow) -> None:
    window.resize(1366, 768)
    window.lessons.start(next(x for x in built_in() if x.project == "chain-rule"))
    for _ in range(LESSON_STEP):
        window.lessons.next()
    for phase in (Phase.FORWARD, Phase.BACKWARD):
        window.run.run_phase(phase)
    wait_until(lambda: window.run.is_up_to_date, "go backward")
    window.focus.select_weight(Pin(window.editor.plan.parameters[0].key, (0, 0)), GRADIENT)
    wait_until(lambda: window.explain.chain, "show the chain rule")
    QTest.qWait(2000)
    window.grab().save(str(FOLDER / "chain-rule.png"))


def main() -> None:
    application = create_application()
    # One font wherever it is installed, so that the pictures do not change with the desktop.
    font = application.font()
    font.setFamilies(["Inter", font.family()])
    application.setFont(font)
    for take in (screenshot, animation, chain_rule):
        window = MainWindow(Theme())
        window.theme.set_scheme(DARK)
        window.resize(1600, 1000)
        window.show()
        take(window)
        window.shut_down()
        window.hide()


if __name__ == "__main__":
    main()
