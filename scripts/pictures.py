"""Remake the README's screenshot and animation from the real window.

It needs a display of at least 1600×1000: `xvfb-run -s "-screen 0 1600x1000x24"` provides one.
"""

from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtTest import QTest
from waiting import wait_until

from playground.model.editing.selection import Selection
from playground.ui.shell.application import FIRST_EXAMPLE, create_application
from playground.ui.shell.window import MainWindow
from playground.ui.theme.schemes import DARK, Theme

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
STEPS = 540
LAYER = "conv2"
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
    # With one palette and no dithering, only what moves is stored again.
    frames = [each.resize(SIZE, Image.Resampling.LANCZOS) for each in frames]
    palette = frames[-1].quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    first.save(
        FOLDER / "learning.gif", save_all=True, append_images=rest, duration=FRAME_MS, loop=0
    )


def main() -> None:
    application = create_application()
    # One font wherever it is installed, so that the pictures do not change with the desktop.
    font = application.font()
    font.setFamilies(["Inter", font.family()])
    application.setFont(font)
    for take in (screenshot, animation):
        window = MainWindow(Theme())
        window.theme.set_scheme(DARK)
        window.resize(1600, 1000)
        window.show()
        take(window)
        window.shut_down()
        window.hide()


if __name__ == "__main__":
    main()
